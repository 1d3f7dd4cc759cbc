//! `list_runs`: every stored run, newest first.

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient::{Text, text};
use crate::answer::{self, Answer};
use crate::reader::Reader;
use crate::refusal::Result;

/// The arguments of `list_runs`.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Set by a cursor.
    #[schemars(skip)]
    newest: Option<Text>,
}

pub fn answer(args: Args, reader: &Reader) -> Result<Answer> {
    answer::list_runs(&reader.newest_key(text(args.newest))?, reader)
}
