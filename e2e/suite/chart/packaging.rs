//! What `make dist` packs.

use std::process::Command;

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain: the_kustomize_files_and_the_packed_chart_install]
}

fn the_kustomize_files_and_the_packed_chart_install() {
    let cluster = &Cluster::start(Settings { namespace: "nodesmith", ..Settings::default() });
    let at = |name: &str| {
        cluster
            .path("dist")
            .join(name.replace("VERSION", env!("CARGO_PKG_VERSION")))
            .to_str()
            .unwrap()
            .to_owned()
    };
    // Packing the debug binary would take long, and only its version is read.
    write_file(&cluster.path(""), "stand-in", &format!("#!/bin/sh\nexec {BINARY} \"$@\"\n"));
    e2e::run(Command::new("chmod").arg("+x").arg(cluster.path("stand-in"))).unwrap();
    e2e::run(
        Command::new(e2e::repository("packaging/dist"))
            .arg(cluster.path("dist"))
            .arg(cluster.path("stand-in")),
    )
    .unwrap();
    let archive = at(&format!("nodesmith-VERSION-linux-{}.tar.gz", std::env::consts::ARCH));
    assert_eq!(
        e2e::run(Command::new("tar").args(["-tf", &archive])).unwrap(),
        "nodesmith\nLICENSE\n"
    );

    let sums = std::fs::read_to_string(at("SHA256SUMS")).unwrap();
    let platform = &read(at("nodesmith-VERSION-krew.yaml"))[0]["spec"]["platforms"][0];
    let file = text(&platform["uri"]).rsplit('/').next().unwrap();
    assert_contains(&sums, &[&format!("{}  {file}", text(&platform["sha256"])), "-image-"]);

    let overlay = at("kustomize/overlays/hosts");
    assert_contains(
        &cluster.run("kubectl", &["kustomize", &at("kustomize/overlays/default")]).unwrap(),
        &["name: nodesmith-agent"],
    );
    cluster.run("kubectl", &["apply", "-k", &overlay]).unwrap();
    cluster.wait_for_crds();
    cluster.apply(&node("n1", ""));
    let programs =
        (operator(cluster, "--enable-leader-election"), cluster.agent(BINARY, "n1").start());
    wait_until(
        "labels",
        || labels(cluster, "n1"),
        |labels| labels.contains("F/kernel-version.full"),
    );
    let host = crate::hosts::grub_host(cluster, "w1");
    cluster.apply(&host_config("a", "role/worker", json!({"sysctls": {"vm.swappiness": 7}})));
    wait_for(|| host.read(crate::hosts::SWAPPINESS).trim().to_owned(), "7");
    drop((programs, host));

    // Nothing here finishes the deletion of a namespace, so the chart goes to another.
    cluster.run("kubectl", &["delete", "-k", &overlay, "--wait=false"]).unwrap();
    wait_for(|| cluster.names("CustomResourceDefinition").len(), 0);
    cluster
        .run(
            "helm",
            &[
                "install",
                "nodesmith",
                &at("nodesmith-VERSION.tgz"),
                "-n",
                "default",
                "--set",
                "monitoring.dashboard.enabled=true",
            ],
        )
        .unwrap();
    assert_eq!(cluster.names("CustomResourceDefinition").len(), 16);
    assert!(cluster.get("ConfigMap", "default/nodesmith-dashboard").is_object());
}
