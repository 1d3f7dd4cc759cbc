//! Everything that is serialised outward, and the size budget that it must fit.

mod comparison;
mod cursor;
mod difference;
mod facts;
mod history;
mod measured;
mod narrow;
mod page;
mod record;
mod sentence;
mod slice;
mod text;

use digline_protocol::OUTPUT_VERSION;
use serde::Serialize;
use serde_json::{Map, Value};

pub use comparison::comparison;
pub use cursor::Cursor;
pub use difference::difference;
pub use facts::facts;
pub use history::{listing, log};
pub use measured::{finished, running};
pub use narrow::Narrow;
pub use record::record;

use crate::refusal::{Refusal, Result};
pub use text::plain;
use text::{neutralise, write_json};

/// What a call sets around any answer.
pub struct Frame {
    pub tool: String,
    /// The most bytes of text, or 0 for no bound.
    pub budget: usize,
    /// The optional arguments, for a cursor to carry.
    pub arguments: Map<String, Value>,
    pub cursor: Option<Cursor>,
    pub warning: Option<String>,
}

/// An answer's JSON, ready to send.
pub struct Rendered {
    pub json: String,
    pub exit_code: u8,
}

/// Lower comes first on a page: a class, then a figure within it.
type Urgency = (u8, i64);
type Label<'l, 'a> = &'l mut dyn FnMut(&'a str, &'static str);
type Labels<'a> = dyn Fn(usize, Label<'_, 'a>) + 'a;
type WriteRow<'a> = dyn Fn(usize, &mut Vec<u8>) + 'a;

/// A headline that holds for the whole, and lists of rows that may be spread over pages.
struct Answer<'a> {
    head: Map<String, Value>,
    /// The first holds the rows that the answer is about.
    lists: Vec<List<'a>>,
    /// Gives a main row's urgency.
    urgency: Box<dyn Fn(usize) -> Urgency + 'a>,
    /// Gives a main row's checks, each with what became of it.
    labels: Box<Labels<'a>>,
    /// What a later page must be read from: arguments, and then anything else.
    pins: Vec<(&'static str, &'a str)>,
    sources: Vec<&'a str>,
}

struct List<'a> {
    name: String,
    brackets: [&'static str; 2],
    len: usize,
    write_row: Box<WriteRow<'a>>,
}

impl<'a> List<'a> {
    fn array<R: Serialize>(name: &str, len: usize, row: impl Fn(usize) -> R + 'a) -> Self {
        Self {
            name: name.into(),
            brackets: ["[", "]"],
            len,
            write_row: Box::new(move |at, out| write_json(out, &row(at))),
        }
    }

    fn object(name: &str, members: Vec<(String, Value)>) -> Self {
        let len = members.len();
        let write_row = move |at: usize, out: &mut Vec<u8>| {
            write_json(out, &members[at].0);
            out.push(b':');
            write_json(out, &members[at].1);
        };
        Self { name: name.into(), brackets: ["{", "}"], len, write_row: Box::new(write_row) }
    }

    /// Continues an object with this list's name and opening bracket.
    fn open(&self, out: &mut Vec<u8>) {
        out.extend(format!(",\"{}\":{}", self.name, self.brackets[0]).bytes());
    }
}

impl<'a> Answer<'a> {
    fn new<T, R: Serialize>(
        head: Value,
        name: &str,
        items: &'a [T],
        row: impl Fn(&'a T) -> R + 'a,
    ) -> Self {
        let mut fields = Map::from_iter([("output_version".into(), OUTPUT_VERSION.into())]);
        if let Value::Object(head) = head {
            fields.extend(head);
        }
        Self {
            head: fields,
            lists: vec![List::array(name, items.len(), move |at| row(&items[at]))],
            urgency: Box::new(|_| (0, 0)),
            labels: Box::new(|_, _| ()),
            pins: Vec::new(),
            sources: Vec::new(),
        }
    }

    /// How the main rows are ordered and rolled up when they do not all fit.
    fn ranked<T>(
        self,
        items: &'a [T],
        urgency: impl Fn(&T) -> Urgency + 'a,
        labels: impl Fn(&'a T, Label<'_, 'a>) + 'a,
    ) -> Self {
        Self {
            urgency: Box::new(move |at| urgency(&items[at])),
            labels: Box::new(move |at, label| labels(&items[at], label)),
            ..self
        }
    }

    fn list<T: Serialize>(mut self, name: &str, items: &'a [T]) -> Self {
        self.lists.push(List::array(name, items.len(), move |at| &items[at]));
        self
    }

    fn pin(mut self, argument: &'static str, value: &'a str) -> Self {
        self.pins.push((argument, value));
        self
    }

    fn against(mut self, baseline: Option<&'a crate::store::Run>) -> Self {
        self.sources
            .extend(baseline.iter().flat_map(|run| [&*run.about.key, &run.about.promoted_at]));
        self
    }

    fn render(mut self, frame: &Frame) -> Result<Rendered> {
        self.head.extend(frame.warning.clone().map(|warning| ("warning".into(), warning.into())));
        let exit_code =
            self.head.get("exit_code").and_then(Value::as_u64).map_or(0, |code| code as u8);
        let limit = if frame.budget == 0 { usize::MAX } else { frame.budget };
        let whole = frame.cursor.is_none().then(|| self.whole(limit)).flatten();
        Ok(Rendered { json: whole.map_or_else(|| page::render(self, frame), Ok)?, exit_code })
    }

    /// Gives up as soon as it is past `limit`.
    fn whole(&self, limit: usize) -> Option<String> {
        const USUAL_ROW: usize = 400;
        let mut out = Vec::with_capacity(limit.min(4096 + self.lists[0].len * USUAL_ROW));
        write_json(&mut out, &self.head);
        out.pop();
        for list in &self.lists {
            list.open(&mut out);
            for at in 0..list.len {
                out.extend((at > 0).then_some(b','));
                (list.write_row)(at, &mut out);
                if out.len() > limit {
                    return None;
                }
            }
            out.extend(list.brackets[1].bytes());
        }
        out.push(b'}');
        Some(neutralise(out)).filter(|json| json.len() <= limit)
    }
}

/// A score as a figure for `Urgency`.
fn millionths(score: Option<f64>) -> i64 {
    (score.unwrap_or(0.0) * 1e6).round() as i64
}

/// A refusal's text, and the same as an object with its fields.
pub fn refused(refusal: &Refusal, budget: usize) -> (String, Value) {
    let text = text::plain(&refusal.message, budget);
    let mut fields = Map::from_iter([("refusal".into(), text.clone().into())]);
    fields.extend((*refusal.fields).clone());
    (text, fields.into())
}
