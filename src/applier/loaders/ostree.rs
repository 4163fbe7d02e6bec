//! An ostree host, through the tool that manages it. Each carries arguments over to later deployments.
//! Such a host has GRUB's and grubby's files too, so it must be told apart before them.

use std::ops::Range;

use super::{BootLoader, lines, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::{Entry, Host};
use crate::syntax::cmdline;

const ENTRIES: &str = "/boot/loader/entries";
/// A deployment that gets its entry only as the host shuts down.
const STAGED: &str = "/run/ostree/staged-deployment";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Bootc,
    RpmOstree,
    Ostree,
}

/// The entry with the highest version is the default. Gives its path, its text, and where its arguments are.
fn default_entry(host: &dyn Host) -> Result<(String, String, Range<usize>)> {
    let paths = host.list(ENTRIES).into_iter().map(|name| format!("{ENTRIES}/{name}"));
    let entries = paths.filter_map(|path| Some((host.read(&path).ok()?, path)));
    let version =
        |text: &str| text[lines::after_keyword(text, "version").pop()?].parse::<u64>().ok();
    let default = entries.max_by_key(|(text, _)| version(text));
    default
        .and_then(|(text, path)| {
            lines::after_keyword(&text, "options").pop().map(|place| (path, text, place))
        })
        .ok_or_else(|| Error::Missing(format!("an entry in {ENTRIES}")))
}

fn default_options(host: &dyn Host) -> Result<String> {
    default_entry(host).map(|(_, text, place)| text[place].into())
}

/// ostree 2022.7 takes a change of the booted deployment for its removal. It carries an entry's arguments
/// over like its own, so the entry is edited, unless ostree makes a menu of it.
fn edit_in_place(host: &dyn Host, wanted: &[String], refusal: Error) -> Result {
    let is_of_booted = matches!(&refusal, Error::Command { output, .. } if output.contains("remove booted deployment"));
    if !is_of_booted || host.list("/boot/loader") != ["entries"] {
        return Err(refusal);
    }
    let (path, mut text, place) = default_entry(host)?;
    let (line, others) = (cmdline::split(&text[place.clone()]), arguments_of(&text[place.clone()]));
    let of_deployment = line.into_iter().filter(|one| !others.contains(one));
    text.replace_range(
        place,
        &Vec::from_iter(wanted.iter().cloned().chain(of_deployment)).join(" "),
    );
    host.write(&path, Some(&text))
}

/// An updater stages an upgrade with a lock until its time has come. Each tool builds on what is staged,
/// and stages the result without the lock.
fn check_unlocked(host: &dyn Host) -> Result {
    let is_shown_locked = || {
        host.run("ostree", &["admin", "status"])
            .is_ok_and(|text| text.contains("(finalization locked)"))
    };
    match host.has(STAGED) && (host.has(&format!("{STAGED}-locked")) || is_shown_locked()) {
        true => Err(Error::Unsupported(
            "an upgrade is staged and held back, which new arguments would release; let it finish first".into(),
        )),
        false => Ok(()),
    }
}

/// A staged deployment's arguments are texts that each end in a zero. bootc also keeps there what each
/// source has asked for, after that source's key, and a request proves nothing.
fn staged_words(staged: &str) -> String {
    let texts = || staged.split('\0');
    let kept = texts().skip(1).zip(texts()).filter(|(_, key)| !key.contains("x-options-source-"));
    Vec::from_iter(kept.map(|(text, _)| text)).join(" ").replace('"', " ")
}

/// Each deployment gets its own `ostree=`, and one without an initramfs its own `init=`.
fn arguments_of(line: &str) -> Vec<String> {
    cmdline::split(line)
        .into_iter()
        .filter(|one| !one.starts_with("ostree=") && !one.starts_with("init=/ostree/"))
        .collect()
}

