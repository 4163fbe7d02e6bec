//! What `explain` and `status` say when something is stuck.

use k8s_openapi::jiff::{SignedDuration, Timestamp};

use crate::fixture_host::FixtureHost;
use crate::hosts::*;
use crate::shell::Shell;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![with_applier: explain_follows_a_node_through_its_turn, explain_gives_the_limits_of_a_drain, explain_promises_no_end_that_it_cannot_know, status_groups_nodes_and_asks_for_a_person, the_readers_role_is_enough, a_live_plan_of_a_latency_profile_has_no_error]
}

fn explain_follows_a_node_through_its_turn(cluster: &Cluster) {
    let mut hosts = ["w1", "w2"].map(|name| grub_host(cluster, name));
    let _operator = operator(cluster, "--settle-time=0s");
    let says = |node, parts: &[&str]| {
        wait_until(
            &parts.join(" and "),
            || Shell::on(cluster).run(&["explain", node]).out,
            |text| parts.iter().all(|part| text.contains(part)),
        );
    };
    says("w1", &["no agent has reported", "Host: nothing is wanted", "boots by"]);
    let (closed, opening) = window_in(3);
    set_policy(cluster, json!({"windows": closed}));
    cluster.apply(&boot_tuning("t", "a=1"));
    hosts.iter().for_each(|host| _ = host.wait_for_answer("boot", "Pending"));
    says(
        "w2",
        &[
            &format!("waits until {opening}"),
            "wanted     a=1\n    in effect  (none from nodesmith)",
        ],
    );
    set_policy(cluster, json!({"canary": {"soak": "2h"}, "soak": "1h"}));
    hosts[0].shut_down();
    says("w1", &["Host: it is rebooting (since 2", "times out at 2"]);
    let booted = Timestamp::now().as_second();
    hosts[0].boot();
    let record = || cluster.get("RolloutPolicy", "worker")["status"]["pools"][0].take();
    let end_of = |list: &str, field: &str, hours: i64| {
        let soak = wait_until(list, || record()[list][0].clone(), Value::is_object);
        let end: Timestamp = soak[field].as_str().unwrap().parse().unwrap();
        let start = end.as_second() - hours * 3600;
        assert!((booted..=Timestamp::now().as_second()).contains(&start), "{soak}");
        end
    };
    let soak = format!("must stay healthy until {}", end_of("soaks", "until", 1));
    says("w1", &[&format!("Host: it is back at work, and {soak}")]);
    says("w2", &[&format!("w1 {soak}")]);
    set_policy(cluster, json!({"canary": {"soak": "2h"}}));
    let end = end_of("canarySoaks", "until", 2);
    says(
        "w1",
        &[&format!("Host: it is a canary, and must stay healthy until {end}"), "in effect  a=1"],
    );
    says("w2", &[&format!("waits until {end}: w1 must stay healthy for 2h")]);

    let demanding = |timeout| json!({"canary": {"soak": "2h"}, "health": {"nodeConditions": [{"type": "Fine"}], "timeout": timeout}});
    set_policy(cluster, demanding("3h"));
    let end = end_of("unhealthy", "failsAt", 3);
    says(
        "w1",
        &[&format!(
            "Host: it is not healthy: its condition Fine is not True; if that lasts until {end}"
        )],
    );
    says("w2", &["waits and will go on by itself"]);
    set_policy(cluster, demanding("1s"));
    says("w1", &["Host: its change has failed: its condition Fine"]);
}

fn explain_gives_the_limits_of_a_drain(cluster: &Cluster) {
    let host = grub_host(cluster, "w1");
    add_guarded_pod(cluster, "guarded", "w1");
    let _operator = operator(cluster, "--settle-time=0s");
    let (open, start) = window_in(-1);
    set_policy(cluster, json!({"windows": open, "drain": {"timeout": "5h"}}));
    let started = Timestamp::now().as_second();
    cluster.apply(&boot_tuning("t", "a=1"));
    wait_for(|| host.is_cordoned(), true);
    let text = Shell::on(cluster).run(&["explain", "w1"]).out;
    let end = start.parse::<Timestamp>().unwrap() + SignedDuration::from_hours(2);
    assert_contains(&text, &["it is being drained", &format!("its window closes at {end}")]);
    let limit = text.split("the drain is given up at ").nth(1).unwrap().split(';').next().unwrap();
    let since = limit.parse::<Timestamp>().unwrap().as_second() - 5 * 3600;
    assert!((started..=Timestamp::now().as_second()).contains(&since), "{text}");
    set_policy(cluster, json!({}));
    assert_contains(
        &Shell::on(cluster).run(&["explain", "w1"]).out,
        &["unless a pod is being left to finish, it times out at 2"],
    );
}

