//! Puts into words what a worker reports.

use std::io;

use digline_protocol::{Failure, OUTPUT_VERSION, Raised, SCHEMA_VERSION, Unfit};

use crate::refusal::{Refusal, refusal};
use crate::runtime::{Interpreter, Origin};
use crate::words::how_it_was_saved;

const ON_STDERR: &str = "The server's stderr has the full message";

pub fn refusal(subject: &str, failure: &Failure, interpreter: &Interpreter) -> Refusal {
    let at = |position: &Option<String>| {
        position.as_ref().map_or(String::new(), |at| format!(" at {at}"))
    };
    let cause = match failure {
        Failure::NameNotBound(name) => {
            format!("it neither assigns nor from-imports the name `{name}`, so it was not executed")
        }
        Failure::DiglineNotImported => "it does not import digline, so it was not executed".into(),
        Failure::Unparsed { file, name, line, column } => {
            let saved = std::fs::read(file).ok().and_then(|bytes| how_it_was_saved(&bytes));
            let position = match (line, column) {
                (Some(line), Some(column)) => format!(" at {name}:{line}, column {column}"),
                (Some(line), None) => format!(" at {name}:{line}"),
                _ => format!(" in {name}"),
            };
            match saved {
                Some(saved) => format!("{name} cannot be read: {saved}"),
                None => format!("syntax error{position}. Correct that file. {ON_STDERR}"),
            }
        }
        Failure::Raised(raised @ Raised { module: Some(_), .. }) => {
            let fix = match interpreter.origin {
                Origin::Pinned => {
                    "If it is a package, create a .venv with digline and the project's packages, or pass --python"
                }
                _ => "If it is a package, install it there",
            };
            format!("{}. It ran on {}. {fix}", exception(raised), interpreter.origin)
        }
        Failure::Raised(raised) => format!("{}. {ON_STDERR}", exception(raised)),
        Failure::Rejected { masked, at: position } => {
            format!(
                "digline refused it{}: \"{masked}\" (… hides a value). {ON_STDERR}",
                at(position)
            )
        }
        Failure::DeclaredFileOutside(name) => format!(
            "the declared file {name} is outside this repository, so no run may record it. Move it inside, or stop declaring it"
        ),
        Failure::DeclaredFileMissing(name) => {
            format!("the declared file {name} is missing. Restore it, or stop declaring it")
        }
        Failure::OverCount => "the suite asked for more calls than it planned, and was refused them. It must not change its cases or samples while it runs".into(),
        Failure::StoreWrite { at: position } => format!(
            "project code tried to change .digline{}, which is read-only to it. Only a person approves a baseline",
            at(position)
        ),
    };
    refusal!("{subject}: {cause}.")
}

fn exception(Raised { kind, at, module, errno }: &Raised) -> String {
    let detail =
        module.clone().or(errno.map(|errno| io::Error::from_raw_os_error(errno).to_string()));
    let detail = detail.map_or(String::new(), |detail| format!(" ({detail})"));
    format!("{kind}{detail}{}", at.as_ref().map_or(String::new(), |at| format!(" at {at}")))
}

pub fn unfit(unfit: &Unfit) -> String {
    const SUPPORTED: &str = "digline 0.34";
    match unfit {
        Unfit::OldPython(version) => {
            format!(
                "is Python {version}, and digline needs 3.12 or later. Use a newer Python there, or pass another with --python"
            )
        }
        Unfit::NoDigline(raised) => {
            format!(
                "cannot import digline: {}. Install {SUPPORTED} there, or pass another with --python",
                exception(raised)
            )
        }
        Unfit::OtherDigline { version, schema, output } => format!(
            "has digline {version}, with run schema {schema} and output version {output}, while this server reads \
             schema {SCHEMA_VERSION} and writes output version {OUTPUT_VERSION}. Install {SUPPORTED} there{}",
            if *schema < SCHEMA_VERSION {
                " and run `digline migrate`"
            } else {
                ", or upgrade digline-mcp"
            }
        ),
    }
}
