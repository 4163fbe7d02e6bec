//! Stands in for the appliers. Each status comes from the applier's own judgement of its HostReport.
//! Every reboot is taken to work, and a change that needs no drain to go through at once.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::api::HostFiles;
use crate::api::{
    Acknowledgement, BootSpec, HostReport, HostReportSpec, Impact, NodeState, NodeStateSpec,
    Section, SectionState, TrialState,
};
use crate::applier::report::{after_reboot, predict, predict_kubelet};
use crate::applier::status;
use crate::execute::replica::{Replica, stored};
use crate::inspect::Snapshot;
use crate::model::file_costs;
use crate::model::fleet::{Fleet, Machine};
use crate::model::object::{find, name_of, owned_by};
use crate::model::render::{self, Rendered};
use crate::model::sections::{Content, boot_revision, files_digest, restoring_revision};
use crate::model::views::{Guarded, NodeView};
use crate::model::world::World;
use crate::plan::files_of_nodes;
use crate::syntax::kubelet;
use crate::syntax::quantity::Quantity;

/// By node. A node that is not here has just joined, and runs none of our arguments.
pub struct Appliers {
    hosts: HashMap<String, Host>,
    /// What KubeletConfigs have brought about so far.
    kubelets: HashMap<String, Value>,
    /// By digest, the sets of files that have been looked for.
    sets: HashMap<String, Option<Arc<HostFiles>>>,
    /// The nodes that have been drained for a change of files that takes no reboot.
    pub drained: BTreeSet<String>,
    rebooted: BTreeSet<String>,
}

enum Host {
    Reported(Box<HostReportSpec>),
    /// It has no report, and is taken to run the arguments with this revision.
    Guessed(String),
    /// No applier runs there, or it has not come back from a reboot.
    Silent,
}

impl Appliers {
    pub fn new(world: &World, reports: &[Arc<Guarded<HostReport>>], now: Timestamp) -> Self {
        let api = world.machine_config_api().ok().flatten();
        let fleet = Fleet::new(stored(&world.nodes), stored(&world.states), api.as_ref());
        let host = |machine: &Machine| {
            let is_lost = machine.claim.as_ref().is_some_and(|claim| {
                claim.is_overdue(&world.settings, now) && !machine.node.health.is_ready
            });
            let has_spoken = machine.state.is_some_and(|state| state.status.is_some());
            match find(reports, machine.name()).map(|report| &report.0) {
                _ if is_lost => Host::Silent,
                Some(Ok(report)) if is_current(&report.spec, machine) => {
                    Host::Reported(report.spec.clone().into())
                }
                None if !reports.is_empty() && !has_spoken => Host::Silent,
                _ => Host::Guessed(guess_revision(machine, &fleet)),
            }
        };
        let kubelet = |machine: &Machine| {
            let state = machine.state.filter(|_| !machine.impact(Section::Kubelet).drains())?;
            Some((machine.name().into(), kubelet_fields(state)))
        };
        Self {
            hosts: fleet
                .machines
                .iter()
                .map(|machine| (machine.name().into(), host(machine)))
                .collect(),
            kubelets: fleet.machines.iter().filter_map(kubelet).collect(),
            sets: HashMap::from([(String::new(), Some(Arc::default()))]),
            drained: BTreeSet::new(),
            rebooted: BTreeSet::new(),
        }
    }

    pub fn guessed(&self) -> BTreeSet<String> {
        let guessed = self.hosts.iter().filter(|(_, host)| matches!(host, Host::Guessed(_)));
        guessed.map(|(node, _)| node.clone()).collect()
    }

    /// Makes Ready the nodes that are down for their own disruption. Boots are not told apart here.
    pub fn bring_back(&self, replica: &mut Replica) {
        let world = replica.world.clone();
        for node in stored(&world.nodes) {
            let Machine { claim, state, .. } = Machine::without_pool(node, stored(&world.states));
            let returns = claim.as_ref().is_some_and(|claim| claim.phase.may_have_acted())
                && !matches!(self.hosts.get(node.name()), Some(Host::Silent));
            replica.edit_node(node.name(), |node| {
                node.health.is_ready |= returns;
                node.health.boot_id.clear();
                // Without a NodeState, only its new boot would end its claim.
                if let Some(claim) = claim.filter(|_| returns && state.is_none()) {
                    node.content
                        .annotations
                        .change(&[(crate::model::claim::ANNOTATION, None::<&str>)]);
                    node.health.is_cordoned &= !claim.cordoned;
                }
            });
            // A trial is taken to be confirmed.
            replica.edit_state(node.name(), |state| {
                if let Some(offer) =
                    state.spec.assignment.as_mut().and_then(|assignment| assignment.offer.as_mut())
                {
                    offer.boot_id.clear();
                }
                let statuses = state
                    .status
                    .iter_mut()
                    .flat_map(|status| [&mut status.boot, &mut status.kubelet]);
                for status in statuses.flatten() {
                    status.trial.take_if(|trial| *trial == TrialState::Running);
                }
            });
        }
    }

