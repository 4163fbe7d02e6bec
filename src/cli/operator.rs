use std::time::Duration;

use clap::{Args, Command, FromArgMatches};
use prometheus_client::registry::Registry;
use serde_json::{Value, json};
use tracing::warn;

use super::Result;
use super::daemon::{self, ConfigFlags, GRPC_API_IS_GONE, Gate};
use super::go_flags::{self, go_style, list};
use crate::cluster::Connection;
use crate::config;
use crate::labeler::{self, Labeler};
use crate::model::world::Settings;
use crate::operator::{self, Config, Operator, Options};
use crate::syntax::{duration, names};
use crate::telemetry::Health;

/// An applier answers within a second or two, unless it is down.
const ANSWER_TIME: Duration = Duration::from_secs(10);

#[derive(Args)]
#[group(id = "operator")]
#[command(args_override_self = true, mut_args = go_style)]
pub struct Flags {
    #[command(flatten)]
    config: ConfigFlags,
    /// Elect a leader among the replicas, on the same Lease as NFD
    #[arg(long)]
    enable_leader_election: Option<bool>,
    /// A name that keeps this operator's bookkeeping on Nodes apart from another's
    #[arg(long, value_name = "NAME", default_value = "", hide_default_value = true, value_parser = parse_instance)]
    instance: String,
    /// Remove this instance's labels, annotations, taints and resources from every Node, and exit
    #[arg(long)]
    prune: Option<bool>,
    /// Do this step of an uninstall, and exit. The chart's hooks run both
    #[arg(long, value_name = "STEP")]
    uninstall: Option<operator::uninstall::Step>,
    /// Evaluate rules but leave the labels on Nodes alone
    #[arg(long)]
    no_publish: Option<bool>,
    /// Let rules set taints
    #[arg(long)]
    enable_taints: Option<bool>,
    /// Label namespaces to allow although they are reserved or denied
    #[arg(long, value_name = "LIST")]
    extra_label_ns: Option<String>,
    /// Label namespaces to deny; a leading * makes a suffix
    #[arg(long, value_name = "LIST")]
    deny_label_ns: Option<String>,
    /// Set only labels whose name, without its namespace, matches
    #[arg(long, value_name = "REGEXP")]
    label_whitelist: Option<String>,
    /// How often every Node is evaluated although nothing has changed [default: 1h]
    #[arg(long, value_name = "DURATION")]
    resync_period: Option<String>,
    /// The most Node writes in flight [default: 10]
    #[arg(long, value_name = "COUNT")]
    nfd_api_parallelism: Option<u16>,
    /// The most objects in a page of a list [default: 200]
    #[arg(long, value_name = "COUNT")]
    informer_page_size: Option<u32>,
    /// nfd-gc's name for --informer-page-size
    #[arg(long, value_name = "COUNT")]
    list_size: Option<u32>,
    /// How long a NodeFeature may be without its Node before it is deleted; 0 keeps it
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration::parse)]
    gc_interval: Duration,
    /// With =false, NodeFeatures and their rules are not processed
    #[arg(long)]
    crd_controller: Option<bool>,
    /// With =false, only label nodes, and leave tuning and rollouts to another release
    #[arg(long)]
    manage_hosts: Option<bool>,
    /// Let NodeTunings match on pod labels; needs the right to watch pods
    #[arg(long)]
    match_pod_labels: Option<bool>,
    /// Take over 50-nto-<pool> if the NodeTuning gives the same arguments; turn NTO off first
    #[arg(long)]
    adopt_nto_machine_configs: Option<bool>,
    /// On OpenShift, hand the NodeConfig to nodes.config.openshift.io/cluster
    #[arg(long)]
    manage_openshift_node_config: Option<bool>,
    /// How long a pool's objects must stay the same before they become a revision
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration::parse)]
    settle_time: Duration,
    /// How long a node may take to come back before its pool is degraded
    #[arg(long, value_name = "DURATION", default_value = "20m", value_parser = duration::parse)]
    reboot_timeout: Duration,
    /// How long a deleted object still counts, in case it comes back
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration::parse)]
    prune_delay: Duration,
    /// How long a drained node waits for its volumes to be unmounted and detached
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration::parse)]
    volume_timeout: Duration,
    /// The taint that new nodes register with. It is lifted once they are labelled and tuned
    #[arg(long, value_name = "KEY", default_value = "nodesmith.io/untuned")]
    startup_taint: String,
    /// Holds the lock on this DaemonSet of kured while a node is being changed
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = namespaced_name)]
    kured_lock: Option<(String, String)>,
    /// How long a drain may take before its pool is degraded [default: --reboot-timeout]
    #[arg(long, value_name = "DURATION", value_parser = duration::parse)]
    drain_timeout: Option<Duration>,
    #[command(flatten)]
    daemon: daemon::NfdFlags,
    #[command(flatten)]
    labeler: LabelerFlags,
    #[command(flatten)]
    deprecated: Deprecated,
}

