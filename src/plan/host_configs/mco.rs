//! On OpenShift, each HostConfig becomes a MachineConfig for each role and one KubeletConfig. Whatever is
//! wrong with it leaves those as they are.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::status::Progress;
use super::{Granted, Key, Wish, Wishes, merge, overlay};
use crate::api::{
    HostConfig, HostFile, KubeletConfig, KubeletConfigSpec, MachineConfig, MachineConfigSpec,
    SourceKind, SourceName,
};
use crate::message::some_of;
use crate::model::clocks::Clocks;
use crate::model::effect::Effect;
use crate::model::fleet::Fleet;
use crate::model::known::Unknown;
use crate::model::machine_configs::MachineConfigApi;
use crate::model::object::{Seen, find, name_of};
use crate::model::openshift;
use crate::model::outcome::{Memory, Outcome};
use crate::model::pools::{NAME_LABEL_PREFIX, ROLE_LABEL, WORKER};
use crate::model::problem::Reason;
use crate::model::views::Guarded;
use crate::model::world::World;
use crate::plan::arguments::{self, RolledOutBy};

/// Marks what is made of a HostConfig. The Machine Config Operator replaces all annotations of a KubeletConfig.
const MADE_LABEL: &str = "nodesmith.io/made-of-host-config";
/// On such a MachineConfig: the HostConfig's name.
const OWNER_ANNOTATION: &str = "nodesmith.io/host-config";
const KUBELET_PREFIX: &str = "host-config-";

type Refusal = (Reason, String);

/// A HostConfig that selects whole pools.
struct Placed<'a> {
    object: SourceName,
    wishes: Wishes,
    pools: BTreeSet<&'a str>,
}

struct Planner<'a> {
    api: &'a MachineConfigApi<'a>,
    fleet: Fleet<'a>,
    kubelets: &'a [Arc<Guarded<KubeletConfig>>],
    clocks: Clocks<'a>,
}

fn unsupported(message: String) -> Refusal {
    (Reason::Unsupported, message)
}

fn is_made(object: &impl Resource) -> bool {
    object.labels().contains_key(MADE_LABEL)
}

fn owner_of(config: &Guarded<MachineConfig>) -> Option<&str> {
    config.annotations().get(OWNER_ANNOTATION).filter(|_| is_made(config)).map(String::as_str)
}

/// The planner `host-configs`.
pub fn plan(world: &World, memory: &Memory, now: Timestamp) -> Result<Outcome, Unknown> {
    let mut outcome = Outcome::default();
    if !*world.mco_runs.required()? {
        return Ok(outcome);
    }
    let (Some(api), Some(kubelets), configs) =
        (world.machine_config_api()?, world.kubelet_configs.optional()?, world.host_configs()?)
    else {
        return Ok(outcome);
    };
    let clocks = Clocks::new(&memory.first_seen, now);
    // A deletion reboots the pool at once, so it waits for a HostConfig that is only being made again.
    let is_gone = |owner: &str| {
        find(configs, owner).is_none()
            && clocks.has_lasted(format!("gone/{owner}"), world.settings.prune_delay)
    };
    for config in api.stored.iter().filter(|config| owner_of(config).is_some_and(is_gone)) {
        outcome.change(vec![Effect::DeleteMachineConfig(Seen::of(&**config))]);
    }
    for config in kubelets.iter().filter(|config| {
        is_made(&***config) && name_of(&***config).strip_prefix(KUBELET_PREFIX).is_some_and(is_gone)
    }) {
        outcome.change(vec![Effect::DeleteKubeletConfig(Seen::of(&**config))]);
    }
    let nodes = if configs.is_empty() { &[][..] } else { world.nodes.required()? };
    let planner =
        Planner { api: &api, fleet: Fleet::new(nodes, &[], Some(&api)), kubelets, clocks };
    let placed = Vec::from_iter(configs.iter().map(|config| planner.place(config)));
    for (config, own) in configs.iter().zip(&placed) {
        let mut progress = Progress::default();
        let followed = own.as_ref().map_err(Clone::clone).and_then(|own| {
            planner.follow(
                config,
                own,
                &Vec::from_iter(placed.iter().flatten()),
                &mut progress,
                &mut outcome,
            )
        });
        progress.troubles.extend(followed.err());
        progress.report(config, now, &mut outcome);
    }
    planner.clocks.finish(&mut outcome);
    Ok(outcome)
}

