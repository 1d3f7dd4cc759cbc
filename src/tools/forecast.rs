//! What a probe can tell beforehand: the last comparable run's cost, and whether this one is long.

use std::sync::Arc;

use digline_protocol::Plan;

use crate::refusal::Refusal;
use crate::store::{Shelf, Summary, Usage};

/// Clients give up at about a minute.
const LONG_RUN_SECONDS: f64 = 50.0;
/// With no earlier run to go by.
const SECONDS_PER_CALL: f64 = 1.0;
const RUNS_SEARCHED: usize = 10;

pub fn with_forecast(mut probe: Refusal, shelf: &Shelf<'_>, plan: &Plan, jobs: usize) -> Refusal {
    let last = last_comparable(shelf, plan);
    if let Some(cost) =
        last.as_ref().and_then(|run| run.about.usage.as_ref()).and_then(Usage::cost_usd)
    {
        probe = probe
            .adding(&format!("The last comparable run cost {cost} USD."))
            .with("last_cost_usd", cost);
    }
    let by_last = last
        .and_then(|run| seconds_per_call(&run))
        .map(|seconds| seconds * plan.target_calls() as f64);
    let guess = (plan.target_calls() + plan.judge_calls) as f64 * SECONDS_PER_CALL / jobs as f64;
    if by_last.unwrap_or(guess) > LONG_RUN_SECONDS {
        probe = probe.adding("It may outlast an MCP client's timeout: there, add wait_seconds=45 and repeat the call until it has finished.");
    }
    probe
}

/// The newest run with the same rules and the same number of calls.
fn last_comparable(shelf: &Shelf<'_>, plan: &Plan) -> Option<Arc<Summary>> {
    let is_comparable = |run: &Arc<Summary>| {
        let calls = run.about.usage.as_ref().map_or(0, |usage| usage.target.calls);
        calls > 0 && (plan.reused > 0 || calls == plan.target_calls())
    };
    let listing = shelf.listing().ok()?;
    let same_rules = listing.keyed.iter().rev().filter(|key| key.ends_with(&plan.config_hash));
    same_rules
        .take(RUNS_SEARCHED)
        .find_map(|key| shelf.summarise([key].into_iter()).runs.pop().filter(is_comparable))
}

/// A run records no duration, but its file was written when it ended.
fn seconds_per_call(run: &Summary) -> Option<f64> {
    let began = run.about.created_at.parse::<jiff::Timestamp>().ok()?.as_nanosecond();
    Some(
        (i128::from(run.written) - began) as f64
            / 1e9
            / run.about.usage.as_ref()?.target.calls as f64,
    )
}
