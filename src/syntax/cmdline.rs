//! The kernel's command line.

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

/// Why a line that a user has written cannot go to the kernel.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("a double quote is not closed, and would swallow the arguments after it")]
    OpenQuote,
    #[error("the kernel arguments are over the limit of {MAX_BYTES} bytes")]
    TooLong,
}

/// Splits a line that a user has written.
pub fn parse(line: &str) -> Result<Vec<String>, Error> {
    let arguments = split(line);
    if line.matches('"').count() % 2 == 1 {
        Err(Error::OpenQuote)
    } else if length(&arguments) > MAX_BYTES {
        Err(Error::TooLong)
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

/// As the kernel reads it.
pub fn without_quotes(argument: &str) -> String {
    argument.replace('"', "")
}
