//! kured's DaemonSet, whose lock both kured and the operator take.

use k8s_openapi::api::apps::v1::DaemonSet;
use kube::ResourceExt;

use crate::execute::replica::Stale;
use crate::model::kured::{Lock, USUAL_ANNOTATION};
use crate::model::object::Seen;

const ITS_OWN: &str = r#"{"nodeID": "manual"}"#;

#[derive(Default)]
pub struct Kured {
    daemon_set: DaemonSet,
    writes: usize,
}

impl Kured {
    pub fn lock(&self) -> Lock {
        Lock::of(&self.daemon_set)
    }

    pub fn is_rebooting_a_node(&self) -> bool {
        self.text() == Some(ITS_OWN)
    }

    /// It takes the lock only if that is free, and frees only its own.
    pub fn want_lock(&mut self, is_wanted: bool) {
        match (is_wanted, self.text()) {
            (true, None) => self.write(Some(ITS_OWN.into())),
            (false, Some(ITS_OWN)) => self.write(None),
            _ => {}
        }
    }

    /// For the operator's request.
    pub fn set_lock(&mut self, seen: &Seen, lock: Option<String>) -> Result<(), Stale> {
        if *seen != Seen::of(&self.daemon_set) {
            return Err(Stale("kured".into()));
        }
        self.write(lock);
        Ok(())
    }

    pub fn text(&self) -> Option<&str> {
        self.daemon_set.annotations().get(USUAL_ANNOTATION).map(String::as_str)
    }

    fn write(&mut self, lock: Option<String>) {
        self.writes += 1;
        self.daemon_set.metadata.resource_version = Some(self.writes.to_string());
        self.daemon_set.metadata.annotations =
            lock.map(|text| [(USUAL_ANNOTATION.into(), text)].into());
    }
}
