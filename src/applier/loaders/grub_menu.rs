//! The first entry of a menu that `update-grub` has made.

use super::grub::{MENU, word};
use super::grub_once::MenuEntry;
use crate::applier::error::{Error, Result};

/// Its first line, and the lines inside it.
fn first_entry(menu: &str) -> Option<(&str, &str)> {
    let (head, rest) = menu.split_once("\nmenuentry ")?.1.split_once('\n')?;
    Some((head, rest.split_once("\n}\n")?.0))
}

pub fn boots_first_entry(menu: &str) -> bool {
    menu.contains("set default=\"0\"") && first_entry(menu).is_some()
}

fn access_options(head: &str) -> String {
    let (mut words, mut options) = (head.split_whitespace(), String::new());
    while let Some(word) = words.next() {
        if word == "--unrestricted" || word.starts_with("--users=") {
            options += &format!(" {word}");
        } else if word == "--users" {
            options += &format!(" {word} {}", words.next().unwrap_or_default());
        }
    }
    options
}

/// That entry, with `arguments` in place of `staged`.
pub fn entry_with(menu: &str, staged: &[String], arguments: &[String]) -> Result<MenuEntry> {
    let line_of = |all: &[String]| {
        all.iter().map(|one| Ok(format!(" {}", word(one)?))).collect::<Result<String>>()
    };
    let (staged, arguments) = (line_of(staged)?, line_of(arguments)?);
    let (head, body) = first_entry(menu).unwrap_or_default();
    let is_kernel =
        |line: &str| line.split_whitespace().next().is_some_and(|word| word.starts_with("linux"));
    // Ubuntu's cloud images have one line for a boot without an initramfs, and one for a boot with it.
    let with_ours = |line: &str| match is_kernel(line) {
        true => {
            line.rsplit_once(&staged).map(|(before, after)| [before, after, &arguments].concat())
        }
        false => Some(line.to_owned()),
    };
    match body.lines().map(with_ours).collect::<Option<Vec<_>>>() {
        Some(lines) if body.lines().any(is_kernel) => {
            Ok(MenuEntry { access: access_options(head), lines })
        }
        _ => Err(Error::NotInEffect(format!(
            "the first entry of {MENU} is not as update-grub left it"
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kernel_line_of_the_entry_gets_the_arguments() {
        let menu = "\nmenuentry 'Ubuntu' --unrestricted {\nif a; then\nlinux /k a=1\nelse\nlinux /k a=1 panic=-1\nfi\n}\n";
        let entry = entry_with(menu, &["a=1".into()], &["a=2".into(), "panic=10".into()]).unwrap();
        assert_eq!(entry.access, " --unrestricted");
        assert_eq!(
            entry.lines,
            ["if a; then", "linux /k a=2 panic=10", "else", "linux /k panic=-1 a=2 panic=10", "fi"]
        );
    }
}
