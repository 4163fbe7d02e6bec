//! The tests that run the real binary, most of them against a real API server.
//!
//! Control planes are costly, so tests take one from a pool and hand it back emptied.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod applier;
mod chart;
mod cli;
mod host_configs;
mod hosts;
mod labels;
mod operator;
mod rollout;
mod shell;
mod support;
mod tuning;
mod upgrade;

use std::process::ExitCode;

use e2e::{Cluster, Settings, fixture_host, kubeadm, path_of};
use libtest_mimic::{Arguments, Trial};
use serde_json::json;

/// Each with the Helm values of its release.
static IDLE: std::sync::Mutex<Vec<(&str, Cluster)>> = std::sync::Mutex::new(Vec::new());

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // The tests mostly wait.
    arguments.test_threads.get_or_insert(4);
    let modules = [
        chart::trials,
        upgrade::trials,
        rollout::trials,
        host_configs::trials,
        applier::trials,
        operator::trials,
        tuning::trials,
        cli::trials,
        labels::trials,
    ];
    let conclusion =
        libtest_mimic::run(&arguments, modules.into_iter().flat_map(|trials| trials()).collect());
    IDLE.lock().unwrap().clear();
    conclusion.exit_code()
}

/// Makes a trial of each function, by way of `plain`, `pooled` or `with_applier`.
#[macro_export]
macro_rules! trials {
    ($runner:ident: $($test:ident),+ $(,)?) => {
        vec![$($crate::$runner(&concat!(module_path!(), "::", stringify!($test))["suite::".len()..], $test)),+]
    };
}

fn plain(name: &str, test: impl FnOnce() + Send + 'static) -> Trial {
    Trial::test(name, || {
        test();
        Ok(())
    })
}

/// The cluster has the chart in `default`, the MachineConfig API, and a namespace `vendor`.
fn pooled(name: &str, test: impl FnOnce(&Cluster) + Send + 'static) -> Trial {
    from_pool("machineConfigAPI.install=true,operator.matchPodLabels=true", name, test)
}

fn with_applier(name: &str, test: impl FnOnce(&Cluster) + Send + 'static) -> Trial {
    from_pool("applier.enabled=true", name, |cluster| {
        hosts::add_other_node(cluster);
        test(cluster);
    })
}

fn from_pool(
    values: &'static str,
    name: &str,
    test: impl FnOnce(&Cluster) + Send + 'static,
) -> Trial {
    plain(name, move || {
        let idle = IDLE.lock().unwrap().extract_if(.., |(of, _)| *of == values).next();
        let cluster = idle.map(|(_, cluster)| cluster).unwrap_or_else(|| {
            let cluster = Cluster::start(Settings::default());
            cluster.install(values);
            cluster.apply(&support::namespace("vendor"));
            cluster
        });
        test(&cluster);
        empty(&cluster);
        IDLE.lock().unwrap().push((values, cluster));
    })
}

fn empty(cluster: &Cluster) {
    // No operator is left to take its finalizer off.
    _ = cluster.request(
        "PATCH",
        &path_of("NodeConfig", "cluster"),
        &json!({"metadata": {"finalizers": null}}),
    );
    let global = "Node NodeFeatureRule NodeTuning NodeConfig NodeState RolloutPolicy MachineConfig MachineConfigPool KubeletConfig PerformanceProfile \
                  PoolRollout PoolRevision RevisionSource SealedFileSet CpuPin HostConfig";
    let namespaced =
        "NodeFeature SharedFeature NodeFeatureGroup Event Pod PodDisruptionBudget Lease Job CronJob".split(' ');
    let namespaced = namespaced
        .flat_map(|kind| ["default/", "vendor/"].map(|namespace| path_of(kind, namespace)));
    for path in global.split(' ').map(|kind| path_of(kind, "")).chain(namespaced) {
        cluster
            .request(
                "DELETE",
                &path,
                &json!({"gracePeriodSeconds": 0, "propagationPolicy": "Background"}),
            )
            .unwrap();
    }
    match cluster.request("DELETE", &path_of("HostReport", ""), &json!({})) {
        Err(kube::Error::Api(status)) if status.code == 404 => {}
        answer => drop(answer.unwrap()),
    }
}

/// Reported as ignored unless `variable` is set.
fn needing(variable: &str, trials: Vec<Trial>) -> Vec<Trial> {
    let is_unset = std::env::var_os(variable).is_none_or(|value| value.is_empty());
    trials.into_iter().map(|trial| trial.with_ignored_flag(is_unset)).collect()
}
