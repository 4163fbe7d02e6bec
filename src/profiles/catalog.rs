//! The profiles that can be chosen or included: users', and the built-in ones that they may shadow.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Error;
use super::ini::{self, Document};
use crate::digest::digest;

const BUILT_IN_TEXTS: [(&str, &str); 18] = [
    ("accelerator-performance", include_str!("builtin/accelerator-performance.conf")),
    ("aws", include_str!("builtin/aws.conf")),
    ("cpu-partitioning", include_str!("builtin/cpu-partitioning.conf")),
    ("cpu-partitioning-powersave", include_str!("builtin/cpu-partitioning-powersave.conf")),
    ("hpc-compute", include_str!("builtin/hpc-compute.conf")),
    ("intel-sst", include_str!("builtin/intel-sst.conf")),
    ("latency-performance", include_str!("builtin/latency-performance.conf")),
    ("network-latency", include_str!("builtin/network-latency.conf")),
    ("network-throughput", include_str!("builtin/network-throughput.conf")),
    ("nodesmith-isolation", include_str!("builtin/nodesmith-isolation.conf")),
    ("openshift", include_str!("builtin/openshift.conf")),
    ("openshift-control-plane", include_str!("builtin/openshift-control-plane.conf")),
    ("openshift-node", include_str!("builtin/openshift-node.conf")),
    ("realtime", include_str!("builtin/realtime.conf")),
    ("realtime-virtual-guest", include_str!("builtin/realtime-virtual-guest.conf")),
    ("realtime-virtual-host", include_str!("builtin/realtime-virtual-host.conf")),
    ("throughput-performance", include_str!("builtin/throughput-performance.conf")),
    ("virtual-guest", include_str!("builtin/virtual-guest.conf")),
];

/// The profiles that TuneD ships and that are not built in here.
const OTHER_STOCK_NAMES: &str = "atomic-guest atomic-host balanced balanced-battery default desktop \
    desktop-powersave enterprise-storage laptop-ac-powersave laptop-battery-powersave mssql \
    optimize-serial-console oracle postgresql powersave sap-hana sap-hana-kvm-guest sap-netweaver \
    server-powersave spectrumscale-ece spindown-disk virtual-host";

pub(super) fn is_stock(name: &str) -> bool {
    OTHER_STOCK_NAMES.split(' ').any(|stock| stock == name)
}

static BUILT_IN: LazyLock<BTreeMap<&str, Profile>> = LazyLock::new(|| {
    let profile = |name: &str, text| Profile {
        name: name.into(),
        document: ini::parse(name, text),
        digest: None,
    };
    BUILT_IN_TEXTS.into_iter().map(|(name, text)| (name, profile(name, text))).collect()
});

#[derive(Default)]
pub struct Catalog {
    /// Each profile, and the object that gave it first.
    users: BTreeMap<String, (Profile, String)>,
}

pub struct Profile {
    pub name: String,
    pub document: Result<Document, Error>,
    /// Of the text. Built-in profiles have none.
    pub digest: Option<String>,
}

impl Catalog {
    /// One name with two different texts is an error for whoever uses that name.
    pub fn add(&mut self, owner: &str, name: &str, text: &str) {
        let digest = Some(digest(text.trim().as_bytes()));
        match self.users.get_mut(name) {
            Some((known, _)) if known.digest == digest => {}
            Some((known, first)) => {
                let problem = format!(
                    "profile {name:?} has different texts in {first} and {owner}; rename one"
                );
                known.document = Err(problem.into());
            }
            None => {
                let profile =
                    Profile { name: name.into(), document: ini::parse(name, text), digest };
                self.users.insert(name.into(), (profile, owner.into()));
            }
        }
    }

    /// What is wrong with a user's profile before any node or include is looked at.
    pub fn mistake_in(&self, name: &str) -> Option<&Error> {
        self.users.get(name)?.0.document.as_ref().err()
    }

    /// The user's profile of this name, then the built-in one.
    pub(super) fn named(&self, name: &str) -> impl Iterator<Item = &Profile> + use<'_> {
        self.users.get(name).map(|(profile, _)| profile).into_iter().chain(BUILT_IN.get(name))
    }
}

#[cfg(test)]
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    BUILT_IN.keys().copied()
}
