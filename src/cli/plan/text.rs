//! A plan for people.

use std::collections::BTreeMap;

use crate::cli::output::{GREEN, Page, RED, YELLOW, count};
use crate::inspect::plan::{Change, FileChange, Group, Plan, PoolChange};
use crate::message::some_of;

/// Of a list with a line for each item. JSON has them all.
const MAX_LINES: usize = 10;
const MAX_DIFF_LINES: usize = 40;

pub fn render(plan: &Plan, errors: usize) -> String {
    let mut page = Page::default();
    plan.nodes.iter().for_each(|group| show(&mut page, "Labels, taints and resources", group));
    let moves = plan.moves.iter().map(|one| {
        let [from, to] = [&one.from, &one.to].map(|pool| pool.as_deref().unwrap_or("no pool"));
        (format!("from {from} to {to}"), &one.node)
    });
    show_alike(&mut page, "Nodes that change their pool", moves);
    plan.pools.iter().for_each(|pool| show_pool(&mut page, pool));
    for policy in &plan.policies {
        page.heading(format!("How pool {} is rolled out", policy.pool));
        show_changes(&mut page, &policy.changes);
    }
    plan.hosts.iter().for_each(|group| show(&mut page, "Host settings", group));
    show_reboots(&mut page, plan);
    if !plan.pods.is_empty() {
        page.heading("Pods that select on a label about to go");
        for pod in &plan.pods {
            page.styled(
                YELLOW,
                format!("  {}/{} on {}: {}", pod.namespace, pod.name, pod.node, pod.label),
            );
        }
    }
    if page.0.is_empty() && errors == 0 {
        page.line("No changes.");
    }
    show_alike(
        &mut page,
        "What these hosts run",
        plan.machines.iter().map(|one| (one.to_string(), &one.node)),
    );
    let held = plan.held.iter().map(|one| (one.message.clone(), &one.node));
    show_alike(&mut page, "Nodes that wait", held);
    let unsupported = plan.unsupported.iter().map(|one| (one.message.clone(), &one.node));
    show_alike(&mut page, "Nodes on which a change is unsupported or has failed", unsupported);
    page.0
}

fn show_pool(
    page: &mut Page,
    PoolChange { name, before, after, paused, files, other_fields }: &PoolChange,
) {
    let pool = format!("pool {name}{}", if *paused { ", which is paused" } else { "" });
    let line = |arguments: &[String]| {
        if arguments.is_empty() { "(none)".into() } else { arguments.join(" ") }
    };
    if before != after {
        page.heading(format!("Kernel arguments of {pool}"));
        page.styled(RED, format!("  - {}", line(before)));
        page.styled(GREEN, format!("  + {}", line(after)));
    }
    if !files.is_empty() {
        page.heading(format!("Files and units of {pool}"));
    }
    for FileChange { path, change, diff, cost } in files {
        page.styled(
            YELLOW,
            format!("  {path}: {change}{}{cost}", if cost.is_empty() { "" } else { "; " }),
        );
        let lines = Vec::from_iter(diff.lines().filter(|line| !line.starts_with("@@")));
        for line in lines.iter().take(MAX_DIFF_LINES) {
            let style =
                [('+', GREEN), ('-', RED)].into_iter().find(|(mark, _)| line.starts_with(*mark));
            page.styled(
                style.map(|(_, style)| style).unwrap_or_default(),
                format!("    {}", line.replace('\t', "    ")),
            );
        }
        if lines.len() > MAX_DIFF_LINES {
            page.line(format!(
                "    and {} more lines, which -o json lists",
                lines.len() - MAX_DIFF_LINES
            ));
        }
    }
    if !other_fields.is_empty() {
        page.heading(format!("MachineConfigs of {pool}"));
        other_fields.iter().for_each(|field| page.styled(YELLOW, format!("  ~ {field}")));
    }
}

fn show_reboots(page: &mut Page, plan: &Plan) {
    if !plan.reboots.is_empty() {
        page.heading(format!("{} will reboot", count(plan.reboots.len(), "node")));
        page.styled(YELLOW, format!("  {}", some_of(&plan.reboots)));
    }
    if plan.waves.len() > 1 {
        page.heading("In this order");
        let shown = &plan.waves[..plan.waves.len().min(MAX_LINES)];
        for (wave, number) in shown.iter().zip(1..) {
            page.styled(YELLOW, format!("  wave {number}: {}", some_of(wave)));
        }
        if plan.waves.len() > shown.len() {
            let left = plan.reboots.len().saturating_sub(shown.concat().len());
            page.styled(YELLOW, format!("  and {left} more in later waves"));
        }
    }
    let others =
        Vec::from_iter(plan.drains.iter().filter(|node| plan.reboots.binary_search(node).is_err()));
    if !others.is_empty() {
        page.heading(format!(
            "{} will be drained for a restart of the kubelet or a service",
            count(others.len(), "node")
        ));
        page.styled(YELLOW, format!("  {}", some_of(others)));
    }
    if !plan.evictions.is_empty() {
        page.heading(format!("{} will be evicted", count(plan.evictions.len(), "pod")));
        let by_node = plan.evictions.chunk_by(|a, b| a.node == b.node).map(|pods| {
            let names = pods.iter().map(|pod| format!("{}/{}", pod.namespace, pod.name));
            format!("{}: {}", pods[0].node, some_of(names))
        });
        show_some(page, by_node.collect());
    }
    if !plan.blocking_budgets.is_empty() {
        page.heading("Disruption budgets that would block a drain now");
        let lines = plan.blocking_budgets.iter().map(|one| {
            format!("{}/{} keeps pod {} on {}", one.namespace, one.name, one.pod, one.node)
        });
        show_some(page, lines.collect());
    }
}

/// One line for the nodes that share a text.
fn show_alike<'a>(page: &mut Page, title: &str, all: impl Iterator<Item = (String, &'a String)>) {
    let mut alike = BTreeMap::<_, Vec<_>>::new();
    all.for_each(|(text, node)| alike.entry(text).or_default().push(node));
    if !alike.is_empty() {
        page.heading(title);
        show_some(
            page,
            alike.iter().map(|(text, nodes)| format!("{}: {text}", some_of(nodes))).collect(),
        );
    }
}

fn show_some(page: &mut Page, lines: Vec<String>) {
    lines.iter().take(MAX_LINES).for_each(|line| page.styled(YELLOW, format!("  {line}")));
    if lines.len() > MAX_LINES {
        page.line(format!("  and {} more, which -o json lists", lines.len() - MAX_LINES));
    }
}

fn show(page: &mut Page, title: &str, Group { nodes, changes }: &Group) {
    page.heading(format!("{title} of {}: {}", count(nodes.len(), "node"), some_of(nodes)));
    show_changes(page, changes);
}

fn show_changes(page: &mut Page, changes: &[Change]) {
    for Change { kind, key, before, after } in changes {
        let entry = |value: &str| match key.rsplit_once(':').filter(|_| kind == "taint") {
            Some((key, effect)) => {
                format!("{kind} {key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
            }
            None => format!("{kind} {key}={value}"),
        };
        match (before, after) {
            (_, Some(change)) if kind == "file" => {
                page.styled(YELLOW, format!("  ~ {key}: {change}"))
            }
            (Some(before), Some(after)) => {
                page.styled(YELLOW, format!("  ~ {} (was {before})", entry(after)))
            }
            (Some(before), None) => page.styled(RED, format!("  - {}", entry(before))),
            (None, after) => {
                page.styled(GREEN, format!("  + {}", entry(after.as_deref().unwrap_or_default())))
            }
        }
    }
}
