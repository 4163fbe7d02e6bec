//! `make demo`: the real operator, agents and appliers on a loopback API server, with simulated machines.

mod machines;
mod story;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use e2e::{Cluster, Settings};

/// The last thing that a kept demo prints.
const KEPT: &str = "export KUBECONFIG=";

fn main() -> ExitCode {
    let folder = e2e::binary().parent().unwrap().with_file_name("demo");
    match &*std::env::args().nth(1).unwrap_or_default() {
        "--stop" => stop_kept_demo(&folder),
        "--keep" => return start_kept_demo(&folder),
        mode => run(&folder, mode == "--stay"),
    }
    ExitCode::SUCCESS
}

fn run(folder: &Path, stays: bool) {
    fs::create_dir_all(folder).unwrap();
    println!(
        "Real: the API server, the chart, the operator, and each node's agent and applier.\n\
         Simulated: four machines. Each is a folder with a stand-in boot loader and kubelet, and reboots in a second."
    );
    let cluster =
        &Cluster::start(Settings { namespace: "nodesmith", parent_folder: folder.into() });
    cluster.install("applier.enabled=true");
    let _operator = cluster
        .operator(e2e::binary())
        .args(["--enable-leader-election", "--settle-time=2s"])
        .start();
    let mut machines = machines::Machines::start(cluster);
    std::thread::scope(|scope| {
        let story = scope.spawn(|| story::tell(cluster));
        while !story.is_finished() {
            machines.step(true);
        }
    });
    if stays {
        println!(
            "\nIt all keeps running, with the rule, policy, HostConfig and NodeConfig from above. `make demo-stop` ends it.\nFor kubectl and {}:",
            e2e::binary().display()
        );
        println!("{KEPT}{}", cluster.path("kubeconfig").display());
        loop {
            machines.step(false);
        }
    }
}

/// The machines must go on rebooting, so the demo stays behind in a process group of its own.
fn start_kept_demo(folder: &Path) -> ExitCode {
    stop_kept_demo(folder);
    fs::create_dir_all(folder).unwrap();
    let (mut command, log) =
        (Command::new(std::env::current_exe().unwrap()), folder.join("demo.log"));
    command
        .arg("--stay")
        .process_group(0)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(File::create(&log).unwrap());
    #[expect(clippy::zombie_processes, reason = "it outlives this process")]
    let mut demo = command.spawn().unwrap();
    fs::write(folder.join("group"), demo.id().to_string()).unwrap();
    for line in BufReader::new(demo.stdout.take().unwrap()).lines().map_while(Result::ok) {
        println!("{line}");
        if line.starts_with(KEPT) {
            return ExitCode::SUCCESS;
        }
    }
    eprint!("{}", fs::read_to_string(log).unwrap());
    ExitCode::FAILURE
}

fn stop_kept_demo(folder: &Path) {
    let id = fs::read_to_string(folder.join("group")).unwrap_or_default();
    // The number may since have gone to another process. Ours logs into the folder.
    if fs::read_link(format!("/proc/{id}/fd/2")).is_ok_and(|log| log.starts_with(folder)) {
        _ = e2e::run(Command::new("sh").arg("-c").arg(format!("kill -s KILL -- -{id}")));
    }
    _ = fs::remove_dir_all(folder);
}