impl<'a> Planner<'a> {
    fn place(&self, config: &Guarded<HostConfig>) -> Result<Placed<'a>, Refusal> {
        let spec =
            &config.0.as_ref().map_err(|invalid| (Reason::Malformed, invalid.error.clone()))?.spec;
        let wishes = Wishes::of(spec, |_, _| ())
            .map_err(|message| (Reason::InvalidConfiguration, message))?;
        if let Some(at) = spec.files.iter().position(|file| file.content_from.is_some()) {
            return Err(unsupported(format!(
                "spec.files[{at}]: on OpenShift it would go into a MachineConfig, which every node may read; use content"
            )));
        }
        if wishes.all.iter().any(|(_, wish)| matches!(wish, Wish::Share(..))) {
            return Err(unsupported("spec.hugePages: on OpenShift all nodes of a pool get the same arguments; give a quantity".into()));
        }
        let mut pools = BTreeSet::new();
        for pool in self.fleet.pools.values() {
            let (selected, others): (Vec<_>, Vec<_>) = self
                .fleet
                .members(pool)
                .partition(|one| wishes.selector.matches(|key| one.node.label(key)));
            let problem = match (selected.first(), others.first()) {
                (None, _) => continue,
                (Some(one), _) if pool.object.is_none() => {
                    format!("node {} is in no pool", one.name())
                }
                (_, Some(other)) => format!(
                    "it leaves out node {} of pool {}; give its nodes a pool of their own",
                    other.name(),
                    pool.name
                ),
                _ => {
                    pools.insert(pool.name);
                    continue;
                }
            };
            return Err(unsupported(format!(
                "spec.nodeSelector: on OpenShift it must select whole pools, and {problem}"
            )));
        }
        Ok(Placed {
            object: SourceName { kind: SourceKind::HostConfig, name: config.name_any() },
            wishes,
            pools,
        })
    }

    /// The roles by which each of its pools is reached once, and no other pool, with the pools that take each.
    fn roles(&self, own: &Placed<'a>) -> Result<Vec<(&'a str, Vec<&'a str>)>, Refusal> {
        let (mut roles, mut left) = (Vec::new(), own.pools.clone());
        while let Some(role) = left.get(WORKER).or(left.first()).copied() {
            let mut taking = self.api.pools.taking(&[(ROLE_LABEL.into(), role.into())].into());
            taking.retain(|pool| {
                self.fleet.pools.get(pool).is_some_and(|pool| !pool.members.is_empty())
            });
            if !taking.contains(&role) {
                return Err(unsupported(format!(
                    "pool {role} takes no MachineConfig with the role {role}; add that to its machineConfigSelector"
                )));
            }
            if let Some(other) = taking.iter().find(|pool| !left.remove(**pool)) {
                return Err(unsupported(format!(
                    "spec.nodeSelector: pool {other} takes the MachineConfigs of pool {role} too, so select its nodes as well"
                )));
            }
            roles.push((role, taking));
        }
        Ok(roles)
    }

    /// The settings that `own` wins in each of these pools, which must be the same.
    fn won<'p>(
        own: &Placed,
        all: &[&'p Placed],
        pools: &[&str],
    ) -> Result<Vec<Granted<'p>>, Refusal> {
        let mut first = None;
        for pool in pools {
            let (mut granted, clashes) = merge(&Vec::from_iter(
                all.iter()
                    .filter(|one| one.pools.contains(pool))
                    .map(|one| (&one.object, &one.wishes)),
            ));
            if let Some(clash) = clashes.iter().find(|clash| clash.objects.contains(&&own.object)) {
                return Err((Reason::Conflict, clash.to_string()));
            }
            granted.retain(|one| *one.owner == own.object);
            if *first.get_or_insert_with(|| granted.clone()) != granted {
                return Err(unsupported(format!(
                    "the pools {} share its MachineConfig, and another HostConfig has some of its settings in only some of them",
                    some_of(pools)
                )));
            }
        }
        Ok(first.unwrap_or_default())
    }

    fn kubelet_config(
        &self,
        own: &Placed,
        granted: &[Granted],
    ) -> Result<Option<KubeletConfig>, Refusal> {
        let (name, kubelet_config) =
            ([KUBELET_PREFIX, &own.object.name].concat(), overlay::kubelet_fields(granted));
        if kubelet_config.is_empty() {
            return Ok(None);
        }
        let outside = self.api.pools.names().filter(|pool| !own.pools.contains(pool));
        let mut requirements = Vec::from_iter(outside.map(|pool| (pool, "DoesNotExist")));
        if own.pools.len() == 1 {
            requirements = own.pools.iter().map(|pool| (*pool, "Exists")).collect();
        }
        let requirement = |(pool, operator): (&str, &str)| LabelSelectorRequirement {
            key: [NAME_LABEL_PREFIX, pool].concat(),
            operator: operator.into(),
            values: None,
        };
        // The Machine Config Operator takes an empty selector for none.
        let every = requirements.is_empty().then_some(("nodesmith-none", "DoesNotExist"));
        let selector = LabelSelector {
            match_expressions: Some(
                requirements.into_iter().chain(every).map(requirement).collect(),
            ),
            match_labels: None,
        };
        let config = KubeletConfig::new(
            &name,
            KubeletConfigSpec {
                machine_config_pool_selector: Some(selector),
                kubelet_config,
                ..Default::default()
            },
        );
        for pool in self.api.pool_objects.iter().map(|pool| &**pool) {
            let (pool_name, is_own) = (name_of(pool), own.pools.contains(name_of(pool)));
            if openshift::selects(&config, pool) != is_own {
                return Err(unsupported(format!(
                    "spec.kubelet: give pool {pool_name} the label {NAME_LABEL_PREFIX}{pool_name}, by which a KubeletConfig tells it from others"
                )));
            }
            let mut others = self
                .kubelets
                .iter()
                .flat_map(|other| &other.0)
                .filter(|other| is_own && name_of(*other) != name);
            if let Some(other) = others.find(|other| openshift::selects(other, pool)) {
                return Err(unsupported(format!(
                    "spec.kubelet: on OpenShift a pool gets one KubeletConfig, and pool {pool_name} has {}; put the settings together",
                    name_of(other)
                )));
            }
        }
        Ok(Some(config))
    }

    fn follow(
        &self,
        stored: &Guarded<HostConfig>,
        own: &Placed<'a>,
        all: &[&Placed],
        progress: &mut Progress,
        outcome: &mut Outcome,
    ) -> Result<(), Refusal> {
        let name = &own.object.name;
        let size = |pool: &&str| self.fleet.pools[*pool].members.len();
        (progress.nodes, progress.warnings) =
            (own.pools.iter().map(size).sum(), own.wishes.warnings.clone());
        if stored
            .0
            .iter()
            .flat_map(|config| &config.spec.files)
            .any(|file| file.on_change.is_some())
        {
            progress.warnings.push("spec.files: OpenShift passes over onChange; use the nodeDisruptionPolicy of its MachineConfiguration".into());
        }
        let made =
            Vec::from_iter(self.api.stored.iter().filter(|config| owner_of(config) == Some(name)));
        let kubelet = find(self.kubelets, &[KUBELET_PREFIX, name].concat());
        if own.pools.is_empty() && (!made.is_empty() || kubelet.is_some_and(is_made)) {
            return Err((Reason::SelectsNoNode, "spec.nodeSelector: it no longer selects any node, so its pools keep what they have; correct it, or delete the HostConfig".into()));
        }
        let (mut configs, mut of_kubelet) = (BTreeMap::new(), None);
        for (role, pools) in self.roles(own)? {
            let granted = Self::won(own, all, &pools)?;
            let config = machine_config(name, role, &granted)?;
            configs.extend(pools.into_iter().map(|pool| (pool, config.clone())));
            of_kubelet = of_kubelet.or(self.kubelet_config(own, &granted)?);
        }

        let wanted =
            BTreeMap::from_iter(configs.values().flatten().map(|config| (name_of(config), config)));
        let mut effects = Vec::new();
        for config in wanted.values() {
            let current = find(self.api.stored, name_of(*config));
            let is_right = |one: &MachineConfig| {
                one.spec == config.spec
                    && one.labels().get(ROLE_LABEL) == config.labels().get(ROLE_LABEL)
            };
            effects.extend(in_place_of(current, *config, is_right)?.map(Effect::PutMachineConfig));
        }
        let unwanted = made.iter().filter(|config| !wanted.contains_key(name_of(&****config)));
        effects.extend(unwanted.map(|config| Effect::DeleteMachineConfig(Seen::of(&***config))));
        effects.extend(match &of_kubelet {
            Some(config) => in_place_of(kubelet, config, |one| one.spec == config.spec)?
                .map(Effect::PutKubeletConfig),
            None => kubelet
                .filter(|config| is_made(*config))
                .map(|config| Effect::DeleteKubeletConfig(Seen::of(config))),
        });
        let verdict =
            of_kubelet.map_or(Some(Ok(())), |_| openshift::verdict_on(kubelet?.0.as_ref().ok()?));
        let is_written = effects.is_empty();
        outcome.change(effects);
        if let (Some(Err(message)), true) = (verdict, is_written) {
            return Err((Reason::RenderFailed, message.into()));
        }

        let generation = stored.meta().generation;
        let mut conditions =
            stored.0.iter().flat_map(|config| &config.status).flat_map(|status| &status.conditions);
        let was_ready = conditions.any(|one| {
            one.type_ == "Ready" && one.status == "True" && one.observed_generation == generation
        });
        let has_had_time = is_written
            && verdict.is_some()
            && (was_ready
                || self.clocks.has_lasted(
                    format!("handed over/{name}/{generation:?}"),
                    openshift::RENDER_TIME,
                ));
        let (done, behind): (Vec<&str>, Vec<&str>) = own.pools.iter().partition(|pool| {
            has_had_time && openshift::has_rolled_out(pool, configs[**pool].as_ref(), self.api)
        });
        progress.updated = done.iter().map(size).sum();
        progress.wait = (!behind.is_empty()).then(|| {
            (
                "HandedOver",
                format!(
                    "waiting for the Machine Config Operator to update pool {}",
                    some_of(behind)
                ),
            )
        });
        Ok(())
    }
}

