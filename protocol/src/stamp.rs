//! Telling whether a file is still the one that was read. All of this crate that is
//! particular to Unix is here.

use std::fs::{self, File, Metadata};
use std::hash::{Hash, Hasher};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

const SECOND: i64 = 1_000_000_000;

/// A file's identity, size and times, in nanoseconds. The status-change time cannot be set back,
/// so an edit that keeps the size and the modification time still shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub identity: FileIdentity,
    pub size: u64,
    pub modified: i64,
    pub changed: i64,
}

/// Which file or folder it is, whatever it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
    born: Option<i64>,
}

/// A digest of any value. Unlike the standard library's, it is the same in every process.
pub fn hash_of(value: impl Hash) -> u64 {
    let mut hash = Xxh3Default::new();
    value.hash(&mut hash);
    hash.finish()
}

/// Nanoseconds since 1970.
pub fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

impl From<&Metadata> for Stamp {
    fn from(meta: &Metadata) -> Self {
        let born = meta.created().ok().map(nanoseconds);
        Self {
            identity: FileIdentity { device: meta.dev(), inode: meta.ino(), born },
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

    /// The form in which a stamp is stored.
    pub fn digest(self) -> u64 {
        hash_of(self)
    }

    /// Whether any later edit is sure to give another stamp. File times advance in ticks: of up
    /// to 10 ms, or of whole seconds on some file systems.
    pub fn is_settled(&self) -> bool {
        let tick = if self.changed % SECOND == 0 { 2 * SECOND } else { SECOND / 50 };
        nanoseconds(SystemTime::now()) - self.changed > tick
    }

    /// A file made after `instant` may be a copy that kept its times; one that already existed
    /// has no such reason for a later status change.
    pub fn edited_after(&self, instant: i64) -> bool {
        let existed = self.identity.born.is_some_and(|born| born <= instant);
        self.modified > instant || (existed && self.changed > instant)
    }

    pub fn made_after(&self, instant: i64) -> bool {
        self.identity.born.unwrap_or(self.changed) > instant
    }
}

/// A file or folder as it was at one moment, or the fact that it was absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Seen {
    pub path: PathBuf,
    pub stamp: Option<Stamp>,
    /// Kept only where the stamp was too fresh to rely on.
    pub digest: Option<u64>,
}

impl Seen {
    pub fn now(path: PathBuf) -> Self {
        let stamp = Stamp::of(&path);
        let digest = stamp.filter(|stamp| !stamp.is_settled()).and_then(|_| digest_of(&path));
        Self { path, stamp, digest }
    }

    pub fn is_unchanged(&self) -> bool {
        Stamp::of(&self.path) == self.stamp
            && self.digest.is_none_or(|digest| digest_of(&self.path) == Some(digest))
    }
}

/// A digest of a regular file's content, or of the names in a folder.
pub fn digest_of(path: &Path) -> Option<u64> {
    if path.is_file() {
        let mut hash = Xxh3Default::new();
        io::copy(&mut io::BufReader::with_capacity(1 << 16, File::open(path).ok()?), &mut hash)
            .ok()?;
        return Some(hash.digest());
    }
    let names = fs::read_dir(path).ok()?.flatten().map(|entry| entry.file_name());
    Some(names.fold(0, |all, name| all ^ xxh3_64(name.as_encoded_bytes())))
}
