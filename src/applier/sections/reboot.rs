//! A reboot that changes no setting. It names the boot that is to end, so it needs no journal.

use k8s_openapi::jiff::Timestamp;

use super::boot::{SHUTDOWN_LIMIT, ask_for_reboot, is_stopping};
use super::step::{self, Driver, Inputs, Retry, Step, status};
use crate::api::{Acknowledgement, SectionState};
use crate::applier::error::Result;
use crate::applier::host::Host;
use crate::applier::journal::Journal;

#[derive(Default)]
pub struct Reboot {
    /// The request that has been looked at last, and when systemd was told of it.
    request: Option<(String, Option<Timestamp>)>,
}

pub struct Facts {
    is_wanted: bool,
    runs_systemd: bool,
    asked_at: Option<Timestamp>,
    has_sentinel: bool,
}

pub struct Ask(Timestamp);

impl step::Action for Ask {
    fn name(&self) -> &'static str {
        "reboot"
    }

    fn disrupts(&self) -> bool {
        true
    }

    fn retry(&self) -> Retry {
        Retry::Later
    }
}

impl Driver for Reboot {
    type Facts = Facts;
    type Action = Ask;

    fn observe(&mut self, host: &dyn Host, inputs: &Inputs) -> Result<Facts> {
        let spec = inputs.spec.reboot.clone().unwrap_or_default();
        let is_wanted = spec.boot_id.is_some() && spec.boot_id == Some(host.boot_id()?);
        if is_wanted && self.request.as_ref().is_none_or(|(known, _)| *known != spec.revision) {
            // An applier that has started during the shutdown must not ask for another turn.
            self.request = Some((spec.revision, is_stopping(host).then_some(inputs.now)));
        }
        Ok(Facts {
            is_wanted,
            runs_systemd: host.runs_systemd(),
            asked_at: self.request.as_ref().and_then(|(_, time)| *time),
            has_sentinel: spec.when_file_exists.is_some_and(|path| host.has(&path)),
        })
    }

    fn decide(facts: &Facts, inputs: &Inputs) -> Step<Ask> {
        let found = match facts.asked_at {
            _ if !facts.is_wanted => status(SectionState::Applied, ""),
            None if !facts.runs_systemd => status(
                SectionState::Unsupported,
                "systemd does not run here, so the host cannot be rebooted",
            ),
            Some(time) if inputs.now.duration_since(time) > SHUTDOWN_LIMIT => {
                let minutes = SHUTDOWN_LIMIT.as_mins();
                status(
                    SectionState::Failed,
                    format!(
                        "the host did not shut down within {minutes} minutes of being told to reboot"
                    ),
                )
            }
            Some(_) => status(SectionState::Applying, "rebooting"),
            None => status(SectionState::Pending, "it needs a reboot"),
        };
        // A reboot would end the trial of another change.
        let may_go = found.state == SectionState::Pending && inputs.journal.trial.is_none();
        Step {
            status: Acknowledgement { has_sentinel: facts.has_sentinel, ..found },
            action: may_go.then_some(Ask(inputs.now)),
        }
    }

    fn act(&mut self, host: &dyn Host, _: &mut Journal, Ask(now): Ask) -> Result<Option<Ask>> {
        ask_for_reboot(host, None)?;
        self.request.iter_mut().for_each(|(_, time)| *time = Some(now));
        Ok(None)
    }
}
