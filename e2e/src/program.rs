//! nodesmith's programs as processes, with the tokens of the chart's service accounts.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Cluster, Process, Release, free_port, wait_for};

pub struct Launch<'a> {
    cluster: &'a Cluster,
    command: Command,
    release: Release,
    account: &'static str,
    node: Option<String>,
    url: String,
    config: String,
}

/// Dereferences to its [`Process`].
pub struct Program {
    process: Process,
    pub config_file: PathBuf,
    pub http_port: u16,
    pub grpc_port: u16,
}

impl Cluster {
    pub fn operator(&self, binary: impl AsRef<Path>) -> Launch<'_> {
        Launch::new(self, binary.as_ref(), "operator")
    }

    pub fn agent(&self, binary: impl AsRef<Path>, node: &str) -> Launch<'_> {
        Launch::new(self, binary.as_ref(), "agent").on(node)
    }

    pub fn topology_updater(&self, binary: impl AsRef<Path>, node: &str) -> Launch<'_> {
        Launch { account: "topology", ..Launch::new(self, binary.as_ref(), "topology-updater") }
            .on(node)
    }

    /// It runs the programs that it finds below `host_root`.
    pub fn applier(&self, binary: impl AsRef<Path>, node: &str, host_root: &Path) -> Launch<'_> {
        Launch::new(self, binary.as_ref(), "applier")
            .on(node)
            .args(["--host-root"])
            .args([host_root])
    }
}

impl<'a> Launch<'a> {
    fn new(cluster: &'a Cluster, binary: &Path, account: &'static str) -> Self {
        let mut command = Command::new(binary);
        command.arg(account).env_clear().env("KUBERNETES_NAMESPACE", cluster.settings.namespace);
        Self {
            cluster,
            command,
            release: cluster.release(),
            account,
            node: None,
            url: cluster.url.clone(),
            config: String::new(),
        }
    }

    fn on(self, node: &str) -> Self {
        Self { node: Some(node.into()), ..self }.env("NODE_NAME", node)
    }

    /// Runs in the namespace of another release, with that release's account.
    pub fn of(self, release: Release) -> Self {
        Self { release, ..self }.env("KUBERNETES_NAMESPACE", release.namespace)
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<std::ffi::OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Sends spans to an OTLP receiver, without much delay. An empty endpoint means none.
    pub fn traced(self, endpoint: &str) -> Self {
        self.env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint).env("OTEL_BSP_SCHEDULE_DELAY", "100")
    }

    pub fn config(self, text: impl ToString) -> Self {
        Self { config: text.to_string(), ..self }
    }

    /// Reaches the API server through another address, such as a [`Proxy`](crate::Proxy)'s.
    pub fn through(self, url: &str) -> Self {
        Self { url: url.to_owned(), ..self }
    }

    pub fn spawn(mut self) -> Program {
        let (http_port, grpc_port) = (free_port(), free_port());
        let file =
            |ending| self.cluster.path(&format!("program-{}-{http_port}.{ending}", self.account));
        self.cluster.write_kubeconfig_of(
            self.release,
            &file("kubeconfig"),
            self.account,
            self.node.as_deref(),
            &self.url,
        );
        std::fs::write(file("conf"), &self.config).unwrap();
        self.command.arg("-kubeconfig").arg(file("kubeconfig"));
        if self.account != "applier" {
            self.command.arg("-config").arg(file("conf"));
        }
        self.command.args([
            "--bind-address=127.0.0.1",
            &format!("--metrics={http_port}"),
            &format!("--grpc-health={grpc_port}"),
        ]);
        Program {
            process: Process::start(&mut self.command, &file("log")),
            config_file: file("conf"),
            http_port,
            grpc_port,
        }
    }

    /// Spawns the program and waits until it is ready.
    #[track_caller]
    pub fn start(self) -> Program {
        let mut program = self.spawn();
        let ready = || {
            assert_eq!(program.exit_status(), None, "the program has exited");
            program.status_of("/readyz")
        };
        wait_for(ready, Some(200));
        program
    }
}

impl Program {
    pub fn into_process(self) -> Process {
        self.process
    }

    pub fn status_of(&self, path: &str) -> Option<u16> {
        http_get(self.http_port, path).map(|(status, _)| status)
    }

    pub fn metrics(&self) -> String {
        http_get(self.http_port, "/metrics").map(|(_, body)| body).unwrap_or_default()
    }

    /// The value of a series, written with its labels.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.metrics()
            .lines()
            .find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }
}

impl Deref for Program {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Program {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

/// The status and the body, or `None` if nothing answers on that loopback port.
pub fn http_get(port: u16, path: &str) -> Option<(u16, String)> {
    let mut connection = TcpStream::connect(("127.0.0.1", port)).ok()?;
    connection.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let mut answer = String::new();
    connection.read_to_string(&mut answer).ok()?;
    Some((answer.split(' ').nth(1)?.parse().ok()?, answer.split_once("\r\n\r\n")?.1.to_owned()))
}
