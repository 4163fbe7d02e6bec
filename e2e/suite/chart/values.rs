//! What the chart renders for its values and for those in the manual. Only `helm template` runs.

use std::path::Path;
use std::process::Command;

use crate::support::*;

pub fn trials() -> Vec<Trial> {
    trials![plain:
        the_image_volumes_and_tracing_reach_every_pod,
        everything_follows_the_service_accounts,
        the_budget_and_the_network_policies_are_optional,
        unknown_config_keys_warn_or_fail,
        the_reader_only_reads,
        values_that_an_older_release_lacks_get_their_defaults,
        the_chart_works_as_a_subchart,
        the_gpu_operator_guide_shows_the_shipped_values,
        each_gitops_commit_renders_what_the_guide_says,
    ]
}

/// The key of each program's values, and the kind and name of its workload.
const PROGRAMS: [(&str, &str, &str); 4] = [
    ("operator", "Deployment", "nodesmith-operator"),
    ("agent", "DaemonSet", "nodesmith-agent"),
    ("applier", "DaemonSet", "nodesmith-applier"),
    ("topologyUpdater", "DaemonSet", "nodesmith-topology"),
];

struct Rendered {
    text: String,
    objects: Vec<Value>,
}

impl Rendered {
    fn all(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|one| one["kind"] == kind).collect()
    }

    fn names(&self, kind: &str) -> Vec<&str> {
        let names = self.all(kind).into_iter().filter_map(|one| one["metadata"]["name"].as_str());
        let mut names: Vec<_> = names.collect();
        names.sort_unstable();
        names
    }

    #[track_caller]
    fn get(&self, kind: &str, name: &str) -> &Value {
        let found = self.all(kind).into_iter().find(|one| one["metadata"]["name"] == name);
        found.unwrap_or_else(|| panic!("no {kind} {name} is rendered"))
    }

    #[track_caller]
    fn pod(&self, kind: &str, name: &str) -> &Value {
        &self.get(kind, name)["spec"]["template"]["spec"]
    }
}

fn try_render(chart: &Path, values: &Value, flags: &[&str]) -> Result<Rendered, String> {
    let folder = tempfile::tempdir().unwrap();
    write_file(folder.path(), "values", &values.to_string());
    let mut helm = e2e::tool("helm");
    helm.args(["template", "nodesmith", "--namespace=ns", "--kube-version=1.31.0"]).arg(chart);
    let text = e2e::run(helm.args(flags).arg("--values").arg(folder.path().join("values")))?;
    write_file(folder.path(), "rendered", &text);
    Ok(Rendered { objects: read(folder.path().join("rendered")), text })
}

#[track_caller]
fn render_with(values: &Value, flags: &[&str]) -> Rendered {
    try_render(&e2e::repository("charts/nodesmith"), values, flags).unwrap()
}

#[track_caller]
fn render(values: &Value) -> Rendered {
    render_with(values, &[])
}

#[track_caller]
fn failure(values: &Value) -> String {
    let rendered = try_render(&e2e::repository("charts/nodesmith"), values, &[]);
    rendered.err().unwrap_or_else(|| panic!("{values} renders"))
}

/// Values that turn on every pod.
fn every_program() -> Value {
    json!({"postDeleteCleanup": true, "applier": {"enabled": true}, "topologyUpdater": {"enable": true}})
}

fn copy_chart(to: &Path) {
    let chart = e2e::repository("charts/nodesmith");
    e2e::run(Command::new("cp").arg("-r").arg(chart).arg(to)).unwrap();
}

/// The first YAML block after the line of `page` that starts with `heading`.
fn yaml_in(page: &str, heading: &str) -> Value {
    let text = std::fs::read_to_string(e2e::repository(page)).unwrap();
    let section = text.split_once(&format!("\n{heading}")).unwrap().1;
    let block = section.split_once("```yaml\n").unwrap().1.split_once("```").unwrap().0;
    let folder = tempfile::tempdir().unwrap();
    write_file(folder.path(), "block", block);
    read(folder.path().join("block")).remove(0)
}

