//! Renders markdown as it streams. Finished lines are frozen, so a token costs the same in any length of text.

mod fence;
mod prose;
mod syntax;
mod table;
#[cfg(test)]
mod tests;

use fence::Fence;

use super::row::{MUTED, Piece, Row, pieces};

/// Code is highlighted in chunks, which end at the top level where they can.
const CHUNK_ROWS: usize = 30;
const MAX_CHUNK_ROWS: usize = 120;
const MAX_CHUNK_BYTES: usize = 8000;
const SECTION_BYTES: usize = 4000;

#[derive(Default)]
pub struct Markdown {
    source: String,
    frozen: Progress,
}

#[derive(Clone, Default)]
struct Progress {
    bytes: usize,
    rows: usize,
    fence: Option<Fence>,
}

impl Markdown {
    pub fn new(source: impl Into<String>) -> Self {
        Self { source: source.into(), frozen: Progress::default() }
    }

    pub fn push(&mut self, more: &str) {
        self.source.push_str(more);
    }

    pub fn is_empty(&self) -> bool {
        self.source.is_empty()
    }

    /// The next `render` starts from the top.
    pub fn thaw(&mut self) {
        self.frozen = Progress::default();
    }

    /// How many rows of the last call still stand, and the rows after them.
    pub fn render(&mut self) -> (usize, Vec<Row>) {
        let Progress { bytes, rows: kept, mut fence } = self.frozen.clone();
        let (mut rows, mut chunk, mut table, mut gap) = (Vec::new(), Vec::new(), Vec::new(), None);
        for piece in pieces(&self.source, bytes) {
            let mut freeze_at = piece.next;
            let is_table_row = fence.is_none() && table::is_row(piece);
            if !is_table_row {
                rows.extend(table_rows(&std::mem::take(&mut table)));
            }
            match &fence {
                Some(open) if open.is_closed_by(piece) => {
                    rows.extend(code_rows(open, &std::mem::take(&mut chunk)));
                    rows.push(marker_row(piece));
                    fence = None;
                }
                Some(open) => {
                    freeze_at = (piece.next.is_some() && ends_chunk(&chunk, piece)).then_some(piece.start);
                    if freeze_at.is_some() {
                        rows.extend(code_rows(open, &std::mem::take(&mut chunk)));
                    }
                    chunk.push(piece);
                }
                // A later row can widen a column, so a table is frozen only as a whole, or when it is long.
                None if is_table_row => {
                    freeze_at = (piece.next.is_some() && ends_chunk(&table, piece)).then_some(piece.start);
                    if freeze_at.is_some() {
                        rows.extend(table_rows(&std::mem::take(&mut table)));
                    }
                    rows.extend(gap.take());
                    table.push(piece);
                }
                None if piece.text.trim().is_empty() => {
                    gap = gap.or(Some(row_of(Piece { text: "", ..piece })).filter(|_| kept + rows.len() > 0));
                    continue;
                }
                None => {
                    fence = Fence::opened_by(piece);
                    rows.extend(gap.take());
                    rows.push(if fence.is_some() { marker_row(piece) } else { prose::highlight(row_of(piece)) });
                }
            }
            if let Some(bytes) = freeze_at {
                self.frozen = Progress { bytes, rows: kept + rows.len(), fence: fence.clone() };
            }
        }
        rows.extend(table_rows(&table));
        // Closed for display, or it would swallow the rest of the transcript when yanked.
        if let Some(open) = &fence {
            rows.extend(code_rows(open, &chunk));
            let end = self.source.len();
            rows.push(marker_row(Piece { text: &open.closer(), start: end, starts_line: true, next: None }));
        }
        (kept, rows)
    }

    /// The code of the block around that offset, else of the last one before it.
    pub fn code_at(&self, offset: usize) -> Option<String> {
        let (mut fence, mut code) = (None::<Fence>, None);
        for piece in pieces(&self.source, 0) {
            match &fence {
                None if piece.start > offset => break,
                None => {
                    fence = Fence::opened_by(piece);
                    code = fence.as_ref().map(|_| String::new()).or(code);
                }
                Some(open) if open.is_closed_by(piece) => fence = None,
                Some(open) => {
                    let whole = &self.source[piece.start..piece.next.unwrap_or(self.source.len())];
                    code.as_mut()?.push_str(if piece.starts_line { open.without_margin(whole) } else { whole });
                }
            }
        }
        code
    }
}

/// Cuts a long text at empty lines outside its fences, where each part renders as it does in the whole.
pub fn sections(source: &str) -> impl Iterator<Item = &str> {
    let (mut cuts, mut fence, mut follows_gap) = (vec![0], None::<Fence>, false);
    for piece in pieces(source, 0).take_while(|_| source.len() > SECTION_BYTES) {
        let is_blank = piece.text.trim().is_empty();
        match &fence {
            Some(open) => _ = open.is_closed_by(piece).then(|| fence = None),
            None if is_blank => {}
            None => {
                let is_due = follows_gap && piece.starts_line && piece.next.is_some();
                cuts.extend((is_due && piece.start - cuts[cuts.len() - 1] > SECTION_BYTES).then_some(piece.start));
                fence = Fence::opened_by(piece);
            }
        }
        follows_gap = is_blank;
    }
    cuts.push(source.len());
    (1..cuts.len()).map(move |index| &source[cuts[index - 1]..cuts[index]])
}

/// Rows of code without the fence around them.
pub fn code(language: &str, code: &str) -> Vec<Row> {
    let mut rows: Vec<_> = pieces(code, 0).map(|piece| Row::plain(piece.text)).collect();
    rows.chunks_mut(MAX_CHUNK_ROWS).for_each(|chunk| syntax::highlight(language, chunk));
    rows
}

fn ends_chunk(chunk: &[Piece<'_>], next: Piece<'_>) -> bool {
    let (Some(first), Some(last)) = (chunk.first(), chunk.last()) else { return false };
    let at_top_level = last.text.trim().is_empty() && next.text.starts_with(|char: char| !char.is_whitespace());
    chunk.len() >= if at_top_level { CHUNK_ROWS } else { MAX_CHUNK_ROWS } || next.start - first.start > MAX_CHUNK_BYTES
}

fn code_rows(fence: &Fence, chunk: &[Piece<'_>]) -> Vec<Row> {
    let mut rows: Vec<_> = chunk.iter().copied().map(row_of).collect();
    syntax::highlight(&fence.language, &mut rows);
    rows
}

fn table_rows(table: &[Piece<'_>]) -> Vec<Row> {
    let lines = table::aligned(&table.iter().map(|piece| piece.text).collect::<Vec<_>>());
    table.iter().zip(&lines).map(|(piece, text)| prose::highlight(row_of(Piece { text, ..*piece }))).collect()
}

fn row_of(piece: Piece<'_>) -> Row {
    let mut row = Row::plain(piece.text.strip_suffix('\r').unwrap_or(piece.text));
    row.origin = piece.start;
    row
}

fn marker_row(piece: Piece<'_>) -> Row {
    let mut row = row_of(piece);
    row.paint(0..row.text().len(), MUTED);
    row
}
