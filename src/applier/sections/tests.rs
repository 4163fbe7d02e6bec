//! Each section on a host in memory, with an applier that dies after every possible change.

use std::time::Duration;

use k8s_openapi::jiff::SignedDuration;
use serde_json::{Value, json};

use crate::api::{Section, SectionState};
use crate::applier::engine::Applier;
use crate::model::sealing::ApplierKey;
use crate::simulation::bench::Bench;
use crate::simulation::host::{Fault, MemoryHost, SWAPPINESS};
use crate::testing::decode;

impl Bench {
    fn new(section: Section) -> Self {
        let grace = (section == Section::ControlPlane).then_some(50);
        Self::with(MemoryHost::new(40, grace))
    }

    fn order(&self, section: Section, content: &Value, is_permitted: bool) {
        let permit =
            json!({"section": section, "revision": content["revision"], "time": self.now.get()});
        let spec = json!({section.field(): content, "permit": is_permitted.then_some(permit)});
        self.state.borrow_mut().spec = decode(spec);
    }

    /// Ten minutes of a host, whose applier is started again whenever it has died or rebooted.
    fn run(&self, section: Section) -> Option<SectionState> {
        let new = || Applier::new(Duration::from_secs(120), ApplierKey::new([1; 32]));
        let mut applier = new();
        for _ in 0..8 {
            let orders = self.state.borrow().clone().into();
            applier.pass(&self.host, self, Some(orders));
            self.now.set(self.now.get() + SignedDuration::from_secs(75));
            let mut host = self.host.touch();
            while host.start_a_component().is_some() {}
            if host.changes_left.take_if(|left| *left == 0).is_some() || host.is_stopping {
                applier = new();
            }
            if host.is_stopping {
                drop(host);
                self.host.boot(self.now.get());
            }
        }
        section.state(&self.state.borrow())
    }

    /// The running and the next kernel's arguments, the sysctl, and the timing.
    fn settings(&self) -> String {
        let host = self.host.look();
        format!(
            "[{}] [{}] {} {:?}",
            host.arguments(),
            host.next_arguments(),
            host.files[SWAPPINESS],
            host.timing()
        )
    }
}

