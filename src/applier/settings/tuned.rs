//! A TuneD that runs on the same host, by itself or for OpenShift's Node Tuning Operator.

use crate::applier::host::Host;

/// What the author of a setting should know of it.
pub fn warning(host: &dyn Host) -> Option<String> {
    let has_process = |id: String| host.has(&format!("/proc/{}/stat", id.trim()));
    let is_of_openshift = || {
        host.has("/var/lib/ocp-tuned")
            && (host.processes("cluster-node-tuning-operator").iter())
                .any(|process| process.arguments.iter().any(|word| word == "ocp-tuned"))
    };
    (host.read("/run/tuned/tuned.pid").is_ok_and(has_process) || is_of_openshift())
        .then(|| "TuneD runs on this host too; where both set a value, the later one wins".into())
}
