//! One change of every kind, with each of its writes and commands failing in turn, or the power cut there.
//! The test plays the operator, and nobody else helps the host.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::api::{HostFile, Section, SectionState};
use crate::applier::engine::{Applier, Environment};
use crate::model::sealing::ApplierKey;
use crate::model::sections::Content;
use crate::simulation::bench::Bench;
use crate::simulation::host::{KUBELET, MemoryHost, OWN_FILE, SWAPPINESS};
use crate::testing::decode;

const APPENDED: &str = "/etc/list";

/// What the host has with a version. 0 is its own.
fn expected(version: u8) -> String {
    match version {
        0 => "[] [] Some(\"own\") Some(\"own\") \"first\\n\" [] 60 None".into(),
        _ => format!(
            "[a={version}] [a={version}] Some(\"{version}\") Some(\"{version}\") \"first\\nv{version}\\n\" [\"u{version}.service\"] {version} Some(\"{version}\")"
        ),
    }
}

fn sections(version: u8) -> [(Section, Value); 3] {
    if version == 0 {
        return Section::OF_REVISION.map(|section| (section, json!({"revision": ""})));
    }
    let unit = format!("u{version}.service");
    let files = json!({
        OWN_FILE: HostFile::with(version.to_string().as_bytes()),
        APPENDED: HostFile { append: true, ..HostFile::with(format!("v{version}\n").as_bytes()) },
        format!("/etc/systemd/system/{unit}"): HostFile::with(b"[Install]\nWantedBy=multi-user.target\n"),
    });
    let (arguments, set) =
        ([format!("a={version}")], json!({"files": files, "units": {unit: true}}));
    [
        (
            Section::Boot,
            json!({"revision": "", "kernelArguments": arguments, "hostFiles": set, "trial": trial()}),
        ),
        (Section::Kubelet, json!({"revision": "", "config": {"maxPods": version}})),
        (
            Section::Runtime,
            json!({"revision": "", "sysctl": [{"key": "vm.swappiness", "value": version.to_string()}]}),
        ),
    ]
}

fn trial() -> Value {
    json!({"required": false, "timeoutSeconds": 900})
}

impl Bench {
    fn with_own_files(boots_once: bool) -> Self {
        let host = MemoryHost::new(40, None);
        host.touch().files.extend(
            [(OWN_FILE, "own"), (APPENDED, "first\n")]
                .map(|(path, text)| (path.into(), text.into())),
        );
        if boots_once {
            host.touch().allow_trials();
        }
        host.boot(Timestamp::UNIX_EPOCH);
        Self::with(host)
    }

    /// The running and the next arguments, the booted and the next file, the appended one, the enabled
    /// units, the sysctl and the kubelet's field.
    fn summary(&self) -> String {
        let host = self.host.look();
        let enabled =
            host.files.keys().filter_map(|path| path.split_once("multi-user.target.wants/"));
        let enabled =
            Vec::from_iter(enabled.map(|(_, unit)| unit).filter(|unit| unit.starts_with('u')));
        let pods = host.files[KUBELET].split_once("maxPods: ").map(|(_, rest)| rest.trim());
        let (now, next, files) = (host.arguments(), host.next_arguments(), &host.files);
        let (booted, file) = (&host.booted_file, files.get(OWN_FILE));
        format!(
            "[{now}] [{next}] {booted:?} {file:?} {:?} {enabled:?} {} {pods:?}",
            files[APPENDED], files[SWAPPINESS]
        )
    }

    fn ask_for(&self, version: u8) {
        let spec = &mut self.state.borrow_mut().spec;
        for (section, content) in sections(version) {
            Content::decode(section, &content).unwrap().with_revision().put_in(spec);
        }
        spec.trial = Some(decode(trial()));
    }

    /// Permits what is pending, the reboot first, and confirms once all is applied.
    fn play_operator(&self) {
        let state = &mut *self.state.borrow_mut();
        let owed = [Section::Boot, Section::Kubelet]
            .into_iter()
            .filter(|section| section.state(state) != Some(SectionState::Applied));
        let owed = Vec::from_iter(owed);
        let next =
            owed.first().filter(|section| section.state(state) != Some(SectionState::Failed));
        state.spec.permit = next.map(|section| decode(json!({"section": section, "revision": section.revision(state), "time": self.now()})));
        state.spec.assignment = Some(decode(json!({"owed": owed})));
        if owed.is_empty() && Section::Runtime.state(state) == Some(SectionState::Applied) {
            let id = [Section::Boot, Section::Kubelet]
                .into_iter()
                .find_map(|section| section.status(state)?.trial_id.clone());
            state.spec.confirmed_trial = id;
        }
    }

    /// The applier and the operator work until the applier has died, or for a quarter of an hour.
    fn work(&self) {
        let new = || Applier::new(Duration::from_secs(120), ApplierKey::new([1; 32]));
        let mut applier = new();
        for _ in 0..12 {
            self.play_operator();
            let orders = self.state.borrow().clone().into();
            applier.pass(&self.host, self, Some(orders));
            if self.host.look().changes_left == Some(0) {
                return;
            }
            self.now.set(self.now() + SignedDuration::from_secs(75));
            while self.host.touch().start_a_component().is_some() {}
            if self.boot_if_asked() {
                applier = new();
            }
        }
    }