fn the_image_volumes_and_tracing_reach_every_pod() {
    let example = yaml_in("docs/install.md", "### Traces");
    let (extras, digest) = (&example["operator"], format!("sha256:{}", "a".repeat(64)));
    let mut values = every_program();
    values["image"] = json!({"repository": "example.com/n", "digest": digest});
    values["tracing"] = example["tracing"].clone();
    for (key, ..) in PROGRAMS {
        for (name, list) in extras.as_object().unwrap() {
            values[key][name] = list.clone();
        }
    }
    let rendered = render_with(&values, &["--api-versions=security.openshift.io/v1"]);
    let protocol = json!({"name": "OTEL_EXPORTER_OTLP_PROTOCOL", "value": "http/protobuf"});
    for (_, kind, name) in PROGRAMS.into_iter().chain([("", "Job", "nodesmith-prune")]) {
        let pod = rendered.pod(kind, name);
        let container = &pod["containers"][0];
        assert_eq!(container["image"], format!("example.com/n@{digest}"));
        for (list, expected) in [
            (&pod["volumes"], &extras["extraVolumes"][0]),
            (&container["volumeMounts"], &extras["extraVolumeMounts"][0]),
            (&container["env"], &extras["extraEnvs"][0]),
            (&container["env"], &protocol),
        ] {
            assert!(items(list).contains(expected), "{name} lacks {expected}");
        }
    }
    let constraints = rendered.get("SecurityContextConstraints", "nodesmith-agent");
    assert!(items(&constraints["volumes"]).contains(&json!("secret")));

    let own = json!({"tracing": example["tracing"], "agent": {"enabled": false}, "operator": {"extraEnvs": [protocol]}});
    assert_eq!(render(&own).text.matches("OTEL_EXPORTER_OTLP_PROTOCOL").count(), 1);
    for wrong in [json!({"image": {"digest": "abc"}}), json!({"tracing": {"protocol": "udp"}})] {
        assert_contains(&failure(&wrong), &["schema"]);
    }
}

fn everything_follows_the_service_accounts() {
    let mut values = every_program();
    values["operator"]["kuredLock"] = json!("kube-system/kured");
    for (key, _, name) in PROGRAMS {
        values[key]["serviceAccount"] =
            json!({"create": false, "name": name.replace("nodesmith", "my")});
    }
    let rendered = render_with(&values, &["--api-versions=security.openshift.io/v1"]);
    assert!(rendered.all("ServiceAccount").is_empty());
    for (_, kind, name) in PROGRAMS {
        let account = name.replace("nodesmith", "my");
        assert_eq!(rendered.pod(kind, name)["serviceAccountName"], account);
        assert_eq!(rendered.get("ClusterRoleBinding", name)["subjects"][0]["name"], account);
        assert_contains(
            &rendered.text,
            &[format!("'system:serviceaccount:ns:{account}'").as_str()],
        );
    }
    assert!(!rendered.text.contains("serviceaccount:ns:nodesmith"));
    for binding in [rendered.all("RoleBinding"), rendered.all("ClusterRoleBinding")].concat() {
        assert!(binding["subjects"][0]["name"].as_str().unwrap().starts_with("my-"), "{binding}");
    }
    assert_eq!(rendered.pod("Job", "nodesmith-prune")["serviceAccountName"], "my-operator");

    // An account of the release is gone when the prune job runs, so the job has its own.
    let account = json!({"name": "mine", "annotations": {"a": "b"}});
    let rendered =
        render(&json!({"postDeleteCleanup": true, "operator": {"serviceAccount": account}}));
    assert_eq!(rendered.names("ServiceAccount"), ["mine", "nodesmith-agent", "nodesmith-prune"]);
    assert_eq!(rendered.get("ServiceAccount", "mine")["metadata"]["annotations"]["a"], "b");
    assert_eq!(rendered.pod("Job", "nodesmith-prune")["serviceAccountName"], "nodesmith-prune");

    let shared = json!({"agent": {"serviceAccount": {"name": "nodesmith-operator"}}});
    assert_contains(&failure(&shared), &["both use the service account"]);
}

fn the_budget_and_the_network_policies_are_optional() {
    let mut values = every_program();
    let rendered = render(&values);
    assert!(rendered.all("PodDisruptionBudget").is_empty());
    assert!(rendered.all("NetworkPolicy").is_empty());

    let peers = json!([{"namespaceSelector": {"matchLabels": {"team": "monitoring"}}}]);
    values["networkPolicy"] = json!({"enabled": true, "metricsFrom": peers});
    values["tracing"] = json!({"endpoint": "http://collector:4317"});
    values["operator"] =
        json!({"podDisruptionBudget": {"enabled": true}, "labeler": {"secretName": "tls"}});
    let rendered = render(&values);
    let budget = &rendered.get("PodDisruptionBudget", "nodesmith-operator")["spec"];
    let selector = &rendered.get("Deployment", "nodesmith-operator")["spec"]["selector"];
    assert_eq!((&budget["maxUnavailable"], &budget["selector"]), (&json!(1), selector));
    assert_eq!(
        rendered.names("NetworkPolicy"),
        ["nodesmith-agent", "nodesmith-operator", "nodesmith-prune", "nodesmith-topology"]
    );
    let policy = &rendered.get("NetworkPolicy", "nodesmith-operator")["spec"];
    assert_eq!(&policy["podSelector"], selector);
    assert_eq!(
        policy["ingress"],
        json!([{"ports": [{"port": 8081}], "from": peers}, {"ports": [{"port": 8082}, {"port": 8080}]}])
    );
    assert_eq!(
        policy["egress"][1]["ports"],
        json!([{"port": 443}, {"port": 6443}, {"port": 4317}])
    );
}

