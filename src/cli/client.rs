//! What `plan`, `explain` and `status` share: kubectl's flags, and finding how the operator is set up.

use std::path::PathBuf;

use clap::Args;

use super::output::complain;
use super::{Result, operator};
use crate::cluster::{self, Connection};
use crate::inspect::{self, Installation, Setup, Snapshot};
use crate::manifests::chart::{self, Release};
use crate::message::{describe, some_of};

const USUAL_NAMESPACE: &str = "nodesmith";

#[derive(Args)]
pub struct ClientFlags {
    /// The kubeconfig to use [default: $KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The operator's namespace [default: where it is found]
    #[arg(short, long, value_name = "NAME")]
    pub namespace: Option<String>,
}

#[derive(Args)]
pub struct SetupFlags {
    /// The operator's config file [default: the installed one]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Flags to add to the operator's, such as "-enable-taints -instance=a"
    #[arg(
        long,
        value_name = "FLAGS",
        allow_hyphen_values = true,
        default_value = "",
        hide_default_value = true
    )]
    operator_flags: String,
}

pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

impl ClientFlags {
    pub async fn connect(&self) -> Result<Connection> {
        Ok(cluster::connect(self.kubeconfig.as_deref(), self.context.clone()).await?)
    }

    /// The cluster, or with `node` what bears on that node, and the operator's set-up there with its warnings.
    pub async fn read(
        &self,
        connection: &Connection,
        flags: &SetupFlags,
        node: Option<&str>,
        rendered: &[Release],
    ) -> Result<(Snapshot, Setup, Vec<String>)> {
        let mut snapshot = Snapshot::read(&connection.client, node).await?;
        let mut found = match inspect::installations(&connection.client, self.namespace.as_deref())
            .await
        {
            Err(error) if error.code() == Some(403) => {
                complain(
                    "warning",
                    &format!("the operator is taken to have its defaults: {}", describe(&error)),
                );
                Vec::new()
            }
            found => found?,
        };
        if let Some(namespace) = self.namespace.as_ref().filter(|_| found.is_empty())
            && let Ok(others @ [_, ..]) =
                inspect::installations(&connection.client, None).await.as_deref()
        {
            let others = some_of(others.iter().map(|one| &one.namespace));
            return Err(format!(
                "--namespace: there is no operator in {namespace}; there is in {others}"
            )
            .into());
        }
        if found.len() > 1 {
            let namespaces = some_of(found.iter().map(|one| &one.namespace));
            return Err(format!(
                "there are operators in {namespaces}; choose one with --namespace"
            )
            .into());
        }
        let (setup, warnings) =
            flags.setup(found.pop().unwrap_or_else(|| self.assume(&snapshot)), rendered)?;
        if setup.needs_namespaces() {
            snapshot.read_namespaces(&connection.client).await?;
        }
        if setup.options.hosts.match_pod_labels {
            snapshot.read_pods(&connection.client).await?;
        }
        Ok((snapshot, setup, warnings))
    }

    /// Where no operator is to be seen.
    pub fn assume(&self, snapshot: &Snapshot) -> Installation {
        let namespace =
            self.namespace.as_deref().or(snapshot.likely_namespace()).unwrap_or(USUAL_NAMESPACE);
        Installation { namespace: namespace.into(), ..Installation::default() }
    }
}

impl SetupFlags {
    /// A rendered chart beats what is installed, and these flags beat both. The warnings are about the config.
    pub fn setup(
        &self,
        Installation { namespace, arguments, config_text }: Installation,
        rendered: &[Release],
    ) -> Result<(Setup, Vec<String>)> {
        let rendered = chart::of(rendered, &namespace).cloned().unwrap_or_default();
        let is_as_installed = self.config.is_none()
            && rendered.config_text.as_ref().is_none_or(|text| Some(text) == config_text.as_ref());
        let (arguments, config_text) =
            (rendered.arguments.unwrap_or(arguments), rendered.config_text.or(config_text));
        let installed = arguments.iter().skip(1).map(String::as_str);
        let flags = operator::Flags::from_arguments(
            installed.chain(self.operator_flags.split_whitespace()),
        )?;
        let mut sources = flags.sources();
        let loaded = match &self.config {
            Some(file) if !file.exists() => {
                return Err(format!("--config: there is no {}", file.display()).into());
            }
            Some(file) => {
                sources.file.clone_from(file);
                sources.load()?
            }
            None => sources.build(config_text)?,
        };
        let setup = Setup {
            config: std::sync::Arc::new(loaded.config),
            options: flags.options(),
            namespace,
        };
        Ok((setup, if is_as_installed { Vec::new() } else { loaded.warnings }))
    }
}
