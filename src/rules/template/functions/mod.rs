//! The functions that templates can call, a file for each family.

mod builtin;
mod case;
mod dicts;
mod encodings;
mod lists;
mod logic;
mod numbers;
mod paths;
mod patterns;
mod text;
mod versions;

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::LazyLock;

pub use versions::method as version_method;

use super::budget::Budget;
use super::value::Map;
use super::{Result, Value};

/// Its names, separated by spaces; how many arguments it takes; and what it does.
type Function = (&'static str, RangeInclusive<usize>, fn(&mut Call) -> Result<Value>);

const ANY: usize = usize::MAX;

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let families = [
        builtin::FUNCTIONS,
        case::FUNCTIONS,
        dicts::FUNCTIONS,
        encodings::FUNCTIONS,
        lists::FUNCTIONS,
        logic::FUNCTIONS,
        numbers::FUNCTIONS,
        paths::FUNCTIONS,
        patterns::FUNCTIONS,
        text::FUNCTIONS,
        versions::FUNCTIONS,
    ];
    let functions = families.into_iter().flatten();
    functions.flat_map(|function| function.0.split(' ').map(move |name| (name, function))).collect()
});

/// Their results would change from run to run, and labels with them, or are no use in a label.
const REFUSED: [(&str, &str); 4] = [
    (
        "clock",
        "ago date date_in_zone date_modify dateInZone dateModify duration durationRound htmlDate \
         htmlDateInZone must_date_modify mustDateModify mustToDate now toDate unixEpoch",
    ),
    ("random", "randAlpha randAlphaNum randAscii randBytes randInt randNumeric shuffle uuidv4"),
    (
        "certificate and key",
        "bcrypt buildCustomCert decryptAES derivePassword encryptAES genCA genCAWithKey \
         genPrivateKey genSelfSignedCert genSelfSignedCertWithKey genSignedCert \
         genSignedCertWithKey htpasswd",
    ),
    ("environment and network", "env expandenv getHostByName urlJoin urlParse"),
];

pub fn find(name: &str) -> Result<&'static Function> {
    BY_NAME.get(name).copied().ok_or_else(|| {
        match REFUSED.iter().find(|(_, names)| names.split(' ').any(|refused| refused == name)) {
            Some((family, _)) => {
                format!("the function {name} is refused, like all {family} functions")
            }
            None => format!("there is no function {name}"),
        }
    })
}

pub fn call(name: &str, mut call: Call) -> Result<Value> {
    let (_, arity, function) = find(name)?;
    if !arity.contains(&call.values.len()) {
        return Err(format!("it cannot take {} arguments", call.values.len()));
    }
    // These only reach into their first argument, so its size costs nothing.
    let reaches_in =
        ["len", "index", "not", "first", "last", "get", "hasKey", "set", "unset"].contains(&name);
    call.values[reaches_in.into()..].iter().try_for_each(|value| call.budget.spend_on(value))?;
    let result = function(&mut call)?;
    if reaches_in { Ok(result) } else { call.budget.spend_on(&result).map(|()| result) }
}

pub struct Call<'a> {
    pub values: &'a [Value],
    pub budget: &'a mut Budget,
    pub changed_dicts: &'a mut Vec<Rc<Map>>,
}

/// Arguments by position, typed as strictly as in Go.
impl<'a> Call<'a> {
    fn any(&self, index: usize) -> &'a Value {
        &self.values[index]
    }

    fn text(&self, index: usize) -> Result<&'a str> {
        match self.any(index) {
            Value::Text(text) => Ok(text),
            _ => self.mismatch(index, "string"),
        }
    }

    fn texts(&self, indexes: std::ops::Range<usize>) -> Result<Vec<&'a str>> {
        indexes.map(|index| self.text(index)).collect()
    }

    fn int(&self, index: usize) -> Result<i64> {
        match self.any(index) {
            Value::Int(number) => Ok(*number),
            _ => self.mismatch(index, "int"),
        }
    }

    fn count(&self, index: usize) -> Result<usize> {
        self.int(index)?.try_into().map_err(|_| format!("argument {} is negative", index + 1))
    }

    /// A count for which a negative number means "all".
    fn limit(&self, index: usize) -> Result<usize> {
        Ok(self.int(index)?.try_into().unwrap_or(usize::MAX))
    }

    fn list(&self, index: usize) -> Result<&'a [Value]> {
        match self.any(index) {
            Value::List(items) => Ok(items),
            _ => self.mismatch(index, "slice"),
        }
    }

    fn dict(&self, index: usize) -> Result<&'a Rc<Map>> {
        match self.any(index) {
            Value::Map(map) => Ok(map),
            _ => self.mismatch(index, "map"),
        }
    }

    fn mismatch<T>(&self, index: usize, wanted: &str) -> Result<T> {
        Err(format!(
            "argument {} must be of kind {wanted}, not {}",
            index + 1,
            self.any(index).kind()
        ))
    }
}

/// The result of a function that cannot fail once it has its arguments.
fn ok(value: impl Into<Value>) -> Result<Value> {
    Ok(value.into())
}

#[cfg(test)]
pub fn names() -> Vec<&'static str> {
    Vec::from_iter(BY_NAME.keys().copied().collect::<std::collections::BTreeSet<_>>())
}
