//! What a seed stands for. Every event can happen in any state, so any part of a scenario is one too.

use fastrand::Rng;

use super::events::{BY_CPUS, FILES, TUNINGS};
use super::host::Fault;
use super::policy::{HARMFUL, HARMFUL_FILE, HARMFUL_SYSCTL};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub seed: u64,
    pub control_planes: usize,
    pub workers: usize,
    pub max_unavailable: usize,
    /// The first worker's Lease duration and every grace period, in seconds, before nodesmith.
    pub original_timing: (i64, i64),
    /// Picks the RolloutPolicy that the pools `worker` and `rt` have.
    pub policy: Option<usize>,
    pub events: Vec<Event>,
    /// Planned and then made once the fleet is at rest.
    pub last_edit: Option<Event>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pool {
    Master,
    Worker,
    Realtime,
}

/// Faults are most telling on a node that is being disrupted.
#[derive(Clone, Copy, Debug)]
pub enum Target {
    Node(usize),
    /// The first with a claim, or else the first worker.
    Busy,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// So many steps of the operator, the watches and the hosts, in the order that the seed picks.
    Work {
        steps: usize,
        seed: u16,
    },
    Sleep {
        minutes: i64,
    },

    /// The number picks the profile's arguments and sysctl.
    Tune(Pool, usize),
    DeleteTuning(Pool),
    /// The profile comes to include one that does not exist.
    BreakProfile(Pool),
    /// The number picks the content of a MachineConfig's file.
    WriteFile(Pool, usize),
    /// `nodesmith rollout retry`.
    Retry(Pool),
    /// `nodesmith rollout undo`.
    Undo(Pool),
    /// `nodesmith reboot`, for one node or for its whole pool.
    Reboot(Target, bool),
    /// The package manager's file comes or goes.
    Sentinel(Target, bool),
    Alert(bool),
    FailHooks(bool),
    /// Every object of nodesmith's is made again without its status, as from a backup.
    Restore,
    /// The node's agent publishes its CPU facts, or they go.
    CpuFacts(Target, bool),
    /// The node's condition goes bad for a reason of its own, or recovers.
    Sicken(Target, bool),
    CutLink(Target, bool),
    /// From now on, a harmful boot kills its host, and a machine health check deletes the Node.
    MakeHarmDeadly,
    /// The applier starts again, with a clock that is so many minutes ahead.
    StepHostClock(Target, i64),
    /// For the operator and the API server. A step forward is a [`Event::Sleep`].
    StepClockBack {
        minutes: i64,
    },
    /// The number picks the latency profile, or deletes the NodeConfig.
    Configure(usize),
    /// The KubeletConfig that gives the pool the static CPU policy comes or goes.
    PinCpus(Pool, bool),

    /// The annotation `nodesmith.io/hold` comes or goes.
    Hold(Target, bool),
    Pause(Pool, bool),
    SetBudget(Pool, usize),
    Move(Target),
    /// The label of the pool `rt` goes, which nobody has asked for, or comes back.
    LoseLabel(Target, bool),
    DeletePool(Pool),
    CreatePool(Pool),
    DeleteMachineConfig(Pool),
    DeleteState(Target),
    DeleteNode(Target),
    Cordon(Target, bool),
    InstallApplier(bool),
    BlockEvictions(bool),
    Join {
        is_control_plane: bool,
        /// Whether it registers with the start-up taint.
        is_tainted: bool,
    },
    /// kured asks for its lock, or has finished with it.
    Kured(bool),

    /// The number picks one of the operator's watches.
    Lag(usize, bool),
    LagApplier(Target, bool),
    /// A standby takes over, with its watches of Nodes and NodeStates as far behind as they were.
    CrashOperator,
    /// The operator's next request fails, before or after it takes effect.
    FailRequest {
        takes_effect: bool,
    },
    /// After so many more changes to its host.
    CrashApplier(Target, u32),
    Break(Target, Fault),
    Fix(Target),
    PowerCycle(Target),
    /// Something changes the sysctl, and takes our arguments out of the boot loader.
    Drift(Target),
    RemoveJournal(Target),
}

impl Pool {
    pub const ALL: [Self; 3] = [Self::Master, Self::Worker, Self::Realtime];

    pub fn name(self) -> &'static str {
        ["master", "worker", "rt"][self as usize]
    }
}

type Maker = fn(&mut Rng) -> Event;

