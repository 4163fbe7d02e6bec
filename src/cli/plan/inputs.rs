//! The files of `-f`, `--base` and `--delete`, and what they make of a cluster.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;

use super::report::Report;
use crate::api::MachineConfigSpec;
use crate::cli::Result;
use crate::inspect::{Snapshot, Written};
use crate::manifests::chart::Release;
use crate::manifests::{self, FileError, Manifest, Manifests};
use crate::message::some_of;
use crate::model::object::name_of;
use crate::model::views::Guarded;
use crate::plan::host_configs::contents;

/// What only ever describes a cluster.
const STATE_KINDS: [&str; 10] = [
    "PoolRollout",
    "PoolRevision",
    "RevisionSource",
    "SealedFileSet",
    "CpuPin",
    "NodeState",
    "HostReport",
    "Pod",
    "PodDisruptionBudget",
    "ClusterOperator",
];

pub struct Inputs {
    /// Of `-f`, for `--offline`: the cluster.
    pub dump: Vec<Manifest>,
    /// The rest of `-f`.
    pub applied: Vec<Manifest>,
    /// Only their names are sure to be right.
    base: Vec<Manifest>,
    deleted: Vec<Manifest>,
    /// Those of `base` and `deleted` that a cluster could have had.
    valid: HashSet<(String, String)>,
    /// The rendered charts in `-f`, and in `--base`.
    pub releases: Vec<Release>,
    pub base_releases: Vec<Release>,
    /// The Secrets and ConfigMaps that the files add or edit, as in `Secret a`.
    contents: Vec<String>,
    has_base: bool,
}

/// Kind, namespace and name.
type Key<'a> = (&'a str, Option<&'a str>, &'a str);

fn key<'a>(one: &'a Manifest, default_namespace: &'a str) -> Key<'a> {
    (&one.kind, one.namespace(default_namespace), &one.name)
}

impl Inputs {
    pub fn read(
        [files, base, delete]: [&[PathBuf]; 3],
        is_offline: bool,
        report: &mut Report,
    ) -> Self {
        let mut read = manifests::read(files);
        // With a base, a folder may well have lost its last file.
        read.unread.retain(|error| base.is_empty() || !matches!(error, FileError::EmptyFolder(_)));
        report.errors.extend(read.unread.iter().map(ToString::to_string).chain(read.errors));
        report.errors.extend(repeats(&read.objects));
        // As after an export or a `kustomize build` that has failed.
        let has_nothing =
            read.objects.is_empty() && read.skipped.is_empty() && read.releases.is_empty();
        let empty = read.empty_files.iter().map(|name| format!("{name}: it has no objects"));
        if has_nothing { &mut report.errors } else { &mut report.warnings }.extend(empty);

        let mut valid = HashSet::new();
        let mut named = |found: Manifests| {
            valid.extend(found.objects.iter().map(|one| (one.kind.clone(), one.name.clone())));
            let all = found.objects.into_iter().chain(found.invalid);
            Vec::from_iter(all.filter(|one| !STATE_KINDS.contains(&&*one.kind)))
        };
        let (has_base, base) = (!base.is_empty(), manifests::read(base));
        read.contents.retain(|source, digest| base.contents.get(source) != Some(digest));
        let contents = read.contents.into_keys().collect();
        for error in &base.unread {
            match error {
                FileError::EmptyFolder(_) => {}
                // The change may be the very one that fixes it.
                FileError::Syntax { .. } | FileError::Encoding { .. } => {
                    report.warnings.push(format!("--base: {error}; its objects are not seen to go"))
                }
                _ => report.errors.push(format!("--base: {error}")),
            }
        }
        let delete = manifests::read(delete);
        report.errors.extend(delete.unread.iter().map(|error| format!("--delete: {error}")));
        if delete.objects.is_empty() && delete.invalid.is_empty() && delete.skipped.is_empty() {
            let empty = delete
                .empty_files
                .iter()
                .map(|name| format!("--delete: {name}: it has no objects"));
            report.errors.extend(empty.chain(delete.errors.iter().cloned()));
        }
        read.skipped.retain(|kind| !base.skipped.contains(kind));
        read.skipped.extend(delete.skipped.iter().cloned());
        if !read.skipped.is_empty() {
            report.warnings.push(format!("skipped: {}", some_of(&read.skipped)));
        }
        let base_releases = base.releases.clone();
        let (base, deleted) = (named(base), named(delete));

        let of_nodes = |all: &[Manifest], is_stored: Option<bool>| -> HashSet<String> {
            let nodes = all.iter().filter(|one| one.kind == "Node");
            let nodes =
                nodes.filter(|one| is_stored.is_none_or(|wanted| one.is_stored() == wanted));
            nodes.map(|one| one.name.clone()).collect()
        };
        let known = &of_nodes(&read.objects, Some(true)) | &of_nodes(&base, None);
        let (dump, applied) = read.objects.into_iter().partition::<Vec<_>, _>(|one| {
            let is_only_node = one.kind == "Node" && !known.contains(&one.name);
            STATE_KINDS.contains(&&*one.kind) || is_offline && (one.is_stored() || is_only_node)
        });
        Self {
            dump,
            applied,
            base,
            deleted,
            valid,
            releases: read.releases,
            base_releases,
            contents,
            has_base,
        }
    }

    /// Whether the files add or edit this object. Without `--base`, all of them count as edited.
    pub fn touches(&self, kind: &str, name: &str) -> bool {
        let mut own = self.applied.iter().filter(|one| one.kind == kind && one.name == name);
        own.any(|one| self.base.iter().all(|before| before.object != one.object))
    }

