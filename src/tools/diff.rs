//! `diff`: two runs, neither a reference.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::analysis::diff::diff;
use crate::answer::{self, Frame, Narrow, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The left run: a key from list_runs, or latest.
    run1: String,
    /// The right run: a key from list_runs, or latest.
    run2: String,
    #[serde(flatten)]
    narrow: Narrow,
}

pub fn answer(args: Args, _: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let left = shelf.resolve(Some(&args.run1))?;
    let right = shelf.resolve(Some(&args.run2))?;
    let difference = diff(&left.run, &right.run)?;
    answer::difference(&difference, [&left, &right], &args.narrow, frame)
}
