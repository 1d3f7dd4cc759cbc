//! What either reader says: a head, and lists of rows.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value};

use super::rows::{Borrowing, BoxedRows, Rows, TextRow};
use crate::analysis::finding::Finding;
use crate::refusal::{Refusal, Result};
use crate::store::{Run, Summary};

/// One of digline's answers.
#[derive(Clone, Default)]
pub struct Report {
    pub head: Map<String, Value>,
    /// The first holds the rows that the answer is about.
    pub lists: Vec<List>,
}

/// A field of an answer whose rows may be narrowed, and spread over pages.
#[derive(Clone)]
pub struct List {
    pub name: &'static str,
    /// Its rows are then members, `"name":value`.
    pub is_object: bool,
    pub rows: Arc<dyn Rows>,
}

/// The answer of `list_runs`, with what the server's own additions need.
#[derive(Clone)]
pub struct RunList {
    pub report: Report,
    /// One for each row.
    pub runs: Arc<Vec<Arc<Summary>>>,
    /// One sentence for each kind of file that gave no run.
    pub left_out: Vec<String>,
}

impl Report {
    pub fn new(head: Value, lists: Vec<List>) -> Self {
        Self { head: fields_of(head), lists }
    }

    /// A report whose main rows point into `runs`, and keep them alive. `work` gives those rows,
    /// and the rest of the report.
    pub fn about(
        runs: Vec<Arc<Run>>,
        name: &'static str,
        work: impl for<'a> FnOnce(&'a [Arc<Run>]) -> Result<(BoxedRows<'a>, Self)>,
    ) -> Result<Self> {
        let mut report = Self::default();
        let main = Borrowing::try_new(runs, |runs| {
            let (rows, rest) = work(runs)?;
            report = rest;
            Ok::<_, Refusal>(rows)
        })?;
        report.lists.insert(0, List::new(name, main));
        Ok(report)
    }

    /// Those of the main rows' findings that are wanted.
    pub fn findings(&self, is_wanted: impl Fn(&Finding<&str>) -> bool) -> Vec<Finding<&str>> {
        let mut wanted = Vec::new();
        if let Some(List { rows, .. }) = self.lists.first() {
            for at in 0..rows.len() {
                rows.findings(at, &mut |finding| wanted.extend(Some(finding).filter(&is_wanted)));
            }
        }
        wanted
    }
}

impl List {
    pub fn new(name: &'static str, rows: impl Rows + 'static) -> Self {
        Self { name, is_object: false, rows: Arc::new(rows) }
    }

    pub fn object<N: AsRef<str>>(
        name: &'static str,
        members: impl IntoIterator<Item = (N, Value)>,
    ) -> Self {
        let row = |(name, value): (N, Value)| TextRow::member(name.as_ref(), &value);
        Self { is_object: true, ..Self::new(name, Vec::from_iter(members.into_iter().map(row))) }
    }

    /// What stands around its rows in JSON.
    pub fn brackets(&self) -> [&'static str; 2] {
        if self.is_object { ["{", "}"] } else { ["[", "]"] }
    }

    /// A short list, whose rows are about no check.
    pub fn of(name: &'static str, rows: impl IntoIterator<Item: Serialize>) -> Self {
        let row = |row| TextRow::beside(name, &serde_json::to_value(row).unwrap_or_default());
        Self::new(name, Vec::from_iter(rows.into_iter().map(row)))
    }
}

/// The members of an object that `json!` made.
pub fn fields_of(object: Value) -> Map<String, Value> {
    if let Value::Object(fields) = object { fields } else { Map::new() }
}
