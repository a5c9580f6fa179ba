//! How sessions look in a picker.

use std::time::SystemTime;

use hypex_agent::{Found, Marked, SessionEntry, Standing};
use serde_json::{Value, json};

use super::row::{self, MUTED, Row, Style};
use super::transcript::Transcript;

const MAX_PREVIEW_ROWS: usize = 300;
/// Each unit's seconds, and its sign.
const AGES: [(u64, &str); 5] = [(365 * 86_400, "y"), (30 * 86_400, "mo"), (86_400, "d"), (3600, "h"), (60, "m")];

pub fn to_wire(found: &Found) -> Value {
    match found {
        Found::Sessions { entries, total } => {
            let items: Value =
                entries.iter().map(|entry| json!({ "id": entry.id, "title": entry.title.text })).collect();
            let rows: Vec<_> = entries.iter().map(row_of).collect();
            json!({ "items": items, "rows": row::to_wire(&rows), "total": total })
        }
        Found::Preview { records, matched: None } => {
            let rows = Transcript::of(records).sheet.last_rows(MAX_PREVIEW_ROWS);
            json!({ "rows": row::to_wire(&rows), "focus": rows.len() })
        }
        Found::Preview { records, matched: Some(matched) } => {
            let mut rows = Transcript::of(records).sheet.last_rows(usize::MAX);
            let found = rows.iter().enumerate().find_map(|(index, row)| Some((index, row.text().find(matched)?)));
            found.into_iter().for_each(|(index, start)| rows[index].paint(start..start + matched.len(), "Search"));
            json!({ "rows": row::to_wire(&rows), "focus": found.map(|(index, _)| index + 1) })
        }
    }
}

fn row_of(entry: &SessionEntry) -> Row {
    let row = Row::styled(if entry.is_current { "●" } else { " " }, "HypexSuccess");
    let row = row.then(&format!("{:>4}  ", entry.last_used.map(age).unwrap_or_default()), MUTED);
    let row = then_marked(row, &entry.title, "@none");
    let row = match entry.standing {
        Standing::Idle => row,
        Standing::Running => row.then("  running", "HypexAccent"),
        Standing::Waiting => row.then("  waits for you", "HypexWarning"),
        Standing::Unread => row.then("  finished", "HypexSuccess"),
    };
    if entry.detail.text.is_empty() { row } else { then_marked(row.then("  ", MUTED), &entry.detail, MUTED) }
}

fn then_marked(mut row: Row, Marked { text, matches }: &Marked, style: Style) -> Row {
    let (mut matches, mut done) = (matches.clone(), 0);
    matches.sort_by_key(|bytes| bytes.start);
    for bytes in matches {
        let [start, end] = [bytes.start, bytes.end].map(|offset| offset.clamp(done, text.len()));
        (row, done) = (row.then(&text[done..start], style).then(&text[start..end], "HypexMatch"), end);
    }
    row.then(&text[done..], style)
}

fn age(time: SystemTime) -> String {
    let seconds = time.elapsed().unwrap_or_default().as_secs();
    AGES.iter()
        .find(|(unit, _)| seconds >= *unit)
        .map_or("now".into(), |(unit, sign)| format!("{}{sign}", seconds / unit))
}
