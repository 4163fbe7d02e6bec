//! What a host does with no API server and no pod: `nodesmith host boot`, `fall-back` and `verify`.

use k8s_openapi::jiff::Timestamp;

use super::components::CHECKPOINTS;
use super::distributions;
use super::error::{Error, Result};
use super::host::Host;
use super::journal::{FOLDER, Journal};
use super::sections::boot::{Boot, files};
use super::sections::components::{self, Components};
use super::sections::runtime::{self, Runtime};
use super::sections::{Driver, Inputs};
use super::trial::{self, Cause};
use crate::api::{Acknowledgement, NodeStateSpec, Section};
use crate::syntax::{duration, kubelet};

/// Before the kubelet starts. It gives what has gone wrong, none of which holds the rest up.
pub fn boot(host: &dyn Host, now: Timestamp) -> Vec<Error> {
    let _lock = host.lock(FOLDER);
    let mut journal = match open(host) {
        Ok(Some(journal)) => journal,
        other => return Vec::from_iter(other.err()),
    };
    let checkpoints = remove_checkpoints(host, &journal);
    let reviewed = trial::review(host, &mut journal, now);
    let set = runtime::set_at_boot(host, &mut journal, now);
    let kubelet = set_kubelet_again(host, &mut journal, now);
    [checkpoints, reviewed, set, kubelet].into_iter().filter_map(Result::err).collect()
}

/// For a distribution that has just written the kubelet's file without our fields.
fn set_kubelet_again(host: &dyn Host, journal: &mut Journal, now: Timestamp) -> Result {
    let record = journal.components.get("kubelet").filter(|record| record.unconfirmed.is_none());
    match record.cloned().filter(|_| distributions::find(host).rewrites_kubelet_file()) {
        Some(record) => components::put_back(host, journal, &record, false, now),
        None => Ok(()),
    }
}

/// `None` on a host that has nothing of ours. Nobody may be there to remove a damaged journal, so its copy stands in.
fn open(host: &dyn Host) -> Result<Option<Journal>> {
    Journal::is_stored(host)
        .then(|| Journal::open(host).or_else(|error| Journal::copy(host).ok_or(error)))
        .transpose()
}

/// With a static policy, a kubelet does not start once its CPUs, its memory or that policy differ from
/// its checkpoints. No pod outlasts a boot, so they hold nothing of value.
fn remove_checkpoints(host: &dyn Host, journal: &Journal) -> Result {
    let boot_id = host.boot_id()?;
    let has_seen_this_boot = [&journal.boot.boot_id, &journal.runtime.boot_id].contains(&&boot_id);
    let mut fields =
        journal.components.get("kubelet").into_iter().flat_map(|record| record.changes.keys());
    let may_be_stale = journal.boot.has_changes()
        || journal.trial.is_some()
        || fields.any(|path| kubelet::is_placement(&path[1..]));
    // Someone may start the unit by hand, beside a running kubelet.
    if has_seen_this_boot || !may_be_stale {
        return Ok(());
    }
    CHECKPOINTS
        .iter()
        .try_for_each(|name| host.write(&format!("{}/{name}", journal.kubelet_folder()), None))
}

/// At the end of a trial's time. Gives whether there was anything to undo.
pub fn fall_back(host: &dyn Host, now: Timestamp) -> Result<bool> {
    let _lock = host.lock(FOLDER);
    let Some(mut journal) = open(host)?.filter(|journal| journal.trial.is_some()) else {
        return Ok(false);
    };
    let seconds = journal.trial.as_ref().map_or(0, |trial| trial.timeout_seconds);
    let limit = duration::describe(std::time::Duration::from_secs(seconds as u64));
    let cause = Cause {
        message: format!("its trial was not confirmed within {limit}"),
        is_verdict: !journal.is_owed_a_second_try(),
    };
    trial::fall_back(host, &mut journal, cause, now).map(|()| true)
}

/// What a host is to have, and what it reads now.
pub struct Examination {
    pub spec: NodeStateSpec,
    pub statuses: Vec<(Section, Acknowledgement)>,
    /// What has become of its last change, unless that was confirmed.
    pub note: Option<String>,
}

/// It changes nothing.
pub fn examine(host: &dyn Host, now: Timestamp) -> Result<Examination> {
    let journal = open(host)?.unwrap_or_default();
    let mut spec = journal.settings();
    if let Some(boot) = &mut spec.boot
        && let Some(set) = &boot.files
    {
        boot.host_files = files::stored_set(host, &set.digest).map(Into::into);
    }
    let inputs = Inputs::on_its_own(&spec, &journal, now);
    let mut statuses = Vec::new();
    for section in Section::ALL.into_iter().filter(|section| section.revision_in(&spec).is_some()) {
        let status = match section {
            Section::Boot => look(host, &inputs, Boot),
            Section::Runtime => look(host, &inputs, Runtime),
            _ => look(host, &inputs, Components::of(section)),
        };
        statuses.push((section, status?));
    }
    let fallen_back = journal.fallen_back.as_ref().filter(|fallen| fallen.cause.is_verdict);
    let note = match (journal.open_trial(), &journal.trial, fallen_back) {
        (Some(_), ..) => Some("these settings are on trial, and not yet confirmed".into()),
        (_, Some(_), _) => Some("it is going back to these settings".into()),
        (.., fallen) => fallen.map(|fallen| {
            format!("it has gone back to these settings, since {}", fallen.cause.message)
        }),
    };
    Ok(Examination { spec, statuses, note })
}

fn look<D: Driver>(host: &dyn Host, inputs: &Inputs, mut driver: D) -> Result<Acknowledgement> {
    Ok(D::decide(&driver.observe(host, inputs)?, inputs).status)
}
