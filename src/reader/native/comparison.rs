//! The answer of `compare`.

use std::sync::Arc;

use digline_protocol::Facts;
use serde::Serialize;
use serde_json::json;

use super::output::{Interval, NoiseFields, OUTPUT_VERSION};
use crate::analysis::compare::{self, Comparison, Delta};
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::noise::Noise;
use crate::analysis::settings::any_changed;
use crate::analysis::shape::shapes;
use crate::reader::report::{List, Report};
use crate::reader::rows::{Keep, Row, write_json};
use crate::refusal::Result;
use crate::store::{Run, Status};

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

pub fn compare(run: &Arc<Run>, baseline: &Arc<Run>, declared: &Facts) -> Result<Report> {
    Report::about(vec![Arc::clone(run), Arc::clone(baseline)], "deltas", |runs| {
        let comparison = compare::compare(&runs[0], &runs[1], declared)?;
        let rest = all_but_deltas(&comparison);
        Ok((Box::new(comparison.deltas), rest))
    })
}

fn all_but_deltas(comparison: &Comparison<'_>) -> Report {
    let Comparison { run, baseline, standing, pins, .. } = comparison;
    let head = json!({
        "output_version": OUTPUT_VERSION,
        "worse": comparison.is_worse(),
        "exit_code": comparison.exit_code(),
        "counts": comparison.counts,
        "run_key": run.header.key,
        "baseline_key": baseline.header.key,
        "unjudged": standing.unjudged,
        "unjudged_causes": comparison.causes(),
        "suspended": standing.suspended,
        "config_changed": comparison.config_changed(),
        "reasons_available": !(run.header.redacted || baseline.header.redacted),
        "artifacts_changed": comparison.artifacts.iter().any(|file| file.change.is_known_change()),
        "target_config_changed": any_changed(&comparison.target),
        "judge_config_changed": any_changed(&comparison.judge),
        "rejudged": run.header.rejudged_from.is_some(),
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
    let lists = vec![
        List::of("suite_deltas", &comparison.rules),
        List::of("target_config_deltas", &comparison.target),
        List::of("judge_config_deltas", &comparison.judge),
        List::of("shape", shapes(comparison)),
    ];
    Report::new(head, lists)
}

impl Row for Delta<'_> {
    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        let outcome = match self.outcome {
            compare::Outcome::Regressed => Outcome::Regressed,
            compare::Outcome::Errored => Outcome::Errored,
            compare::Outcome::New => Outcome::New,
            compare::Outcome::Missing => Outcome::Missing,
            compare::Outcome::Improved => Outcome::Improved,
            compare::Outcome::Unchanged => Outcome::Unchanged,
        };
        let (before, after) = self.scores();
        visit(Finding {
            before,
            after,
            movement: self.delta,
            fails: self.now.is_some_and(|now| now.status == Status::Fail),
            is_uncounted: !self.is_counted(),
            is_canary: self.canary,
            ..Finding::about(self.named, outcome)
        });
    }

    fn write(&self, _: Keep<'_>, out: &mut Vec<u8>) {
        write_json(out, &row(self));
    }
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
