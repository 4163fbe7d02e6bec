//! Go's flag syntax, which NFD's users have in their manifests.

use std::ffi::OsString;

use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command};

/// Gives a second dash to each `-name`, but not to a value such as the `-usb` in `-label-sources -usb`.
pub fn normalize(root: &Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let (mut command, mut value_follows) = (root, false);
    let rewrite = |argument: OsString| {
        let Some(text) = argument.to_str().filter(|_| !std::mem::take(&mut value_follows)) else {
            return argument;
        };
        let Some(flag) = text.strip_prefix("--").or(text.strip_prefix('-')) else {
            command = command.find_subcommand(text).unwrap_or(command);
            return argument;
        };
        let name = flag.split('=').next().unwrap_or_default();
        let long = command.get_arguments().find(|known| known.get_long() == Some(name));
        let is_short = |known: &Arg| {
            known.get_short().is_some_and(|short| text.starts_with(&format!("-{short}")))
        };
        if long.is_none() && (name.len() <= 1 || command.get_arguments().any(is_short)) {
            return argument;
        }
        value_follows = name == flag && long.is_some_and(|known| !is_switch(known));
        format!("--{flag}").into()
    };
    arguments.map(rewrite).collect()
}

/// Lets a value start with a dash, and a switch take `=false`.
pub fn go_style(flag: Arg) -> Arg {
    if is_switch(&flag) {
        let flag =
            flag.action(ArgAction::Set).value_parser(BoolishValueParser::new()).value_name("BOOL");
        flag.num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .hide_possible_values(true)
    } else {
        flag.allow_hyphen_values(true)
    }
}

fn is_switch(flag: &Arg) -> bool {
    flag.get_value_parser().type_id() == std::any::TypeId::of::<bool>()
}

/// A comma-separated list as config holds it. An empty flag is an empty list.
pub fn list(flag: &Option<String>) -> Option<Vec<&str>> {
    Some(flag.as_ref()?.split(',').map(str::trim).filter(|item| !item.is_empty()).collect())
}
