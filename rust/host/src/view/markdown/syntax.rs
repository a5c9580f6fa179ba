//! Paints rows of code.

use hypex_workspace::syntax;

use crate::view::row::{MUTED, Row};

pub fn highlight(language: &str, rows: &mut [Row]) {
    match language {
        "" | "text" | "txt" => {}
        "diff" | "patch" => rows.iter_mut().for_each(highlight_diff),
        _ if syntax::knows(language) => highlight_code(language, rows),
        _ => rows.iter_mut().for_each(|row| row.language = Some(language.into())),
    }
}

fn highlight_code(language: &str, rows: &mut [Row]) {
    let source: String = rows.iter().flat_map(|row| [row.text(), "\n"]).collect();
    let (mut index, mut row_start) = (0, 0);
    syntax::highlight(language, &source, |bytes, style| {
        while let Some(row) = rows.get_mut(index) {
            let row_end = row_start + row.text().len();
            row.paint(bytes.start.saturating_sub(row_start)..bytes.end.min(row_end).saturating_sub(row_start), style);
            if bytes.end <= row_end {
                break;
            }
            (index, row_start) = (index + 1, row_end + 1);
        }
    });
}

fn highlight_diff(row: &mut Row) {
    let style = match row.text().chars().next() {
        Some('+') => "@diff.plus",
        Some('-') => "@diff.minus",
        Some('@' | '\\') => MUTED,
        _ => return,
    };
    row.paint(0..row.text().len(), style);
}
