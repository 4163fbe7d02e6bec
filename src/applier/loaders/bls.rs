//! The RHEL family from version 8: GRUB reads one file for each kernel, in `/boot/loader/entries`.
//!
//! These files are edited here rather than by grubby, which rewrites the host's own settings as it
//! goes. A kernel that is installed later gets our arguments in the next pass.

use super::grub_once::{GrubOnce, MenuEntry};
use super::{BootLoader, BootOnce, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::syntax::cmdline;

const FOLDER: &str = "/boot/loader/entries";
/// A comment above the options, so that each entry tells by itself what is ours.
const MARK: &str = "# nodesmith added: ";
/// Beside it, where the host had some of the same arguments. A tool may rewrite the options and leave both.
const OWN_MARK: &str = "# nodesmith also found: ";
const ENVIRONMENT: &str = "/boot/grub2/grubenv";
const MENU: &str = "/boot/grub2/grub.cfg";
/// Where grubby has also put the arguments of the first release.
const GRUBBYS_FILES: [&str; 3] = ["/etc/default/grub", "/etc/kernel/cmdline", ENVIRONMENT];

/// It is an entry of GRUB's own script. Those come after the files, so it can never become the default.
pub const ONCE: GrubOnce = GrubOnce {
    folder: "/boot/grub2",
    editor: "grub2-editenv",
    entry: |host, staged, arguments| {
        let entry = default_entry(host)?;
        let text = entry.with(&words::joined(staged), &words::joined(arguments));
        Ok(Entry { text, ..entry }.for_menu(host.read(MENU)?.contains("function load_video")))
    },
};

pub struct Bls;

struct Entry {
    path: String,
    text: String,
}

impl BootLoader for Bls {
    fn name(&self) -> &'static str {
        "bls"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        (host.has_program("grubby") || host.read(MENU).is_ok_and(|menu| menu.contains("blscfg")))
            && !paths(host).is_empty()
    }

    /// An administrator's own use of grubby would pass our arguments through it.
    fn check(&self, arguments: &[String]) -> Result {
        words::check_for_grubby(arguments)
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        host.check_writable(&format!("{FOLDER}/."))?;
        let text = |path| host.read(path).unwrap_or_default().replace(['"', '\''], "");
        let menu = text(MENU);
        if text("/etc/default/grub").lines().any(|line| line.trim() == "GRUB_ENABLE_BLSCFG=false")
            || menu.contains("menuentry ") && !menu.contains("blscfg")
        {
            return Err(Error::Unsupported(format!(
                "GRUB does not boot from {FOLDER} here; run grub2-switch-to-blscfg"
            )));
        }
        match entries(host)?.iter().find(|entry| !entry.is_rescue() && entry.options().is_none()) {
            Some(Entry { path, .. }) => {
                Err(Error::Unsupported(format!("{path} has no options; fix or remove it")))
            }
            None => Ok(()),
        }
    }

    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        let added = words::joined(arguments);
        let holds = |entry: &Entry| match entry.options().filter(|_| !entry.is_rescue()) {
            Some(options) if !added.is_empty() => entry.has_beyond_own(options, &added),
            _ => entry.marked().is_none(),
        };
        Ok(entries(host)?
            .iter()
            .all(|entry| holds(entry) && !entry.text.contains(words::TRIAL_ARGUMENTS)))
    }

    fn once(&self, host: &dyn Host) -> Result<&'static dyn BootOnce> {
        ONCE.check_host(host)?;
        default_entry(host).map(|_| &ONCE as _)
    }

    fn managed(&self, host: &dyn Host) -> Option<Vec<String>> {
        entries(host).ok()?.iter().find_map(Entry::marked).map(cmdline::split)
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        Ok(entries(host)?.into_iter().map(|entry| entry.text).collect())
    }

    fn stage(
        &self,
        host: &dyn Host,
        _: &[String],
        earlier: &[String],
        arguments: &[String],
    ) -> Result {
        let (entries, earlier, added) =
            (entries(host)?, words::joined(earlier), words::joined(arguments));
        if entries.iter().all(|entry| entry.marked().is_none()) {
            GRUBBYS_FILES.into_iter().try_for_each(|path| take_out(host, path, &earlier))?;
        }
        for entry in entries {
            // The rescue entry stays clean, which leaves a way in if an argument stops the boot.
            let text = entry.with(&earlier, if entry.is_rescue() { "" } else { &added });
            if text != entry.text {
                host.write(&entry.path, Some(&text))?;
            }
        }
        Ok(())
    }
}

fn paths(host: &dyn Host) -> Vec<String> {
    host.find_files(FOLDER, "/*.conf").unwrap_or_default()
}

fn entries(host: &dyn Host) -> Result<Vec<Entry>> {
    paths(host).into_iter().map(|path| Ok(Entry { text: host.read(&path)?, path })).collect()
}

fn default_entry(host: &dyn Host) -> Result<Entry> {
    let environment = host.read(ENVIRONMENT)?;
    let saved = environment.lines().find_map(|line| line.strip_prefix("saved_entry="));
    let is_saved =
        |entry: &Entry| saved.is_some_and(|id| entry.path.ends_with(&format!("/{id}.conf")));
    let refusal = || {
        Error::Unsupported(
            "GRUB has no saved entry; choose a kernel with grubby --set-default".into(),
        )
    };
    entries(host)?.into_iter().find(is_saved).ok_or_else(refusal)
}

