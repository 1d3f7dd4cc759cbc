//! Read-only access to `.digline/`.

mod cache;
mod config;
mod document;
mod file;
mod history;
mod journal;
mod key;
mod latest;
mod metadata;
mod parse;
mod projection;
pub mod register;
mod run;
mod summary;

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use digline_protocol::{Disclosure, Stamp};

pub use config::{Scalar, SystemConfig};
pub use file::{Fault, schema_advice};
pub use history::History;
pub use journal::Journal;
pub use latest::Resolved;
pub use run::*;
pub use summary::Summary;

use crate::refusal::{Refusal, Result, refusal};
use crate::suite::{RunFolder, Suite, is_safe_name};
use crate::words::nearest;
use cache::Cache;
use key::is_key;
use register::Register;

type Read<T> = Result<Arc<T>, Fault>;

/// One repository's store, and what is remembered of it.
pub struct Store {
    root: PathBuf,
    /// Each with the disclosure that it was read under.
    runs: Cache<(Arc<Disclosure>, Read<Run>)>,
    summaries: Cache<Read<Summary>>,
    registers: Cache<Read<Register>>,
    listings: Cache<Result<Arc<Listing>>>,
}

/// The part of the store that belongs to one suite.
pub struct Shelf<'a> {
    store: &'a Store,
    suite: &'a Suite,
    pub folder: RunFolder,
}

/// The `*.json` files among the runs, sorted, without that ending.
#[derive(Default)]
pub struct Listing {
    pub keyed: Vec<String>,
    stray: Vec<String>,
}

impl Store {
    pub fn new(root: PathBuf) -> Self {
        Self {
            root,
            runs: Cache::of_mebibytes(96),
            summaries: Cache::of_mebibytes(32),
            registers: Cache::of_mebibytes(8),
            listings: Cache::of_mebibytes(8),
        }
    }

    pub fn shelf<'a>(&'a self, suite: &'a Suite) -> Result<Shelf<'a>> {
        Ok(Shelf { store: self, suite, folder: RunFolder::of(&self.root, &suite.facts)? })
    }
}

