//! How kernel arguments choose a cgroup version.

use super::views::NodeView;
use crate::api::CgroupMode;
use crate::syntax::cmdline::without_quotes;
use crate::syntax::version;

/// From this release on, the kubelet refuses to start on cgroup v1.
const FIRST_WITHOUT_V1: [u64; 3] = [1, 35, 0];

pub fn kubelet_runs_on_v1(node: &NodeView) -> bool {
    version::release(&node.content.kubelet_version).is_none_or(|release| release < FIRST_WITHOUT_V1)
}

/// The arguments that choose a cgroup version, spelt as on OpenShift.
pub fn arguments_for(mode: CgroupMode) -> Option<[&'static str; 2]> {
    match mode {
        CgroupMode::V1 => Some([
            "systemd.unified_cgroup_hierarchy=0",
            "systemd.legacy_systemd_cgroup_controller=1",
        ]),
        CgroupMode::V2 => Some(["systemd.unified_cgroup_hierarchy=1", r#"cgroup_no_v1="all""#]),
        CgroupMode::Unset => None,
    }
}

/// The cgroup version that the last such pair of arguments chooses, and the other arguments.
pub fn take_mode(arguments: &[String]) -> (CgroupMode, Vec<String>) {
    let (mut mode, mut rest) = (CgroupMode::Unset, Vec::<String>::new());
    for argument in arguments {
        rest.push(argument.clone());
        // Each pair ends in such an argument, so the others need no closer look.
        if !without_quotes(argument).contains("cgroup") {
            continue;
        }
        for known in [CgroupMode::V1, CgroupMode::V2] {
            let pair = arguments_for(known).unwrap_or_default().map(without_quotes);
            if rest.last_chunk().is_some_and(|[a, b]| [a, b].map(|one| without_quotes(one)) == pair)
            {
                rest.truncate(rest.len() - 2);
                mode = known;
            }
        }
    }
    (mode, rest)
}