fn unknown_config_keys_warn_or_fail() {
    let rule = json!({"name": "r", "matchAny": [{"matchFeatures": [{"featur": "cpu.model"}]}]});
    for (program, config, path) in [
        ("operator", json!({"enableTaint": true}), "enableTaint"),
        ("operator", json!({"Restrictions": {"disableLabel": true}}), "Restrictions.disableLabel"),
        ("agent", json!({"sources": {"cpu": {"cpuid": {"a": []}}}}), "sources.cpu.cpuid.a"),
        (
            "agent",
            json!({"sources": {"custom": [rule]}}),
            "sources.custom[0].matchAny[0].matchFeatures[0].featur",
        ),
        ("topologyUpdater", json!({"exclude": {}}), "exclude"),
    ] {
        let mut values = every_program();
        values[program]["config"] = config;
        let problem = format!("The key \"{program}.config.{path}\" is unknown");
        assert_contains(&render(&values).text, &[format!("# WARNING: {problem}").as_str()]);
        values["strictConfig"] = json!(true);
        assert_contains(&failure(&values), &[problem.as_str()]);
    }

    // Case does not matter, and users choose the keys of some maps.
    let rendered = render(&json!({
        "strictConfig": true,
        "operator": {"config": {"ENABLETAINTS": true, "klog": {"any": "1"}, "Restrictions": {"maxlabelloss": 0}}},
        "agent": {"config": {"core": {"sources": ["cpu"]}, "sources": {"fake": {"labels": {"any": "1"}}}}},
    }));
    assert!(!rendered.text.contains("# WARNING"));
    assert_contains(&rendered.get("ClusterRole", "nodesmith-operator").to_string(), &["\"pods\""]);
}

fn the_reader_only_reads() {
    let rendered = render(&json!({}));
    assert!(!rendered.names("ClusterRoleBinding").contains(&"nodesmith-reader"));
    for rule in items(&rendered.get("ClusterRole", "nodesmith-reader")["rules"]) {
        assert!(items(&rule["verbs"]).iter().all(|verb| verb == "get" || verb == "list"), "{rule}");
        let resources = rule["resources"].to_string();
        assert!(!resources.contains("secrets") && !resources.contains('*'), "{rule}");
        if resources.contains("configmaps") {
            assert_eq!(rule["resourceNames"], json!(["nodesmith-operator"]));
        }
    }
    let rendered = render(&yaml_in("docs/install.md", "### A read-only role"));
    let binding = rendered.get("ClusterRoleBinding", "nodesmith-reader");
    assert_eq!(binding["subjects"][1]["namespace"], "ci");
    // The operator takes bindings of the components `operator` and `applier` for releases.
    assert_eq!(binding["metadata"]["labels"]["app.kubernetes.io/component"], "reader");
    assert!(!render(&json!({"reader": {"create": false}})).text.contains("nodesmith-reader"));
}

