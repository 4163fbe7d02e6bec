//! The caches as one [`World`], and the changes to the parts of it that a planner has read.

use std::time::Duration;

use futures::{StreamExt, stream};

use crate::cluster::request::Result;
use crate::cluster::unwatched;
use crate::model::known::{Input, Known, ReadMark};
use crate::model::object::Objects;
use crate::model::views::CpusByNode;
use crate::model::world::{World, is_uninstalling};
use crate::operator::cache::{Cache, Cached, Changes};
use crate::operator::context::Context;

/// OpenShift's objects are read, not watched.
const OPENSHIFT_POLL: Duration = Duration::from_secs(5);

pub struct Snapshot {
    pub world: World,
    sources: Sources,
    /// The planner has stopped at something unknown, so it has not shown all that it reads.
    is_incomplete: bool,
}

/// For each input, the changes to it since just before it was copied.
#[derive(Default)]
struct Sources {
    inputs: Vec<(ReadMark, Changes)>,
    /// The plurals of the kinds that may not be read.
    forbidden: Vec<String>,
}

impl Sources {
    fn add<T>(&mut self, changes: Changes, value: Known<T>) -> Input<T> {
        let input = Input::new(value);
        self.inputs.push((input.read_mark(), changes));
        input
    }

    fn all<K: Cached>(&mut self, cache: &Cache<K>) -> Input<Objects<K>> {
        let changes = cache.changes();
        self.forbidden.extend(cache.is_forbidden().then(|| K::plural(&()).into()));
        self.add(changes, cache.read(Cache::all))
    }

    fn has_any<K: Cached>(&mut self, cache: &Cache<K>) -> Input<bool> {
        let changes = cache.changes_where(|_, _, _| false);
        let has_any = match cache.read(|cache| !cache.store().is_empty()) {
            Known::Absent => Known::Present(false),
            other => other,
        };
        self.add(changes, has_any)
    }
}

impl Snapshot {
    pub fn take(Context { caches, settings, queries, .. }: &Context) -> Self {
        let mut sources = Sources::default();
        let world = World {
            settings: settings.clone(),
            nodes: sources.all(&caches.nodes),
            states: sources.all(&caches.states),
            rollouts: sources.all(&caches.rollouts),
            revisions: sources.all(&caches.revisions),
            sources: sources.all(&caches.sources),
            file_sets: sources.all(&caches.file_sets),
            pins: sources.all(&caches.pins),
            tunings: sources.all(&caches.tunings),
            rules: sources.all(&caches.rules),
            configs: sources.all(&caches.configs),
            policies: sources.all(&caches.policies),
            pools: sources.all(&caches.pools),
            machine_configs: sources.all(&caches.machine_configs),
            cpu_facts: sources.add(
                caches
                    .features
                    .changes_where(|_, before, after| before.cpu_facts() != after.cpu_facts()),
                caches
                    .features
                    .read(|all| CpusByNode::new(all.store().state(), &settings.namespace)),
            ),
            pods: sources.add(caches.pods.changes(), caches.pods.read(|all| all.store().state())),
            mco_runs: sources.has_any(&caches.cluster_operators),
            has_applier: sources.has_any(&caches.appliers),
            is_uninstalling: sources.add(
                caches
                    .appliers
                    .changes_where(|_, old, new| is_uninstalling(old) != is_uninstalling(new)),
                caches.appliers.read(|cache| cache.all().iter().any(|one| is_uninstalling(&**one))),
            ),
            bindings: sources.all(&caches.bindings),
            kubelet_configs: sources.all(&caches.kubelet_configs),
            performance_profiles: sources.all(&caches.performance_profiles),
            kubeadm: sources.all(&caches.kubeadm),
            host_configs: sources.all(&caches.host_configs),
            secrets: sources.all(&caches.secrets),
            config_maps: sources.all(&caches.config_maps),
            cron_jobs: sources.all(&caches.cron_jobs),
            jobs: sources.all(&caches.jobs),
            answers: sources.add(queries.changes(), Known::Present(queries.answers())),
            openshift: Input::default(),
            owns_pool_crd: Input::default(),
            kured: Input::default(),
            forbidden: Input::present(std::mem::take(&mut sources.forbidden)),
        };
        Self { world, sources, is_incomplete: false }
    }

    /// Says whether the planner had asked for something that is not watched.
    pub async fn fetch_what_was_missed(&mut self, context: &Context) -> Result<bool> {
        let (client, world) = (&context.connection.client, &mut self.world);
        if world.openshift.is_missed() {
            world.openshift = Input::new(Known::found(unwatched::openshift(client).await?));
        } else if world.owns_pool_crd.is_missed() {
            world.owns_pool_crd = Input::present(unwatched::owns_pool_crd(client).await?);
        } else if let Some((namespace, name)) =
            context.settings.kured.as_ref().filter(|_| world.kured.is_missed())
        {
            world.kured =
                Input::new(Known::found(unwatched::kured(client, namespace, name).await?));
        } else {
            self.is_incomplete = true;
            return Ok(false);
        }
        Ok(true)
    }

    pub fn poll_interval(&self) -> Option<Duration> {
        self.world.openshift.optional().is_ok_and(|found| found.is_some()).then_some(OPENSHIFT_POLL)
    }

    /// It lets go of the objects, so that a reconciler at rest holds no old versions in memory.
    pub fn changes_to_what_was_read(self) -> Changes {
        let read =
            self.sources.inputs.into_iter().filter(|(mark, _)| mark.is_set() || self.is_incomplete);
        stream::select_all(read.map(|(_, changes)| changes)).boxed()
    }
}
