//! The kubelet's settings under a PerformanceProfile.

use serde_json::{Map, Value, json};

use super::check::{Checked, is_on};
use crate::syntax::cpu_list::CpuList;
use crate::syntax::kubelet::{amount, memory_to_reserve, overlay};

/// The profile's annotation wins over the defaults, but not over what follows from its spec.
pub fn settings(
    Checked { object, snippet, reserved, shared, topology_policy, .. }: &Checked,
) -> Map<String, Value> {
    let mut all = json!({});
    let fixed = if is_on(object, "dra-resource-management") {
        json!({"cpuManagerPolicy": "none", "topologyManagerPolicy": "none", "memoryManagerPolicy": "None"})
    } else {
        all = json!({
            "kubeReserved": {"memory": "500Mi"},
            "systemReserved": {"memory": "500Mi"},
            "evictionHard": {"memory.available": "100Mi", "nodefs.available": "10%", "imagefs.available": "15%", "nodefs.inodesFree": "5%"},
        });
        if ["restricted", "single-numa-node"].contains(topology_policy) {
            all["memoryManagerPolicy"] = "Static".into();
        }
        if *topology_policy == "single-numa-node" {
            all["cpuManagerPolicyOptions"] = json!({"full-pcpus-only": "true"});
        }
        let mut fixed = json!({"cpuManagerPolicy": "static", "cpuManagerReconcilePeriod": "5s", "topologyManagerPolicy": topology_policy});
        match object.spec.cpu.reserved_cores {
            // Each node is given its own `reservedSystemCPUs`, which the kubelet puts in place of this.
            Some(count) => fixed["kubeReserved"] = json!({"cpu": count.to_string()}),
            None => fixed["reservedSystemCPUs"] = CpuList(&reserved.0 | &shared.0).packed().into(),
        }
        fixed
    };
    [json!(snippet), fixed].iter().for_each(|later| overlay(&mut all, later));
    if let Some(bytes) = memory_to_reserve(&all)
        .filter(|_| all["memoryManagerPolicy"] == "Static" && all["reservedMemory"].is_null())
    {
        all["reservedMemory"] = json!([{"numaNode": 0, "limits": {"memory": amount(bytes)}}]);
    }
    let mut fields = all.as_object().cloned().unwrap_or_default();
    fields.retain(|field, _| !["apiVersion", "kind"].contains(&&**field));
    fields
}
