//! The names of the files in a suite's folder of runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use digline_protocol::{Stamp, entries};

use super::file::LARGEST_FILE;
use super::key::is_key;
use super::running;
use super::suite_store::SuiteStore;
use crate::refusal::{Result, refusal};

/// The `*.json` files among the runs, sorted, without that ending.
#[derive(Default)]
pub struct Listing {
    pub keyed: Vec<String>,
    pub(super) stray: Vec<String>,
}

impl SuiteStore {
    pub fn listing(&self) -> Result<Arc<Listing>> {
        let folder = &self.folders.runs;
        let read = || match self.list_runs_and_drop_stale_records() {
            Ok(listing) => {
                let weight = 100 * (listing.keyed.len() + listing.stray.len());
                (Ok(Arc::new(listing)), Some(weight))
            }
            Err(error) => (
                Err(refusal!("cannot list {}: {error}. Make it readable.", self.shown(folder))),
                None,
            ),
        };
        match Stamp::of(folder) {
            Some(stamp) => self.store.listings.get_or_read(folder, stamp, read),
            None => read().0,
        }
    }

    /// A record goes when its run has gone, which shows whenever the runs are listed anew.
    fn list_runs_and_drop_stale_records(&self) -> io::Result<Listing> {
        let is_ours = self.folders.records.ancestors().take(2).all(|folder| !folder.is_symlink());
        let records: Vec<PathBuf> = entries(&self.folders.records).collect();
        let listing = Listing::of(&self.folders.runs)?;
        let is_stale =
            |key: &str| listing.keyed.binary_search_by(|known| (**known).cmp(key)).is_err();
        let keys =
            records.iter().filter_map(|path| path.file_name()?.to_str()?.strip_suffix(".jsonl"));
        let stale: Vec<&str> = keys.filter(|key| is_ours && is_key(key) && is_stale(key)).collect();
        if !stale.is_empty() {
            // A rejudging has a record and no journal while it goes on.
            let is_running = running::is_running(&self.folders);
            let may_be_running =
                |key| is_running && listing.keyed.last().is_none_or(|newest| key > &**newest);
            let interrupted: HashSet<String> =
                self.journals().into_iter().map(|it| it.key).collect();
            for key in stale {
                if !(may_be_running(key)
                    || interrupted.contains(key)
                    || self.folders.run_file(key).exists())
                {
                    let _ = fs::remove_file(self.folders.record_file(key));
                }
            }
        }
        Ok(listing)
    }

    /// Every file among the runs, once none of them would hang or exhaust a reader without limits.
    pub fn ordinary_files(&self) -> Result<Vec<String>> {
        let listing = self.listing()?;
        let stems = [&listing.keyed[..], &listing.stray].concat();
        let is_hostile =
            |file: fs::Metadata| !(file.is_dir() || file.is_file()) || file.len() > LARGEST_FILE;
        let mut paths = stems.iter().map(|stem| self.folders.run_file(stem));
        match paths.find(|path| fs::metadata(path).is_ok_and(is_hostile)) {
            Some(path) => Err(refusal!(
                "{} is not a regular file of at most 512 MiB. Move it out of the store.",
                self.shown(&path)
            )),
            None => Ok(stems),
        }
    }
}

impl Listing {
    fn of(folder: &Path) -> io::Result<Self> {
        use io::ErrorKind::{NotADirectory, NotFound};
        let mut listing = Self::default();
        let entries = match fs::read_dir(folder) {
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(listing),
            entries => entries?,
        };
        for entry in entries {
            if let Some(stem) = entry?.file_name().to_string_lossy().strip_suffix(".json") {
                let list = if is_key(stem) { &mut listing.keyed } else { &mut listing.stray };
                list.push(stem.to_owned());
            }
        }
        listing.keyed.sort_unstable();
        Ok(listing)
    }
}
