//! Replaces `${variable}`, then `${f:function:argument}` from the inside out.

use std::collections::HashMap;

use super::functions::Functions;
use super::{CpuFacts, Error};

const MAX_VALUE_BYTES: usize = 64 * 1024;
const MAX_TOTAL_BYTES: usize = 4 * 1024 * 1024;
const MAX_CALLS: usize = 1000;
/// A step is about the work of copying one byte.
pub const MAX_STEPS: usize = 12_000_000;
/// Most functions go through every CPU that there could be.
const STEPS_IN_A_CALL: usize = 4000;

pub struct Expander<'a> {
    variables: HashMap<String, String>,
    functions: Functions<'a>,
    bytes_made: usize,
    calls_made: usize,
    other_steps: usize,
    /// Whether only unknown names are looked for, so that other failures of a function do not count.
    is_lint: bool,
}

impl<'a> Expander<'a> {
    pub fn new(cpus: Option<&'a CpuFacts>, provider: &'a str) -> Self {
        Self {
            variables: HashMap::new(),
            functions: Functions::new(cpus, provider),
            bytes_made: 0,
            calls_made: 0,
            other_steps: 0,
            is_lint: false,
        }
    }

    pub fn for_lint(made_up: &'a CpuFacts) -> Self {
        Self { is_lint: true, ..Self::new(Some(made_up), "") }
    }

    pub fn fits(&mut self, key: &str, regex: &str) -> Result<bool, Error> {
        let regex = self.expand(regex)?;
        self.functions.fits(key, &regex)
    }

    pub fn reserved_cpus(&self) -> Option<String> {
        self.functions.reserved.borrow().clone()
    }

    pub fn steps(&self) -> usize {
        self.bytes_made
            + self.calls_made * STEPS_IN_A_CALL
            + self.functions.steps()
            + self.other_steps
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), Error> {
        self.other_steps += steps;
        match self.steps() {
            ..=MAX_STEPS => Ok(()),
            _ => Err(format!("the profile is over the limit of {MAX_STEPS} steps").into()),
        }
    }

    pub fn define(&mut self, name: &str, value: &str) -> Result<(), Error> {
        if name == "include" {
            return Err(
                "include in [variables] reads a file on the host; set its variables here instead"
                    .into(),
            );
        }
        let value = self.expand(value)?;
        self.variables.insert(name.to_owned(), value);
        Ok(())
    }

    /// An unknown variable stays as it is, since a later pass may know it.
    pub fn expand(&mut self, text: &str) -> Result<String, Error> {
        let substituted = self.substitute(text)?;
        self.call_functions(&substituted)
    }

    fn substitute(&mut self, text: &str) -> Result<String, Error> {
        let mut pieces = text.split("${");
        let mut out = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let reference = piece.split_once('}').filter(|(name, _)| is_name(name));
            let escaped = reference.is_some() && out.ends_with('\\');
            out.truncate(out.len() - usize::from(escaped));
            match reference.and_then(|(name, rest)| Some((self.variables.get(name)?, rest))) {
                Some((value, rest)) if !escaped => out.extend([value, rest]),
                _ => out.extend(["${", piece]),
            }
            check_size(&out)?;
        }
        self.count(&out).map(|()| out)
    }

    fn call_functions(&mut self, text: &str) -> Result<String, Error> {
        let (mut out, mut starts) = (String::new(), Vec::new());
        for c in text.chars() {
            if c == '{' && out.ends_with('$') {
                starts.push(out.len() - 1);
            }
            let start = if c == '}' { starts.pop() } else { None };
            match start.filter(|at| out[*at..].starts_with("${f:") && !out[..*at].ends_with('\\')) {
                Some(start) => {
                    let result = self.call(&out.split_off(start)["${f:".len()..])?;
                    out += &result;
                }
                None => out.push(c),
            }
            check_size(&out)?;
        }
        Ok(out)
    }

    fn call(&mut self, written: &str) -> Result<String, Error> {
        self.calls_made += 1;
        if self.calls_made > MAX_CALLS {
            return Err(
                format!("the profile is over the limit of {MAX_CALLS} function calls").into()
            );
        }
        self.spend(written.len())?;
        let mut parts = Vec::<String>::new();
        for part in written.split(':') {
            match parts.last_mut().filter(|last| last.ends_with('\\')) {
                Some(last) => last.replace_range(last.len() - 1.., &format!(":{part}")),
                None => parts.push(part.to_owned()),
            }
        }
        if parts[0] == "check_net_queue_count" {
            // TuneD counts the CPUs that it may run on itself.
            parts.push(self.variables.get("isolated_cores").cloned().unwrap_or_default());
        }

        let arguments: Vec<_> = parts[1..].iter().map(String::as_str).collect();
        let result = match self.functions.call(&parts[0], &arguments) {
            Err(Error::Invalid(mistake)) if self.is_lint && !mistake.is_unknown_name => {
                // An unknown variable among the arguments stays in sight.
                arguments.into_iter().find(|one| one.contains("${")).unwrap_or("0").to_owned()
            }
            result => result?,
        };
        self.count(&result).map(|()| result)
    }

    fn count(&mut self, made: &str) -> Result<(), Error> {
        self.bytes_made += made.len();
        if self.bytes_made > MAX_TOTAL_BYTES {
            return Err(
                format!("the profile expands past the limit of {MAX_TOTAL_BYTES} bytes").into()
            );
        }
        Ok(())
    }
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_')
}

fn check_size(value: &str) -> Result<(), Error> {
    if value.len() > MAX_VALUE_BYTES {
        return Err(format!("a value expands past the limit of {MAX_VALUE_BYTES} bytes").into());
    }
    Ok(())
}
