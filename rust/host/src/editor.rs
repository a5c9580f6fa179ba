//! The agent's editor port, answered by Neovim.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use bstr::{BString, ByteSlice};
use hypex_agent::{
    Buffer, BufferText, BufferUpdate, Checked, Diagnostic, Editor, EditorError, Excerpt, Location, Position, Save,
    Sought, Symbol, UserActivity, Which,
};
use hypex_workspace::file::MAX_FILE_BYTES;
use hypex_workspace::{diff, real_path, text};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rpc::Connection;

/// More become one large change, which is faster but takes the marks and signs between them along.
const MAX_HUNKS: usize = 20_000;
/// For a language server, Neovim copies all of the buffer's lines at each hunk.
const MAX_COPIED_LINES: usize = 10_000_000;
const HUNKS_ALWAYS_APART: usize = 500;
const LANGUAGE_SERVER_PATIENCE: Duration = Duration::from_secs(2);

pub struct NeovimEditor(pub Connection);

#[async_trait]
impl Editor for NeovimEditor {
    async fn buffers(&self, which: Which) -> Result<Vec<Buffer>, EditorError> {
        #[derive(Deserialize)]
        struct Listed {
            id: i64,
            name: BString,
            unsaved: bool,
            version: i64,
        }
        let listed: Vec<Listed> = self.0.call("buffers", json!(which)).await?;
        let resolved = |Listed { id, name, unsaved, version }| {
            Some(Buffer { id, real_path: real_path(&name.to_path_lossy()).ok()?, unsaved, version })
        };
        Ok(listed.into_iter().filter_map(resolved).collect())
    }

    async fn text(&self, buffer: &Buffer) -> Result<Option<BufferText>, EditorError> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Reading {
            Unfinished { slices_read: usize },
            Done(Option<BufferText>),
        }
        let mut request = json!({ "id": buffer.id, "max_bytes": MAX_FILE_BYTES, "slices_read": 0 });
        loop {
            match self.0.call("buffer_text", request.clone()).await? {
                Reading::Unfinished { slices_read } => request["slices_read"] = slices_read.into(),
                Reading::Done(text) => return Ok(text),
            }
        }
    }

    async fn update(&self, old: &BufferText, update: BufferUpdate<'_>) -> Result<bool, EditorError> {
        let BufferUpdate { bytes, file, stays_unsaved } = update;
        let file = file.map(
            |file| json!({ "staged": file.staged.to_str(), "target": file.target.to_str(), "in_place": file.in_place }),
        );
        let patch = patch(old, bytes);
        let update = json!({ "id": old.id, "version": old.version, "file": file, "patch": patch, "stays_unsaved": stays_unsaved });
        self.0.call("update_buffer", update).await
    }

    async fn last_selection(&self) -> Result<Option<Excerpt>, EditorError> {
        self.0.call("last_selection", Value::Null).await
    }

    async fn diagnostics(&self) -> Result<Vec<Diagnostic>, EditorError> {
        self.0.call("diagnostics", Value::Null).await
    }

    async fn symbols(&self, query: &str) -> Vec<Symbol> {
        self.0.call_deferred("symbols", json!(query), LANGUAGE_SERVER_PATIENCE).await.unwrap_or_default()
    }

    async fn has_language_server(&self, path: &Path) -> bool {
        self.0.call("has_language_server", json!(path.to_str())).await.unwrap_or(false)
    }

    async fn check_file(&self, path: &Path, before: Option<&str>, wait: Duration) -> Option<Checked> {
        let request = json!({ "path": path.to_str(), "before": before, "wait_ms": wait.as_millis() });
        self.0.call_deferred("check_file", request, 2 * wait + LANGUAGE_SERVER_PATIENCE).await
    }

    async fn locate(&self, sought: Sought, from: &Position) -> Option<Vec<Location>> {
        let method = if sought == Sought::Definition { "textDocument/definition" } else { "textDocument/references" };
        let request =
            json!({ "method": method, "path": from.path.to_str(), "line": from.line, "text_before": from.text_before });
        self.0.call_deferred("locate", request, 3 * LANGUAGE_SERVER_PATIENCE).await
    }

    async fn user_activity(&self, since: i64) -> Result<UserActivity, EditorError> {
        #[derive(Deserialize)]
        struct Reported {
            saves: Vec<Saved>,
            went_elsewhere: bool,
        }
        #[derive(Deserialize)]
        struct Saved {
            name: BString,
            before: Option<i64>,
            after: Option<i64>,
        }
        let Reported { saves, went_elsewhere } = self.0.call("user_activity", json!(since)).await?;
        let resolved = |Saved { name, before, after }| {
            Some(Save {
                real_path: real_path(&name.to_path_lossy()).ok()?,
                changed_before: before,
                changed_after: after,
            })
        };
        Ok(UserActivity { saves: saves.into_iter().filter_map(resolved).collect(), went_elsewhere })
    }
}

/// The changes that make a buffer show `bytes` as Neovim would load them. `None` where it has to decode them itself.
fn patch(old: &BufferText, bytes: &[u8]) -> Option<Value> {
    let body = text::without_bom(bytes);
    if text::is_binary(body) || !body.is_utf8() {
        return None;
    }
    let newlines = body.find_iter("\n").count();
    let crlf = newlines > 0 && body.find_iter("\r\n").count() == newlines;
    let ending = if crlf { "\r\n" } else { "\n" };
    let before: Vec<_> = old.lines.split_str("\n").collect();
    let after: Vec<_> = body.strip_suffix(ending.as_bytes()).unwrap_or(body).split_str(ending).collect();

    let mut hunks = diff::hunks(&before, &after);
    let affordable = if old.has_language_server { MAX_COPIED_LINES / before.len() } else { MAX_HUNKS };
    if let [first, .., last] = &hunks[..]
        && hunks.len() > affordable.max(HUNKS_ALWAYS_APART)
    {
        hunks =
            vec![diff::Hunk { before: first.before.start..last.before.end, after: first.after.start..last.after.end }];
    }
    let hunks = hunks.into_iter().rev().map(|diff::Hunk { before, after: added }| {
        let lines: Vec<_> = after[added].iter().map(|line| line.to_str_lossy()).collect();
        json!({ "first": before.start, "last": before.end, "lines": lines })
    });
    Some(json!({
        "hunks": hunks.collect::<Value>(),
        "fileformat": (newlines > 0).then_some(if crlf { "dos" } else { "unix" }),
        "bomb": body.len() < bytes.len(),
        "endofline": body.is_empty() || body.ends_with(b"\n"),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hunks_sent(lines: usize, places: usize, has_language_server: bool) -> usize {
        let text = |word: &str| {
            let line = |row| format!("{} {row}", if row % 2 == 0 && row / 2 < places { word } else { "same" });
            (0..lines).map(line).collect::<Vec<_>>().join("\n")
        };
        let lines = text("old").into();
        let old =
            BufferText { id: 1, version: 1, lines, unsaved: None, diverged: false, is_utf8: true, has_language_server };
        patch(&old, text("new").as_bytes()).unwrap()["hunks"].as_array().unwrap().len()
    }

    #[test]
    fn changes_stay_apart_up_to_a_limit_that_a_language_server_lowers() {
        for (lines, has_server, limit) in [(50_000, false, 20_000), (10_000, true, 1_000), (50_000, true, 500)] {
            assert_eq!([limit, limit + 1].map(|places| hunks_sent(lines, places, has_server)), [limit, 1]);
        }
    }
}