#[derive(Args)]
#[command(next_help_heading = "Deprecated")]
struct Deprecated {
    /// Use --crd-controller
    #[arg(long)]
    featurerules_controller: Option<bool>,
    /// Labels to turn into extended resources; use a rule's extendedResources
    #[arg(long, value_name = "LIST")]
    resource_labels: Option<String>,
    /// Always on
    #[arg(long)]
    enable_nodefeature_api: Option<bool>,
}

#[derive(Args)]
#[command(next_help_heading = "The gRPC labelling API, for nfd-worker up to v0.16")]
struct LabelerFlags {
    /// Serve it on this port. It needs the three files below
    #[arg(long, value_name = "PORT")]
    labeler_port: Option<u16>,
    /// The authority that has signed the workers' certificates
    #[arg(long, value_name = "FILE")]
    ca_file: Option<String>,
    /// The server's certificate
    #[arg(long, value_name = "FILE")]
    cert_file: Option<String>,
    /// The server's key
    #[arg(long, value_name = "FILE")]
    key_file: Option<String>,
    /// With =false, a worker may label a node that its certificate does not name
    #[arg(long)]
    verify_node_name: Option<bool>,
}

impl LabelerFlags {
    /// `None` if it is off.
    fn labeler(&self, connection: &Connection) -> Result<Option<(u16, Labeler)>> {
        let files = [
            ("ca-file", &self.ca_file),
            ("cert-file", &self.cert_file),
            ("key-file", &self.key_file),
        ];
        let Some(port) = self.labeler_port.filter(|port| *port != 0) else {
            let given = files
                .map(|(flag, file)| (flag, file.is_some()))
                .into_iter()
                .chain([("verify-node-name", self.verify_node_name.is_some())]);
            given
                .filter(|(_, is_given)| *is_given)
                .for_each(|(flag, _)| warn!("-{flag} is ignored without --labeler-port"));
            return Ok(None);
        };
        let [authority, certificate, key] = files.map(|(flag, file)| {
            file.as_ref().ok_or(format!(
                "--labeler-port needs -{flag}, since it serves only with mutual TLS"
            ))
        });
        let files = labeler::Files {
            authority: authority?.into(),
            certificate: certificate?.into(),
            key: key?.into(),
        };
        files.acceptor()?;
        Ok(Some((
            port,
            Labeler {
                connection: connection.clone(),
                files,
                verifies_node_name: self.verify_node_name != Some(false),
            },
        )))
    }
}

fn parse_instance(name: &str) -> std::result::Result<String, &'static str> {
    // It becomes part of annotation names, whose namespace the API server reads in lower case.
    let fits = name.is_empty()
        || names::is_dns_subdomain(&format!("{}.nfd.node.kubernetes.io", name.to_lowercase()));
    if fits {
        Ok(name.to_owned())
    } else {
        Err("use letters, digits, '-' and '.', with a letter or digit at each end")
    }
}

