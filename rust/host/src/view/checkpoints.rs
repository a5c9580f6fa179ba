//! How checkpoints look: changed files, restore reports, timeline entries and questions.

use hypex_agent::{Question, RestoredFile, TimelineEntry};
use hypex_checkpoint::{ChangedFile, FileDiff};
use hypex_workspace::text::{self, counted};
use serde_json::{Value, json};

use super::markdown;
use super::row::{self, MUTED, Row};

/// For all the diffs of one preview together.
const MAX_PREVIEW_BYTES: usize = 100_000;

pub fn changed_files(files: &[ChangedFile], total: usize, skipped: &[String]) -> Vec<Row> {
    let heading = Row::styled(&format!("Changed {}", counted(total, "file", "files")), "HypexTool");
    let mut rows = vec![heading.then("  :HypexReview walks them", MUTED)];
    rows.extend(
        files
            .iter()
            .map(|file| file_row("- ", file))
            .chain(and_more(total.saturating_sub(files.len())))
            .chain(not_covered(skipped)),
    );
    rows
}

pub fn restored_files(title: &str, files: &[RestoredFile], total: usize) -> Vec<Row> {
    let row = |file: &RestoredFile| {
        let style = if file.needs_attention { "HypexWarning" } else { MUTED };
        Row::plain("- ").then(&file.path, "HypexSubject").then(&format!("  {}", file.outcome), style)
    };
    [Row::styled(&format!("↶ {title}"), "HypexTool")]
        .into_iter()
        .chain(files.iter().map(row))
        .chain(and_more(total.saturating_sub(files.len())))
        .collect()
}

/// One line, for when the chat is closed.
pub fn restore_summary(title: &str, files: &[RestoredFile], total: usize) -> String {
    match files {
        [first, ..] if total == 1 || first.needs_attention => format!("{title}. {}: {}.", first.path, first.outcome),
        _ => format!("{title} in {}.", counted(total, "file", "files")),
    }
}

pub fn question(question: &Question) -> Value {
    let mut rows = diff_rows(&question.files, question.more_in_question);
    rows.insert(0, Row::plain("Restoring these files would change them as shown."));
    if question.clear > 0 {
        rows.insert(
            0,
            Row::plain(&format!("{} can be restored safely.", counted(question.clear, "other file", "other files"))),
        );
    }
    json!({
        "target": question.target,
        "has_conflicts": question.has_conflicts,
        "has_doubts": question.has_doubts,
        "rows": row::to_wire(&rows),
    })
}

pub fn rewind_offer(batches: &[u64], calls: &[String]) -> Value {
    let rows: Vec<_> = [Row::plain("The rewound exchange changed files:")]
        .into_iter()
        .chain(calls.iter().map(|call| call_row(call)))
        .collect();
    json!({ "batches": batches, "rows": row::to_wire(&rows) })
}

pub fn own_lines(lines: &[String]) -> Value {
    let rows = lines.iter().map(|line| Row::styled(&format!("-{line}"), "@diff.minus"));
    row::to_wire(
        &[Row::plain("The agent did not write these lines, but they would go too:")]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )
}

pub fn timeline_entry(entry: &TimelineEntry) -> Value {
    let mut tools: Vec<_> = entry.calls.iter().filter_map(|call| call.split(' ').next()).collect();
    tools.dedup();
    let prompt = entry.prompt.split_whitespace().collect::<Vec<_>>().join(" ");
    let row = match entry.counts.files {
        0 => Row::styled("no change", MUTED),
        _ => with_counts(Row::default(), entry.counts.added, entry.counts.removed),
    };
    let row = row
        .then(if entry.is_undone { " undone" } else { "" }, "HypexWarning")
        .then(&format!("  {}", tools.join(", ")), "HypexSubject");
    json!({
        "batch": entry.batch,
        "seconds": entry.batch / 1_000_000,
        "is_in_conversation": entry.is_in_conversation,
        "rows": row::to_wire(&[row.then(&format!("  {}", text::shorten(&prompt, 200)), "@none")]),
    })
}

pub fn preview(entry: &TimelineEntry, changes: &Result<(Vec<FileDiff>, usize), String>) -> Value {
    let mut rows = Row::all_of(&entry.prompt, "HypexUser");
    rows.extend(entry.calls.iter().map(|call| call_row(call)).chain(not_covered(&entry.skipped)));
    match changes {
        Ok((diffs, total)) => rows.extend(diff_rows(diffs, total - diffs.len())),
        Err(cause) => rows.push(Row::styled(&format!("No diff: {cause}."), "HypexWarning")),
    }
    json!({ "id": entry.batch, "rows": row::to_wire(&rows) })
}

fn diff_rows(diffs: &[FileDiff], more: usize) -> Vec<Row> {
    let (mut rows, mut room) = (Vec::new(), MAX_PREVIEW_BYTES);
    for FileDiff { file, patch, .. } in diffs {
        let shown = if patch.text.is_empty() { String::new() } else { text::shorten(&patch.text, room) };
        room = room.saturating_sub(shown.len());
        rows.extend([Row::default(), file_row("", file)].into_iter().chain(markdown::code("diff", &shown)));
    }
    rows.extend(and_more(more));
    rows
}

fn file_row(bullet: &str, file: &ChangedFile) -> Row {
    let row = Row::plain(bullet).then(&file.path, "HypexSubject");
    let row =
        if file.added + file.removed > 0 { with_counts(row.then("  ", MUTED), file.added, file.removed) } else { row };
    if file.note.is_empty() { row } else { row.then(&format!("  {}", file.note), MUTED) }
}

fn with_counts(row: Row, added: usize, removed: usize) -> Row {
    row.then(&format!("+{added}"), "@diff.plus").then(&format!(" -{removed}"), "@diff.minus")
}

fn call_row(call: &str) -> Row {
    Row::styled(&format!("  {call}"), MUTED)
}

fn and_more(count: usize) -> Option<Row> {
    (count > 0).then(|| Row::styled(&format!("- and {count} more"), MUTED))
}

fn not_covered(skipped: &[String]) -> Option<Row> {
    (!skipped.is_empty()).then(|| Row::styled(&format!("Ignored or too large for undo: {}", skipped.join(", ")), MUTED))
}
