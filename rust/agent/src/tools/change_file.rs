//! `write_file` and `edit_file`. Both work out their change twice: for the card, and again when it lands.

use std::sync::Arc;

use futures_util::FutureExt;
use hypex_workspace::edit::{self, EditError};
use hypex_workspace::{Access, WorkspacePath, text};
use serde::Deserialize;
use serde_json::Value;

use super::{Applied, Context, Offer, PATH, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::files::{self, FileChange};
use crate::session::record::Seen;
use crate::{Proposal, ToolResult, ToolStatus};

const MAX_LOGGED_PATCH_BYTES: usize = 64_000;

pub const WRITE_FILE: Tool = Tool {
    name: "write_file",
    description: "Creates a file and its folders, or replaces all of a file.",
    parameters: &[PATH, required("content", "string", "The whole text")],
    risk: Risk::High,
    offer: Offer::Always,
    prepare: |arguments, context| prepare_write(arguments, context).boxed(),
};

pub const EDIT_FILE: Tool = Tool {
    name: "edit_file",
    description: "Replaces text in a file. old_string has to match exactly once.",
    parameters: &[
        PATH,
        required("old_string", "string", "The text as it stands, with enough around it to be unique"),
        required("new_string", "string", "Its replacement"),
        optional("replace_all", "boolean", "Replace every match"),
    ],
    risk: Risk::High,
    offer: Offer::Always,
    prepare: |arguments, context| prepare_edit(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct WriteArguments {
    path: String,
    content: String,
}

#[derive(Deserialize)]
struct EditArguments {
    path: String,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

async fn prepare_write(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let WriteArguments { path, content } = parse(arguments)?;
    let unless_stale = |file: &WorkspacePath, before: Option<&[u8]>| match before {
        Some(before) if !is_known(file, before, context) => {
            Err(ToolError(format!("{} has changed since you read it. Read it again first.", file.shown)))
        }
        _ => Ok(content),
    };
    prepare_overwrite(path, unless_stale, context).await
}

/// Replaces a file with what `content_for` makes of it.
pub async fn prepare_overwrite(
    path: String,
    content_for: impl FnOnce(&WorkspacePath, Option<&[u8]>) -> Result<String, ToolError>,
    context: Context<'_>,
) -> Result<Prepared<'_>, ToolError> {
    let file = context.setup.workspace.resolve(&path, Access::Write)?;
    let proposed = files::preview(context.editor(), &file, |before| {
        edit::overwrite(before.unwrap_or_default(), &content_for(&file, before)?).map_err(|error| explain(error, &file))
    });
    let proposed = Arc::new(proposed.await?);
    let proposal = Proposal::Write(proposed.clone());
    let apply = async move {
        let same_as_shown =
            |before: Option<&[u8]>| (before == proposed.before.as_deref()).then(|| proposed.after.clone());
        Ok(report(land(&path, &file, context, same_as_shown).await?, true))
    };
    Ok(Prepared { proposal, apply: apply.boxed() })
}

async fn prepare_edit(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let EditArguments { path, old_string, new_string, replace_all } = parse(arguments)?;
    let file = context.setup.workspace.resolve(&path, Access::Write)?;
    let replace = move |before: &[u8]| edit::replace(before, &old_string, &new_string, replace_all.unwrap_or(false));
    let mut shown_as_replaced = Vec::new();
    let proposed = files::preview(context.editor(), &file, |before| {
        let missing = || ToolError(format!("{} does not exist. Create it with write_file.", file.shown));
        let replacement = replace(before.ok_or_else(missing)?).map_err(|error| explain(error, &file))?;
        shown_as_replaced = replacement.replaced;
        Ok(replacement.bytes)
    });
    let proposal = Proposal::Write(Arc::new(proposed.await?));
    let apply = async move {
        let same_as_shown = |before: Option<&[u8]>| {
            replace(before?).ok().filter(|again| again.replaced == shown_as_replaced).map(|again| again.bytes)
        };
        let change = land(&path, &file, context, same_as_shown).await?;
        // Changes that others made stay unseen, so that write_file still refuses to drop them.
        let now_known = is_known(&file, change.before.as_deref().unwrap_or_default(), context);
        Ok(report(change, now_known))
    };
    Ok(Prepared { proposal, apply: apply.boxed() })
}

/// `same_as_shown` gives the new bytes, or `None` if the change would no longer be the approved one.
async fn land(
    path: &str,
    file: &WorkspacePath,
    context: Context<'_>,
    same_as_shown: impl Fn(Option<&[u8]>) -> Option<Vec<u8>>,
) -> Result<FileChange, ToolError> {
    let overtaken =
        || ToolError(format!("{} changed while this call waited, so nothing was written. Read it again.", file.shown));
    if context.setup.workspace.resolve(path, Access::Write)?.real != file.real {
        return Err(overtaken());
    }
    files::write(context.editor(), file, |before| same_as_shown(before).ok_or_else(overtaken)).await
}

/// True too for a file that the model never read: it has no stale picture of that.
fn is_known(file: &WorkspacePath, bytes: &[u8], context: Context<'_>) -> bool {
    let seen = context.session.read(|state| state.conversation.seen.get(&file.shown).cloned());
    seen.is_none_or(|seen| seen == text::fingerprint(bytes))
}

fn explain(error: EditError, file: &WorkspacePath) -> ToolError {
    ToolError(match error {
        // These come before any card, and would quote the file.
        EditError::NotFound { .. } | EditError::Ambiguous { .. } if file.secret => {
            format!("old_string does not match {} exactly once.", file.shown)
        }
        error => error.to_string(),
    })
}

/// `None` for one with secrets, which must reach neither the log nor an export.
pub fn loggable_patch(patch: &str, is_of_secret_file: bool) -> Option<String> {
    (!is_of_secret_file && !hypex_workspace::shows_private_key(patch.as_bytes()))
        .then(|| text::shorten(patch, MAX_LOGGED_PATCH_BYTES))
}

pub fn report(change: FileChange, now_known: bool) -> Applied {
    let FileChange { file, patch, .. } = &change;
    let mut summary = format!("+{} -{}", patch.added, patch.removed);
    let mut content = match change.before {
        None => format!("Created {} ({summary}).", file.shown),
        Some(_) => format!("Changed {} from line {} ({summary}).", file.shown, patch.first_line),
    };
    if change.saves_buffer {
        summary.push_str(", and saved your unsaved changes");
        content.push_str(" The user's unsaved changes in that file were saved with it.");
    }
    let result = ToolResult {
        patch: loggable_patch(&patch.text, file.secret),
        line: Some(patch.first_line),
        seen: now_known.then(|| Seen { path: file.shown.clone(), fingerprint: text::fingerprint(&change.after) }),
        ..ToolResult::new(ToolStatus::Done, summary, content)
    };
    Applied { result, written: Some(change) }
}
