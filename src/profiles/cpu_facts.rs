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

    /// The CPUs of `count` whole cores, taken from each NUMA node in turn, and all the others. Without
    /// `siblings`, each of those cores gives only its first CPU.
    pub fn reserve_cores(&self, count: usize, siblings: bool) -> Result<[CpuList; 2], Error> {
        let lists = |name| {
            let all = self.1.cores.get(name).unwrap_or_default().split_whitespace();
            all.map(CpuList::parse).collect::<Result<Vec<_>, _>>().or(Err(Error::NeedsCpuFacts))
        };
        let (shared, mut nodes) = (lists("siblings")?, lists("numa")?);
        if nodes.is_empty() {
            nodes = self.packages()?.into_iter().map(|(_, cpus)| cpus).collect();
        }
        let core_of = |cpu: &u32| {
            let found = shared.iter().find(|core| core.0.contains(cpu)).cloned();
            let core = found.unwrap_or_else(|| CpuList::from_iter([*cpu]));
            (core.0.first() == Some(cpu)).then_some(core.0)
        };
        let mut cores = Vec::from_iter(
            nodes.iter().flat_map(|node| node.0.iter().filter_map(core_of).enumerate()),
        );
        if count == 0 || count >= cores.len() {
            return Err(format!("{count} of its {} cores cannot be reserved", cores.len()).into());
        }
        cores.sort();
        let threads = if siblings { usize::MAX } else { 1 };
        let reserved = CpuList::from_iter(
            cores.into_iter().take(count).flat_map(|(_, core)| core.into_iter().take(threads)),
        );
        let rest = CpuList::from_iter(nodes.into_iter().flat_map(|node| node.0)).without(&reserved);
        Ok([reserved, rest])
    }

    /// The online CPUs of each package. Where none is reported, all are in package 0.
    pub fn packages(&self) -> Result<Vec<(&str, CpuList)>, Error> {
        let packages =
            self.by_package("package").map(|(id, cpus)| Some((id, CpuList::parse(cpus).ok()?)));
        let packages: Vec<_> = packages.collect::<Option<_>>().ok_or(Error::NeedsCpuFacts)?;
        if packages.is_empty() { Ok(vec![("0", self.list("online")?)]) } else { Ok(packages) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whole_cores_are_reserved_from_each_numa_node_in_turn() {
        let mut facts = CpuFacts::new([("online", "0-7")].into_iter().collect());
        let reserve = |facts: &CpuFacts, count, siblings| {
            facts
                .reserve_cores(count, siblings)
                .ok()
                .map(|both| both.map(|cpus| cpus.packed()).join(" "))
        };
        assert_eq!(reserve(&facts, 2, true).unwrap(), "0-1 2-7");
        facts.1.cores =
            [("numa", "2-3,6-7 0-1,4-5"), ("siblings", "0,4 1,5 2,6 3,7")].into_iter().collect();
        assert_eq!(reserve(&facts, 1, true).unwrap(), "0,4 1-3,5-7");
        assert_eq!(reserve(&facts, 2, true).unwrap(), "0,2,4,6 1,3,5,7");
        assert_eq!(reserve(&facts, 2, false).unwrap(), "0,2 1,3-7");
        assert_eq!(reserve(&facts, 4, true), None);
    }
}