fn changes() -> [(Section, Value, &'static str); 4] {
    let sysctl = json!([{"key": "vm.swappiness", "value": "1"}]);
    [
        (
            Section::Boot,
            json!({"revision": "1", "kernelArguments": ["a", "b"]}),
            "[a b] [a b] 60 [40, 40]",
        ),
        (Section::Runtime, json!({"revision": "1", "sysctl": sysctl}), "[] [] 1 [40, 40]"),
        (
            Section::Kubelet,
            json!({"revision": "1", "nodeLeaseDurationSeconds": 80}),
            "[] [] 60 [80, 80]",
        ),
        (
            Section::ControlPlane,
            json!({"revision": "1", "nodeMonitorGracePeriod": "2m0s"}),
            "[] [] 60 [120, 120]",
        ),
    ]
}

#[test]
fn a_change_and_its_undoing_survive_a_crash_at_every_point() {
    for (section, content, expected) in changes() {
        for crash_after in 0..16 {
            let bench = Bench::new(section);
            let original = bench.settings();
            for (content, expected) in
                [(&content, expected), (&json!({"revision": "2"}), &original)]
            {
                bench.order(section, content, true);
                bench.host.touch().changes_left = Some(crash_after);
                let found = (bench.run(section), bench.settings());
                assert_eq!(
                    found,
                    (Some(SectionState::Applied), expected.into()),
                    "{section:?} {crash_after}"
                );
            }
            assert_eq!(bench.host.look().boots, if section == Section::Boot { 3 } else { 1 });
        }
    }
}

#[test]
fn nothing_is_disrupted_without_a_permit() {
    for (section, content, _) in
        changes().into_iter().filter(|(section, ..)| *section != Section::Runtime)
    {
        let bench = Bench::new(section);
        let original = bench.settings();
        bench.order(section, &content, false);
        assert_eq!((bench.run(section), bench.settings()), (Some(SectionState::Pending), original));
    }
}

#[test]
fn what_fails_is_taken_back_even_after_a_crash() {
    let [boot, _, kubelet, control_plane] = changes();
    for ((section, content, _), fault) in [
        (&boot, Fault::LoaderFails),
        (&boot, Fault::LoaderHangs),
        (&boot, Fault::RebootRefused),
        (&kubelet, Fault::ComponentsFail),
        (&control_plane, Fault::ComponentsFail),
    ] {
        for crash_after in 0..16 {
            let bench = Bench::new(*section);
            let original = bench.settings();
            bench.order(*section, content, true);
            bench.host.touch().fault = Some(fault);
            bench.host.touch().changes_left = Some(crash_after);
            let found = (bench.run(*section), bench.settings());
            assert_eq!(found, (Some(SectionState::Failed), original), "{fault:?} {crash_after}");
        }
    }
}

#[test]
fn the_arguments_of_a_late_reboot_go_once_they_are_withdrawn() {
    let (bench, mut applier) =
        (Bench::new(Section::Boot), Applier::new(Duration::ZERO, ApplierKey::new([1; 32])));
    let mut staged_after = |seconds, content: &Value| {
        bench.order(Section::Boot, content, true);
        bench.now.set(bench.now.get() + SignedDuration::from_secs(seconds));
        let orders = bench.state.borrow().clone().into();
        applier.pass(&bench.host, &bench, Some(orders));
        // Someone cancels the shutdown.
        bench.host.touch().is_stopping = false;
        bench.host.look().next_arguments().to_owned()
    };
    let (wanted, withdrawn) = (&changes()[0].1, &json!({"revision": "2"}));
    assert_eq!(
        [staged_after(0, wanted), staged_after(5, withdrawn), staged_after(60, withdrawn)],
        ["a b", "a b", ""]
    );
    assert_eq!(Section::Boot.state(&bench.state.borrow()), Some(SectionState::Applying));
}

#[test]
fn many_settings_cost_no_more_changes_of_the_journal_than_one() {
    let other_changes = |count: u32| {
        let bench = Bench::new(Section::Runtime);
        bench
            .host
            .touch()
            .files
            .extend((0..count).map(|at| (format!("/proc/sys/x/{at}"), "0".into())));
        let sysctl =
            Value::from_iter((0..count).map(|at| json!({"key": format!("x.{at}"), "value": "1"})));
        bench.order(Section::Runtime, &json!({"revision": "1", "sysctl": sysctl}), false);
        bench.host.touch().changes_left = Some(1000);
        assert_eq!(bench.run(Section::Runtime), Some(SectionState::Applied));
        1000 - count - bench.host.look().changes_left.unwrap()
    };
    assert_eq!(other_changes(200), other_changes(1));
}

/// How a stock setting fares on a host that has this file, and what the file reads then.
fn with_setting([section, key, value]: [&str; 3], file: [&str; 2]) -> (SectionState, String) {
    let bench = Bench::new(Section::Runtime);
    bench.host.touch().files.insert(file[0].into(), file[1].into());
    let settings = json!([{"section": section, "key": key, "value": value, "stock": true}]);
    bench.order(Section::Runtime, &json!({"revision": "1", "settings": settings}), false);
    let state = bench.run(Section::Runtime).unwrap();
    (state, bench.host.look().files[file[0]].clone())
}

#[test]
fn a_number_that_the_kernel_rounds_is_in_effect() {
    let file = ["/sys/module/nf_conntrack/parameters/hashsize", "512"];
    let found = with_setting(["net", "nf_conntrack_hashsize", "1000"], file);
    assert_eq!(found, (SectionState::Applied, "1024".into()));
}

#[test]
fn an_interrupt_that_cannot_be_moved_is_a_failure() {
    let on = |cpus| with_setting(["irq", "affinity", cpus], ["/proc/irq/7/smp_affinity", "f"]).0;
    assert_eq!([on("1"), on("0")], [SectionState::Applied, SectionState::Failed]);
}
