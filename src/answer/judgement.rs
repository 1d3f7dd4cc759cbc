//! A reader's verdict, with the server's own reasons why exit 0 would be a false green.

use std::cell::LazyCell;
use std::collections::HashSet;

use serde_json::{Map, Value, json};

use super::attention::Attention;
use crate::analysis::finding::{Finding, Outcome, unpaired};
use crate::analysis::flaky::RecentRuns;
use crate::reader::{Reader, Report};
use crate::store::Run;

/// What holds of one run, against its baseline if it has one.
pub struct Judgement<'a> {
    pub run: &'a Run,
    pub baseline: Option<&'a Run>,
    /// The reader's own fields.
    pub head: &'a Map<String, Value>,
    /// All but those that are as they should be.
    pub findings: Vec<Finding<&'a str>>,
    /// Redefined checks, by case and name.
    pub unpaired: HashSet<(&'a str, &'a str)>,
    pub exit_code: u64,
    pub causes: Vec<String>,
}

impl<'a> Judgement<'a> {
    pub fn new(
        report: &'a Report,
        run: &'a Run,
        baseline: Option<&'a Run>,
        reader: &Reader,
    ) -> Self {
        let findings =
            report.findings(|finding| finding.needs_attention() || finding.outcome == Outcome::New);
        let listed =
            report.head.get("unjudged_causes").and_then(Value::as_array).into_iter().flatten();
        let mut judgement = Self {
            run,
            baseline,
            head: &report.head,
            unpaired: unpaired(&findings),
            findings,
            exit_code: report.head.get("exit_code").and_then(Value::as_u64).unwrap_or(2),
            causes: listed.filter_map(Value::as_str).map(String::from).collect(),
        };
        judgement.add_cause("unpaired", !judgement.unpaired.is_empty());
        judgement.add_cause("baseline_changed", reader.warning.is_some());
        judgement
    }

    /// A regression still exits 1.
    pub fn add_cause(&mut self, cause: &str, holds: bool) {
        if holds && !self.causes.iter().any(|known| known == cause) {
            self.causes.push(cause.into());
            self.exit_code = if self.exit_code == 0 { 2 } else { self.exit_code };
        }
    }

    /// `exit_code` and `unjudged_causes`, after the fields of `lead`.
    pub fn fields(&self, mut lead: Value) -> Value {
        lead["exit_code"] = self.exit_code.into();
        if self.baseline.is_some() || !self.causes.is_empty() {
            lead["unjudged_causes"] = json!(self.causes);
        }
        lead
    }

    pub fn attention(&self, reader: &Reader, room: usize) -> Value {
        let changes = reader.changes();
        let recent = LazyCell::new(|| RecentRuns::up_to(&self.run.header, &reader.store, &changes));
        let is_flaky = |finding: &Finding<&str>| {
            finding.after.is_some() && recent.is_flaky(finding.case_id, finding.check_id)
        };
        Attention {
            findings: &self.findings,
            unpaired: &self.unpaired,
            is_flaky: &is_flaky,
            suite: &reader.suite,
        }
        .fields(room)
    }
}
