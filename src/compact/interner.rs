use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::{Arc, LazyLock, Weak};

use foldhash::quality::RandomState;
use parking_lot::Mutex;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// Hands out one `Arc` for equal values, and forgets a value with its last user.
pub struct Interner<T>(Mutex<Table<T>>);

struct Table<T> {
    by_hash: BTreeMap<u64, Weak<T>>,
    sweep_at: usize,
}

impl<T: Eq> Table<T> {
    fn find(&self, hash: u64, value: &T) -> Option<Arc<T>> {
        self.by_hash.get(&hash)?.upgrade().filter(|known| **known == *value)
    }
}

impl<T: Hash + Eq> Interner<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(Table { by_hash: BTreeMap::new(), sweep_at: 0 }))
    }

    pub fn find(&self, value: &T) -> Option<Arc<T>> {
        let hash = HASHER.hash_one(value);
        self.0.lock().find(hash, value)
    }

    pub fn share(&self, value: T) -> Arc<T> {
        let hash = HASHER.hash_one(&value);
        let mut table = self.0.lock();
        if let Some(known) = table.find(hash, &value) {
            return known;
        }
        // Sweeping whenever the table has doubled keeps the cost constant per value.
        if table.by_hash.len() >= table.sweep_at {
            table.by_hash.retain(|_, entry| entry.strong_count() > 0);
            table.sweep_at = 2 * table.by_hash.len() + 16;
        }
        let shared = Arc::new(value);
        table.by_hash.insert(hash, Arc::downgrade(&shared));
        shared
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_values_are_shared_and_unused_ones_forgotten() {
        let interner = Interner::new();
        let kept = interner.share(0);
        for churn in 1..10_000 {
            interner.share(churn);
        }
        assert!(Arc::ptr_eq(&kept, &interner.share(0)));
        assert!(interner.0.lock().by_hash.len() <= 18);
    }
}
