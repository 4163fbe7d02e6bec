//! `nodesmith verify`, and how it and `nodesmith host verify` print.

use std::process::ExitCode;

use clap::Args;

use super::Result;
use super::client::{ClientFlags, SetupFlags, block_on};
use super::output::{Format, GREEN, OutputFlag, Page, RED, YELLOW, count, print};
use crate::api::{ReadingState, SectionState};
use crate::inspect::verify::{NodeReadings, SectionReadings, Verification, verify};
use crate::model::object::find;
use crate::model::readings::Setting;

#[derive(Args)]
pub struct Flags {
    /// The Node's name [default: every node that has settings]
    node: Option<String>,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten)]
    setup: SetupFlags,
}

pub fn run(flags: Flags) -> Result<ExitCode> {
    let node = flags.node.as_deref().map(|node| node.strip_prefix("node/").unwrap_or(node));
    let (snapshot, setup, _) = block_on(async {
        flags.client.read(&flags.client.connect().await?, &flags.setup, None, &[]).await
    })?;
    if let Some(name) = node.filter(|name| find(snapshot.nodes(), name).is_none()) {
        return Err(format!("there is no Node {name:?}").into());
    }
    show(&verify(&snapshot, &setup, node), flags.output.format)
}

/// Exits with 3 if a setting differs or is stale.
pub fn show(verification: &Verification, format: Option<Format>) -> Result<ExitCode> {
    print(&format.map_or_else(|| Ok(render(verification)), |format| format.render(verification))?)?;
    Ok(ExitCode::from(if verification.is_in_effect { 0 } else { 3 }))
}

fn render(Verification { is_in_effect, nodes }: &Verification) -> String {
    let mut page = Page::default();
    for NodeReadings { node, revision, note, sections, .. } in nodes {
        page.heading(
            revision.map_or(node.clone(), |number| {
                format!("{node}, with revision {number} of its pool")
            }),
        );
        note.iter().for_each(|note| page.styled(YELLOW, format!("  {note}")));
        sections.iter().for_each(|section| render_section(&mut page, section));
    }
    let all = nodes.iter().flat_map(|node| &node.sections).flat_map(|section| &section.settings);
    let those = |state| all.clone().filter(|setting| setting.state == state).count();
    let [read, skipped, differ, unread] =
        [ReadingState::Read, ReadingState::Skipped, ReadingState::Differs, ReadingState::NotRead]
            .map(those);
    page.heading(match all.clone().count() {
        0 if *is_in_effect => "No setting is wanted.".into(),
        _ if !is_in_effect && differ + unread == 0 => {
            "Not in effect, for the reasons above.".into()
        }
        total => format!(
            "{}: {read} of {} read, {skipped} skipped, {differ} different, {unread} not read.",
            if *is_in_effect { "In effect" } else { "Not in effect" },
            count(total, "setting")
        ),
    });
    page.0
}

fn render_section(page: &mut Page, readings: &SectionReadings) {
    let SectionReadings { section, state, message, time, boot_id, stale, settings } = readings;
    let when =
        time.zip(boot_id.as_ref()).map(|(time, boot)| format!("read at {time:.0} in boot {boot}"));
    let state = match state {
        Some(SectionState::Applied) => None,
        Some(state) => Some(format!("{state:?}")),
        None => Some("no answer from the applier yet".into()),
    };
    let stale = stale.map(|why| format!("stale, since {why}"));
    let parts = Vec::from_iter(
        [when, stale, state, Some(message.clone())]
            .into_iter()
            .flatten()
            .filter(|part| !part.is_empty()),
    );
    page.styled(
        if readings.is_in_effect() { GREEN } else { RED },
        format!("  {}: {}", section.title(), parts.join("; ")),
    );
    for setting @ Setting { wanted, state, found, .. } in settings {
        let named = setting.as_wanted();
        match state {
            ReadingState::Read if found == wanted => page.line(format!("    read      {named}")),
            ReadingState::Read => page.line(format!("    read      {named}, as {found}")),
            ReadingState::Skipped => page.styled(YELLOW, format!("    skipped   {named}: {found}")),
            ReadingState::Differs => page.styled(RED, format!("    differs   {named}: {found}")),
            ReadingState::NotRead => page.styled(RED, format!("    not read  {named}")),
        }
    }
}
