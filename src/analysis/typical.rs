//! The most typical recent run. A baseline freezes a run's luck along with its merit, so this is
//! the one for a person to promote.

use std::sync::Arc;

use super::log::why_not_comparable;
use crate::store::Summary;

const RECENT_RUNS: usize = 10;

/// Among the last fully judged runs of one configuration, the nearest to each check's median.
/// `runs` are oldest first, and of equally near runs the newest is taken.
pub fn most_typical<'a>(
    runs: &'a [Arc<Summary>],
    config_hash: Option<&str>,
) -> Option<&'a Summary> {
    let config_hash = config_hash.or(runs.last().map(|run| &*run.about.config_hash))?;
    let current = || {
        runs.iter()
            .rev()
            .filter(|run| run.about.config_hash == config_hash && !run.scores.is_empty())
    };
    let newest = current().find(|run| why_not_comparable(run, run).is_none())?;
    let alike = current().filter(|run| {
        why_not_comparable(run, newest).is_none() && run.scores.len() == newest.scores.len()
    });
    let recent: Vec<&Summary> = alike.take(RECENT_RUNS).map(|run| &**run).collect();

    let mut distances = vec![0_u64; recent.len()];
    let mut column = Vec::with_capacity(recent.len());
    for (check, first) in newest.scores.iter().enumerate() {
        if recent.iter().all(|run| run.scores[check] == *first) {
            continue;
        }
        column.clear();
        column.extend(recent.iter().map(|run| run.scores[check]));
        column.sort_unstable();
        // Doubled, so that the median of an even number of runs stays whole.
        let median = column[column.len() / 2] + column[(column.len() - 1) / 2];
        for (distance, run) in distances.iter_mut().zip(&recent) {
            *distance += u64::from(median.abs_diff(2 * run.scores[check]));
        }
    }
    recent.into_iter().zip(distances).min_by_key(|(_, distance)| *distance).map(|(run, _)| run)
}
