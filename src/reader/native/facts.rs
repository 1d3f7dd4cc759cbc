//! The answer of `explain`.

use std::sync::Arc;

use digline_protocol::Facts;
use serde::Serialize;
use serde_json::{Value, json};

use super::output::{Interval, NoiseFields, OUTPUT_VERSION};
use crate::analysis::compare::{Delta, compare};
use crate::analysis::explain::{self, Fact, Setting};
use crate::analysis::finding::{Finding, Outcome};
use crate::analysis::noise::Noise;
use crate::analysis::rules::{Direction, Expansion};
use crate::analysis::standing::Standing;
use crate::reader::report::Report;
use crate::reader::rows::{Keep, Row, RowKind, write_json};
use crate::refusal::Result;
use crate::store::{Placed, Run};

#[derive(Serialize)]
struct CheckRow<'a> {
    about: &'static str,
    kind: &'static str,
    scope: &'static str,
    case_id: &'a str,
    assertion: &'a str,
    assertion_id: &'a str,
    before: Option<f64>,
    after: Option<f64>,
    delta: Option<f64>,
    threshold: Option<f64>,
    #[serde(flatten)]
    noise: NoiseFields<'a>,
    noise_source: &'static str,
    before_interval: Option<Interval>,
    denominator_moved: bool,
}

pub fn explain(run: &Arc<Run>, baseline: Option<&Arc<Run>>, declared: &Facts) -> Result<Report> {
    let runs = [run].into_iter().chain(baseline).cloned().collect();
    Report::about(runs, "facts", |runs| {
        let (facts, head) = facts_and_head(&runs[0], runs.get(1).map(Arc::as_ref), declared)?;
        Ok((Box::new(facts), Report::new(head, Vec::new())))
    })
}

fn facts_and_head<'a>(
    run: &'a Run,
    baseline: Option<&'a Run>,
    declared: &Facts,
) -> Result<(Vec<Fact<'a>>, Value)> {
    let mut head = json!({"output_version": OUTPUT_VERSION, "run_key": run.header.key});
    let facts = match baseline {
        Some(baseline) => {
            let comparison = compare(run, baseline, declared)?;
            head["scope"] = "comparison".into();
            head["exit_code"] = comparison.exit_code().into();
            head["unjudged_causes"] = json!(comparison.causes());
            head["baseline_key"] = baseline.header.key.as_str().into();
            explain::compared(&comparison)
        }
        None => {
            let standing = Standing::of(run, declared);
            head["scope"] = "run".into();
            head["exit_code"] = standing.exit_code().into();
            explain::alone(run, &standing)
        }
    };
    Ok((facts, head))
}

impl Row for Fact<'_> {
    fn kind(&self) -> RowKind {
        match self {
            Fact::Count(..) | Fact::State(..) | Fact::Shape(_) => RowKind::General,
            Fact::Setting(_) => RowKind::Setting,
            Fact::Moved(..) | Fact::Alone(_) | Fact::Suspended(_) => RowKind::Checks,
        }
    }

    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        match self {
            Fact::Moved(delta, _) => delta.findings(visit),
            Fact::Alone(placed) if placed.verdict.is_error() => visit(Finding::alone(*placed)),
            Fact::Alone(placed) => {
                visit(Finding { outcome: Outcome::Failing, ..Finding::alone(*placed) })
            }
            Fact::Suspended(case) => visit(Finding::suspended(&case.id)),
            _ => {}
        }
    }

    fn write(&self, _: Keep<'_>, out: &mut Vec<u8>) {
        let tally = |kind, count: usize, state: Option<bool>| json!({"about": "run", "kind": kind, "count": count, "state": state});
        match self {
            Fact::Count(kind, count) => write_json(out, &tally(*kind, *count, None)),
            Fact::State(kind, state) => write_json(out, &tally(*kind, 0, Some(*state))),
            Fact::Shape(shape) => {
                let mut row = tally("shape", 0, None);
                row["shape"] = json!(shape);
                write_json(out, &row);
            }
            Fact::Setting(setting) => write_json(out, &setting_row(setting)),
            Fact::Suspended(case) => write_json(out, &CheckRow::blank("suspended", &case.id)),
            Fact::Alone(placed) => write_json(out, &CheckRow::alone(*placed)),
            Fact::Moved(delta, span) => write_json(out, &CheckRow::moved(delta, *span)),
        }
    }
}

impl<'a> CheckRow<'a> {
    fn blank(kind: &'static str, case_id: &'a str) -> Self {
        Self {
            about: "check",
            kind,
            scope: "case",
            case_id,
            assertion: "",
            assertion_id: "",
            before: None,
            after: None,
            delta: None,
            threshold: None,
            noise: None.into(),
            noise_source: "",
            before_interval: None,
            denominator_moved: false,
        }
    }

    fn of(kind: &'static str, placed: Placed<'a>) -> Self {
        let check = &placed.verdict.check;
        Self {
            scope: placed.scope(),
            assertion: &check.name,
            assertion_id: &check.id,
            ..Self::blank(kind, placed.case_id())
        }
    }

    fn alone(placed: Placed<'a>) -> Self {
        let verdict = placed.verdict;
        let span = Noise::spanned_by(verdict).filter(|_| !verdict.is_error());
        Self {
            after: verdict.score,
            threshold: Some(verdict.threshold),
            noise: span.into(),
            noise_source: span.map_or("", |_| "run"),
            ..Self::of(if verdict.is_error() { "errored" } else { "failing" }, placed)
        }
    }

    fn moved(delta: &Delta<'a>, span: Option<Noise<'a>>) -> Self {
        let (before, after) = delta.scores();
        let kind = if delta.within_noise { "within_noise" } else { delta.outcome.name() };
        Self {
            before,
            after,
            delta: delta.delta,
            threshold: delta.now.map(|now| now.threshold),
            noise: delta.noise.into(),
            noise_source: delta.noise.map_or("", |_| "reference"),
            before_interval: span.map(Interval::from),
            denominator_moved: delta.denominator_moved,
            ..Self::of(kind, delta.named)
        }
    }
}

fn setting_row(setting: &Setting) -> Value {
    let Setting { kind, name, change, before, after, withheld, lines, direction, expansion } =
        setting;
    let mut row = json!({
        "about": "setting", "kind": kind, "name": name, "outcome": change, "before": before, "after": after,
        "withheld": withheld, "added": lines.added, "removed": lines.removed,
    });
    if *direction != Direction::Neither {
        row["direction"] = json!(direction);
    }
    if *expansion != Expansion::Neither {
        row["expansion"] = json!(expansion);
    }
    row
}
