//! The manifests of a control plane that runs as static pods.

use serde_json::Value;

use super::component::{Component, local_address};
use crate::api::{ControlPlaneSpec, NodeStateSpec};
use crate::applier::error::{Error, Result};
use crate::applier::fields::{Changes, Document, Values};
use crate::applier::host::{Endpoint, Host, Server};
use crate::syntax::duration;

pub(super) const GRACE_PERIOD: &str = "--node-monitor-grace-period";
/// It is 50 s from Kubernetes 1.32 on. The shorter one errs on the safe side.
pub(super) const DEFAULT_GRACE_SECONDS: i64 = 40;
pub(super) const LEAST_DELAY_SECONDS: i64 = 30;
const LEAST_TIMEOUT_SECONDS: i64 = 5;

pub struct StaticPod {
    pub role: Role,
    /// Where the kubelet looks for manifests.
    pub folder: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    ControllerManager,
    Scheduler,
    ApiServer,
}

/// For an API server that listens on loopback too.
pub fn check_api_server(host: &dyn Host, port: u16) -> Result {
    host.get(Endpoint {
        scheme: "https",
        address: local_address(&Value::Null, port),
        path: "/readyz",
        server: Server::SignedByCluster,
    })
    .map(drop)
}

impl Role {
    /// The flags that it is to get, with their values.
    pub fn flags(
        self,
        spec: &ControlPlaneSpec,
    ) -> impl Iterator<Item = (&'static str, String)> + use<> {
        let seconds = |value: Option<i32>| value.map(|value| value.to_string());
        let flags = match self {
            Self::ControllerManager => vec![(GRACE_PERIOD, spec.node_monitor_grace_period.clone())],
            Self::Scheduler => Vec::new(),
            Self::ApiServer => vec![
                (
                    "--default-not-ready-toleration-seconds",
                    seconds(spec.not_ready_toleration_seconds),
                ),
                (
                    "--default-unreachable-toleration-seconds",
                    seconds(spec.unreachable_toleration_seconds),
                ),
            ],
        };
        flags.into_iter().filter_map(|(flag, value)| Some((flag, value?)))
    }
}

impl Component for StaticPod {
    fn name(&self) -> &'static str {
        match self.role {
            Role::ControllerManager => "kube-controller-manager",
            Role::Scheduler => "kube-scheduler",
            Role::ApiServer => "kube-apiserver",
        }
    }

    fn file(&self) -> String {
        format!("{}/{}.yaml", self.folder, self.name())
    }

    fn why_unsupported(&self, host: &dyn Host) -> Option<String> {
        let file = self.file();
        (!host.has(&file)).then(|| format!("the control plane is out of reach: there is no {file}"))
    }

    fn timing_seconds(&self, file: &Document) -> Option<i64> {
        let written = file.get(GRACE_PERIOD).as_str().and_then(|text| duration::parse(text).ok());
        let grace = written.map_or(DEFAULT_GRACE_SECONDS, |grace| grace.as_secs() as i64);
        (self.role == Role::ControllerManager).then_some(grace)
    }

    fn wanted(&self, spec: &NodeStateSpec, original: &dyn Fn(&str) -> Value) -> Values {
        let Some(spec) = &spec.control_plane else { return Values::new() };
        let mut values: Values =
            self.role.flags(spec).map(|(flag, value)| (flag.into(), value.into())).collect();
        let Some(probes) = spec.probes.as_ref().filter(|_| self.role != Role::ApiServer) else {
            return values;
        };
        let paths =
            ["livenessProbe", "startupProbe"].map(|probe| format!("/spec/containers/0/{probe}"));
        for probe in paths.iter().filter(|probe| original(probe).is_object()) {
            for (name, exact, least) in [
                ("initialDelaySeconds", probes.initial_delay_seconds, LEAST_DELAY_SECONDS),
                ("timeoutSeconds", probes.timeout_seconds, LEAST_TIMEOUT_SECONDS),
            ] {
                let field = format!("{probe}/{name}");
                let value = exact
                    .map_or_else(|| original(&field).as_i64().unwrap_or(0).max(least), i64::from);
                values.insert(field, value.into());
            }
        }
        values
    }

    fn inherited(&self, spec: &NodeStateSpec) -> Values {
        let originals = spec.control_plane.iter().flat_map(|spec| &spec.original_flags);
        originals
            .map(|(flag, value)| {
                (format!("--{flag}"), Some(&**value).filter(|value| !value.is_empty()).into())
            })
            .collect()
    }

    /// The kubelet watches the folder.
    fn restart(&self, _: &dyn Host, _: &Document, _: &Changes, _: bool) -> Result {
        Ok(())
    }

    /// The pod's readiness would not do: a long probe delay holds it back.
    fn check_running(&self, host: &dyn Host, file: &Document, _: &Changes) -> Result {
        let command = file.command();
        let flags = command.iter().skip(1).filter(|flag| !flag.contains("$("));
        let has_flags = |arguments: &[String]| {
            flags.clone().all(|flag| arguments.iter().any(|one| one == flag))
        };
        if !host.processes(self.name()).iter().any(|process| has_flags(&process.arguments)) {
            return Err(Error::NotInEffect("no process has its flags".into()));
        }
        let (port, path) = match self.role {
            Role::ControllerManager => (10257, "/healthz"),
            Role::Scheduler => (10259, "/healthz"),
            Role::ApiServer => (6443, "/readyz"),
        };
        let port =
            file.get("--secure-port").as_str().and_then(|text| text.parse().ok()).unwrap_or(port);
        let address = local_address(&file.get("--bind-address"), port);
        let server =
            if self.role == Role::ApiServer { Server::SignedByCluster } else { Server::Unknown };
        host.get(Endpoint { scheme: "https", address, path, server }).map(drop)
    }
}
