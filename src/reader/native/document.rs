//! A run or a baseline, as `get_run` and `get_baseline` give it.

use std::sync::Arc;

use digline_protocol::Disclosure;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::output::{OUTPUT_VERSION, ScoreFields};
use crate::analysis::finding::Finding;
use crate::reader::report::{List, Report};
use crate::reader::rows::{Borrowing, Keep, Row, write_json};
use crate::store::{Case, ErrorKind, Placed, Run, Verdict};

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
    #[serde(flatten)]
    score: ScoreFields<'a>,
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

pub fn document(run: &Arc<Run>, disclosure: &Disclosure) -> Report {
    let header = &run.header;
    let head = json!({
        "output_version": OUTPUT_VERSION,
        "tenant": header.tenant,
        "environment": header.environment,
        "suite": header.suite,
        "config_hash": header.config_hash,
        "created_at": header.created_at,
        "git_commit": header.git_commit,
        "digline_version": header.digline_version,
        "promoted_at": header.promoted_at,
        "rejudged_from": header.rejudged_from.as_deref().unwrap_or(""),
        "target_config": header.target_config,
        "judge_config": header.judge_config,
        "pinned": run.pinned,
        "modules_unchecked": run.modules_unchecked,
        "usage": header.usage,
        "metadata": run.metadata,
        "disclosure": disclosure,
    });
    let artifacts = run.artifacts.iter().map(|(path, file)| match file.disclosed(disclosure) {
        Some((sha, text)) => (path, json!({"sha": sha, "text": text})),
        None => (path, json!({"withheld": true})),
    });
    let runs = || vec![Arc::clone(run)];
    let cases = Borrowing::new(runs(), |runs| Box::new(Vec::from_iter(&runs[0].cases)));
    let aggregate = Borrowing::new(runs(), |runs| Box::new(Vec::from_iter(&runs[0].aggregate)));
    let lists = vec![
        List::new("results", cases),
        List::new("aggregate", aggregate),
        List::object("artifacts", artifacts),
    ];
    Report::new(head, lists)
}

impl Row for &Case {
    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        if self.suspended {
            visit(Finding::suspended(&self.id));
        }
        self.verdicts.iter().for_each(|verdict| visit(finding(self, verdict)));
    }

    fn write(&self, keep: Keep<'_>, out: &mut Vec<u8>) {
        let kept = self.verdicts.iter().filter(|verdict| keep(&finding(self, verdict)));
        let band = self.calibration.as_ref();
        let row = CaseRow {
            case_id: &self.id,
            suspended: self.suspended,
            canary: self.canary,
            calibration: band
                .map(|band| json!({"check": band.check, "low": band.low, "high": band.high})),
            error_kind: self.error_kind,
            verdicts: kept.map(verdict_row).collect(),
        };
        write_json(out, &row);
    }
}

/// An aggregate.
impl Row for &Verdict {
    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        visit(Finding::alone(Placed { case: None, verdict: self }));
    }

    fn write(&self, _: Keep<'_>, out: &mut Vec<u8>) {
        write_json(out, &verdict_row(self));
    }
}

fn finding<'a>(case: &'a Case, verdict: &'a Verdict) -> Finding<&'a str> {
    Finding::alone(Placed { case: Some(case), verdict })
}

fn verdict_row(verdict: &Verdict) -> VerdictRow<'_> {
    let (sample_min, sample_max) = verdict.range.unzip();
    VerdictRow {
        score: verdict.into(),
        samples: &verdict.samples,
        sample_min,
        sample_max,
        sample_means: verdict.sample_means,
        judged: verdict.judged,
        metadata: verdict.metadata.as_deref(),
    }
}
