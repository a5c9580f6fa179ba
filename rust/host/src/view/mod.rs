//! What Neovim shows: takes the agent's events, and gives batches for `hypex.host.updates` to draw.

mod call;
pub mod card;
mod checkpoints;
mod gesture;
mod item;
mod listing;
mod location;
mod markdown;
mod row;
mod sessions;
mod sheet;
mod transcript;

use std::path::PathBuf;

use hypex_agent::{Card, Event, Listing, Occasion, Outcome, Record, Status};
use serde_json::{Value, json};
use sheet::Splice;
use transcript::Transcript;

const MAX_RECALLED_MESSAGES: usize = 100;
const MAX_RECALLED_BYTES: usize = 20_000;

pub struct View {
    root: PathBuf,
    transcript: Transcript,
    /// Has to reach Neovim before any row does.
    reset: Option<Value>,
    /// These wait for the rows that came before them, so that a turn ends only once it is on screen.
    updates: Vec<Value>,
    status: Status,
    card: Option<Card>,
    /// What the picker shows, kept for its previews.
    listing: Option<Listing>,
    is_urgent: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pace {
    Now,
    NextFrame,
}

impl View {
    pub fn new(root: PathBuf) -> Self {
        let (transcript, status) = (Transcript::of(&[]), Status::default());
        Self { root, transcript, reset: None, updates: Vec::new(), status, card: None, listing: None, is_urgent: false }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::History(history) => {
                self.transcript = Transcript::of(&history);
                self.reset = Some(update("reset", json!({ "messages": recalled_messages(&history) })));
                self.status.queued.clear();
                self.is_urgent = true;
            }
            Event::Recorded(record) => self.is_urgent |= self.transcript.apply(&record),
            Event::CallProgress { call_id, progress } => self.transcript.show_progress(&call_id, &progress),
            Event::Problem(text) => {
                self.transcript.show_problem(&text);
                self.send("problem", json!(text));
            }
            Event::Status(status) => self.show_status(status),
            Event::TurnStarted { session } => self.announce("HypexTurnStart", json!({ "session": session })),
            Event::TurnEnded { session, outcome } => self.announce("HypexTurnEnd", turn_end(&session, &outcome)),
            Event::Draft(text) => self.send("draft", json!(text)),
            Event::Found { ticket, found } => {
                self.send("found", json!({ "ticket": ticket, "found": sessions::to_wire(&found) }))
            }
            Event::OverwriteQuestion { path } => self.send("overwrite_question", json!(path)),
            Event::Card(card) => {
                self.send("card", json!(card.as_ref().map(card::to_wire)));
                if let Some(card) = &card {
                    self.announce("HypexApproval", json!({ "tool": card.tool }));
                }
                self.card = card;
            }
            Event::Returned(messages) => self.send("returned", json!(messages)),
            Event::Closed => {}
            Event::AutoWarningNeeded => self.send("auto_warning", Value::Null),
            Event::KeyNeeded { provider } => self.send("key_needed", json!(provider)),
            Event::Info(text) => self.send("info", json!(text)),
            Event::Restored { title, files, total } => {
                self.send("restored", json!(checkpoints::restore_summary(&title, &files, total)));
                self.announce("HypexRestored", json!({ "files": files }));
            }
            Event::Question(question) => self.send("restore_question", checkpoints::question(&question)),
            Event::RewoundPastChanges { batches, calls } => {
                self.send("rewind_offer", checkpoints::rewind_offer(&batches, &calls))
            }
            Event::Timeline(entries) => {
                self.send("timeline", entries.iter().map(checkpoints::timeline_entry).collect())
            }
            Event::Preview { entry, changes } => self.send("preview", checkpoints::preview(&entry, &changes)),
            Event::ReviewStarted { files, is_extension } => {
                self.send("review_started", json!({ "files": files, "is_extension": is_extension }));
            }
            Event::RevertQuestion { path, line, is_whole_file, lines } => {
                let rows = checkpoints::own_lines(&lines);
                self.send(
                    "revert_question",
                    json!({ "path": path, "line": line, "is_whole_file": is_whole_file, "rows": rows }),
                );
            }
            Event::ReviewChanged { file, moves_on } => {
                self.send("review_changed", json!({ "file": file, "moves_on": moves_on }))
            }
            Event::ReviewEnded => self.send("review_ended", Value::Null),
            Event::Comparison { name, sides, before, after } => {
                self.send("comparison", card::comparison(None, &name, &sides, [&before, &after]))
            }
            Event::Artifact(news) => {
                self.send("artifact", json!(news));
                if matches!(news.occasion, Occasion::Made | Occasion::Changed) {
                    self.announce("HypexArtifact", json!({ "id": news.artifact.id, "url": news.url }));
                }
            }
            Event::ArtifactGone { id } => self.send("artifact_gone", json!(id)),
            Event::ArtifactUnsaved { id } => self.send("artifact_unsaved", json!(id)),
            Event::ShareQuestion(question) => self.send("share_question", json!(question)),
            Event::TrustQuestion { grant, text } => self.send(
                "trust_question",
                json!({ "grant": grant, "rows": row::to_wire(&markdown::code("json", &text)) }),
            ),
            Event::Shared { url } => self.send("shared", json!(url)),
            Event::Account { name } => self.send("account", json!(name)),
            Event::SignInNeeded { hub } => self.send("sign_in_needed", json!(hub)),
            Event::Browse { url } => self.send("browse", json!(url)),
            Event::Compose(message) => self.send("compose", json!(message)),
            Event::Page(markdown) => {
                let rows = markdown::Markdown::new(markdown.as_str()).render().1.len();
                self.transcript.show_page(markdown);
                self.send("page", json!(rows));
            }
            Event::Listing(shown) => {
                self.send("listing", listing::to_wire(&shown));
                self.listing = Some(shown);
            }
            Event::Suggestions { token, suggestions } => {
                self.send("suggestions", listing::suggestions(&token, &suggestions))
            }
            Event::Faults(faults) => self.send("faults", json!(faults)),
            Event::OpenFile { path, line } => self.send("open_file", json!({ "path": path, "line": line })),
            Event::Settings(report) => {
                let labels: Vec<_> = report.grants.iter().map(ToString::to_string).collect();
                self.send("settings", json!({ "report": report, "grant_labels": labels }));
            }
        }
    }

