//! A small fleet in one thread, on a virtual clock. The planners, the executor, the write rules and
//! the applier are the real ones. Hosts, watches, pods and the administrator are simulated.
//!
//! A seed gives a `scenario`. `fleet` plays its `events`, and checks the `invariants` after every
//! step. Then the faults stop, and `ending` checks that the fleet converges as `plan` has foretold.

mod api;
pub mod bench;
mod canaries;
mod day_two;
mod ending;
mod events;
mod fleet;
mod grub;
pub mod host;
mod invariants;
mod kured;
mod node;
mod operator;
mod policy;
mod scenario;
mod shrink;

use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fleet::Fleet;
use invariants::Violation;
use scenario::Scenario;

const SEEDS: u64 = 1000;
const RANDOM_RUN: Duration = Duration::from_secs(600);

/// Gives what has happened, if `is_logged`, and the invariant that was broken, if any.
fn play(scenario: &Scenario, is_logged: bool) -> (Vec<String>, Result<(), Violation>) {
    let mut fleet = Fleet::new(scenario, is_logged);
    let run = AssertUnwindSafe(|| {
        scenario.events.iter().try_for_each(|event| fleet.happen(*event))?;
        ending::check(&mut fleet, scenario)
    });
    let panicked = |_| Err(Violation { rule: "nothing panics", detail: "see above".into() });
    let result = std::panic::catch_unwind(run).unwrap_or_else(panicked);
    (fleet.take_log(), result)
}

/// Plays the seeds from `first` on, while `goes_on` says so, and gives how many that were.
fn play_seeds(first: u64, goes_on: impl Fn(u64) -> bool + Sync) -> u64 {
    let (started, failed) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
    let work = || {
        let mut played = 0;
        while let count = started.fetch_add(1, Ordering::Relaxed)
            && goes_on(count)
            && count < failed.load(Ordering::Relaxed)
        {
            if play(&Scenario::of(first.wrapping_add(count)), false).1.is_err() {
                failed.fetch_min(count, Ordering::Relaxed);
            }
            played += 1;
        }
        played
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let played = std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..threads).map(|_| scope.spawn(work)));
        workers.into_iter().map(|worker| worker.join().unwrap()).sum()
    });
    match failed.into_inner() {
        u64::MAX => played,
        count => panic!("{}", shrink::describe_failure(first.wrapping_add(count))),
    }
}

#[test]
fn the_invariants_hold_and_the_fleet_converges_as_planned() {
    play_seeds(crate::testing::seed(), |count| count < SEEDS);
}

#[test]
#[ignore = "it takes ten minutes; run `make simulate`"]
fn for_ten_minutes() {
    let started = Instant::now();
    let played = play_seeds(crate::testing::seed(), |_| started.elapsed() < RANDOM_RUN);
    eprintln!("{played} seeds have passed");
}

#[test]
fn a_seed_always_plays_the_same_and_seeds_reach_every_phase() {
    let logs = Vec::from_iter((1..=150).map(|seed| play(&Scenario::of(seed), true).0.join("\n")));
    for (seed, log) in (1..=10).zip(&logs) {
        assert_eq!(play(&Scenario::of(seed), true).0.join("\n"), *log, "seed {seed}");
    }
    let all = logs.concat();
    for word in [
        "Draining",
        "Permitted",
        "Verifying",
        "Soaking",
        "Failed",
        "Unconfirmed",
        "stale",
        "restarts",
        "on trial",
        "passed its trial",
        "gone back to its earlier kernel arguments",
        "falls back",
        "RollingBack",
        "Spreading",
        "Vanished",
        "Silent",
        "Invalid",
        "Undone",
        "put Files",
        "put Pin",
        "SetTaints",
        "SetKuredLock",
        "RunHook",
        "Reboot is Applying",
    ] {
        assert!(all.contains(word), "no run has come to {word}");
    }
}
