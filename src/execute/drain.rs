//! Empties a node through the Eviction API. Nothing is ever forced.

use k8s_openapi::jiff::Timestamp;

use super::{Cluster, Eviction};
use crate::model::object::{name_of, namespace_of};
use crate::model::outcome::{Drain, DrainProgress};
use crate::model::views::Workload;
use crate::model::world::Settings;
use crate::plan::drain::{is_evictable, is_stuck, note_eviction, would_come_back};

/// Asks once for the eviction of each pod that must leave, and notes what is left. After an error,
/// `progress` still names the pods that it named before.
pub async fn ask_once<C: Cluster>(
    cluster: &C,
    Drain { node, patience, is_repair, .. }: &Drain,
    progress: &mut DrainProgress,
    settings: &Settings,
    now: Timestamp,
) -> Result<(), C::Error> {
    let pods = cluster.pods_on(node).await?;
    let (mut blocked, mut leaving) = (Vec::new(), Vec::new());
    // Without its kubelet, a pod never ends by itself and is never seen to go.
    let is_lost = |pod: &Workload| *is_repair && is_stuck(pod, now);
    let must_leave = |pod: &&Workload| {
        is_evictable(pod, &settings.namespace) && !would_come_back(pod, progress) && !is_lost(pod)
    };
    let full_name = |pod: &Workload| format!("{}/{}", namespace_of(pod), name_of(pod));
    let evictable = Vec::from_iter(pods.iter().filter(must_leave));
    let awaited = evictable
        .iter()
        .filter(|pod| !is_repair && patience.waits_for(&pod.labels, pod.kept_until, now));
    progress.awaited = awaited.map(|pod| full_name(pod)).collect();
    // The other pods stay too, since the wait may take days or be given up.
    if !progress.awaited.is_empty() {
        (progress.blocked, progress.leaving, progress.empty_since) = Default::default();
        return Ok(());
    }
    // Pods that left a node which then stays would have been disturbed for nothing.
    progress.has_begun |= evictable.iter().any(|pod| pod.metadata.deletion_timestamp.is_some());
    if !progress.has_begun && evictable.len() > 1 {
        for pod in &evictable {
            match cluster.evict(pod, true).await {
                Ok(Eviction::Refused(reason)) => {
                    blocked.push(format!("pod {} ({reason})", full_name(pod)))
                }
                Err(error) if !C::is_stale(&error) => return Err(error),
                _ => {}
            }
        }
        if !blocked.is_empty() {
            (progress.blocked, progress.leaving, progress.empty_since) = (blocked, leaving, None);
            return Ok(());
        }
    }
    for pod in evictable {
        let name = full_name(pod);
        if pod.metadata.deletion_timestamp.is_some() {
            match is_stuck(pod, now) {
                true => blocked.push(format!(
                    "pod {name} (it should have ended; look at its finalizers and its kubelet)"
                )),
                false => leaving.push(name),
            }
            continue;
        }
        match cluster.evict(pod, false).await {
            Ok(Eviction::Accepted) => {
                progress.has_begun = true;
                note_eviction(pod, &pods, progress);
                leaving.push(name);
            }
            Ok(Eviction::Refused(reason)) => blocked.push(format!("pod {name} ({reason})")),
            Err(error) if C::is_stale(&error) => leaving.push(name),
            Err(error) => return Err(error),
        }
    }
    let is_empty = blocked.is_empty() && leaving.is_empty();
    progress.empty_since = progress.empty_since.or(Some(now)).filter(|_| is_empty && !is_repair);
    // The volume of a pod that stays never goes, so this wait has an end.
    if progress
        .empty_since
        .is_some_and(|since| now.duration_since(since).unsigned_abs() < settings.volume_timeout)
    {
        leaving = cluster.volumes_on(node).await?;
    }
    (progress.blocked, progress.leaving) = (blocked, leaving);
    Ok(())
}
