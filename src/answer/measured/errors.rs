//! A run's errors, by their cause.

use std::collections::BTreeMap;

use digline_protocol::ErrorGroup;
use serde_json::{Value, json};

use crate::store::Run;
use crate::worker::failure;

/// A stored run shows only which checks errored.
pub fn of_stored(run: &Run) -> Vec<ErrorGroup> {
    let mut by_check: BTreeMap<&str, u64> = BTreeMap::new();
    for placed in run.all_verdicts().filter(|placed| placed.verdict.is_error()) {
        *by_check.entry(&placed.verdict.check.name).or_default() += 1;
    }
    let group = |(check, errored): (&str, u64)| ErrorGroup::Check { check: check.into(), errored };
    by_check.into_iter().map(group).collect()
}

pub fn cause_of(errors: &ErrorGroup) -> String {
    match errors {
        ErrorGroup::Raised { raised, check: None, .. } => {
            format!("The target raised {}.", failure::exception(raised))
        }
        ErrorGroup::Raised { raised, check: Some(check), .. } => {
            format!("The judge of {check} raised {}.", failure::exception(raised))
        }
        ErrorGroup::NoResponse { returned, .. } => {
            format!(
                "The target returned a {returned}, and not a Response: the fault is the target's, not the checks'."
            )
        }
        ErrorGroup::Check { check, .. } => format!("The check {check} errored."),
    }
}

pub fn row(errors: &ErrorGroup) -> Value {
    match errors {
        ErrorGroup::Raised { raised, check, cases } => {
            let mut row = json!({"exception": raised.kind, "at": raised.at, "cases": cases});
            if let Some(check) = check {
                row["check"] = json!(check);
            }
            row
        }
        ErrorGroup::NoResponse { returned, cases } => {
            json!({"target_returned": returned, "cases": cases})
        }
        ErrorGroup::Check { check, errored } => json!({"check": check, "errored": errored}),
    }
}
