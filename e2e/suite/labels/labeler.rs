//! The gRPC labelling API, called by grpcurl.

use std::path::Path;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::shell::Shell;
use crate::support::*;

const PROTOCOL: &str = r#"syntax = "proto3";
package labeler;
service Labeler { rpc SetLabels(Request) returns (Nothing); }
message Nothing {}
message Request { string nfd_version = 1; string node_name = 2; map<string, string> labels = 3; Features features = 4; }
message Features { map<string, Flags> flags = 1; map<string, Values> attributes = 2; map<string, Instances> instances = 3; }
message Flags { map<string, Nothing> elements = 1; }
message Values { map<string, string> elements = 1; }
message Instances { repeated Values elements = 1; }"#;

pub fn trials() -> Vec<Trial> {
    needing(
        "CLIENT_TOOLS",
        trials![pooled: a_worker_labels_its_own_node_alone_and_certificates_reload],
    )
}

/// Writes a new authority, and certificates that it has signed.
fn issue(folder: &Path) {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    write_file(folder, "ca.crt", &authority.pem());
    for name in ["127.0.0.1", "n1"] {
        let key = KeyPair::generate().unwrap();
        let certificate =
            CertificateParams::new([name.into()]).unwrap().signed_by(&key, &authority).unwrap();
        write_file(folder, &format!("{name}.crt"), &certificate.pem());
        write_file(folder, &format!("{name}.key"), &key.serialize_pem());
    }
}

fn a_worker_labels_its_own_node_alone_and_certificates_reload(cluster: &Cluster) {
    let (folder, port) = (tempfile::TempDir::new().unwrap(), e2e::free_port());
    let at = folder.path().display();
    issue(folder.path());
    write_file(folder.path(), "labeler.proto", PROTOCOL);
    ["n1", "n2"].iter().for_each(|name| drop(cluster.apply(&node(name, ""))));
    let terms = ["cpu.cpuid", "kernel.version", "pci.device"]
        .map(|feature| json!({"feature": feature, "matchExpressions": {"a": {"op": "Exists"}}}));
    cluster.apply(&rules(
        "r",
        json!([{"name": "r", "labels": {"ruled": "1"}, "matchFeatures": terms}]),
    ));
    let flags = format!(
        "--labeler-port={port} -ca-file={at}/ca.crt -cert-file={at}/127.0.0.1.crt -key-file={at}/127.0.0.1.key"
    );
    let call = |identity: &str, node: &str, value: &str| {
        let values = json!({"elements": {"a": "1"}});
        let features = json!({"flags": {"cpu.cpuid": {"elements": {"a": {}}}}, "attributes": {"kernel.version": values}, "instances": {"pci.device": {"elements": [values]}}});
        let request = json!({"node_name": node, "labels": {"sent": value}, "features": features});
        let arguments = format!(
            "-connect-timeout 5 -proto labeler.proto -cacert ca.crt {identity} -d @ 127.0.0.1:{port} labeler.Labeler/SetLabels"
        );
        Shell(client_tool("grpcurl"))
            .input(request.to_string())
            .run_in(folder.path(), &Vec::from_iter(arguments.split_whitespace()))
    };
    const OF_N1: &str = "-cert n1.crt -key n1.key";
    let strict = operator(cluster, &flags);
    assert_eq!(call(OF_N1, "n1", "1").err, "");
    wait_for(|| labels(cluster, "n1"), "F/ruled=1 F/sent=1");
    assert_contains(&call(OF_N1, "n2", "1").err, &["PermissionDenied"]);
    assert_ne!(call("", "n1", "2").code, 0);
    assert_eq!(cluster.names("NodeFeature"), ["default/n1"]);

    issue(folder.path());
    assert_eq!(call(OF_N1, "n1", "3").err, "");
    wait_for(|| labels(cluster, "n1"), "F/ruled=1 F/sent=3");
    drop(strict);
    let _trusting = operator(cluster, &format!("{flags} -verify-node-name=false"));
    assert_eq!(call(OF_N1, "n2", "1").err, "");
    wait_for(|| labels(cluster, "n2"), "F/ruled=1 F/sent=1");
    cluster
        .operator(BINARY)
        .args(["--labeler-port=1"])
        .spawn()
        .wait_for_log("only with mutual TLS");
}
