//! Go's regular expressions, rewritten for the `regex` crate where the two dialects differ.

use std::fmt::Write;

use regex::{Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

const MAX_PATTERN_BYTES: usize = 16 * 1024;
const MAX_COMPILED_BYTES: usize = 2 * 1024 * 1024;
const SIZES: [usize; 4] = [8 << 10, 32 << 10, 256 << 10, MAX_COMPILED_BYTES];
/// Go's limit, which applies to the product of nested repeats.
const MAX_REPEAT: u32 = 1000;

#[rustfmt::skip]
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// A compiled pattern, and what it costs.
pub struct Measured {
    pub regex: Result<Regex, String>,
    /// The smallest of [`SIZES`] that it fits. Compiling takes time in proportion.
    pub bytes: usize,
    /// The characters and classes in it, with repeats written out.
    width: usize,
}

impl Measured {
    /// At worst, a search follows every place in the pattern for each byte of the text.
    pub fn steps_to_search(&self, text: &str) -> usize {
        text.len().saturating_mul(1 + self.width / 8)
    }
}

/// Bounds the memory that a whole object's patterns take.
#[derive(Default)]
pub struct Allowance {
    used: usize,
}

impl Allowance {
    const TOTAL_BYTES: usize = 32 * 1024 * 1024;

    pub fn compile(&mut self, pattern: &str) -> Result<Measured, String> {
        if self.used >= Self::TOTAL_BYTES {
            return Err(format!(
                "the object's patterns are over the limit of {} compiled bytes",
                Self::TOTAL_BYTES
            ));
        }
        let measured = measure(pattern);
        self.used += measured.bytes;
        measured.regex.as_ref().map_err(Clone::clone)?;
        Ok(measured)
    }
}

pub fn compile(pattern: &str) -> Result<Regex, String> {
    measure(pattern).regex
}

pub fn measure(pattern: &str) -> Measured {
    let refuse = |bytes, reason: &str| {
        let problem = format!("pattern {:?}: {reason}", crate::message::shorten(pattern, 80));
        Measured { regex: Err(problem), bytes, width: 0 }
    };
    if pattern.len() > MAX_PATTERN_BYTES {
        return refuse(SIZES[0], &format!("it is over the limit of {MAX_PATTERN_BYTES} bytes"));
    }
    let translated = match (Translator { rest: pattern, out: String::new() }).run() {
        Ok(translated) => translated,
        Err(reason) => return refuse(SIZES[0], &reason),
    };
    // The crate does not tell a pattern's size, only whether it is within a limit.
    let build = |bytes| {
        (bytes, RegexBuilder::new(&translated).size_limit(bytes).dfa_size_limit(2 * bytes).build())
    };
    let smaller = SIZES
        .into_iter()
        .filter(|bytes| *bytes >= 4 * pattern.len() && *bytes < MAX_COMPILED_BYTES);
    let fitting = smaller
        .map(build)
        .find(|(_, built)| !matches!(built, Err(regex::Error::CompiledTooBig(_))));
    match fitting.unwrap_or_else(|| build(MAX_COMPILED_BYTES)) {
        (bytes, Ok(regex)) => {
            let width = regex_syntax::parse(&translated).map_or(0, |tree| width(&tree));
            Measured { regex: Ok(regex), bytes, width }
        }
        // A syntax error draws the translated pattern; its last line is the reason.
        (bytes, Err(error)) => refuse(
            bytes,
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "),
        ),
    }
}

fn width(tree: &Hir) -> usize {
    let inner = tree.kind().subs().iter().map(width).fold(0, usize::saturating_add);
    match tree.kind() {
        HirKind::Literal(literal) => literal.0.len(),
        HirKind::Repetition(repeat) => {
            inner.saturating_mul(repeat.max.unwrap_or(repeat.min).max(1) as usize)
        }
        _ => inner.max(1),
    }
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl Translator<'_> {
    fn run(mut self) -> Result<String, String> {
        // The highest repeat count within the last item, and within each open group.
        let (mut item, mut groups) = (1, vec![1]);
        let mut after_repeat = false;
        while !self.rest.is_empty() {
            let repeat = self.repeat();
            if repeat.is_some() && after_repeat {
                return Err("a repeat of a repeat needs parentheses".into());
            }
            after_repeat = repeat.is_some();
            item = match repeat {
                Some(count) => count.max(1).saturating_mul(item),
                None if self.take("(") => self.open_group().map(|()| groups.push(1)).and(Ok(1))?,
                None if self.take(")") => {
                    self.out.push(')');
                    groups.pop().unwrap_or(1)
                }
                None => self.atom().and(Ok(1))?,
            };
            if item > MAX_REPEAT {
                return Err(format!("it repeats more than {MAX_REPEAT} times"));
            }
            if let Some(group) = groups.last_mut() {
                *group = item.max(*group);
            }
        }
        Ok(self.out)
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn next(&mut self) -> Result<char, String> {
        let next = self.rest.chars().next().ok_or("it ends too early")?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn copy(&mut self, length: usize) {
        let (copied, rest) = self.rest.split_at(length);
        self.out += copied;
        self.rest = rest;
    }

    fn literal(&mut self, c: char) {
        let _ = write!(self.out, r"\x{{{:x}}}", u32::from(c));
    }

    /// Copies a repeat operator and gives its count. Braces in any other form are plain text.
    fn repeat(&mut self) -> Option<u32> {
        let count = |digits: &str| {
            let plain = digits.bytes().all(|digit| digit.is_ascii_digit())
                && (digits == "0" || !digits.is_empty() && !digits.starts_with('0'));
            plain.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let (length, count) = if self.rest.starts_with(['*', '+', '?']) {
            (1, 1)
        } else {
            let (bounds, _) = self.rest.strip_prefix('{')?.split_once('}')?;
            let highest = match bounds.split_once(',').unwrap_or((bounds, "")) {
                (low, "") => count(low)?,
                (low, high) => count(low)?.max(count(high)?),
            };
            (bounds.len() + 2, highest)
        };
        self.copy(length + usize::from(self.rest[length..].starts_with('?')));
        Some(count)
    }

    fn open_group(&mut self) -> Result<(), String> {
        self.out.push('(');
        let Some(options) = self.rest.strip_prefix('?') else { return Ok(()) };
        let end = if options.starts_with("P<") || options.starts_with('<') {
            options.find('>').map(|end| end + 1)
        } else {
            let end = options.find(|c| !"imsU-".contains(c));
            end.filter(|end| options[*end..].starts_with([':', ')']))
        };
        self.copy(
            1 + end.ok_or("look-around, and flags other than i, m, s and U, are not supported")?,
        );
        if self.take(":") {
            self.out.push(':');
        }
        Ok(())
    }

    fn atom(&mut self) -> Result<(), String> {
        if self.take("[") {
            self.class()?;
        } else if self.take(r"\Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            quoted.chars().for_each(|c| self.literal(c));
        } else if self.take(r"\b") {
            self.out += r"(?-u:\b)";
        } else if self.take(r"\B") {
            self.out += r"(?-u:\B)";
        } else if self.rest.starts_with(r"\A") || self.rest.starts_with(r"\z") {
            self.copy(2);
        } else if self.rest.starts_with(['^', '$', '.', '|']) {
            self.copy(1);
        } else if !self.named_class()? {
            let c = self.character()?;
            self.literal(c);
        }
        Ok(())
    }

    /// Go's classes do not nest and have no set operators, so each member is written as a literal.
    fn class(&mut self) -> Result<(), String> {
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out += opening;
        let mut first = true;
        while std::mem::take(&mut first) || !self.take("]") {
            if let Some((name, _)) = self.rest.strip_prefix("[:").and_then(|r| r.split_once(":]")) {
                if !POSIX_CLASSES.contains(&name.strip_prefix('^').unwrap_or(name)) {
                    return Err(format!("there is no class [:{name}:]"));
                }
                self.copy(name.len() + 4);
            } else if !self.named_class()? {
                let low = self.character()?;
                self.literal(low);
                if !self.rest.starts_with("-]") && self.take("-") {
                    let high = self.character()?;
                    self.out.push('-');
                    self.literal(high);
                }
            }
        }
        self.out.push(']');
        Ok(())
    }

    /// `\d`, `\s` and `\w`, which are ASCII in Go, and `\p`.
    fn named_class(&mut self) -> Result<bool, String> {
        let letter = self.rest.strip_prefix('\\').and_then(|rest| rest.chars().next());
        let Some(letter) = letter.filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(false);
        };
        self.rest = &self.rest[2..];
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ if self.take("{") => {
                negated ^= self.take("^");
                format!(r"\p{{{}}}", self.until_brace()?)
            }
            _ => format!(r"\p{}", self.next()?),
        };
        let _ = write!(self.out, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    fn until_brace(&mut self) -> Result<String, String> {
        let (inside, rest) = self.rest.split_once('}').ok_or("a '{' is not closed")?;
        self.rest = rest;
        Ok(inside.to_owned())
    }

    /// One character, plain or escaped.
    fn character(&mut self) -> Result<char, String> {
        if !self.take("\\") {
            return self.next();
        }
        let escaped = self.next()?;
        let more_octal =
            self.rest.bytes().take(2).take_while(|c| (b'0'..=b'7').contains(c)).count();
        let code = |digits: &str, radix| {
            u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
        };
        let code = match escaped {
            // A lone digit other than 0 would be a back-reference.
            '0'..='7' if escaped == '0' || more_octal > 0 => {
                let (digits, rest) = self.rest.split_at(more_octal);
                self.rest = rest;
                code(&format!("{escaped}{digits}"), 8)
            }
            'x' if self.take("{") => code(&self.until_brace()?, 16),
            'x' => code(&String::from_iter([self.next()?, self.next()?]), 16),
            c if c.is_ascii() && !c.is_ascii_alphanumeric() => Some(c.into()),
            // These letters stand for the control characters from 7 on.
            c => "a-tnvfr".find(c).map(|index| 7 + index as u32),
        };
        code.and_then(char::from_u32).ok_or_else(|| format!("the escape \\{escaped} is not valid"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn fuzzed_patterns_compile_or_say_why_not() {
        let samples = [
            r"^(?i)[[:alpha:]\d-]+\b\Qa.b\E$",
            r"(?P<n>\pL{2,3}|\x{41}\101)*?\z",
            r"[^\]\\a-z]{0}(?s:.)",
        ];
        crate::testing::fuzz(
            &samples,
            r"( ) [ ] { } (? [: :] \p{ \Q \E \x | * , && --",
            |pattern| match compile(pattern) {
                Ok(regex) => regex.is_match("a1 é\n").to_string(),
                Err(problem) => {
                    assert!(
                        problem.starts_with("pattern \"") && !problem.ends_with(": "),
                        "{problem}"
                    );
                    problem
                }
            },
        );
    }

    #[test]
    fn matches_as_go_does() {
        for (pattern, text, expected) in [
            (r"^\d$", "٣", false),
            (r"^\w\b", "aé", true),
            (r"^[\w-.]+$", "a-b.c", true),
            (r"^[^\d\s]$", "x", true),
            ("^[a&&b]$", "&", true),
            ("^[]a]$", "]", true),
            ("^a{,2}$", "a{,2}", true),
            ("^a{2}?$", "aa", true),
            (r"^\Qa.b\E+$", "a.bb", true),
            (r"\101\t\x42", "A\tB", true),
            (r"(?i)^(?:r)(?P<n>\pL)\p{^Greek}$", "Réx", true),
        ] {
            assert_eq!(compile(pattern).unwrap().is_match(text), expected, "{pattern}");
        }
    }

    #[test]
    fn refuses_what_go_refuses_and_what_is_too_big() {
        let long = "a".repeat(MAX_PATTERN_BYTES + 1);
        for pattern in [
            "(",
            ")",
            "[a",
            "a**",
            "*",
            r"\1",
            r"\Z",
            r"\u0041",
            "(?x)a",
            "(?=a)",
            "[[:nope:]]",
            "a{1001}",
            "(a{100}){11}",
            r"\pL{1000}",
            &long,
        ] {
            assert!(compile(pattern).is_err(), "{pattern}");
        }
    }

    #[test]
    fn an_allowance_takes_many_small_patterns_but_few_large_ones() {
        for (pattern, expected) in [("^R7[0-9]+$", 4096), (r"\pL{2}", 128), (r"\pL{35}", 16)] {
            let mut allowance = Allowance::default();
            assert_eq!(
                (0..5000).take_while(|_| allowance.compile(pattern).is_ok()).count(),
                expected
            );
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn any_text_compiles_or_gives_one_line(pattern in r"[a-cé\\\[\](){}^$*+?|:,.QEpx0-2<>-]{0,12}") {
            prop_assert!(compile(&pattern).err().is_none_or(|error| !error.contains('\n')));
        }
    }
}
