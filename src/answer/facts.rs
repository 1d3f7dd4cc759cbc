//! The answer of `explain`.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::{Value, json};

use super::comparison::{self, Interval, NoiseFields};
use super::record::verdict_urgency;
use super::{Answer, Frame, Label, Narrow, Rendered, Urgency};
use crate::analysis::explain::{Fact, Setting};
use crate::analysis::noise::Noise;
use crate::refusal::Result;
use crate::store::{Placed, Resolved, Run};

/// More changed settings than this would push the checks off the first page.
const LEADING_SETTINGS: usize = 30;

#[derive(Serialize)]
#[serde(untagged)]
enum FactRow<'a> {
    Check(Box<CheckRow<'a>>),
    Other(Value),
}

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

pub fn facts(
    facts: &[Fact<'_>],
    exit_code: u8,
    (Resolved { run, note }, baseline): (&Resolved, Option<&Run>),
    modified: &BTreeSet<&str>,
    narrow: &Narrow,
    frame: &Frame,
) -> Result<Rendered> {
    narrow.verify(&[run, baseline.unwrap_or(run)])?;
    let mut head = json!({
        "scope": if baseline.is_some() { "comparison" } else { "run" },
        "exit_code": exit_code,
        "key": run.about.key,
        "run_key": run.about.key,
        "note": note,
        "modified_since_run": modified,
    });
    if let Some(baseline) = baseline {
        head["baseline_key"] = baseline.about.key.as_str().into();
    }
    let is_admitted = |fact: &&Fact<'_>| match fact {
        Fact::Moved(delta, _) => narrow.admits(delta.named),
        Fact::Alone(placed) => narrow.admits(*placed),
        Fact::Suspended(case) => narrow.admits_case(&case.id) && narrow.admits_any_check(),
        _ => true,
    };
    let facts: Vec<&Fact<'_>> = facts.iter().filter(is_admitted).collect();
    let settings_lead =
        facts.iter().filter(|fact| matches!(fact, Fact::Setting(_))).count() <= LEADING_SETTINGS;
    Answer::new(head, "facts", &facts, |fact| row(fact))
        .ranked(&facts, |fact| urgency(fact, settings_lead), |fact, label| labels(fact, label))
        .pin("run", &run.about.key)
        .against(baseline)
        .render(frame)
}

fn row<'a>(fact: &Fact<'a>) -> FactRow<'a> {
    let tally = |kind, count: usize, state: Option<bool>| json!({"about": "run", "kind": kind, "count": count, "state": state});
    match fact {
        Fact::Count(kind, count) => FactRow::Other(tally(*kind, *count, None)),
        Fact::State(kind, state) => FactRow::Other(tally(*kind, 0, Some(*state))),
        Fact::Shape(shape) => {
            let mut row = tally("shape", 0, None);
            row["shape"] = json!(shape);
            FactRow::Other(row)
        }
        Fact::Setting(setting) => FactRow::Other(setting_row(setting)),
        Fact::Suspended(case) => FactRow::from(CheckRow::blank("suspended", &case.id)),
        Fact::Alone(placed @ Placed { verdict, .. }) => {
            let span = Noise::spanned_by(verdict).filter(|_| !verdict.is_error());
            FactRow::from(CheckRow {
                after: verdict.score,
                threshold: Some(verdict.threshold),
                noise: span.into(),
                noise_source: span.map_or("", |_| "run"),
                ..CheckRow::of(kind_alone(*placed), *placed)
            })
        }
        Fact::Moved(delta, span) => FactRow::from(CheckRow {
            before: delta.scores().0,
            after: delta.scores().1,
            delta: delta.delta,
            threshold: delta.now.map(|now| now.threshold),
            noise: delta.noise.into(),
            noise_source: delta.noise.map_or("", |_| "reference"),
            before_interval: span.map(Interval::from),
            denominator_moved: delta.denominator_moved,
            ..CheckRow::of(
                if delta.within_noise { "within_noise" } else { delta.outcome.name() },
                delta.named,
            )
        }),
    }
}

impl<'a> From<CheckRow<'a>> for FactRow<'a> {
    fn from(row: CheckRow<'a>) -> Self {
        Self::Check(Box::new(row))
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
}

fn kind_alone(placed: Placed<'_>) -> &'static str {
    if placed.verdict.is_error() { "errored" } else { "failing" }
}

fn setting_row(setting: &Setting<'_>) -> Value {
    let Setting {
        kind,
        name,
        change,
        before,
        after,
        withheld,
        lines_added_and_removed: (added, removed),
        rule,
    } = setting;
    let mut row = json!({
        "about": "setting", "kind": kind, "name": name, "outcome": change, "before": before, "after": after,
        "withheld": withheld, "added": added, "removed": removed,
    });
    let of_rule =
        rule.iter().flat_map(|rule| [("direction", rule.direction), ("expansion", rule.expansion)]);
    for (field, value) in of_rule.filter(|(_, value)| !value.is_empty()) {
        row[field] = value.into();
    }
    row
}

fn urgency(fact: &Fact<'_>, settings_lead: bool) -> Urgency {
    match fact {
        Fact::Count(..) | Fact::State(..) | Fact::Shape(_) => (0, 0),
        Fact::Setting(_) if settings_lead => (1, 0),
        Fact::Setting(_) => (5, 1),
        Fact::Moved(delta, _) => comparison::urgency(delta),
        Fact::Alone(placed) => verdict_urgency(placed.verdict),
        Fact::Suspended(_) => (8, 0),
    }
}

fn labels<'a>(fact: &Fact<'a>, label: Label<'_, 'a>) {
    match fact {
        Fact::Moved(delta, _) => {
            label(&delta.named.verdict.check.name, comparison::label_of(delta))
        }
        Fact::Alone(placed) => label(&placed.verdict.check.name, kind_alone(*placed)),
        _ => {}
    }
}
