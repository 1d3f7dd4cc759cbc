//! `log`: which model answered across the stored runs.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::answer::{self, Frame, Rendered};
use crate::refusal::{Result, refusal};
use crate::store::Shelf;
use crate::suite::Suite;

#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// Only runs from then on: a date (2026-09-14), or an ISO time with a zone.
    since: Option<String>,
    /// Only runs up to and including then, in the same form.
    until: Option<String>,
    /// Set by a cursor.
    #[schemars(skip)]
    newest: Option<String>,
}

pub fn answer(args: Args, suite: &Suite, shelf: &Shelf<'_>, frame: &Frame) -> Result<Rendered> {
    let window = [instant("since", args.since)?, instant("until", args.until)?];
    let history = shelf.history(args.newest.as_deref())?;
    let (baseline, register) = (shelf.baseline()?, shelf.register().ok());
    answer::log(suite, &history, baseline.as_deref(), register.as_deref(), window, frame)
}

/// A date as it is, or a time in UTC to the second: either is then a prefix of a `created_at`.
fn instant(name: &str, given: Option<String>) -> Result<Option<String>> {
    let Some(given) = given else { return Ok(None) };
    if given.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == given) {
        return Ok(Some(given));
    }
    match given.parse::<jiff::Timestamp>() {
        Ok(moment) => Ok(Some(moment.strftime("%Y-%m-%dT%H:%M:%S").to_string())),
        Err(_) => Err(refusal!(
            "{name} must be a date, such as 2026-09-14, or a time with its zone, such as 2026-09-14T09:30:00Z."
        )),
    }
}
