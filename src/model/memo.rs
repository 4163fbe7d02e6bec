//! Keeps the results of pure functions from one pass to the next.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

/// Results by their type and a key that names all that went into them. Losing it costs only time.
#[derive(Default)]
pub struct Memo(Mutex<HashMap<(TypeId, String), Kept>>);

struct Kept {
    value: Arc<dyn Any + Send + Sync>,
    was_used: bool,
}

impl Memo {
    /// The result for `key`. If `compute` gives none, it is asked again the next time.
    pub fn try_get<T: Any + Send + Sync>(
        &self,
        key: &str,
        compute: impl FnOnce() -> Option<T>,
    ) -> Option<Arc<T>> {
        let key = (TypeId::of::<T>(), key.to_owned());
        if let Some(kept) = self.0.lock().get_mut(&key) {
            kept.was_used = true;
            return kept.value.clone().downcast().ok();
        }
        let value = Arc::new(compute()?);
        self.0.lock().insert(key, Kept { value: value.clone(), was_used: true });
        Some(value)
    }

    /// The result for `key`.
    pub fn get<T: Any + Send + Sync>(&self, key: &str, compute: impl Fn() -> T) -> Arc<T> {
        self.try_get(key, || Some(compute())).unwrap_or_else(|| Arc::new(compute()))
    }

    /// Forgets what has not been asked for since the last call.
    pub fn sweep(&self) {
        self.0.lock().retain(|_, kept| std::mem::take(&mut kept.was_used));
    }
}
