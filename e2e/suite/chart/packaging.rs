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
        "nodesmith\nkubectl-nodesmith\nLICENSE\n"
    );

    let overlay = at("kustomize/overlays/default");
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
    drop(programs);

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
    assert_eq!(cluster.names("CustomResourceDefinition").len(), 15);
    assert!(cluster.get("ConfigMap", "default/nodesmith-dashboard").is_object());
}
