//! An answer in pages. Every page has the headline, and every row stands on exactly one page.

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::compose::{Answer, FirstPage, Paging, Rendered};
use super::cursor::{Cursor, Position};
use super::order::{Order, RowIndex, order};
use super::rank::{by_check, rank};
use super::slice;
use super::text::{json_size, neutralise, open_object};
use crate::reader::{List, RowKind};
use crate::refusal::{Result, refusal};

/// An answer that is ranked, so that any page of it costs only the writing of that page.
pub struct Pages {
    tool: String,
    /// An object that is not closed yet.
    head: String,
    /// The first is the main one. The members of one without a name are the answer's own.
    lists: Vec<List>,
    /// The fields of the headline that are too large for it, and come as rows.
    deferred: Vec<String>,
    order: Order,
    /// That of the first page.
    cursor: Cursor,
    budget: usize,
    /// What the budget leaves of a page for its rows.
    room: usize,
    exit_code: u8,
}

struct Page {
    /// For each list, its rows with a comma before each.
    rows: Vec<String>,
    /// How many main rows begin here.
    shown: usize,
    next: Option<Position>,
    /// The JSON pointer of the value that goes on from the previous page.
    continues: Option<String>,
}

/// As much of a row as fits.
struct Part {
    json: String,
    /// The offset at which the next part begins, if there is one.
    ends_at: Option<usize>,
}

impl Pages {
    pub(super) fn new(answer: Answer, paging: &Paging) -> Self {
        let (exit_code, budget) = (answer.exit_code(), paging.budget);
        let Answer { mut head, mut lists, first_page, pins, sources } = answer;
        let ranking = rank(&*lists[0].rows);
        let quiet =
            if first_page == FirstPage::Urgent { RowKind::Detail } else { RowKind::General };
        let roll_up = by_check(&*lists[0].rows, &ranking, quiet);
        if !roll_up.is_empty() {
            lists.insert(1, List::new("by_check", roll_up));
        }
        let large_fields = take_large_fields(&mut head, budget * 3 / 5);
        let deferred: Vec<String> = large_fields.keys().cloned().collect();
        lists.push(List::object("", large_fields));

        let sizes: Vec<usize> = lists.iter().map(|list| list.rows.len()).collect();
        let identity = json!([paging.tool, budget, sizes, deferred, sources]);
        let fingerprint = xxh3_64(identity.to_string().as_bytes()) as u32;
        let arguments = paging.arguments.clone().into_iter().chain(pins).collect();
        let mut pages = Self {
            tool: paging.tool.clone(),
            head: neutralise(open_object(&head)),
            order: order(&lists, ranking, first_page, budget),
            lists,
            deferred,
            cursor: Cursor { arguments, position: Position::default(), fingerprint },
            budget,
            room: 0,
            exit_code,
        };
        let furthest = Position { row: pages.order.rows.len(), offset: u32::MAX as usize };
        let longest_frame = Page { shown: sizes[0], next: Some(furthest), ..pages.empty_page() };
        pages.room = budget.saturating_sub(pages.assemble(&longest_frame).len());
        pages
    }

    /// Whether a cursor that was given to `tool` is one of this answer's.
    pub fn has(&self, tool: &str, Cursor { arguments, fingerprint, .. }: &Cursor) -> bool {
        tool == self.tool
            && *fingerprint == self.cursor.fingerprint
            && *arguments == self.cursor.arguments
    }

    pub fn is_same_answer(&self, other: &Self) -> bool {
        self.has(&other.tool, &other.cursor)
    }

    /// The page that a cursor names, or else the first.
    pub fn render(&self, cursor: Option<&Cursor>) -> Result<Rendered> {
        let Order { rows, on_first_page } = &self.order;
        let (start, rows) = match cursor {
            None => (Position::default(), &rows[..*on_first_page]),
            Some(&Cursor { position, fingerprint, .. })
                if fingerprint == self.cursor.fingerprint && position.row < rows.len() =>
            {
                (position, &rows[position.row..])
            }
            Some(_) => {
                return Err(refusal!(
                    "the cursor belongs to another answer, or the baseline or the stored runs have changed under it. Call again without it."
                ));
            }
        };
        match self.fill(start, rows).map(|page| self.assemble(&page)) {
            Some(json) if json.len() <= self.budget => {
                Ok(Rendered { json, exit_code: self.exit_code, receipt: None })
            }
            _ => Err(refusal!(
                "this answer cannot be paged into {} bytes. A person should raise --max-response-bytes.",
                self.budget
            )),
        }
    }

