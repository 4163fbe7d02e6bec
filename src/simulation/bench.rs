//! A host in memory with its NodeState, for tests that play the operator.

use std::cell::{Cell, RefCell};

use k8s_openapi::jiff::Timestamp;

use super::host::MemoryHost;
use crate::api::{Acknowledgement, NodeState, Section};
use crate::applier::engine::Environment;
use crate::applier::error::{Error, Result};

pub struct Bench {
    pub host: MemoryHost,
    pub state: RefCell<NodeState>,
    pub now: Cell<Timestamp>,
    pub is_cut_off: Cell<bool>,
}

impl Bench {
    pub fn with(host: MemoryHost) -> Self {
        let state = RefCell::new(NodeState::new("n", Default::default()));
        Self { host, state, now: Cell::default(), is_cut_off: Cell::default() }
    }
}

impl Environment for Bench {
    fn now(&self) -> Timestamp {
        self.now.get()
    }

    fn server_time(&self) -> Option<Timestamp> {
        Some(self.now())
    }

    /// An applier that has died reaches nobody.
    fn is_connected(&self) -> bool {
        self.host.look().changes_left != Some(0) && !self.is_cut_off.get()
    }

    fn read_file_set(&self, name: &str) -> Result<String> {
        Err(Error::Missing(name.into()))
    }

    fn write_status(
        &self,
        _: &NodeState,
        section: Section,
        status: Option<&Acknowledgement>,
    ) -> Result<Option<String>> {
        if !self.is_connected() {
            return Err(Error::Request { code: None, message: "no route".into() });
        }
        section.set_status(&mut self.state.borrow_mut(), status.cloned());
        Ok(None)
    }
}
