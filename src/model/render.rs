//! Merges a pool's MachineConfigs, in the order of OpenShift's Machine Config Operator.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};

use super::ignition;
use super::machine_configs::{self, MachineConfigApi};
use super::object::name_of;
use super::pools::{InvalidPool, ROLE_LABEL, WORKER};
use super::sections::{boot_revision, revision_of_boot};
use crate::api::{
    BootSpec, ConfigurationSource, MachineConfig, MachineConfigPool, MachineConfigSpec,
    PoolConfiguration,
};
use crate::syntax::cmdline;

/// What a pool's MachineConfigs come to.
pub struct Rendered {
    pub configuration: PoolConfiguration,
    pub boot: BootSpec,
}

/// Why a pool has no arguments to roll out.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Pool(InvalidPool),
    #[error("maxUnavailable must be a whole number such as 2, or a percentage such as \"10%\"")]
    MaxUnavailable,
    #[error("MachineConfig {name}: {fault}")]
    Config { name: String, fault: ConfigFault },
    /// Each MachineConfig is fine alone.
    #[error(transparent)]
    Merge(cmdline::Error),
    #[error(transparent)]
    Files(ignition::Error),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ConfigFault {
    #[error("{0}")]
    Unreadable(String),
    #[error(transparent)]
    Arguments(cmdline::Error),
    #[error(transparent)]
    Files(ignition::Error),
    #[error("{} cannot be applied here; keep to kernelArguments, files and units", .0.join(", "))]
    OtherFields(Vec<String>),
}

/// The arguments and files of one MachineConfig, if the applier can carry all of it out.
pub fn read(spec: &MachineConfigSpec) -> Result<(Vec<String>, ignition::Merged), ConfigFault> {
    let arguments = arguments(spec).map_err(ConfigFault::Arguments)?;
    let fields = machine_configs::other_fields(spec).into_keys();
    let fields = Vec::from_iter(fields.filter(|field| !ignition::FIELDS.contains(&&**field)));
    if !fields.is_empty() {
        return Err(ConfigFault::OtherFields(fields));
    }
    let mut files = ignition::Merged::default();
    if let Some(config) = &spec.config {
        files.add(config).map_err(ConfigFault::Files)?;
        // What is wrong with its files alone is its own fault, and not its pool's.
        files.clone().finish().map_err(ConfigFault::Files)?;
    }
    Ok((arguments, files))
}

/// The merge of the pool's MachineConfigs as they stand, with their files.
pub fn render(pool: &str, api: &MachineConfigApi) -> Result<Rendered, Error> {
    let (mut merged, mut files) = (merge(pool, api)?, ignition::Merged::default());
    for config in merged.sources(api) {
        match &*api.decoded.get(name_of(config), || read(&config.spec)) {
            Ok((_, own)) => files.extend(own),
            Err(fault) => {
                return Err(Error::Config { name: name_of(config).into(), fault: fault.clone() });
            }
        }
    }
    if let Some(files) = files.finish().map_err(Error::Files)? {
        merged.boot.host_files = Some(files.into());
        merged.boot.revision = revision_of_boot(&merged.boot);
        merged.configuration.name = format!("rendered-{pool}-{}", merged.boot.revision);
    }
    Ok(merged)
}

/// Whether a MachineConfig with these labels is merged before the others.
pub fn goes_first(labels: &BTreeMap<String, String>) -> bool {
    labels.get(ROLE_LABEL).is_some_and(|role| role == WORKER)
}

/// Those with the role `worker` by name, then the others by name. Nothing is dropped.
pub fn merge(pool: &str, api: &MachineConfigApi) -> Result<Rendered, Error> {
    if let Some(problem) = api.pools.invalid.get(pool) {
        return Err(Error::Pool(problem.clone()));
    }
    let mut taken = Vec::from_iter(api.stored.iter().filter(|config| api.gives(pool, config)));
    taken.sort_by_key(|config| !goes_first(config.labels()));
    let (mut all, mut source) = (Vec::new(), Vec::new());
    for config in taken {
        let name = name_of(&**config);
        let decoded = config.0.as_ref().map_err(|one| ConfigFault::Unreadable(one.error.clone()));
        let arguments =
            decoded.and_then(|config| arguments(&config.spec).map_err(ConfigFault::Arguments));
        all.extend(arguments.map_err(|fault| Error::Config { name: name.into(), fault })?);
        source.push(ConfigurationSource {
            api_version: MachineConfig::api_version(&()).into(),
            kind: MachineConfig::kind(&()).into(),
            name: name.into(),
        });
    }
    let boot = boot(pool, cmdline::parse(&all.join(" ")).map_err(Error::Merge)?);
    let name = format!("rendered-{pool}-{}", boot.revision);
    Ok(Rendered { configuration: PoolConfiguration { name, source }, boot })
}

impl Rendered {
    /// The MachineConfig that gives the argument at this place on the line.
    pub fn source_of<'a>(
        &self,
        index: usize,
        api: &MachineConfigApi<'a>,
    ) -> Option<&'a MachineConfig> {
        let mut end = 0;
        self.sources(api).into_iter().find(|config| {
            end += arguments(&config.spec).map_or(0, |own| own.len());
            index < end
        })
    }

    pub fn sources<'a>(&self, api: &MachineConfigApi<'a>) -> Vec<&'a MachineConfig> {
        self.configuration.source.iter().filter_map(|source| api.config(&source.name)).collect()
    }
}

/// The revision that all of the pool's nodes last ran. It ends the name of the configuration.
pub fn reached_revision(pool: &MachineConfigPool) -> Option<&str> {
    Some(pool.status.as_ref()?.configuration.as_ref()?.name.rsplit_once('-')?.1)
}

pub fn boot(pool: &str, kernel_arguments: Vec<String>) -> BootSpec {
    let revision = boot_revision(&kernel_arguments);
    BootSpec { revision, kernel_arguments, pool: Some(pool.into()), ..BootSpec::default() }
}

/// One entry may hold several arguments.
fn arguments(spec: &MachineConfigSpec) -> Result<Vec<String>, cmdline::Error> {
    let entries = spec.kernel_arguments.iter().flatten().map(|entry| cmdline::parse(entry));
    Ok(entries.collect::<Result<Vec<_>, _>>()?.concat())
}

/// A percentage is rounded down. Nothing less than one would ever finish.
pub fn max_unavailable(written: Option<&IntOrString>, nodes: usize) -> Result<usize, Error> {
    let count = match written {
        None => Some(1),
        Some(IntOrString::Int(count)) => usize::try_from(*count).ok(),
        Some(IntOrString::String(text)) => {
            let percent = text.strip_suffix('%').and_then(|number| number.parse::<u16>().ok());
            percent.map(|percent| nodes * usize::from(percent) / 100)
        }
    };
    count.map(|count| count.max(1)).ok_or(Error::MaxUnavailable)
}
