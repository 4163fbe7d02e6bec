//! Tells our arguments on a running kernel's command line from the host's own.

use serde::{Deserialize, Serialize};

use super::loaders::find_last;
use crate::api::CgroupMode;
use crate::model::cgroups;
use crate::syntax::cmdline::{self, without_quotes};

/// One boot's command line, without quotes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Running {
    #[serde(rename = "own")]
    pub original: Vec<String>,
    /// The arguments that nodesmith added.
    #[serde(rename = "ours")]
    pub managed: Vec<String>,
    /// The cgroup version that the host boots into without our arguments.
    #[serde(rename = "ownCgroupMode")]
    pub original_cgroup_mode: Option<CgroupMode>,
}

pub fn unquoted(arguments: &[String]) -> Vec<String> {
    arguments.iter().map(|argument| without_quotes(argument)).collect()
}

impl Running {
    /// The boot after this one, for which the boot loader had `staged`. Our earlier arguments may
    /// still be there, if the boot loader did not take the change.
    pub fn next(&self, line: &str, staged: &[String], mode: CgroupMode) -> Self {
        let (all, staged) = (unquoted(&cmdline::split(line)), unquoted(staged));
        let (mut original, mut managed) = (Vec::new(), Vec::new());
        let mut rest = all.iter();
        let was_taken = staged.iter().all(|argument| rest.any(|one| one == argument));
        for argument in all.iter().rev() {
            let count = |list: &[String]| list.iter().filter(|one| *one == argument).count();
            let beyond_original = count(&all).saturating_sub(count(&self.original));
            let ever_managed = count(&self.managed).max(count(&staged)).min(beyond_original);
            let is_managed =
                count(&managed) < ever_managed.max(if was_taken { count(&staged) } else { 0 });
            if is_managed { &mut managed } else { &mut original }.insert(0, argument.clone());
        }
        let is_original_mode = cgroups::take_mode(&managed).0 == CgroupMode::Unset;
        Self {
            original,
            managed,
            original_cgroup_mode: is_original_mode.then_some(mode).or(self.original_cgroup_mode),
        }
    }

