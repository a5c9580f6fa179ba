//! A session: records that are logged, applied and announced in one step.

mod conversation;
mod draft;
pub mod log;
pub mod record;
mod state;
#[cfg(test)]
pub mod tests;
pub mod timeline;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{SystemTime, UNIX_EPOCH};

pub use conversation::{BYTES_PER_TOKEN, Conversation, first_words, spell};
use draft::Draft;
use log::{Log, OpenError};
use record::{Outcome, Record};
pub use state::State;

use crate::controls::{Controls, Outlet};
use crate::{Event, SessionInfo};

pub const UNTITLED: &str = "New chat";

pub struct Session {
    pub id: String,
    pub controls: Controls,
    /// Held while the model is asked for a title.
    pub titling: Arc<tokio::sync::Mutex<()>>,
    pub agent: crate::acp::Slot,
    inner: Mutex<Inner>,
}

struct Inner {
    state: State,
    log: Log,
    draft: Draft,
    /// A failure to write has been reported in this turn.
    is_failing: bool,
}

impl Session {
    pub fn new(folder: &Path, outlet: Outlet) -> Self {
        let micros = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_micros();
        let log = Log::new(Self::file(folder, &format!("{micros:x}-{:x}", std::process::id())));
        Self::of(State::default(), log, outlet)
    }

    /// Stores a new session whole, or not at all.
    pub fn create(folder: &Path, records: Vec<Record>, outlet: Outlet) -> io::Result<Self> {
        let session = Self::new(folder, outlet);
        {
            let Inner { state, log, .. } = &mut *session.inner();
            for record in records {
                state.apply(&record);
                log.push(&record);
            }
            log.push_label(state.label());
            log.flush()?;
        }
        session.close_turn(Outcome::Interrupted);
        Ok(session)
    }

    /// Also gives the number of damaged lines.
    pub fn load(log: Log, outlet: Outlet) -> Result<(Self, usize), OpenError> {
        let replay = log::read(&log.path)?;
        let session = Self::of(State::of(replay.records), log, outlet);
        session.close_turn(Outcome::Interrupted);
        Ok((session, replay.damaged_lines))
    }

    pub fn file(folder: &Path, id: &str) -> PathBuf {
        folder.join(format!("{id}.jsonl"))
    }

    pub fn read<T>(&self, look: impl FnOnce(&State) -> T) -> T {
        look(&self.inner().state)
    }

    /// For a sentence about a session that is not shown.
    pub fn name(&self) -> String {
        format!("“{}”", self.read(State::label).name())
    }

    pub fn is_empty(&self) -> bool {
        self.read(|state| *state == State::default())
    }

    /// There is nothing in it to keep, not even lines that cannot be read.
    pub fn is_blank(&self) -> bool {
        self.is_empty() && self.draft().is_empty() && self.inner().log.has_only_header()
    }

    pub fn record(&self, record: Record) {
        let mut inner = self.inner();
        let Inner { state, log, .. } = &mut *inner;
        state.apply(&record);
        log.push(&record);
        if record.renews_label() {
            log.push_label(state.label());
        }
        // The pieces of a reply wait for `flush`.
        let written = if record.is_piece() { Ok(()) } else { log.flush() };
        let ends_turn = matches!(record, Record::TurnEnd { .. });
        self.controls.events.send(match record {
            Record::Rewind { .. } => Event::History(state.history.clone()),
            record => Event::Recorded(record),
        });
        if ends_turn && written.is_ok() {
            self.sync_in_background(log.path.clone());
        }
        self.report(written, &mut inner);
        inner.is_failing &= !ends_turn;
    }

    /// For a change that is no use of the session, and so leaves it its place in the list.
    pub fn record_in_passing(&self, record: Record) {
        let last_used = self.inner().log.last_used();
        self.record(record);
        last_used.into_iter().for_each(|time| self.inner().log.set_last_used(time));
        self.publish();
    }

    pub fn close_turn(&self, outcome: Outcome) {
        if self.read(|state| state.conversation.turn_is_open) {
            self.record(Record::TurnEnd { outcome });
        }
    }

    /// Tells whether the log is whole on disk.
    pub fn flush(&self) -> bool {
        let mut inner = self.inner();
        let written = inner.log.flush();
        self.report(written, &mut inner)
    }

    /// Makes it the one that the next Neovim resumes.
    pub fn mark_used(&self) {
        self.inner().log.set_last_used(SystemTime::now());
    }

    pub fn delete(&self) -> io::Result<()> {
        let mut inner = self.inner();
        inner.log.delete()?;
        inner.draft.discard()
    }

    pub fn show(&self) {
        self.controls.show(Event::History(self.read(|state| state.history.clone())));
    }

    /// Brings the status up to date with the records.
    pub fn publish(&self) {
        let State { conversation, spending, title, .. } = &self.inner().state;
        let title = title.as_ref().map_or(UNTITLED, |title| &title.text).to_owned();
        self.controls.update_status(|status| {
            status.session = SessionInfo { id: self.id.clone(), title };
            (status.usage, status.spending) = (conversation.usage, *spending);
            (status.can_continue, status.can_rewind) = (conversation.can_continue, conversation.first_words.is_some());
        });
    }

    fn of(state: State, log: Log, outlet: Outlet) -> Self {
        let id = log.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let inner = Inner { state, draft: Draft::beside(&log.path), log, is_failing: false };
        Self {
            id,
            controls: Controls::new(outlet),
            titling: Arc::default(),
            agent: Default::default(),
            inner: Mutex::new(inner),
        }
    }

    /// Makes the log survive a power cut too. Some file systems tell only now that they are full.
    fn sync_in_background(&self, path: PathBuf) {
        let events = self.controls.events.clone();
        // Through a handle of its own: a clone would keep the lock.
        tokio::task::spawn_blocking(move || {
            if let Ok(Err(error)) = std::fs::File::open(&path).map(|file| file.sync_data()) {
                events.problem(format!("{} may not be on disk: {error}. :HypexExport saves a copy.", path.display()));
            }
        });
    }

    fn report(&self, written: io::Result<()>, inner: &mut Inner) -> bool {
        if let Err(error) = &written
            && !std::mem::replace(&mut inner.is_failing, true)
        {
            let fix = "Fix that and send a message, or use :HypexExport: nothing is lost until you quit";
            self.controls.events.problem(format!("Cannot save to {}: {error}. {fix}.", inner.log.path.display()));
        }
        written.is_ok()
    }

    fn inner(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().expect("nothing panics while holding the session")
    }
}

/// Deletes a session that this process does not have open, whatever state its log is in.
pub fn delete(path: &Path) -> Result<(), OpenError> {
    Log::lock(path)?.delete()?;
    Ok(Draft::beside(path).discard()?)
}

pub fn has_draft(path: &Path) -> bool {
    !Draft::beside(path).typed.is_empty()
}
