//! An answer that does not fit, one page at a time. Every page has the headline; every row stands
//! on exactly one page, and those that need attention come first.

use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_64;

use super::text::{json_size, neutralise, write_json};
use super::{Answer, Cursor, Frame, List, slice};
use crate::refusal::{Result, refusal};

/// A row: its list, and its index there.
type Row = (usize, usize);

struct Filled {
    /// By list, the rows' JSON.
    rows: Vec<Vec<String>>,
    shown: usize,
    next: Option<(usize, usize)>,
    continues: Option<String>,
}

pub fn render(answer: Answer<'_>, frame: &Frame) -> Result<String> {
    let Answer { mut head, mut lists, urgency, labels, pins, sources } = answer;
    let mut ranked: Vec<usize> = (0..lists[0].len).collect();
    ranked.sort_by_cached_key(|&at| urgency(at));
    let by_check = roll_up(|label| ranked.iter().for_each(|&at| labels(at, label)));
    if !by_check.is_empty() {
        lists.insert(1, List::array("by_check", by_check.len(), move |at| by_check[at].clone()));
    }
    let deferred = defer_large_fields(&mut head, frame.budget * 3 / 5);
    let deferred_names: Vec<String> = deferred.iter().map(|(name, _)| name.clone()).collect();
    lists.push(List::object("", deferred));

    let sizes: Vec<usize> = lists.iter().map(|list| list.len).collect();
    let identity = json!([frame.tool, frame.budget, sizes, deferred_names, sources]);
    let mut cursor = Cursor {
        arguments: frame.arguments.clone(),
        place: (usize::MAX, usize::MAX),
        fingerprint: xxh3_64(identity.to_string().as_bytes()) as u32,
    };
    cursor.arguments.extend(pins.into_iter().map(|(name, value)| (name.into(), value.into())));
    let order = order(&lists, ranked, frame.budget);
    let start = match &frame.cursor {
        None => (0, 0),
        Some(given) if given.fingerprint == cursor.fingerprint && given.place.0 < order.len() => {
            given.place
        }
        Some(_) => {
            return Err(refusal!(
                "the cursor belongs to another answer, or the baseline or the stored runs have changed under it. Call again without it."
            ));
        }
    };

    let total = lists[0].len;
    let mut page = json!({"total": total, "shown": total, "next_cursor": cursor.encode()});
    if !deferred_names.is_empty() {
        page["deferred"] = deferred_names.into();
    }
    head.insert("page".into(), page.clone());
    let empty = assemble(&head, &lists, &vec![Vec::new(); lists.len()]);
    let too_small = || {
        refusal!(
            "this answer cannot be paged into {} bytes. A person should raise --max-response-bytes.",
            frame.budget
        )
    };
    let filled = fill(&lists, &order, start, frame.budget.saturating_sub(empty.len()))
        .ok_or_else(too_small)?;
    page["shown"] = filled.shown.into();
    page["next_cursor"] = filled.next.map(|place| Cursor { place, ..cursor }.encode()).into();
    if let Some(pointer) = filled.continues {
        page["continues"] = pointer.into();
    }
    head.insert("page".into(), page);
    Some(assemble(&head, &lists, &filled.rows))
        .filter(|json| json.len() <= frame.budget)
        .ok_or_else(too_small)
}

/// For each check, how many of its rows have each label; the check with the worst row first.
fn roll_up<'a>(each_row: impl Fn(super::Label<'_, 'a>)) -> Vec<Map<String, Value>> {
    let mut checks: indexmap::IndexMap<&str, Vec<(&str, usize)>> = indexmap::IndexMap::new();
    each_row(&mut |check, label| {
        let counts = checks.entry(check).or_default();
        match counts.iter_mut().find(|(known, _)| *known == label) {
            Some((_, count)) => *count += 1,
            None => counts.push((label, 1)),
        }
    });
    let row = |(check, counts): (&str, Vec<(&str, usize)>)| {
        let counts = counts.into_iter().map(|(label, count)| (label.into(), count.into()));
        std::iter::once(("check".into(), check.into())).chain(counts).collect()
    };
    checks.into_iter().map(row).collect()
}

