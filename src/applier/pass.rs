//! One look at the host: every section is answered, and applied where it may be.

use std::time::{Duration, Instant};

use kube::api::{Patch, PatchParams};
use kube::{Api, Resource, ResourceExt};
use serde_json::json;
use tracing::{debug, info, warn};

use super::component::Trials;
use super::host::Host;
use super::journal::Ledger;
use super::kubelet::{self, Kubelet};
use super::messenger::Refusal;
use super::{Finding, Outcome, Result, boot, runtime, static_pods};
use crate::api::{Acknowledgement, NodeState, Section, SectionState};
use crate::syntax::message::shorten;
use crate::telemetry;

/// Sysctls first: they are quick, and after a boot the node waits for `boot` to be uncordoned.
const SECTIONS: [Section; 4] =
    [Section::Runtime, Section::Boot, Section::ControlPlane, Section::Kubelet];
const RETRY_AFTER_ERROR: Duration = Duration::from_secs(300);
const MAX_MESSAGE_BYTES: usize = 2048;

pub struct Applier {
    host: Host,
    ledger: Option<Ledger>,
    trials: Trials,
    /// The last change that could not be made: its section and revision, when, and why.
    setback: Option<(Section, String, Instant, String)>,
}

impl Applier {
    pub fn new(host: Host, trials: Trials) -> Self {
        Self { host, ledger: None, trials, setback: None }
    }

    /// Says whether something is under way.
    pub fn pass(&mut self, state: Option<NodeState>) -> bool {
        let mut ledger = self.ledger.take().map_or_else(|| Ledger::open(self.host.clone()), Ok);
        if let Ok(ledger) = &mut ledger {
            let followed = static_pods::ALL.map(|pod| self.trials.follow(ledger, &pod));
            for problem in followed
                .into_iter()
                .chain([self.trials.follow(ledger, &Kubelet)])
                .filter_map(Result::err)
            {
                warn!(problem, "a trial cannot go on");
            }
        }
        let mut is_busy = ledger.as_ref().is_ok_and(|ledger| ledger.journal.has_trial());
        if let Some(mut state) = state {
            for section in SECTIONS {
                match self.section(&mut ledger, section, &mut state) {
                    Ok(()) => is_busy |= section.state(&state) == Some(SectionState::Applying),
                    Err(Refusal { code, message }) => {
                        match code {
                            Some(404 | 409) => debug!("the NodeState has changed"),
                            _ => warn!(error = message, "cannot write the NodeState's status"),
                        }
                        is_busy = true;
                        break;
                    }
                }
            }
        }
        self.ledger = ledger.ok();
        is_busy
    }

    /// The host is changed only after a write that says so has gone through. That write fails if
    /// the NodeState is out of date, so a withdrawn section or permit is never acted on.
    fn section(
        &mut self,
        ledger: &mut Result<Ledger>,
        section: Section,
        state: &mut NodeState,
    ) -> Result<(), Refusal> {
        let Some(revision) = section.revision(state).map(String::from) else {
            return self.answer(state, section, None);
        };
        let ledger = match ledger {
            Ok(ledger) => ledger,
            Err(problem) => {
                return self.answer(state, section, Some(Finding::failed(problem.clone())));
            }
        };
        let is_new = section.answer(state).is_none();
        let _span = (is_new
            || section.is_permitted(state) && section.state(state) != Some(SectionState::Failed))
        .then(|| span(section, state).entered());
        if section == Section::Runtime && is_new {
            self.answer(state, section, Some(Finding::new(SectionState::Applying, String::new())))?;
        }
        let spec = state.clone();
        let (mut finding, change) = examine(ledger, &mut self.trials, section, &spec)
            .unwrap_or_else(|problem| (Finding::failed(problem), None));
        let setback = self.setback.as_ref().filter(|(failed, of, at, _)| {
            (*failed, of) == (section, &revision) && at.elapsed() < RETRY_AFTER_ERROR
        });
        match (finding.state, setback, change.filter(|_| section.is_permitted(state))) {
            (SectionState::Pending, Some((.., problem)), _) => {
                (finding.state, finding.message) = (SectionState::Failed, problem.clone());
            }
            (SectionState::Pending, None, Some(change)) => {
                (finding.state, finding.message) = (SectionState::Applying, "changing now".into());
                self.write(state, section, Some(finding.clone()))?;
                if let Err(problem) = change(ledger, &mut self.trials) {
                    self.setback = Some((section, revision, Instant::now(), problem.clone()));
                    (finding.state, finding.message) = (SectionState::Failed, problem);
                }
            }
            _ => {}
        }
        self.answer(state, section, Some(finding))
    }

