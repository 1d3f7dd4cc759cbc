//! A place in a paged answer. It holds all that is needed to go on, so the server keeps nothing.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use crate::refusal::{Result, refusal};

pub struct Cursor {
    /// The arguments of the first page, with `latest` replaced by the key that it meant.
    pub arguments: Map<String, Value>,
    /// The next row, and how much of that row has been sent.
    pub(super) place: (usize, usize),
    /// Tells whether the answer is still the one that the first page came from.
    pub(super) fingerprint: u32,
}

impl Cursor {
    pub fn decode(text: &str) -> Result<Self> {
        let parts =
            URL_SAFE_NO_PAD.decode(text).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let (place, fingerprint, arguments) =
            parts.ok_or_else(|| refusal!("the cursor is not one of ours. Pass page.next_cursor exactly as it came, or call without it."))?;
        Ok(Self { arguments, place, fingerprint })
    }

    pub(super) fn encode(&self) -> String {
        URL_SAFE_NO_PAD
            .encode(serde_json::json!([self.place, self.fingerprint, self.arguments]).to_string())
    }
}
