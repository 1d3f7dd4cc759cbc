//! Cuts a stored run down to a few cases, so that Python need not make objects of all the others.

use std::collections::{BTreeMap, HashSet};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};

/// A run's JSON with only these cases, and no aggregate.
#[pyfunction]
pub fn only_cases(run: &str, case_ids: HashSet<String>) -> PyResult<String> {
    // serde's message would quote the value.
    cut(run, &case_ids).map_err(|_| PyValueError::new_err("the file is not a stored run"))
}

fn cut(run: &str, case_ids: &HashSet<String>) -> serde_json::Result<String> {
    #[derive(Deserialize)]
    struct Case {
        case_id: String,
    }
    let mut fields: BTreeMap<String, &RawValue> = serde_json::from_str(run)?;
    let all = fields.get("results").map_or("null", |results| results.get());
    let mut wanted: Vec<&RawValue> = Vec::new();
    for case in serde_json::from_str::<Option<Vec<&RawValue>>>(all)?.unwrap_or_default() {
        if case_ids.contains(&serde_json::from_str::<Case>(case.get())?.case_id) {
            wanted.push(case);
        }
    }
    let (results, aggregate) = (to_raw_value(&wanted)?, RawValue::from_string("[]".into())?);
    fields.extend([("results".into(), &*results), ("aggregate".into(), &*aggregate)]);
    serde_json::to_string(&fields)
}
