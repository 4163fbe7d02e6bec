//! GRUB as Debian and Ubuntu set it up: a drop-in that `update-grub` reads.
//!
//! An argument passes through a shell, GRUB's script parser, and GRUB's own quoting for the kernel.

use super::grub_once::GrubOnce;
use super::{BootLoader, BootOnce, grub_menu, words};
use crate::api::CgroupMode;
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;
use crate::model::cgroups;
use crate::syntax::cmdline;

/// Last by name, since others, such as Ubuntu's cloud images, set the variable outright.
const DROP_IN: &str = "/etc/default/grub.d/zz-nodesmith.cfg";
pub(super) const MENU: &str = "/boot/grub/grub.cfg";

pub const ONCE: GrubOnce = GrubOnce {
    folder: "/boot/grub",
    editor: "grub-editenv",
    entry: |host, staged, arguments| grub_menu::entry_with(&host.read(MENU)?, staged, arguments),
};

pub struct Grub;

impl BootLoader for Grub {
    fn name(&self) -> &'static str {
        "grub"
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        host.has_program("update-grub") && host.has(MENU)
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        [DROP_IN, MENU].into_iter().try_for_each(|path| host.check_writable(path))
    }

    fn check(&self, arguments: &[String]) -> Result {
        drop_in(arguments).map(drop)
    }

    /// Without the drop-in, the next `update-grub` would take them out of the menu.
    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        let is_in_menu = || -> Result<bool> {
            let menu = host.read(MENU)?.replace(['\'', '"'], "");
            Ok(words::find_last(&menu, &words::joined(arguments)).is_some())
        };
        Ok(host.read_optional(DROP_IN)? == drop_in(arguments)?
            && (arguments.is_empty() || is_in_menu()?))
    }

    fn managed(&self, host: &dyn Host) -> Option<Vec<String>> {
        let text = host.read(DROP_IN).ok()?;
        let line = text.split_once("\"'")?.1.trim_end().strip_suffix('\'')?.replace(r"'\''", "\"");
        let word =
            |word: String| if word.contains(' ') { word } else { cmdline::without_quotes(&word) };
        Some(cmdline::split(&line).into_iter().map(word).collect())
    }

    fn once(&self, host: &dyn Host) -> Result<&'static dyn BootOnce> {
        ONCE.check_host(host)?;
        match grub_menu::boots_first_entry(&host.read(MENU)?) {
            true => Ok(&ONCE),
            false => Err(Error::Unsupported("GRUB does not boot its first entry".into())),
        }
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        host.read(MENU)
    }

    fn stage(
        &self,
        host: &dyn Host,
        _: &[String],
        earlier: &[String],
        arguments: &[String],
    ) -> Result {
        host.write(DROP_IN, drop_in(arguments)?.as_deref())?;
        let before = host.read(MENU)?;
        host.run("update-grub", &[])?;
        words::check_removed("update-grub", [&before, &host.read(MENU)?], earlier, arguments)
    }
}

/// The variable for normal entries: it comes last on the line, and recovery entries stay clean.
fn drop_in(arguments: &[String]) -> Result<Option<String>> {
    let words = arguments.iter().map(|argument| word(argument)).collect::<Result<Vec<_>>>()?;
    let for_shell = words.join(" ").replace('\'', r"'\''");
    let text = format!(
        "# Written by nodesmith, which overwrites edits.\n\
         GRUB_CMDLINE_LINUX_DEFAULT=\"$GRUB_CMDLINE_LINUX_DEFAULT \"'{for_shell}'\n"
    );
    Ok((!arguments.is_empty()).then_some(text))
}

/// An argument as one word of GRUB's script.
pub(super) fn word(argument: &str) -> Result<String> {
    // GRUB puts a backslash before each quote and backslash, and quotes around a word with a space.
    let whole = argument.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let is_cgroup_argument =
        cgroups::arguments_for(CgroupMode::V2).is_some_and(|pair| pair.contains(&argument));
    let content = match whole.filter(|content| content.contains(' ')) {
        _ if is_cgroup_argument => cmdline::without_quotes(argument),
        content => content.unwrap_or(argument).to_owned(),
    };
    let is_lost = |c: char| matches!(c, '"' | '\'' | '\\') || !c.is_ascii_graphic() && c != ' ';
    if let Some(lost) = content.chars().find(|c| is_lost(*c)) {
        return Err(Error::Unsupported(format!(
            "GRUB cannot pass the {lost:?} in {argument} on as typed; leave it out, or for a value \
             with spaces quote the whole argument, as in \"key=a b\""
        )));
    }
    Ok(if words::is_plain(&content) { content } else { format!("'{content}'") })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simulation::host::MemoryHost;

    #[test]
    fn a_shell_reads_special_characters_as_text_quoted_for_grub() {
        let line = r#"a=1,2 b=$(id);`id`&* "c=x y" cgroup_no_v1="all""#;
        let script = drop_in(&cmdline::split(line)).unwrap().unwrap()
            + r#"printf %s "$GRUB_CMDLINE_LINUX_DEFAULT""#;
        let mut shell = std::process::Command::new("sh");
        let read = e2e::run(shell.env("GRUB_CMDLINE_LINUX_DEFAULT", "quiet").args(["-c", &script]));
        assert_eq!(read.unwrap(), "quiet a=1,2 'b=$(id);`id`&*' 'c=x y' cgroup_no_v1=all");
    }

    #[test]
    fn the_drop_in_tells_which_arguments_are_ours() {
        let (host, arguments) =
            (MemoryHost::new(40, None), cmdline::split(r#"a=1 b=$(id) "c=x y""#));
        assert_eq!(Grub.managed(&host), None);
        host.write(DROP_IN, drop_in(&arguments).unwrap().as_deref()).unwrap();
        assert_eq!(Grub.managed(&host), Some(arguments));
    }

    #[test]
    fn what_grub_would_alter_is_refused() {
        for argument in [r#"a="b c""#, r#""a=b""#, "a='b'", r"a=b\c", "a=é", "a=\u{1b}"] {
            assert!(drop_in(&[argument.into()]).unwrap_err().to_string().contains(argument));
        }
    }
}