fn explain_promises_no_end_that_it_cannot_know(cluster: &Cluster) {
    let hosts = ["w1", "w2"].map(|name| grub_host(cluster, name));
    let cordon = json!({"spec": {"unschedulable": true}, "metadata": {"annotations": {"nodesmith.io/hold": "repairs"}}});
    cluster.patch("Node", "w1", cordon);
    let waiting = operator(cluster, "--settle-time=1h");
    let explain = || Shell::on(cluster).run(&["explain", "w2"]).out;
    cluster.apply(&boot_tuning("t", "a=1"));
    assert_contains(
        &wait_until("the settle time", explain, |text| text.contains("settle time")),
        &["waits and will go on by itself"],
    );
    drop(waiting);
    let _operator = operator(cluster, "--settle-time=0s");
    hosts[1].wait_for_answer("boot", "Pending");
    let text =
        wait_until("the cordon", explain, |text| text.contains("someone else has cordoned w1"));
    assert_contains(&text, &["waits until someone acts"]);
}

fn status_groups_nodes_and_asks_for_a_person(cluster: &Cluster) {
    let _hosts = ["w1", "w2"].map(|name| FixtureHost::new(cluster, name, "").running());
    let mut operator = operator(cluster, "--enable-leader-election");
    let check = |code, part: &str| {
        wait_until(
            part,
            || Shell::on(cluster).run(&["status", "--check"]),
            |output| output.code == code && output.out.contains(part),
        );
    };
    check(
        0,
        "no agent has reported; check that the agent's pod runs on the node\n    2 nodes: w1, w2",
    );
    cluster.apply(&tuning("t", "worker", "[sysctl]\nvm.misspelt=1"));
    check(3, "sysctls and other settings have failed: vm.misspelt");
    let status: Value =
        serde_json::from_str(&Shell::on(cluster).run(&["status", "-ojson"]).out).unwrap();
    assert_eq!(status["nodeProblems"][0]["nodes"], json!(["w1"]));
    assert_eq!(Shell::on(cluster).run(&["status"]).code, 0);
    cluster.delete("NodeTuning", "t");
    check(0, "Leader: nodesmith");
    cluster.apply(&kubelet_config("k", "worker", json!({"maxPods": "many"})));
    check(3, "KubeletConfig k: ");
    cluster.delete("KubeletConfig", "k");
    operator.signal("TERM");
    operator.wait_for_exit();
    check(3, "Leader: none");
}

fn the_readers_role_is_enough(cluster: &Cluster) {
    for command in [
        "create serviceaccount nodesmith-ci",
        "create clusterrolebinding ci --clusterrole=nodesmith-reader --serviceaccount=default:nodesmith-ci",
    ] {
        cluster.run("kubectl", &Vec::from_iter(command.split(' '))).unwrap();
    }
    cluster.write_kubeconfig(&cluster.path("ci"), "ci", None, &cluster.url);
    let host = grub_host(cluster, "w1");
    wait_for_reports(cluster, std::slice::from_ref(&host));
    let (mark, change) = (cluster.audit_mark(), boot_tuning("t", "a").to_string());
    for command in [&["plan", "-f", "-"][..], &["explain", "w1"], &["status"]] {
        let run = |shell: Shell| shell.input(&change).run(command);
        assert_eq!(
            run(Shell::new().env("KUBECONFIG", cluster.path("ci"))),
            run(Shell::on(cluster))
        );
    }
    let refused = cluster.requests_since(mark).into_iter().filter(|request| request.code == 403);
    assert_eq!(Vec::from_iter(refused.map(|request| request.uri)), [""; 0]);
    let written = cluster.client_of("ci").request(
        "POST",
        &e2e::path_of("NodeTuning", ""),
        &boot_tuning("t", "a"),
    );
    assert_contains(&written.unwrap_err().to_string(), &["forbidden"]);
}

fn a_live_plan_of_a_latency_profile_has_no_error(cluster: &Cluster) {
    let hosts = [
        crate::kubeadm::control_plane(cluster, "cp").running(),
        crate::kubeadm::worker(cluster, "w1").running(),
    ];
    wait_for_reports(cluster, &hosts);
    let output = Shell::on(cluster).run(&["plan", "-f", "examples/edge-latency.yaml"]);
    assert_eq!((output.code, &*output.err), (1, ""));
}
