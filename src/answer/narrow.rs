//! `case` and `check`: they choose an answer's rows, and never touch its verdict.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::refusal::{Result, refusal};
use crate::store::{Check, Placed, Run};
use crate::words::nearest;

#[derive(Deserialize, JsonSchema)]
pub struct Narrow {
    /// Only the rows of this case id. Verdict and counts stay those of the whole.
    case: Option<String>,
    /// Only the rows of this check, by name or assertion_id.
    check: Option<String>,
}

impl Narrow {
    /// A name that matches nothing would look like a case with nothing wrong.
    pub(super) fn verify(&self, runs: &[&Run]) -> Result<()> {
        let cases = || runs.iter().flat_map(|run| &run.cases).map(|case| &*case.id);
        let checks =
            || runs.iter().flat_map(|run| run.all_verdicts()).map(|placed| &*placed.verdict.check);
        match (&self.case, &self.check) {
            (Some(case), _) if !cases().any(|id| id == case) => {
                Err(refusal!("there is no case {case:?} here.{}", nearest(case, cases())))
            }
            (_, Some(name)) if !checks().any(|check| self.admits_check(check)) => Err(refusal!(
                "there is no check {name:?} here.{}",
                nearest(name, checks().map(|check| &*check.name))
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn admits_case(&self, id: &str) -> bool {
        self.case.as_ref().is_none_or(|case| case == id)
    }

    pub(super) fn admits_check(&self, check: &Check) -> bool {
        self.check.as_ref().is_none_or(|name| **name == *check.name || **name == *check.id)
    }

    pub(super) fn admits(&self, placed: Placed<'_>) -> bool {
        self.admits_case(placed.case_id()) && self.admits_check(&placed.verdict.check)
    }

    pub(super) fn admits_any_check(&self) -> bool {
        self.check.is_none()
    }
}
