//! The RHEL family's `grubby`.

use crate::applier::Result;
use crate::applier::host::Host;
use crate::syntax::cmdline;

const HUGE_PAGES: [&str; 3] = ["default_hugepagesz", "hugepagesz", "hugepages"];

/// grubby builds `sed` scripts from its arguments, so only plain ones are safe.
pub fn check(arguments: &[String]) -> Result {
    let rest = cmdline::take_cgroup_mode(arguments).1;
    match rest.iter().find(|argument| !argument.chars().all(super::is_plain)) {
        Some(odd) => Err(format!(
            "grubby cannot pass {odd} on as typed; keep to letters, digits and {}",
            super::PLAIN
        )),
        None => Ok(()),
    }
}

/// The default entry's arguments, without those of ours.
pub fn own_arguments(host: &Host, staged: &[String]) -> Result<Vec<String>> {
    let info = host.run("grubby", &["--info=DEFAULT"])?;
    let line = info.lines().find_map(|line| line.strip_prefix("args=\"")?.strip_suffix('"'));
    let mut own = cmdline::split(line.ok_or("grubby --info=DEFAULT shows no args")?);
    for ours in staged {
        let found = own.iter().rposition(|one| *one == cmdline::without_quotes(ours));
        found.map(|at| own.remove(at));
    }
    Ok(own)
}

/// grubby removes and replaces by key, so the host's own arguments with our keys are given back.
pub fn stage(host: &Host, own: &[String], before: &[String], after: &[String]) -> Result {
    let mut keys: std::collections::BTreeSet<_> =
        before.iter().chain(after).map(|one| cmdline::key(one)).collect();
    // Each count belongs to the size before it, so these move together.
    if HUGE_PAGES.iter().any(|key| keys.contains(key)) {
        keys.extend(HUGE_PAGES);
    }
    let displaced = own.iter().filter(|one| keys.contains(cmdline::key(one))).cloned();
    let added: Vec<_> =
        displaced.chain(after.iter().map(|one| cmdline::without_quotes(one))).collect();
    let remove = format!("--remove-args={}", Vec::from_iter(keys).join(" "));
    let add = format!("--args={}", added.join(" "));
    let arguments = ["--update-kernel=ALL", &remove, &add];
    host.run("grubby", &arguments[..if added.is_empty() { 2 } else { 3 }]).map(drop)
}
