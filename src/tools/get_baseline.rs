//! `get_baseline`: the approved reference, in the shape of a run.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::{self, Frame, Narrow, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    #[serde(flatten)]
    narrow: Narrow,
}

pub fn answer(args: Args, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let baseline = shelf.required_baseline()?;
    answer::record(&baseline, None, &suite.facts.disclosure, &args.narrow, frame)
}
