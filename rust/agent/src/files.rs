//! Files as the user sees them: an unsaved buffer stands in for the disk, and both change together.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use hypex_workspace::diff::Patch;
use hypex_workspace::file::{self, StagedFile, Stamp};
use hypex_workspace::{WorkspacePath, text};

use crate::tools::ToolError;
use crate::{BufferText, BufferUpdate, Editor, Which};

/// A write is tried again when the user types in the very moment that it lands.
pub const MAX_WRITE_ATTEMPTS: usize = 20;

#[derive(Clone, Debug)]
pub struct FileChange {
    pub file: WorkspacePath,
    /// `None` for a new file.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
    pub patch: Patch,
    /// Writing also saves what the user typed.
    pub saves_buffer: bool,
}

pub struct Current {
    /// `None` where there is no such file.
    pub bytes: Option<Vec<u8>>,
    pub unsaved: bool,
    buffer: Option<BufferText>,
}

/// Runs file work off the thread that serves the editor.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

pub async fn read(editor: &dyn Editor, file: &WorkspacePath) -> Result<Current, ToolError> {
    look_at(editor, file, Which::Unsaved).await
}

/// For text that goes to a model. The path policy looks for a private key only on the disk.
pub async fn read_to_send(editor: &dyn Editor, file: &WorkspacePath) -> Result<Current, ToolError> {
    let current = read(editor, file).await?;
    if current.unsaved && !file.secret && current.bytes.as_deref().is_some_and(hypex_workspace::shows_private_key) {
        return Err(ToolError(format!("The unsaved text of {} holds a private key, so it is not read.", file.shown)));
    }
    Ok(current)
}

/// What `edit` would do to the file as it is now.
pub async fn preview(
    editor: &dyn Editor,
    file: &WorkspacePath,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, ToolError>,
) -> Result<FileChange, ToolError> {
    plan(&mut read(editor, file).await?, file, edit)
}

/// Runs `edit` on the file as it is now, and puts the result on disk and into its buffer.
pub async fn write(
    editor: &dyn Editor,
    file: &WorkspacePath,
    edit: impl Fn(Option<&[u8]>) -> Result<Vec<u8>, ToolError>,
) -> Result<FileChange, ToolError> {
    let cannot_write = |error| ToolError(format!("Cannot write {}: {error}.", file.shown));
    for _ in 0..MAX_WRITE_ATTEMPTS {
        let stamp = Stamp::of(&file.real);
        let mut current = look_at(editor, file, Which::Loaded).await?;
        let change = plan(&mut current, file, &edit)?;
        let (target, bytes) = (file.real.clone(), change.after.clone());
        let staged = blocking(move || StagedFile::new(&target, &bytes)?.synced()).await.map_err(cannot_write)?;
        let landed = match &current.buffer {
            _ if Stamp::of(&file.real) != stamp => false,
            Some(buffer) => {
                editor
                    .update(buffer, BufferUpdate { bytes: &change.after, file: Some(&staged), stays_unsaved: false })
                    .await?
            }
            None => staged.commit().map(|()| true).map_err(cannot_write)?,
        };
        if landed {
            return Ok(change);
        }
    }
    Err(ToolError(format!("{} keeps changing, so it was not written. Try again.", file.shown)))
}

pub async fn unsaved_texts(editor: &dyn Editor) -> Result<HashMap<PathBuf, Vec<u8>>, ToolError> {
    let mut texts = HashMap::new();
    for buffer in editor.buffers(Which::Unsaved).await? {
        // One buffer that is too large to fetch must not end every search.
        if let Ok(Some(BufferText { unsaved: Some(bytes), .. })) = editor.text(&buffer).await {
            texts.insert(buffer.real_path, bytes.into());
        }
    }
    Ok(texts)
}

async fn look_at(editor: &dyn Editor, file: &WorkspacePath, which: Which) -> Result<Current, ToolError> {
    let buffers = editor.buffers(which).await?;
    let mut buffer = match buffers.iter().filter(|buffer| buffer.real_path == file.real).max_by_key(|b| b.unsaved) {
        Some(buffer) => editor.text(buffer).await?,
        None => None,
    };
    let typed = buffer.as_mut().and_then(|text| text.unsaved.take());
    let unsaved = typed.is_some();
    let bytes = match typed {
        Some(typed) => Some(typed.into()),
        None => {
            read_disk(&file.real).await.map_err(|error| ToolError(format!("Cannot read {}: {error}.", file.shown)))?
        }
    };
    if bytes.as_deref().is_some_and(text::is_binary) {
        return Err(ToolError(format!("{} is binary or UTF-16, and file tools work on plain text.", file.shown)));
    }
    Ok(Current { bytes, unsaved, buffer })
}

pub async fn read_disk(path: &Path) -> std::io::Result<Option<Vec<u8>>> {
    let path = path.to_owned();
    blocking(move || file::read(&path)).await
}

fn plan(
    current: &mut Current,
    file: &WorkspacePath,
    edit: impl FnOnce(Option<&[u8]>) -> Result<Vec<u8>, ToolError>,
) -> Result<FileChange, ToolError> {
    let cannot_write = |cause: &dyn std::fmt::Display| ToolError(format!("Cannot write {}: {cause}.", file.shown));
    if current.buffer.as_ref().is_some_and(|buffer| buffer.diverged) {
        let cause =
            "it changed on disk while its buffer has unsaved changes. Ask the user to keep one, with :w! or :e!";
        return Err(cannot_write(&cause));
    }
    file::check_writable(&file.real).map_err(|error| cannot_write(&error))?;
    let before = current.bytes.take();
    let after = edit(before.as_deref())?;
    file::check_size(after.len() as u64).map_err(|error| cannot_write(&error))?;
    let patch = Patch::between(before.as_deref().unwrap_or_default(), &after);
    Ok(FileChange { file: file.clone(), before, after, patch, saves_buffer: current.unsaved })
}