impl BootLoader for Tool {
    fn name(&self) -> &'static str {
        match self {
            Self::Bootc => "bootc",
            Self::RpmOstree => "rpm-ostree",
            Self::Ostree => "ostree",
        }
    }

    /// bootc's command is recent, so rpm-ostree is used where the host has both.
    fn is_present(&self, host: &dyn Host) -> bool {
        host.has("/run/ostree-booted")
            && match self {
                Self::Bootc => host.has_program("bootc") && !host.has_program("rpm-ostree"),
                Self::RpmOstree => host.has_program("rpm-ostree"),
                Self::Ostree => true,
            }
    }

    fn check(&self, arguments: &[String]) -> Result {
        let is_ambiguous = |one: &&String| {
            !one.contains('=')
                && arguments.iter().filter(|other| cmdline::key(other) == *one).count() > 1
        };
        match arguments.iter().find(is_ambiguous).filter(|_| *self == Self::RpmOstree) {
            Some(repeat) => Err(Error::Unsupported(format!(
                "rpm-ostree could not take {repeat} out again while its key is repeated; keep one"
            ))),
            None => words::check_plain(self.name(), arguments),
        }
    }

    fn drops_repeats(&self) -> bool {
        *self == Self::Bootc
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        check_unlocked(host)?;
        let problem = match self {
            Self::Bootc if host.run("bootc", &["loader-entries", "--help"]).is_err() => {
                "its bootc has no loader-entries; upgrade to 1.15.2, or install rpm-ostree"
            }
            Self::Ostree if !host.has_program("ostree") => {
                "an ostree host needs bootc, rpm-ostree or ostree"
            }
            Self::Ostree if host.has(STAGED) => {
                "an upgrade is staged, which would not get the arguments; reboot into it first"
            }
            _ => return default_options(host).map(drop),
        };
        Err(Error::Unsupported(problem.into()))
    }

    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        Ok(words::holds(&self.read_entries(host)?, arguments))
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        let line = match host.read_entry(STAGED)?.as_ref().and_then(Entry::bytes) {
            Some(_) if *self == Self::RpmOstree => host.run("rpm-ostree", &["kargs"])?,
            Some(bytes) => staged_words(&String::from_utf8_lossy(bytes)),
            _ => default_options(host)?,
        };
        Ok(arguments_of(&line).join(" "))
    }

    /// The host's own arguments. bootc tells ours apart itself.
    fn save(&self, entries: &str, staged: &[String]) -> Result<Vec<String>> {
        Ok(if *self == Self::Bootc {
            Vec::new()
        } else {
            cmdline::split(&words::replaced(entries, staged, &[]))
        })
    }

    fn stage(&self, host: &dyn Host, own: &[String], _: &[String], arguments: &[String]) -> Result {
        check_unlocked(host)?;
        let wanted = cmdline::split(&words::replaced(&own.join(" "), &[], arguments));
        let flags = |flag: &str, all: &[String]| {
            Vec::from_iter(all.iter().map(|one| format!("--{flag}={one}")))
        };
        let (command, flags) = match self {
            Self::Bootc => (
                "loader-entries set-options-for-source --source nodesmith",
                flags(
                    "options",
                    Some(words::joined(arguments)).filter(|all| !all.is_empty()).as_slice(),
                ),
            ),
            Self::Ostree => ("admin instutil set-kargs", flags("append", &wanted)),
            Self::RpmOstree => {
                let now = cmdline::split(&self.read_entries(host)?);
                let mut kept = now.iter().zip(&wanted).take_while(|(a, b)| a == b).count();
                // It deletes the first of two that are alike, so both go and one comes back.
                while let Some(earlier) =
                    now[..kept].iter().position(|one| now[kept..].contains(one))
                {
                    kept = earlier;
                }
                (
                    "kargs",
                    [flags("delete", &now[kept..]), flags("append", &wanted[kept..])].concat(),
                )
            }
        };
        host.run(
            self.name(),
            &Vec::from_iter(command.split(' ').chain(flags.iter().map(String::as_str))),
        )
        .map(drop)
        .or_else(|refusal| {
            if *self == Self::Ostree { edit_in_place(host, &wanted, refusal) } else { Err(refusal) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_bootc_was_asked_for_is_not_read_back() {
        let staged = "kargs\0\0\0ro\0a=1\0\0x-options-source-nodesmith\0a=1 b=2\0";
        let holds = |word: &str| words::holds(&staged_words(staged), &[word.into()]);
        assert_eq!([holds("a=1"), holds("b=2")], [true, false]);
    }
}
