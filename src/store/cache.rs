//! What is kept in memory: the values that were used last, and what was made of a file.

use std::borrow::Borrow;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use digline_protocol::{Stamp, locked};
use lru::LruCache;

/// A run and two to hold it against stay in memory at any size, or each call would parse them.
const ALWAYS_KEPT: usize = 3;
/// What an entry takes, in bytes, beyond its value's own weight.
const ENTRY_WEIGHT: usize = 512;

/// Values up to a total weight in bytes. The least recently used go first.
pub struct Recent<K, V> {
    capacity: usize,
    state: Mutex<State<K, V>>,
}

struct State<K, V> {
    /// Each with its weight.
    entries: LruCache<K, (V, usize)>,
    weight: usize,
}

impl<K: Hash + Eq, V: Clone> Recent<K, V> {
    pub fn of_mebibytes(capacity: usize) -> Self {
        let state = Mutex::new(State { entries: LruCache::unbounded(), weight: 0 });
        Self { capacity: capacity << 20, state }
    }

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        locked(&self.state).entries.get(key).map(|(value, _)| value.clone())
    }

    pub fn put(&self, key: K, value: V, weight: usize) {
        let weight = weight + ENTRY_WEIGHT;
        let State { entries, weight: total } = &mut *locked(&self.state);
        let replaced = entries.put(key, (value, weight));
        *total = *total + weight - replaced.map_or(0, |(_, weight)| weight);
        while *total > self.capacity
            && entries.len() > ALWAYS_KEPT
            && let Some((_, (_, oldest))) = entries.pop_lru()
        {
            *total -= oldest;
        }
    }
}

/// What was made of a file, for as long as the file's stamp stays the same.
pub struct Cache<T>(Recent<PathBuf, (Stamp, T)>);

impl<T: Clone> Cache<T> {
    pub fn of_mebibytes(capacity: usize) -> Self {
        Self(Recent::of_mebibytes(capacity))
    }

    pub fn get(&self, path: &Path, stamp: Stamp) -> Option<T> {
        self.0.get(path).filter(|(then, _)| *then == stamp).map(|(_, value)| value)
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
        let is_settled = stamp.is_settled();
        let (value, weight) = read();
        if let Some(weight) = weight.filter(|_| is_settled) {
            self.0.put(path.into(), (stamp, value.clone()), weight);
        }
        value
    }
}

/// A digest of a file's content, which is read again only when its stamp has changed.
pub fn digest_of(path: &Path) -> Option<u64> {
    static DIGESTS: LazyLock<Cache<Option<u64>>> = LazyLock::new(|| Cache::of_mebibytes(32));
    DIGESTS.get_or_read(path, Stamp::of(path)?, || (digline_protocol::digest_of(path), Some(0)))
}
