//! The editor's diagnostics as the model gets them, and the errors that an edit brings.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use bstr::ByteSlice;
use hypex_workspace::{Workspace, text};

use crate::prompt::shareable;
use crate::tools::Context;
use crate::{Diagnostic, FileChange, Proposal, ToolResult};

const MAX_LISTED: usize = 100;
const MAX_MESSAGE_BYTES: usize = 1000;
const MAX_CHECKED_BYTES: usize = 1 << 20;

/// Of the files at or below `scope` that the model may see.
pub fn lines(diagnostics: &[Diagnostic], workspace: &Workspace, scope: &Path) -> Vec<String> {
    let mut files = HashMap::new();
    let line = |Diagnostic { path, line, column, severity, message }| {
        let file = files
            .entry(path)
            .or_insert_with_key(|path: &bstr::BString| shareable(workspace, &path.to_path_lossy()).ok());
        let file = file.as_ref().filter(|file| file.real.starts_with(scope) || scope == workspace.root())?;
        Some(format!(
            "{}:{line}:{column}: {severity}: {}",
            file.shown,
            text::shorten(&message.to_str_lossy(), MAX_MESSAGE_BYTES)
        ))
    };
    diagnostics.iter().cloned().filter_map(line).collect()
}

pub fn listed(lines: &[String]) -> String {
    let more = (lines.len() > MAX_LISTED).then(|| format!("\nand {} more", lines.len() - MAX_LISTED));
    lines[..lines.len().min(MAX_LISTED)].join("\n") + &more.unwrap_or_default()
}

/// What was wrong before a write to a file that a language server covers.
pub struct Baseline(Vec<Diagnostic>);

impl Baseline {
    pub async fn before(proposal: &Proposal, context: Context<'_>) -> Option<Self> {
        let Proposal::Write(change) = proposal else { return None };
        let is_wanted = context.setup.settings.diagnostics_wait_ms > 0
            && change.after.len() <= MAX_CHECKED_BYTES
            && !change.file.secret;
        let editor = &context.services.editor;
        (is_wanted && editor.has_language_server(&change.file.real).await).then_some(())?;
        editor.diagnostics().await.ok().map(Self)
    }

    /// An error is known by its file and words, since its line moves.
    pub async fn add_new_errors(self, change: &FileChange, result: &mut ToolResult, context: Context<'_>) {
        let wait = Duration::from_millis(context.setup.settings.diagnostics_wait_ms.into());
        let before = text::normalised(change.before.as_deref().unwrap_or_default());
        context.session.controls.set_activity("Checking for errors");
        let checking = context.services.editor.check_file(&change.file.real, Some(&before), wait);
        let Some(Some(mut checked)) = context.stop.run_until_cancelled(checking).await else { return };
        let mut known = HashMap::<_, usize>::new();
        for old in checked.earlier.unwrap_or(self.0) {
            *known.entry((old.path, old.message)).or_default() += 1;
        }
        checked.now.retain(|found| {
            let count = known.get_mut(&(found.path.clone(), found.message.clone())).filter(|count| **count > 0);
            found.severity == "error" && count.map(|count| *count -= 1).is_none()
        });
        let lines = lines(&checked.now, &context.setup.workspace, context.setup.workspace.root());
        if !lines.is_empty() {
            result.summary.push_str(&format!("; {}", text::counted(lines.len(), "new error", "new errors")));
            result.content.push_str(&format!("\n\nNew errors after this change:\n{}", listed(&lines)));
        }
    }
}
