//! Fixture hosts with kubeadm's files. The test's API server answers for their components' health.

use crate::Cluster;
use crate::fixture_host::FixtureHost;

pub const KUBELET: &str = "var/lib/kubelet/config.yaml";
const STATIC_PODS: [&str; 3] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler"];

pub fn port(cluster: &Cluster) -> &str {
    cluster.url.rsplit(':').next().unwrap()
}

pub fn manifest(component: &str) -> String {
    format!("etc/kubernetes/manifests/{component}.yaml")
}

pub fn control_plane<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, name, "node-role.kubernetes.io/control-plane");
    for component in STATIC_PODS {
        let command = format!("    - {component}\n    - --secure-port={}\n", port(cluster));
        let container = format!("  - command:\n{command}    name: {component}\n");
        host.write(&manifest(component), &format!("kind: Pod\nspec:\n  containers:\n{container}"));
    }
    run_static_pods(&host);
    host
}

pub fn worker<'a>(cluster: &'a Cluster, name: &'static str) -> FixtureHost<'a> {
    let host = FixtureHost::new(cluster, name, "kubernetes.io/os=linux");
    host.write(KUBELET, &format!("healthzPort: 0\nport: {}\n", port(cluster)));
    host
}

/// Gives the host a kubelet that takes up `file` when its unit starts, and notes its checkpoints then.
pub fn with_kubelet(cluster: &Cluster, host: &FixtureHost, file: &str) -> crate::Kubelet {
    let kubelet = crate::Kubelet::start(cluster, host, "running.yaml");
    let text = format!(
        "# The host's own.\nkind: KubeletConfiguration\nhealthzPort: 0\nport: {}\nmaxPods: 100\n",
        kubelet.port
    );
    [file, "running.yaml"].into_iter().for_each(|path| host.write(path, &text));
    host.install("systemctl", &format!("case $1 in start | restart) cp {file} running.yaml; ls var/lib/kubelet >at-start || :; esac"));
    kubelet
}

/// Starts a new process for each changed manifest, as the kubelet would, and notes it in `starts`.
pub fn run_static_pods(host: &FixtureHost) {
    for component in STATIC_PODS {
        let text = host.read(&manifest(component));
        let words = text.lines().filter_map(|line| line.strip_prefix("    - "));
        let command: String =
            words.map(|word| word.trim_matches(['"', '\'']).to_owned() + "\0").collect();
        let mut starts = starts(host);
        let process = |index: usize| format!("proc/{}/cmdline", 100 + index);
        let old = starts.iter().rposition(|started| started == component).map(process);
        if command.is_empty() || old.as_ref().is_some_and(|old| host.read(old) == command) {
            continue;
        }
        old.inspect(|old| host.write(old, ""));
        host.write(&process(starts.len()), &command);
        starts.push(component.into());
        host.write("starts", &starts.join("\n"));
    }
}

/// The static pods that were started again after their first start.
pub fn restarts(host: &FixtureHost) -> Vec<String> {
    starts(host).into_iter().skip(STATIC_PODS.len()).collect()
}

fn starts(host: &FixtureHost) -> Vec<String> {
    host.read("starts").lines().filter(|line| STATIC_PODS.contains(line)).map(Into::into).collect()
}
