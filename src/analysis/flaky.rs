//! Checks that flipped between two runs of the same code.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use crate::store::{RunHeader, Status, SuiteStore, Summary};
use crate::suite::changes::{Changes, Modified, between_records};

const RECENT_RUNS: usize = 10;

/// The last few runs up to one, and which of them measured the same thing.
pub struct RecentRuns<'a> {
    runs: Vec<Arc<Summary>>,
    store: &'a SuiteStore,
    changes: &'a Changes<'a>,
    /// By the indexes of two runs.
    are_alike: RefCell<HashMap<[usize; 2], bool>>,
}

impl<'a> RecentRuns<'a> {
    pub fn up_to(run: &RunHeader, store: &'a SuiteStore, changes: &'a Changes<'a>) -> Self {
        // A run is not worth reading if nothing could show what code it measured.
        let can_be_placed = |key: &&String| {
            run.git_commit.is_some()
                || store.record(key).is_some()
                || changes.is_unedited_since(key)
        };
        let listing = store.listing().unwrap_or_default();
        let recent = listing.keyed.iter().rev().filter(|key| **key <= run.key).take(RECENT_RUNS);
        let keys: Vec<&String> = recent.filter(can_be_placed).collect();
        // Nor is one whose record shows that no other run measured the same code.
        let code: Vec<Option<u64>> =
            keys.iter().map(|key| Some(store.record(key)?.code_digest())).collect();
        let may_be_alike = |one: usize, other: usize| {
            code[one] == code[other] || code[one].and(code[other]).is_none()
        };
        let has_a_match =
            |&at: &usize| (0..keys.len()).any(|other| other != at && may_be_alike(at, other));
        let runs = store.summarise((0..keys.len()).filter(has_a_match).map(|at| keys[at])).runs;
        Self { runs, store, changes, are_alike: RefCell::default() }
    }

    pub fn is_flaky(&self, case_id: &str, check_id: &str) -> bool {
        let with = |status| {
            let has_it = move |at: &usize| {
                self.runs[*at]
                    .mark_of(case_id, check_id)
                    .is_some_and(|mark| mark.status() == status)
            };
            (0..self.runs.len()).filter(has_it)
        };
        with(Status::Pass)
            .any(|passed| with(Status::Fail).any(|failed| self.are_alike([passed, failed])))
    }

    fn are_alike(&self, pair: [usize; 2]) -> bool {
        *self.are_alike.borrow_mut().entry(pair).or_insert_with(|| {
            let [one, other] = pair.map(|at| &*self.runs[at].header);
            one.config_hash == other.config_hash
                && one.target_config == other.target_config
                && one.judge_config == other.judge_config
                && files_between(one, other, self.store, self.changes)
                    .is_some_and(|files| files.is_empty())
        })
    }
}

/// The files that two runs read differently, or `None` if that cannot be told.
pub fn files_between(
    one: &RunHeader,
    other: &RunHeader,
    store: &SuiteStore,
    changes: &Changes<'_>,
) -> Option<Modified> {
    if let Some((one, other)) = store.record(&one.key).zip(store.record(&other.key)) {
        return Some(between_records(&one, &other));
    }
    let differs = |name: &&String| one.digests.get(*name) != other.digests.get(*name);
    let artifacts: Modified =
        one.digests.keys().chain(other.digests.keys()).filter(differs).cloned().collect();
    let is_clean = one.git_commit.as_ref().is_some_and(|commit| !commit.ends_with("-dirty"));
    let is_known = !artifacts.is_empty()
        || (is_clean && one.git_commit == other.git_commit)
        || [one, other].iter().all(|run| changes.since_run(run).is_empty());
    is_known.then_some(artifacts)
}
