//! A run or a baseline, as `get_run` and `get_baseline` give it.

use digline_protocol::Disclosure;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Answer, Frame, Label, List, Narrow, Rendered, Urgency, millionths};
use crate::refusal::{Result, refusal};
use crate::store::{Case, ErrorKind, Run, Status, Usage, Verdict};
use crate::words::some_of;

#[derive(Serialize)]
struct CaseRow<'a> {
    case_id: &'a str,
    suspended: bool,
    canary: bool,
    calibration: Option<Value>,
    error_kind: Option<ErrorKind>,
    verdicts: Vec<VerdictRow<'a>>,
}

#[derive(Serialize)]
struct VerdictRow<'a> {
    name: &'a str,
    assertion_id: &'a str,
    status: Status,
    score: Option<f64>,
    threshold: f64,
    tolerance: f64,
    samples: &'a [f64],
    sample_min: Option<f64>,
    sample_max: Option<f64>,
    sample_means: bool,
    judged: bool,
    #[serde(serialize_with = "object_or_empty")]
    metadata: Option<&'a Map<String, Value>>,
}

fn object_or_empty<S: serde::Serializer>(
    metadata: &Option<&Map<String, Value>>,
    out: S,
) -> Result<S::Ok, S::Error> {
    out.collect_map(metadata.iter().flat_map(|metadata| metadata.iter()))
}

/// `note` is absent for the baseline.
pub fn record(
    run: &Run,
    note: Option<&str>,
    disclosure: &Disclosure,
    narrow: &Narrow,
    frame: &Frame,
) -> Result<Rendered> {
    narrow.verify(&[run])?;
    let about = &run.about;
    let mut head = json!({
        "key": about.key,
        "tenant": about.tenant,
        "environment": about.environment,
        "suite": about.suite,
        "config_hash": about.config_hash,
        "created_at": about.created_at,
        "git_commit": about.git_commit,
        "digline_version": about.digline_version,
        "promoted_at": about.promoted_at,
        "rejudged_from": about.rejudged_from.as_deref().unwrap_or(""),
        "counts": run.tally(),
        "target_config": about.target_config,
        "judge_config": about.judge_config,
        "pinned": run.pinned,
        "modules_unchecked": run.modules_unchecked,
        "usage": about.usage.as_ref().map(usage),
        "metadata": run.metadata,
        "disclosure": disclosure,
    });
    if let Some(note) = note {
        head["note"] = note.into();
    }
    let has_check = |case: &Case| {
        narrow.admits_any_check() || admitted(&case.verdicts, narrow).next().is_some()
    };
    let cases: Vec<&Case> =
        run.cases.iter().filter(|case| narrow.admits_case(&case.id) && has_check(case)).collect();
    let aggregate: Vec<VerdictRow<'_>> =
        admitted(&run.aggregate, narrow).map(verdict_row).collect();
    let mut answer = Answer::new(head, "results", &cases, |case| case_row(case, narrow))
        .ranked(&cases, |case| urgency(case, narrow), |case, label| labels(case, narrow, label))
        .list("aggregate", &aggregate);
    answer.lists.push(List::object("artifacts", artifacts(run, disclosure)?));
    if note.is_some() { answer.pin("run", &about.key) } else { answer.against(Some(run)) }
        .render(frame)
}

pub fn usage(usage: &Usage) -> Value {
    json!({"target": usage.target, "judge": usage.judge})
}

fn admitted<'a>(verdicts: &'a [Verdict], narrow: &Narrow) -> impl Iterator<Item = &'a Verdict> {
    verdicts.iter().filter(|verdict| narrow.admits_check(&verdict.check))
}

fn case_row<'a>(case: &'a Case, narrow: &Narrow) -> CaseRow<'a> {
    CaseRow {
        case_id: &case.id,
        suspended: case.suspended,
        canary: case.canary,
        calibration: case
            .calibration
            .as_ref()
            .map(|band| json!({"check": band.check, "low": band.low, "high": band.high})),
        error_kind: case.error_kind,
        verdicts: admitted(&case.verdicts, narrow).map(verdict_row).collect(),
    }
}

fn verdict_row(verdict: &Verdict) -> VerdictRow<'_> {
    let (sample_min, sample_max) = verdict.range.unzip();
    VerdictRow {
        name: &verdict.check.name,
        assertion_id: &verdict.check.id,
        status: verdict.status,
        score: verdict.score,
        threshold: verdict.threshold,
        tolerance: verdict.tolerance,
        samples: &verdict.samples,
        sample_min,
        sample_max,
        sample_means: verdict.sample_means,
        judged: verdict.judged,
        metadata: verdict.metadata.as_deref(),
    }
}

/// Failed, the furthest below its threshold first; then errored; then the rest.
pub fn verdict_urgency(verdict: &Verdict) -> Urgency {
    match verdict.status {
        Status::Fail => (2, millionths(verdict.score) - millionths(Some(verdict.threshold))),
        Status::Error => (3, 0),
        Status::Pass => (9, 0),
    }
}

fn urgency(case: &Case, narrow: &Narrow) -> Urgency {
    const SUSPENDED: Urgency = (8, 0);
    admitted(&case.verdicts, narrow).map(verdict_urgency).min().unwrap_or(SUSPENDED)
}

fn labels<'a>(case: &'a Case, narrow: &Narrow, label: Label<'_, 'a>) {
    for verdict in admitted(&case.verdicts, narrow) {
        label(&verdict.check.name, ["passed", "failed", "errored"][verdict.status as usize]);
    }
}

fn artifacts(run: &Run, disclosure: &Disclosure) -> Result<Vec<(String, Value)>> {
    let crossing =
        run.artifacts.iter().filter(|(_, artifact)| disclosure.artifacts && !artifact.withheld);
    let barred: Vec<&String> =
        crossing.map(|(path, _)| path).filter(|path| is_barred(path)).collect();
    if !barred.is_empty() {
        return Err(refusal!(
            "the run {} records {}, and this suite discloses artifacts. A file from .digline, from .git or from \
             outside the repository never crosses. Stop declaring it, and run again.",
            run.about.key,
            some_of(barred)
        ));
    }
    let entry = |artifact: &crate::store::Artifact| match artifact.disclosed(disclosure) {
        Some((sha, text)) => json!({"sha": sha, "text": text}),
        None => json!({"withheld": true}),
    };
    Ok(run.artifacts.iter().map(|(path, artifact)| (path.clone(), entry(artifact))).collect())
}

/// A run may have been recorded on Windows, or on a file system that ignores case.
fn is_barred(path: &str) -> bool {
    let is_absolute =
        matches!(path.as_bytes(), [b'/' | b'\\', ..] | [b'a'..=b'z' | b'A'..=b'Z', b':', ..]);
    is_absolute
        || path.split(['/', '\\']).any(|part| {
            ["..", ".digline", ".git"].iter().any(|barred| part.eq_ignore_ascii_case(barred))
        })
}
