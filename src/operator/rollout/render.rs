//! Merges a pool's MachineConfigs, in the order of OpenShift's Machine Config Operator.

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{Resource, ResourceExt};

use crate::api::{BootSpec, ConfigurationSource, MachineConfig, PoolConfiguration};
use crate::operator::cache::{MachineConfigApi, name_of};
use crate::operator::machine_configs;
use crate::operator::node_states::with_revision;
use crate::pools::{ROLE_LABEL, WORKER};
use crate::syntax::cmdline;

pub struct Rendered {
    pub configuration: PoolConfiguration,
    pub boot: BootSpec,
}

/// The merge, if the applier can carry all of it out.
pub fn render(pool: &str, api: &MachineConfigApi) -> Result<Rendered, String> {
    let merged = merge(pool, api)?;
    for config in merged.configuration.source.iter().filter_map(|source| api.config(&source.name)) {
        if let fields @ [_, ..] = &machine_configs::other_fields(&config.spec)[..] {
            let (name, fields) = (name_of(config), fields.join(", "));
            return Err(format!(
                "MachineConfig {name}: {fields} cannot be applied here; keep to kernelArguments"
            ));
        }
    }
    Ok(merged)
}

/// Those with the role `worker` by name, then the others by name. Nothing is dropped.
pub fn merge(pool: &str, api: &MachineConfigApi) -> Result<Rendered, String> {
    let selector = api.pools.machine_config_selector(pool);
    let taken = api.stored.iter().filter(|config| {
        selector.is_some_and(|one| one.matches(|key| config.labels().get(key).map(String::as_str)))
    });
    let mut taken: Vec<_> = taken.collect();
    taken.sort_by_key(|config| config.labels().get(ROLE_LABEL).is_none_or(|role| role != WORKER));
    let (mut all, mut source) = (Vec::new(), Vec::new());
    for config in taken {
        let name = name_of(&**config);
        let decoded = config.0.as_ref().map_err(|invalid| invalid.error.clone());
        let arguments = decoded.and_then(arguments);
        all.extend(arguments.map_err(|problem| format!("MachineConfig {name}: {problem}"))?);
        source.push(ConfigurationSource {
            api_version: MachineConfig::api_version(&()).into(),
            kind: MachineConfig::kind(&()).into(),
            name: name.into(),
        });
    }
    let boot = boot(pool, cmdline::parse(&all.join(" ")).map_err(|error| error.to_string())?);
    let name = format!("rendered-{pool}-{}", boot.revision);
    Ok(Rendered { configuration: PoolConfiguration { name, source }, boot })
}

/// The revision follows the arguments alone, so a new source or pool is no reason to reboot.
pub fn boot(pool: &str, kernel_arguments: Vec<String>) -> BootSpec {
    let content = BootSpec { kernel_arguments, ..BootSpec::default() };
    let revision = with_revision(&content)["revision"].as_str().unwrap_or_default().into();
    BootSpec { revision, pool: Some(pool.into()), ..content }
}

/// One entry may hold several arguments.
fn arguments(config: &MachineConfig) -> Result<Vec<String>, String> {
    let entries = machine_configs::arguments(config).iter().map(|entry| cmdline::parse(entry));
    Ok(entries.collect::<Result<Vec<_>, _>>().map_err(|error| error.to_string())?.concat())
}

/// A percentage is rounded down. Nothing less than one would ever finish.
pub fn max_unavailable(written: Option<&IntOrString>, nodes: usize) -> Result<usize, String> {
    let count = match written {
        None => Some(1),
        Some(IntOrString::Int(count)) => usize::try_from(*count).ok(),
        Some(IntOrString::String(text)) => {
            let percent = text.strip_suffix('%').and_then(|number| number.parse::<u16>().ok());
            percent.map(|percent| nodes * usize::from(percent) / 100)
        }
    };
    let problem =
        "maxUnavailable must be a whole number such as 2, or a percentage such as \"10%\"";
    count.map(|count| count.max(1)).ok_or_else(|| problem.into())
}
