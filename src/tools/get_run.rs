//! `get_run`: one run's verdicts.

use super::arguments::OneRun;
use crate::answer::{self, Frame, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

pub fn answer(args: OneRun, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let found = shelf.resolve(args.run.as_deref())?;
    answer::record(&found.run, Some(&found.note), &suite.facts.disclosure, &args.narrow, frame)
}
