//! Starts the watch behind each cache.

use std::sync::Arc;

use futures::future::BoxFuture;
use kube_runtime::watcher;

use super::cache::{Cache, Cached, Caches, Changes, changes_of};
use super::context::Context;
use crate::model::object::component;
use crate::model::policy;
use crate::model::views::{Binding, JobView};
use crate::plan::host_configs::contents;
use crate::plan::tuning;
use crate::telemetry::Tasks;

/// A page of these large objects is held in memory twice while it is decoded.
const MAX_FEATURES_IN_A_PAGE: u32 = 20;
const MAX_NODES_IN_A_PAGE: u32 = 100;

pub fn start(context: &Arc<Context>, tasks: &mut Tasks) {
    let page_size = match context.config().informer_page_size {
        0 => u32::MAX,
        size => size,
    };
    let pages = |most: u32| watcher::Config::default().page_size(page_size.min(most));
    let only = |name: &str| pages(1).fields(&format!("metadata.name={name}"));
    tasks.spawn("Nodes", always(context, |all| &all.nodes, pages(MAX_NODES_IN_A_PAGE)));
    tasks
        .spawn("NodeFeatures", always(context, |all| &all.features, pages(MAX_FEATURES_IN_A_PAGE)));
    tasks.spawn("NodeFeatureRules", always(context, |all| &all.rules, pages(500)));
    tasks
        .spawn("SharedFeatures", always(context, |all| &all.shared, pages(MAX_FEATURES_IN_A_PAGE)));
    tasks.spawn(
        "OpenShift's NodeFeatureRules",
        always(context, |all| &all.openshift_rules, pages(500)),
    );
    tasks.spawn("NodeTunings", always(context, |all| &all.tunings, pages(500)));
    tasks.spawn("MachineConfigPools", always(context, |all| &all.pools, pages(500)));
    tasks.spawn(
        "MachineConfigs",
        always(context, |all| &all.machine_configs, pages(MAX_FEATURES_IN_A_PAGE)),
    );
    tasks.spawn(
        "ClusterOperators",
        always(context, |all| &all.cluster_operators, only("machine-config")),
    );
    tasks.spawn("NodeConfigs", always(context, |all| &all.configs, only("cluster")));
    tasks.spawn("RolloutPolicies", always(context, |all| &all.policies, pages(500)));
    tasks.spawn("KubeletConfigs", always(context, |all| &all.kubelet_configs, pages(500)));
    tasks
        .spawn("PerformanceProfiles", always(context, |all| &all.performance_profiles, pages(500)));
    tasks.spawn(
        "HostConfigs",
        always(context, |all| &all.host_configs, pages(MAX_FEATURES_IN_A_PAGE)),
    );
    tasks.spawn("NodeStates", always(context, |all| &all.states, pages(MAX_NODES_IN_A_PAGE)));
    tasks.spawn("PoolRollouts", always(context, |all| &all.rollouts, pages(MAX_NODES_IN_A_PAGE)));
    tasks.spawn("PoolRevisions", always(context, |all| &all.revisions, pages(MAX_NODES_IN_A_PAGE)));
    tasks.spawn(
        "RevisionSources",
        always(context, |all| &all.sources, pages(MAX_FEATURES_IN_A_PAGE)),
    );
    tasks.spawn("SealedFileSets", always(context, |all| &all.file_sets, pages(500)));
    tasks.spawn("CpuPins", always(context, |all| &all.pins, pages(500)));
    tasks.spawn(
        "Appliers",
        always(context, |all| &all.appliers, pages(1).labels(&component("applier"))),
    );
    tasks.spawn(
        "Bindings",
        always(context, |all| &all.bindings, pages(500).labels(Binding::SELECTOR)),
    );

    let config_changes = || changes_of(context.config.clone());
    let wanted = |context: &Context| context.options.groups;
    tasks.spawn(
        "NodeFeatureGroups",
        on_demand(context, |all| &all.groups, pages(500), config_changes(), wanted),
    );
    let wanted =
        |context: &Context| context.config().restrictions.node_feature_namespace_selector.is_some();
    tasks.spawn(
        "Namespaces",
        on_demand(context, |all| &all.namespaces, pages(500), config_changes(), wanted),
    );
    let Caches { tunings, policies, appliers, .. } = &context.caches;
    let wanted = |context: &Context| !context.caches.appliers.store().is_empty();
    tasks.spawn(
        "kubeadm's ConfigMap",
        on_demand(
            context,
            |all| &all.kubeadm,
            only(crate::model::kubeadm::NAME),
            appliers.changes(),
            wanted,
        ),
    );

    let Caches { host_configs, sources, .. } = &context.caches;
    let changes = || {
        Box::pin(futures::stream::select_all([
            host_configs.changes(),
            sources.changes(),
            policies.changes(),
            appliers.changes(),
        ]))
    };
    let wanted = |Context { caches, .. }: &Context| {
        !caches.appliers.store().is_empty()
            && contents::are_named(&caches.host_configs.all(), &caches.sources.all())
    };
    let has_hooks = |Context { caches, .. }: &Context| {
        !caches.appliers.store().is_empty() && policy::needs_jobs(&caches.policies.all())
    };
    tasks.spawn(
        "CronJobs",
        on_demand(context, |all| &all.cron_jobs, pages(100), changes(), has_hooks),
    );
    tasks.spawn(
        "Jobs",
        on_demand(
            context,
            |all| &all.jobs,
            pages(100).labels(JobView::TURN_LABEL),
            changes(),
            has_hooks,
        ),
    );
    let names_secrets = |Context { caches, .. }: &Context| {
        !caches.appliers.store().is_empty()
            && (contents::are_named(&caches.host_configs.all(), &caches.sources.all())
                || policy::needs_secrets(&caches.policies.all()))
    };
    // Helm keeps each release in a large Secret.
    let but_releases = pages(MAX_FEATURES_IN_A_PAGE).fields("type!=helm.sh/release.v1");
    tasks.spawn(
        "Secrets",
        on_demand(context, |all| &all.secrets, but_releases, changes(), names_secrets),
    );
    tasks.spawn(
        "ConfigMaps",
        on_demand(
            context,
            |all| &all.config_maps,
            pages(MAX_FEATURES_IN_A_PAGE),
            changes(),
            wanted,
        ),
    );

    let changes = Box::pin(futures::stream::select_all([
        tunings.changes(),
        policies.changes(),
        appliers.changes(),
    ]));
    let scheduled = pages(MAX_NODES_IN_A_PAGE).fields("spec.nodeName!=");
    let wanted = |Context { settings, caches, .. }: &Context| {
        tuning::needs_pods(settings, &caches.tunings.all())
            || !caches.appliers.store().is_empty() && policy::needs_pods(&caches.policies.all())
    };
    tasks.spawn("Pods", on_demand(context, |all| &all.pods, scheduled, changes, wanted));
}

fn always<K: Cached>(
    context: &Arc<Context>,
    cache: fn(&Caches) -> &Cache<K>,
    config: watcher::Config,
) -> BoxFuture<'static, ()> {
    on_demand(context, cache, config, Box::pin(futures::stream::pending()), |_| true)
}

fn on_demand<K: Cached>(
    context: &Arc<Context>,
    cache: fn(&Caches) -> &Cache<K>,
    config: watcher::Config,
    changes: Changes,
    wanted: fn(&Context) -> bool,
) -> BoxFuture<'static, ()> {
    let context = context.clone();
    Box::pin(async move {
        cache(&context.caches).fill(&context.connection, config, changes, || wanted(&context)).await
    })
}
