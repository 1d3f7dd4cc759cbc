//! Which run a caller means. `latest` is found from the files' names, so its cost does not grow
//! with the history, and it is never an older run standing in for a newer one.

use std::sync::Arc;
use std::time::SystemTime;

use digline_protocol::{Source, Stamp, nanoseconds};

use super::key::time_of;
use super::run::Run;
use super::suite_store::SuiteStore;
use crate::refusal::{Result, refusal};
use crate::words::some_of;

/// Clocks of one machine, or of two that are kept in step, differ by less than this.
const CLOCK_SLACK: i64 = 2_000_000_000;

/// Stands before a key in a cursor, so that later pages have the note about `latest` too.
pub const ONCE_LATEST: &str = "latest:";

/// The run that a name stands for.
pub struct Chosen {
    pub run: Arc<Run>,
    pub source: Source,
    /// What else the caller should know about the choice.
    pub note: String,
}

impl Chosen {
    pub fn baseline(run: Arc<Run>) -> Self {
        Self { run, source: Source::Baseline, note: String::new() }
    }

    fn stored(run: Arc<Run>, note: String) -> Self {
        Self { source: Source::Key(run.header.key.clone()), run, note }
    }
}

impl SuiteStore {
    pub fn resolve(&self, wanted: Option<&str>) -> Result<Chosen> {
        match wanted {
            None | Some("latest") => self.latest(),
            Some(name) => {
                let key = name.strip_prefix(ONCE_LATEST);
                let is_meant = |latest: &Chosen| latest.source.key() == key;
                match key.and_then(|_| self.latest().ok()).filter(is_meant) {
                    Some(latest) => Ok(latest),
                    None => Ok(Chosen::stored(self.run(key.unwrap_or(name))?, String::new())),
                }
            }
        }
    }

    fn latest(&self) -> Result<Chosen> {
        // Journals first: a run that ends between the two reads is then seen in one of them.
        let journals = self.journals();
        let listing = self.listing()?;
        let stray = self.summarise(listing.stray.iter());
        let moment = |key: &'_ str| key.rsplit_once('-').map(|(moment, _)| moment.to_owned());
        let newest_moment = listing.keyed.last().and_then(|key| moment(key));
        // Of runs made in the same instant, digline takes the first by name.
        let named =
            listing.keyed.iter().rev().take_while(|key| moment(key) == newest_moment).last();
        let is_newer =
            |key: &String| named.is_none_or(|named| key > named) && !listing.keyed.contains(key);
        let unstored: Vec<_> = journals.iter().filter(|journal| is_newer(&journal.key)).collect();
        if let Some((key, writer)) = unstored.iter().find_map(|journal| journal.in_flight()) {
            return Err(refusal!(
                "latest is not known yet: the newer run {key} is in flight ({writer}). Wait for it to end, \
                 or name a stored run by its key."
            ));
        }
        let named = named.map(|key| self.run(key)).transpose().map_err(|refusal| {
            refusal.adding("It is the newest run, so latest is refused: run the suite again, or name an older run by its key.")
        })?;
        let oddly_named = stray.runs.last().filter(|odd| {
            named.as_ref().is_none_or(|run| odd.header.created_at > run.header.created_at)
        });

        let mut notes = stray.notes();
        if !unstored.is_empty() {
            let keys = some_of(unstored.iter().map(|journal| &journal.key));
            notes.push(format!("A newer run was interrupted and is not stored: {keys}. Calling run with resume=true may finish it."));
        }
        let Some(run) = oddly_named.map(|odd| self.run(&odd.header.key)).transpose()?.or(named)
        else {
            let none = refusal!(
                "suite {} has no stored run, so there is no latest. Call run to measure one.",
                self.folders.name
            );
            return Err(notes.iter().fold(none, |refusal, note| refusal.adding(note)));
        };
        self.refuse_if_dated_ahead(&run, &listing.keyed)?;
        notes.extend(self.newer_on_record(&run));
        Ok(Chosen::stored(run, notes.join(" ")))
    }

    /// A run from a clock that was ahead would stand in for every run made until its date.
    fn refuse_if_dated_ahead(&self, run: &Run, keys: &[String]) -> Result<()> {
        let (key, created_at) = (&run.header.key, &run.header.created_at);
        let written = |key: &str| Stamp::of(&self.folders.run_file(key)).map(|file| file.changed);
        let (Some(dated), Some(stored)) = (time_of(created_at), written(key)) else {
            return Ok(());
        };
        let is_in_the_future = dated > nanoseconds(SystemTime::now()) + CLOCK_SLACK;
        let hides_a_later_run = || {
            let previous = keys.iter().rev().find(|other| *other != key);
            dated > stored + CLOCK_SLACK && previous.and_then(|key| written(key)) > Some(stored)
        };
        if is_in_the_future || hides_a_later_run() {
            return Err(refusal!(
                "the run {key} is dated {created_at}, ahead of this machine's clock, so latest is refused: it \
                 would hide newer runs. Name a run by its key, or have a person delete that one."
            ));
        }
        Ok(())
    }

    /// Runs are not committed, so the baseline and the register may know of newer ones.
    fn newer_on_record(&self, run: &Run) -> Vec<String> {
        let is_newer = |created_at: &String| *created_at > run.header.created_at;
        let elsewhere = |source, key| {
            format!("The {source} names the newer run {key}, which is not stored here.")
        };
        let baseline = match self.baseline() {
            Ok(baseline) => baseline
                .filter(|run| is_newer(&run.header.created_at))
                .map(|run| elsewhere("baseline", run.header.key.clone())),
            Err(_) => Some("The baseline cannot be read, and may name a newer run.".into()),
        };
        let register = match self.registered_runs() {
            Ok(runs) => (runs.iter().filter(|run| is_newer(&run.created_at)))
                .max_by_key(|run| &run.created_at)
                .map(|run| elsewhere("register", run.key.clone())),
            Err(fault) => {
                Some(format!("The register cannot be read ({fault}), and may name a newer run."))
            }
        };
        baseline.into_iter().chain(register).collect()
    }
}