/// Takes the largest fields out of a headline that would leave no room for rows.
fn defer_large_fields(head: &mut Map<String, Value>, most: usize) -> Vec<(String, Value)> {
    const SMALL: usize = 100;
    let mut deferred = Vec::new();
    while json_size(head) > most
        && let Some((name, _)) = head
            .iter()
            .map(|(name, value)| (name.clone(), json_size(value)))
            .filter(|field| field.1 > SMALL)
            .max_by_key(|field| field.1)
    {
        deferred.extend(head.shift_remove_entry(&name));
    }
    deferred
}

/// The start of each side list, the main rows, the rest of the side lists, the deferred fields.
fn order(lists: &[List<'_>], ranked: Vec<usize>, budget: usize) -> Vec<Row> {
    let (mut early, mut late) = (Vec::new(), Vec::new());
    let mut shared_room = budget * 2 / 5;
    for (number, list) in lists.iter().enumerate().skip(1) {
        let mut own_room = if list.name.is_empty() { 0 } else { budget / 6 };
        let fits = |&at: &usize| {
            let size = row_json(list, at).len();
            let fits = size <= own_room.min(shared_room);
            if fits {
                (own_room, shared_room) = (own_room - size, shared_room - size);
            }
            fits
        };
        let leading = (0..list.len).take_while(fits).count();
        early.extend((0..leading).map(|at| (number, at)));
        late.extend((leading..list.len).map(|at| (number, at)));
    }
    early.into_iter().chain(ranked.into_iter().map(|at| (0, at))).chain(late).collect()
}

fn row_json(list: &List<'_>, at: usize) -> String {
    let mut out = Vec::new();
    (list.write_row)(at, &mut out);
    neutralise(out)
}

/// `None` if there is no room for anything.
fn fill(
    lists: &[List<'_>],
    order: &[Row],
    start: (usize, usize),
    page_room: usize,
) -> Option<Filled> {
    let mut filled =
        Filled { rows: vec![Vec::new(); lists.len()], shown: 0, next: None, continues: None };
    let (mut room, mut sent) = (page_room, start.1);
    for (at, &(number, row)) in order.iter().enumerate().skip(start.0) {
        let list = &lists[number];
        let mut json = row_json(list, row);
        let begins_here = std::mem::take(&mut sent) == 0;
        if !begins_here || json.len() >= room {
            filled.next = Some((at, if begins_here { 0 } else { start.1 }));
            // Only a row that is larger than a page is split.
            if begins_here && (json.len() < page_room || room < page_room / 2) {
                break;
            }
            let mut rest: Value =
                serde_json::from_str(&[list.brackets[0], &json, list.brackets[1]].concat()).ok()?;
            if !begins_here {
                let pointer = slice::drop_front(&mut rest, start.1)?;
                let pointer =
                    if list.name.is_empty() { pointer } else { format!("/{}{pointer}", list.name) };
                room = room.checked_sub(json_size(&json!({"continues": pointer})))?;
                filled.continues = Some(pointer);
            }
            let Some(part) = slice::take_front(&rest, room) else { break };
            let taken = slice::length(&part);
            filled.next = filled
                .next
                .filter(|_| taken < slice::length(&rest))
                .map(|(at, sent)| (at, sent + taken));
            json = part.to_string();
            json = json[1..json.len() - 1].into();
        }
        room = room.saturating_sub(json.len() + 1);
        filled.shown += usize::from(number == 0 && begins_here);
        filled.rows[number].push(json);
        if filled.next.is_some() {
            break;
        }
    }
    (filled.next != Some(start)).then_some(filled)
}

fn assemble(head: &Map<String, Value>, lists: &[List<'_>], rows: &[Vec<String>]) -> String {
    let mut out = Vec::new();
    write_json(&mut out, head);
    out.pop();
    for (list, rows) in lists.iter().zip(rows) {
        if list.name.is_empty() {
            rows.iter().for_each(|field| out.extend([",", field].concat().bytes()));
        } else {
            list.open(&mut out);
            out.extend([&rows.join(","), list.brackets[1]].concat().bytes());
        }
    }
    out.push(b'}');
    neutralise(out)
}
