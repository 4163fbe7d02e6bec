//! The CPU facts of each node.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::kinds::FeatureView;
use crate::model::object::namespace_of;
use crate::profiles::CpuFacts;

/// Every snapshot has one and few passes ask it, so the index is built at the first question.
pub struct CpusByNode {
    features: Vec<Arc<FeatureView>>,
    index: OnceLock<HashMap<String, CpuFacts>>,
}

impl CpusByNode {
    /// `namespace` is the one that the agents publish in.
    pub fn new(mut features: Vec<Arc<FeatureView>>, namespace: &str) -> Self {
        features.retain(|feature| namespace_of(&**feature) == namespace);
        Self { features, index: OnceLock::new() }
    }

    pub fn get(&self, node: &str) -> Option<&CpuFacts> {
        let build = || {
            let facts = self.features.iter().filter_map(|feature| feature.cpu_facts());
            facts.map(|(node, facts)| (node.to_owned(), facts)).collect()
        };
        self.index.get_or_init(build).get(node)
    }
}
