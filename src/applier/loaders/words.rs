//! The characters that need no quoting in any boot loader.

pub const PLAIN_MARKS: &str = "_-.,:=/+@";

pub fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || PLAIN_MARKS.contains(c))
}
