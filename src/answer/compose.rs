//! An answer on its way out: whole if it fits and nothing in it can wait, and otherwise in pages.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::cursor::Cursor;
use super::pages::Pages;
use super::rank::has_row_that_can_wait;
use super::row_filter::RowFilter;
use super::text::{neutralise, open_object};
use crate::measure::Receipt;
use crate::reader::{List, Report, fields_of};
use crate::refusal::Result;
use crate::store::Run;
use crate::suite::Suite;

/// A headline that holds for the whole, and lists of rows that may be spread over pages.
pub struct Answer {
    pub(super) head: Map<String, Value>,
    /// The first holds the rows that the answer is about.
    pub(super) lists: Vec<List>,
    pub(super) first_page: FirstPage,
    /// Arguments that a later page must be read with.
    pub(super) pins: Map<String, Value>,
    /// Whatever else a later page must be read from.
    pub(super) sources: Vec<String>,
}

/// Which rows the first page may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FirstPage {
    AsManyAsFit,
    /// All if they fit, and otherwise those that need attention.
    AllOrUrgent,
    Urgent,
}

/// How one call's answer is to be paged.
pub struct Paging {
    pub tool: String,
    /// The most bytes of text, or 0 for no bound.
    pub budget: usize,
    /// The optional arguments, for a cursor to carry.
    pub arguments: Map<String, Value>,
    pub cursor: Option<Cursor>,
}

/// An answer's JSON, ready to send.
pub struct Rendered {
    pub json: String,
    pub exit_code: u8,
    /// For a run's result.
    pub receipt: Option<Receipt>,
}

impl Answer {
    pub(super) fn new(Report { head, lists }: Report, first_page: FirstPage) -> Self {
        Self { head, lists, first_page, pins: Map::new(), sources: Vec::new() }
    }

    /// Puts an object's fields at the start of the headline.
    pub(super) fn leading(mut self, fields: Value) -> Self {
        let rest = std::mem::replace(&mut self.head, fields_of(fields));
        for (name, value) in rest {
            self.head.entry(name).or_insert(value);
        }
        self
    }

    /// Rows that a caller has asked for all come at once, whether or not they need attention.
    pub(super) fn narrowed(
        mut self,
        filter: &RowFilter,
        runs: &[&Run],
        suite: &Arc<Suite>,
    ) -> Result<Self> {
        if filter.is_set() {
            filter.verify(runs, suite)?;
            let lists = self.lists.into_iter().enumerate();
            self.lists = lists.map(|(at, list)| filter.narrow(list, at == 0, suite)).collect();
            self.first_page = FirstPage::AsManyAsFit;
        }
        Ok(self)
    }

    pub(super) fn pin(mut self, argument: &str, value: &str) -> Self {
        self.pins.insert(argument.into(), value.into());
        self
    }

    pub(super) fn against(mut self, baseline: Option<&Run>) -> Self {
        if let Some(Run { header, .. }) = baseline {
            self.sources.extend([header.key.clone(), header.promoted_at.clone()]);
        }
        self
    }

    pub fn with_warning(mut self, warning: Option<&str>) -> Self {
        self.head.extend(warning.map(|warning| ("warning".into(), warning.into())));
        self
    }

    pub(super) fn exit_code(&self) -> u8 {
        let code = self.head.get("exit_code").and_then(Value::as_u64);
        code.map_or(0, |code| u8::try_from(code).unwrap_or(u8::MAX))
    }

    /// What the call gets, and all of the pages if that is one of them.
    pub fn render(self, paging: &Paging) -> Result<(Rendered, Option<Pages>)> {
        let holds_rows_back = || {
            self.first_page == FirstPage::Urgent
                && self.lists.iter().any(|list| has_row_that_can_wait(&*list.rows))
        };
        let whole = match paging.budget {
            _ if paging.cursor.is_some() => None,
            0 => self.whole(usize::MAX),
            _ if holds_rows_back() => None,
            budget => self.whole(budget),
        };
        if let Some(json) = whole {
            return Ok((Rendered { json, exit_code: self.exit_code(), receipt: None }, None));
        }
        let pages = Pages::new(self, paging);
        Ok((pages.render(paging.cursor.as_ref())?, Some(pages)))
    }

    /// Gives up as soon as it is past `limit`.
    fn whole(&self, limit: usize) -> Option<String> {
        const USUAL_ROW: usize = 400;
        let mut out = open_object(&self.head);
        out.reserve(limit.min(self.lists.first()?.rows.len() * USUAL_ROW));
        for list in &self.lists {
            let [open, close] = list.brackets();
            out.extend(format!(",\"{}\":{open}", list.name).bytes());
            for at in 0..list.rows.len() {
                out.extend((at > 0).then_some(b','));
                list.rows.write(at, &|_| true, &mut out);
                if out.len() > limit {
                    return None;
                }
            }
            out.extend(close.bytes());
        }
        out.push(b'}');
        Some(neutralise(out)).filter(|json| json.len() <= limit)
    }
}