    /// If a reboot would change nothing: what the boot loader should hold to keep it so.
    pub fn satisfies(&self, wanted: &[String], mode: CgroupMode) -> Option<Vec<String>> {
        let (wanted_mode, others) = cgroups::take_mode(&unquoted(wanted));
        let is_in_mode = match wanted_mode {
            CgroupMode::Unset => self.original_cgroup_mode.is_none_or(|original| original == mode),
            wanted => wanted == mode,
        };
        let managed = cgroups::take_mode(&self.managed).1;
        let shares_key = |list: &[String], one: &str| {
            list.iter().any(|other| cmdline::key(other) == cmdline::key(one))
        };
        let (of_managed, of_host): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|one| shares_key(&managed, one));
        // A later argument with the same key would override a wanted one.
        let original =
            Vec::from_iter(self.original.iter().filter(|one| shares_key(&of_host, one)).cloned());
        let kept =
            wanted.iter().filter(|one| !self.managed.is_empty() && !shares_key(&of_host, one));
        (is_in_mode && of_managed == managed && original.ends_with(&of_host))
            .then(|| kept.cloned().collect())
    }

    /// Whether our arguments in this boot are those that a boot loader with `staged` would give it.
    pub fn has_only(&self, staged: &[String]) -> bool {
        self.managed == unquoted(staged)
    }

    /// This boot, with the host's own arguments among `wanted` counted as ours if `menu`, which is what
    /// the next boot gets, no longer has them. `None` if it has them all.
    pub fn adopting(&self, wanted: &[String], menu: &str) -> Option<Self> {
        let (wanted, menu) =
            (unquoted(wanted), menu.replace(['\'', '"', '\\'], "").replace('\0', " "));
        let is_in_menu = |one: &&String| find_last(&menu, one).is_some();
        let (relied_on, others): (Vec<_>, Vec<_>) =
            self.original.iter().partition(|one| wanted.contains(one));
        // A menu that shows none of the host's other arguments keeps them elsewhere, as in a variable.
        others.into_iter().find(is_in_menu)?;
        let lost = Vec::from_iter(
            relied_on.into_iter().filter(|one| !is_in_menu(one)).map(|one| cmdline::key(one)),
        );
        let is_lost = |one: &String| wanted.contains(one) && lost.contains(&cmdline::key(one));
        let original = self.original.iter().filter(|one| !is_lost(one)).cloned().collect();
        let managed = wanted
            .iter()
            .filter(|one| is_lost(one) || self.managed.contains(one))
            .cloned()
            .collect();
        (!lost.is_empty()).then_some(Self { original, managed, ..*self })
    }

    /// Our running arguments, as a boot loader is given them.
    pub fn as_staged(&self) -> Vec<String> {
        let quoted =
            |one: &String| if one.contains(' ') { format!("\"{one}\"") } else { one.clone() };
        self.managed.iter().map(quoted).collect()
    }

    /// The cgroup version that the host runs only because of our arguments.
    pub fn chosen_cgroup_mode(&self) -> Option<CgroupMode> {
        let chosen = Some(cgroups::take_mode(&self.managed).0);
        chosen.filter(|mode| *mode != CgroupMode::Unset && chosen != self.original_cgroup_mode)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use CgroupMode::{V1, V2};

    const TO_V1: &str =
        "systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1";
    const TO_V2: &str = r#"systemd.unified_cgroup_hierarchy=1 cgroup_no_v1="all""#;

    #[test]
    fn a_reboot_is_needed_only_where_it_would_change_something() {
        let v1_and_a = &format!("{TO_V1} a");
        for (case, own, ours, mode, wanted, staged) in [
            ("nothing", "ro", "", V2, "", Some("")),
            ("missing", "ro", "", V2, "a", None),
            ("set by hand", "a=1 ro b", "", V2, "a=1 b", Some("")),
            ("set by hand, then overridden", "a=1 a=2", "", V2, "a=1", None),
            ("another order", "ro", "a b", V2, "b a", None),
            ("one duplicate fewer", "ro", "a a", V2, "a", None),
            ("ours and the host's", "a", "a b", V2, "a b", Some("a b")),
            ("one more, set by hand", "b", "a", V2, "b a", Some("a")),
            ("to be removed", "ro", "a", V2, "", None),
            ("already on v2", "ro", "", V2, TO_V2, Some("")),
            ("not on v1", "ro", "", V2, TO_V1, None),
            ("back from v1", "ro", v1_and_a, V1, "a", None),
            ("v1 was ignored", "ro", TO_V1, V2, TO_V1, None),
            ("v2 was the host's own", "ro", TO_V2, V2, "", Some("")),
        ] {
            let first = Running::default().next(own, &[], V2);
            let running = first.next(&format!("{own} {ours}"), &cmdline::split(ours), mode);
            let wanted = cmdline::split(wanted);
            let found = running.satisfies(&wanted, mode).map(|list| list.join(" "));
            assert_eq!(found.as_deref(), staged, "{case}");
        }
    }

    #[test]
    fn arguments_that_the_boot_loader_failed_to_drop_stay_ours() {
        let running =
            Running::default().next("a ro", &[], V2).next("a ro a b", &cmdline::split("a b"), V2);
        assert_eq!(running.next("a ro a b", &[], V2).managed, ["a", "b"]);
        assert_eq!(running.next("a ro", &[], V2).original, ["a", "ro"]);
    }

    #[test]
    fn the_hosts_own_argument_is_not_taken_for_one_that_the_boot_loader_ignored() {
        let running =
            Running::default().next("a ro", &[], V2).next("a ro", &cmdline::split("a b"), V2);
        assert_eq!(running.satisfies(&[], V2), Some(Vec::new()));
    }
}