    /// Writes the status of each section that is new, or whose host has rebooted.
    pub fn answer(&mut self, replica: &mut Replica) {
        let world = replica.world.clone();
        let states = stored(&world.states).iter().filter(|_| super::holds(&world.has_applier));
        let joined = Host::Guessed(boot_revision(&[]));
        for state in states.filter_map(|state| state.0.as_ref().ok()) {
            self.switch_files(state, &world);
            self.forget_fall_back(state);
            let host = self.hosts.get(name_of(state)).unwrap_or(&joined);
            self.answer_request(state, replica);
            for section in Section::ALL.into_iter().filter(|section| needs_answer(*section, state))
            {
                let content = Content::of(section, &state.spec);
                let Some(found) = content.map_or(Some(None), |one| host.status(&one).map(Some))
                else {
                    continue;
                };
                let refusal =
                    || host.kubelet_refusal(state, find(stored(&world.nodes), name_of(state))?);
                let found = found.map(|found| {
                    if section == Section::Kubelet
                        && found.state == SectionState::Applied
                        && let Some(message) = refusal()
                    {
                        return Acknowledgement {
                            state: SectionState::Unsupported,
                            message,
                            ..found
                        };
                    }
                    match section == Section::Kubelet
                        && found.state == SectionState::Applied
                        && self.needs_drain(state)
                    {
                        true => Acknowledgement {
                            state: SectionState::Pending,
                            needs_drain: true,
                            ..found
                        },
                        false => found,
                    }
                });
                if section.last_status(state) != found.as_ref() {
                    replica.edit_state(name_of(state), |state| section.set_status(state, found));
                }
            }
        }
    }

    /// A host forgets that it has fallen back once it is asked for something else.
    fn forget_fall_back(&mut self, state: &NodeState) {
        if let Some(Host::Reported(report)) = self.hosts.get_mut(name_of(state))
            && report.trial == Some(TrialState::FellBack)
            && Section::Boot
                .revision(state)
                .is_some_and(|asked| Some(asked) != report.failed_revision.as_deref())
        {
            (report.trial, report.failed_revision) = (None, None);
        }
    }

    /// Any reboot meets a request for one.
    fn answer_request(&self, state: &NodeState, replica: &mut Replica) {
        let is_silent = matches!(self.hosts.get(name_of(state)), Some(Host::Silent));
        let Some(spec) = state
            .spec
            .reboot
            .as_ref()
            .filter(|_| !is_silent && needs_answer(Section::Reboot, state))
        else {
            return;
        };
        let is_due = spec.boot_id.is_some() && !self.rebooted.contains(name_of(state));
        let last = Section::Reboot.last_status(state);
        let found = Acknowledgement {
            revision: spec.revision.clone(),
            boot_id: last.and_then(|last| last.boot_id.clone()),
            has_sentinel: last.is_some_and(|last| last.has_sentinel)
                && !self.rebooted.contains(name_of(state)),
            ..status(if is_due { SectionState::Pending } else { SectionState::Applied }, "")
        };
        replica.edit_state(name_of(state), |state| Section::Reboot.set_status(state, Some(found)));
    }

    /// Gives a host the files that it is offered, if that takes no reboot.
    fn switch_files(&mut self, state: &NodeState, world: &World) -> Option<()> {
        let (boot, offer) =
            (state.spec.boot.as_ref()?, state.spec.assignment.as_ref()?.offer.as_ref()?);
        let earlier = offer.before.as_ref()?.boot.clone().unwrap_or_default();
        if !offer.sections.contains(&Section::Boot)
            || !needs_answer(Section::Boot, state)
            || earlier.kernel_arguments != boot.kernel_arguments
        {
            return None;
        }
        let digests = [&earlier, boot].map(files_digest);
        if digests.iter().any(|digest| !self.sets.contains_key(digest)) {
            self.sets
                .extend(files_of_nodes(world).into_iter().map(|(digest, set)| (digest, Some(set))));
        }
        let [old, new] = digests.clone().map(|digest| self.sets.entry(digest).or_default().clone());
        let steps = file_costs::steps(&*old?, &*new?, boot.disruption_policy.as_deref())?;
        let [had, gets] = digests;
        match self.hosts.entry(name_of(state).into()).or_insert(Host::Guessed(String::new())) {
            Host::Reported(report) if report.host_files == had => report.host_files = gets,
            Host::Guessed(revision) => revision.clone_from(&boot.revision),
            _ => return None,
        }
        self.drained.extend(file_costs::impact(&steps).drains().then(|| name_of(state).into()));
        Some(())
    }

