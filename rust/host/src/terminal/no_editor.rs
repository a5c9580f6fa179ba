//! The editor of a terminal: no buffers, and no language servers.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use hypex_agent::{
    Buffer, BufferText, BufferUpdate, Checked, Diagnostic, Editor, EditorError, Excerpt, Location, Position, Sought,
    Symbol, UserActivity, Which,
};

pub struct NoEditor;

#[async_trait]
impl Editor for NoEditor {
    async fn buffers(&self, _: Which) -> Result<Vec<Buffer>, EditorError> {
        Ok(Vec::new())
    }

    async fn text(&self, _: &Buffer) -> Result<Option<BufferText>, EditorError> {
        Ok(None)
    }

    async fn update(&self, _: &BufferText, _: BufferUpdate<'_>) -> Result<bool, EditorError> {
        Ok(false)
    }

    /// Someone at a terminal can edit in any other window meanwhile, unseen.
    async fn user_activity(&self, _: i64) -> Result<UserActivity, EditorError> {
        Ok(UserActivity { saves: Vec::new(), went_elsewhere: true })
    }

    async fn last_selection(&self) -> Result<Option<Excerpt>, EditorError> {
        Ok(None)
    }

    async fn diagnostics(&self) -> Result<Vec<Diagnostic>, EditorError> {
        Err(EditorError("There are no diagnostics outside Neovim. Run the project's own checks.".into()))
    }

    async fn symbols(&self, _: &str) -> Vec<Symbol> {
        Vec::new()
    }

    async fn has_language_server(&self, _: &Path) -> bool {
        false
    }

    async fn check_file(&self, _: &Path, _: Option<&str>, _: Duration) -> Option<Checked> {
        None
    }

    async fn locate(&self, _: Sought, _: &Position) -> Option<Vec<Location>> {
        None
    }
}
