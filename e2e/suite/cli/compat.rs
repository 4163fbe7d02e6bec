//! `nodesmith compat`, with a real registry on loopback that oras fills.

use e2e::Process;

use crate::shell::Shell;
use crate::support::*;

/// The user `me` with the password `secret`.
const USERS: &str = "me:$2b$04$4WZNabRVm/kmc16iVrJOM.NwXMIecdiYgeQkbruRFNQLAYgr/ntXG";

pub fn trials() -> Vec<Trial> {
    needing("CLIENT_TOOLS", trials![pooled: it_names_the_nodes_that_fit_and_why_the_others_do_not])
}

fn it_names_the_nodes_that_fit_and_why_the_others_do_not(cluster: &Cluster) {
    let (folder, address) =
        (tempfile::TempDir::new().unwrap(), format!("127.0.0.1:{}", e2e::free_port()));
    let config = json!({"version": "0.1", "storage": {"inmemory": {}}, "http": {"addr": address}, "auth": {"htpasswd": {"realm": "test", "path": "users"}}});
    write_file(folder.path(), "registry.yaml", &config.to_string());
    write_file(folder.path(), "users", USERS);
    write_file(
        folder.path(),
        "config.json",
        &json!({"auths": {&address: {"auth": data_encoding::BASE64.encode(b"me:secret")}}})
            .to_string(),
    );
    let _registry = Process::start(
        client_tool("docker-registry").current_dir(&folder).args(["serve", "registry.yaml"]),
        &cluster.path("registry.log"),
    );
    wait_for(|| std::net::TcpStream::connect(&address).is_ok(), true);
    let image = format!("{address}/app:1");
    let oras = |arguments: &[&str]| {
        let output = Shell(client_tool("oras"))
            .env("DOCKER_CONFIG", folder.path())
            .run_in(folder.path(), &[arguments, &["--plain-http"]].concat());
        assert_eq!(output.code, 0, "{output:?}");
    };
    let attach = |year: u32, sets: &str| {
        write_file(
            folder.path(),
            "needs.yaml",
            &format!("\u{feff}version: v1alpha1\r\ncompatibilities: {sets}\r\n"),
        );
        let date = format!("org.opencontainers.image.created={year}-01-01T00:00:00Z");
        oras(&[
            "attach",
            "--artifact-type=application/vnd.nfd.image-compatibility.v1alpha1",
            "-a",
            &date,
            &image,
            "needs.yaml",
        ]);
    };
    let compat = |flags: &[&str]| {
        Shell::on(cluster)
            .env("DOCKER_CONFIG", folder.path())
            .run(&[&["compat", "--plain-http", &image], flags].concat())
    };
    let needs = |major: u32| {
        format!(
            r#"rules: [{{name: kernel, matchFeatures: [{{feature: kernel.version, matchExpressions: {{major: {{op: Gt, value: ["{major}"]}}}}}}]}}]"#
        )
    };
    for (name, major) in [("new", 6), ("old", 4)] {
        add_node(cluster, name, "", attributes(&[("kernel.version", &format!("major={major}"))]));
    }
    cluster.apply(&node("silent", ""));

    oras(&["push", &image, "users"]);
    assert_contains(&compat(&[]).err, &["no compatibility artifact"]);
    attach(
        2022,
        &format!(
            "[{{tag: usual, description: d, weight: 0, {}}}, {{tag: future, weight: 1, {}}}, {{weight: 2, {}}}]",
            needs(5),
            needs(99),
            needs(1)
        ),
    );
    attach(2021, &format!("[{{{}}}]", needs(99)));
    let output = compat(&[]);
    assert_eq!(output.code, 0, "{output:?}");
    assert_contains(
        &output.out,
        &[
            "fits 1 of 3 nodes",
            "fits with weight 2: new",
            "does not fit: old\n    rule \"kernel\": kernel.version: major Gt [5] fails on 4",
            "silent\n    its features are not known",
        ],
    );
    assert_eq!(compat(&["--tags=future"]).code, 1);
    write_file(folder.path(), "proc/sys/kernel/osrelease", "6.1.0");
    assert_contains(
        &compat(&["--local", "--host-root", folder.path().to_str().unwrap()]).out,
        &["fits 1 of 1 node"],
    );

    attach(2023, "[{rules: [{name: typo, matchFeature: []}]}]");
    assert_contains(&compat(&[]).err, &["matchFeature"]);
    write_file(folder.path(), "config.json", "{}");
    assert_eq!(compat(&[]).code, 2);
}