    /// Of the MachineConfigs in the user's own files. A dump of the cluster is not among those.
    pub fn own_machine_configs(&self) -> impl Iterator<Item = MachineConfigSpec> {
        let own = self.applied.iter().chain(&self.base).chain(&self.deleted);
        own.filter(|one| one.kind == "MachineConfig")
            .filter_map(|one| MachineConfigSpec::deserialize(&one.object["spec"]).ok())
    }

    /// Gives an offline cluster what `--base` and `--delete` say that it has, and says whether that was
    /// anything. A dump with any of nodesmith's work on hosts is believed instead.
    pub fn add_missing(&self, cluster: &mut Snapshot, default_namespace: &str) -> Result<bool> {
        let work = [
            "NodeTuning",
            "NodeConfig",
            "MachineConfig",
            "KubeletConfig",
            "HostConfig",
            "NodeState",
            "HostReport",
        ];
        if self.dump.iter().any(|one| work.contains(&&*one.kind)) {
            return Ok(false);
        }
        let mut has_added = false;
        for manifest in self.base.iter().chain(&self.deleted) {
            let written = Written { manifest, default_namespace };
            if self.valid.contains(&(manifest.kind.clone(), manifest.name.clone()))
                && !cluster.has(written)
            {
                cluster
                    .store(written)
                    .map_err(|error| manifest.locate(&manifest.place, &error.to_string()))?;
                has_added = true;
            }
        }
        Ok(has_added)
    }

    /// The cluster once the files are applied and deleted, before the operator has seen that.
    pub fn change(
        &self,
        current: &Snapshot,
        default_namespace: &str,
        report: &mut Report,
    ) -> Result<Snapshot> {
        let mut changed = current.clone();
        let written = |manifest| Written { manifest, default_namespace };
        let [base, applied, dump] = [&self.base, &self.applied, &self.dump].map(|all| {
            HashMap::<_, _>::from_iter(all.iter().map(|one| (key(one, default_namespace), one)))
        });
        for one in &self.deleted {
            if let Some(other) = applied.get(&key(one, default_namespace)) {
                let problem = format!("it is also to be applied, from {}; choose one", other.place);
                return Err(one.locate(&one.place, &problem).into());
            }
            if !changed.has(written(one)) {
                report.warnings.push(one.locate(&one.place, "the cluster does not have it"));
            }
        }
        // A dump that is on both sides has not been taken out.
        let is_kept = |one| {
            let key = key(one, default_namespace);
            applied.contains_key(&key) || one.is_stored() && dump.contains_key(&key)
        };
        for one in self.base.iter().filter(|one| !is_kept(*one)).chain(&self.deleted) {
            changed.delete(written(one));
        }
        for one in &self.applied {
            if one.kind == "Node" && !changed.has(written(one)) {
                let problem = "the cluster has no such Node, so it is taken for one that joins";
                report.warnings.push(one.locate(&one.place, problem));
            }
            let before = base.get(&key(one, default_namespace)).copied();
            changed
                .apply(written(one), before)
                .map_err(|error| one.locate(&one.place, &error.to_string()))?;
        }
        self.change_contents(&mut changed, report);
        Ok(changed)
    }

    /// The cluster's own contents are not read, so only `--base` can show that they change.
    fn change_contents(&self, changed: &mut Snapshot, report: &mut Report) {
        let is_edited = |copy: &String| {
            self.contents.iter().any(|source| copy.ends_with(&format!(" of {source}")))
        };
        for config in changed.objects.host_configs.edit().into_iter().flatten() {
            let Ok(mut edited) = config.0.clone() else { continue };
            let known = edited.status.iter().flat_map(|status| status.copies.keys());
            let named = edited.spec.files.iter().flat_map(|file| &file.content_from);
            let unseen =
                Vec::from_iter(named.map(contents::describe).filter(|source| {
                    !is_edited(source) && known.clone().all(|known| known != source)
                }));
            if !unseen.is_empty() && self.touches("HostConfig", name_of(&edited)) {
                report.warnings.push(format!(
                    "HostConfig {} newly uses {}, which these files do not have; it waits unless the operator's namespace has that",
                    name_of(&edited),
                    some_of(&unseen)
                ));
            }
            let copies = &mut edited.status.get_or_insert_default().copies;
            let sources = Vec::from_iter(
                copies.extract_if(.., |copy, _| is_edited(copy)).map(|(copy, _)| copy),
            );
            if self.has_base && !sources.is_empty() {
                *config = Arc::new(Guarded(Ok(edited)));
            } else if !sources.is_empty() {
                report.warnings.push(format!(
                    "HostConfig {} uses {}; give --base to see what an edit of that costs",
                    name_of(&edited),
                    some_of(&sources)
                ));
            }
        }
    }
}

/// A dump and a file that someone has written may name the same object. Two of a sort may not differ.
fn repeats(objects: &[Manifest]) -> Vec<String> {
    let mut seen = HashMap::new();
    let repeats = objects.iter().filter(|one| one.kind != "Namespace").filter_map(|one| {
        let first: &Manifest = seen.entry((key(one, ""), one.is_stored())).or_insert(one);
        let remedy = if one.is_stored() {
            "take uid and resourceVersion out of the edited one"
        } else {
            "keep one"
        };
        let problem = || format!("it differs from the one at {}; {remedy}", first.place);
        (first.object != one.object).then(|| one.locate(&one.place, &problem()))
    });
    repeats.collect()
}
