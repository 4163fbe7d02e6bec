//! What profiles can ask about a node.

use super::{CpuList, Error};
use crate::compact::Pairs;

/// The attributes of the feature `nodesmith.cpu`, which can be pinned, and what else the agent reports.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CpuFacts(pub Pairs, pub Platform);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Platform {
    /// The feature `kernel.version`.
    pub kernel: Pairs,
    /// The feature `cpu.model`.
    pub model: Pairs,
    /// The feature `nodesmith.cores`.
    pub cores: Pairs,
    pub is_virtual: bool,
}

impl CpuFacts {
    pub fn new(cpus: Pairs) -> Self {
        Self(cpus, Platform::default())
    }

    /// As `uname -r`.
    pub fn kernel(&self) -> Result<&str, Error> {
        self.1.kernel.get("full").ok_or(Error::NeedsCpuFacts)
    }

    /// What `uname_regex` is matched against. The host's name and the kernel's build are left out.
    pub fn uname(&self) -> Result<String, Error> {
        let machine = self.text("architecture")?;
        Ok(format!("Linux host {} # {machine} {machine}", self.kernel()?))
    }

    /// The lines of `/proc/cpuinfo` that are reported.
    pub fn cpuinfo(&self) -> Result<String, Error> {
        self.text("architecture")?;
        let lines = [
            ("vendor_id", self.0.get("vendor")),
            ("cpu family", self.1.model.get("family")),
            ("model\t", self.1.model.get("id")),
            ("model name", self.0.get("model_name")),
            ("CPU implementer", self.0.get("implementer")),
            ("CPU part", self.0.get("part")),
        ];
        Ok(lines
            .iter()
            .filter_map(|(name, value)| Some(format!("{name}\t: {}\n", (*value)?)))
            .collect())
    }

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
