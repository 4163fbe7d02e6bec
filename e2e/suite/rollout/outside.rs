//! What a rollout asks of others, and tells them: Prometheus, Jobs and a webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use e2e::Process;

use super::pool::*;
use crate::hosts::*;
use crate::support::*;

pub fn trials() -> Vec<Trial> {
    let mut all = trials![with_applier: each_hook_runs_once_and_a_failed_one_fails_the_change, a_gate_has_its_token_and_authority_from_a_secret];
    all.extend(needing("MONITORING_TOOLS", trials![with_applier: a_gate_holds_and_fails_nothing]));
    all
}

fn argument(text: &str) -> Value {
    host_config("a", "", json!({"kernelArguments": [text]}))
}

fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "default"}, "stringData": data})
}

#[track_caller]
fn wait_for_status(cluster: &Cluster, text: &str) {
    wait_until(text, || nodesmith(cluster, "status").out, |out| out.contains(text));
}

fn a_gate_holds_and_fails_nothing(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let (folder, address) =
        (tempfile::TempDir::new().unwrap(), format!("127.0.0.1:{}", e2e::free_port()));
    let _operator = operator(cluster, "");
    let gate = |query: &str| {
        let prometheus = json!({"url": format!("http://{address}"), "query": query});
        set_policy(cluster, json!({"gates": [{"name": "alerts", "prometheus": prometheus}]}));
    };
    gate("vector(1) > 1");
    cluster.apply(&argument("a"));
    wait_for_status(cluster, "refused");

    gate("label_replace(vector(1), \"alertname\", \"DiskFull\", \"\", \"\")");
    write_file(folder.path(), "prometheus.yml", "");
    let program =
        std::path::PathBuf::from(std::env::var("MONITORING_TOOLS").unwrap()).join("prometheus");
    let _prometheus = Process::start(
        Command::new(program).current_dir(&folder).args([
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ]),
        &cluster.path("prometheus.log"),
    );
    wait_for_status(cluster, "the gate alerts is closed: its query gives DiskFull");
    gate("vector(");
    wait_for_status(cluster, "parse error");
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    gate("vector(1) > 1");
    play_until(cluster, &mut hosts, "Stable 1");
}

/// Prometheus checks no token itself, so this stands for the proxy before it.
fn a_gate_has_its_token_and_authority_from_a_secret(cluster: &Cluster) {
    use axum::http::{HeaderMap, StatusCode};
    let mut hosts = three_hosts(cluster);
    let answer =
        async |headers: HeaderMap| match headers.get("authorization").map(|one| one.as_bytes()) {
            Some(b"Bearer right") => (
                StatusCode::OK,
                json!({"status": "success", "data": {"resultType": "vector", "result": []}})
                    .to_string(),
            ),
            Some(b"Bearer echo") => {
                (StatusCode::FORBIDDEN, json!({"error": "bad Bearer echo"}).to_string())
            }
            Some(b"Bearer large") => (StatusCode::OK, " ".repeat(2 << 20)),
            _ => (StatusCode::UNAUTHORIZED, String::new()),
        };
    let listener = e2e::RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("https://{}", listener.local_addr().unwrap());
    let (listener, routes) =
        (e2e::TlsListener::new(cluster, listener), axum::Router::new().fallback(answer));
    let server = e2e::RUNTIME.spawn(axum::serve(listener, routes).into_future());

    let _operator = operator(cluster, "");
    cluster.apply(&secret("gate", json!({"token": "right"})));
    let prometheus = json!({"url": url, "query": "ALERTS", "secretName": "gate"});
    set_policy(cluster, json!({"gates": [{"name": "alerts", "prometheus": prometheus}]}));
    cluster.apply(&argument("a"));
    wait_for_status(cluster, "certificate");
    let authority = std::fs::read_to_string(cluster.path("certs/apiserver.crt")).unwrap();
    let set_token =
        |token| cluster.apply(&secret("gate", json!({"token": token, "ca.crt": authority})));
    for (token, said) in [
        ("wrong", "status 401"),
        ("echo", "bad Bearer (the token)"),
        ("large", "over the limit of 1 MiB"),
    ] {
        set_token(token);
        wait_for_status(cluster, said);
    }
    hosts.iter().for_each(|host| assert_left_alone(cluster, host));
    set_token("right\n");
    play_until(cluster, &mut hosts, "Stable 1");
    server.abort();
}

