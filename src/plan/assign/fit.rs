//! Keeps a node from rebooting into arguments that are wrong for it, although they fit the rest of its pool.

use std::collections::HashMap;

use crate::compact::Pairs;
use crate::model::wait::{Wait, WaitReason};
use crate::plan::arguments::{self, RolledOutBy};
use crate::plan::compile::NodeSettings;
use crate::plan::tuning::select::NodeFacts;
use crate::profiles::CpuFacts;

/// The answers of one pass. Every node that waits for its reboot asks, and most of them are alike.
#[derive(Default)]
pub struct ArgumentChecks(HashMap<Question, Option<Wait>>);

/// All that the check reads.
#[derive(PartialEq, Eq, Hash)]
struct Question {
    boot_revision: String,
    cpus: Option<CpuFacts>,
    capacity: Pairs,
    kubelet_version: String,
    is_linux: bool,
}

impl ArgumentChecks {
    /// Why the node may not boot with these settings, if their arguments do not fit it.
    pub fn wait(&mut self, settings: &NodeSettings, host: &NodeFacts) -> Option<Wait> {
        let boot = &settings.boot.spec;
        let question = Question {
            boot_revision: boot.revision.clone(),
            cpus: host.cpus.clone(),
            capacity: host.node.content.capacity.clone(),
            kubelet_version: host.node.content.kubelet_version.clone(),
            is_linux: host.node.is_linux(),
        };
        let check = || {
            let hosts = std::iter::once(host);
            let mistakes = arguments::check(&boot.kernel_arguments, hosts, RolledOutBy::Applier);
            let error = mistakes.iter().find(|mistake| mistake.is_error)?;
            Some(Wait::held(WaitReason::InvalidArguments, error.without_nodes()))
        };
        self.0.entry(question).or_insert_with(check).clone()
    }
}
