//! The profiles that can be chosen or included: users', and the built-in ones that they may shadow.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Error;
use super::ini::{self, Document};
use crate::digest::digest;

macro_rules! built_in {
    ($($name:literal)+) => { [$(($name, include_str!(concat!("builtin/", $name, ".conf")))),+] };
}

const BUILT_IN_TEXTS: [(&str, &str); 24] = built_in!(
    "accelerator-performance" "aws" "balanced" "cpu-partitioning"
    "cpu-partitioning-powersave" "hpc-compute" "intel-sst" "latency-performance"
    "network-latency" "network-throughput" "nodesmith-isolation" "openshift"
    "openshift-control-plane" "openshift-control-plane-es" "openshift-node" "openshift-node-es"
    "optimize-serial-console" "powersave" "realtime" "realtime-virtual-guest"
    "realtime-virtual-host" "throughput-performance" "virtual-guest" "virtual-host"
);

/// The profiles that TuneD ships and that are not built in here.
const OTHER_STOCK_NAMES: &str = "atomic-guest atomic-host balanced-battery default desktop \
    desktop-powersave enterprise-storage laptop-ac-powersave laptop-battery-powersave mssql oracle \
    postgresql sap-hana sap-hana-kvm-guest sap-netweaver server-powersave spectrumscale-ece spindown-disk";

/// Whether a built-in profile may include a profile of this name, without any user's profile naming it.
pub fn is_stock_name(name: &str) -> bool {
    name.starts_with("provider-") || BUILT_IN_TEXTS.iter().any(|(built_in, _)| *built_in == name)
}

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

#[derive(Default, PartialEq)]
pub struct Catalog {
    /// Each profile, and the object that gave it first.
    users: BTreeMap<String, (Profile, String)>,
}

#[derive(PartialEq)]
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
