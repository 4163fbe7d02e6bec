//! The boot loaders whose arguments are lines of plain files. Ours go at the end of each such line,
//! and the rest of the file stays byte for byte.

use std::ops::Range;

use super::{BootLoader, BootOnce, words};
use crate::applier::error::{Error, Result};
use crate::applier::host::Host;

/// Where a file's text has lists of arguments.
pub type Finder = fn(&str) -> Vec<Range<usize>>;
pub type Files = Vec<(String, Finder)>;
/// Gives the host's way to boot once, or the reason why it has none.
type FindBootOnce = fn(&dyn Host) -> Result<&'static dyn BootOnce>;

pub struct Lines {
    pub name: &'static str,
    pub is_present: fn(&dyn Host) -> bool,
    /// The files to edit.
    pub sources: fn(&dyn Host) -> Files,
    /// The command that makes the boot loader's own files of them.
    pub command: &'static [&'static str],
    /// What that command makes. One line there must show the arguments.
    pub results: fn(&dyn Host) -> Files,
    pub check_host: fn(&dyn Host) -> Result,
    pub once: Option<FindBootOnce>,
}

pub const PLAIN: Lines = Lines {
    name: "",
    is_present: |_| false,
    sources: |_| Vec::new(),
    command: &[],
    results: |_| Vec::new(),
    check_host: |_| Ok(()),
    once: None,
};

/// What follows `keyword` on each line that starts with it.
pub fn after_keyword(text: &str, keyword: &str) -> Vec<Range<usize>> {
    let place = |(start, line): (usize, &str)| {
        let word =
            line.split_whitespace().next().filter(|word| word.eq_ignore_ascii_case(keyword))?;
        let rest = line.trim_start()[word.len()..].trim_start_matches([' ', '\t']);
        let from = start + line.len() - rest.len();
        Some(from..from + rest.trim_end().len()).filter(|place| !place.is_empty())
    };
    with_offsets(text).filter_map(place).collect()
}

/// The value of the last assignment to a variable of the shell, inside its quotes.
pub fn in_variable(text: &str, name: &str) -> Vec<Range<usize>> {
    let place = |(start, line): (usize, &str)| {
        let rest = line.trim_start().strip_prefix(name)?.strip_prefix('=')?;
        let from = start + line.len() - rest.len() + 1;
        Some(
            rest.chars()
                .next()
                .filter(|quote| ['"', '\''].contains(quote))
                .and_then(|quote| Some(from..from + rest[1..].split(" #").next()?.rfind(quote)?)),
        )
    };
    Vec::from_iter(with_offsets(text).filter_map(place).last().flatten())
}

/// The lines that are neither blank nor comments.
pub fn plain_lines(text: &str) -> Vec<Range<usize>> {
    let lines =
        with_offsets(text).filter(|(_, line)| !line.trim().is_empty() && !line.starts_with('#'));
    lines.map(|(start, line)| start..start + line.trim_end().len()).collect()
}

pub fn last_line(text: &str) -> Vec<Range<usize>> {
    Vec::from_iter(plain_lines(text).pop())
}

pub fn with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n')
        .scan(0, |next, line| Some((std::mem::replace(next, *next + line.len()), line)))
}

/// Each line's name, and its arguments.
fn read(host: &dyn Host, files: Files) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    for (path, find) in files {
        let text = host.read(&path)?;
        all.extend(
            find(&text)
                .into_iter()
                .zip(0..)
                .map(|(place, number)| (format!("{path}#{number}"), text[place].into())),
        );
    }
    Ok(all)
}

impl BootLoader for Lines {
    fn name(&self) -> &'static str {
        self.name
    }

    fn is_present(&self, host: &dyn Host) -> bool {
        (self.is_present)(host)
    }

    fn check(&self, arguments: &[String]) -> Result {
        words::check_plain(self.name, arguments)
    }

    fn check_host(&self, host: &dyn Host) -> Result {
        (self.check_host)(host)?;
        let sources = (self.sources)(host);
        sources.iter().try_for_each(|(path, _)| host.check_writable(path))?;
        let names = crate::message::some_of(sources.iter().map(|(path, _)| path));
        match read(host, sources)?.is_empty() {
            true => Err(Error::Unsupported(format!(
                "{} has no line of arguments to add to in [{names}]",
                self.name
            ))),
            false => Ok(()),
        }
    }

    fn holds(&self, host: &dyn Host, arguments: &[String]) -> Result<bool> {
        let holds = |(_, line): &(String, String)| words::holds(line, arguments);
        Ok(read(host, (self.sources)(host))?.iter().all(holds)
            && (self.command.is_empty() || read(host, (self.results)(host))?.iter().any(holds)))
    }

    fn once(&self, host: &dyn Host) -> Result<&'static dyn BootOnce> {
        self.once
            .ok_or_else(|| Error::Unsupported(format!("the boot loader {} has none", self.name)))?(
            host,
        )
    }

    fn read_entries(&self, host: &dyn Host) -> Result<String> {
        let all = [read(host, (self.sources)(host))?, read(host, (self.results)(host))?].concat();
        Ok(all.iter().map(|(name, line)| format!("{name}\0{line}\n")).collect())
    }

    /// Each line's name, and the host's own arguments on it.
    fn save(&self, entries: &str, staged: &[String]) -> Result<Vec<String>> {
        let lines = entries.lines().filter_map(|line| line.split_once('\0'));
        Ok(lines
            .flat_map(|(name, line)| [name.into(), words::replaced(line, staged, &[])])
            .collect())
    }

    fn stage(
        &self,
        host: &dyn Host,
        saved: &[String],
        earlier: &[String],
        arguments: &[String],
    ) -> Result {
        let ours = words::joined(&[earlier, arguments].concat());
        // The administrator may have edited a line since it was saved.
        let is_only_with_ours = |line: &str, own: &str| {
            line.strip_prefix(own).is_some_and(|rest| {
                rest.split_whitespace().all(|word| ours.split(' ').any(|one| one == word))
            })
        };
        for (path, find) in (self.sources)(host) {
            let before = host.read(&path)?;
            let mut text = before.clone();
            for (number, place) in find(&before).into_iter().enumerate().rev() {
                let line = match saved.chunks(2).find(|pair| pair[0] == format!("{path}#{number}"))
                {
                    Some([_, own]) if is_only_with_ours(&before[place.clone()], own) => {
                        words::replaced(own, &[], arguments)
                    }
                    _ => {
                        let line = &before[place.clone()];
                        let has_new = earlier.is_empty()
                            || words::find_last(line, &words::joined(earlier)).is_none()
                                && words::holds(line, arguments);
                        words::replaced(
                            line,
                            if has_new && !saved.is_empty() { arguments } else { earlier },
                            arguments,
                        )
                    }
                };
                text.replace_range(place, &line);
            }
            if text != before {
                host.write(&path, Some(&text))?;
            }
        }
        let Some((program, flags)) = self.command.split_first() else { return Ok(()) };
        let made = || {
            String::from_iter(
                read(host, (self.results)(host)).into_iter().flatten().map(|(_, line)| line + "\n"),
            )
        };
        let before = made();
        host.run(program, flags)?;
        words::check_removed(program, [&before, &made()], earlier, arguments)
    }
}