    fn needs_drain(&self, state: &NodeState) -> bool {
        kubelet::needs_drain(
            self.kubelets.get(name_of(state)).unwrap_or(&Value::Null),
            &kubelet_fields(state),
        )
    }

    /// Restarts the kubelets of the nodes that have been drained for that, and names them.
    pub fn restart_kubelets(&mut self, replica: &mut Replica) -> Vec<String> {
        let states = stored(&replica.world.states).iter().filter_map(|state| state.0.as_ref().ok());
        let due = Vec::from_iter(
            states.filter(|state| Section::Kubelet.is_permitted(state) && self.needs_drain(state)),
        );
        self.kubelets
            .extend(due.iter().map(|state| (name_of(*state).into(), kubelet_fields(state))));
        let names = Vec::from_iter(due.into_iter().map(|state| name_of(state).to_owned()));
        if !names.is_empty() {
            self.answer(replica);
        }
        names
    }

    /// Reboots the hosts that have a permit or are going down already, and names them.
    pub fn reboot(&mut self, replica: &mut Replica, now: Timestamp) -> Vec<String> {
        let mut wave = Vec::new();
        for node in stored(&replica.world.nodes) {
            let state = find(stored(&replica.world.states), node.name());
            let is_requested = state.and_then(|state| state.0.as_ref().ok()).is_some_and(|state| {
                let found = Section::Reboot.state(state);
                found == Some(SectionState::Applying)
                    || found == Some(SectionState::Pending) && Section::Reboot.is_permitted(state)
            });
            let state = state.and_then(|state| state.0.as_ref().ok()).filter(|state| {
                let end = state.spec.permit.as_ref().and_then(|permit| permit.until.as_ref());
                let has_run_out = end.is_some_and(|end| end.0 <= now)
                    && Section::Boot.state(state) != Some(SectionState::Applying);
                Section::Boot.is_permitted(state)
                    && needs_answer(Section::Boot, state)
                    && !has_run_out
            });
            if !self.hosts.contains_key(node.name()) {
                self.hosts.insert(node.name().into(), Host::Guessed(boot_revision(&[])));
            }
            let permitted = state.and_then(|state| state.spec.boot.as_ref());
            if self.hosts.get_mut(node.name()).is_some_and(|host| {
                host.reboot(permitted) || is_requested && !matches!(host, Host::Silent)
            }) {
                self.rebooted.insert(node.name().into());
                wave.push(node.name().into());
            }
        }
        self.answer(replica);
        wave
    }
}

fn kubelet_fields(state: &NodeState) -> Value {
    state.spec.kubelet.as_ref().map(|spec| spec.config.clone().into()).unwrap_or_default()
}

/// What a host has reported as final stays, since it knows more than its HostReport tells.
fn needs_answer(section: Section, state: &NodeState) -> bool {
    matches!(section.state(state), None | Some(SectionState::Pending | SectionState::Applying))
}

impl Host {
    fn status(&self, content: &Content) -> Option<Acknowledgement> {
        let mut found = match self {
            Self::Silent => return None,
            Self::Reported(report) => predict(report, content),
            Self::Guessed(revision) => {
                let is_in_effect = revision == content.revision();
                let state =
                    if is_in_effect { SectionState::Applied } else { SectionState::Pending };
                let is_trial =
                    !is_in_effect && matches!(content, Content::Boot(boot) if boot.trial.is_some());
                let trial = is_trial.then_some(TrialState::Planned);
                Acknowledgement { revision: content.revision().into(), trial, ..status(state, "") }
            }
        };
        if found.state == SectionState::Pending && !Impact::of(content.section()).reboots() {
            (found.state, found.message) = (SectionState::Applied, String::new());
        }
        Some(found)
    }

