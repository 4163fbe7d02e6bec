//! `nodesmith plan` as the gate of a pull request.

use crate::hosts::boot_tuning;
use crate::shell::{Output, Shell};
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain: it_fails_on_what_is_named, it_is_never_silent, a_comment_is_short_and_keeps_text_as_text, only_warnings_of_the_change_are_shown, rules_that_match_no_node_get_a_warning, a_policys_mistake_is_shown_at_its_line, a_rendered_chart_gives_the_operators_settings]
}

fn text(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

fn plan(nodes: usize, base: &str, change: &str, flags: &str) -> Output {
    let folder = tempfile::TempDir::new().unwrap();
    let fleet = (0..nodes).flat_map(|index| {
        let name = format!("w{index}");
        [
            ready_node(&name, ""),
            node_feature(
                &format!("default/{name}"),
                &name,
                attributes(&[("system.name", &format!("nodename={name}"))]),
            ),
        ]
    });
    let fleet = text(&Vec::from_iter(fleet));
    write_file(folder.path(), "base.yaml", &format!("{base}{fleet}"));
    write_file(folder.path(), "change.yaml", &format!("{change}{fleet}"));
    Shell::new().run_in(
        folder.path(),
        &Vec::from_iter(
            format!("plan --offline --base base.yaml -f change.yaml {flags}").split_whitespace(),
        ),
    )
}

fn it_is_never_silent() {
    const MCO: &str = "machineconfiguration.openshift.io/v1";
    let nights = |count: usize| {
        crate::hosts::policy(json!({"windows": vec![json!({"start": "22:00"}); count]}))
    };
    let file =
        |path: &str, bytes: usize| crate::hosts::with_file("m", &[], path, &"a".repeat(bytes));
    let kubelet = |fields| kubelet_config("k", "worker", fields);
    let gate = "--fail-on drains,unsupported,policy";
    let removed = plan(2, &text(&[nights(1)]), "", gate);
    assert_eq!(removed.code, 3, "{removed:?}");
    assert_contains(&(removed.out + &removed.err), &["worker", "windows"]);
    for (object, code, said) in [
        (kubelet(json!({"topologyManagerPolicy": "restricted"})), 3, "a node would be drained"),
        (
            kubelet(json!({"imageGCLowThresholdPercent": 70, "imageGCHighThresholdPercent": 60})),
            2,
            "must be below",
        ),
        (nights(101), 2, "over the limit of 100 items"),
        (file("/etc/a", 800_000), 2, "change.yaml:2: MachineConfig m"),
        (file(&format!("/etc/{}", "a".repeat(300)), 1), 2, "255 bytes"),
        (
            object("performance.openshift.io/v1", "PerformanceProfile", "p", json!({})),
            2,
            "performance.openshift.io/v2",
        ),
        (object(MCO, "Kubeletconfig", "k", json!({})), 2, "did you mean KubeletConfig?"),
        (object(MCO, "ContainerRuntimeConfig", "c", json!({})), 0, "with a HostConfig's files"),
        (json!({"variant": "openshift", "version": "4.18.0"}), 2, "Butane"),
        (
            tuning("t", "worker", "[vm]\ntransparent_hugepages=nevr"),
            0,
            "one of always, madvise, never",
        ),
    ] {
        let output = plan(2, "", &text(&[object]), gate);
        assert_eq!(output.code, code, "{said}: {output:?}");
        assert_contains(&(output.out + &output.err), &[said]);
    }
}

fn label(value: &str) -> Value {
    rules("r", json!([{"name": "r", "labels": {"a": value}}]))
}

fn it_fails_on_what_is_named() {
    let base = text(&[label("1")]);
    let mut paused = pool("worker", &["worker"]);
    (paused["spec"]["paused"], paused["spec"]["nodeSelector"]) =
        (true.into(), json!({"matchExpressions": [{"key": "other", "operator": "DoesNotExist"}]}));
    for (change, expected) in [
        (vec![label("1")], [0, 0, 0]),
        (vec![label("2")], [1, 1, 1]),
        (vec![], [1, 1, 3]),
        (vec![label("1"), boot_tuning("t", "a")], [3, 1, 1]),
        (vec![label("1"), tuning("t", "nobody", "[bootloader]\ncmdline=a")], [0, 3, 0]),
        (vec![label("1"), boot_tuning("t", "a"), paused.clone()], [3, 1, 1]),
        (vec![boot_tuning("t", "a -- b")], [2, 2, 2]),
    ] {
        let codes = ["reboots", "warnings", "label-loss"]
            .map(|risk| plan(1, &base, &text(&change), &format!("--fail-on {risk}")).code);
        assert_eq!(codes, expected, "{change:?}");
    }
}

fn a_comment_is_short_and_keeps_text_as_text() {
    let mut config = machine_config("m", "worker", &["a"]);
    config["spec"]["config"] = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": [{"path": "/etc/a", "contents": {"source": "data:,%60%60%60%0A"}}]}});
    let output = plan(300, "", &text(&[label("@system.name.nodename"), config]), "-o markdown");
    assert_contains(
        &output.out,
        &[
            "### nodesmith plan: 300 nodes will reboot",
            "| Nodes that reboot | 300 |",
            "````diff\n",
            "\n+ a\n",
            "and 297 more like these",
        ],
    );
    assert!(output.out.lines().count() < 70, "{}", output.out);
    assert_contains(&plan(1, "", "kind: [", "-o markdown").out, &["1 error", "change.yaml"]);
}

fn only_warnings_of_the_change_are_shown() {
    let idle = tuning("idle", "nobody", "[bootloader]\ncmdline=a");
    let (base, fast) =
        ([idle.clone(), tuning("t", "fast", "[bootloader]\ncmdline=a")], pool("fast", &["fast"]));
    let with_pool = text(&base) + &text(&[fast]);
    assert_eq!(plan(1, &with_pool, &(with_pool.clone() + &text(&[label("1")])), "").err, "");
    // The change does not touch this NodeTuning, but takes its pool away.
    let warnings = plan(1, &with_pool, &text(&base), "").err;
    assert_eq!(
        [warnings.contains("NodeTuning t:"), warnings.contains("NodeTuning idle")],
        [true, false],
        "{warnings}"
    );
}

fn rules_that_match_no_node_get_a_warning() {
    let on = |node: &str| json!({"name": node, "labels": {node: "1"}, "matchFeatures": [{"feature": "system.name", "matchExpressions": {"nodename": {"op": "In", "value": [node]}}}]});
    let (idle, partly) =
        (text(&[rules("r", json!([on("w7")]))]), text(&[rules("r", json!([on("w7"), on("w0")]))]));
    assert_contains(
        &plan(1, "", &idle, "").err,
        &["NodeFeatureRule r: none of its rules matches a node"],
    );
    assert_eq!(plan(1, &idle, &idle, "").err, "");
    assert_eq!(plan(1, "", &partly, "").err, "");
}

fn a_policys_mistake_is_shown_at_its_line() {
    for (spec, line) in [
        ("  soak: 1m\n  windows:\n    - {}\n    - days: [Mon]\n      timeZone: Berlin\n", 9),
        ("  windows:\n    - start: '1:00'\n      end: '25:00'\n", 7),
        (
            "  health:\n    nodeConditions:\n      - type: A\n      - type: B\n        status: 'no'\n",
            9,
        ),
        ("  soak: 1m\n  health:\n    timeout: 0s\n", 7),
        ("  onFailure: Stop\n  soak: soon\n", 6),
    ] {
        let head = "apiVersion: nodesmith.io/v1alpha1\nkind: RolloutPolicy\nmetadata: {name: worker}\nspec:\n";
        assert_contains(
            &plan(1, "", &format!("{head}{spec}"), "").err,
            &[&format!("error: change.yaml:{line}: ")],
        );
    }
}

fn a_rendered_chart_gives_the_operators_settings() {
    let files = |values: &str| {
        let mut helm = e2e::tool("helm");
        helm.args(["template", "nodesmith", "--kube-version=1.31.0", "--set", values])
            .arg(e2e::repository("charts/nodesmith"));
        e2e::run(&mut helm).unwrap()
            + &text(&[rules("r", json!([{"name": "r", "labels": {"example.com/a": "1"}}]))])
    };
    let base = files("applier.enabled=true");
    assert_eq!(
        plan(1, &base, &base, ""),
        Output { code: 0, out: "No changes.\n".into(), err: String::new() }
    );
    assert_contains(
        &plan(1, &base, &files("agent.config.core.labelSources={pci}"), "").err,
        &["agent.config changes"],
    );
    for values in [
        "operator.config.denyLabelNs={example.com}",
        "operator.extraArgs={-deny-label-ns=example.com}",
    ] {
        assert_contains(&plan(1, &base, &files(values), "").out, &["- label example.com/a=1"]);
    }
}
