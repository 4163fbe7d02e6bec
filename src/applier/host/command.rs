//! Runs a program under a deadline.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};

use crate::applier::error::{Error, Result};
use crate::message::shorten;

/// Gives the program's output. At the deadline its children are killed too, since one of them could
/// otherwise finish a change that has been taken back.
pub fn run(name: &str, command: &mut Command, limit: Duration) -> Result<String> {
    let fail = || Error::io(format!("running {name}"));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let child = command.spawn().map_err(fail())?;
    let (group, (sender, finished)) = (Pid::from_child(&child), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait_with_output()));
    let Ok(output) = finished.recv_timeout(limit) else {
        _ = kill_process_group(group, Signal::KILL);
        return Err(Error::Deadline { program: name.into(), limit });
    };
    let output = output.map_err(fail())?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into());
    }
    let complaint = String::from_utf8_lossy(&output.stderr);
    let last_lines = Vec::from_iter(complaint.lines().rev().take(3)).into_iter().rev();
    Err(Error::Command {
        program: name.into(),
        status: output.status.to_string(),
        output: shorten(&Vec::from_iter(last_lines).join(" "), 400),
    })
}
