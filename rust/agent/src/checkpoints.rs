//! The workspace's checkpoint store, used off the thread that serves the editor.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use hypex_checkpoint::{Effect, Result, Store};
use tokio_util::sync::CancellationToken;

use crate::files::blocking;
use crate::session::Session;
use crate::session::record::{Counts, Record};

/// A command can change any number of files. Lines are counted in this many.
const MAX_COUNTED_FILES: usize = 2000;
const MAX_LISTED_FILES: usize = 30;
/// Looking after the store takes at most this share of the time.
const COLLECTION_SHARE: u32 = 200;

pub struct Checkpoints {
    pub store: Arc<Store>,
    sessions: PathBuf,
    /// Those to which this process has added, unless their session is deleted.
    threads_in_use: Mutex<HashSet<String>>,
    is_warm: AtomicBool,
    next_collection: Arc<Mutex<Instant>>,
    pub has_said_too_broad: AtomicBool,
}

impl Checkpoints {
    pub fn new(store: Store, sessions: &Path) -> Self {
        let (threads_in_use, is_warm, has_said_too_broad) = Default::default();
        let next_collection = Arc::new(Mutex::new(Instant::now()));
        Self {
            store: Arc::new(store),
            sessions: sessions.into(),
            threads_in_use,
            is_warm,
            next_collection,
            has_said_too_broad,
        }
    }

    pub async fn with<T: Send + 'static>(&self, work: impl FnOnce(&Store) -> Result<T> + Send + 'static) -> Result<T> {
        let store = self.store.clone();
        blocking(move || work(&store)).await
    }

    /// Takes the first, slow snapshot while the model is still writing its command and the user reading it.
    pub fn warm_in_background(&self, stop: &CancellationToken) {
        if !self.store.is_too_broad() && !self.is_warm.swap(true, Ordering::Relaxed) {
            let (store, stop) = (self.store.clone(), stop.clone());
            // The real snapshot meets the same failure, and reports it.
            tokio::task::spawn_blocking(move || store.warm(&|| stop.is_cancelled()));
        }
    }

    pub fn release(&self, thread: &str) {
        self.threads_in_use().remove(thread);
        self.collect_now();
    }

    fn threads_in_use(&self) -> MutexGuard<'_, HashSet<String>> {
        self.threads_in_use.lock().expect("nothing panics while holding the threads")
    }

    pub fn collect_in_background(&self) {
        if self.next_collection.try_lock().is_ok_and(|due| *due <= Instant::now()) {
            self.collect_now();
        }
    }

    /// A thread lives as long as its session's log does, or while a full disk keeps that log in memory.
    fn collect_now(&self) {
        let (store, sessions, due) = (self.store.clone(), self.sessions.clone(), self.next_collection.clone());
        let in_use = self.threads_in_use().clone();
        tokio::task::spawn_blocking(move || {
            let (Ok(mut due), started) = (due.lock(), Instant::now()) else { return };
            let is_wanted = |id: &str| in_use.contains(id) || Session::file(&sessions, id).try_exists().unwrap_or(true);
            if let Err(error) = store.collect(&is_wanted) {
                tracing::warn!("cannot tidy the checkpoint store: {error}");
            }
            *due = started + started.elapsed() * COLLECTION_SHARE;
        });
    }

    pub async fn record_end(&self, session: &Session, step: u64, effect: Option<Effect>) {
        self.threads_in_use().insert(session.id.clone());
        let effects = Vec::from_iter(effect.clone());
        let described = match effect {
            Some(_) => self.with(move |store| store.describe(&effects, MAX_COUNTED_FILES)).await.ok(),
            None => None,
        };
        let (diffs, files) = described.unwrap_or_default();
        let (added, removed) =
            diffs.iter().fold((0, 0), |sum, diff| (sum.0 + diff.file.added, sum.1 + diff.file.removed));
        session.record(Record::StepEnded { step, effect, counts: Counts { files, added, removed } });
    }

    /// Lists what the running turn changed, if anything. Tells whether it took any snapshot.
    pub async fn record_turn(&self, session: &Session) -> bool {
        let (batches, effects, skipped) = session.read(|state| {
            let timeline = &state.timeline;
            let batches: Vec<_> = timeline.batches.iter().filter(|batch| batch.turn == timeline.turn).collect();
            let effects: Vec<_> = batches.iter().flat_map(|batch| batch.effects()).cloned().collect();
            (
                batches.len(),
                effects,
                batches.iter().rev().map(|batch| &batch.skipped).find(|names| !names.is_empty()).cloned(),
            )
        });
        if !effects.is_empty()
            && let Ok((diffs, total @ 1..)) = self.with(move |store| store.describe(&effects, MAX_LISTED_FILES)).await
        {
            let files = diffs.into_iter().map(|diff| diff.file).collect();
            session.record(Record::FilesChanged { files, total, skipped: skipped.unwrap_or_default() });
        }
        batches > 0
    }

    /// Closes the steps that a crash left open.
    pub async fn recover(&self, session: &Session) {
        let events = &session.controls.events;
        for opening in session.read(|state| state.timeline.unclosed.clone()) {
            let (thread, step) = (session.id.clone(), opening.step);
            match self.with(move |store| store.recover(&thread, &opening)).await {
                Ok(effect) => self.record_end(session, step, effect).await,
                Err(hypex_checkpoint::Error::Missing) => self.record_end(session, step, None).await,
                Err(error) => events.problem(format!("An interrupted step cannot be undone for now: {error}.")),
            }
        }
    }

    pub async fn clean_up_after_crash(&self, session: &Session) {
        self.recover(session).await;
        if let Some(effect) = session.read(|state| state.timeline.unfinished.last().cloned()) {
            let _ = self.with(move |store| store.clean_up_after(&effect)).await;
            session.controls.events.problem("An undo or redo was cut short. Run it again to finish it.".into());
        }
    }
}
