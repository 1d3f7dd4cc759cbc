//! `compare`: a run against the baseline.

use super::arguments::OneRun;
use crate::analysis::compare::compare;
use crate::answer::{self, Frame, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

pub fn answer(args: OneRun, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let found = shelf.resolve(args.run.as_deref())?;
    let baseline = shelf.required_baseline()?;
    let comparison = compare(&found.run, &baseline, &suite.facts)?;
    let modified = found.run.modified_since(suite);
    answer::comparison(&comparison, &found.note, &modified, &args.narrow, frame)
}