fn take_out(host: &dyn Host, path: &str, words: &str) -> Result {
    let Some(mut text) = host.read_optional(path)? else { return Ok(()) };
    let Some(place) = words::find_last(&text, words) else { return Ok(()) };
    // GRUB's environment has a fixed size.
    let padding = "#".repeat(if path == ENVIRONMENT { place.len() } else { 0 });
    text.replace_range(place, "");
    host.write(path, Some(&(text + &padding)))
}

fn is_options(line: &str) -> bool {
    line.split_whitespace().next() == Some("options")
}

impl Entry {
    fn is_rescue(&self) -> bool {
        self.path.contains("-0-rescue")
    }

    fn options(&self) -> Option<&str> {
        self.text.lines().find(|line| is_options(line))
    }

    /// The commands that GRUB makes of it. `loads_video` is for a menu that has that function.
    fn for_menu(&self, loads_video: bool) -> MenuEntry {
        let all = |key: &str| {
            let pairs = self.text.lines().filter_map(|line| line.trim().split_once([' ', '\t']));
            Vec::from_iter(pairs.filter(|(own, _)| *own == key).map(|(_, value)| value.trim()))
                .join(" ")
        };
        let commands = [
            ("linux", format!("{} {}", all("linux"), all("options"))),
            ("initrd", all("initrd")),
            ("devicetree", all("devicetree")),
        ];
        let commands = commands.into_iter().filter(|(_, rest)| !rest.is_empty());
        let video = loads_video.then(|| "\tload_video".to_owned());
        MenuEntry {
            access: if all("grub_arg").contains("--unrestricted") {
                " --unrestricted".into()
            } else {
                String::new()
            },
            lines: video
                .into_iter()
                .chain(commands.map(|(name, rest)| format!("\t{name} {rest}")))
                .collect(),
        }
    }

    fn marked(&self) -> Option<&str> {
        self.text.lines().find_map(|line| line.strip_prefix(MARK))
    }

    /// Whether `options` has these words, and more of each than the host had of its own.
    fn has_beyond_own(&self, options: &str, words: &str) -> bool {
        let own =
            self.text.lines().find_map(|line| line.strip_prefix(OWN_MARK)).unwrap_or_default();
        let count =
            |all: &str, word: &str| all.split_whitespace().filter(|one| *one == word).count();
        words::find_last(options, words).is_some()
            && words
                .split(' ')
                .all(|word| count(own, word) == 0 || count(options, word) > count(own, word))
    }

    /// The text with `added` at the end of its options. An entry without our mark may still have the
    /// `earlier` arguments, since a new kernel's entry is copied from the running command line.
    fn with(&self, earlier: &str, added: &str) -> String {
        let (mut text, mut is_done) = (String::new(), false);
        let is_mark = |line: &&str| line.starts_with(MARK) || line.starts_with(OWN_MARK);
        for line in self.text.split_inclusive('\n').filter(|line| !is_mark(line)) {
            if is_done || !is_options(line) {
                text += line;
                continue;
            }
            is_done = true;
            let (options, ending) = line.split_at(line.trim_end_matches(['\r', '\n']).len());
            let mut options = words::without_trial(options);
            let whole = Some(self.marked().unwrap_or(earlier))
                .filter(|all| self.has_beyond_own(&options, all));
            // Someone may have taken one of ours out, or put another in between.
            for words in whole.map_or_else(
                || Vec::from_iter(self.marked().unwrap_or_default().split(' ')),
                |all| vec![all],
            ) {
                if let Some(place) = words::find_last(&options, words)
                    .filter(|_| self.has_beyond_own(&options, words))
                {
                    options.replace_range(place, "");
                }
            }
            let shared =
                options.split_whitespace().filter(|own| added.split(' ').any(|one| one == *own));
            let shared = Vec::from_iter(shared).join(" ");
            text.extend((!shared.is_empty()).then(|| format!("{OWN_MARK}{shared}\n")));
            text += &match added {
                "" => format!("{options}{ending}"),
                _ => format!("{MARK}{added}\n{options} {added}{ending}"),
            };
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn what_is_left_of_our_arguments_goes() {
        let entry =
            Entry { path: String::new(), text: format!("{MARK}a b c=1\noptions ro a own c=1\n") };
        assert_eq!(entry.with("", ""), "options ro own\n");
    }

    #[test]
    fn the_hosts_own_copy_stays_after_the_options_were_written_anew() {
        const OWN: &str = "options ro console=ttyS0\n";
        for added in ["console=ttyS0", "a console=ttyS0"] {
            let ours = Entry { path: String::new(), text: OWN.into() }.with("", added);
            let text = ours.replace(&format!("ttyS0 {added}"), "ttyS0");
            assert_eq!(Entry { path: String::new(), text }.with(added, ""), OWN);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_changes_leave_the_hosts_own_text_as_it_was(
            own in r#"( (a|b|a=1|\$tuned_params|memmap=4G\\\$12G|acpi_osi="Windows 2015"| )){0,5}"#,
            ending in "(|\n|\r\n|\nid x\n)",
            changes in prop::collection::vec("(a|b|a=1)( (a|b|a=1)){0,2}", 1..4),
        ) {
            let original = format!("title t\noptions{own}{ending}");
            let mut entry = Entry { path: String::new(), text: original.clone() };
            for added in &changes {
                entry.text = entry.with("", added);
                prop_assert_eq!(entry.options().unwrap(), format!("options{own} {added}"));
            }
            prop_assert_eq!(entry.with("", ""), original);
        }
    }
}
