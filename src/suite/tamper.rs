//! Where no wall stands, noticing that a baseline or a register changed under project code.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use digline_protocol::{STORE_FOLDER, Seen, Stamp};

use super::locked;
use crate::words::some_of;

pub struct Tampering {
    root: PathBuf,
    /// The files that changed, as they were left.
    changed: Mutex<Vec<Seen>>,
}

impl Tampering {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root, changed: Mutex::default() }
    }

    pub(super) fn committed(&self) -> Vec<Seen> {
        let entries = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        let tenants = entries(self.root.join(STORE_FOLDER));
        let folders =
            tenants.flat_map(|tenant| [tenant.join("baselines"), tenant.join("register")]);
        folders.flat_map(entries).map(Seen::now).collect()
    }

    pub(super) fn note_changes_since(&self, before: &[Seen]) {
        let altered = before
            .iter()
            .filter(|then| !then.is_unchanged())
            .map(|then| Seen::now(then.path.clone()));
        let created = self
            .committed()
            .into_iter()
            .filter(|now| !before.iter().any(|then| then.path == now.path));
        locked(&self.changed).extend(altered.chain(created));
    }

    /// Stands in every answer for as long as a file is as project code left it.
    pub fn warning(&self) -> Option<String> {
        let mut changed = locked(&self.changed);
        changed.retain(|seen| Stamp::of(&seen.path) == seen.stamp);
        let names =
            changed.iter().flat_map(|seen| seen.path.strip_prefix(&self.root)).map(Path::display);
        (!changed.is_empty()).then(|| {
            format!(
                "The baseline or register changed while project code ran: {}. Unless a person changed it \
                 just then, trust no comparison until it is restored from git.",
                some_of(names)
            )
        })
    }
}
