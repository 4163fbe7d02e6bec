//! How two revisions differ, for a pool's history. It names files, and never shows what is in them.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use super::compiled::{CompiledRevision, NodeSettings};
use super::library::Library;
use crate::api::{HostFile, HostFiles, Impact, SourceChange};
use crate::message::shorten;
use crate::model::file_costs;
use crate::model::fleet::Pool;
use crate::plan::scene::Scene;
use crate::syntax::cmdline;

const MAX_OBJECTS: usize = 50;
const MAX_SETTINGS: usize = 10;

/// The first objects that differ, each with the field manager that last wrote it.
pub fn changed_objects(
    old: &CompiledRevision,
    new: &CompiledRevision,
    library: &Library,
) -> Vec<SourceChange> {
    let (old, new) = (old.versions(), new.versions());
    let mut changes = Vec::new();
    for object in BTreeSet::from_iter(old.keys().chain(new.keys())) {
        let change = match (old.get(object), new.get(object)) {
            (before, after) if before == after => continue,
            (None, _) => "added",
            (_, None) => "removed",
            // Only the pools that its rules lead to, or its place among the others, have changed.
            (Some(before), Some(after)) if before.digest == after.digest => "moved",
            _ => "edited",
        };
        let manager = library.shelf.authors.get(object).cloned();
        changes.push(SourceChange { object: object.clone(), change: change.into(), manager });
    }
    changes.truncate(MAX_OBJECTS);
    changes
}

/// The settings of each kind of node in the pool, before and after.
fn pairs(
    old: &CompiledRevision,
    new: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> Vec<[Arc<NodeSettings>; 2]> {
    let (mut all, mut seen) = (Vec::new(), HashSet::new());
    for (machine, host) in scene.members(pool) {
        if let (Ok(before), Ok(after)) = (old.settings(machine, host), new.settings(machine, host))
            && seen.insert([Arc::as_ptr(&before), Arc::as_ptr(&after)])
        {
            all.push([before, after]);
        }
    }
    all
}

/// Whether going from one to the other takes a reboot or a restart on some node of the pool.
pub fn disrupts(
    old: &CompiledRevision,
    new: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> bool {
    let pairs = pairs(old, new, pool, scene);
    pairs.iter().any(|[before, after]| {
        let (old, new, none) = (&before.boot, &after.boot, HostFiles::default());
        let [old_files, new_files] =
            [old, new].map(|boot| boot.files.as_ref().map_or(&none, |set| &set.files));
        let steps =
            || file_costs::steps(old_files, new_files, pool.policy.rules.disruptions.as_deref());
        let is_live = || {
            old.spec.kernel_arguments == new.spec.kernel_arguments
                && steps().is_some_and(|steps| file_costs::impact(&steps) == Impact::None)
        };
        old.spec.revision != new.spec.revision && !is_live() || before.kubelet != after.kubelet
    })
}

/// The first settings that differ on the pool's nodes, such as `sysctl vm.swappiness=1`.
pub fn changed_settings(
    old: &CompiledRevision,
    new: &CompiledRevision,
    pool: &Pool,
    scene: &Scene,
) -> Vec<String> {
    let mut all = Vec::new();
    for [before, after] in pairs(old, new, pool, scene) {
        let (before, after) = (listed(&before), listed(&after));
        let added = after
            .iter()
            .filter(|setting| !before.contains(setting))
            .map(|setting| setting.shown.clone());
        let is_gone = |setting: &&Listed| after.iter().all(|other| other.name != setting.name);
        for text in
            added.chain(before.iter().filter(is_gone).map(|setting| format!("no {}", setting.name)))
        {
            let text = shorten(&text, 120);
            if !all.contains(&text) {
                all.push(text);
            }
        }
    }
    if all.len() > MAX_SETTINGS {
        let more = all.len() - MAX_SETTINGS + 1;
        all.splice(MAX_SETTINGS - 1.., [format!("{more} more")]);
    }
    all
}

/// One setting of a node.
#[derive(PartialEq)]
struct Listed<'a> {
    name: String,
    shown: String,
    file: Option<&'a HostFile>,
}

/// A user's own come before stock values.
fn listed(settings: &NodeSettings) -> Vec<Listed<'_>> {
    let plain = |name: String, value: &dyn Display| Listed {
        shown: format!("{name}={value}"),
        name,
        file: None,
    };
    let mut all = Vec::new();
    for argument in &settings.boot.spec.kernel_arguments {
        let name = format!("kernel argument {}", cmdline::key(argument));
        all.push(Listed { name, shown: format!("kernel argument {argument}"), file: None });
    }
    if let Some(set) = &settings.boot.files {
        for (path, file) in &set.files.files {
            all.push(Listed {
                name: format!("file {path}"),
                shown: format!("file {path}"),
                file: Some(file),
            });
        }
        all.extend(
            set.files
                .units
                .iter()
                .map(|(unit, is_enabled)| plain(format!("unit {unit} enabled"), is_enabled)),
        );
    }
    let runtime = settings.runtime.as_deref();
    all.extend(
        runtime
            .iter()
            .flat_map(|runtime| &runtime.sysctl)
            .map(|setting| plain(format!("sysctl {}", setting.key), &setting.value)),
    );
    all.extend(
        runtime
            .iter()
            .flat_map(|runtime| &runtime.sysfs)
            .map(|setting| plain(setting.key.clone(), &setting.value)),
    );
    all.extend(
        settings
            .kubelet
            .config
            .iter()
            .map(|(field, value)| plain(format!("kubelet {field}"), value)),
    );
    all.extend(
        settings.kubelet.evented_pleg.map(|is_on| plain("kubelet EventedPLEG".into(), &is_on)),
    );
    let others = runtime.into_iter().flat_map(|runtime| &runtime.settings);
    all.extend(
        others
            .map(|setting| plain(format!("[{}] {}", setting.section, setting.key), &setting.value)),
    );
    all
}
