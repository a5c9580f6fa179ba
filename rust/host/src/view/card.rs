//! What an approval card says.

use bstr::ByteSlice;
use hypex_agent::{Card, FileChange, NewVersion, Proposal};
use hypex_workspace::text;
use serde_json::{Value, json};

use super::markdown;
use super::row::{self, MUTED, Row};

/// The side-by-side view has the rest.
const MAX_DIFF_LINES: usize = 2000;
const MAX_DIFF_BYTES: usize = 200_000;

/// Its title and its rows.
pub fn describe(card: &Card) -> (String, Vec<Row>) {
    let (title, mut rows) = match &card.proposal {
        Proposal::Read(file) => (format!("Read {}", file.shown), Row::all_of(&file.real.to_string_lossy(), MUTED)),
        Proposal::Look { title, detail } | Proposal::Send { title, detail, .. } => {
            (title.clone(), markdown::code("", detail))
        }
        Proposal::Act { title, detail, language } => (title.clone(), markdown::code(language, detail)),
        Proposal::Artifact(version) => (format!("Artifact {}", version.title), version_rows(version)),
        Proposal::Write(change) => (change_title(change), bounded_rows("diff", &change.patch.text)),
        Proposal::Run { command, folder, timeout } => {
            let mut rows = markdown::code("bash", command);
            if !timeout.is_zero() {
                rows.push(Row::styled(
                    &format!("in {}, for up to {} s", folder.display(), timeout.as_secs_f32()),
                    MUTED,
                ));
            }
            ("Run command".into(), rows)
        }
    };
    rows.splice(..0, card.caution.iter().flat_map(|caution| Row::all_of(caution, "HypexWarning")));
    (title, rows)
}

pub fn to_wire(card: &Card) -> Value {
    let (title, rows) = describe(card);
    let offers: Vec<_> = card.offers.iter().map(|grant| Row::plain(&grant.to_string()).text().to_owned()).collect();
    json!({
        "id": card.id,
        "tool": card.tool,
        "title": Row::plain(&title).text(),
        "rows": row::to_wire(&rows),
        "offers": offers,
        "high_risk": card.high_risk,
        "has_diff": matches!(card.proposal, Proposal::Write(_) | Proposal::Artifact(_)),
        "path": change_of(card).map(|change| change.file.real.to_string_lossy()),
    })
}

pub fn comparison_of(card: &Card) -> Option<Value> {
    let (name, before, after) = match &card.proposal {
        Proposal::Write(change) => {
            (&change.file.shown, change.before.as_deref().unwrap_or_default(), &change.after[..])
        }
        Proposal::Artifact(version) => (&version.file, version.before.as_bytes(), version.source.as_bytes()),
        _ => return None,
    };
    Some(comparison(Some(card.id), name, &["now".into(), "proposed".into()], [before, after]))
}

/// Two texts for the side-by-side view.
pub fn comparison(card: Option<u64>, name: &str, sides: &[String; 2], [before, after]: [&[u8]; 2]) -> Value {
    let lines = |bytes: &[u8]| -> Value { text::without_bom(bytes).lines().map(|line| line.to_str_lossy()).collect() };
    json!({ "card": card, "name": Row::plain(name).text(), "sides": sides, "before": lines(before), "after": lines(after) })
}

fn change_of(card: &Card) -> Option<&FileChange> {
    match &card.proposal {
        Proposal::Write(change) => Some(change),
        _ => None,
    }
}

fn change_title(FileChange { file, before, patch, .. }: &FileChange) -> String {
    format!("{} {}  +{} -{}", if before.is_some() { "Edit" } else { "Create" }, file.shown, patch.added, patch.removed)
}

fn version_rows(version: &NewVersion) -> Vec<Row> {
    let (language, text) =
        if version.before.is_empty() { (version.kind.name(), &version.source) } else { ("diff", &version.patch.text) };
    [Row::all_of(&format!("as {}", version.file), MUTED), bounded_rows(language, text)].concat()
}

fn bounded_rows(language: &str, text: &str) -> Vec<Row> {
    let end = text.match_indices('\n').nth(MAX_DIFF_LINES - 1).map_or(text.len(), |(newline, _)| newline + 1);
    let end = text.floor_char_boundary(end.min(MAX_DIFF_BYTES));
    let mut rows = markdown::code(language, &text[..end]);
    match text[end..].lines().count() {
        0 if rows.is_empty() => rows.push(Row::styled("No line changes.", MUTED)),
        0 => {}
        hidden => rows
            .insert(0, Row::styled(&format!("{hidden} more lines are only in the side-by-side diff."), "HypexWarning")),
    }
    rows
}
