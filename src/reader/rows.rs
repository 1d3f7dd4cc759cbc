//! The rows of an answer. Each tells what it is about, and is turned into JSON only when it is sent.

use std::sync::Arc;

use self_cell::self_cell;
use serde::Serialize;
use serde_json::Value;

use crate::analysis::finding::Finding;
use crate::store::Run;

/// What a row is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RowKind {
    /// The run or the history as a whole.
    General,
    /// A setting, a rule or a file that changed.
    Setting,
    /// Something that needs nobody's attention.
    Detail,
    /// One or more checks, which its findings describe.
    Checks,
}

/// Chooses among the checks of a row that has several.
pub type Keep<'k> = &'k dyn Fn(&Finding<&str>) -> bool;

/// The rows of one list, by their place in it.
pub trait Rows: Send + Sync {
    fn len(&self) -> usize;
    fn kind(&self, at: usize) -> RowKind;
    fn findings<'s>(&'s self, at: usize, visit: &mut dyn FnMut(Finding<&'s str>));
    fn write(&self, at: usize, keep: Keep<'_>, out: &mut Vec<u8>);
}

/// One row of a list.
pub trait Row: Send + Sync {
    fn kind(&self) -> RowKind {
        RowKind::Checks
    }
    fn findings<'s>(&'s self, _visit: &mut dyn FnMut(Finding<&'s str>)) {}
    fn write(&self, keep: Keep<'_>, out: &mut Vec<u8>);
}

impl<R: Row> Rows for Vec<R> {
    fn len(&self) -> usize {
        Vec::len(self)
    }

    fn kind(&self, at: usize) -> RowKind {
        self[at].kind()
    }

    fn findings<'s>(&'s self, at: usize, visit: &mut dyn FnMut(Finding<&'s str>)) {
        self[at].findings(visit);
    }

    fn write(&self, at: usize, keep: Keep<'_>, out: &mut Vec<u8>) {
        self[at].write(keep, out);
    }
}

pub type BoxedRows<'a> = Box<dyn Rows + 'a>;

self_cell!(
    /// Rows together with the runs that they point into, so that they can outlast one call.
    pub struct Borrowing {
        owner: Vec<Arc<Run>>,
        #[covariant]
        dependent: BoxedRows,
    }
);

impl Rows for Borrowing {
    fn len(&self) -> usize {
        self.borrow_dependent().len()
    }

    fn kind(&self, at: usize) -> RowKind {
        self.borrow_dependent().kind(at)
    }

    fn findings<'s>(&'s self, at: usize, visit: &mut dyn FnMut(Finding<&'s str>)) {
        self.borrow_dependent().findings(at, visit);
    }

    fn write(&self, at: usize, keep: Keep<'_>, out: &mut Vec<u8>) {
        self.borrow_dependent().write(at, keep, out);
    }
}

/// A row that is JSON already.
pub struct TextRow {
    pub kind: RowKind,
    pub json: Box<str>,
    pub finding: Option<Box<Finding<Box<str>>>>,
}

impl TextRow {
    pub fn new(kind: RowKind, row: &impl Serialize) -> Self {
        Self { kind, json: serde_json::to_string(row).unwrap_or_default().into(), finding: None }
    }

    pub fn of_check(finding: Finding<Box<str>>, row: &impl Serialize) -> Self {
        Self { finding: Some(Box::new(finding)), ..Self::new(RowKind::Checks, row) }
    }

    /// A member of an object.
    pub fn member(name: &str, value: &Value) -> Self {
        let json = format!("{}:{value}", Value::from(name)).into();
        Self { kind: RowKind::General, json, finding: None }
    }

    /// A row of one of the lists that stand beside an answer's main one.
    pub(super) fn beside(list: &str, row: &Value) -> Self {
        let kind = match list {
            "shape" => RowKind::Detail,
            "suite_deltas" => RowKind::Setting,
            _ if !list.ends_with("_deltas") => RowKind::General,
            _ if row["outcome"] == "same" || row["outcome"] == "unknown" => RowKind::Detail,
            _ => RowKind::Setting,
        };
        Self::new(kind, row)
    }
}

impl Row for TextRow {
    fn kind(&self) -> RowKind {
        self.kind
    }

    fn findings<'s>(&'s self, visit: &mut dyn FnMut(Finding<&'s str>)) {
        if let Some(finding) = &self.finding {
            visit(finding.borrowed());
        }
    }

    fn write(&self, _: Keep<'_>, out: &mut Vec<u8>) {
        out.extend(self.json.as_bytes());
    }
}

pub fn write_json(out: &mut Vec<u8>, value: &impl Serialize) {
    // Neither a `Vec` nor any type of ours can fail to serialise.
    let _ = serde_json::to_writer(out, value);
}