/// A run draws on a few of these, so that each meets the others often enough to go deep.
const THEMES: &[&[Maker]] = &[
    &[|rng| Event::Pause(pool(rng), rng.bool())],
    &[|rng| Event::SetBudget(pool(rng), rng.usize(1..=3))],
    &[|rng| Event::Move(target(rng))],
    &[|rng| Event::DeletePool(pool(rng)), |rng| Event::CreatePool(pool(rng))],
    &[|rng| Event::DeleteTuning(pool(rng)), |rng| Event::DeleteMachineConfig(pool(rng))],
    &[|rng| Event::DeleteState(target(rng))],
    &[|rng| Event::DeleteNode(target(rng))],
    &[|rng| Event::Cordon(target(rng), true), |rng| Event::Cordon(target(rng), false)],
    &[|_| Event::InstallApplier(false), |_| Event::InstallApplier(true)],
    &[|rng| Event::BlockEvictions(rng.bool())],
    &[|rng| Event::Join { is_control_plane: rng.bool(), is_tainted: false }],
    &[|rng| Event::Join { is_control_plane: rng.u8(..6) == 0, is_tainted: true }],
    &[|rng| Event::Kured(rng.bool())],
    &[|rng| Event::Lag(rng.usize(..16), rng.bool()), |rng| Event::Lag(rng.usize(..2), rng.bool())],
    &[|rng| Event::LagApplier(target(rng), rng.bool())],
    &[|_| Event::CrashOperator, |rng| Event::FailRequest { takes_effect: rng.bool() }],
    &[|rng| Event::CrashApplier(target(rng), rng.u32(..14))],
    &[
        |rng| Event::Break(target(rng), rng.choice(Fault::ALL).unwrap()),
        |rng| Event::Fix(target(rng)),
    ],
    &[|rng| Event::Break(target(rng), Fault::LoaderIgnored)],
    &[
        |rng| Event::Move(target(rng)),
        |rng| Event::LoseLabel(target(rng), rng.u8(..4) > 0),
        |_| Event::Tune(Pool::Realtime, 3),
    ],
    &[|rng| Event::Drift(target(rng)), |rng| Event::RemoveJournal(target(rng))],
    &[|rng| Event::Hold(target(rng), rng.bool())],
    &[|rng| Event::PowerCycle(target(rng))],
    &[|rng| Event::BreakProfile(pool(rng)), tune],
    &[|rng| Event::Retry(pool(rng)), |rng| Event::Undo(pool(rng))],
    &[|_| Event::Restore],
    &[
        |rng| Event::StepHostClock(target(rng), rng.i64(-600..600)),
        |rng| Event::StepClockBack { minutes: rng.i64(1..20) },
    ],
    &[|rng| Event::CpuFacts(target(rng), rng.bool()), |rng| Event::Tune(pool(rng), BY_CPUS)],
    &[|rng| Event::Sicken(target(rng), rng.u8(..3) > 0)],
    &[|rng| Event::CutLink(target(rng), rng.bool())],
    &[|rng| Event::Break(target(rng), Fault::StaysDown), |rng| Event::DeleteNode(target(rng))],
    &[|rng| Event::Sleep { minutes: rng.choice([1, 6, 21]).unwrap() }],
];

/// One seed in four that has a policy draws on these too.
const DAY_TWO: &[Maker] = &[
    |rng| Event::Reboot(target(rng), rng.bool()),
    |rng| Event::Sentinel(target(rng), rng.u8(..4) > 0),
    |rng| Event::Alert(rng.bool()),
    |rng| Event::FailHooks(rng.u8(..3) == 0),
];

fn pool(rng: &mut Rng) -> Pool {
    rng.choice([Pool::Master, Pool::Realtime, Pool::Worker, Pool::Worker, Pool::Worker]).unwrap()
}

fn target(rng: &mut Rng) -> Target {
    if rng.u8(..3) == 0 { Target::Node(rng.usize(..8)) } else { Target::Busy }
}

fn tune(rng: &mut Rng) -> Event {
    Event::Tune(pool(rng), rng.usize(..TUNINGS.len()))
}

fn configure(rng: &mut Rng) -> Event {
    Event::Configure(rng.usize(..6))
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let rng = &mut Rng::with_seed(seed);
        // Editing YAML makes runs with a NodeConfig several times as slow as the others.
        let has_latency = rng.u8(..6) == 0;
        let (mut edits, mut events): (Vec<Maker>, _) = match has_latency {
            true => (vec![configure, configure], vec![Event::Configure(rng.usize(2..5))]),
            false => (Vec::new(), vec![Event::Tune(Pool::Worker, 1)]),
        };
        if rng.u8(..12) == 0 {
            edits.extend([
                |rng| Event::PinCpus(pool(rng), rng.bool()),
                |_| Event::PinCpus(Pool::Worker, true),
            ] as [Maker; 2]);
        }
        edits.extend(
            [tune, |rng| Event::WriteFile(pool(rng), rng.usize(..FILES.len()))] as [Maker; 2]
        );
        let policy =
            (rng.u8(..3) > 0).then(|| rng.usize(..8) + if seed.is_multiple_of(4) { 8 } else { 0 });
        if policy.is_some() {
            let harmful: [Maker; 3] = [
                |_| Event::Tune(Pool::Worker, HARMFUL),
                |_| Event::Tune(Pool::Worker, HARMFUL_SYSCTL),
                |_| Event::WriteFile(Pool::Worker, HARMFUL_FILE),
            ];
            let harm = rng.choice(harmful).unwrap();
            edits.push(harm);
            if seed.is_multiple_of(5) {
                events.insert(0, Event::MakeHarmDeadly);
            }
            if !has_latency && rng.bool() {
                events.push(harm(rng));
            }
        }
        let mut themes =
            Vec::from_iter((0..rng.usize(2..=5)).map(|_| *rng.choice(THEMES).unwrap()));
        themes.extend([DAY_TWO; 3].into_iter().filter(|_| policy >= Some(8)));
        // A node's turn under a policy takes hundreds of steps, so those runs have fewer, longer stretches.
        let (count, stretches) =
            if policy.is_some() { (3..10, [15, 150, 600]) } else { (6..18, [5, 30, 120]) };
        for _ in 0..rng.usize(count) {
            let makers = if rng.u8(..5) == 0 { &edits[..] } else { rng.choice(&themes).unwrap() };
            let most = rng.choice(stretches).unwrap();
            events.extend([
                Event::Work { steps: rng.usize(..most), seed: rng.u16(..) },
                rng.choice(makers).unwrap()(rng),
            ]);
        }
        let last_edits =
            [tune(rng), Event::DeleteTuning(pool(rng)), Event::Move(Target::Node(rng.usize(..8)))];
        Self {
            seed,
            control_planes: if has_latency { rng.usize(1..=2) } else { rng.usize(..=1) },
            workers: rng.usize(2..=3),
            max_unavailable: rng.choice([1, 1, 2]).unwrap(),
            original_timing: rng.choice([(40, 50), (200, 400)]).unwrap(),
            policy,
            events,
            last_edit: last_edits.get(rng.usize(..9)).copied(),
        }
    }
}
