//! What was made of a file, kept in memory for as long as the file's stamp stays the same.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use digline_protocol::{Stamp, locked};
use lru::LruCache;

pub struct Cache<T> {
    capacity: usize,
    /// The entries, and the sum of their weights.
    state: Mutex<(LruCache<PathBuf, Entry<T>>, usize)>,
}

struct Entry<T> {
    stamp: Stamp,
    value: T,
    /// In bytes.
    weight: usize,
}

impl<T: Clone> Cache<T> {
    pub fn of_mebibytes(capacity: usize) -> Self {
        Self { capacity: capacity << 20, state: Mutex::new((LruCache::unbounded(), 0)) }
    }

    pub fn get(&self, path: &Path, stamp: Stamp) -> Option<T> {
        let mut state = locked(&self.state);
        state.0.get(path).filter(|entry| entry.stamp == stamp).map(|entry| entry.value.clone())
    }

    /// `read` gives the value, and its weight if it may be kept. `stamp` was taken before it.
    pub fn get_or_read(
        &self,
        path: &Path,
        stamp: Stamp,
        read: impl FnOnce() -> (T, Option<usize>),
    ) -> T {
        self.get(path, stamp).unwrap_or_else(|| self.refresh(path, stamp, read))
    }

    pub fn refresh(
        &self,
        path: &Path,
        stamp: Stamp,
        read: impl FnOnce() -> (T, Option<usize>),
    ) -> T {
        const ENTRY: usize = 512;
        let is_settled = stamp.is_settled();
        let (value, weight) = read();
        if let Some(weight) = weight.filter(|_| is_settled).map(|weight| weight + ENTRY) {
            let (entries, total) = &mut *locked(&self.state);
            let replaced = entries.put(path.into(), Entry { stamp, value: value.clone(), weight });
            *total = *total + weight - replaced.map_or(0, |old| old.weight);
            while *total > self.capacity
                && let Some((_, oldest)) = entries.pop_lru()
            {
                *total -= oldest.weight;
            }
        }
        value
    }
}