    /// `None` when Neovim is up to date.
    pub fn pace(&self) -> Option<Pace> {
        let sheet = &self.transcript.sheet;
        if self.is_urgent || sheet.has_backlog() {
            return Some(Pace::Now);
        }
        (sheet.has_news() || !self.updates.is_empty()).then_some(Pace::NextFrame)
    }

    pub fn take_batch(&mut self) -> Value {
        let splice = |Splice { first, last, rows }| {
            update("rows", json!({ "first": first, "last": last, "rows": row::to_wire(&rows) }))
        };
        let splices = self.transcript.sheet.take_splices().into_iter().map(splice);
        let mut batch: Vec<_> = self.reset.take().into_iter().chain(splices).collect();
        self.is_urgent = self.transcript.sheet.has_news();
        if !self.is_urgent {
            batch.append(&mut self.updates);
        }
        batch.into()
    }

    fn show_status(&mut self, status: Status) {
        // A message sent to an idle agent passes through the queue too quickly to be worth showing.
        if status.queued != self.status.queued {
            self.transcript.show_queue(if status.activity.is_some() { &status.queued } else { &[] });
        }
        self.updates.pop_if(|earlier| earlier["kind"] == "status");
        self.updates.push(update("status", json!(status)));
        self.is_urgent |=
            (status.run_mode, status.received) != (self.status.run_mode, self.status.received) || !status.busy;
        if status.session.id != self.status.session.id {
            self.announce("HypexSessionChanged", json!(status.session));
        }
        self.status = status;
    }

    fn announce(&mut self, name: &str, data: Value) {
        self.send("event", json!({ "name": name, "data": data }));
    }

    fn send(&mut self, kind: &str, value: Value) {
        self.updates.push(update(kind, value));
        self.is_urgent = true;
    }
}

fn update(kind: &str, value: Value) -> Value {
    [("kind", kind.into()), ("value", value)].into_iter().collect()
}

fn turn_end(session: &str, outcome: &Outcome) -> Value {
    let (outcome, message) = match outcome {
        Outcome::Done => ("done", None),
        Outcome::Stopped => ("stopped", None),
        Outcome::Limit { .. } => ("limit", None),
        Outcome::Error { message } => ("error", Some(message)),
        Outcome::Interrupted => ("error", None),
    };
    json!({ "session": session, "outcome": outcome, "message": message })
}

fn recalled_messages(history: &[Record]) -> Vec<&str> {
    let messages = history.iter().filter_map(|record| match record {
        Record::User { text, .. } if text.len() <= MAX_RECALLED_BYTES => Some(text.as_str()),
        _ => None,
    });
    let mut messages: Vec<_> = messages.rev().take(MAX_RECALLED_MESSAGES).collect();
    messages.reverse();
    messages
}
