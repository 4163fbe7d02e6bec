//! One pass over the host. The rules that hold for every section are written here, once: the
//! journal is open, a disruption has its permit, and what has failed is not repeated at once.

mod trial;

use std::collections::HashMap;
use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use tracing::{debug, info, warn};

use super::error::{Error, Result};
use super::file_sets::FileSets;
use super::host::Host;
use super::journal::{self, Journal};
use super::kit;
use super::orders::Orders;
use super::sections::boot::Boot;
use super::sections::components::Components;
use super::sections::reboot::Reboot;
use super::sections::runtime::Runtime;
use super::sections::{Action, Driver, Inputs, Retry, Step, status};
use crate::api::{
    Acknowledgement, HostReportSpec, Impact, NodeState, NodeStateSpec, Section, SectionState,
};
use crate::message::shorten;
use crate::model::readings;
use crate::model::sealing::ApplierKey;
use crate::telemetry::{self, Cause};

const RETRY_AFTER: SignedDuration = SignedDuration::from_mins(5);
const MAX_MESSAGE_BYTES: usize = 2048;
const NOT_UNDERSTOOD: &str = "this applier is older than the operator and does not understand the \
    whole section; upgrade the applier and the NodeState CRD";

/// The applier's surroundings, apart from its host.
pub trait Environment {
    fn now(&self) -> Timestamp;

    /// The time by the API server's clock, as far as a write has shown it.
    fn server_time(&self) -> Option<Timestamp>;

    /// Asks whether the API server answers.
    fn is_connected(&self) -> bool;

    /// The content of a SealedFileSet.
    fn read_file_set(&self, name: &str) -> Result<String>;

    /// Writes one section's status, and gives the new resource version. It fails if the NodeState
    /// has changed since `state` was read.
    fn write_status(
        &self,
        state: &NodeState,
        section: Section,
        status: Option<&Acknowledgement>,
    ) -> Result<Option<String>>;
}

/// What the applier remembers from pass to pass. All of it may be lost at any time.
pub struct Applier {
    recovery_timeout: Duration,
    journal: Option<Journal>,
    failures: Failures,
    /// Why the host would boot without its live settings.
    kit_error: Option<String>,
    file_sets: FileSets,
    control_plane: Components,
    kubelet: Components,
    reboot: Reboot,
}

/// The last failure of each action, by its section's field and its name.
type Failures = HashMap<(&'static str, &'static str), Failure>;

struct Failure {
    revision: Option<String>,
    at: Timestamp,
    status: Acknowledgement,
}

impl Applier {
    pub fn new(recovery_timeout: Duration, key: ApplierKey) -> Self {
        Self {
            recovery_timeout,
            file_sets: FileSets::new(key),
            journal: None,
            failures: Failures::new(),
            kit_error: None,
            control_plane: Components::of(Section::ControlPlane),
            kubelet: Components::of(Section::Kubelet),
            reboot: Reboot::default(),
        }
    }

