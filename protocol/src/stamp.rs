//! Telling whether a file is still the one that was read.

use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const SECOND: i64 = 1_000_000_000;

/// A file's identity, size and times, in nanoseconds. The status-change time cannot be set back,
/// so an edit that keeps the size and the modification time still shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    device: u64,
    inode: u64,
    born: Option<i64>,
    pub size: u64,
    pub modified: i64,
    changed: i64,
}

fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl From<&Metadata> for Stamp {
    fn from(meta: &Metadata) -> Self {
        Self {
            device: meta.dev(),
            inode: meta.ino(),
            born: meta.created().ok().map(nanoseconds),
            size: meta.size(),
            modified: meta.mtime().saturating_mul(SECOND).saturating_add(meta.mtime_nsec()),
            changed: meta.ctime().saturating_mul(SECOND).saturating_add(meta.ctime_nsec()),
        }
    }
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().as_ref().map(Self::from)
    }

    /// Whether any later edit is sure to give another stamp. File times advance in ticks: of up
    /// to 10 ms, or of whole seconds on some file systems.
    pub fn is_settled(&self) -> bool {
        let tick = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        nanoseconds(SystemTime::now()) - self.changed > tick
    }

    /// The same file or folder, whatever it now holds.
    pub fn identity(&self) -> (u64, u64, Option<i64>) {
        (self.device, self.inode, self.born)
    }

    /// A file made after `instant` may be a copy that kept its times; one that already existed
    /// has no such reason for a later status change.
    pub fn edited_after(&self, instant: i64) -> bool {
        let existed = self.born.is_some_and(|born| born <= instant);
        self.modified > instant || (existed && self.changed > instant)
    }
}

/// A file or folder as it was at one moment, or the fact that it was absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub path: PathBuf,
    pub stamp: Option<Stamp>,
    /// Kept only where the stamp was too fresh to rely on.
    content: Option<u64>,
}

impl Seen {
    pub fn now(path: PathBuf) -> Self {
        let stamp = Stamp::of(&path);
        let content = stamp.filter(|stamp| !stamp.is_settled()).and_then(|_| content_hash(&path));
        Self { path, stamp, content }
    }

    pub fn is_unchanged(&self) -> bool {
        Stamp::of(&self.path) == self.stamp
            && self.content.is_none_or(|hash| content_hash(&self.path) == Some(hash))
    }
}

fn content_hash(path: &Path) -> Option<u64> {
    if path.is_file() {
        return fs::read(path).ok().map(|bytes| xxh3_64(&bytes));
    }
    let names = fs::read_dir(path).ok()?.flatten().map(|entry| entry.file_name());
    Some(names.fold(0, |all, name| all ^ xxh3_64(name.as_bytes())))
}
