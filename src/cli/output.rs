//! How the commands for people print.

use std::fmt::Display;
use std::io::{ErrorKind, Write};

use clap::builder::styling::{AnsiColor, Style};
use clap::{Args, ValueEnum};
use serde::Serialize;

use super::Result;

pub const BOLD: Style = Style::new().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

#[derive(Args)]
pub struct OutputFlag {
    /// Print this format instead of text
    #[arg(short = 'o', long = "output", value_name = "FORMAT")]
    pub format: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
}

impl Format {
    pub fn render(self, value: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Json => serde_json::to_string_pretty(value)? + "\n",
            Self::Yaml => serde_saphyr::to_string(value)?,
        })
    }
}

/// Lines of text, in which users' control characters are shown rather than obeyed.
#[derive(Default)]
pub struct Page(pub String);

impl Page {
    pub fn line(&mut self, text: impl Display) {
        self.styled(Style::new(), text);
    }

    pub fn styled(&mut self, style: Style, text: impl Display) {
        self.0 += &format!("{style}{}{style:#}\n", harmless(&text.to_string()));
    }

    pub fn heading(&mut self, text: impl Display) {
        self.0 += if self.0.is_empty() { "" } else { "\n" };
        self.styled(BOLD, text);
    }
}

pub fn harmless(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().collect() } else { String::from(c) })
        .collect()
}

/// Colours reach only a terminal, and not with `NO_COLOR`. Says whether anyone still reads:
/// a reader such as `head` may leave early.
pub fn print(text: &str) -> Result<bool> {
    let mut out = anstream::stdout();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

/// Writes to standard error, which may be a closed pipe too.
pub fn complain(level: &str, message: &str) {
    _ = writeln!(std::io::stderr(), "{level}: {}", harmless(message));
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
