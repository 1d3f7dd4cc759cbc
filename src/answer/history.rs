//! The answers of `list_runs` and `log`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::{Answer, Frame, Rendered};
use crate::analysis::log::{Side, Sighting, spans_and_rolls, spread};
use crate::refusal::Result;
use crate::store::register::Register;
use crate::store::{Fault, History, Run, Status, Summary, Tally, Usage, schema_advice};
use crate::suite::Suite;

#[derive(Serialize)]
struct RunRow<'a> {
    key: &'a str,
    baseline: bool,
    typical: bool,
    created_at: &'a str,
    environment: &'a str,
    git_commit: Option<&'a str>,
    digline_version: &'a str,
    cases: usize,
    counts: Tally,
    cost_usd: Option<f64>,
    cost_complete: bool,
    aggregate: Vec<AggregateRow<'a>>,
}

#[derive(Serialize)]
struct AggregateRow<'a> {
    name: &'a str,
    assertion_id: &'a str,
    status: Status,
    score: Option<f64>,
    threshold: f64,
    tolerance: f64,
}

pub fn listing(
    suite: &Suite,
    history: &History,
    baseline: Option<Result<Arc<Run>, Fault>>,
    typical: Option<&Summary>,
    frame: &Frame,
) -> Result<Rendered> {
    let baseline_key = baseline.iter().flatten().map(|run| &*run.about.key).next();
    let typical_key = typical.map(|run| &*run.about.key);
    let mut notes = history.notes();
    match (&baseline, baseline_key) {
        (Some(Err(fault)), _) => notes.push(format!("The baseline cannot be used: {fault}.")),
        (_, Some(key)) if !history.runs.iter().any(|run| run.about.key == key) => {
            notes.push(format!(
                "The baseline's run {key} is not stored here; get_baseline reads it."
            ));
        }
        _ => {}
    }
    let mut advice: Vec<&str> =
        history.skipped.keys().map(|schema| schema_advice(*schema)).collect();
    advice.dedup();
    let head = json!({
        "tenant": suite.facts.tenant,
        "suite": suite.facts.name,
        "baseline_key": baseline_key,
        "typical_key": typical_key,
        "note": notes.join(" "),
        "advice": advice,
        "skipped": history.skipped,
        "unreadable": history.unreadable.len(),
        "refused": history.refused.len(),
        "misfiled": history.misfiled.len(),
        "baseline_unreadable": matches!(baseline, Some(Err(_))),
    });
    // Newest first, and by name within one instant.
    let runs: Vec<&Arc<Summary>> = history
        .runs
        .chunk_by(|a, b| a.about.created_at == b.about.created_at)
        .rev()
        .flatten()
        .collect();
    Answer::new(head, "runs", &runs, |run| run_row(run, baseline_key, typical_key))
        .pin("newest", &history.newest)
        .render(frame)
}

fn run_row<'a>(
    run: &'a Summary,
    baseline_key: Option<&str>,
    typical_key: Option<&str>,
) -> RunRow<'a> {
    let about = &run.about;
    let aggregate = run.aggregate.iter().map(|verdict| AggregateRow {
        name: &verdict.check.name,
        assertion_id: &verdict.check.id,
        status: verdict.status,
        score: verdict.score,
        threshold: verdict.threshold,
        tolerance: verdict.tolerance,
    });
    RunRow {
        key: &about.key,
        baseline: baseline_key == Some(&about.key),
        typical: typical_key == Some(&about.key),
        created_at: &about.created_at,
        environment: &about.environment,
        git_commit: about.git_commit.as_deref(),
        digline_version: &about.digline_version,
        cases: run.cases,
        counts: run.tally,
        cost_usd: about.usage.as_ref().and_then(Usage::cost_usd),
        cost_complete: about.usage.as_ref().is_some_and(Usage::is_complete),
        aggregate: aggregate.collect(),
    }
}

/// Both ends are inclusive, and as precise as they are long.
pub fn log(
    suite: &Suite,
    history: &History,
    baseline: Option<&Run>,
    register: Option<&Register>,
    [since, until]: [Option<String>; 2],
    frame: &Frame,
) -> Result<Rendered> {
    let versus = |at: &str, end: &String| at.bytes().take(end.len()).cmp(end.bytes());
    let is_inside = |at: &str| {
        since.as_ref().is_none_or(|end| versus(at, end).is_ge())
            && until.as_ref().is_none_or(|end| versus(at, end).is_le())
    };
    let runs: Vec<&Summary> = history
        .runs
        .iter()
        .map(|run| &**run)
        .filter(|run| is_inside(&run.about.created_at))
        .collect();
    let entries = register.map_or(&[][..], |register| &register.entries);
    let on_record = baseline
        .map(|run| &*run.about.created_at)
        .into_iter()
        .chain(entries.iter().map(|entry| &*entry.run.created_at));
    let is_stored =
        |at: &str| history.runs.binary_search_by_key(&at, |run| &run.about.created_at).is_ok();
    let unread: BTreeSet<&str> = on_record.filter(|at| is_inside(at) && !is_stored(at)).collect();
    let (spans, rolls) = spans_and_rolls(&runs, &unread);
    let spread = spread(&runs, baseline);
    let reference = baseline.map(|Run { about, .. }| {
        json!({
            "key": about.key,
            "created_at": about.created_at,
            "promoted_at": Some(&about.promoted_at).filter(|at| !at.is_empty()),
            "target": Sighting::of(about, Side::Target),
            "judge": Sighting::of(about, Side::Judge),
        })
    });
    let head = json!({
        "tenant": suite.facts.tenant,
        "suite": suite.facts.name,
        "window": {"since": since, "until": until},
        "runs": runs.len(),
        "first": runs.first().map(|run| &run.about.created_at).filter(|at| !at.is_empty()),
        "last": runs.last().map(|run| &run.about.created_at).filter(|at| !at.is_empty()),
        "spread_absence": spread.as_ref().err().cloned().unwrap_or_default(),
        "skipped": history.skipped,
        "unreadable": history.unreadable.len(),
        "refused": history.refused.len(),
        "reference": reference,
        "register_torn": register.is_some_and(|register| register.torn),
        "register_unreadable": register.is_none(),
    });
    let replays = runs.iter().map(|run| &run.about).filter_map(|about| {
        Some(json!({"key": about.key, "created_at": about.created_at, "source": about.rejudged_from.as_ref()?}))
    });
    Answer::new(head, "spans", &spans, |span| span)
        .list("rolls", &rolls)
        .list("spread", &spread.unwrap_or_default())
        .list(
            "register",
            &entries.iter().filter(|entry| is_inside(&entry.recorded_at)).collect::<Vec<_>>(),
        )
        .list("replays", &replays.collect::<Vec<_>>())
        .list("on_record_not_read", &Vec::from_iter(unread))
        .pin("newest", &history.newest)
        .against(baseline)
        .render(frame)
}
