use clap::{Args, Command};
use clap_complete::Shell;

use super::Result;
use super::output::print;

#[derive(Args)]
#[command(after_help = "For example: source <(nodesmith completion bash)")]
pub struct Flags {
    shell: Shell,
}

pub fn run(Flags { shell }: Flags, mut root: Command) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut root, "nodesmith", &mut script);
    print(&String::from_utf8(script)?).map(drop)
}
