//! Taking things back: undo, redo, the timeline, rewind and review.

mod carry_out;
pub mod interface;
mod review;
mod rewind;
mod texts;
mod undo;

use std::path::Path;
use std::sync::Arc;

use hypex_checkpoint::{Effect, FileDiff};
use hypex_workspace::{Access, Workspace};
use interface::{Errand, TimelineEntry};
pub use review::Review;

use crate::Event;
use crate::agent::Services;
use crate::session::Session;
use crate::session::timeline::Batch;

const MAX_PREVIEWED_FILES: usize = 50;

pub struct Restorer {
    pub services: Arc<Services>,
    pub session: Arc<Session>,
    pub workspace: Workspace,
}

/// Why an errand was not done, as a clause.
type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Restorer {
    pub async fn run(self, errand: Errand) {
        // Also keeps errands in order, and two restores apart.
        let review = &mut *self.services.review.lock().await;
        let done = match errand {
            // The review is another session's, and nobody is there to answer a question.
            _ if !self.session.controls.events.is_shown() => Ok(()),
            Errand::Restore { target, decision } => self.restore(target, decision, review).await,
            Errand::Rewind => {
                self.rewind();
                Ok(())
            }
            Errand::Timeline => {
                let entries = self.session.read(|state| state.timeline.batches.iter().rev().map(entry_of).collect());
                self.send(Event::Timeline(entries));
                Ok(())
            }
            Errand::Preview { batch } => {
                self.preview(batch).await;
                Ok(())
            }
            Errand::StartReview { whole_session } => self.start_review(whole_session, review).await,
            Errand::ExtendReview { starts_one } => self.extend_review(starts_one, review).await,
            Errand::EndReview => {
                self.end_review(review);
                Ok(())
            }
            Errand::Review { path, line, action } => self.act_in_review(&path, line, action, review).await,
        };
        if let Err(cause) = done {
            self.session.controls.events.problem(format!("Cannot use the checkpoint: {cause}."));
        }
    }

    async fn preview(&self, id: u64) {
        let Some(batch) = self.session.read(|state| state.timeline.batch(id).cloned()) else { return };
        let effects: Vec<Effect> = batch.effects().cloned().collect();
        let described =
            self.services.checkpoints.with(move |store| store.describe(&effects, MAX_PREVIEWED_FILES)).await;
        let changes = described.map_err(|error| error.to_string()).map(|(mut diffs, total)| {
            diffs.iter_mut().for_each(|diff| self.hide_secret(diff));
            (diffs, total)
        });
        self.send(Event::Preview { entry: entry_of(&batch), changes });
    }

    fn hide_secret(&self, diff: &mut FileDiff) {
        if !diff.patch.text.is_empty() && self.is_secret(&diff.real_path, &[diff.patch.text.as_bytes()]) {
            diff.patch.text.clear();
            diff.file.note = "secret, not shown".into();
        }
    }

    /// A file that is gone or overwritten is known only by the texts that it had.
    fn is_secret(&self, real: &Path, texts: &[&[u8]]) -> bool {
        texts.iter().any(|text| hypex_workspace::shows_private_key(text))
            || !self.workspace.resolve(real, Access::Read).is_ok_and(|file| !file.secret)
    }

    fn send(&self, event: Event) {
        self.session.controls.events.send(event);
    }

    fn say(&self, text: &str) {
        self.send(Event::Info(text.into()));
    }
}

fn entry_of(batch: &Batch) -> TimelineEntry {
    let total = |count: fn(&crate::Counts) -> usize| batch.steps.iter().map(|step| count(&step.counts)).sum();
    TimelineEntry {
        batch: batch.id,
        prompt: batch.prompt.clone(),
        calls: batch.steps.iter().map(|step| step.label.clone()).collect(),
        counts: crate::Counts {
            files: total(|counts| counts.files),
            added: total(|counts| counts.added),
            removed: total(|counts| counts.removed),
        },
        skipped: batch.skipped.clone(),
        is_undone: batch.is_undone,
        is_in_conversation: batch.history_before.is_some(),
    }
}
