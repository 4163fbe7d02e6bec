use std::io::Write;

use clap::Args;
use k8s_openapi::jiff::Timestamp;
use tabwriter::TabWriter;

use super::Result;
use super::agent::{DiscoveryFlags, node_name};
use super::go_flags::go_style;
use super::output::{Format, complain, print};
use crate::agent::{Config, node_feature};
use crate::api::{NodeFeature, NodeFeatureSpec};
use crate::message::shorten;

#[derive(Args)]
#[group(id = "features")]
#[command(args_override_self = true, mut_args = go_style)]
pub struct Flags {
    /// Print the whole NodeFeature object instead of a summary
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    discovery: DiscoveryFlags,
}

/// This machine's NodeFeature. Its problems are printed.
pub fn discover(flags: &DiscoveryFlags) -> Result<NodeFeature> {
    let sources = flags.sources(serde_json::json!({}));
    let loaded = sources.load::<Config>()?;
    let host_name =
        || std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or("localhost".into());
    let name = node_name().unwrap_or_else(|| host_name().trim().to_lowercase());
    let machine = flags.machine(name, &sources)?;
    let discovered =
        machine.discover(&loaded.config.core.selection(), &loaded.config.sources, Timestamp::now());
    for warning in loaded.warnings.iter().chain(&discovered.problems) {
        complain("warning", warning);
    }
    Ok(node_feature(machine.node_name(), discovered.spec))
}

pub fn run(flags: Flags) -> Result {
    let object = discover(&flags.discovery)?;
    let text =
        flags.output.map_or_else(|| summarize(&object.spec), |format| format.render(&object))?;
    print(&text).map(drop)
}

fn summarize(NodeFeatureSpec { features, labels }: &NodeFeatureSpec) -> Result<String> {
    let mut rows = Vec::new();
    for (name, set) in &features.flags {
        rows.push((name, "flags", set.elements.keys().cloned().collect::<Vec<_>>()));
    }
    for (name, set) in &features.attributes {
        rows.push((
            name,
            "attributes",
            set.elements.iter().map(|(key, value)| format!("{key}={value}")).collect(),
        ));
    }
    for (name, set) in &features.instances {
        let title = |one: &crate::api::Instance| {
            let fields = ["name", "vendor", "device"]
                .iter()
                .filter_map(|key| one.attributes.get(*key).cloned());
            fields.collect::<Vec<_>>().join(":")
        };
        rows.push((name, "instances", set.elements.iter().map(title).collect()));
    }
    rows.sort();
    let mut table = TabWriter::new(Vec::new()).padding(3);
    writeln!(table, "FEATURE\tTYPE\tCOUNT\tELEMENTS")?;
    for (name, kind, elements) in rows {
        let shown = shorten(&elements.join(" ").replace(char::is_control, " "), 70);
        writeln!(table, "{name}\t{kind}\t{}\t{shown}", elements.len())?;
    }
    writeln!(table, "\nLABEL\tVALUE")?;
    labels.iter().try_for_each(|(key, value)| writeln!(table, "{key}\t{value}"))?;
    Ok(String::from_utf8(table.into_inner()?)?)
}
