//! Leader election on a Lease, as client-go does it.

use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tracing::{info, warn};

use super::config::Timing;
use crate::cluster::{Connection, status_code};
use crate::message::describe;

/// NFD's, so that the two never write at the same time during a migration.
pub const LEASE_NAME: &str = "nfd-master.nfd.kubernetes.io";
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
#[error("the Lease {LEASE_NAME} could not be renewed; stopping so that a standby can take over")]
pub struct LeaseLost;

/// Until when this replica may write.
#[derive(Clone, Default)]
pub struct Leadership(Arc<Mutex<Option<Instant>>>);

impl Leadership {
    fn is_held(&self) -> bool {
        self.0.lock().is_some_and(|until| Instant::now() < until)
    }

    /// A leader that was frozen may wake up deposed, so this checks each time that `work` goes on.
    pub async fn guard<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = std::pin::pin!(work);
        std::future::poll_fn(|waker| {
            if self.is_held() { work.as_mut().poll(waker).map(Some) } else { None.into() }
        })
        .await
    }
}

pub struct Election {
    api: Api<Lease>,
    identity: String,
    timing: Timing,
    leadership: Leadership,
    seen: Option<Seen>,
    /// Set before the request, since one that is cancelled may still arrive.
    has_claimed: bool,
}

/// A record, and when it was first seen. Expiry counts from then, so no clocks are compared.
struct Seen {
    record: LeaseSpec,
    since: Instant,
}

impl Seen {
    /// When `identity` may write the Lease, if that is not at once.
    fn taken_until(&self, identity: &str, now: Instant) -> Option<Instant> {
        self.record
            .holder_identity
            .as_deref()
            .filter(|holder| !holder.is_empty() && *holder != identity)?;
        let seconds = self.record.lease_duration_seconds.unwrap_or(0).max(0).unsigned_abs();
        Some(self.since + Duration::from_secs(seconds.into())).filter(|expiry| now < *expiry)
    }
}

fn claim(record: &LeaseSpec, identity: &str, duration: Duration, now: Timestamp) -> LeaseSpec {
    let is_renewal = record.holder_identity.as_deref() == Some(identity);
    let transitions =
        record.lease_transitions.map_or(0, |count| count.saturating_add((!is_renewal).into()));
    LeaseSpec {
        holder_identity: Some(identity.to_owned()),
        lease_duration_seconds: Some(duration.as_secs_f64().ceil() as i32),
        acquire_time: record.acquire_time.clone().filter(|_| is_renewal).or(Some(MicroTime(now))),
        renew_time: Some(MicroTime(now)),
        lease_transitions: Some(transitions),
        ..record.clone()
    }
}

enum Attempt {
    Held,
    TakenUntil(Instant),
    Failed,
}

impl Election {
    pub fn new(connection: &Connection, timing: Timing) -> Self {
        let host = ["NODE_NAME", "HOSTNAME"].into_iter().find_map(|name| std::env::var(name).ok());
        Self {
            api: Api::namespaced(connection.client_without_retries.clone(), &connection.namespace),
            identity: format!(
                "{}_{:032x}",
                host.as_deref().unwrap_or("nodesmith"),
                fastrand::u128(..)
            ),
            timing,
            leadership: Leadership::default(),
            seen: None,
            has_claimed: false,
        }
    }

    pub fn leadership(&self) -> Leadership {
        self.leadership.clone()
    }

    /// Looks twice a retry period, to event a release soon. Says whether it had to wait.
    pub async fn acquire(&mut self) -> bool {
        let mut has_waited = false;
        loop {
            let attempt = self.attempt(Instant::now() + self.timing.renew_deadline).await;
            let retry =
                Instant::now() + self.timing.retry_period.mul_f64(0.4 + fastrand::f64() / 10.0);
            match attempt {
                Attempt::Held => break,
                Attempt::TakenUntil(expiry) => sleep_until(retry.min(expiry)).await,
                Attempt::Failed => sleep_until(retry).await,
            }
            has_waited = true;
        }
        info!(identity = self.identity, "became the leader");
        has_waited
    }

    /// Renews until the deadline passes or another replica has the Lease.
    pub async fn hold(&mut self) -> LeaseLost {
        loop {
            let Some(deadline) = *self.leadership.0.lock() else { return LeaseLost };
            _ = timeout_at(deadline, sleep(self.timing.retry_period)).await;
            // One request that hangs must leave time for another.
            let give_up = deadline.min(Instant::now() + self.timing.renew_deadline / 2);
            if !self.leadership.is_held()
                || matches!(self.attempt(give_up).await, Attempt::TakenUntil(_))
            {
                *self.leadership.0.lock() = None;
            }
        }
    }