    fn answer(
        &self,
        state: &mut NodeState,
        section: Section,
        finding: Option<Finding>,
    ) -> Result<(), Refusal> {
        let is_known = section.acknowledgement(state)
            == acknowledgement(state, section, finding.clone()).as_ref();
        if is_known { Ok(()) } else { self.write(state, section, finding) }
    }

    fn write(
        &self,
        state: &mut NodeState,
        section: Section,
        finding: Option<Finding>,
    ) -> Result<(), Refusal> {
        let answer = acknowledgement(state, section, finding);
        let patch = match &answer {
            Some(answer) => Patch::Apply(json!({
                "apiVersion": NodeState::api_version(&()),
                "kind": NodeState::kind(&()),
                "metadata": {"resourceVersion": state.resource_version()},
                "status": {section.field(): answer},
            })),
            None => Patch::Merge(
                json!({"metadata": {"resourceVersion": state.resource_version()}, "status": {section.field(): null}}),
            ),
        };
        let mut params = PatchParams::apply(&format!("nodesmith-applier-{}", section.field()));
        params.force = answer.is_some();
        let messenger = &self.trials.messenger;
        let (api, name) =
            (Api::all(messenger.connection.impatient_client.clone()), state.name_any());
        *state = messenger.send(async move { api.patch_status(&name, &params, &patch).await })?;
        if let Some(Acknowledgement { state, message, .. }) = answer {
            info!(section = section.field(), ?state, detail = message, "answered");
        }
        Ok(())
    }
}

fn span(section: Section, state: &NodeState) -> tracing::Span {
    let pool = state.spec.boot.as_ref().and_then(|boot| boot.pool.as_deref());
    let (node, trace_id) = (state.name_any(), tracing::field::Empty);
    let span = tracing::info_span!("apply", node, pool, section = section.field(), trace_id);
    telemetry::follow(span, section.cause(state))
}

fn acknowledgement(
    state: &NodeState,
    section: Section,
    finding: Option<Finding>,
) -> Option<Acknowledgement> {
    let Finding { state: found, message, boot_id, cgroup_mode, timing, one_at_a_time } = finding?;
    let (revision, message) =
        (section.revision(state)?.into(), shorten(&message, MAX_MESSAGE_BYTES));
    Some(Acknowledgement {
        revision,
        state: found,
        message,
        boot_id,
        cgroup_mode,
        timing,
        one_at_a_time,
    })
}

fn examine<'a>(
    ledger: &mut Ledger,
    trials: &mut Trials,
    section: Section,
    state: &'a NodeState,
) -> Result<Outcome<'a>> {
    let (spec, absent) = (&state.spec, || format!("there is no section {}", section.field()));
    match section {
        Section::Runtime => {
            Ok((runtime::apply(ledger, spec.runtime.as_ref().ok_or_else(absent)?)?, None))
        }
        Section::Kubelet => {
            kubelet::examine(ledger, trials, spec.kubelet.as_ref().ok_or_else(absent)?)
        }
        Section::ControlPlane => {
            static_pods::examine(ledger, trials, spec.control_plane.as_ref().ok_or_else(absent)?)
        }
        Section::Boot => {
            let boot = spec.boot.as_ref().ok_or_else(absent)?;
            let mut finding = boot::examine(ledger, boot, section.is_permitted(state))?;
            if finding.state == SectionState::Applied
                && section.is_permitted(state)
                && let Err(problem) = static_pods::check_api_server(&ledger.host, &trials.messenger)
            {
                (finding.state, finding.message) =
                    (SectionState::Applying, format!("waiting for its API server: {problem}"));
            }
            Ok((finding, Some(Box::new(|ledger, _| boot::apply(ledger, boot)))))
        }
    }
}
