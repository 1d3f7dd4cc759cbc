//! Every file in a suite's `runs` folder: the runs, and what was left out.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::Arc;

use digline_protocol::Stamp;
use rayon::prelude::*;
use serde_json::{Map, Value};

use super::fault::Fault;
use super::suite_store::{SuiteStore, stamp};
use super::summary::Summary;
use crate::refusal::Result;
use crate::words::{count, some_of};

/// How much is parsed side by side, so that memory does not grow with the cores.
const BYTES_AT_ONCE: u64 = 256 << 20;

/// A suite's stored runs, and the files among them that give no run.
#[derive(Default)]
pub struct History {
    /// Oldest first.
    pub runs: Vec<Arc<Summary>>,
    /// How many files are at each other schema.
    pub skipped: BTreeMap<i64, usize>,
    pub unreadable: Vec<(String, Fault)>,
    pub misfiled: Vec<(String, Fault)>,
    pub refused: Vec<(String, Fault)>,
}

impl SuiteStore {
    /// The history as it was when `newest` was the newest key.
    pub fn history(&self, newest: &str) -> Result<History> {
        let listing = self.listing()?;
        let keyed = listing.keyed.iter().filter(|key| key.as_str() <= newest);
        Ok(self.summarise(keyed.chain(&listing.stray)))
    }

    pub fn summarise<'a>(&self, stems: impl Iterator<Item = &'a String>) -> History {
        let mut found = Vec::new();
        let mut unread = Vec::new();
        for stem in stems {
            let path = self.folders.run_file(stem);
            let Some(stamp) = stamp(&path) else { continue };
            match self.store.summaries.get(&path, stamp) {
                Some(summary) => found.push((stem, summary)),
                None => unread.push((stem, path, stamp)),
            }
        }
        let read = |(stem, path, stamp): &(&'a String, PathBuf, Stamp)| {
            (*stem, self.summary(path, *stamp, stem))
        };
        let largest = unread.iter().map(|(_, _, stamp)| stamp.size).max().unwrap_or(0);
        let at_once = (BYTES_AT_ONCE / largest.max(1)).max(1) as usize;
        for batch in unread.chunks(at_once) {
            match batch {
                [only] => found.push(read(only)),
                _ => found.par_extend(batch.par_iter().map(read)),
            }
        }
        found.sort_by_key(|(stem, _)| *stem);

        let mut history = History::default();
        for (stem, summary) in found {
            match summary {
                Ok(summary) => history.runs.push(summary),
                Err(Fault::OtherSchema { found, .. }) => {
                    *history.skipped.entry(found).or_default() += 1
                }
                Err(fault @ Fault::Misfiled(_)) => history.misfiled.push((stem.clone(), fault)),
                Err(fault @ Fault::Invalid(_)) => history.refused.push((stem.clone(), fault)),
                Err(fault) => history.unreadable.push((stem.clone(), fault)),
            }
        }
        history.runs.sort_by(|a, b| a.header.created_at.cmp(&b.header.created_at));
        history
    }
}

/// The kinds of file that give no run: the field of an answer that counts them, and their name.
const LEFT_OUT: [(&str, &str); 3] =
    [("unreadable", "unreadable file"), ("refused", "invalid run"), ("misfiled", "misfiled run")];

impl History {
    /// One sentence for each kind of file that was left out.
    pub fn notes(&self) -> Vec<String> {
        let mut notes: Vec<String> =
            self.skipped.iter().map(|(schema, runs)| skipped_note(schema, *runs as u64)).collect();
        let kinds = [&self.unreadable, &self.refused, &self.misfiled].into_iter().zip(LEFT_OUT);
        for (files, (_, kind)) in kinds.filter(|(files, _)| !files.is_empty()) {
            let named = files.iter().map(|(stem, fault)| format!("{stem}.json ({fault})"));
            notes.push(format!("Left out: {}: {}.", count(files.len(), kind), some_of(named)));
        }
        notes
    }
}

/// As [`History::notes`], for an answer of digline's own, which counts those files and names none.
pub fn notes_from_counts(answer: &Map<String, Value>) -> Vec<String> {
    let skipped = answer.get("skipped").and_then(Value::as_object).into_iter().flatten();
    let schemas = skipped.filter_map(|(schema, runs)| Some(skipped_note(schema, runs.as_u64()?)));
    let files = LEFT_OUT.iter().filter_map(|(field, kind)| {
        let files = answer.get(*field)?.as_u64().filter(|files| *files > 0)?;
        Some(format!("Left out: {}.", count(files, kind)))
    });
    schemas.chain(files).collect()
}

fn skipped_note(schema: impl Display, runs: u64) -> String {
    format!("Left out: {} at schema {schema}.", count(runs, "run"))
}
