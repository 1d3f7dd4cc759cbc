//! The answer of `compare`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;

use super::{Answer, Frame, Narrow, Rendered, Urgency, millionths, sentence};
use crate::analysis::compare::{Comparison, Delta, Outcome};
use crate::analysis::noise::Noise;
use crate::analysis::settings::any_changed;
use crate::analysis::shape::shapes;
use crate::refusal::Result;

#[derive(Serialize)]
struct DeltaRow<'a> {
    case_id: &'a str,
    scope: &'static str,
    assertion: &'a str,
    outcome: &'static str,
    before: Option<f64>,
    after: Option<f64>,
    delta: Option<f64>,
    within_noise: bool,
    #[serde(flatten)]
    noise: NoiseFields<'a>,
    before_interval: Option<Interval>,
    canary: bool,
    calibration: bool,
    denominator_moved: bool,
}

#[derive(Serialize)]
pub struct NoiseFields<'a> {
    noise_min: Option<f64>,
    noise_max: Option<f64>,
    noise_samples: usize,
    noise_width: Option<f64>,
    noise_sd: Option<f64>,
    noise_judged: &'a [f64],
}

#[derive(Serialize)]
pub struct Interval {
    min: f64,
    max: f64,
    samples: usize,
}

impl<'a> From<Option<Noise<'a>>> for NoiseFields<'a> {
    fn from(noise: Option<Noise<'a>>) -> Self {
        let (noise_min, noise_max) = noise.map(|noise| (noise.low, noise.high)).unzip();
        let (noise_width, noise_sd) = noise.and_then(|noise| noise.floor).unzip();
        let samples = noise.map_or(&[][..], |noise| noise.samples);
        let noise_judged = if noise_width.is_some() { samples } else { &[] };
        Self {
            noise_min,
            noise_max,
            noise_samples: samples.len(),
            noise_width,
            noise_sd,
            noise_judged,
        }
    }
}

impl From<Noise<'_>> for Interval {
    fn from(span: Noise<'_>) -> Self {
        Self { min: span.low, max: span.high, samples: span.samples.len() }
    }
}

pub fn comparison(
    comparison: &Comparison<'_>,
    note: &str,
    modified: &BTreeSet<&str>,
    narrow: &Narrow,
    frame: &Frame,
) -> Result<Rendered> {
    let Comparison { run, baseline, standing, pins, .. } = comparison;
    narrow.verify(&[run, baseline])?;
    let head = json!({
        "worse": comparison.is_worse(),
        "exit_code": comparison.exit_code(),
        "sentence": sentence::of_comparison(comparison, modified),
        "counts": comparison.counts,
        "run_key": run.about.key,
        "baseline_key": baseline.about.key,
        "note": note,
        "modified_since_run": modified,
        "dropped_cases": comparison.dropped_cases,
        "unjudged": standing.unjudged,
        "unjudged_causes": comparison.doubts(),
        "suspended": standing.suspended,
        "config_changed": comparison.config_changed(),
        "reasons_available": !(run.about.redacted || baseline.about.redacted),
        "artifacts_changed": comparison.artifacts.iter().any(|file| file.change.is_known_change()),
        "target_config_changed": any_changed(&comparison.target),
        "judge_config_changed": any_changed(&comparison.judge),
        "rejudged": run.about.rejudged_from.is_some(),
        "canary_moved": comparison.canary_moved(),
        "nothing_judged": standing.nothing_judged,
        "pinned_drifted": pins.drifted > 0,
        "pinned_unchecked": pins.unchecked,
        "pinned_unreferenced": pins.unreferenced,
        "pinned_withdrawn": pins.withdrawn,
        "pinned_lost": pins.lost,
        "modules_unchecked": run.modules_unchecked.as_ref().map(Vec::len),
        "target_echoed": comparison.echoed_model().is_some(),
        "on_the_line": standing.on_the_line,
        "within_noise": comparison.count(|delta| delta.within_noise),
        "scale_lost": !standing.scale_lost.is_empty(),
        "denominator_moved": comparison.count(|delta| delta.denominator_moved),
        "unreconciled": standing.unreconciled.len(),
        "reference_unreconciled": comparison.baseline_unreconciled.len(),
        "misnamed": standing.misnamed.len(),
    });
    let deltas: Vec<&Delta<'_>> =
        comparison.deltas.iter().filter(|delta| narrow.admits(delta.named)).collect();
    Answer::new(head, "deltas", &deltas, |delta| row(delta))
        .ranked(
            &deltas,
            |delta| urgency(delta),
            |delta, label| label(&delta.named.verdict.check.name, label_of(delta)),
        )
        .list("suite_deltas", &comparison.rules)
        .list("target_config_deltas", &comparison.target)
        .list("judge_config_deltas", &comparison.judge)
        .list("shape", &shapes(comparison))
        .pin("run", &run.about.key)
        .against(Some(baseline))
        .render(frame)
}

fn row<'a>(delta: &Delta<'a>) -> DeltaRow<'a> {
    let (before, after) = delta.scores();
    DeltaRow {
        case_id: delta.named.case_id(),
        scope: delta.named.scope(),
        assertion: &delta.named.verdict.check.name,
        outcome: delta.outcome.name(),
        before,
        after,
        delta: delta.delta,
        within_noise: delta.within_noise,
        noise: delta.noise.into(),
        before_interval: delta.before.and_then(Noise::spanned_by).map(Interval::from),
        canary: delta.canary,
        calibration: delta.calibration,
        denominator_moved: delta.denominator_moved,
    }
}

/// Apart from those that `counts` leaves out, so that the roll-up adds up to it.
pub fn label_of(delta: &Delta<'_>) -> &'static str {
    if delta.is_counted() { delta.outcome.name() } else { "not_counted" }
}

pub fn urgency(delta: &Delta<'_>) -> Urgency {
    let movement = millionths(delta.delta);
    match delta.outcome {
        Outcome::Regressed if delta.is_counted() => (2, movement),
        Outcome::Errored => (3, 0),
        Outcome::Missing => (4, 0),
        Outcome::New => (5, 0),
        Outcome::Regressed => (6, movement),
        Outcome::Improved if delta.canary => (6, movement),
        Outcome::Improved => (7, -movement),
        Outcome::Unchanged => (9, 0),
    }
}
