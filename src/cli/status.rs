use std::io::IsTerminal;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Args;

use super::Result;
use super::client::{ClientFlags, block_on};
use super::output::{Format, GREEN, OutputFlag, Page, RED, YELLOW, complain, count, print};
use crate::inspect::status::{self, Config, Overview, Pool, PoolState, Rollout};
use crate::message::{describe, some_of};

const POLL: Duration = Duration::from_secs(2);
const MAX_PROBLEMS: usize = 20;
const BAR_WIDTH: usize = 20;
const CLEAR_SCREEN: &str = "\x1b[H\x1b[2J";

#[derive(Args)]
pub struct Flags {
    /// Print again whenever something changes
    #[arg(short, long)]
    watch: bool,
    /// Exit with 3 if something needs a person
    #[arg(long, conflicts_with = "watch")]
    check: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    client: ClientFlags,
}

pub fn run(Flags { watch, check, output, client }: Flags) -> Result<ExitCode> {
    block_on(async {
        let connection = client.connect().await?;
        let mut shown = None;
        loop {
            let started = Instant::now();
            let overview = status::read(&connection.client, client.namespace.as_deref()).await;
            let fails = check && overview.as_ref().is_ok_and(|overview| overview.needs_person);
            let text = match (overview, output.format) {
                (Ok(overview), Some(format)) => Ok(format.render(&overview)?),
                (Ok(overview), None) => Ok(render(&overview)),
                // A rollout restarts the API server.
                (Err(error), _) if shown.is_some() => Err(describe(&error)),
                (Err(error), _) => return Err(error.into()),
            };
            let is_first = shown.is_none();
            let is_read = match &text {
                _ if shown.as_ref() == Some(&text) => true,
                Ok(text) => print(&(separator(output.format, watch, is_first) + text))?,
                Err(problem) => {
                    complain("warning", problem);
                    true
                }
            };
            if !watch || !is_read {
                return Ok(ExitCode::from(if fails { 3 } else { 0 }));
            }
            shown = Some(text);
            // A large cluster is asked less often.
            tokio::time::sleep(POLL.max(4 * started.elapsed())).await;
        }
    })
}

fn separator(format: Option<Format>, watches: bool, is_first: bool) -> String {
    match format {
        None if watches && std::io::stdout().is_terminal() => CLEAR_SCREEN,
        None if !is_first => "\n",
        Some(Format::Yaml) if !is_first => "---\n",
        _ => "",
    }
    .into()
}

fn render(overview: &Overview) -> String {
    let mut page = Page::default();
    match &overview.leader {
        Some(leader) => page.line(format!("Leader: {leader}")),
        None => page.styled(RED, "Leader: none"),
    }
    page.heading(format!(
        "Rules: {} of {} in error",
        overview.rules_in_error.len(),
        overview.rule_count
    ));
    overview
        .rules_in_error
        .iter()
        .for_each(|one| page.styled(RED, format!("  {}: {}", one.name, one.message)));
    if !overview.degraded_tunings.is_empty() {
        page.heading("Degraded NodeTunings");
        overview
            .degraded_tunings
            .iter()
            .for_each(|one| page.styled(RED, format!("  {}: {}", one.name, one.message)));
    }
    if !overview.other_objects_in_error.is_empty() {
        page.heading("Other objects in error");
        overview
            .other_objects_in_error
            .iter()
            .for_each(|one| page.styled(RED, format!("  {}: {}", one.name, one.message)));
    }
    page.heading(match overview.rollout {
        _ if overview.pools.is_empty() => "Pools: none",
        Rollout::Mco => {
            "Pools (nodesmith's rollout is off, since the Machine Config Operator runs)"
        }
        Rollout::Off => "Pools (nothing rolls out until the Helm value applier.enabled is true)",
        Rollout::Applier => "Pools",
    });
    let width = overview.pools.iter().map(|pool| pool.name.len()).max().unwrap_or(0);
    for Pool { name, nodes, updated, state, paused, blocked_by } in &overview.pools {
        let style = match *state {
            PoolState::Updated => GREEN,
            PoolState::Degraded => RED,
            _ => YELLOW,
        };
        let progress =
            if *state == PoolState::Unknown { String::new() } else { bar(*updated, *nodes) + "  " };
        page.styled(
            style,
            format!(
                "  {name:width$}  {progress}{state:?}{}",
                if *paused { " (paused)" } else { "" }
            ),
        );
        blocked_by
            .iter()
            .filter(|text| !text.is_empty())
            .for_each(|text| page.line(format!("    {text}")));
    }
    match &overview.node_config {
        Some(config) => render_config(&mut page, config),
        None => page.heading("Latency profile: not set"),
    }
    render_nodes(&mut page, &overview.node_problems);
    page.0
}

fn render_nodes(page: &mut Page, problems: &[status::NodeProblem]) {
    if !problems.is_empty() {
        page.heading("Nodes with a problem (nodesmith explain NODE says more)");
    }
    for problem in problems.iter().take(MAX_PROBLEMS) {
        page.styled(
            if problem.needs_person { RED } else { YELLOW },
            format!("  {}", problem.message),
        );
        page.line(format!(
            "    {}: {}",
            count(problem.nodes.len(), "node"),
            some_of(&problem.nodes)
        ));
    }
    if problems.len() > MAX_PROBLEMS {
        page.line(format!("  and {} more, which -o json lists", problems.len() - MAX_PROBLEMS));
    }
}

fn render_config(page: &mut Page, config: &Config) {
    let profile =
        config.worker_latency_profile.map_or("not set".into(), |profile| format!("{profile:?}"));
    page.heading(format!("Latency profile: {profile}"));
    let stage = config.stage.map_or("Unknown".into(), |stage| format!("{stage:?}"));
    let progress = bar(config.nodes_done, config.nodes_done + config.nodes_pending);
    page.styled(
        if config.blocked_by.is_some() { YELLOW } else { GREEN },
        format!("  {progress}  stage {stage}"),
    );
    config.blocked_by.iter().for_each(|text| page.line(format!("    {text}")));
    config.silent_node_keeps_pods_for.iter().for_each(|time| {
        page.line(format!(
            "  With this profile, a node that stops reporting keeps its pods for {time}. A pod that was made under another profile keeps that one's tolerations."
        ))
    });
}

fn bar(done: i32, all: i32) -> String {
    let share = if all > 0 { f64::from(done) / f64::from(all) } else { 1.0 };
    let filled = "#".repeat((share.clamp(0.0, 1.0) * BAR_WIDTH as f64) as usize);
    format!("[{filled:.<BAR_WIDTH$}] {done}/{all}")
}
