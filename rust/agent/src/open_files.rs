//! The files behind the editor's buffers as they were at one moment, to tell later who changed which.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hypex_checkpoint::Evidence;
use hypex_workspace::file::Stamp;

use crate::files::{MAX_WRITE_ATTEMPTS, read_disk};
use crate::{Buffer, BufferUpdate, Editor, EditorError, Save, Which};

/// A shorter command leaves nobody the time to edit in another program.
const TIME_TO_WORK_ELSEWHERE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct OpenFiles {
    noted_at: SystemTime,
    files: HashMap<PathBuf, (Buffer, Option<Stamp>)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum WhenDeleted {
    KeepText,
    Empty,
}

impl OpenFiles {
    pub async fn note(editor: &dyn Editor) -> Result<Self, EditorError> {
        let noted_at = SystemTime::now();
        let stamped = |buffer: Buffer| (buffer.real_path.clone(), (buffer.clone(), Stamp::of(&buffer.real_path)));
        Ok(Self { noted_at, files: editor.buffers(Which::Loaded).await?.into_iter().map(stamped).collect() })
    }

    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        self.files.values().map(|(buffer, _)| buffer)
    }

    /// The ids of the buffers that have not changed since.
    pub async fn untouched(&self, editor: &dyn Editor) -> Vec<i64> {
        let is_same =
            |now: &Buffer| self.files.get(&now.real_path).is_some_and(|(then, _)| then.version == now.version);
        editor.buffers(Which::Loaded).await.into_iter().flatten().filter(is_same).map(|buffer| buffer.id).collect()
    }

    /// After Hypex itself has changed them.
    pub async fn keep_untouched(&mut self, ids: &[i64], editor: &dyn Editor) {
        for now in editor.buffers(Which::Loaded).await.into_iter().flatten().filter(|now| ids.contains(&now.id)) {
            self.files.entry(now.real_path).and_modify(|(then, _)| then.version = now.version);
        }
    }

    /// What the user did since, as far as the editor knows.
    pub async fn evidence(&self, editor: &dyn Editor) -> Evidence {
        let since = self.noted_at.duration_since(UNIX_EPOCH).unwrap_or_default().as_micros() as i64;
        let (mut users_own, mut unclear) = (Vec::new(), Vec::new());
        let (Ok(activity), Ok(buffers)) = (editor.user_activity(since).await, editor.buffers(Which::Loaded).await)
        else {
            return Evidence::Ran {
                users_own,
                unclear,
                all_unclear_since: Some("Neovim closed while the command ran"),
            };
        };
        let mut saves = HashMap::<_, Vec<&Save>>::new();
        activity.saves.iter().for_each(|save| saves.entry(&save.real_path).or_default().push(save));
        for (path, saves) in &saves {
            let was_untouched = match self.files.get(*path) {
                Some((_, stamp)) => saves[0].changed_before == stamp.map(Stamp::changed_micros),
                None => saves[0].changed_before < Some(since),
            };
            let nothing_between = saves.windows(2).all(|pair| pair[0].changed_after == pair[1].changed_before);
            let nothing_after = saves[saves.len() - 1].changed_after == Stamp::of(path).map(Stamp::changed_micros);
            if was_untouched && nothing_between && nothing_after { &mut users_own } else { &mut unclear }
                .push((*path).clone());
        }
        // A save without autocommands shows only in the buffer.
        let was_worked_on =
            |now: &Buffer| self.files.get(&now.real_path).is_some_and(|(then, _)| then.version != now.version);
        let saved_quietly =
            buffers.into_iter().filter(|now| !now.unsaved && was_worked_on(now) && !saves.contains_key(&now.real_path));
        unclear.extend(saved_quietly.map(|buffer| buffer.real_path));
        let had_time = self.noted_at.elapsed().is_ok_and(|elapsed| elapsed > TIME_TO_WORK_ELSEWHERE);
        let all_unclear_since =
            (activity.went_elsewhere && had_time).then_some("you were outside the editor while the command ran");
        Evidence::Ran { users_own, unclear, all_unclear_since }
    }

    /// Reloads the buffers whose files changed. Returns those that were left alone for their unsaved changes.
    pub async fn reload_changed(&self, editor: &dyn Editor, when_deleted: WhenDeleted) -> Vec<PathBuf> {
        let mut kept = Vec::new();
        for buffer in editor.buffers(Which::Loaded).await.unwrap_or_default() {
            let path = &buffer.real_path;
            if self.files.get(path).is_some_and(|(_, stamp)| *stamp == Stamp::of(path)) {
                continue;
            }
            match reload(editor, &buffer, when_deleted).await {
                Ok(has_diverged) => kept.extend(has_diverged.then_some(buffer.real_path)),
                Err(error) => tracing::warn!("cannot reload {}: {error}", path.display()),
            }
        }
        kept
    }
}

/// Tells whether the buffer was left alone because the file changed under its unsaved text.
async fn reload(editor: &dyn Editor, buffer: &Buffer, when_deleted: WhenDeleted) -> Result<bool, EditorError> {
    for _ in 0..MAX_WRITE_ATTEMPTS {
        let Some(text) = editor.text(buffer).await? else { break };
        if text.unsaved.is_some() {
            return Ok(text.diverged);
        }
        let on_disk = read_disk(&buffer.real_path).await.map_err(|error| EditorError(error.to_string()))?;
        let Some(bytes) = on_disk.or((when_deleted == WhenDeleted::Empty).then(Vec::new)) else { break };
        if editor.update(&text, BufferUpdate { bytes: &bytes, file: None, stays_unsaved: false }).await? {
            break;
        }
    }
    Ok(false)
}
