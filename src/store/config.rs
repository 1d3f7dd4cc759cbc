//! The configuration of a target or a judge, with what must not cross already removed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fault::{Checked, ensure};

const ALWAYS_WITHHELD: [&str; 2] = ["base_url", "fingerprint"];
/// A private endpoint's model names and prices describe that endpoint.
const WITHHELD_WITH_ENDPOINT: [&str; 5] = [
    "resolved_model",
    "input_per_mtok",
    "output_per_mtok",
    "cache_read_per_mtok",
    "cache_write_per_mtok",
];

/// Whether a setting's value is kept back, given whether its configuration names an endpoint.
pub fn is_withheld(field: &str, has_endpoint: bool) -> bool {
    ALWAYS_WITHHELD.contains(&field) || (has_endpoint && WITHHELD_WITH_ENDPOINT.contains(&field))
}

/// The settings of a target, or of a suite's judges.
#[derive(Clone, Default, PartialEq, Serialize)]
pub struct SystemConfig {
    pub values: BTreeMap<String, Scalar>,
    pub withheld: BTreeSet<String>,
    pub identities: BTreeSet<String>,
}

/// One setting's value.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Scalar(pub Value);

/// A configuration as a file has it.
#[derive(Deserialize)]
pub(super) struct StoredConfig {
    pub values: Option<BTreeMap<String, Scalar>>,
    pub withheld: Option<BTreeSet<String>>,
    pub identities: Option<BTreeSet<String>>,
}

impl StoredConfig {
    pub fn check(self, redacted: bool, projected: bool) -> Checked<SystemConfig> {
        let mut values = self.values.unwrap_or_default();
        let mut withheld = self.withheld.unwrap_or_default();
        let identities = self.identities.unwrap_or_default();
        ensure(!identities.contains(""), "a configuration has an empty identity")?;
        ensure(
            !values.keys().any(|key| withheld.contains(key)),
            "a setting is both present and withheld",
        )?;
        ensure(
            values.values().all(|value| !value.0.is_array() && !value.0.is_object()),
            "a setting is not a scalar",
        )?;
        ensure(
            values.is_empty() || identities.len() < 2,
            "a configuration describes several judges as one",
        )?;
        if !values.is_empty() && !projected {
            let named = values.get("provider").zip(values.get("model"));
            let (provider, model) = named.ok_or("a configuration lacks its provider or model")?;
            let agrees = identities
                .first()
                .is_none_or(|identity| *identity == format!("{provider}/{model}"));
            ensure(agrees, "a configuration's identity is not its provider and model")?;
        }
        let has_endpoint = values.contains_key("base_url") || withheld.contains("base_url");
        for (field, _) in values.extract_if(.., |field, _| is_withheld(field, has_endpoint)) {
            ensure(!redacted, "a redacted run holds a setting that redaction removes")?;
            withheld.insert(field);
        }
        Ok(SystemConfig { values, withheld, identities })
    }
}

impl SystemConfig {
    pub fn is_recorded(&self) -> bool {
        *self != Self::default()
    }

    /// The model that was asked for, or each judge where there are several.
    pub fn model(&self) -> Option<String> {
        let several = || self.identities.iter().cloned().reduce(|all, next| all + ", " + &next);
        self.get("model").map(Scalar::to_string).or_else(several)
    }

    /// Whether it has these settings. A stored one also holds what the provider said of itself.
    pub fn includes(&self, declared: &BTreeMap<String, Value>) -> bool {
        declared.iter().all(|(field, value)| self.values.get(field) == Some(&Scalar(value.clone())))
    }

    /// A setting, unless it is absent or null.
    pub fn get(&self, field: &str) -> Option<&Scalar> {
        self.values.get(field).filter(|value| !value.0.is_null())
    }
}

/// As in Python, where `1`, `1.0` and `True` are one value.
impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        let number = |value: &Value| value.as_f64().or(value.as_bool().map(f64::from));
        match (&self.0, &other.0) {
            (Value::Number(a), Value::Number(b)) if !a.is_f64() && !b.is_f64() => a == b,
            (a, b) => a == b || number(a).is_some_and(|a| Some(a) == number(b)),
        }
    }
}

/// As Python's `str`, which is how digline builds a name from a setting.
impl fmt::Display for Scalar {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Value::String(text) => formatter.write_str(text),
            Value::Bool(true) => formatter.write_str("True"),
            Value::Bool(false) => formatter.write_str("False"),
            Value::Null => formatter.write_str("None"),
            number => number.fmt(formatter),
        }
    }
}