    /// Says whether something is under way, so that the next pass should come soon.
    pub fn pass(
        &mut self,
        host: &dyn Host,
        environment: &dyn Environment,
        orders: Option<Orders>,
    ) -> bool {
        let _lock = host.lock(journal::FOLDER);
        let mut spec = orders.as_ref().map(Orders::understood).unwrap_or_default();
        let lacks_files = spec
            .boot
            .as_mut()
            .and_then(|boot| Some(*self.file_sets.open(boot, host, environment).err()?));
        spec.boot.take_if(|_| lacks_files.is_some());
        // What has failed for one revision may be tried again once the host has had another.
        if let Some(Orders { state, .. }) = &orders {
            let is_current = |field: &str, failure: &Failure| {
                Section::WITH_REBOOT.into_iter().any(|section| {
                    section.field() == field
                        && section.revision(state) == failure.revision.as_deref()
                })
            };
            self.failures.retain(|(field, _), failure| is_current(field, failure));
        }
        let mut pass = Pass {
            host,
            environment,
            lacks_files,
            boot_id: host.boot_id().ok(),
            journal: self
                .journal
                .take()
                .map_or_else(|| Journal::open(host), |known| known.reopen(host)),
            trouble: None,
            kit_error: self.kit_error.as_deref(),
            spec,
            orders,
            failures: &mut self.failures,
            recovery_timeout: self.recovery_timeout,
            is_busy: false,
        };
        pass.follow_trial();
        // Sysctls first: they are quick, and after a boot the node waits for `boot` to be uncordoned.
        pass.section(Section::Runtime, &mut Runtime);
        pass.confirm_live_change();
        // A drain for the reboot can serve the kubelet too, if the operator has heard of that by then.
        if pass.is_new(Section::Kubelet) {
            pass.section(Section::Kubelet, &mut self.kubelet);
        }
        pass.section(Section::Boot, &mut Boot);
        pass.section(Section::ControlPlane, &mut self.control_plane);
        pass.section(Section::Kubelet, &mut self.kubelet);
        if pass.settle_trial() {
            pass.section(Section::Runtime, &mut Runtime);
            pass.section(Section::Kubelet, &mut self.kubelet);
        }
        let kit_error = pass.keep_kit().err().map(|error| error.to_string());
        // It comes last, so that the host has all that it needs for its next boot.
        pass.section(Section::Reboot, &mut self.reboot);
        let is_busy = pass.is_busy || kit_error != self.kit_error;
        (self.journal, self.kit_error) = (pass.journal.ok(), kit_error);
        is_busy
    }

    /// Whether the host has a section from nodesmith that its NodeState, if there is one, lacks.
    pub fn has_leftovers(&self, state: Option<&NodeState>) -> bool {
        let mut lacking = Section::ALL
            .into_iter()
            .filter(|section| state.and_then(|state| section.revision(state)).is_none());
        lacking.any(|section| {
            self.journal.as_ref().is_some_and(|journal| journal.has_changed(section))
        })
    }

    pub fn report(&self, host: &dyn Host, now: Timestamp) -> HostReportSpec {
        super::report::describe(host, self.journal.as_ref(), now)
    }
}

struct Pass<'a> {
    host: &'a dyn Host,
    environment: &'a dyn Environment,
    journal: Result<Journal>,
    /// `None` without a NodeState, and once it has turned out to be out of date.
    orders: Option<Orders>,
    /// The sections to act on.
    spec: NodeStateSpec,
    /// The status of `boot` while its files are not to be had.
    lacks_files: Option<Acknowledgement>,
    /// The status of the sections on trial, if a step of the trial itself has failed.
    trouble: Option<Acknowledgement>,
    kit_error: Option<&'a str>,
    boot_id: Option<String>,
    failures: &'a mut Failures,
    recovery_timeout: Duration,
    is_busy: bool,
}

