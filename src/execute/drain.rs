//! Empties a node through the Eviction API. Nothing is ever forced.

use super::{Cluster, Eviction};
use crate::model::object::{name_of, namespace_of};
use crate::model::outcome::DrainProgress;
use crate::plan::drain::{is_evictable, note_eviction, would_come_back};

/// Asks once for the eviction of each pod that must leave, and notes what is left. After an error,
/// `progress` still names the pods that it named before.
pub async fn ask_once<C: Cluster>(
    cluster: &C,
    node: &str,
    progress: &mut DrainProgress,
    own_namespace: &str,
) -> Result<(), C::Error> {
    let pods = cluster.pods_on(node).await?;
    let (mut blocked, mut leaving) = (Vec::new(), Vec::new());
    for pod in &pods {
        if !is_evictable(pod, own_namespace) || would_come_back(pod, progress) {
            continue;
        }
        let name = format!("{}/{}", namespace_of(pod), name_of(pod));
        if pod.metadata.deletion_timestamp.is_some() {
            leaving.push(name);
            continue;
        }
        match cluster.evict(pod).await {
            Ok(Eviction::Accepted) => {
                note_eviction(pod, &pods, progress);
                leaving.push(name);
            }
            Ok(Eviction::Refused(reason)) => blocked.push(format!("pod {name} ({reason})")),
            Err(error) if C::is_stale(&error) => leaving.push(name),
            Err(error) => return Err(error),
        }
    }
    (progress.blocked, progress.leaving) = (blocked, leaving);
    Ok(())
}
