//! The binary in a person's shell, at the repository's root.

use std::io::{Seek, Write};
use std::process::Command;

use crate::support::*;

pub struct Shell(pub Command);

#[derive(Debug, PartialEq)]
pub struct Output {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Shell {
    pub fn new() -> Self {
        let mut command = Command::new(BINARY);
        command.env_clear().current_dir(e2e::repository(""));
        Self(command)
    }

    pub fn on(cluster: &Cluster) -> Self {
        Self::new().env("KUBECONFIG", cluster.path("kubeconfig"))
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Self {
        self.0.env(name, value);
        self
    }

    pub fn input(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
        self.0.stdin(file);
        self
    }

    pub fn run_in(mut self, folder: &std::path::Path, arguments: &[&str]) -> Output {
        self.0.current_dir(folder);
        self.run(arguments)
    }

    pub fn run(mut self, arguments: &[&str]) -> Output {
        let output = self.0.args(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Output { code: output.status.code().unwrap(), out, err }
    }
}