impl Pass<'_> {
    fn state(&self) -> Option<&NodeState> {
        self.orders.as_ref().map(|orders| &orders.state)
    }

    /// Whether the host has yet to answer the section as it stands.
    fn is_new(&self, section: Section) -> bool {
        self.state().is_some_and(|state| {
            let revision = section.revision(state);
            revision.is_some()
                && section.last_status(state).map(|status| &*status.revision) != revision
        })
    }

    fn section(&mut self, section: Section, driver: &mut impl Driver) {
        let is_new = self.is_new(section);
        let is_due = |state: &&NodeState| is_new || section.is_permitted(state);
        let _span = self.state().filter(is_due).map(|state| span(section, state).entered());
        // A section that takes no permit is still announced, so that a withdrawn one is not applied.
        if is_new && Impact::of(section) == Impact::None && !self.has_gone_back(section) {
            self.write(section, status(SectionState::Applying, ""));
        }
        let mut found = match (self.going_back(section), section) {
            (Some(going), _) => going,
            (None, Section::Runtime) => self.work_live(driver),
            (None, _) => self.work(section, driver),
        };
        self.is_busy |= found.state == SectionState::Applying;
        if let Some(lacking) = self
            .lacks_files
            .clone()
            .filter(|_| section == Section::Boot && found.state != SectionState::Applying)
        {
            self.is_busy |= lacking.state == SectionState::Pending
                && self.state().is_some_and(|state| {
                    state
                        .spec
                        .boot
                        .iter()
                        .flat_map(|boot| &boot.files)
                        .any(|set| set.sealed_for == lacking.public_key)
                });
            found = Acknowledgement { trial: found.trial, ..lacking };
        }
        found = self.show_trial(section, found);
        found.boot_id = found.boot_id.or(self.boot_id.clone());
        let is_foreign =
            self.orders.as_ref().is_some_and(|one| one.not_understood.contains(&section));
        if is_foreign && found.state == SectionState::Applied {
            (found.state, found.message) = (SectionState::Unsupported, NOT_UNDERSTOOD.into());
        }
        let next = self.state().and_then(|state| for_revision(state, section, found.clone()));
        let is_stored = |state: &NodeState| {
            let stored = section.last_status(state);
            let time = stored.and_then(|stored| stored.time.clone());
            stored.is_none_or(|_| time.is_some())
                && stored == next.map(|next| Acknowledgement { time, ..next }).as_ref()
        };
        if !self.state().is_none_or(is_stored) {
            self.write(section, found);
        }
    }

    /// As [`Self::work`], for the settings that take no permit.
    fn work_live(&mut self, driver: &mut impl Driver) -> Acknowledgement {
        if self.has_gone_back(Section::Runtime) {
            return status(SectionState::Failed, "");
        }
        if let Err(error) = self.cover_live_change() {
            // It is tried again, since what has not begun has not failed.
            return status(SectionState::Applying, format!("its trial cannot begin: {error}"));
        }
        let mut found = self.work(Section::Runtime, driver);
        if let Some(error) = self.kit_error.filter(|_| found.state == SectionState::Applied) {
            let gap = if found.message.is_empty() { "" } else { "; " };
            found.message += &format!("{gap}after a boot they wait for the applier: {error}");
        }
        found
    }

    /// Observes, decides and acts until nothing is left to do, and gives the section's status.
    fn work<D: Driver>(&mut self, section: Section, driver: &mut D) -> Acknowledgement {
        // No action runs twice in a pass, so that a pass always ends.
        let mut tried = Vec::new();
        loop {
            let (now, state) = (self.environment.now(), self.state());
            let revision = state.and_then(|state| section.revision(state)).map(String::from);
            let is_permitted = state.is_some_and(|state| section.is_permitted(state));
            let journal = match &self.journal {
                Ok(journal) => journal,
                Err(error) => return failed(error),
            };
            let recovery_timeout = self.recovery_timeout;
            let is_connected = &|| self.environment.is_connected();
            let inputs = Inputs {
                spec: &self.spec,
                is_permitted,
                journal,
                recovery_timeout,
                now,
                is_connected,
            };
            let Step { status, action } = match driver.observe(self.host, &inputs) {
                Ok(facts) => D::decide(&facts, &inputs),
                Err(error) => return failed(&error),
            };
            let Some(action) = action else { return status };
            let key = (section.field(), action.name());
            let is_repeat = tried.contains(&key);
            let failure = self.failures.get(&key).filter(|failure| {
                let is_recent =
                    failure.revision == revision && now.duration_since(failure.at) < RETRY_AFTER;
                is_repeat || is_recent && action.retry() == Retry::Later
            });
            if let Some(Failure { status: Acknowledgement { state, message, .. }, .. }) = failure {
                return Acknowledgement { state: *state, message: message.clone(), ..status };
            }
            let changing = Acknowledgement {
                state: SectionState::Applying,
                message: "changing now".into(),
                readings: None,
                ..status.clone()
            };
            if is_repeat && action.is_upkeep() {
                return status;
            }
            if is_repeat {
                self.is_busy = true;
                // What is still to do is not applied.
                return if status.state == SectionState::Applied { changing } else { status };
            }
            // The write fails on a NodeState that is out of date, so a withdrawn permit is not used.
            let changing = self.show_trial(section, changing);
            if action.disrupts()
                && !(self.may_begin(section, &status) && self.write(section, changing.clone()))
            {
                return status;
            }
            // That write has shown the API server's time.
            if action.disrupts() && !self.may_begin(section, &status) {
                return status;
            }
            tried.push(key);
            let covered = if action.begins_change() { self.cover(section) } else { Ok(()) };
            let mut acted = covered.and_then(|()| self.act(driver, action));
            if let Ok(Some(second)) = acted {
                acted =
                    if self.write(section, changing) { self.act(driver, second) } else { Ok(None) };
            }
            match acted {
                Ok(_) => _ = self.failures.remove(&key),
                Err(error) => {
                    // What has begun is taken back next, which takes a little room.
                    if error.is_full_disk() {
                        kit::free_reserve(self.host);
                    }
                    let status = failed(&error);
                    self.failures
                        .insert(key, Failure { revision, at: self.environment.now(), status });
                }
            }
        }
    }

    /// Whether the permit is for this revision, this boot and what the host is about to do, and has not run out.
    fn may_begin(&self, section: Section, status: &Acknowledgement) -> bool {
        let permit = self
            .state()
            .filter(|state| section.is_permitted(state) && !self.has_gone_back(section))
            .and_then(|state| state.spec.permit.as_ref());
        permit.is_some_and(|permit| {
            let has_run_out = permit
                .until
                .as_ref()
                .zip(self.environment.server_time())
                .is_some_and(|(end, now)| end.0 <= now);
            let is_within =
                permit.up_to.is_none_or(|most| Impact::reported(section, Some(status)) <= most);
            (permit.boot_id.is_none() || permit.boot_id == self.boot_id)
                && is_within
                && !has_run_out
        })
    }

    fn act<D: Driver>(&mut self, driver: &mut D, action: D::Action) -> Result<Option<D::Action>> {
        self.journal.as_mut().map_or(Ok(None), |journal| driver.act(self.host, journal, action))
    }

    /// Says whether the write went through. If not, the rest of the pass does without the NodeState.
    fn write(&mut self, section: Section, found: Acknowledgement) -> bool {
        let Some(Orders { state, .. }) = &mut self.orders else { return false };
        // The API server stores whole seconds.
        let time = Timestamp::from_second(self.environment.now().as_second()).ok().map(Time);
        let found = for_revision(
            state,
            section,
            Acknowledgement { boot_id: found.boot_id.or(self.boot_id.clone()), time, ..found },
        );
        match self.environment.write_status(state, section, found.as_ref()) {
            Ok(version) => {
                if let Some(Acknowledgement { state, message, .. }) = &found {
                    info!(section = section.field(), ?state, detail = message, "reported");
                }
                state.metadata.resource_version = version;
                section.set_status(state, found);
                return true;
            }
            Err(Error::Request { code: Some(404 | 409), .. }) => {
                debug!("the NodeState has changed")
            }
            Err(error) => warn!(%error, "cannot write the NodeState's status"),
        }
        (self.orders, self.spec, self.is_busy) = (None, NodeStateSpec::default(), true);
        false
    }
}

fn failed(error: &Error) -> Acknowledgement {
    let is_final = matches!(error, Error::Unsupported(_));
    status(
        if is_final { SectionState::Unsupported } else { SectionState::Failed },
        error.to_string(),
    )
}

/// A section that is not there has no status.
fn for_revision(
    state: &NodeState,
    section: Section,
    found: Acknowledgement,
) -> Option<Acknowledgement> {
    let revision = section.revision(state)?.into();
    let (message, readings) =
        (shorten(&found.message, MAX_MESSAGE_BYTES), found.readings.map(readings::within_limit));
    Some(Acknowledgement { revision, message, readings, ..found })
}

fn span(section: Section, state: &NodeState) -> tracing::Span {
    let pool = state.spec.boot.as_ref().and_then(|boot| boot.pool.as_deref());
    let (node, trace_id) = (state.name_any(), tracing::field::Empty);
    let span = tracing::info_span!("apply", node, pool, section = section.field(), trace_id);
    telemetry::follow(span, Cause::of_section(&state.metadata.annotations, section.field()))
}
