//! The one way in which a call fails.

use serde_json::{Map, Value};

use crate::words::nearest;

/// Says what is wrong, where, and what to do next. It quotes nothing from the user's data.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub message: String,
    /// Facts that a program can act on, such as the planned count.
    pub fields: Box<Map<String, Value>>,
}

/// Fails with a refusal, unless it says otherwise.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

impl Refusal {
    pub fn new(message: String) -> Self {
        Self { message, fields: Box::default() }
    }

    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    pub fn adding(mut self, sentence: &str) -> Self {
        self.message = format!("{} {sentence}", self.message);
        self
    }
}

macro_rules! refusal {
    ($($message:tt)*) => { $crate::refusal::Refusal::new(format!($($message)*)) };
}
pub(crate) use refusal;

/// For a name that matches nothing. `kind` is such as "case".
pub fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Refusal {
    refusal!("there is no {kind} {name:?} here.{}", nearest(name, known))
}

pub fn require_known<'a, I: Iterator<Item = &'a str>>(
    kind: &str,
    name: &str,
    known: impl Fn() -> I,
) -> Result<()> {
    if known().any(|known| known == name) { Ok(()) } else { Err(unknown(kind, name, known())) }
}

/// Runs work that waits on files or processes off the thread that reads the client.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| {
        Err(refusal!(
            "digline-mcp hit a fault of its own. Its stderr has the details; please report it."
        ))
    })
}