    /// Without a report, only what the Node's version and capacity rule out is known.
    fn kubelet_refusal(&self, state: &NodeState, node: &NodeView) -> Option<String> {
        let fields = &state.spec.kubelet.as_ref().filter(|spec| !spec.config.is_empty())?.config;
        let version = Some(&*node.content.kubelet_version);
        if let Self::Reported(report) = self
            && let Some(refusal) = predict_kubelet(report, version, fields)
        {
            return Some(refusal);
        }
        let capacity = |name| Some(Quantity::parse(node.content.capacity.get(name)?).ok()?.units());
        let version = version.filter(|_| !matches!(self, Self::Reported(_)));
        let machine = kubelet::Machine {
            version,
            cpu_count: capacity("cpu"),
            memory_bytes: capacity("memory"),
            ..Default::default()
        };
        Some(format!(
            "the kubelet would not start: {}",
            kubelet::check_on(&fields.clone().into(), &machine).err()?
        ))
    }

    /// Says whether it has rebooted.
    fn reboot(&mut self, permitted: Option<&BootSpec>) -> bool {
        let is_pending = |boot: &&BootSpec| {
            let found = self.status(&Content::Boot((*boot).clone().into()));
            found.is_some_and(|found| found.state == SectionState::Pending)
        };
        match (permitted.filter(is_pending), self) {
            (boot, Self::Reported(report)) => {
                let wanted = boot.map(|boot| &boot.kernel_arguments);
                let Some(arguments) = report.rebooting_into.as_ref().or(wanted) else {
                    return false;
                };
                let files = permitted.map_or(report.host_files.clone(), files_digest);
                **report = after_reboot(report, arguments, files);
            }
            (Some(boot), Self::Guessed(revision)) => revision.clone_from(&boot.revision),
            _ => return false,
        }
        true
    }
}

/// A report of an earlier boot is left behind by an applier that has since been rolled back.
fn is_current(report: &HostReportSpec, machine: &Machine) -> bool {
    let status = machine.state.and_then(|state| Section::Boot.last_status(state));
    let of_node = Some(&machine.node.health.boot_id).filter(|boot| !boot.is_empty());
    of_node.is_none_or(|boot| *boot == report.boot_id)
        || status.is_some_and(|status| status.boot_id.as_ref() == Some(&report.boot_id))
}

/// What the host has last confirmed, or else what its whole pool last ran.
fn guess_revision(machine: &Machine, fleet: &Fleet) -> String {
    let confirmed = machine.state.and_then(|state| Section::Boot.last_status(state));
    let confirmed = confirmed.filter(|status| status.state == SectionState::Applied);
    let of_pool =
        machine.boot().and_then(|_| render::reached_revision(fleet.pool_of(machine).object?));
    confirmed
        .map(|status| &*status.revision)
        .or(of_pool)
        .map_or_else(|| boot_revision(&[]), String::from)
}

/// For files that say nothing of hosts: each node gets the NodeState of one that runs its pool's
/// arguments, or the earlier ones that the pool's status names.
pub fn assume_rolled_out(snapshot: &mut Snapshot) {
    let world = snapshot.objects.clone();
    let Ok(Some(api)) = world.machine_config_api() else { return };
    if super::holds(&world.mco_runs)
        || !stored(&world.states).is_empty()
        || !snapshot.reports.is_empty()
    {
        return;
    }
    let (fleet, mut replica) =
        (Fleet::new(stored(&world.nodes), &[], Some(&api)), Replica::new(world.clone()));
    for pool in fleet.pools.values().filter(|pool| !pool.members.is_empty() && pool.fault.is_none())
    {
        let (Some(object), Ok(Rendered { mut boot, .. })) =
            (pool.object, render::render(pool.name, &api))
        else {
            continue;
        };
        if let Some(revision) =
            render::reached_revision(object).filter(|reached| *reached != boot.revision)
        {
            (boot.revision, boot.kernel_arguments, boot.host_files) =
                (revision.into(), Vec::new(), None);
        }
        for machine in fleet.members(pool).filter(|_| boot.revision != restoring_revision()) {
            let spec = NodeStateSpec { boot: Some(boot.clone()), ..NodeStateSpec::default() };
            let mut state =
                NodeState { metadata: owned_by(machine.node, None), spec, status: None };
            let applied = Acknowledgement {
                revision: boot.revision.clone(),
                ..status(SectionState::Applied, "")
            };
            Section::Boot.set_status(&mut state, Some(applied));
            replica.put(|world| &mut world.states, Guarded(Ok(state)));
        }
    }
    snapshot.objects = replica.world;
}
