//! Nodes of one model share their features, so most work need be done only once for all of them.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::facts::Feature;

const MAX_REMEMBERED: usize = 64;
/// A feature that only one node has is held by its NodeFeature and by the evaluation under way.
const HOLDERS_OF_UNSHARED: usize = 2;

/// The latest few results, each with what it came from.
pub struct Recent<K, T>(Mutex<VecDeque<(K, T)>>);

impl<K, T> Default for Recent<K, T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K, T: Clone> Recent<K, T> {
    pub fn find(&self, is_same: impl Fn(&K) -> bool) -> Option<T> {
        self.0.lock().iter().find(|(key, _)| is_same(key)).map(|(_, result)| result.clone())
    }

    pub fn keep(&self, key: K, result: T) {
        let mut results = self.0.lock();
        results.truncate(MAX_REMEMBERED - 1);
        results.push_front((key, result));
    }
}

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
        if features.iter().flatten().any(|one| Arc::strong_count(one) <= HOLDERS_OF_UNSHARED) {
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
    use super::*;

    #[test]
    fn only_the_same_shared_features_give_a_remembered_result() {
        let fleet = || Vec::from_iter(std::iter::repeat_n(Arc::new(Feature::default()), 3));
        let (a, b, alone) = (fleet(), fleet(), Arc::default());
        let memo = Memo::new();
        let mut runs = 0..;
        let results =
            [Some(&a[0]), Some(&b[0]), Some(&a[1]), None, None, Some(&alone), Some(&alone)]
                .map(|feature| memo.get_or_compute(&[feature], || runs.next().unwrap()));
        assert_eq!(results, [0, 1, 0, 2, 2, 3, 4]);
    }
}