pub fn run(flags: Flags) -> Result {
    if flags.deprecated.enable_nodefeature_api == Some(false) {
        return Err(format!("-enable-nodefeature-api=false: {GRPC_API_IS_GONE}").into());
    }
    let sources = flags.sources();
    let loaded = sources.load::<Config>()?;
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    // Two threads keep the probes answered, and more would only cost memory.
    runtime.worker_threads(2);
    flags.daemon.run("nodesmith-operator", runtime, async |stop| {
        let connection = flags.daemon.common.connect().await?;
        flags.deprecated.warn();
        let mut registry = Registry::default();
        let (config, reload) = config::follow(sources, loaded, &mut registry);
        if flags.prune == Some(true) || flags.uninstall.is_some() {
            let (config, options) = (config.borrow().clone(), flags.options());
            let work = async {
                if let Some(step) = flags.uninstall {
                    let settings = options.settings(&connection.namespace);
                    operator::uninstall::run(step, &connection, &settings).await?;
                }
                if flags.prune == Some(true) {
                    operator::prune(connection, &config, &options).await?;
                }
                Ok(())
            };
            return tokio::select! {
                result = work => result,
                () = stop => Err("stopped before every Node was done".into()),
            };
        }
        let labeler = flags.labeler.labeler(&connection)?;
        let operator = Operator::new(connection, config, flags.options(), &mut registry);
        let health = Health::new().await;
        let mut tasks = health.tasks();
        flags.daemon.common.listeners().serve(&health, registry, &mut tasks).await?;
        if let Some((port, labeler)) = labeler {
            tasks.spawn(
                "labeler",
                labeler.serve(flags.daemon.common.listeners().bind("--labeler-port", port).await?),
            );
        }
        tasks.spawn("config", reload);
        Ok(operator.run(health, tasks, stop).await?)
    })
}

impl Flags {
    /// The flags of an operator that runs elsewhere.
    pub fn from_arguments<'a>(arguments: impl Iterator<Item = &'a str>) -> Result<Self> {
        let command = Self::augment_args(Command::new("operator"));
        let arguments = go_flags::normalize(
            &command,
            ["operator"].into_iter().chain(arguments).map(Into::into),
        );
        let parsed = command
            .try_get_matches_from(arguments)
            .and_then(|found| Self::from_arg_matches(&found));
        parsed.map_err(|error| {
            let problem = error.to_string();
            format!(
                "the operator's flags: {}",
                problem.lines().next().unwrap_or_default().trim_start_matches("error: ")
            )
            .into()
        })
    }

    pub fn sources(&self) -> config::Sources {
        self.config.sources("nfd-master.conf", self.overrides())
    }

    fn overrides(&self) -> Value {
        json!({
            "noPublish": self.no_publish,
            "enableTaints": self.enable_taints,
            "extraLabelNs": list(&self.extra_label_ns),
            "denyLabelNs": list(&self.deny_label_ns),
            "labelWhiteList": self.label_whitelist,
            "resourceLabels": list(&self.deprecated.resource_labels),
            "resyncPeriod": self.resync_period,
            "nfdApiParallelism": self.nfd_api_parallelism,
            "informerPageSize": self.informer_page_size.or(self.list_size),
            "klog": {"v": self.daemon.common.verbosity},
        })
    }

    pub fn options(&self) -> Options {
        Options {
            instance: self.instance.clone(),
            leader_election: self.enable_leader_election == Some(true),
            labels: self.crd_controller.or(self.deprecated.featurerules_controller) != Some(false),
            keep_bare_names: self.daemon.common.is_on(Gate::DisableAutoPrefix),
            groups: self.daemon.common.is_on(Gate::NodeFeatureGroupApi),
            orphan_grace: self.gc_interval,
            hosts: Settings {
                namespace: String::new(),
                has_instance_name: !self.instance.is_empty(),
                labels_only: self.manage_hosts == Some(false),
                match_pod_labels: self.match_pod_labels == Some(true),
                adopt_nto_machine_configs: self.adopt_nto_machine_configs == Some(true),
                manage_openshift_node_config: self.manage_openshift_node_config == Some(true),
                startup_taint: self.startup_taint.clone(),
                kured: self.kured_lock.clone(),
                settle_time: self.settle_time,
                answer_time: ANSWER_TIME,
                prune_delay: self.prune_delay,
                volume_timeout: self.volume_timeout,
                drain_timeout: self.drain_timeout.unwrap_or(self.reboot_timeout),
                reboot_timeout: self.reboot_timeout,
            },
        }
    }
}

fn namespaced_name(text: &str) -> std::result::Result<(String, String), &'static str> {
    let (namespace, name) =
        text.split_once('/').ok_or("it needs a namespace, as in kube-system/kured")?;
    Ok((namespace.into(), name.into()))
}

impl Deprecated {
    fn warn(&self) {
        if self.featurerules_controller.is_some() {
            warn!("-featurerules-controller is deprecated; use -crd-controller");
        }
        if self.enable_nodefeature_api.is_some() {
            warn!("-enable-nodefeature-api is deprecated and has no effect");
        }
    }
}
