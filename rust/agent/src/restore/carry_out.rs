//! Puts a plan into the files and their buffers, and reports on each.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use bstr::ByteSlice;
use hypex_checkpoint::{Buffers, OpenBuffer, Plan, PlannedFile, Verdict, Version};
use hypex_workspace::Workspace;
use hypex_workspace::file::StagedFile;

use super::{Failure, Restorer};
use crate::open_files::{OpenFiles, WhenDeleted};
use crate::{BufferText, BufferUpdate, Editor, EditorError, Event, Record, RestoredFile};

const MAX_REPORTED_FILES: usize = 40;
const OVERTAKEN: &str = "it changed at that very moment";

/// What a restore means for the session's batches.
pub struct Intent {
    pub title: String,
    pub undone: Vec<u64>,
    pub applied: Vec<u64>,
    pub is_redo: bool,
}

/// The buffers as a plan sees them.
pub struct EditorState {
    pub buffers: Arc<Buffers>,
    open_files: OpenFiles,
    unsaved: HashMap<PathBuf, BufferText>,
}

impl Intent {
    pub fn outside_batches(title: &str) -> Self {
        Self { title: title.into(), undone: Vec::new(), applied: Vec::new(), is_redo: false }
    }
}

impl EditorState {
    pub async fn look(editor: &dyn Editor) -> Result<Self, EditorError> {
        let open_files = OpenFiles::note(editor).await?;
        let (mut buffers, mut unsaved) = (Buffers::new(), HashMap::new());
        for buffer in open_files.buffers() {
            let mut state = OpenBuffer::default();
            if buffer.unsaved {
                // Text that cannot be had is left alone, like text that the file has moved away from.
                let text = editor.text(buffer).await.ok().flatten();
                state.diverged = text.as_ref().is_none_or(|text| text.diverged);
                state.unsaved = text.as_ref().and_then(|text| Some(text.unsaved.clone()?.into()));
                unsaved.extend(text.map(|text| (buffer.real_path.clone(), text)));
            }
            buffers.insert(buffer.real_path.clone(), state);
        }
        Ok(Self { buffers: Arc::new(buffers), open_files, unsaved })
    }
}

impl Restorer {
    pub(super) async fn carry_out(&self, plan: Plan, editor: &EditorState, intent: Intent) -> Result<(), Failure> {
        let (checkpoints, thread, label) =
            (&self.services.checkpoints, self.session.id.clone(), intent.title.to_lowercase());
        let (effect, mut plan) = checkpoints
            .with(move |store| Ok((store.record(&thread, &format!("a restore: {label}"), &plan)?, plan)))
            .await?;
        effect.into_iter().for_each(|effect| self.session.record(Record::RestoreBegan { effect }));

        for file in plan.files.iter_mut().filter(|file| file.needs_editor()) {
            if let Err(cause) = self.change_with_buffer(file, editor).await {
                file.verdict = Verdict::Failed(cause.to_string());
            }
        }
        let plan = checkpoints.with(move |store| store.apply(&mut plan).map(|()| plan)).await?;
        editor.open_files.reload_changed(&*self.services.editor, WhenDeleted::Empty).await;

        let Intent { title, undone, applied, is_redo } = intent;
        let mut files = self.report_on(&plan);
        let total = files.len();
        files.truncate(MAX_REPORTED_FILES);
        self.session.record(Record::RestoreEnded { undone, applied, is_redo });
        self.session.record(Record::FilesRestored { title: title.clone(), files: files.clone(), total });
        self.send(Event::Restored { title, files, total });
        Ok(())
    }

    async fn change_with_buffer(&self, file: &PlannedFile, state: &EditorState) -> Result<(), Failure> {
        let editor = &*self.services.editor;
        let fetched;
        let old = match state.unsaved.get(&file.path) {
            Some(text) => text,
            None => {
                let buffer =
                    state.open_files.buffers().find(|buffer| buffer.real_path == file.path).ok_or(OVERTAKEN)?;
                fetched = editor.text(buffer).await?.filter(|text| text.unsaved.is_none()).ok_or(OVERTAKEN)?;
                &fetched
            }
        };
        let planned = file.clone();
        let (mut disk, [_, view]) = self
            .services
            .checkpoints
            .with(move |store| Ok((store.new_on_disk(&planned)?, store.views(&planned)?)))
            .await?;
        let bytes = view.text().ok_or("it has unsaved changes, and was no text file then")?;
        // Neovim can take text in another encoding only from the file, so that has to be saved.
        let stays_unsaved = file.stays_unsaved() && old.is_utf8 && bytes.is_utf8();
        if file.stays_unsaved() && !stays_unsaved {
            disk = Some(view.clone());
        }
        let staged = match &disk {
            Some(Version::File { bytes, mode }) => Some(StagedFile::new(&file.path, bytes)?.with_mode(*mode)?),
            _ => None,
        };
        if !file.is_as_planned() {
            return Err(OVERTAKEN.into());
        }
        if disk == Some(Version::Absent) {
            std::fs::remove_file(&file.path)?;
        }
        let landed = editor.update(old, BufferUpdate { bytes, file: staged.as_ref(), stays_unsaved }).await?;
        if landed { Ok(()) } else { Err(OVERTAKEN.into()) }
    }

    /// What went wrong comes first, so that no cut hides it.
    fn report_on(&self, plan: &Plan) -> Vec<RestoredFile> {
        let has_listed_content = |position: usize| {
            plan.files.get(position + 1).is_some_and(|next| next.path.starts_with(&plan.files[position].path))
        };
        let worth_a_line = plan.files.iter().enumerate().filter(|&(position, file)| match file.verdict {
            Verdict::Moved { .. } => file.existence().1,
            _ => file.verdict >= Verdict::NotKept || !(file.is_folder() && has_listed_content(position)),
        });
        let mut files: Vec<_> = worth_a_line
            .map(|(_, file)| RestoredFile {
                path: self.workspace.show(&file.path),
                outcome: outcome_of(file, &self.workspace),
                needs_attention: file.verdict >= Verdict::Marked,
            })
            .collect();
        files.sort_by_key(|file| !file.needs_attention);
        files
    }
}

fn outcome_of(file: &PlannedFile, workspace: &Workspace) -> String {
    let outcome = match (&file.verdict, file.existence()) {
        (Verdict::Unchanged, _) => "needed no change",
        (Verdict::Restored, (true, false)) => "deleted",
        (Verdict::Restored, (false, true)) => "brought back",
        (Verdict::Restored, _) => "restored",
        (Verdict::Moved { other_end }, _) => return format!("moved back from {}", workspace.show(other_end)),
        (Verdict::Merged, _) => "restored, later changes kept",
        (Verdict::Marked, _) => "conflict, marked in the file",
        (Verdict::Overwritten, _) => "restored over a later change",
        (Verdict::NotKept, _) => "left alone: too large or ignored, so never kept",
        (Verdict::Conflict, _) => "left alone: it conflicts with a later change",
        (Verdict::Doubtful(reason), _) => return format!("left alone: {reason}"),
        (Verdict::Failed(cause), _) => return format!("failed: {cause}"),
    };
    if file.needs_editor() && file.stays_unsaved() {
        format!("{outcome}; the buffer has unsaved text")
    } else {
        outcome.into()
    }
}
