//! One line of a Hypex buffer with its highlights. All text reaches a buffer through here.

use serde_json::{Value, json};

/// Neovim lays out a whole line to draw any of it, so longer ones are shown in pieces.
const MAX_ROW_BYTES: usize = 2000;

/// The name of a highlight group.
pub type Style = &'static str;

pub const CONCEALED: Style = "";
pub const MUTED: Style = "HypexMuted";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    text: String,
    spans: Vec<(u32, u32, Style)>,
    /// A language that the host cannot highlight, for Neovim to try.
    pub language: Option<String>,
    /// Where in its markdown source this row starts.
    pub origin: usize,
}

impl Row {
    pub fn plain(text: &str) -> Self {
        let mut row = Self::default();
        row.push_visibly(text);
        row
    }

    pub fn styled(text: &str, style: Style) -> Self {
        Self::default().then(text, style)
    }

    /// As many rows as it takes to show every character.
    pub fn all_of(text: &str, style: Style) -> Vec<Self> {
        pieces(text, 0).map(|piece| Self::styled(piece.text, style)).collect()
    }

    pub fn then(mut self, text: &str, style: Style) -> Self {
        let start = self.text.len();
        self.push_visibly(text);
        self.paint(start..self.text.len(), style);
        self
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn paint(&mut self, bytes: std::ops::Range<usize>, style: Style) {
        if !bytes.is_empty() {
            self.spans.push((bytes.start as u32, bytes.end.min(self.text.len()) as u32, style));
        }
    }

    /// For a row that is kept: spare capacity would double a long chat's memory.
    pub fn shrunk(mut self) -> Self {
        self.text.shrink_to_fit();
        self.spans.shrink_to_fit();
        self
    }

    #[cfg(test)]
    pub fn painted(&self) -> Vec<(&str, Style)> {
        self.spans.iter().map(|&(start, end, style)| (&self.text[start as usize..end as usize], style)).collect()
    }

    /// Control characters are spelled out, never dropped: a card must hide nothing.
    fn push_visibly(&mut self, text: &str) {
        for char in text.chars() {
            match char {
                '\t' => self.text.push(char),
                '\0'..='\x1f' | '\x7f' => self.text.extend(['^', char::from(char as u8 ^ 0x40)]),
                _ => self.text.push(char),
            }
        }
    }
}

/// Rows as `hypex.ui.canvas` takes them. `hypex.ui.paint` reads their paints.
pub fn to_wire(rows: &[Row]) -> Value {
    let paint = |row: &Row| match &row.language {
        Some(language) => format!("?{language}"),
        None => row.spans.iter().map(|(start, end, style)| format!("{start} {end} {style};")).collect(),
    };
    json!({ "lines": rows.iter().map(Row::text).collect::<Value>(), "paints": rows.iter().map(paint).collect::<Value>() })
}

/// A line, or a part of a long one.
#[derive(Clone, Copy)]
pub struct Piece<'a> {
    pub text: &'a str,
    pub start: usize,
    pub starts_line: bool,
    /// Where the next piece starts. `None` while more text could still change this one.
    pub next: Option<usize>,
}

pub fn pieces(source: &str, from: usize) -> impl Iterator<Item = Piece<'_>> {
    let piece_at = move |start: usize| {
        let rest = source.get(start..).filter(|rest| !rest.is_empty())?;
        let window = &rest[..rest.floor_char_boundary(MAX_ROW_BYTES)];
        let (length, skipped) = match window.find('\n') {
            Some(newline) => (newline, Some(1)),
            None if window.len() == rest.len() => (rest.len(), None),
            None => (window.rfind(' ').filter(|&at| at > MAX_ROW_BYTES / 2).map_or(window.len(), |at| at + 1), Some(0)),
        };
        let starts_line = start == 0 || source.as_bytes()[start - 1] == b'\n';
        Some(Piece { text: &rest[..length], start, starts_line, next: skipped.map(|skipped| start + length + skipped) })
    };
    std::iter::successors(piece_at(from), move |piece| piece_at(piece.next?))
}
