//! Cuts a failing scenario down to the events that it needs.

use super::play;
use super::scenario::{Event, Scenario};

pub fn describe_failure(seed: u64) -> String {
    let scenario = Scenario::of(seed);
    let Err(violation) = play(&scenario, false).1 else {
        return format!("seed {seed} fails only at times");
    };
    let fails =
        |one: &Scenario| play(one, false).1.is_err_and(|other| other.rule == violation.rule);
    let smallest = shrink(scenario, fails);
    let (log, result) = play(&smallest, true);
    let Scenario { events, .. } = &smallest;
    let log = log.join("\n");
    format!(
        "{log}\n\n{events:?}\n\nseed {seed}: {}\nrepeat it with SEED={seed}",
        result.unwrap_err()
    )
}

/// Goes round the possible cuts until none is left that keeps the failure.
fn shrink(mut best: Scenario, fails: impl Fn(&Scenario) -> bool) -> Scenario {
    let mut next = 0;
    loop {
        let cuts = smaller_ones(&best);
        let mut round = (next.min(cuts.len())..cuts.len()).chain(0..next.min(cuts.len()));
        let Some(found) = round.find(|at| fails(&cuts[*at])) else { return best };
        (best, next) = (cuts[found].clone(), found);
    }
}

/// The boldest cuts first.
fn smaller_ones(scenario: &Scenario) -> Vec<Scenario> {
    let (count, mut all) = (scenario.events.len(), Vec::new());
    let mut add = |edit: &dyn Fn(&mut Scenario)| {
        let mut smaller = scenario.clone();
        edit(&mut smaller);
        all.push(smaller);
    };
    for length in [8, 2, 1].into_iter().filter(|length| *length <= count) {
        (0..=count - length)
            .rev()
            .step_by(length)
            .for_each(|at| add(&|one| drop(one.events.drain(at..at + length))));
    }
    for (at, event) in scenario.events.iter().enumerate() {
        if let Event::Work { steps: steps @ 2.., seed } = *event {
            add(&|one| one.events[at] = Event::Work { steps: steps / 2, seed });
        }
    }
    if scenario.last_edit.is_some() {
        add(&|one| one.last_edit = None);
    }
    if scenario.workers > 1 {
        add(&|one| one.workers -= 1);
    }
    if scenario.control_planes > 0 {
        add(&|one| one.control_planes -= 1);
    }
    all
}

#[test]
fn only_what_the_failure_needs_is_left() {
    let mut scenario = Scenario::of(1);
    scenario.events.retain(|event| !matches!(event, Event::Work { steps: 200.., .. }));
    scenario.events.insert(3, Event::Sleep { minutes: 99 });
    scenario.events.push(Event::Work { steps: 1000, seed: 0 });
    let fails = |one: &Scenario| {
        let mut events = one.events.iter();
        events.any(|event| matches!(event, Event::Sleep { minutes: 99 }))
            && events.any(|event| matches!(event, Event::Work { steps: 200.., .. }))
    };
    let left = shrink(scenario, fails).events;
    assert_eq!(format!("{left:?}"), "[Sleep { minutes: 99 }, Work { steps: 250, seed: 0 }]");
}
