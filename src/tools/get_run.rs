//! `get_run`: one run's verdicts.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::{self, Frame, Narrow, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A key from list_runs. Default: latest.
    run: Option<String>,
    #[serde(flatten)]
    narrow: Narrow,
}

pub fn answer(args: Args, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let found = shelf.resolve(args.run.as_deref())?;
    answer::record(&found.run, Some(&found.note), &suite.facts.disclosure, &args.narrow, frame)
}
