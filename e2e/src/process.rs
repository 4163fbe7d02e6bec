use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

/// A child that logs to a file, and is killed when dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let child =
            command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn();
        Self {
            child: child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")),
            log: log.into(),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        crate::wait_until(&format!("{text:?} in the log"), || self.log(), |log| log.contains(text));
    }

    /// Takes a name such as `TERM`.
    pub fn signal(&self, name: &str) {
        run(Command::new("sh").arg("-c").arg(format!("kill -{name} {}", self.id()))).unwrap();
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        crate::wait_until("the process to exit", || self.exit_status(), Option::is_some).unwrap()
    }

    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let has_died = self.exit_status().is_some();
        self.kill();
        let is_under_test =
            self.log.file_name().is_some_and(|name| name.to_string_lossy().starts_with("program"));
        if std::thread::panicking() && (is_under_test || has_died) {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = &lines[lines.len().saturating_sub(20)..];
            eprintln!("--- the end of {}\n{}", self.log.display(), tail.join("\n"));
        }
    }
}

/// Standard output, or standard error if the command fails.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output =
        command.stdin(Stdio::null()).output().map_err(|error| format!("{command:?}: {error}"))?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub fn tool(name: &str) -> Command {
    let path = run(Command::new(crate::repository("e2e/tool")).arg(name));
    Command::new(path.unwrap_or_else(|problem| panic!("{problem}")).trim())
}

/// A port below the ephemeral range, where no outgoing connection can take it first.
pub fn free_port() -> u16 {
    static HANDED_OUT: AtomicU32 = AtomicU32::new(0);
    let next = || {
        12_000
            + (std::process::id() % 20 * 1000 + HANDED_OUT.fetch_add(1, Ordering::Relaxed)) % 20_000
    };
    std::iter::repeat_with(next)
        .map(|port| port as u16)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}
