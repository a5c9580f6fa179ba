//! What the user has written for a session and the model has not got. It changes too often for the log.

use std::io;
use std::path::{Path, PathBuf};

use hypex_workspace::file::{self, StagedFile};
use hypex_workspace::text;

use super::Session;
use crate::{Event, Submission};

pub struct Draft {
    path: PathBuf,
    /// What stands in the input.
    pub typed: String,
    /// The file's text: any queued messages, and then `typed`.
    stored: String,
}

impl Draft {
    pub fn beside(log: &Path) -> Self {
        let path = log.with_extension("draft");
        let stored = text::normalised(&file::read(&path).ok().flatten().unwrap_or_default());
        Self { path, typed: stored.clone(), stored }
    }

    pub fn discard(&mut self) -> io::Result<()> {
        self.typed.clear();
        self.store(String::new())
    }

    fn store(&mut self, text: String) -> io::Result<()> {
        match text.as_str() {
            same if same == self.stored => {}
            "" if !self.path.exists() => {}
            "" => std::fs::remove_file(&self.path)?,
            _ => StagedFile::new(&self.path, text.as_bytes())?.with_mode(0o600)?.commit()?,
        }
        self.stored = text;
        Ok(())
    }
}

impl Session {
    pub fn draft(&self) -> String {
        self.inner().draft.typed.clone()
    }

    pub fn set_draft(&self, text: String) {
        self.inner().draft.typed = if text.trim().is_empty() { String::new() } else { text };
        self.store_draft();
    }

    /// A message that grew out of the draft takes its place.
    pub fn enqueue(&self, submission: Submission) {
        let typed = &mut self.inner().draft.typed;
        if submission.text.starts_with(typed.trim_end().as_bytes()) {
            typed.clear();
        }
        self.controls.enqueue(submission);
    }

    /// For messages that never reached the model.
    pub fn give_back(&self, messages: Vec<String>) {
        if !messages.is_empty() {
            self.set_draft(joined(messages.clone(), &self.draft()));
            self.controls.events.send(Event::Returned(messages));
        }
    }

    /// Tells whether the draft is on disk.
    pub fn store_draft(&self) -> bool {
        let mut inner = self.inner();
        let text = joined(self.controls.status().queued, &inner.draft.typed);
        // A draft is found through its log.
        let has_log = if text.is_empty() || inner.log.is_stored() { Ok(()) } else { inner.log.flush() };
        let written = has_log.and_then(|()| inner.draft.store(text));
        self.report(written, &mut inner)
    }
}

fn joined(mut messages: Vec<String>, typed: &str) -> String {
    messages.extend((!typed.is_empty()).then(|| typed.to_owned()));
    messages.join("\n\n")
}
