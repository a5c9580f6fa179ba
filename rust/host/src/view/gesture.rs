//! What the user does to what is shown. The view answers these by itself, without the agent.

use serde::Deserialize;
use serde_json::{Value, json};

use super::location::{self, Location};
use super::{View, card, listing, row, update};

/// A key pressed on a row of the transcript, counted from 0, or on the card.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Gesture {
    /// Folds on a fold's first row, and jumps elsewhere.
    Activate {
        row: usize,
        column: usize,
    },
    Fold {
        row: usize,
    },
    Jump {
        row: usize,
        column: usize,
    },
    YankCode {
        row: usize,
        register: String,
    },
    Compare,
    /// An item of the listing, counted from 0.
    Preview {
        index: usize,
    },
    /// The user is at the top of the transcript.
    Earlier,
    /// The user deleted the transcript's buffer.
    Redraw,
    /// The plugin has a problem of its own to show.
    Complain {
        text: bstr::BString,
    },
}

impl View {
    pub fn respond(&mut self, gesture: Gesture) {
        let missing = match gesture {
            Gesture::Activate { row, column } => {
                let on_head = self.transcript.sheet.hit(row).is_some_and(|hit| !hit.in_body);
                let done = (on_head && self.fold(row).is_some()) || self.jump(row, column).is_some();
                (!done && self.fold(row).is_none()).then_some("No fold or file name here.")
            }
            Gesture::Fold { row } => self.fold(row).is_none().then_some("No fold here."),
            Gesture::Jump { row, column } => self.jump(row, column).is_none().then_some("No file name here."),
            Gesture::YankCode { row, register } => self.yank(row, &register).is_none().then_some("No code block here."),
            Gesture::Compare => self.compare().is_none().then_some("This call changes no file."),
            Gesture::Complain { text } => return self.transcript.show_problem(&text.to_string()),
            Gesture::Preview { index } => {
                let preview = self.listing.as_ref().and_then(|shown| listing::preview(shown, index));
                return self
                    .send("preview", preview.unwrap_or_else(|| json!({ "id": index, "rows": row::to_wire(&[]) })));
            }
            Gesture::Earlier => self.transcript.sheet.allow_more_backlog().then_some("Earlier messages follow above."),
            Gesture::Redraw => {
                self.transcript.sheet.forget_buffer();
                self.reset = Some(update("reset", json!({})));
                None
            }
        };
        if let Some(text) = missing {
            self.send("info", json!(text));
        }
    }

    fn fold(&mut self, row: usize) -> Option<()> {
        let sheet = &mut self.transcript.sheet;
        let (index, head_row) = sheet.hit(row).map(|hit| (hit.index, hit.head_row))?;
        let is_folded = sheet.item(index).folded.filter(|_| !sheet.item(index).body.is_empty())?;
        sheet.item_mut(index).folded = Some(!is_folded);
        self.send("cursor", json!(head_row));
        Some(())
    }

    fn jump(&mut self, row: usize, column: usize) -> Option<()> {
        let hit = self.transcript.sheet.hit(row)?;
        let target = self.transcript.sheet.item(hit.index).target.as_ref().filter(|_| !hit.in_body);
        let Location { path, line, column } = match target {
            Some((path, line)) => Location { path: self.root.join(path), line: Some(*line), column: None },
            None => location::find(hit.row.text(), column, &self.root)?,
        };
        self.send("open_file", json!({ "path": path.to_str()?, "line": line, "column": column }));
        Some(())
    }

    /// Takes the block under the cursor, else the nearest one above.
    fn yank(&mut self, row: usize, register: &str) -> Option<()> {
        let sheet = &self.transcript.sheet;
        let hit = sheet.hit(row)?;
        let here = hit.in_body.then(|| sheet.item(hit.index).body.code_at(hit.row.origin)).flatten();
        let above = (0..hit.index).rev().map(|index| sheet.item(index)).filter(|item| item.folded != Some(true));
        let code = here.or_else(|| above.into_iter().find_map(|item| item.body.code_at(usize::MAX)))?;
        self.send("yank", json!({ "register": register, "lines": code.lines().collect::<Value>() }));
        Some(())
    }

    fn compare(&mut self) -> Option<()> {
        self.send("comparison", card::comparison_of(self.card.as_ref()?)?);
        Some(())
    }
}
