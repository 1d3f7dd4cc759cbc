//! The answer of `diff`. It has no `worse` and no `exit_code`, since neither run is a reference.

use serde::Serialize;
use serde_json::json;

use super::comparison::Interval;
use super::{Answer, Frame, Narrow, Rendered, Urgency, millionths, sentence};
use crate::analysis::diff::{Difference, Favours, Gap, Outcome};
use crate::analysis::settings::any_changed;
use crate::refusal::Result;
use crate::store::{About, Resolved};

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

pub fn difference(
    difference: &Difference<'_>,
    [left, right]: [&Resolved; 2],
    narrow: &Narrow,
    frame: &Frame,
) -> Result<Rendered> {
    narrow.verify(&[&left.run, &right.run])?;
    let labels = labels([&left.run.about, &right.run.about]);
    let side = |Resolved { run, note }: &Resolved, label| {
        let about = &run.about;
        json!({"key": about.key, "label": label, "created_at": about.created_at, "environment": about.environment, "note": note})
    };
    let head = json!({
        "sentence": sentence::of_difference(&difference.counts, &labels),
        "counts": difference.counts,
        "tenant": left.run.about.tenant,
        "suite": left.run.about.suite,
        "runs": {"left": side(left, &labels[0]), "right": side(right, &labels[1])},
        "systems_differ": any_changed(&difference.target),
        "artifacts_differ": difference.artifacts_differ,
        "judges": left.run.about.judge_config.identities,
    });
    let gaps: Vec<&Gap<'_>> =
        difference.gaps.iter().filter(|gap| narrow.admits(gap.pair.named)).collect();
    Answer::new(head, "checks", &gaps, |gap| row(gap))
        .ranked(
            &gaps,
            |gap| urgency(gap),
            |gap, label| label(&gap.pair.named.verdict.check.name, label_of(gap)),
        )
        .list("target_config_deltas", &difference.target)
        .pin("run1", &left.run.about.key)
        .pin("run2", &right.run.about.key)
        .render(frame)
}

/// The shortest names that tell two runs apart: to the minute, to the second, or their keys.
fn labels(runs: [&About; 2]) -> [String; 2] {
    let when = |run: &About, length: usize| match run.created_at.split_once('T') {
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

fn urgency(gap: &Gap<'_>) -> Urgency {
    (
        gap.outcome as u8,
        if gap.outcome == Outcome::Differs { -millionths(gap.delta).abs() } else { 0 },
    )
}

/// As in the answer's `counts`.
fn label_of(gap: &Gap<'_>) -> &'static str {
    match (gap.outcome, gap.favours) {
        (Outcome::Differs, Favours::Left) => "favours_left",
        (Outcome::Differs, _) => "favours_right",
        (Outcome::Errored, _) => "errored",
        (Outcome::OnlyLeft, _) => "only_left",
        (Outcome::OnlyRight, _) => "only_right",
        (Outcome::Same, _) => "within_tolerance",
    }
}
