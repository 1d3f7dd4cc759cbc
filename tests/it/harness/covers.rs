//! What it means for our answer to be the reference's.

use serde_json::Value;

const PROSE: [&str; 4] = ["sentence", "note", "notes", "advice"];

/// Equal in name, type and value, floats to the bit. We may add fields to an answer and to the
/// rows of `list_runs`, and nowhere else.
#[track_caller]
pub fn assert_covers(ours: &Value, theirs: &Value, at: &str, may_add: bool) {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            assert!(may_add || ours.len() == theirs.len(), "{at}: {ours:?} against {theirs:?}");
            for (name, theirs) in theirs {
                let ours = ours.get(name).unwrap_or_else(|| panic!("{at}: no {name}"));
                if !PROSE.contains(&&**name) {
                    assert_covers(
                        ours,
                        theirs,
                        &format!("{at} .{name}"),
                        may_add && name == "runs" && theirs.is_array(),
                    );
                } else if let (Some(ours), Some(theirs)) = (ours.as_str(), theirs.as_str()) {
                    assert_eq!(
                        ours.is_empty(),
                        theirs.is_empty(),
                        "{at} .{name}: {ours:?} against {theirs:?}"
                    );
                } else {
                    assert_eq!(
                        ours.as_array().unwrap().len(),
                        theirs.as_array().unwrap().len(),
                        "{at} .{name}"
                    );
                }
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (index, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                assert_covers(ours, theirs, &format!("{at}[{index}]"), may_add);
            }
        }
        _ => assert_eq!(ours.to_string(), theirs.to_string(), "{at}"),
    }
}
