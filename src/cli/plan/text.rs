//! A plan for people.

use crate::cli::output::{GREEN, Page, RED, YELLOW, count};
use crate::message::some_of;
use crate::operator::preview::plan::{Change, Group, Plan};

pub fn render(plan: &Plan, errors: usize) -> String {
    let mut page = Page::default();
    plan.nodes.iter().for_each(|group| show(&mut page, "Labels, taints and resources", group));
    for pool in &plan.pools {
        page.heading(format!(
            "Kernel arguments of pool {}{}",
            pool.name,
            if pool.paused { ", which is paused" } else { "" }
        ));
        let line = |arguments: &[String]| {
            if arguments.is_empty() { "(none)".into() } else { arguments.join(" ") }
        };
        page.styled(RED, format!("  - {}", line(&pool.before)));
        page.styled(GREEN, format!("  + {}", line(&pool.after)));
    }
    plan.hosts.iter().for_each(|group| show(&mut page, "Host settings", group));
    if !plan.reboots.is_empty() {
        page.heading(format!("{} will reboot", count(plan.reboots.len(), "node")));
        page.styled(YELLOW, format!("  {}", some_of(&plan.reboots)));
    }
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
    page.0
}

fn show(page: &mut Page, title: &str, Group { nodes, changes }: &Group) {
    page.heading(format!("{title} of {}: {}", count(nodes.len(), "node"), some_of(nodes)));
    for Change { kind, key, before, after } in changes {
        let entry = |value: &str| match key.rsplit_once(':').filter(|_| kind == "taint") {
            Some((key, effect)) => {
                format!("{kind} {key}{}{value}:{effect}", if value.is_empty() { "" } else { "=" })
            }
            None => format!("{kind} {key}={value}"),
        };
        match (before, after) {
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