    /// Stops this replica's writes, then frees the Lease if it holds it.
    pub async fn release(&mut self) {
        *self.leadership.0.lock() = None;
        if !self.has_claimed {
            return;
        }
        let try_once = async || {
            let mut lease = self.api.get(LEASE_NAME).await?;
            let record = lease.spec.get_or_insert_default();
            if record.holder_identity.as_ref() == Some(&self.identity) {
                (record.holder_identity, record.lease_duration_seconds) =
                    (Some(String::new()), Some(1));
                self.api.replace(LEASE_NAME, &PostParams::default(), &lease).await?;
            }
            kube::Result::Ok(())
        };
        let release = async {
            // A renewal that was under way can land between the read and the write.
            match try_once().await {
                Err(error) if status_code(&error) == Some(409) => try_once().await,
                result => result,
            }
        };
        match timeout(RELEASE_TIMEOUT, release).await {
            Ok(Ok(())) => info!("no longer holding the Lease"),
            _ => warn!("could not release the Lease; a standby takes over when it expires"),
        }
    }

    async fn attempt(&mut self, give_up: Instant) -> Attempt {
        match timeout_at(give_up, self.try_to_claim()).await {
            Ok(Ok(attempt)) => return attempt,
            Ok(Err(error)) if status_code(&error) == Some(409) => {}
            Ok(Err(error)) => warn!(error = describe(&error), "cannot reach the Lease"),
            Err(_) => warn!("cannot reach the Lease: the API server did not answer in time"),
        }
        Attempt::Failed
    }

    async fn try_to_claim(&mut self) -> kube::Result<Attempt> {
        let started = Instant::now();
        let current = self.api.get_opt(LEASE_NAME).await?;
        let record = current.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        self.seen.take_if(|seen| seen.record != record);
        let seen = self.seen.get_or_insert(Seen { record, since: Instant::now() });
        if let Some(expiry) = seen.taken_until(&self.identity, Instant::now()) {
            return Ok(Attempt::TakenUntil(expiry));
        }
        let spec =
            Some(claim(&seen.record, &self.identity, self.timing.lease_duration, Timestamp::now()));
        let post = PostParams::default();
        self.has_claimed = true;
        match current {
            Some(lease) => self.api.replace(LEASE_NAME, &post, &Lease { spec, ..lease }).await?,
            None => {
                let metadata = ObjectMeta { name: Some(LEASE_NAME.into()), ..Default::default() };
                self.api.create(&post, &Lease { metadata, spec }).await?
            }
        };
        // Counted from before the request, so it ends before any standby's count does.
        *self.leadership.0.lock() = Some(started + self.timing.renew_deadline);
        Ok(Attempt::Held)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lease_expires_on_the_observers_clock_whatever_its_timestamps() {
        let duration = Duration::from_secs(15);
        let record = claim(&LeaseSpec::default(), "a", duration, Timestamp::UNIX_EPOCH);
        let since = Instant::now();
        let mut seen = Seen { record, since };
        assert_eq!(seen.taken_until("b", since), Some(since + duration));
        assert_eq!(seen.taken_until("b", since + duration), None);
        assert_eq!(seen.taken_until("a", since), None);
        seen.record.holder_identity = Some(String::new());
        assert_eq!(seen.taken_until("b", since), None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_that_waits_past_the_renew_deadline_goes_no_further() {
        let leadership =
            Leadership(Arc::new(Some(Instant::now() + Duration::from_secs(10)).into()));
        let write_after =
            async |seconds| leadership.guard(sleep(Duration::from_secs(seconds))).await;
        assert_eq!(
            [write_after(9).await, write_after(2).await, write_after(0).await],
            [Some(()), None, None]
        );
    }

    #[test]
    fn only_a_new_holder_counts_as_a_transition() {
        let (duration, later) = (Duration::from_millis(1500), Timestamp::MAX);
        let first = claim(&LeaseSpec::default(), "a", duration, Timestamp::UNIX_EPOCH);
        let (renewed, taken) =
            (claim(&first, "a", duration, later), claim(&first, "b", duration, later));
        assert_eq!(
            (renewed.lease_transitions, &renewed.acquire_time),
            (Some(0), &first.acquire_time)
        );
        assert_eq!(
            (taken.lease_transitions, taken.acquire_time),
            (Some(1), Some(MicroTime(later)))
        );
        assert_eq!(taken.lease_duration_seconds, Some(2));
    }
}