    fn empty_page(&self) -> Page {
        Page { rows: vec![String::new(); self.lists.len()], shown: 0, next: None, continues: None }
    }

    /// `rows` begin at `start`. `None` if there is a row, and no room for any of it.
    fn fill(&self, start: Position, rows: &[RowIndex]) -> Option<Page> {
        let (mut page, mut room, mut at) = (self.empty_page(), self.room, start);
        for index in rows {
            let json = index.json(&self.lists);
            let begins_here = at.offset == 0;
            let part = if begins_here && json.len() < room {
                Some(Part { json, ends_at: None })
            } else if begins_here && (json.len() < self.room || room < self.room / 2) {
                // Only a row that is larger than a page is split, and not into a sliver.
                None
            } else {
                part_of(&self.lists[index.list], &json, at.offset, &mut room, &mut page)
            };
            let Some(Part { json, ends_at }) = part else {
                return (at != start).then_some(Page { next: Some(at), ..page });
            };
            room = room.saturating_sub(json.len() + 1);
            page.shown += usize::from(index.list == 0 && begins_here);
            page.rows[index.list].extend([",", &json]);
            if let Some(offset) = ends_at {
                at.offset = offset;
                break;
            }
            at = Position { row: at.row + 1, offset: 0 };
        }
        Some(Page { next: Some(at).filter(|at| at.row < self.order.rows.len()), ..page })
    }

    fn assemble(&self, page: &Page) -> String {
        let next_cursor = page.next.map(|position| self.cursor.encode_at(position));
        let total = self.lists[0].rows.len();
        let mut about = json!({"total": total, "shown": page.shown, "next_cursor": next_cursor});
        if !self.deferred.is_empty() {
            about["deferred"] = json!(self.deferred);
        }
        if let Some(pointer) = &page.continues {
            about["continues"] = json!(pointer);
        }
        let mut out = format!("{},\"page\":{about}", self.head);
        out.reserve(page.rows.iter().map(|rows| rows.len() + 64).sum());
        for (list, rows) in self.lists.iter().zip(&page.rows) {
            let [open, close] = list.brackets();
            match list.name {
                "" => out.push_str(rows),
                name => out.extend([",\"", name, "\":", open, rows.get(1..).unwrap_or(""), close]),
            }
        }
        out + "}"
    }
}

/// What fits of a row after the part that was `sent`. A continued row is noted on the page.
fn part_of(list: &List, row: &str, sent: usize, room: &mut usize, page: &mut Page) -> Option<Part> {
    let [open, close] = list.brackets();
    let mut rest: Value = serde_json::from_str(&[open, row, close].concat()).ok()?;
    if sent > 0 {
        let pointer = slice::drop_front(&mut rest, sent)?;
        let pointer =
            if list.name.is_empty() { pointer } else { format!("/{}{pointer}", list.name) };
        *room = room.checked_sub(json_size(&json!({"continues": pointer})))?;
        page.continues = Some(pointer);
    }
    let part = slice::take_front(&rest, *room)?;
    let (taken, text) = (slice::length(&part), part.to_string());
    Some(Part {
        json: text[1..text.len() - 1].into(),
        ends_at: (taken < slice::length(&rest)).then_some(sent + taken),
    })
}

/// Takes the largest fields out of a headline that would leave no room for rows.
fn take_large_fields(head: &mut Map<String, Value>, most: usize) -> Map<String, Value> {
    const SMALL: usize = 100;
    let mut taken = Map::new();
    while json_size(head) > most
        && let Some((name, _)) = (head.iter().map(|(name, value)| (name.clone(), json_size(value))))
            .filter(|(_, size)| *size > SMALL)
            .max_by_key(|(_, size)| *size)
    {
        taken.extend(head.shift_remove_entry(&name));
    }
    taken
}
