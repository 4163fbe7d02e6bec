use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;

use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_ASN1_SIGNING as P256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    Api, Process, Request, audit, free_port, objects, path_of, repository, run, tool, wait_until,
};

pub struct Settings {
    /// The namespace of the chart's release, which is named `nodesmith`.
    pub namespace: &'static str,
    /// Where the cluster's folder is made.
    pub parent_folder: PathBuf,
}

impl Default for Settings {
    fn default() -> Self {
        Self { namespace: "default", parent_folder: std::env::temp_dir() }
    }
}

/// A Helm release of the chart. Its name starts with `nodesmith`.
#[derive(Clone, Copy)]
pub struct Release {
    pub name: &'static str,
    pub namespace: &'static str,
}

/// Dereferences to an administrator's [`Api`].
pub struct Cluster {
    api: Api,
    api_server: Process,
    api_server_command: Command,
    _etcd: Process,
    folder: TempDir,
    pub url: String,
    pub settings: Settings,
    pub serves_streaming_lists: bool,
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Cluster {
    pub fn start(settings: Settings) -> Self {
        let folder = TempDir::with_prefix_in("nodesmith-", &settings.parent_folder).unwrap();
        let at = |name: &str| folder.path().join(name);
        let [client_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        // Older etcd lacks the watch progress that streaming lists need, and with them on even
        // plain watches time out.
        let etcd_version = run(tool("etcd").arg("--version")).unwrap();
        let etcd_version: Vec<u32> = etcd_version
            .split([' ', '.', '\n'])
            .filter_map(|part| part.parse().ok())
            .take(3)
            .collect();
        let has_watch_progress = etcd_version >= vec![3, 5, 13];
        let mut etcd = tool("etcd");
        etcd.current_dir(&folder).args(["--data-dir=etcd", "--quota-backend-bytes=8000000000"]);
        etcd.args([
            "--listen-client-urls",
            &client_url,
            "--advertise-client-urls",
            &client_url,
            "--listen-peer-urls",
            &peer_url,
        ]);
        etcd.args(has_watch_progress.then_some("--unsafe-no-fsync"));

        let token = data_encoding::HEXLOWER
            .encode(&ring::rand::generate::<[u8; 16]>(&SystemRandom::new()).unwrap().expose());
        fs::write(at("tokens"), format!("{token},admin,admin,system:masters\n")).unwrap();
        fs::write(at("audit-policy"), audit::POLICY).unwrap();
        write_signing_keys(folder.path());
        let port = free_port();
        let mut api_server_command = tool("kube-apiserver");
        api_server_command.current_dir(&folder).args([
            &format!("--etcd-servers={client_url}"),
            &format!("--secure-port={port}"),
            &format!("--feature-gates=WatchList={has_watch_progress}"),
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--cert-dir=certs",
            "--allow-privileged=true",
            "--token-auth-file=tokens",
            "--authorization-mode=Node,RBAC",
            "--service-account-key-file=signing.pub",
            "--service-account-signing-key-file=signing.key",
            "--service-account-issuer=https://kubernetes.default.svc",
            "--audit-policy-file=audit-policy",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=10000",
            // No controller lifts the not-ready taint or makes default accounts. OpenShift has the third on.
            "--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        ]);
        // Left to itself, it lets garbage double its heap, and outgrows 24 GiB at 5,000 nodes.
        api_server_command.env("GOMEMLIMIT", "14GiB");
        let etcd = Process::start(&mut etcd, &at("etcd.log"));
        let api_server = Process::start(&mut api_server_command, &at("kube-apiserver.log"));
        let url = format!("https://127.0.0.1:{port}");
        write_kubeconfig(&at("kubeconfig"), &url, &token, settings.namespace);
        wait_until(
            "the API server's certificate",
            || at("certs/apiserver.key").exists(),
            |exists| *exists,
        );
        let api = Api::new(&at("kubeconfig"));
        let serves_streaming_lists = has_watch_progress;
        let cluster = Self {
            api,
            api_server,
            api_server_command,
            _etcd: etcd,
            folder,
            url,
            settings,
            serves_streaming_lists,
        };
        cluster.wait_until_ready();
        cluster
    }

    fn wait_until_ready(&self) {
        wait_until(
            "the API server",
            || self.request("GET", "/readyz", &Value::Null),
            Result::is_ok,
        )
        .unwrap();
        wait_until("the default namespace", || self.get("Namespace", "default"), Value::is_object);
    }

    pub fn stop_api_server(&mut self) {
        self.api_server.kill();
    }

    pub fn start_api_server(&mut self) {
        let log = self.path("kube-apiserver.log");
        self.api_server = Process::start(&mut self.api_server_command, &log);
        self.wait_until_ready();
    }

    pub fn api_server(&self) -> &Process {
        &self.api_server
    }

    /// A path in the cluster's own folder. The administrator's kubeconfig is `kubeconfig`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs `kubectl` or `helm` as the administrator.
    pub fn run(&self, program: &str, arguments: &[&str]) -> Result<String, String> {
        let mut command = tool(program);
        command.env("KUBECONFIG", self.path("kubeconfig")).env("HOME", self.folder.path());
        run(command.current_dir(repository("")).args(arguments))
    }

    /// The release that is meant wherever no other is named.
    pub fn release(&self) -> Release {
        Release { name: "nodesmith", namespace: self.settings.namespace }
    }

    /// Installs or upgrades the chart. Nothing runs its pods.
    #[track_caller]
    pub fn install(&self, values: &str) {
        self.install_release(self.release(), values);
    }

    #[track_caller]
    pub fn install_release(&self, release: Release, values: &str) {
        let namespace = ["--create-namespace", "--namespace", release.namespace];
        let arguments = ["upgrade", "--install", release.name, "charts/nodesmith", "--set", values];
        self.run("helm", &[&arguments[..], &namespace].concat()).unwrap();
        self.wait_for_crds();
    }

    pub fn wait_for_crds(&self) {
        for crd in self.list("CustomResourceDefinition") {
            let spec = &crd["spec"];
            let parts = [&spec["group"], &spec["versions"][0]["name"], &spec["names"]["plural"]];
            let path = format!("/apis/{}", parts.map(|part| part.as_str().unwrap()).join("/"));
            wait_until(&path, || self.request("GET", &path, &Value::Null), Result::is_ok).unwrap();
        }
    }

    /// Writes a kubeconfig with a token of one of the chart's accounts, such as `agent`. With a node,
    /// the token is bound to a pod there, as a kubelet's are.
    pub fn write_kubeconfig(&self, path: &Path, account: &str, node: Option<&str>, url: &str) {
        self.write_kubeconfig_of(self.release(), path, account, node, url);
    }

    pub(crate) fn write_kubeconfig_of(
        &self,
        release: Release,
        path: &Path,
        account: &str,
        node: Option<&str>,
        url: &str,
    ) {
        let pod = node.map(|node| json!({"apiVersion": "v1", "kind": "Pod", "name": self.daemon_pod(release, account, node)}));
        let Release { name, namespace } = release;
        let account = path_of("ServiceAccount", &format!("{namespace}/{name}-{account}"));
        let token = self.request(
            "POST",
            &format!("{account}/token"),
            &json!({"spec": {"expirationSeconds": 7 * 86400, "boundObjectRef": pod}}),
        );
        write_kubeconfig(path, url, token.unwrap()["status"]["token"].as_str().unwrap(), namespace);
    }

    /// A client with the token of one of the chart's accounts, bound to no node.
    pub fn client_of(&self, account: &str) -> Api {
        let path = self.path(&format!("kubeconfig-{account}"));
        self.write_kubeconfig(&path, account, None, &self.url);
        Api::new(&path)
    }

    /// The name of the pod that one of the chart's DaemonSets would have on `node`.
    fn daemon_pod(&self, release: Release, account: &str, node: &str) -> String {
        let (namespace, name, owner) =
            (release.namespace, format!("{account}-{node}"), format!("{}-{account}", release.name));
        let uid = self.get("DaemonSet", &format!("{namespace}/{owner}"))["metadata"]["uid"].take();
        let mut pod = objects::pod(&format!("{namespace}/{name}"), node);
        pod["metadata"]["ownerReferences"] = json!([{"apiVersion": "apps/v1", "kind": "DaemonSet", "name": owner, "uid": uid, "controller": true}]);
        pod["spec"]["serviceAccountName"] = owner.into();
        if self.get("Pod", &format!("{namespace}/{name}")).is_null() {
            self.apply(&pod);
        }
        name
    }

    /// The present end of the audit log.
    pub fn audit_mark(&self) -> u64 {
        self.path("audit.log").metadata().map_or(0, |log| log.len())
    }

    pub fn requests_since(&self, mark: u64) -> Vec<Request> {
        audit::read(&self.path("audit.log"), mark)
    }

    /// Successful or not, to the resources named, as in `nodes machineconfigs`.
    pub fn writes_since(&self, mark: u64, resources: &str) -> Vec<Request> {
        let is_named =
            |request: &Request| resources.split(' ').any(|resource| resource == request.resource);
        self.requests_since(mark)
            .into_iter()
            .filter(|request| request.is_write() && is_named(request))
            .collect()
    }

    pub fn start_garbage_collector(&self) -> Process {
        let mut command = tool("kube-controller-manager");
        command.arg("--kubeconfig").arg(self.path("kubeconfig"));
        command.args(["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0"]);
        Process::start(&mut command, &self.path("kube-controller-manager.log"))
    }
}

/// The file must be in the cluster's folder, since it names the certificate relative to itself.
fn write_kubeconfig(path: &Path, url: &str, token: &str, namespace: &str) {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": {"server": url, "certificate-authority": "certs/apiserver.crt"}}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local", "namespace": namespace}}],
        "current-context": "local",
    });
    fs::write(path, config.to_string()).unwrap();
    fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o600)).unwrap();
}

fn write_signing_keys(folder: &Path) {
    // The DER header that says "a P-256 public key follows".
    const PUBLIC_KEY_HEADER: &[u8] = b"3059301306072a8648ce3d020106082a8648ce3d030107034200";
    let random = SystemRandom::new();
    let private = EcdsaKeyPair::generate_pkcs8(&P256, &random).unwrap();
    let mut public = data_encoding::HEXLOWER.decode(PUBLIC_KEY_HEADER).unwrap();
    public.extend(
        EcdsaKeyPair::from_pkcs8(&P256, private.as_ref(), &random).unwrap().public_key().as_ref(),
    );
    for (file, kind, der) in
        [("signing.key", "PRIVATE", private.as_ref()), ("signing.pub", "PUBLIC", &public)]
    {
        let pem = format!(
            "-----BEGIN {kind} KEY-----\n{}\n-----END {kind} KEY-----\n",
            data_encoding::BASE64.encode(der)
        );
        fs::write(folder.join(file), pem).unwrap();
    }
}
