//! `log`: which model answered across the stored runs, or how one case did in them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::lenient::{Text, text};
use crate::analysis::log::Window;
use crate::answer::{self, Answer, RowFilter};
use crate::reader::Reader;
use crate::refusal::{Result, refusal};

/// The arguments of `log`.
#[derive(Deserialize, JsonSchema)]
pub struct Args {
    /// A case id. The answer is then that case's checks across the runs.
    case: Option<Text>,
    /// With case: only this check, by name or assertion_id.
    check: Option<Text>,
    /// Only runs from then on: a date (2026-09-14), or an ISO time with a zone.
    since: Option<Text>,
    /// Only runs up to and including then, in the same form.
    until: Option<Text>,
    /// Set by a cursor.
    #[schemars(skip)]
    newest: Option<Text>,
}

pub fn answer(args: Args, reader: &Reader) -> Result<Answer> {
    let window = Window {
        since: instant("since", text(args.since))?,
        until: instant("until", text(args.until))?,
    };
    let newest = reader.newest_key(text(args.newest))?;
    match (text(args.case), text(args.check)) {
        (None, None) => answer::log(&window, &newest, reader),
        (None, Some(_)) => {
            Err(refusal!("log takes check only together with case. Name the case too."))
        }
        (Some(case), check) => {
            let filter = RowFilter { check, ..RowFilter::default() };
            answer::case_history(&case, &filter, &window, &newest, reader)
        }
    }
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
