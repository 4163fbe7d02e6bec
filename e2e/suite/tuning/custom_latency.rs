//! The latency profile `Custom`, and our flags in kubeadm's own configuration.

use crate::kubeadm::{self, KUBELET, manifest, run_static_pods};
use crate::support::*;

const KUBEADM: &str = "kube-system/kubeadm-config";
const OWN: &str = "apiServer: {}\napiVersion: kubeadm.k8s.io/v1beta4\ncontrollerManager:\n  extraArgs:\n  - name: v\n    value: \"2\"\nkind: ClusterConfiguration\n";

pub fn trials() -> Vec<Trial> {
    trials![with_applier: wrong_figures_are_refused_and_change_nothing, every_kubelet_quickens_before_the_grace_period_shrinks, kubeadm_has_our_flags_until_the_profile_goes]
}

fn custom(lease: i64, grace: i64) -> Value {
    node_config(json!({"workerLatencyProfile": "Custom", "latency": latency(lease, grace)}))
}

fn wrong_figures_are_refused_and_change_nothing(cluster: &Cluster) {
    cluster.apply(&node("w1", ""));
    cluster.apply(&node("cp", "node-role.kubernetes.io/control-plane"));
    let _operator = operator(cluster, "");
    cluster.apply(&custom(16, 20));
    wait_for_condition(cluster, "NodeConfig", "cluster", "Applied=False/NoApplier");
    let status = cluster.get("NodeConfig", "cluster")["status"].take();
    assert_eq!(
        [&status["silentNodeKeepsPodsFor"], &status["silentNodeLosesPodsWithin"]],
        ["30s", "45s"]
    );
    let before = version(cluster, "NodeState", "w1");
    for (config, text) in [
        (custom(40, 20), "4 x 10s = 40s, but nodeMonitorGracePeriod is 20s"),
        (custom(0, 20), "from 1 seconds"),
        (node_config(json!({"workerLatencyProfile": "Custom"})), "needs it"),
        (node_config(json!({"latency": latency(16, 20)})), "needs workerLatencyProfile: Custom"),
    ] {
        cluster.apply(&config);
        assert_contains(
            &wait_for_condition(
                cluster,
                "NodeConfig",
                "cluster",
                "Degraded=True/InvalidConfiguration",
            ),
            &[text],
        );
    }
    assert_eq!(version(cluster, "NodeState", "w1"), before);
}

fn every_kubelet_quickens_before_the_grace_period_shrinks(cluster: &Cluster) {
    let hosts = [kubeadm::control_plane(cluster, "cp"), kubeadm::worker(cluster, "w1")];
    let _kubelets = hosts.each_ref().map(|host| kubeadm::with_kubelet(cluster, host, KUBELET));
    let hosts = hosts.map(|host| host.running());
    let _operator = operator(cluster, "");
    let step = || {
        let quick = hosts
            .each_ref()
            .map(|host| host.read("running.yaml").contains("nodeLeaseDurationSeconds: 16"));
        run_static_pods(&hosts[0]);
        let is_short =
            hosts[0].read(&manifest("kube-controller-manager")).contains("grace-period=20s");
        let are_quick = hosts
            .iter()
            .all(|host| host.read("running.yaml").contains("nodeLeaseDurationSeconds: 16"));
        assert!(
            !is_short || are_quick || quick == [true; 2],
            "the grace period is short while a heartbeat is slow"
        );
        (
            is_short,
            quick,
            condition(&cluster.get("NodeConfig", "cluster"), "Applied")["status"] == "True",
        )
    };
    cluster.apply(&custom(16, 20));
    wait_for(step, (true, [true; 2], true));
    cluster.delete("NodeConfig", "cluster");
    wait_for(|| (step(), cluster.names("NodeState").len()), ((false, [false; 2], false), 0));
}

fn kubeadm_has_our_flags_until_the_profile_goes(cluster: &Cluster) {
    let mut stored = object("v1", "ConfigMap", KUBEADM, Value::Null);
    stored["data"] = json!({"ClusterConfiguration": OWN});
    cluster.apply(&stored);
    let text = || {
        cluster.get("ConfigMap", KUBEADM)["data"]["ClusterConfiguration"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    let first = kubeadm::control_plane(cluster, "cp1").running();
    let _operator = operator(cluster, "");
    cluster.apply(&node_config(json!({"workerLatencyProfile": "LowUpdateSlowReaction"})));
    let tree: Value =
        serde_saphyr::from_str(&wait_until("our flags", text, |text| text != OWN)).unwrap();
    let flags = json!([{"name": "v", "value": "2"}, {"name": "node-monitor-grace-period", "value": "5m0s"}]);
    assert_eq!(
        (&tree["controllerManager"]["extraArgs"], &tree["apiServer"]["extraArgs"][1]["value"]),
        (&flags, &json!("60"))
    );

    // kubeadm gives a node that joins now our flags, which are not the host's own.
    let second = kubeadm::control_plane(cluster, "cp2");
    let path = manifest("kube-controller-manager");
    let own = second.read(&path);
    second.write(
        &path,
        &own.replace("    name:", "    - --node-monitor-grace-period=5m0s\n    name:"),
    );
    let hosts = [first, second.running()];
    let step = || {
        hosts.iter().for_each(run_static_pods);
        cluster.get("NodeConfig", "cluster")
    };
    wait_until("Applied", step, |config| config["status"]["nodesDone"] == 2);
    cluster.delete("NodeConfig", "cluster");
    wait_for(step, Value::Null);
    assert_eq!(
        (text(), hosts.each_ref().map(|host| host.read(&path))),
        (OWN.into(), [own.clone(), own])
    );
    cluster.delete("ConfigMap", KUBEADM);
}