/// `helm upgrade --reuse-values` takes the older chart's defaults in place of this one's.
fn values_that_an_older_release_lacks_get_their_defaults() {
    let folder = tempfile::tempdir().unwrap();
    let chart = folder.path().join("nodesmith");
    copy_chart(&chart);
    let mut defaults = read(chart.join("values.yaml")).remove(0);
    let mut remove = |parent: &str, keys: &str| {
        let map = defaults.pointer_mut(parent).unwrap().as_object_mut().unwrap();
        for key in keys.split(' ') {
            assert!(map.remove(key).is_some(), "{parent}/{key}");
        }
    };
    remove("", "strictConfig reader networkPolicy topologyUpdater");
    remove("/image", "digest");
    remove("/tracing", "protocol");
    remove("/operator", "podDisruptionBudget labeler manageHosts kuredLock drainTimeout");
    remove("/agent", "shareFeatures");
    for program in ["/operator", "/agent", "/applier"] {
        remove(program, "extraVolumes extraVolumeMounts serviceAccount");
    }
    write_file(&chart, "values.yaml", &defaults.to_string());

    let mut all_on = every_program();
    all_on["networkPolicy"] = json!({"enabled": true});
    all_on["tracing"] = json!({"endpoint": "http://collector:4317"});
    all_on["operator"] =
        json!({"podDisruptionBudget": {"enabled": true}, "labeler": {"secretName": "tls"}});
    let some_off = json!({"topologyUpdater": {"enable": true, "podSetFingerprint": false, "kubeletStateDir": ""}});
    for values in [json!({}), all_on, some_off] {
        let (reused, fresh) = (try_render(&chart, &values, &[]).unwrap(), render(&values));
        assert_eq!(reused.objects.len(), fresh.objects.len(), "{values}");
        for (reused, fresh) in reused.objects.iter().zip(&fresh.objects) {
            assert_eq!(reused, fresh, "{values}");
        }
    }
}

fn the_chart_works_as_a_subchart() {
    let folder = tempfile::tempdir().unwrap();
    let parent = folder.path();
    let dependency = json!({"name": "nodesmith", "version": "*", "alias": "nodes", "condition": "nodes.enabled"});
    let chart = json!({"apiVersion": "v2", "name": "platform", "version": "9.0.0", "appVersion": "9.0.0", "dependencies": [dependency]});
    write_file(parent, "Chart.yaml", &chart.to_string());
    std::fs::create_dir(parent.join("charts")).unwrap();
    copy_chart(&parent.join("charts/nodesmith"));

    let mut own = every_program();
    own["enabled"] = json!(true);
    let values = json!({"global": {"team": "a"}, "nodes": own});
    let (inside, alone) = (try_render(parent, &values, &[]).unwrap(), render(&own));
    assert_eq!(inside.objects.len(), alone.objects.len());
    for object in &alone.objects {
        assert!(inside.objects.contains(object), "{object}");
    }
    let off = try_render(parent, &json!({"nodes": {"enabled": false}}), &[]).unwrap();
    assert!(off.objects.is_empty());
}

fn the_gpu_operator_guide_shows_the_shipped_values() {
    let values = read(e2e::repository("packaging/values/gpu-operator.yaml")).remove(0);
    assert_eq!(values, yaml_in("docs/guides/gpu-operator.md", "## The values"));
    let rendered = render_with(&values, &["--set=strictConfig=true"]);
    let config = &rendered.get("ConfigMap", "nodesmith-agent")["data"]["nfd-worker.conf"];
    assert_contains(config.as_str().unwrap(), &["- \"0302\"", "- vendor"]);
}

/// As under Argo CD, which has no `lookup` and passes the cluster's API groups.
fn each_gitops_commit_renders_what_the_guide_says() {
    let commit =
        |number: u8| yaml_in("docs/guides/gitops-migration.md", &format!("### {number}. "));
    // The first commit is for NFD's chart, where `worker.enable: false` would delete the DaemonSet.
    let stopped = commit(1);
    assert_eq!(stopped["postDeleteCleanup"], false);
    assert_eq!(stopped["master"]["replicaCount"], 0);
    assert_eq!(stopped["worker"], json!({"nodeSelector": {"nodesmith.io/stopped": "true"}}));

    let mut agents = Vec::new();
    for (number, replicas, nfd_crds) in [(2, 0, 0), (3, 2, 0), (5, 2, 3)] {
        let rendered = render_with(&commit(number), &["--api-versions=nfd.k8s-sigs.io/v1alpha1"]);
        assert_eq!(rendered.get("Deployment", "nodesmith-operator")["spec"]["replicas"], replicas);
        let crds = rendered.all("CustomResourceDefinition");
        let of_nfd = crds.iter().filter(|crd| crd["spec"]["group"] == "nfd.k8s-sigs.io");
        assert_eq!(of_nfd.count(), nfd_crds, "commit {number}");
        for crd in crds {
            let options = &crd["metadata"]["annotations"]["argocd.argoproj.io/sync-options"];
            assert_eq!(options, "Prune=false,Delete=false", "{}", crd["metadata"]["name"]);
        }
        assert!(!rendered.text.contains("helm.sh/hook"), "commit {number}");
        agents.push(rendered.get("DaemonSet", "nodesmith-agent").clone());
    }
    assert_contains(&agents[0].to_string(), &["--owner-refs=node\""]);
    assert!(agents.iter().all(|agent| *agent == agents[0]), "a commit restarts the agents");
}
