//! digline's refusals say what is wrong with a suite, and quote the suite's data while doing so.
//! Here only the text that is written in digline's own code passes, with positions and names.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::{PyString, PyTuple};

use crate::{audit, texts};

const MASK: char = '…';
/// What digline quotes after one of these is a name, and names cross in every answer.
const BEFORE_A_NAME: [&str; 5] = ["suite ", "case ", "case id ", "check ", "model "];

/// `sources` are digline's files that may have written `message`.
pub fn own_words(py: Python<'_>, message: &str, sources: &BTreeSet<PathBuf>) -> PyResult<String> {
    let mut phrases = BTreeSet::new();
    let compile = py.import("builtins")?.getattr("compile")?;
    for source in sources.iter().flat_map(std::fs::read_to_string) {
        collect_literals(&compile.call1((source, "digline", "exec"))?, &mut phrases)?;
    }
    let mut quotable = BTreeSet::new();
    for module in ["digline.core", "digline.run"] {
        for item in py.import(module)?.dict().values() {
            if let Some(fields) = item.getattr_opt("__dataclass_fields__")? {
                quotable.extend(texts::<Vec<_>>(&fields)?);
            }
        }
    }
    let files = audit::files_read();
    let file_names = files.iter().flat_map(|file| file.file_name()?.to_str());
    let position = file_names.clone().find_map(|name| position(message, name)).unwrap_or("");
    phrases.extend(file_names.chain(files.iter().flat_map(|file| file.to_str())).map(String::from));
    Ok(position.to_owned() + &mask(&message[position.len()..], &phrases, &quotable))
}

fn collect_literals(constant: &Bound<'_, PyAny>, phrases: &mut BTreeSet<String>) -> PyResult<()> {
    if let Ok(literal) = constant.cast::<PyString>() {
        let literal = literal.to_string_lossy();
        phrases.extend(literal.split('`').filter(|part| part.len() > 1).map(String::from));
    } else if let Ok(constants) = constant.cast::<PyTuple>() {
        constants.iter().try_for_each(|inner| collect_literals(&inner, phrases))?;
    } else if let Some(constants) = constant.getattr_opt("co_consts")? {
        collect_literals(&constants, phrases)?;
    }
    Ok(())
}

/// The lead of `cases.json #3: …` or `suite.toml, [[assertions]] #2: …`.
fn position<'a>(message: &'a str, file_name: &str) -> Option<&'a str> {
    let (lead, _) = message.split_once(": ")?;
    let rest = lead.strip_prefix(file_name)?;
    (rest.starts_with(", [") || rest.starts_with(" #")).then_some(lead)
}

/// Goes through `message` word by word. A word passes if it lies inside a phrase.
fn mask(message: &str, phrases: &BTreeSet<String>, quotable: &BTreeSet<String>) -> String {
    let within_word = |c: char| c.is_alphanumeric() || c == '_';
    let (mut kept, mut at, mut phrase_end) = (String::new(), 0, 0);
    while let Some(first) = message[at..].chars().next() {
        let rest = &message[at..];
        let (length, passes) = match quoted(rest, first).filter(|_| at >= phrase_end) {
            Some(quoted) => {
                let is_name = first != '`' && BEFORE_A_NAME.iter().any(|lead| kept.ends_with(lead));
                (quoted.len() + 2, is_name || phrases.contains(quoted) || quotable.contains(quoted))
            }
            None => {
                let longest = phrases.iter().rfind(|phrase| rest.starts_with(*phrase));
                phrase_end = phrase_end.max(at + longest.map_or(0, String::len));
                let length =
                    rest.find(|c| !within_word(c)).unwrap_or(rest.len()).max(first.len_utf8());
                let is_spacing = " \n.,:?".contains(first) && !kept.ends_with(MASK);
                (length, at + length <= phrase_end || is_spacing)
            }
        };
        if passes {
            kept.push_str(&rest[..length]);
        } else {
            // A whole list is one mask, so that its length does not show either.
            let before_list = kept.trim_end_matches([',', ' ']).strip_suffix(MASK).map(str::len);
            kept.truncate(before_list.unwrap_or(kept.len()));
            kept.push(MASK);
        }
        at += length;
    }
    kept
}

/// What stands between the quotes, if `text` opens with a Python literal or a backticked name.
fn quoted(text: &str, quote: char) -> Option<&str> {
    let inner = text.strip_prefix(['\'', '"', '`'])?;
    let mut escaped = false;
    let end = inner.find(|c| {
        let closes = c == quote && !escaped;
        escaped = c == '\\' && !escaped && quote != '`';
        closes
    })?;
    Some(&inner[..end])
}
