//! `diff`: two runs, neither a reference.

use schemars::JsonSchema;
use serde::Deserialize;

use super::arguments::RowArguments;
use super::lenient::Text;
use crate::answer::{self, Answer};
use crate::reader::Reader;
use crate::refusal::Result;
use crate::store::Chosen;

/// The arguments of `diff`.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// The left run: a key from list_runs, latest or baseline.
    run1: Text,
    /// The right run, named in the same way.
    run2: Text,
    #[serde(flatten)]
    rows: RowArguments,
}

pub fn answer(args: Args, reader: &Reader) -> Result<Answer> {
    let choose = |Text(name)| match &*name {
        "baseline" => reader.store.required_baseline().map(Chosen::baseline),
        name => reader.store.resolve(Some(name)),
    };
    answer::diff(&choose(args.run1)?, &choose(args.run2)?, &args.rows.into(), reader)
}
