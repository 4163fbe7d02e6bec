//! Adds up the HostConfigs that select one node, key by key.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;

use super::{Key, Wish, Wishes};
use crate::api::SourceName;

/// A setting that the node gets.
#[derive(Clone, Copy, PartialEq)]
pub struct Granted<'a> {
    pub key: &'a Key,
    pub wish: &'a Wish,
    pub owner: &'a SourceName,
}

/// Two objects of one priority differ on a setting, and none above them has it.
pub struct Clash<'a> {
    pub key: &'a Key,
    pub objects: [&'a SourceName; 2],
}

/// `all` is sorted by name, and so is the result: a change of priority alone moves no argument.
pub fn merge<'a>(all: &[(&'a SourceName, &'a Wishes)]) -> (Vec<Granted<'a>>, Vec<Clash<'a>>) {
    let mut by_priority = all.to_vec();
    by_priority.sort_by_key(|(_, wishes)| Reverse(wishes.priority));
    let (mut winners, mut clashes) = (HashMap::new(), Vec::new());
    for (owner, wishes) in by_priority {
        for (key, wish) in &wishes.all {
            let (first, priority, theirs) =
                *winners.entry(key).or_insert((owner, wishes.priority, wish));
            if priority == wishes.priority && theirs != wish {
                clashes.push(Clash { key, objects: [first, owner] });
            }
        }
    }
    let each = all.iter().flat_map(|(owner, wishes)| {
        wishes.all.iter().map(|(key, wish)| Granted { key, wish, owner })
    });
    (each.filter(|granted| winners[granted.key].0 == granted.owner).collect(), clashes)
}

impl fmt::Display for Clash<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self { key, objects: [first, second] } = self;
        write!(
            out,
            "{first} and {second} set {key} differently; leave it to one of them, or give one a higher priority"
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::api::SourceKind;
    use crate::testing::decode;

    fn outcome(specs: [Value; 3]) -> (Vec<String>, Vec<String>) {
        let names = ["a", "b", "c"]
            .map(|name| SourceName { kind: SourceKind::HostConfig, name: name.into() });
        let wishes = specs.map(|mut spec| {
            spec["nodeSelector"] = json!({});
            Wishes::of(&decode(spec), |_, _| ()).unwrap()
        });
        let (granted, clashes) = merge(&Vec::from_iter(names.iter().zip(&wishes)));
        let granted = granted.iter().map(|one| format!("{} of {}", one.key, one.owner.name));
        (granted.collect(), clashes.iter().map(|one| one.key.to_string()).collect())
    }

    #[test]
    fn spellings_of_one_setting_clash_and_repeatable_ones_add_up() {
        let first = json!({"kernelArguments": ["console=tty0 hugepagesz=1G hugepages=2", "iommu=pt"], "sysctls": {"vm.swappiness": 1},
            "modules": {"load": ["vfio-pci"]}, "kubelet": {"evictionHard": {"memory.available": "1Gi"}}});
        let same = json!({"kernelArguments": ["console=ttyS0", "iommu=pt"], "sysctls": {"vm/swappiness": "1"},
            "hugePages": [{"size": "1Gi", "amount": "2Gi"}], "kubelet": {"evictionHard": {"nodefs.available": "5%"}}});
        let (granted, clashes) = outcome([first.clone(), same, json!({})]);
        assert_eq!((granted.len(), clashes), (8, vec![]));

        let other = json!({"hugePages": [{"size": "1Gi", "amount": "9%"}], "sysctls": {"vm/swappiness": 2}, "modules": {"blacklist": ["vfio_pci"]}});
        assert_eq!(
            outcome([first, other, json!({})]).1,
            ["huge pages of 1Gi", "sysctl vm.swappiness", "module vfio_pci"]
        );
    }

    #[test]
    fn a_higher_priority_settles_a_clash_below_it() {
        let specs = [(0, 1), (0, 2), (1, 3)]
            .map(|(priority, value)| json!({"priority": priority, "sysctls": {"a.b": value}}));
        assert_eq!(outcome(specs), (vec!["sysctl a.b of c".into()], vec![]));
    }
}