impl Shelf<'_> {
    pub fn run(&self, key: &str) -> Result<Arc<Run>> {
        let path = self.run_path(key);
        match is_safe_name(key).then(|| stamp(&path)).flatten() {
            Some(stamp) => self
                .whole(&path, stamp, Some(key))
                .map_err(|fault| self.unusable("run", &path, &fault)),
            None => Err(match self.journals().iter().find(|journal| journal.key == key) {
                Some(Journal { writer: Some(_), .. }) => {
                    refusal!("the run {key} is in flight, and not stored yet. Wait for it to end.")
                }
                Some(_) => refusal!(
                    "the run {key} was interrupted, and is not stored. Call run with resume=true."
                ),
                None => {
                    let listing = self.listing()?;
                    let keys = listing.keyed.iter().map(String::as_str).chain(["latest"]);
                    refusal!(
                        "suite {} has no run {key:?}; list_runs gives the keys.{}",
                        self.name(),
                        nearest(key, keys)
                    )
                }
            }),
        }
    }

    pub fn baseline(&self) -> Result<Option<Arc<Run>>> {
        self.read_baseline().transpose().map_err(|fault| {
            let refusal = self.unusable("baseline", &self.baseline_path(), &fault);
            match fault {
                Fault::OtherSchema(_) => refusal,
                _ => refusal.adding("A person should repair it, or restore it from git."),
            }
        })
    }

    pub fn required_baseline(&self) -> Result<Arc<Run>> {
        self.baseline()?.ok_or_else(|| {
            refusal!(
                "suite {} has no baseline yet. Call explain to read a run alone; a person approves one with `digline promote`.",
                self.name()
            )
        })
    }

    pub fn read_baseline(&self) -> Option<Read<Run>> {
        let path = self.baseline_path();
        stamp(&path).map(|stamp| self.whole(&path, stamp, None))
    }

    pub fn register(&self) -> Read<Register> {
        let path = self.folder.tenant.join("register").join(format!("{}.jsonl", self.name()));
        let Some(stamp) = stamp(&path) else { return Ok(Arc::default()) };
        self.store.registers.get_or_read(&path, stamp, || {
            let text = file::read_text(&path, &self.folder.store);
            weighed(text.and_then(|text| register::parse(&text).map_err(Fault::Invalid)), |_| {
                stamp.size as usize
            })
        })
    }

    pub fn journals(&self) -> Vec<Journal> {
        journal::journals(&self.folder.journals(), &self.folder.suite)
    }

    pub fn listing(&self) -> Result<Arc<Listing>> {
        let folder = &self.folder.suite;
        let list = || {
            let mut listing = Listing::default();
            let entries = match fs::read_dir(folder) {
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    return Ok(listing);
                }
                entries => entries?,
            };
            for entry in entries {
                if let Some(stem) = entry?.file_name().to_string_lossy().strip_suffix(".json") {
                    if is_key(stem) { &mut listing.keyed } else { &mut listing.stray }
                        .push(stem.to_owned());
                }
            }
            listing.keyed.sort_unstable();
            Ok(listing)
        };
        let read = || match list() {
            Ok(listing) => {
                let weight = 100 * (listing.keyed.len() + listing.stray.len());
                (Ok(Arc::new(listing)), Some(weight))
            }
            Err::<_, io::Error>(error) => (
                Err(refusal!("cannot list {}: {error}. Make it readable.", self.shown(folder))),
                None,
            ),
        };
        match Stamp::of(folder) {
            Some(stamp) => self.store.listings.get_or_read(folder, stamp, read),
            None => read().0,
        }
    }

    fn name(&self) -> &str {
        &self.suite.facts.name
    }

    fn run_path(&self, key: &str) -> PathBuf {
        self.folder.suite.join(format!("{key}.json"))
    }

    fn baseline_path(&self) -> PathBuf {
        self.folder.tenant.join("baselines").join(format!("{}.json", self.name()))
    }

    fn shown<'p>(&self, path: &'p Path) -> std::path::Display<'p> {
        path.strip_prefix(&self.store.root).unwrap_or(path).display()
    }

    fn unusable(&self, what: &str, path: &Path, fault: &Fault) -> Refusal {
        refusal!("the {what} {} cannot be used: {fault}.", self.shown(path))
    }

    fn whole(&self, path: &Path, stamp: Stamp, key: Option<&str>) -> Read<Run> {
        let disclosure = &self.suite.facts.disclosure;
        let read = || {
            let (run, weight) = weighed(self.read(path, key, disclosure), |run| {
                let texts = run
                    .artifacts
                    .values()
                    .flat_map(Artifact::text_to_compare)
                    .map(str::len)
                    .sum::<usize>();
                // Parsed metadata is about as large as all of the file's text.
                let metadata = if disclosure.score_metadata.is_empty() && run.metadata.is_empty() {
                    0
                } else {
                    stamp.size
                };
                run.all_verdicts().count() * (size_of::<Verdict>() + 64) + texts + metadata as usize
            });
            ((Arc::new(disclosure.clone()), run), weight)
        };
        let kept = self.store.runs.get(path, stamp).filter(|(under, _)| **under == *disclosure);
        kept.unwrap_or_else(|| self.store.runs.refresh(path, stamp, read)).1
    }

    fn summary(&self, path: &Path, stamp: Stamp, key: &str) -> Read<Summary> {
        self.store.summaries.refresh(path, stamp, || {
            let run = self.read(path, Some(key), &Disclosure::default());
            weighed(run.map(|run| Summary::of(&run, stamp.modified)), Summary::weight)
        })
    }

    /// Reads the run filed under `key`, or the baseline if there is none.
    fn read(&self, path: &Path, key: Option<&str>, disclosure: &Disclosure) -> Result<Run, Fault> {
        let parsed = parse::parse(&file::read_text(path, &self.folder.store)?, disclosure);
        let claimed =
            parsed.as_ref().map_or_else(|unparsed| unparsed.1.as_ref(), |run| Some(&run.about.key));
        if let Some(claimed) = claimed.filter(|claimed| key.is_some_and(|key| key != *claimed)) {
            return Err(Fault::Misfiled(claimed.clone()));
        }
        let run = parsed.map_err(|unparsed| unparsed.0)?;
        let (about, facts) = (&run.about, &self.suite.facts);
        let is_reference = !about.projected || !(about.promoted_at.is_empty() || run.has_responses);
        ensure(
            about.tenant == facts.tenant && about.suite == facts.name,
            "it belongs to another tenant or suite",
        )
        .and(ensure(key.is_none_or(is_safe_name), "its key cannot name a file"))
        .and(ensure(
            key.is_some() || is_reference,
            "it is a projection of a run that nobody promoted",
        ))
        .map_err(|rule| Fault::Invalid(rule.into()))?;
        Ok(run)
    }
}

/// A link that leads nowhere is still a file that should have been a run.
fn stamp(path: &Path) -> Option<Stamp> {
    fs::metadata(path).or_else(|_| fs::symlink_metadata(path)).ok().as_ref().map(Stamp::from)
}

fn weighed<T>(read: Result<T, Fault>, weigh: impl Fn(&T) -> usize) -> (Read<T>, Option<usize>) {
    let weight = match &read {
        Ok(value) => Some(weigh(value)),
        Err(Fault::Inaccessible(_)) => None,
        Err(_) => Some(0),
    };
    (read.map(Arc::new), weight)
}

fn ensure(holds: bool, broken_rule: &'static str) -> Result<(), &'static str> {
    holds.then_some(()).ok_or(broken_rule)
}

/// Python's `round(value, 6)`, the precision of everything stored.
pub fn round6(value: f64) -> f64 {
    let scaled = value * 1e6;
    let whole = scaled.round();
    if scaled.abs() < 1e12 && (scaled - whole).abs() < 0.499 {
        return whole / 1e6;
    }
    // Python rounds the exact decimal expansion; scaling lands on the other side of some ties.
    format!("{value:.6}").parse().unwrap_or(value)
}