/// Its URL, and the texts that it has been sent.
fn webhook() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (url, texts) = (
        format!("http://{}/hush", listener.local_addr().unwrap()),
        Arc::<Mutex<Vec<_>>>::default(),
    );
    let kept = texts.clone();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten().map(BufReader::new) {
            let headers =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
            let length = headers
                .filter_map(|line| line.strip_prefix("content-length: ")?.parse().ok())
                .last();
            let Ok(body) =
                serde_json::from_reader::<_, Value>((&mut stream).take(length.unwrap_or(0)))
            else {
                continue;
            };
            kept.lock().unwrap().push(text(&body["text"]).to_owned());
            _ = stream.get_mut().write_all(b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\nok");
        }
    });
    (url, texts)
}

/// Waits for a running Job of the hook, ends it as the Job controller would, and gives its name and its node.
#[track_caller]
fn end_job(cluster: &Cluster, hook: &str, succeeds: bool) -> (String, String) {
    let is_it = |job: &Value| {
        text(&job["metadata"]["name"]).starts_with(hook) && job["status"]["conditions"].is_null()
    };
    let job =
        wait_until(hook, || cluster.list("Job").into_iter().find(is_it), Option::is_some).unwrap();
    let (name, time) = (text(&job["metadata"]["name"]), &job["metadata"]["creationTimestamp"]);
    let types =
        if succeeds { ["SuccessCriteriaMet", "Complete"] } else { ["FailureTarget", "Failed"] };
    let conditions = types.map(|type_| json!({"type": type_, "status": "True"}));
    let status = json!({"startTime": time, "completionTime": succeeds.then_some(time), "conditions": conditions});
    cluster.patch_status("Job", &format!("default/{name}"), status);
    (name.into(), text(&job["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"]).into())
}

fn each_hook_runs_once_and_a_failed_one_fails_the_change(cluster: &Cluster) {
    let mut hosts = three_hosts(cluster);
    let (url, texts) = webhook();
    cluster.apply(&secret("chat", json!({"url": url})));
    let first = operator(cluster, "");
    let hooks = json!({"beforeDrain": "noout", "afterChange": "check"});
    set_policy(cluster, json!({"hooks": hooks, "notify": {"secretName": "chat"}}));
    cluster.apply(&argument("a"));
    wait_for_status(cluster, "CronJob default/noout does not exist");
    for name in ["noout", "check"] {
        let pod = json!({"restartPolicy": "Never", "containers": [{"name": "c", "image": "i"}]});
        let spec = json!({"suspend": true, "schedule": "@yearly", "jobTemplate": {"spec": {"template": {"spec": pod}}}});
        cluster.apply(&object("batch/v1", "CronJob", &format!("default/{name}"), spec));
    }
    wait_for(|| cluster.names("Job").len(), 1);
    wait_until(
        "the first notice",
        || texts.lock().unwrap().concat(),
        |all| all.contains("started"),
    );
    drop(first);
    let operator = operator(cluster, "");
    assert_left_alone(cluster, &hosts[0]);
    assert_eq!(end_job(cluster, "noout", true).1, "w1");
    hosts[0].reboot();
    let (job, _) = end_job(cluster, "check", false);
    assert_contains(
        &wait_for_condition(cluster, "HostConfig", "a", "Stalled=True/RolloutFailed"),
        &[&job],
    );
    assert_left_alone(cluster, &hosts[1]);
    assert_eq!(cluster.names("Job").len(), 2);
    let tells = |all: &Vec<String>| {
        all.iter().any(|one| one.contains("`worker`: failed") && one.contains("w1"))
    };
    wait_until("the failure's notice", || texts.lock().unwrap().clone(), tells);

    cluster.apply(&argument("b"));
    let round = || {
        hosts.iter_mut().filter(|host| host.has_asked_for_reboot()).for_each(|host| host.boot());
        if cluster.list("Job").iter().any(|job| job["status"]["conditions"].is_null()) {
            end_job(cluster, "", true);
        }
        texts.lock().unwrap().concat().contains("done")
    };
    wait_for(round, true);
    assert_eq!(stage(cluster), "Stable 2");
    assert!(!(operator.log() + &Value::from(cluster.list("Event")).to_string()).contains("hush"));
}
