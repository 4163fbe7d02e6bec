//! A plan as a comment on a pull request. It stays short on a fleet of any size.

use std::collections::{BTreeSet, HashMap};

use super::report::Report;
use super::text;
use crate::cli::output::{count, harmless};
use crate::inspect::plan::{Group, Plan};
use crate::message::shorten;

const MAX_BLOCKS_OF_A_KIND: usize = 3;
const MAX_LINES_OF_A_BLOCK: usize = 12;
const MAX_LINE_BYTES: usize = 400;
/// Three such parts stay below GitHub's limit for a comment.
const MAX_PART_BYTES: usize = 16_000;

pub fn render(report: &Report, is_planned: bool) -> String {
    let Report { plan, warnings, errors } = report;
    let verdict = match () {
        () if !errors.is_empty() => count(errors.len(), "error"),
        () if !plan.has_changes() => "no changes".into(),
        () if plan.reboots.is_empty() && plan.later_reboots() > 0 => {
            format!("{} will reboot once they no longer wait", count(plan.later_reboots(), "node"))
        }
        () if plan.reboots.is_empty() && plan.nodes_that_lose_labels() > 0 => {
            format!("{} will lose a label", count(plan.nodes_that_lose_labels(), "node"))
        }
        () if plan.reboots.is_empty() => "changes, and no reboot".into(),
        () => format!("{} will reboot", count(plan.reboots.len(), "node")),
    };
    let mut page = format!("### nodesmith plan: {verdict}\n");
    let totals = totals(plan).into_iter().filter(|(_, number)| *number > 0);
    let rows = String::from_iter(totals.map(|(what, number)| format!("| {what} | {number} |\n")));
    if !rows.is_empty() {
        page += &format!("\n| Effect | Count |\n|---|--:|\n{rows}");
    }
    for (title, all) in [("Errors", errors), ("Warnings", warnings)] {
        if !all.is_empty() {
            page += &format!(
                "\n**{title}**\n\n{}",
                fenced("text", &first_lines(all.iter().map(|one| harmless(one))))
            );
        }
    }
    if is_planned && !rows.is_empty() {
        page += &format!(
            "\n<details><summary>What changes</summary>\n\n{}\n</details>\n",
            fenced("diff", &details(plan))
        );
    }
    page
}

fn totals(plan: &Plan) -> [(&'static str, usize); 11] {
    let nodes = |groups: &[Group]| groups.iter().map(|group| group.nodes.len()).sum();
    [
        ("Nodes that reboot", plan.reboots.len()),
        ("Nodes that are drained", plan.drains.len()),
        ("Pods that are evicted", plan.evictions.len()),
        ("Nodes that lose a label", plan.nodes_that_lose_labels()),
        (
            "Pods that select on such a label",
            BTreeSet::from_iter(plan.pods.iter().map(|pod| (&pod.namespace, &pod.name))).len(),
        ),
        ("Nodes whose labels, taints or resources change", nodes(&plan.nodes)),
        ("Nodes whose host settings change", nodes(&plan.hosts)),
        ("Pools whose arguments or files change", plan.pools.len()),
        ("Pools whose policy changes", plan.policies.len()),
        ("Nodes that change their pool", plan.moves.len()),
        ("Nodes that wait, or cannot make a change", plan.held.len() + plan.unsupported.len()),
    ]
}

/// The plan's text, with only the first few blocks of each kind.
fn details(plan: &Plan) -> String {
    let text = anstream::adapter::strip_str(&text::render(plan, 0)).to_string();
    let (mut seen, mut shown, mut left_out) = (HashMap::<_, usize>::new(), Vec::new(), 0);
    for block in text.split("\n\n") {
        let alike = seen.entry(block.split(" of ").next()).or_default();
        *alike += 1;
        if *alike > MAX_BLOCKS_OF_A_KIND {
            left_out += 1;
            continue;
        }
        // A diff is coloured by its first column.
        let lines = block.lines().map(|line| {
            line.strip_prefix("  ").filter(|rest| rest.starts_with(['+', '-'])).unwrap_or(line)
        });
        shown.push(first_lines(lines.map(String::from)));
    }
    shown.extend(
        (left_out > 0).then(|| format!("and {left_out} more like these, which -o json lists")),
    );
    shown.join("\n\n")
}

fn first_lines(lines: impl Iterator<Item = String>) -> String {
    let mut lines = Vec::from_iter(lines.map(|line| shorten(&line, MAX_LINE_BYTES)));
    if lines.len() > MAX_LINES_OF_A_BLOCK {
        let rest = lines.split_off(MAX_LINES_OF_A_BLOCK);
        lines.push(format!("  and {} more lines, which -o json lists", rest.len()));
    }
    lines.join("\n")
}

/// The fence is longer than any in the text, so users' text cannot end it.
fn fenced(language: &str, text: &str) -> String {
    let text = shorten(text, MAX_PART_BYTES);
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}{language}\n{text}\n{fence}\n")
}
