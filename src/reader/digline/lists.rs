//! Parts a filtered answer into a head and rows, and reads each row's findings off its fields.

use std::mem;

use serde_json::{Map, Value};

use crate::analysis::finding::{Finding, Outcome};
use crate::reader::report::{List, Report};
use crate::reader::rows::{Keep, Row, RowKind, TextRow};

/// The fields that are paged, in any tool's answer. The main one of each stands before the others.
const LISTS: [&str; 18] = [
    "results",
    "deltas",
    "checks",
    "facts",
    "spans",
    "runs",
    "rows",
    "aggregate",
    "artifacts",
    "suite_deltas",
    "target_config_deltas",
    "judge_config_deltas",
    "shape",
    "rolls",
    "spread",
    "register",
    "replays",
    "on_record_not_read",
];

/// What the worker tells of a row beside digline's own fields.
#[derive(Default, serde::Deserialize)]
pub struct RowCheck {
    id: Box<str>,
    fails: bool,
}

/// A case of a run, whose verdicts can be narrowed.
struct CaseRow {
    /// Its other fields, as an object that is not closed yet.
    opening: String,
    id: String,
    is_suspended: bool,
    verdicts: Vec<TextRow>,
}

/// `checks` has one entry for each main row, or none.
pub fn into_report(mut head: Map<String, Value>, checks: Vec<RowCheck>) -> Report {
    let mut checks = checks.into_iter();
    let mut lists = Vec::new();
    for name in LISTS {
        lists.push(match (name, head.get_mut(name)) {
            ("artifacts", Some(Value::Object(members))) => List::object(name, mem::take(members)),
            ("results", Some(Value::Array(cases))) => {
                List::new(name, Vec::from_iter(cases.drain(..).map(CaseRow::new)))
            }
            (_, Some(Value::Array(rows))) if name != "artifacts" => {
                let rows = rows.iter().map(|row| text_row(name, row, &mut checks));
                List::new(name, Vec::from_iter(rows))
            }
            _ => continue,
        });
        head.shift_remove(name);
    }
    Report { head, lists }
}

/// How far a score is above its threshold.
fn margin(row: &Value, score_field: &str) -> Option<f64> {
    Some(row[score_field].as_f64()? - row["threshold"].as_f64()?)
}

fn text<'a>(row: &'a Value, field: &str) -> &'a str {
    row[field].as_str().unwrap_or("")
}

fn text_row(list: &str, row: &Value, checks: &mut impl Iterator<Item = RowCheck>) -> TextRow {
    let finding = match list {
        "aggregate" => return verdict_row("", row),
        "facts" if row["about"] == "setting" => return TextRow::new(RowKind::Setting, row),
        "facts" if row["about"] == "check" => {
            let margin = margin(row, "after");
            let fails = margin.is_some_and(|margin| margin < 0.0);
            let finding = finding(
                row,
                text(row, "kind"),
                RowCheck { id: text(row, "assertion_id").into(), fails },
            );
            Finding { movement: finding.movement.or(margin), ..finding }
        }
        "deltas" | "checks" => {
            let outcome = match text(row, "outcome") {
                "differs" => &format!("favours_{}", text(row, "favours")),
                outcome => outcome,
            };
            finding(row, outcome, checks.next().unwrap_or_default())
        }
        _ => return TextRow::beside(list, row),
    };
    TextRow::of_check(finding, row)
}

fn finding(row: &Value, outcome: &str, check: RowCheck) -> Finding<Box<str>> {
    Finding {
        case_id: text(row, "case_id").into(),
        check: text(row, "assertion").into(),
        check_id: check.id,
        outcome: Outcome::called(outcome).unwrap_or_default(),
        before: row["before"].as_f64(),
        after: row["after"].as_f64(),
        movement: row["delta"].as_f64(),
        fails: check.fails,
        is_uncounted: row["calibration"] == true || row["denominator_moved"] == true,
        is_canary: row["canary"] == true,
        is_flip: row["flipped"] == true,
    }
}

fn verdict_row(case_id: &str, row: &Value) -> TextRow {
    let finding = Finding {
        case_id: case_id.into(),
        check: row["assertion"].as_str().unwrap_or(text(row, "name")).into(),
        check_id: text(row, "assertion_id").into(),
        outcome: Outcome::called(text(row, "status")).unwrap_or_default(),
        movement: margin(row, "score"),
        ..Finding::default()
    };
    TextRow::of_check(finding, row)
}

impl CaseRow {
    fn new(mut row: Value) -> Self {
        let verdicts = row
            .as_object_mut()
            .and_then(|fields| fields.shift_remove("verdicts"))
            .unwrap_or_default();
        let id = text(&row, "case_id").to_owned();
        let verdicts = verdicts
            .as_array()
            .into_iter()
            .flatten()
            .map(|verdict| verdict_row(&id, verdict))
            .collect();
        let members = row
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| TextRow::member(name, value).json);
        let opening = members.fold(String::from("{"), |opening, member| opening + &member + ",");
        Self { opening, id, is_suspended: row["suspended"] == true, verdicts }
    }
}

impl Row for CaseRow {
    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        if self.is_suspended {
            visit(Finding::suspended(&self.id));
        }
        self.verdicts.iter().for_each(|verdict| verdict.findings(visit));
    }

    fn write(&self, keep: Keep<'_>, out: &mut Vec<u8>) {
        out.extend(self.opening.as_bytes());
        out.extend(br#""verdicts":["#);
        let is_kept = |verdict: &&TextRow| {
            verdict.finding.as_ref().is_some_and(|finding| keep(&finding.borrowed()))
        };
        for (at, verdict) in self.verdicts.iter().filter(is_kept).enumerate() {
            out.extend((at > 0).then_some(b','));
            verdict.write(keep, out);
        }
        out.extend(b"]}");
    }
}
