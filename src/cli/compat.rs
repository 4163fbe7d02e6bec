use std::collections::BTreeMap;
use std::process::ExitCode;

use clap::Args;
use serde_json::json;

use super::Result;
use super::agent::DiscoveryFlags;
use super::client::{ClientFlags, block_on};
use super::features::discover;
use super::output::{GREEN, OutputFlag, Page, RED, complain, count, print};
use crate::compat::{Requirements, Verdict, registry};
use crate::inspect::{Snapshot, features_by_node};
use crate::message::{describe, some_of};
use crate::model::object::namespace_of;
use crate::rules::Facts;

#[derive(Args)]
#[group(id = "compat")]
#[command(
    after_help = "Credentials come from Docker's config. Exits with 0 if a node fits, 1 if none does, and 2 on errors."
)]
pub struct Flags {
    /// Such as registry.example/team/app:1.0
    image: String,
    /// Check this machine instead of a cluster's nodes
    #[arg(long)]
    local: bool,
    /// Use only the sets of rules with one of these tags
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    tags: Vec<String>,
    /// Take the artifact of this platform's image, as os[/arch[/variant]][:version]
    #[arg(long)]
    platform: Option<String>,
    /// Reach the registry without TLS
    #[arg(long)]
    plain_http: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    client: ClientFlags,
    #[command(flatten, next_help_heading = "With --local")]
    discovery: DiscoveryFlags,
}

pub fn run(flags: Flags) -> ExitCode {
    match block_on(check(&flags)) {
        Ok(any_fits) => ExitCode::from(u8::from(!any_fits)),
        Err(error) => {
            complain("error", &describe(&*error));
            ExitCode::from(2)
        }
    }
}

async fn check(flags: &Flags) -> Result<bool> {
    let about_image =
        |error: &(dyn std::error::Error + 'static)| format!("{}: {}", flags.image, describe(error));
    let artifact = registry::fetch(&flags.image, flags.platform.as_deref(), flags.plain_http)
        .await
        .map_err(|error| about_image(&error))?;
    let requirements =
        Requirements::parse(&artifact, &flags.tags).map_err(|error| about_image(&error))?;
    let verdicts = if flags.local {
        let own = discover(&flags.discovery)?;
        vec![
            requirements
                .judge(crate::model::object::name_of(&own), Some(&(&own.spec.features).into())),
        ]
    } else {
        let snapshot = Snapshot::read_features(&flags.client.connect().await?.client).await?;
        let (mut by_node, agents) =
            (features_by_node(&snapshot), flags.client.assume(&snapshot).namespace);
        let verdicts = snapshot.nodes().iter().map(|node| {
            let features = by_node
                .remove(node.name())
                .filter(|all| all.iter().all(|one| one.shared.is_empty()));
            let facts = features.map(|mut all| {
                all.sort_by_key(|one| namespace_of(&**one) != agents);
                Facts::merge(all.iter().filter_map(|one| Some(&one.spec.as_ref().ok()?.features)))
            });
            requirements.judge(node.name(), facts.as_ref())
        });
        verdicts.collect()
    };
    print(&flags.output.format.map_or_else(
        || Ok(render(&verdicts)),
        |format| format.render(&json!({"image": flags.image, "nodes": verdicts})),
    )?)?;
    Ok(verdicts.iter().any(|verdict| verdict.fits))
}

fn render(verdicts: &[Verdict]) -> String {
    let (mut page, mut alike) = (Page::default(), BTreeMap::<_, Vec<_>>::new());
    verdicts.iter().for_each(|one| {
        alike.entry((&one.reasons, std::cmp::Reverse(one.weight))).or_default().push(&one.node)
    });
    page.heading(format!(
        "The image fits {} of {}",
        verdicts.iter().filter(|one| one.fits).count(),
        count(verdicts.len(), "node")
    ));
    for ((reasons, weight), nodes) in alike {
        match (&reasons[..], weight.0) {
            ([], None) => page.styled(GREEN, format!("  fits: {}", some_of(nodes))),
            ([], Some(weight)) => {
                page.styled(GREEN, format!("  fits with weight {weight}: {}", some_of(nodes)))
            }
            _ => page.styled(RED, format!("  does not fit: {}", some_of(nodes))),
        }
        reasons.iter().for_each(|reason| page.line(format!("    {reason}")));
    }
    page.0
}