/// `wanted` with our mark, to be made or to replace `stored`, unless that is right.
fn in_place_of<K: Resource<DynamicType = ()> + Clone>(
    stored: Option<&Guarded<K>>,
    wanted: &K,
    is_right: impl Fn(&K) -> bool,
) -> Result<Option<Box<K>>, Refusal> {
    let mut next = wanted.clone();
    if let Some(stored) = stored {
        if !is_made(stored) {
            return Err((
                Reason::NameTaken,
                format!(
                    "{} {} exists but is not nodesmith's; delete or rename it",
                    K::kind(&()),
                    name_of(stored)
                ),
            ));
        }
        if stored.0.as_ref().is_ok_and(is_right) {
            return Ok(None);
        }
        next.meta_mut().clone_from(stored.meta());
        next.meta_mut().managed_fields = None;
        next.labels_mut().extend(wanted.labels().clone());
    }
    next.labels_mut().insert(MADE_LABEL.into(), "true".into());
    Ok(Some(next.into()))
}

/// `None` if it would be empty. What needs no reboot elsewhere goes into the files that systemd reads at boot.
fn machine_config(
    name: &str,
    role: &str,
    granted: &[Granted],
) -> Result<Option<MachineConfig>, Refusal> {
    let line = Vec::from_iter(
        overlay::arguments(Vec::new(), granted, &[]).into_iter().map(|(argument, _)| argument),
    );
    if let Some(mistake) = arguments::check(&line, std::iter::empty(), RolledOutBy::Mco)
        .iter()
        .find(|one| one.is_error)
    {
        return Err((Reason::InvalidArguments, format!("spec.kernelArguments: {mistake}")));
    }
    let (mut set, mut lines) = (overlay::files(granted), BTreeMap::<_, String>::new());
    for Granted { key, wish, .. } in granted {
        let (folder, line) = match (key, wish) {
            (Key::Sysctl(name), Wish::Text(value)) => ("sysctl.d", format!("{name} = {value}\n")),
            (Key::Sysfs(path), Wish::Text(value)) => (
                "tmpfiles.d",
                format!("w {path} - - - - {value}\n").replace('\\', r"\\").replace('%', "%%"),
            ),
            (Key::Module(name), Wish::On(true)) => ("modules-load.d", format!("{name}\n")),
            _ => continue,
        };
        *lines.entry(folder).or_default() += &line;
    }
    let own_path = |folder: &str| format!("/etc/{folder}/zz-nodesmith-{name}.conf");
    let modules =
        set.files.remove(overlay::MODULES_FILE).map(|file| (own_path("modprobe.d"), file));
    set.files.extend(
        lines
            .into_iter()
            .map(|(folder, text)| (own_path(folder), HostFile::with(text.as_bytes())))
            .chain(modules),
    );
    if line.is_empty() && set == Default::default() {
        return Ok(None);
    }
    let file = |(path, file): (String, HostFile)| {
        let mut entry = json!({"path": path, "mode": file.mode.unwrap_or(0o644), "overwrite": true, "contents": {"source": format!("data:;base64,{}", file.contents)}});
        for (field, owner) in [("user", file.user), ("group", file.group)] {
            owner.inspect(|owner| {
                entry[field] =
                    owner.parse::<u32>().map_or(json!({"name": owner}), |id| json!({"id": id}))
            });
        }
        entry
    };
    let units = Value::from_iter(
        set.units.iter().map(|(name, is_enabled)| json!({"name": name, "enabled": is_enabled})),
    );
    let config = json!({"ignition": {"version": "3.2.0"}, "storage": {"files": Value::from_iter(set.files.into_iter().map(file))}, "systemd": {"units": units}});
    let spec = MachineConfigSpec {
        kernel_arguments: Some(line),
        config: Some(config),
        ..Default::default()
    };
    let mut config = MachineConfig::new(&format!("99-{role}-host-config-{name}"), spec);
    config.labels_mut().insert(ROLE_LABEL.into(), role.into());
    config.annotations_mut().insert(OWNER_ANNOTATION.into(), name.into());
    Ok(Some(config))
}
