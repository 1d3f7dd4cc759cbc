//! `list_runs`: every stored run, newest first.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::analysis::typical::most_typical;
use crate::answer::{self, Frame, Rendered};
use crate::refusal::Result;
use crate::store::Shelf;
use crate::suite::Suite;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Set by a cursor.
    #[schemars(skip)]
    newest: Option<String>,
}

pub fn answer(args: Args, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let history = shelf.history(args.newest.as_deref())?;
    let typical = most_typical(&history.runs, suite.plan().ok().map(|plan| &*plan.config_hash));
    answer::listing(suite, &history, shelf.read_baseline(), typical, frame)
}
