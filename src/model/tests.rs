use e2e::objects::{self, machine_config as arguments};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use serde_json::{Value, json};

use crate::model::render::{max_unavailable, render};

use crate::testing::{decode, machine_config_api as api};

fn config(name: &str, role: &str, spec: Value) -> Value {
    let mut config = arguments(name, role, &[]);
    config["spec"] = spec;
    config
}

#[test]
fn worker_configs_come_first_and_nothing_is_dropped() {
    let api = api(&[
        objects::pool("rt", &["worker", "rt"]),
        arguments("10-rt", "rt", &["a", "\"b c\"  d"]),
        arguments("20-master", "master", &["m"]),
        arguments("50-worker", "worker", &["w", "a"]),
        arguments("99-worker", "worker", &[]),
    ]);
    let rendered = render("rt", &api).unwrap();
    assert_eq!(rendered.boot.kernel_arguments, ["w", "a", "a", "\"b c\"", "d"]);
    let sources = rendered.configuration.source.iter().map(|source| &*source.name);
    assert!(sources.eq(["50-worker", "99-worker", "10-rt"]));
}

#[test]
fn what_cannot_be_rendered_is_named_and_hurts_only_its_pool() {
    for (spec, expected) in [
        (json!({"kernelType": "realtime"}), "MachineConfig odd: kernelType cannot"),
        (json!({"kernelArguments": ["a=\"b", "c\""]}), "MachineConfig odd: a double quote"),
        (json!({"kernelArguments": 5}), "MachineConfig odd: invalid type"),
        (
            json!({"kernelArguments": vec!["argument"; 500]}),
            "the kernel arguments are over the limit",
        ),
    ] {
        let pools = ["rt", "gpu"].map(|name| objects::pool(name, &[name]));
        let api = api(&[&pools[..], &[config("odd", "rt", spec)]].concat());
        let problem = render("rt", &api).err().unwrap().to_string();
        assert!(problem.starts_with(expected) && render("gpu", &api).is_ok(), "{problem}");
    }
}

#[test]
fn max_unavailable_rounds_down_to_at_least_one() {
    let limit =
        |written: Value| max_unavailable(decode::<Option<IntOrString>>(written).as_ref(), 25).ok();
    let written = [
        json!(null),
        json!(0),
        json!(3),
        json!("10%"),
        json!("1%"),
        json!(-1),
        json!("3"),
        json!("ten%"),
    ];
    assert_eq!(written.map(limit), [Some(1), Some(1), Some(3), Some(2), Some(1), None, None, None]);
}
