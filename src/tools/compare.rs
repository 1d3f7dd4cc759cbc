//! `compare`: a run against the baseline.

use super::arguments::OneRun;
use super::lenient::text;
use crate::answer::{self, Answer};
use crate::reader::Reader;
use crate::refusal::Result;

pub fn answer(args: OneRun, reader: &Reader) -> Result<Answer> {
    let run = reader.store.resolve(text(args.run).as_deref())?;
    let baseline = reader.store.required_baseline()?;
    answer::compare(&run, &baseline, &args.rows.into(), reader)
}
