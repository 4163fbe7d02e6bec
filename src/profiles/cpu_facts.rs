//! What profiles can ask about a node: the attributes of the feature `nodesmith.cpu`.

use super::{CpuList, Error};
use crate::compact::Pairs;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CpuFacts(pub Pairs);

impl CpuFacts {
    pub fn text(&self, name: &str) -> Result<&str, Error> {
        self.0.get(name).ok_or(Error::NeedsCpuFacts)
    }

    /// `online` or `present`. A list that is empty or malformed has not really been reported.
    pub fn list(&self, name: &str) -> Result<CpuList, Error> {
        let list = CpuList::parse(self.text(name)?).ok();
        list.filter(|list| !list.0.is_empty()).ok_or(Error::NeedsCpuFacts)
    }

    /// The values of `<kind>.<package>`, by package.
    pub fn by_package<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix(kind)?.strip_prefix('.')?, value))
        })
    }

    /// The online CPUs of each package. Where none is reported, all are in package 0.
    pub fn packages(&self) -> Result<Vec<(&str, CpuList)>, Error> {
        let packages =
            self.by_package("package").map(|(id, cpus)| Some((id, CpuList::parse(cpus).ok()?)));
        let packages: Vec<_> = packages.collect::<Option<_>>().ok_or(Error::NeedsCpuFacts)?;
        if packages.is_empty() { Ok(vec![("0", self.list("online")?)]) } else { Ok(packages) }
    }
}
