//! A tool's schema, and its arguments as clients really send them.

use std::sync::OnceLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::Tool;
use crate::answer::{Cursor, Narrow};
use crate::refusal::{Result, refusal};

/// The arguments of the tools that read one run.
#[derive(Deserialize, JsonSchema)]
pub struct OneRun {
    /// A key from list_runs. Default: latest.
    pub run: Option<String>,
    #[serde(flatten)]
    pub narrow: Narrow,
}

pub struct Request {
    pub tool: Tool,
    pub suite: String,
    pub cursor: Option<Cursor>,
    /// The tool's own arguments: those that are set, with their schema's types.
    pub arguments: Map<String, Value>,
}

/// Each parameter has one plain type and a description, since some clients drop a tool with more.
pub fn schema_of<A: JsonSchema>() -> Map<String, Value> {
    let derived = schemars::schema_for!(A).to_value();
    let text = |description| json!({"type": "string", "description": description});
    let mut properties = json!({"suite": text("Path from the repository's root to a suite.py (optionally :attribute) or suite.toml.")});
    for (name, property) in derived["properties"].as_object().into_iter().flatten() {
        let kind = property["type"].get(0).unwrap_or(&property["type"]);
        let description = property["description"].as_str().unwrap_or("").replace('\n', " ");
        properties[name] = json!({"type": kind, "description": description});
    }
    properties["cursor"] = text("page.next_cursor of an earlier answer, for its next page.");
    let required: Vec<Value> = std::iter::once("suite".into())
        .chain(derived["required"].as_array().into_iter().flatten().cloned())
        .collect();
    [("type", "object".into()), ("properties", properties), ("required", required.into())]
        .into_iter()
        .map(|(name, value): (&str, Value)| (name.into(), value))
        .collect()
}

impl Request {
    pub fn new(tool: Tool, given: Map<String, Value>) -> Result<Self> {
        static SCHEMAS: [OnceLock<Value>; 8] = [const { OnceLock::new() }; 8];
        let schema = SCHEMAS[tool as usize].get_or_init(|| tool.schema().into());
        let mut arguments = Map::new();
        for (name, value) in given {
            let Some(property) = schema["properties"].get(&name) else {
                let known: Vec<&str> = schema["properties"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, _)| &**name)
                    .collect();
                return Err(refusal!(
                    "{} has no argument {name:?}, so nothing was done. It takes {}.",
                    tool.name(),
                    known.join(", ")
                ));
            };
            if !(value.is_null() || value == "" || value == "null") {
                let kind = property["type"].as_str().unwrap_or("");
                // The gate alone decides what states the count.
                let typed =
                    if name == "acknowledge_calls" { Some(value) } else { coerce(value, kind) };
                let expected = match kind {
                    "boolean" => "true or false",
                    "number" => "a number, 0 or more",
                    _ => "text",
                };
                let typed = typed.ok_or_else(|| refusal!("{name} must be {expected}."))?;
                arguments.insert(name, typed);
            }
        }
        let mut take =
            |name| arguments.shift_remove(name).and_then(|value| value.as_str().map(String::from));
        let (suite, cursor) = (
            take("suite").unwrap_or_default(),
            take("cursor").map(|text| Cursor::decode(&text)).transpose()?,
        );
        if let Some(cursor) = &cursor {
            let differs = |(name, value): &(&String, &Value)| {
                *value != "latest" && cursor.arguments.get(*name) != Some(value)
            };
            if let Some((name, _)) = arguments.iter().find(differs) {
                return Err(refusal!(
                    "the cursor belongs to an answer with another {name}. Pass the cursor with suite alone, or leave it out."
                ));
            }
            arguments = cursor.arguments.clone();
        }
        let mut required =
            schema["required"].as_array().into_iter().flatten().flat_map(Value::as_str).skip(1);
        match required.find(|name| !arguments.contains_key(*name)) {
            Some(name) => {
                Err(refusal!("{} needs {name}: a key from list_runs, or latest.", tool.name()))
            }
            None => Ok(Self { tool, suite, cursor, arguments }),
        }
    }

    pub fn parse<A: DeserializeOwned>(&self) -> Result<A> {
        A::deserialize(&self.arguments).map_err(|_| {
            refusal!("the cursor does not belong to this tool. Call again without it.")
        })
    }
}

fn coerce(value: Value, kind: &str) -> Option<Value> {
    match (kind, value) {
        ("string", Value::Number(number)) => Some(number.to_string().into()),
        ("string", text @ Value::String(_)) => Some(text),
        ("boolean", flag @ Value::Bool(_)) => Some(flag),
        ("boolean", Value::String(text)) => {
            text.to_lowercase().parse::<bool>().ok().map(Value::from)
        }
        ("number", Value::String(text)) => coerce(text.parse::<f64>().ok()?.into(), kind),
        ("number", Value::Number(number)) => {
            number.as_f64().filter(|number| *number >= 0.0).map(Value::from)
        }
        _ => None,
    }
}
