//! Stored metadata. What the suite discloses is kept, a few counts are read, and the rest is never
//! parsed.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::fault::Checked;
use super::run::{Counts, Coverage, Status};

/// With the answer around it, this stays within the 128 levels that JSON parsers commonly allow.
const DEEPEST: usize = 100;

/// An object whose values stay unparsed until something asks for one.
#[derive(Default)]
pub struct Metadata<'a>(pub Vec<(Cow<'a, str>, &'a RawValue)>);

impl<'de: 'a, 'a> Deserialize<'de> for Metadata<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Metadata<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::new();
                while let Some((Key(key), value)) = map.next_entry()? {
                    entries.push((key, value));
                }
                Ok(Metadata(entries))
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

pub fn disclosed(
    metadata: &Metadata<'_>,
    allowed: &BTreeSet<String>,
) -> Checked<Map<String, Value>> {
    let mut values = Map::new();
    for (key, raw) in metadata.0.iter().filter(|(key, _)| allowed.contains(&**key)) {
        let value = serde_json::from_str(raw.get()).ok().filter(|value| depth(value) <= DEEPEST);
        let value = value.ok_or("disclosed metadata is nested more than 100 deep")?;
        values.insert(key.to_string(), value);
    }
    Ok(values)
}

pub fn counts(metadata: &Metadata<'_>, status: Status) -> Counts {
    const CELLS: [&str; 4] = ["true_positive", "false_positive", "true_negative", "false_negative"];
    const EXCLUDED: [&str; 5] = [
        "errored_excluded",
        "suspended_excluded",
        "unlabelled_excluded",
        "canary_excluded",
        "calibration_excluded",
    ];
    let raw =
        |name: &str| metadata.0.iter().rfind(|(key, _)| key == name).map(|(_, value)| value.get());
    let whole = |name: &str| raw(name)?.parse::<i64>().ok();
    let is_marked = |name| status == Status::Error && raw(name) == Some("true");
    let cases = whole("considered").filter(|&considered| {
        let cells = CELLS.iter().try_fold(0_i64, |sum, cell| sum.checked_add(whole(cell)?));
        considered >= 0 && cells.is_none_or(|cells| cells == considered)
    });
    let shown = |considered| {
        let mut excluded = EXCLUDED.iter().filter_map(|name| whole(name));
        excluded
            .try_fold(considered, |sum: i64, count| sum.checked_add(count).filter(|_| count >= 0))
    };
    Counts {
        samples: whole("samples"),
        several_claims: raw("claims_total")
            .and_then(|claims| claims.parse::<f64>().ok())
            .map(|claims| claims >= 2.0),
        cases: cases.map(|considered| Coverage { counted: considered, shown: shown(considered) }),
        unreconciled: is_marked("unreconciled"),
        misnamed: is_marked("misnamed"),
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
