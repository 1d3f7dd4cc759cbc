//! `case`, `check`, `outcome` and `group`: they choose an answer's rows, and never touch its verdict.

use std::sync::Arc;

use crate::analysis::finding::{Finding, Outcome};
use crate::reader::{Keep, List, RowKind, Rows};
use crate::refusal::{Result, refusal, require_known, unknown};
use crate::store::{Run, split_group};
use crate::suite::Suite;
use crate::words::some_of;

/// The rows that a caller wants.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct RowFilter {
    pub case: Option<String>,
    /// A name or an identity.
    pub check: Option<String>,
    pub outcome: Option<String>,
    pub group: Option<String>,
}

/// Some of a list's rows.
struct Narrowed {
    all: Arc<dyn Rows>,
    chosen: Vec<usize>,
    filter: RowFilter,
    suite: Arc<Suite>,
}

impl RowFilter {
    pub(super) fn is_set(&self) -> bool {
        *self != Self::default()
    }

    /// A name that matches nothing would look like a case with nothing wrong.
    pub(super) fn verify(&self, runs: &[&Run], suite: &Suite) -> Result<()> {
        let cases = || runs.iter().flat_map(|run| &run.cases).map(|case| &*case.id);
        let checks =
            || runs.iter().flat_map(|run| run.all_verdicts()).map(|placed| &*placed.verdict.check);
        if let Some(case) = &self.case {
            require_known("case", case, cases)?;
        }
        if let Some(name) = &self.check
            && !checks().any(|check| self.admits_check(&check.name, &check.id))
        {
            return Err(unknown("check", name, checks().map(|check| &*check.name)));
        }
        if let Some(group) = &self.group {
            require_known("group", group, || suite.groups())?;
        }
        match self.outcome.as_ref().filter(|word| Outcome::called(word).is_none()) {
            Some(word) => Err(refusal!(
                "there is no outcome {word:?}. Some are {}.",
                some_of(Outcome::names())
            )),
            None => Ok(()),
        }
    }

    pub(super) fn admits_check(&self, name: &str, id: &str) -> bool {
        self.check.as_ref().is_none_or(|wanted| wanted == name || wanted == id)
    }

    fn admits(&self, finding: &Finding<&str>, suite: &Suite) -> bool {
        self.case.as_ref().is_none_or(|case| case == finding.case_id)
            && self.admits_check(finding.check, finding.check_id)
            && self.outcome.as_ref().is_none_or(|word| finding.outcome.is_called(word))
            && (self.group.is_none() || self.group.as_deref() == group_of(finding, suite))
    }

    /// The aggregates beside a run's cases stay under `case`, since they are of no case.
    pub(super) fn narrow(&self, list: List, is_main: bool, suite: &Arc<Suite>) -> List {
        let filter = Self { case: self.case.clone().filter(|_| is_main), ..self.clone() };
        let is_chosen = |&at: &usize| {
            let mut is_admitted = list.rows.kind(at) != RowKind::Checks || !filter.is_set();
            list.rows.findings(at, &mut |finding| is_admitted |= filter.admits(&finding, suite));
            is_admitted
        };
        let chosen = (0..list.rows.len()).filter(is_chosen).collect();
        let rows = Narrowed { all: list.rows, chosen, filter, suite: Arc::clone(suite) };
        List { rows: Arc::new(rows), ..list }
    }
}

/// A case's group as the suite has it now, or the group that an aggregate is of.
fn group_of<'a>(finding: &Finding<&'a str>, suite: &'a Suite) -> Option<&'a str> {
    match finding.case_id {
        "" => split_group(finding.check).1,
        case_id => suite.group_of(case_id),
    }
}

impl Rows for Narrowed {
    fn len(&self) -> usize {
        self.chosen.len()
    }

    fn kind(&self, at: usize) -> RowKind {
        self.all.kind(self.chosen[at])
    }

    fn findings<'s>(&'s self, at: usize, visit: &mut dyn FnMut(Finding<&'s str>)) {
        self.all.findings(self.chosen[at], &mut |finding| {
            if self.filter.admits(&finding, &self.suite) {
                visit(finding);
            }
        });
    }

    fn write(&self, at: usize, _: Keep<'_>, out: &mut Vec<u8>) {
        self.all.write(self.chosen[at], &|finding| self.filter.admits(finding, &self.suite), out);
    }
}
