//! The little of a run that reading a whole history needs.

use std::sync::Arc;

use xxhash_rust::xxh3::Xxh3;

use super::run::{About, Case, Run, Tally, Verdict};

pub struct Summary {
    pub about: Arc<About>,
    pub cases: usize,
    pub aggregate: Vec<Verdict>,
    pub tally: Tally,
    pub has_unjudged: bool,
    pub has_lost_scale: bool,
    /// Equal for runs over the same cases, in the same roles.
    pub population: u128,
    /// Equal for runs of the same artifacts.
    pub artifacts: u128,
    /// Every score of a case in millionths, in an order that runs of one suite share.
    pub scores: Vec<u32>,
    /// When the file was written, in nanoseconds.
    pub written: i64,
}

impl Summary {
    pub fn of(run: &Run, written: i64) -> Self {
        let roles: [fn(&Case) -> bool; 4] = [
            |_| true,
            |case| case.suspended,
            |case| case.canary,
            |case| case.calibration.is_some(),
        ];
        let scored = run
            .in_order()
            .filter(|placed| placed.case.is_some())
            .filter_map(|placed| placed.verdict.score);
        Self {
            about: Arc::clone(&run.about),
            cases: run.cases.len(),
            aggregate: run.aggregate.clone(),
            tally: run.tally(),
            has_unjudged: run.unjudged_cases() > 0,
            has_lost_scale: run.scale_lost().next().is_some(),
            // No id is empty, so an empty one parts the roles.
            population: digest(
                roles.iter().flat_map(|role| run.case_ids(role).into_iter().chain([""])),
            ),
            artifacts: digest(
                run.artifacts.iter().flat_map(|(path, artifact)| [path, artifact.digest()]),
            ),
            scores: scored.map(|score| (score * 1e6).round() as u32).collect(),
            written,
        }
    }

    pub fn weight(&self) -> usize {
        const ABOUT: usize = 2048;
        ABOUT + size_of_val(&*self.scores) + 2 * size_of_val(&*self.aggregate)
    }
}

fn digest<'a>(parts: impl Iterator<Item = &'a str>) -> u128 {
    let mut hash = Xxh3::new();
    for part in parts {
        hash.update(&part.len().to_le_bytes());
        hash.update(part.as_bytes());
    }
    hash.digest128()
}
