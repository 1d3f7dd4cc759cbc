//! `explain`: a run as typed facts, against the baseline if there is one.

use super::arguments::OneRun;
use crate::analysis::compare::compare;
use crate::analysis::explain;
use crate::analysis::standing::Standing;
use crate::answer::{self, Frame, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

pub fn answer(args: OneRun, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let found = shelf.resolve(args.run.as_deref())?;
    let (run, baseline) = (&found.run, shelf.baseline()?);
    let comparison =
        baseline.as_ref().map(|baseline| compare(run, baseline, &suite.facts)).transpose()?;
    let (facts, exit_code) = match &comparison {
        Some(comparison) => (explain::compared(comparison), comparison.exit_code()),
        None => {
            let standing = Standing::of(run, &suite.facts);
            (explain::alone(run, &standing), standing.exit_code())
        }
    };
    let modified = run.modified_since(suite);
    answer::facts(&facts, exit_code, (&found, baseline.as_deref()), &modified, &args.narrow, frame)
}
