//! The port through which the agent sees and changes the editor's buffers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bstr::BString;
use hypex_workspace::file::StagedFile;
use serde::Deserialize;

#[async_trait]
pub trait Editor: Send + Sync {
    async fn buffers(&self, which: Which) -> Result<Vec<Buffer>, EditorError>;

    /// `None` once the buffer is gone.
    async fn text(&self, buffer: &Buffer) -> Result<Option<BufferText>, EditorError>;

    /// In one step: commits the file, and makes the buffer show the bytes as one undo step.
    /// Does nothing and answers `false` if the buffer has changed since `old`.
    async fn update(&self, old: &BufferText, update: BufferUpdate<'_>) -> Result<bool, EditorError>;

    /// Times here are microseconds since the epoch.
    async fn user_activity(&self, since: i64) -> Result<UserActivity, EditorError>;

    /// In the code window that the user was in last.
    async fn last_selection(&self) -> Result<Option<crate::Excerpt>, EditorError>;

    /// The most severe first.
    async fn diagnostics(&self) -> Result<Vec<Diagnostic>, EditorError>;

    /// What the attached language servers answer within a moment.
    async fn symbols(&self, query: &str) -> Vec<Symbol>;

    /// One that is running already. None is ever started for the agent.
    async fn has_language_server(&self, path: &Path) -> bool;

    /// Has the servers check a file, open or not, and gives all diagnostics. `before` is its text before an edit.
    async fn check_file(&self, path: &Path, before: Option<&str>, wait: Duration) -> Option<Checked>;

    /// `None` where no server answers.
    async fn locate(&self, sought: Sought, from: &Position) -> Option<Vec<Location>>;
}

#[derive(Deserialize)]
pub struct Checked {
    pub now: Vec<Diagnostic>,
    /// With the text from before, where the editor did not know them.
    pub earlier: Option<Vec<Diagnostic>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sought {
    Definition,
    References,
}

pub struct Position {
    pub path: PathBuf,
    pub line: usize,
    /// On that line. Each server counts columns in its own units.
    pub text_before: String,
}

#[derive(Deserialize)]
pub struct Location {
    pub path: String,
    pub line: usize,
}

/// Lines and columns count from 1.
#[derive(Clone, Deserialize)]
pub struct Diagnostic {
    pub path: BString,
    pub line: usize,
    pub column: usize,
    pub severity: String,
    pub message: BString,
}

#[derive(Deserialize)]
pub struct Symbol {
    pub name: String,
    pub path: String,
    pub first_line: usize,
    pub last_line: usize,
}

pub struct BufferUpdate<'a> {
    pub bytes: &'a [u8],
    pub file: Option<&'a StagedFile>,
    /// The bytes are not what is on disk. Only for UTF-8.
    pub stays_unsaved: bool,
}

pub struct UserActivity {
    /// Oldest first.
    pub saves: Vec<Save>,
    /// To another program or a terminal, where files can change unseen.
    pub went_elsewhere: bool,
}

/// The file's change time on either side of a save.
pub struct Save {
    pub real_path: PathBuf,
    pub changed_before: Option<i64>,
    pub changed_after: Option<i64>,
}

#[derive(Clone, Copy, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Which {
    Loaded,
    /// In the user's list, loaded or not.
    Listed,
    Unsaved,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub id: i64,
    pub real_path: PathBuf,
    pub unsaved: bool,
    pub version: i64,
}

#[derive(Debug, Deserialize)]
pub struct BufferText {
    pub id: i64,
    pub version: i64,
    /// The lines as shown, joined by LF.
    pub lines: BString,
    /// What saving would write, if there are unsaved changes.
    pub unsaved: Option<BString>,
    /// The file changed on disk under those changes.
    pub diverged: bool,
    pub is_utf8: bool,
    pub has_language_server: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EditorError(pub String);
