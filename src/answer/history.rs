//! The answers of `list_runs` and `log`.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use super::compose::{Answer, FirstPage};
use crate::analysis::finding::Finding;
use crate::analysis::log::Window;
use crate::analysis::typical::most_typical;
use crate::reader::{Keep, Reader, Report, RowKind, Rows, RunList, write_json};
use crate::refusal::Result;
use crate::store::{Run, SuiteStore, Summary, Tally, Usage, schema_advice};

/// What the server adds to a run's row.
#[derive(Serialize)]
struct Additions {
    baseline: bool,
    typical: bool,
    model: Option<String>,
    branch: Option<String>,
    counts: Tally,
    cost_usd: Option<f64>,
    cost_complete: bool,
}

/// A reader's rows of runs, each with the additions.
struct RunRows {
    rows: Arc<dyn Rows>,
    runs: Arc<Vec<Arc<Summary>>>,
    baseline_key: Option<String>,
    typical_key: Option<String>,
    store: SuiteStore,
}

pub fn list_runs(newest: &str, reader: &Reader) -> Result<Answer> {
    let RunList { mut report, runs, left_out: mut notes } = reader.list_runs(newest)?;
    let (head, store) = (&report.head, &reader.store);
    let baseline_key = head.get("baseline_key").and_then(Value::as_str).map(String::from);
    let typical_key =
        most_typical(&runs, &reader.suite, &reader.changes()).map(|run| run.header.key.clone());
    match &baseline_key {
        Some(key) if runs.iter().all(|run| run.header.key != *key) => {
            notes.push(format!(
                "The baseline's run {key} is not stored here; get_baseline reads it."
            ));
        }
        Some(_) => {}
        None => notes.extend(
            store
                .read_baseline()
                .and_then(Result::err)
                .map(|fault| format!("The baseline cannot be used: {fault}.")),
        ),
    }
    let skipped = head.get("skipped").and_then(Value::as_object).into_iter().flatten();
    let mut advice: Vec<&str> = skipped
        .flat_map(|(schema, _)| schema.parse())
        .map(|schema| schema_advice(schema, store.schema()))
        .collect();
    advice.dedup();
    let lead = json!({"baseline_key": baseline_key, "typical_key": typical_key, "note": notes.join(" "), "advice": advice});
    report.lists.truncate(1);
    let rows = Arc::clone(&report.lists[0].rows);
    report.lists[0].rows =
        Arc::new(RunRows { rows, runs, baseline_key, typical_key, store: store.clone() });
    Ok(of_history(report, newest, None).leading(lead))
}

impl Rows for RunRows {
    fn len(&self) -> usize {
        self.rows.len().min(self.runs.len())
    }

    fn kind(&self, _: usize) -> RowKind {
        RowKind::General
    }

    fn findings<'s>(&'s self, _: usize, _: &mut dyn FnMut(Finding<&'s str>)) {}

    fn write(&self, at: usize, keep: Keep<'_>, out: &mut Vec<u8>) {
        let Summary { header, tally, .. } = &*self.runs[at];
        let additions = Additions {
            baseline: self.baseline_key.as_ref() == Some(&header.key),
            typical: self.typical_key.as_ref() == Some(&header.key),
            model: header.target_config.model(),
            branch: self.store.branch(&header.key),
            counts: *tally,
            cost_usd: header.usage.as_ref().and_then(Usage::cost_usd),
            cost_complete: header.usage.as_ref().is_some_and(Usage::is_complete),
        };
        // Two objects become one where the first ends and the second begins.
        self.rows.write(at, keep, out);
        out.pop();
        let seam = out.len();
        write_json(out, &additions);
        out[seam] = b',';
    }
}

pub fn log(window: &Window, newest: &str, reader: &Reader) -> Result<Answer> {
    Ok(of_history(reader.log(window, newest)?, newest, reader.store.baseline()?.as_deref()))
}

/// Its later pages leave out the runs that are newer than `newest`.
pub(super) fn of_history(report: Report, newest: &str, baseline: Option<&Run>) -> Answer {
    Answer::new(report, FirstPage::AsManyAsFit).pin("newest", newest).against(baseline)
}