    fn boot_if_asked(&self) -> bool {
        let (before, mut count) = (self.host.look().boots, 0);
        while self.host.look().is_stopping {
            count += 1;
            assert!(count <= 2, "it keeps rebooting");
            self.host.boot(self.now());
        }
        self.host.look().boots != before
    }

    /// With no applier, until no timer runs.
    fn leave_alone(&self) {
        for _ in 0..4 {
            self.host.fall_back(self.now());
            self.boot_if_asked();
        }
        assert_eq!(self.host.look().timers.len(), 0);
    }

    #[track_caller]
    fn go_to(&self, version: u8, case: &str) {
        self.ask_for(version);
        self.work();
        assert_eq!(self.summary(), expected(version), "{case}: {:?}", self.state.borrow().status);
        assert_eq!(self.host.look().timers.len(), 0, "{case}");
    }

    /// How many writes and commands the change takes.
    fn count_changes(&self, version: u8) -> u32 {
        self.host.touch().changes_left = Some(1000);
        self.go_to(version, "counting");
        1000 - self.host.touch().changes_left.take().unwrap()
    }
}

/// `strike` makes something go wrong after so many changes, while the host goes to the version.
fn at_every_step(strike: impl Fn(&Bench, u32, u8)) {
    for (boots_once, old, new) in [(false, 0, 2), (false, 1, 2), (true, 1, 2), (true, 1, 0)] {
        let prepared = || {
            let bench = Bench::with_own_files(boots_once);
            let own = bench.host.look().files.clone();
            bench.go_to(old, "the start");
            (bench, own)
        };
        let mut outcomes = Vec::new();
        for step in 0..=prepared().0.count_changes(new) {
            let ((bench, own), case) =
                (prepared(), format!("{old} to {new}, once {boots_once}, step {step}"));
            strike(&bench, step, new);
            bench.leave_alone();
            let found = bench.summary();
            assert!([old, new].map(expected).contains(&found), "{case}: {found}");
            outcomes.push(found);

            bench.go_to(3, &case);
            bench.go_to(0, &case);
            let left = Vec::from_iter(
                bench
                    .host
                    .look()
                    .files
                    .keys()
                    .filter(|path| !own.contains_key(*path) && !path.starts_with("/proc"))
                    .cloned(),
            );
            assert_eq!(left, [""; 0], "{case}");
        }
        assert!([old, new].iter().all(|version| outcomes.contains(&expected(*version))));
    }
}

#[test]
fn a_power_cut_at_any_step_leaves_the_old_revision_or_the_new() {
    at_every_step(|bench, step, version| {
        bench.host.touch().changes_left = Some(step);
        bench.ask_for(version);
        bench.work();
        bench.host.touch().changes_left = None;
        bench.host.touch().is_stopping = true;
        bench.boot_if_asked();
    });
}

#[test]
fn a_write_or_a_command_that_fails_leaves_the_old_revision_or_the_new() {
    at_every_step(|bench, step, version| {
        bench.host.touch().fails_after = Some(step);
        bench.ask_for(version);
        bench.work();
        bench.host.touch().fails_after = None;
    });
}

#[test]
fn a_fall_back_that_fails_or_loses_power_at_any_step_is_finished() {
    for (boots_once, loses_power) in [(false, false), (false, true), (true, false), (true, true)] {
        for step in 0..60 {
            let bench = Bench::with_own_files(boots_once);
            bench.go_to(1, "the start");
            bench.ask_for(2);
            let mut applier = Applier::new(Duration::MAX, ApplierKey::new([1; 32]));
            while !bench.host.look().files[KUBELET].contains("maxPods: 2") {
                bench.play_operator();
                let orders = bench.state.borrow().clone().into();
                applier.pass(&bench.host, &bench, Some(orders));
                bench.boot_if_asked();
            }
            let boots = bench.host.look().boots;
            if loses_power {
                bench.host.touch().changes_left = Some(step);
                _ = crate::applier::alone::fall_back(&bench.host, bench.now());
                bench.host.touch().changes_left = None;
                bench.host.touch().is_stopping = true;
                bench.boot_if_asked();
            } else {
                bench.host.touch().fails_after = Some(step);
            }
            bench.leave_alone();
            let case = format!("once {boots_once}, power {loses_power}, step {step}");
            assert_eq!(bench.summary(), expected(1), "{case}");
            assert!(bench.host.look().boots <= boots + 2, "{case}");
        }
    }
}

#[test]
fn a_link_that_is_cut_before_the_reboot_leaves_one_revision_and_spares_a_repair_its_second_try() {
    for (repair, end) in [(false, 1), (true, 2)] {
        let bench = Bench::with_own_files(false);
        bench.go_to(1, "the start");
        bench.ask_for(2);
        bench.state.borrow_mut().spec.trial.iter_mut().for_each(|trial| trial.repair = repair);
        let mut applier = Applier::new(Duration::MAX, ApplierKey::new([1; 32]));
        let mut pass = || {
            let orders = bench.state.borrow().clone().into();
            applier.pass(&bench.host, &bench, Some(orders));
        };
        bench.play_operator();
        bench.state.borrow_mut().spec.permit = None;
        pass();
        assert_eq!(bench.host.look().files[SWAPPINESS], "2");

        bench.play_operator();
        bench.is_cut_off.set(true);
        for _ in 0..3 {
            bench.leave_alone();
            pass();
            assert_eq!(bench.summary(), expected(1));
        }
        bench.is_cut_off.set(false);
        bench.work();
        assert_eq!(bench.summary(), expected(end));
    }
}
