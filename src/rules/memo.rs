//! Nodes of one model share their features, so most work need be done only once for all of them.

use std::sync::{Arc, Weak};

use super::facts::Feature;
use crate::compact::Recent;

/// Results by the identity of the features that they came from.
pub struct Memo<T>(Recent<Identities, T>);

/// A weak reference keeps the address from being used again, but not the content alive.
type Identities = Box<[Option<Weak<Feature>>]>;

impl<T: Clone> Memo<T> {
    pub fn new() -> Self {
        Self(Recent::default())
    }

    pub fn get_or_compute(
        &self,
        features: &[Option<&Arc<Feature>>],
        compute: impl FnOnce() -> T,
    ) -> T {
        // No other node could use the result, and keeping it would push out those that others can.
        if features.iter().flatten().any(|one| !one.is_shared()) {
            return compute();
        }
        let is_same = |known: &Identities| {
            let known = known.iter().map(|one| one.as_ref().map(Weak::as_ptr));
            known.eq(features.iter().map(|one| one.map(Arc::as_ptr)))
        };
        self.0.find(is_same).unwrap_or_else(|| {
            let result = compute();
            let identities = features.iter().map(|one| one.map(Arc::downgrade)).collect();
            self.0.keep(identities, result.clone());
            result
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::Facts;
    use crate::testing::decode;

    /// Features are shared across the process, so each test has its own values.
    fn node(value: &str) -> Facts {
        decode(json!({"attributes": {"memo.test": {"elements": {"value": value}}}}))
    }

    /// Gives, for each node that it is called with, the number of the run that made its result.
    fn runs() -> impl FnMut(&Facts) -> u32 {
        let (memo, mut runs) = (Memo::new(), 0..);
        move |node| memo.get_or_compute(&[node.get("memo.test")], || runs.next().unwrap())
    }

    #[test]
    fn only_the_same_shared_features_give_a_remembered_result() {
        let ([a, also_a, b, _also_b, alone], none) =
            (["a", "a", "b", "b", "c"].map(node), Facts::default());
        let results = [&a, &b, &also_a, &none, &none, &alone, &alone].map(runs());
        assert_eq!(results, [0, 1, 0, 2, 2, 3, 4]);
    }

    #[test]
    fn nodes_with_features_of_their_own_push_out_nothing_however_often_they_are_cloned() {
        let (shared, mut run) = (["shared", "shared"].map(node), runs());
        assert_eq!(run(&shared[0]), 0);
        for index in 0..2 * Recent::<Identities, u32>::CAPACITY {
            let before_an_update = node(&format!("own {index}"));
            let own = node(&format!("own {index}"));
            drop(before_an_update);
            let _clones = (own.clone(), own.get("memo.test").cloned(), Facts::merge([&own]));
            run(&Facts::merge([&own]));
        }
        assert_eq!(run(&shared[1]), 0);
    }
}
