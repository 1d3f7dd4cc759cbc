//! The answers of `run`: a run that has finished, or one that goes on.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use digline_protocol::{Finished, Plan, Progress};
use serde_json::{Value, json};

use super::{Answer, Frame, Rendered, record, sentence};
use crate::analysis::compare::Comparison;
use crate::analysis::standing::Standing;
use crate::refusal::Result;
use crate::store::{ErrorKind, Run};
use crate::suite::{Flight, plan_sentence};
use crate::words::some_of;

pub fn running(
    key: Option<&str>,
    progress: Progress,
    calls: u64,
    frame: &Frame,
) -> Result<Rendered> {
    let head = json!({
        "status": "running",
        "key": key,
        "progress": progress,
        "target_calls": calls,
        "note": format!(
            "The run goes on, and has no verdict yet. Repeat this call, with acknowledge_calls={calls}, to wait \
             for it or to collect its result: that pays nothing."
        ),
    });
    Answer::new(head, "notes", &[(); 0], |none| none).render(frame)
}

/// `comparison` is absent without a baseline, and a refusal if the baseline cannot be used.
pub fn finished(
    flight: &Flight,
    finished: &Finished,
    run: &Run,
    comparison: Result<Option<Comparison<'_>>>,
    frame: &Frame,
) -> Result<Rendered> {
    let (suite, plan) = (&flight.suite, flight.suite.plan()?);
    let mut usage = run.about.usage.clone();
    if let Some(usage) = &mut usage {
        (usage.target.spent_usd, usage.judge.spent_usd) = (finished.target_usd, finished.judge_usd);
    }
    let modified = suite.changed_since_load();
    let mut head = match &comparison {
        Ok(Some(comparison)) => json!({
            "exit_code": comparison.exit_code(),
            "worse": comparison.is_worse(),
            "verdict": sentence::of_comparison(comparison, &modified),
            "baseline_key": comparison.baseline.about.key,
            "against_baseline": comparison.counts,
        }),
        Ok(None) => {
            let standing = Standing::of(run, &suite.facts);
            json!({"exit_code": standing.exit_code(), "verdict": sentence::of_run_alone(&standing)})
        }
        Err(refusal) => {
            json!({"exit_code": 2, "verdict": format!("The run is stored, but {}", refusal.message)})
        }
    };
    let errors = error_groups(finished, run);
    let fields = json!({
        "status": "finished",
        "key": finished.key,
        "tenant": run.about.tenant,
        "suite": run.about.suite,
        "sentence": plan_sentence(plan),
        "modified_since_run": modified,
        "resumed": flight.resumed,
        "reused": plan.reused,
        "notes": notes(plan),
        "counts": run.tally(),
        "errored_checks": run.all_verdicts().filter(|placed| placed.verdict.is_error()).count(),
        "usage": usage.as_ref().map(record::usage),
    });
    for (name, value) in fields.as_object().into_iter().flatten() {
        head[name] = value.clone();
    }
    Answer::new(head, "errors", &errors, |group| group).pin("key", &finished.key).render(frame)
}

/// The target's exceptions by type and place, then every other error by check.
fn error_groups(finished: &Finished, run: &Run) -> Vec<Value> {
    let mut exceptions = finished.exceptions.clone();
    exceptions.sort_by_key(|(_, cases)| Reverse(*cases));
    let mut by_check: BTreeMap<&str, usize> = BTreeMap::new();
    for placed in run.all_verdicts().filter(|placed| placed.verdict.is_error()) {
        if placed.case.is_none_or(|case| case.error_kind != Some(ErrorKind::Raised)) {
            *by_check.entry(&placed.verdict.check.name).or_default() += 1;
        }
    }
    let mut by_check = Vec::from_iter(by_check);
    by_check.sort_by_key(|(_, errored)| Reverse(*errored));
    let exceptions = exceptions
        .iter()
        .map(|(raised, cases)| json!({"exception": raised.kind, "at": raised.at, "cases": cases}));
    let checks =
        by_check.iter().map(|(check, errored)| json!({"check": check, "errored": errored}));
    exceptions.chain(checks).collect()
}

fn notes(plan: &Plan) -> Vec<String> {
    let kindless = (!plan.kindless_checks.is_empty()).then(|| {
        format!("Without a KIND (\"judged\" or \"deterministic\") on its class, a check is left out of shape: {}.", some_of(&plan.kindless_checks))
    });
    let blind = plan.blind_checks.iter().map(|check| {
        format!(
            "The tolerance of {check} is so wide that only a flip between pass and fail will show."
        )
    });
    kindless.into_iter().chain(blind).collect()
}
