//! The folder that a run writes to. It is the only part of the store that the server makes.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use digline_protocol::{Facts, STORE_FOLDER};

use crate::refusal::{Result, refusal};

/// digline writes these at a first run, which it cannot do from behind the wall.
const GIT_RULES: [(&str, &str); 2] = [
    (
        ".gitignore",
        "# Runs and name tables hold payload, and stay out of git.\n*/runs/\n*/name-table/\n",
    ),
    (
        ".gitattributes",
        "# Registers only grow, so a merge keeps both sides.\n*/register/*.jsonl merge=union\n",
    ),
];

/// digline's rule for the name of a tenant, a suite or a run.
pub fn is_safe_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

pub struct RunFolder {
    pub store: PathBuf,
    pub tenant: PathBuf,
    /// The tenant's runs: what the wall is opened for.
    runs: PathBuf,
    /// This suite's runs.
    pub suite: PathBuf,
}

/// The sole right, among servers, to run one suite.
pub struct Claim {
    lock: File,
    pub(super) runs: PathBuf,
}

impl RunFolder {
    pub fn of(root: &Path, facts: &Facts) -> Result<Self> {
        if let Some(name) =
            [&facts.tenant, &facts.name].into_iter().find(|name| !is_safe_name(name))
        {
            return Err(refusal!(
                "the tenant or suite name {name:?} cannot name a folder. Use letters, digits, dot, dash and \
                 underscore, and begin with a letter or digit."
            ));
        }
        let store = root.join(STORE_FOLDER);
        let tenant = store.join(&facts.tenant);
        let runs = tenant.join("runs");
        let folder = Self { suite: runs.join(&facts.name), store, tenant, runs };
        match folder
            .suite
            .ancestors()
            .find_map(|existing| Some((existing, existing.canonicalize().ok()?)))
        {
            Some((link, target)) if !target.starts_with(root) => Err(refusal!(
                "{} links outside this repository, where no result is read or written. Replace the link with a folder.",
                link.strip_prefix(root).unwrap_or(link).display()
            )),
            _ => Ok(folder),
        }
    }

    pub fn journals(&self) -> PathBuf {
        self.suite.join(".pending")
    }

    /// Makes the layout and takes the claim, unless another server holds it.
    pub fn claim(&self, _paid_for: &super::Acknowledged) -> Result<Option<Claim>> {
        // Through a link, the folder left writable could be the baselines' own.
        let journals = self.journals();
        if let Some(link) = journals
            .ancestors()
            .take_while(|path| *path != self.store)
            .find(|path| path.is_symlink())
        {
            return Err(refusal!(
                "{} is a link, and a run is never written through one. Replace it with a folder.",
                link.display()
            ));
        }
        self.lay_out().map_err(|error| {
            refusal!("cannot prepare {}: {error}. Nothing was spent. Make room there, or make it writable.", self.suite.display())
        })
    }

    fn lay_out(&self) -> io::Result<Option<Claim>> {
        fs::create_dir_all(&self.suite)?;
        fs::create_dir_all(self.tenant.join("baselines"))?;
        for (name, rules) in GIT_RULES {
            let path = self.store.join(name);
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                // An empty file would pass for done, and leave payload unignored.
                file => file?
                    .write_all(rules.as_bytes())
                    .inspect_err(|_| drop(fs::remove_file(&path)))?,
            }
        }
        let folder = File::open(&self.suite)?;
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(None),
            // Where a file system cannot lock a folder, the journals still show a run in flight.
            Ok(()) | Err(TryLockError::Error(_)) => {
                Ok(Some(Claim { lock: folder, runs: self.runs.clone() }))
            }
        }
    }
}

impl Drop for Claim {
    /// Closing is not enough while a worker that is being forked holds a copy.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}
