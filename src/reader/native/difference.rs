//! The answer of `diff`. It has no `worse` and no `exit_code`, since neither run is a reference.

use std::sync::Arc;

use serde::Serialize;
use serde_json::json;

use super::output::{Interval, OUTPUT_VERSION};
use crate::analysis::diff::{self, Difference, Favours, Gap, Outcome};
use crate::analysis::finding::{self, Finding};
use crate::analysis::settings::any_changed;
use crate::reader::report::{List, Report};
use crate::reader::rows::{Keep, Row, write_json};
use crate::refusal::Result;
use crate::store::{Run, RunHeader};

#[derive(Serialize)]
struct GapRow<'a> {
    case_id: &'a str,
    scope: &'static str,
    assertion: &'a str,
    outcome: Outcome,
    favours: Favours,
    left: Option<f64>,
    right: Option<f64>,
    delta: Option<f64>,
    tolerance: f64,
    flipped: bool,
    left_interval: Option<Interval>,
    right_interval: Option<Interval>,
    intervals_overlap: bool,
    intervals_disjoint: bool,
}

pub fn diff(left: &Arc<Run>, right: &Arc<Run>) -> Result<Report> {
    Report::about(vec![Arc::clone(left), Arc::clone(right)], "checks", |runs| {
        let difference = diff::diff(&runs[0], &runs[1])?;
        let rest = all_but_checks(&left.header, &right.header, &difference);
        Ok((Box::new(difference.gaps), rest))
    })
}

fn all_but_checks(left: &RunHeader, right: &RunHeader, difference: &Difference<'_>) -> Report {
    let labels = labels([left, right]);
    let side = |run: &RunHeader, label| json!({"key": run.key, "label": label, "created_at": run.created_at, "environment": run.environment});
    let head = json!({
        "output_version": OUTPUT_VERSION,
        "counts": difference.counts,
        "tenant": left.tenant,
        "suite": left.suite,
        "runs": {"left": side(left, &labels[0]), "right": side(right, &labels[1])},
        "systems_differ": any_changed(&difference.target),
        "artifacts_differ": difference.artifacts_differ,
        "judges": left.judge_config.identities,
    });
    Report::new(head, vec![List::of("target_config_deltas", &difference.target)])
}

/// The shortest names that tell two runs apart: to the minute, to the second, or their keys.
fn labels(runs: [&RunHeader; 2]) -> [String; 2] {
    let when = |run: &RunHeader, length: usize| match run.created_at.split_once('T') {
        Some((date, time)) if date.len() == 10 && time.len() >= 5 => {
            format!("{date} {}", time.get(..length).or(time.get(..5)).unwrap_or(time))
        }
        _ => run.created_at.clone(),
    };
    let mut by_time = ["hh:mm".len(), "hh:mm:ss".len()]
        .into_iter()
        .map(|length| runs.map(|run| when(run, length)));
    by_time.find(|[left, right]| left != right).unwrap_or_else(|| runs.map(|run| run.key.clone()))
}

fn row<'a>(gap: &Gap<'a>) -> GapRow<'a> {
    let [left, right] = [gap.pair.first, gap.pair.second].map(|side| side?.verdict.score);
    let [left_interval, right_interval] = gap.intervals.map(|span| span.map(Interval::from));
    GapRow {
        case_id: gap.pair.named.case_id(),
        scope: gap.pair.named.scope(),
        assertion: &gap.pair.named.verdict.check.name,
        outcome: gap.outcome,
        favours: gap.favours,
        left,
        right,
        delta: gap.delta,
        tolerance: gap.tolerance,
        flipped: gap.flipped,
        left_interval,
        right_interval,
        intervals_overlap: gap.overlap == Some(true),
        intervals_disjoint: gap.overlap == Some(false),
    }
}

impl Row for Gap<'_> {
    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        let outcome = match (self.outcome, self.favours) {
            (Outcome::Differs, Favours::Left) => finding::Outcome::FavoursLeft,
            (Outcome::Differs, _) => finding::Outcome::FavoursRight,
            (Outcome::Errored, _) => finding::Outcome::Errored,
            (Outcome::OnlyLeft, _) => finding::Outcome::OnlyLeft,
            (Outcome::OnlyRight, _) => finding::Outcome::OnlyRight,
            (Outcome::Same, _) => finding::Outcome::WithinTolerance,
        };
        visit(Finding {
            movement: self.delta,
            is_flip: self.flipped,
            ..Finding::about(self.pair.named, outcome)
        });
    }

    fn write(&self, _: Keep<'_>, out: &mut Vec<u8>) {
        write_json(out, &row(self));
    }
}
