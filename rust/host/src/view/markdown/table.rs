//! Lines up a table's columns with spaces, so that it stays the same table in Markdown.

use unicode_width::UnicodeWidthStr;

use crate::view::row::Piece;

/// Beyond this, padding would only make the rows wrap.
const MAX_PADDED_WIDTH: usize = 60;
const MAX_ROW_BYTES: usize = 1000;

pub fn is_row(piece: Piece<'_>) -> bool {
    piece.starts_line && piece.text.starts_with('|') && piece.text.len() <= MAX_ROW_BYTES
}

/// A last column of prose stays ragged.
pub fn aligned(lines: &[&str]) -> Vec<String> {
    let rows: Vec<_> = lines.iter().map(|line| cells(line)).collect();
    let is_rule = |cell: &str| cell.contains('-') && cell.chars().all(|char| matches!(char, '-' | ':'));
    let columns = rows.get(1).filter(|rule| rule.iter().all(|cell| is_rule(cell))).map_or(0, Vec::len);
    let width_of = |column: usize| {
        let texts = rows.iter().enumerate().filter(|(index, _)| *index != 1).filter_map(|(_, row)| row.get(column));
        texts.map(|cell| cell.width()).max().unwrap_or_default().max(3)
    };
    let is_wide = |widths: &[usize]| widths.iter().map(|width| width + 3).sum::<usize>() > MAX_PADDED_WIDTH;
    let mut widths: Vec<_> = (0..columns).map(width_of).collect();
    widths.truncate(columns - usize::from(is_wide(&widths)));
    // A cell too many is a bar in someone's code, which spaces would change.
    let is_table = columns > 1 && rows.iter().all(|row| row.len() <= columns);
    if !is_table || is_wide(&widths) {
        return lines.iter().map(ToString::to_string).collect();
    }
    let line = |(index, row): (usize, &Vec<&str>)| {
        let cell = |(column, cell): (usize, &&str)| match widths.get(column) {
            Some(&wanted) if index == 1 => {
                let [left, right] = [cell.starts_with(':'), cell.ends_with(':')].map(|has| if has { ':' } else { '-' });
                format!(" {left}{}{right} |", "-".repeat(wanted - 2))
            }
            Some(&wanted) => format!(" {cell}{} |", " ".repeat(wanted - cell.width())),
            None => format!(" {cell} |"),
        };
        format!("|{}", row.iter().enumerate().map(cell).collect::<String>())
    };
    rows.iter().enumerate().map(line).collect()
}

fn cells(line: &str) -> Vec<&str> {
    let bars = line.match_indices('|').map(|(at, _)| at).filter(|&at| !line[..at].ends_with('\\'));
    let ends: Vec<_> = bars.chain([line.len()]).collect();
    let mut cells: Vec<_> = ends.windows(2).map(|pair| line[pair[0] + 1..pair[1]].trim()).collect();
    cells.pop_if(|last| last.is_empty());
    cells
}
