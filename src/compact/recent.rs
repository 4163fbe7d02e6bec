use std::collections::VecDeque;

use parking_lot::Mutex;

/// The latest few results, each with what it came from.
pub struct Recent<K, T>(Mutex<VecDeque<(K, T)>>);

impl<K, T> Default for Recent<K, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K, T> Recent<K, T> {
    pub const CAPACITY: usize = 64;

    pub const fn new() -> Self {
        Self(Mutex::new(VecDeque::new()))
    }

    pub fn find(&self, is_same: impl Fn(&K) -> bool) -> Option<T>
    where
        T: Clone,
    {
        self.0.lock().iter().find(|(key, _)| is_same(key)).map(|(_, result)| result.clone())
    }

    pub fn keep(&self, key: K, result: T) {
        let mut results = self.0.lock();
        results.truncate(Self::CAPACITY - 1);
        results.push_front((key, result));
    }
}
