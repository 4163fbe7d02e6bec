//! The kernel's command line.

use crate::api::CgroupMode;

/// x86-64 and arm64 kernels take 2048 bytes; no architecture takes more than this by default.
const MAX_BYTES: usize = 4096;

/// Splits at white space outside double quotes. The quotes stay.
pub fn split(line: &str) -> Vec<String> {
    let mut quoted = false;
    let words = line.split(|c: char| {
        quoted ^= c == '"';
        !quoted && c.is_ascii_whitespace()
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('\n', " ")).collect()
}

/// Splits a line that a user has written.
pub fn parse(line: &str) -> Result<Vec<String>, String> {
    let arguments = split(line);
    if line.matches('"').count() % 2 == 1 {
        Err("a double quote is not closed, and would swallow the arguments after it".into())
    } else if length(&arguments) > MAX_BYTES {
        Err(format!("the kernel arguments are over the limit of {MAX_BYTES} bytes"))
    } else {
        Ok(arguments)
    }
}

pub fn length(arguments: &[String]) -> usize {
    arguments.iter().map(|argument| argument.len() + 1).sum()
}

pub fn key(argument: &str) -> &str {
    argument.split('=').next().unwrap_or_default().trim_start_matches('"')
}

/// The arguments that choose a cgroup version, spelt as on OpenShift.
pub fn cgroup_arguments(mode: CgroupMode) -> Option<[&'static str; 2]> {
    match mode {
        CgroupMode::V1 => Some([
            "systemd.unified_cgroup_hierarchy=0",
            "systemd.legacy_systemd_cgroup_controller=1",
        ]),
        CgroupMode::V2 => Some(["systemd.unified_cgroup_hierarchy=1", r#"cgroup_no_v1="all""#]),
        CgroupMode::Unset => None,
    }
}

/// The cgroup version that the last such pair of arguments chooses, and the other arguments.
pub fn take_cgroup_mode(arguments: &[String]) -> (CgroupMode, Vec<String>) {
    let (mut mode, mut rest) = (CgroupMode::Unset, Vec::<String>::new());
    for argument in arguments {
        rest.push(argument.clone());
        for known in [CgroupMode::V1, CgroupMode::V2] {
            let pair = cgroup_arguments(known).unwrap_or_default().map(without_quotes);
            if rest.last_chunk().is_some_and(|[a, b]| [a, b].map(|one| without_quotes(one)) == pair)
            {
                rest.truncate(rest.len() - 2);
                mode = known;
            }
        }
    }
    (mode, rest)
}

/// As the kernel reads it.
pub fn without_quotes(argument: &str) -> String {
    argument.replace('"', "")
}
