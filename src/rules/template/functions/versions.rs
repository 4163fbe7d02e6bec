//! Semantic versions and sprig's constraints on them.

use std::cmp::Ordering;
use std::rc::Rc;

use super::super::value::Version;
use super::{Function, Result, Value, ok};
use crate::syntax::version;

pub const FUNCTIONS: &[Function] = &[
    ("semver", 1..=1, |call| {
        let original = call.text(0)?.to_owned();
        Ok(Value::Version(Rc::new(Version { parsed: parse(&original)?, original })))
    }),
    ("semverCompare", 2..=2, |call| {
        let (constraint, version) = (call.text(0)?, parse(call.text(1)?)?);
        let alternatives: Option<Vec<_>> = constraint.split("||").map(parse_all_of).collect();
        let alternatives = alternatives.ok_or("the constraint is malformed")?;
        ok(alternatives.iter().any(|bounds| {
            // A pre-release fits only a constraint that mentions one.
            (version.pre.is_empty() || bounds.iter().any(|bound| !bound.base.pre.is_empty()))
                && bounds.iter().all(|bound| bound.admits(&version))
        }))
    }),
];

pub fn method(version: &Version, name: &str, arguments: &[Value]) -> Result<Value> {
    let own = &version.parsed;
    match (name, arguments) {
        ("Major", []) => Ok(Value::Int64(own.major as i64)),
        ("Minor", []) => Ok(Value::Int64(own.minor as i64)),
        ("Patch", []) => Ok(Value::Int64(own.patch as i64)),
        ("Prerelease", []) => ok(own.pre.as_str()),
        ("Metadata", []) => ok(own.build.as_str()),
        ("Original", []) => ok(&*version.original),
        ("String", []) => ok(own.to_string()),
        ("IncMajor", []) => released([own.major.saturating_add(1), 0, 0]),
        ("IncMinor", []) => released([own.major, own.minor.saturating_add(1), 0]),
        ("IncPatch", []) => {
            released([own.major, own.minor, own.patch.saturating_add(own.pre.is_empty().into())])
        }
        (_, [Value::Version(other)]) => match (name, own.cmp_precedence(&other.parsed)) {
            ("Compare", order) => Ok(Value::Int(order as i64)),
            ("Equal", order) => ok(order.is_eq()),
            ("LessThan", order) => ok(order.is_lt()),
            ("LessThanEqual", order) => ok(order.is_le()),
            ("GreaterThan", order) => ok(order.is_gt()),
            ("GreaterThanEqual", order) => ok(order.is_ge()),
            _ => Err(format!("a version has no comparison {name}")),
        },
        _ => Err(format!("a version has no method {name} for these arguments")),
    }
}

fn released([major, minor, patch]: [u64; 3]) -> Result<Value> {
    let parsed = semver::Version::new(major, minor, patch);
    Ok(Value::Version(Rc::new(Version { original: parsed.to_string(), parsed })))
}

fn parse(text: &str) -> Result<semver::Version> {
    version::parse(text).ok_or_else(|| format!("{text:?} is not a semantic version"))
}

struct Bound {
    operator: String,
    base: semver::Version,
    /// How many of the three numbers were given, rather than left out or written as `x`.
    given: usize,
}

/// Bounds separated by commas or spaces, where `a - b` is a closed range.
fn parse_all_of(text: &str) -> Option<Vec<Bound>> {
    let mut words = text.split([' ', '\t', ',']).filter(|word| !word.is_empty());
    let mut bounds = Vec::<Bound>::new();
    while let Some(word) = words.next() {
        let (mut operator, mut rest) =
            word.split_at(word.find(|c| !"=!<>~^".contains(c)).unwrap_or(word.len()));
        if word == "-" {
            bounds.last_mut()?.operator = ">=".into();
            (operator, rest) = ("<=", "");
        }
        bounds.push(Bound::new(operator, if rest.is_empty() { words.next()? } else { rest })?);
    }
    (!bounds.is_empty()).then_some(bounds)
}

impl Bound {
    fn new(operator: &str, text: &str) -> Option<Self> {
        let (numbers, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
        let numbers = numbers.strip_prefix('v').unwrap_or(numbers).split('.');
        let given: Vec<_> =
            numbers.take_while(|number| !matches!(*number, "x" | "X" | "*")).collect();
        let numbers = if given.is_empty() { "0".to_owned() } else { given.join(".") };
        let known = ["", "=", "!=", ">", "<", ">=", "=>", "<=", "=<", "~", "~>", "^"];
        let base = version::parse(&(numbers + suffix)).filter(|_| known.contains(&operator))?;
        Some(Self { operator: operator.to_owned(), base, given: given.len() })
    }

    fn admits(&self, version: &semver::Version) -> bool {
        let numbers = |version: &semver::Version| [version.major, version.minor, version.patch];
        let (own, base) = (numbers(version), numbers(&self.base));
        let exact = version.cmp_precedence(&self.base);
        let agrees_on = |count: usize| exact.is_ge() && own[..count] == base[..count];
        // `1.2` stands for every `1.2.x`.
        let loose: Ordering =
            if self.given == 3 { exact } else { own[..self.given].cmp(&base[..self.given]) };
        match self.operator.as_str() {
            "!=" => loose.is_ne(),
            ">" => loose.is_gt(),
            "<" => exact.is_lt(),
            ">=" | "=>" => exact.is_ge(),
            "<=" | "=<" => loose.is_le(),
            "~" | "~>" if self.given == 3 && base == [0; 3] => exact.is_ge(),
            "~" | "~>" => agrees_on(self.given.min(2)),
            "^" => {
                let first_nonzero = base.iter().position(|number| *number > 0);
                agrees_on(first_nonzero.map_or(self.given, |index| index + 1))
            }
            _ => exact.is_ge() && loose.is_eq(),
        }
    }
}
