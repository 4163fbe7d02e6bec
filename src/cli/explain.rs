use clap::Args;

use super::Result;
use super::client::{ClientFlags, SetupFlags, block_on};
use super::output::{GREEN, OutputFlag, Page, RED, YELLOW, complain, print};
use crate::api::{Section, SectionState};
use crate::inspect::explain::{Explanation, Label, Tuning, explain};
use crate::inspect::standing::{Comparison, Standing};
use crate::message::some_of;
use crate::syntax::names;

#[derive(Args)]
pub struct Flags {
    /// The Node's name
    node: String,
    /// Show only this label; its default namespace may be left out
    label: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

pub fn run(flags: Flags) -> Result {
    let node = flags.node.strip_prefix("node/").unwrap_or(&flags.node);
    let missing = || format!("there is no Node {node:?}");
    if !names::is_dns_subdomain(node) {
        return Err(missing().into());
    }
    let (snapshot, setup, warnings) = block_on(async {
        flags.client.read(&flags.client.connect().await?, &flags.setup, Some(node), &[]).await
    })?;
    warnings.iter().for_each(|warning| complain("warning", warning));
    // A label is often pasted with its value.
    let label = flags.label.as_deref().and_then(|label| label.split('=').next());
    let explanation = explain(node, &snapshot, &setup, label).ok_or_else(missing)?;
    let text = flags
        .output
        .format
        .map_or_else(|| Ok(render(&explanation)), |format| format.render(&explanation))?;
    print(&text).map(drop)
}

fn render(
    Explanation { node, labels, misses, tuning, owners, problems, host }: &Explanation,
) -> String {
    let mut page = Page::default();
    page.heading(format!("Labels of {node}"));
    problems.iter().for_each(|problem| page.styled(YELLOW, format!("  {problem}")));
    let mut sourced: Vec<_> =
        labels.iter().map(|label| (source(label, misses.is_empty()), label)).collect();
    sourced.sort_by(|(a, _), (b, _)| a.cmp(b));
    for alike in sourced.chunk_by(|(a, _), (b, _)| a == b) {
        page.line(format!("  {}", alike[0].0));
        for (_, Label { key, value, wanted, .. }) in alike {
            match (wanted, value) {
                (Some(wanted), value) if value.as_ref() != Some(wanted) => page.styled(
                    YELLOW,
                    format!(
                        "    {key}={wanted} (on the Node: {})",
                        value.as_deref().unwrap_or("absent")
                    ),
                ),
                (_, Some(value)) => page.line(format!("    {key}={value}")),
                (_, None) => page.line(format!("    {key}")),
            }
        }
    }
    if !misses.is_empty() {
        page.heading("Rules that gave no label");
        for miss in misses {
            page.line(format!("  {}", miss.source));
            page.styled(YELLOW, format!("    {}", miss.reason));
        }
    }
    tuning.iter().for_each(|tuning| render_tuning(&mut page, tuning));
    if let Some(width) = owners.keys().map(String::len).max() {
        page.heading("Settings, and the objects that give them");
        owners
            .iter()
            .for_each(|(setting, owner)| page.line(format!("  {setting:width$}  {owner}")));
    }
    // It comes last, where a terminal shows it.
    host.iter().for_each(|host| render_host(&mut page, host));
    page.0
}

fn source(
    Label { value, wanted, rule, node_features, .. }: &Label,
    has_no_candidate: bool,
) -> String {
    let features = node_features.join(", ");
    match (wanted, rule, value) {
        (Some(_), Some(rule), _) if features.is_empty() => format!("from {rule}"),
        (Some(_), Some(rule), _) => format!("from {rule}, on NodeFeature {features}"),
        (Some(_), None, _) => format!("from NodeFeature {features}"),
        (None, _, Some(_)) => "on the Node, but from no rule or NodeFeature".into(),
        (None, ..) if has_no_candidate => "absent, and no rule or NodeFeature names it".into(),
        (None, ..) => "absent".into(),
    }
}

fn render_tuning(
    page: &mut Page,
    Tuning { pool, profile, chosen_by, kernel_arguments, problems }: &Tuning,
) {
    page.heading("Tuning");
    page.line(format!("  pool     {}", pool.as_deref().unwrap_or("(none)")));
    let chosen = profile
        .as_ref()
        .zip(chosen_by.as_ref())
        .map(|(profile, rule)| format!("{profile}, by {rule}"));
    page.line(format!("  profile  {}", chosen.as_deref().unwrap_or("(none)")));
    problems.iter().for_each(|problem| page.styled(YELLOW, format!("  {problem}")));
    let Some(width) = kernel_arguments.iter().map(|one| one.argument.len()).max() else { return };
    page.heading("Kernel arguments");
    for one in kernel_arguments {
        let origin =
            one.origin.as_ref().map(|origin| format!("{origin}, through ")).unwrap_or_default();
        page.line(format!(
            "  {:width$}  {origin}MachineConfig {}",
            one.argument, one.machine_config
        ));
    }
}

fn render_host(
    page: &mut Page,
    Standing { summary, revision, waits, pool_messages, sections, machine }: &Standing,
) {
    page.heading(format!("Host: {summary}"));
    machine.iter().for_each(|machine| page.line(format!("  {machine}")));
    revision
        .iter()
        .for_each(|number| page.line(format!("  it was last given revision {number} of its pool")));
    for wait in waits {
        let end = match (wait.until, wait.ends_by_itself) {
            (Some(time), _) => format!("until {time:.0}"),
            (None, true) => "and will go on by itself".into(),
            (None, false) => "until someone acts".into(),
        };
        page.styled(
            YELLOW,
            format!("  its change of {} waits {end}: {}", wait.section.title(), wait.message),
        );
    }
    pool_messages
        .iter()
        .filter(|text| !text.is_empty())
        .for_each(|text| page.line(format!("  its pool says: {text}")));
    for Comparison { section, state, message, wanted, in_effect, skipped, stale } in sections {
        let (style, word) = match state {
            _ if stale.is_some() => {
                (YELLOW, "not seen in this boot, or since it went out of reach".into())
            }
            Some(SectionState::Applied) => (GREEN, "Applied".into()),
            Some(state @ (SectionState::Failed | SectionState::Unsupported)) => {
                (RED, format!("{state:?}"))
            }
            Some(state) => (YELLOW, format!("{state:?}")),
            None => (YELLOW, "no answer from the applier yet".into()),
        };
        page.styled(
            style,
            format!(
                "  {}: {word}{}{message}",
                section.title(),
                if message.is_empty() { "" } else { "; " }
            ),
        );
        let list = |all: &[String]| match section {
            _ if all.is_empty() => "(none from nodesmith)".into(),
            Section::Boot => all.join(" "),
            _ => some_of(all),
        };
        page.line(format!("    wanted     {}", list(wanted)));
        in_effect.iter().for_each(|all| page.line(format!("    in effect  {}", list(all))));
        if !skipped.is_empty() {
            page.line(format!("    skipped    {}; `nodesmith verify` says why", list(skipped)));
        }
    }
}
