//! "In effect" means read back in this boot: `nodesmith verify`, `host verify`, and all that go by them.

use crate::applier::alone::on_host;
use crate::hosts::*;
use crate::rollout::pool::{FILE, apply_together, config, nodesmith, play_until};
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: each_setting_is_read_or_skipped_and_a_boot_makes_all_of_them_stale]
}

/// The state and the found value of the setting with this key, in the first node.
fn reading(verification: &Value, key: &str) -> String {
    let sections = items(&verification["nodes"][0]["sections"]).iter();
    let mut settings = sections.flat_map(|section| items(&section["settings"]));
    let found = settings.find(|setting| text(&setting["name"]).ends_with(key)).expect(key);
    format!("{} {}", text(&found["state"]), found["found"].as_str().unwrap_or_default())
}

fn each_setting_is_read_or_skipped_and_a_boot_makes_all_of_them_stale(cluster: &Cluster) {
    let mut hosts = [grub_host(cluster, "w1")];
    let profile =
        tuning("t", "worker", "[main]\ninclude=openshift-node\n[sysctl]\nvm.swappiness=5");
    let edits = [profile, config("m", "a=1", FILE, "secret")];
    let _operator = apply_together(cluster, operator(cluster, ""), &edits);
    play_until(cluster, &mut hosts, "Stable 1");
    let [host] = &mut hosts;
    let is_tuned = || condition(&cluster.get("Node", "w1"), "NodeTuned")["status"].take();
    wait_for(is_tuned, "True");

    for output in [nodesmith(cluster, "verify -o json"), on_host(host, "verify -o json")] {
        let verification: Value = serde_json::from_str(&output.out).unwrap();
        assert_eq!((output.code, reading(&verification, "vm.swappiness")), (0, "Read 5".into()));
        assert_contains(&reading(&verification, "kernel.pid_max"), &["Skipped"]);
        let first = &verification["nodes"][0]["sections"][0];
        assert!(first["bootID"] == "2" && first["time"].is_string(), "{first}");
        assert!(!output.out.contains("secret"));
    }
    assert_contains(
        &nodesmith(cluster, "verify w1").out,
        &["in boot 2", "a=1", "/etc/modprobe.d/gpu.conf", "skipped", "In effect"],
    );
    let explained: Value =
        serde_json::from_str(&nodesmith(cluster, "explain w1 -o json").out).unwrap();
    let in_effect = Vec::from_iter(
        items(&explained["host"]["sections"]).iter().map(|one| one["inEffect"].to_string()),
    )
    .concat();
    assert!(in_effect.contains("vm.swappiness") && !in_effect.contains("pid_max"), "{explained}");
    assert_contains(&nodesmith(cluster, "verify w9").err, &["there is no Node \"w9\""]);

    let mut applier = pod("default/applier", "w1");
    applier["metadata"]["labels"] =
        map("app.kubernetes.io/name=nodesmith app.kubernetes.io/component=applier");
    cluster.apply(&applier);
    for (ready, code) in [("False", 3), ("True", 0)] {
        let conditions = json!([{"type": "Ready", "status": ready}]);
        cluster.patch_status(
            "Pod",
            "default/applier",
            json!({"phase": "Running", "conditions": conditions}),
        );
        let found = nodesmith(cluster, "verify");
        assert_eq!([found.code, nodesmith(cluster, "status --check").code], [code; 2]);
        assert_eq!(found.out.contains("the applier's pod is not Ready"), code == 3);
    }

    host.boot_without_applier();
    wait_for(is_tuned, "Unknown");
    let stale = nodesmith(cluster, "verify");
    assert_contains(&stale.out, &["stale", "Not in effect"]);
    assert_eq!([stale.code, nodesmith(cluster, "status --check").code], [3, 3]);
    assert!(!nodesmith(cluster, "explain w1").out.contains("up to date"));

    host.write(SWAPPINESS, "60\n");
    let drifted = on_host(host, "verify");
    assert_contains(&drifted.out, &["differs", "vm.swappiness=5: 60"]);
    assert_eq!((drifted.code, &*host.read(SWAPPINESS)), (3, "60\n"));
    host.restart();
    wait_for(is_tuned, "True");
}
