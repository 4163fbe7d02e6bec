//! `Ready`, `Reconciling` and `Stalled` for an object that reaches hosts through its pools' revisions.

use crate::api::{LeftOutReason, SourceName};
use crate::model::conditions::Verdict;
use crate::model::fleet::Pool;
use crate::model::known::Unknown;
use crate::model::object::find;
use crate::model::problem::Reason;
use crate::model::world::World;

/// One object, as it stands.
pub struct Subject<'a> {
    pub object: SourceName,
    /// The name of its RevisionSource. It is `None` for one that revisions do not hold.
    pub digest: Option<&'a str>,
    /// Those whose nodes it is for.
    pub pools: Vec<&'a Pool<'a>>,
    /// Whether this version has been seen in effect. A node that is away for another reason does not undo that.
    pub was_ready: bool,
    /// The reason and the message of its `Degraded`, if that is true.
    pub problem: Option<(&'a str, &'a str)>,
    /// What else its own planner sees it wait for.
    pub pending: Option<&'a str>,
}

/// The reason for which a pool is not at rest, such as its window.
pub fn wait_of(pool: &Pool) -> Option<String> {
    let conditions = &pool.object?.status.as_ref()?.conditions;
    Some(
        conditions
            .iter()
            .find(|one| one.type_ == "Reconciling" && one.status == "True")?
            .reason
            .clone(),
    )
}

impl Subject<'_> {
    fn is_stable_in(&self, pool: &Pool, world: &World) -> Result<bool, Unknown> {
        let (revisions, stable) = (world.revisions.required()?, pool.rollout().stable.as_ref());
        let sources = stable
            .and_then(|stable| Some(&find(revisions, &stable.id.0)?.0.as_ref().ok()?.spec.sources));
        let own = sources.and_then(|all| {
            Some(&all[all.binary_search_by_key(&&self.object, |source| &source.object).ok()?])
        });
        Ok(self.digest.is_none() || own.map(|source| &*source.digest) == self.digest)
    }

    /// What has failed for an earlier version stalls nothing, since this one may be the mend.
    pub fn verdict(&self, world: &World) -> Result<Verdict, Unknown> {
        let is_one_of = |reason: &str, all: [Reason; 2]| all.map(Reason::name).contains(&reason);
        let mut wait = self.pending.map(|message| Verdict::reconciling("Applying", message));
        match self.problem {
            Some((reason, message))
                if is_one_of(reason, [Reason::WaitingForTuning, Reason::WaitingForCpuFacts]) =>
            {
                return Ok(Verdict::reconciling(reason, message));
            }
            Some((reason, message))
                if !is_one_of(reason, [Reason::NodeFailed, Reason::RolloutFailed]) =>
            {
                return Ok(Verdict::stalled(reason, message));
            }
            _ => {}
        }
        let (has_applier, mut is_stable) = (*world.has_applier.required()?, true);
        let pools = || self.pools.iter().filter(|pool| !pool.members.is_empty());
        if !has_applier && !*world.mco_runs.required()? && pools().next().is_some() {
            return Ok(Verdict::reconciling(
                "NoApplier",
                "set the Helm value applier.enabled=true to roll it out",
            ));
        }
        for pool in pools() {
            let mut edits = pool.rollout().held_edits();
            let edit = edits.find(|edit| {
                edit.object == self.object
                    && edit.digest.as_deref().is_none_or(|own| Some(own) == self.digest)
            });
            match edit.map(|edit| (edit.reason, &edit.message)) {
                Some((LeftOutReason::Failed, why)) => {
                    return Ok(Verdict::stalled(Reason::RolloutFailed.name(), why));
                }
                Some((LeftOutReason::Undone, why)) => {
                    return Ok(Verdict::stalled(Reason::Undone.name(), why));
                }
                Some((LeftOutReason::Invalid, why)) => {
                    return Ok(Verdict::stalled(Reason::InvalidConfiguration.name(), why));
                }
                Some((LeftOutReason::WaitingForWindow, why)) => {
                    return Ok(Verdict::reconciling("WaitingForWindow", why));
                }
                None => {}
            }
            let has_it = !has_applier || self.is_stable_in(pool, world)?;
            let status = pool.object.and_then(|object| object.status.as_ref());
            is_stable &= has_it;
            let is_behind =
                status.is_some_and(|status| status.updated_machine_count < status.machine_count);
            if !has_it || (is_behind || self.pending.is_some()) && !self.was_ready {
                let message = format!("waiting for pool {}, whose status says what for", pool.name);
                wait = Some(Verdict::reconciling(
                    wait_of(pool).as_deref().unwrap_or("Applying"),
                    &message,
                ));
            }
        }
        Ok(match (self.problem.filter(|_| is_stable), wait) {
            (Some((reason, message)), _) => Verdict::stalled(reason, message),
            (_, Some(wait)) => wait,
            _ if pools().next().is_none() => Verdict::ready("NoNodes", "it is for no node"),
            _ => Verdict::ready("AsExpected", "it is in effect on all of its nodes"),
        })
    }
}
