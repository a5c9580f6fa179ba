//! What a front end says to the agent, and hears from it.

use std::path::PathBuf;
use std::sync::Arc;

use bstr::BString;
use hypex_checkpoint::FileDiff;
use hypex_provider::{Effort, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    AccountAction, ArtifactAction, ArtifactNews, Background, Errand, FileChange, Found, Grant, GuidanceFault, Listing,
    Lookup, Outcome, Question, Record, Request, RestoredFile, ReviewFile, RunMode, SessionAction, ShareQuestion,
    Suggestion, Switch, TimelineEntry,
};

/// Holds the key for a server that the command line names.
pub const KEY_VARIABLE: &str = "HYPEX_API_KEY";

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Command {
    /// Reads the settings file again and lays these options over it.
    Configure {
        options: Value,
    },
    /// Starts a turn, or joins the running one at its next step.
    Send(Submission),
    Stop,
    Answer {
        card: u64,
        answer: Answer,
    },
    /// Entering Auto needs `warned` the first time; without it the agent asks for the warning.
    SetMode {
        mode: RunMode,
        #[serde(default)]
        warned: bool,
    },
    Switch(Switch),
    Session(SessionAction),
    LookUp {
        ticket: u64,
        what: Lookup,
    },
    Errand(Errand),
    Artifact(ArtifactAction),
    Account(AccountAction),
    Request(Request),
    DescribeSettings,
    Revoke {
        grant: Grant,
    },
}

#[derive(Debug, Default, Deserialize)]
pub struct Submission {
    pub text: BString,
    pub active_editor: Option<ActiveEditor>,
    pub selection: Option<Excerpt>,
}

#[derive(Debug, Deserialize)]
pub struct ActiveEditor {
    pub cursor_line: usize,
    pub line_count: usize,
    pub excerpt: Excerpt,
}

/// Whole lines of a buffer, counted from 1.
#[derive(Debug, Deserialize)]
pub struct Excerpt {
    /// Absent for a buffer that is no file.
    pub path: Option<BString>,
    pub first_line: usize,
    pub last_line: usize,
    pub text: BString,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "choice", rename_all = "snake_case")]
pub enum Answer {
    Allow,
    Deny {
        reason: Option<BString>,
    },
    /// `offer` indexes the card's `offers`.
    Always {
        offer: usize,
    },
}

#[derive(Debug)]
pub enum Event {
    /// The chat of a session that became the current one, or after a rewind. A long one may first come in part.
    History(Arc<Vec<Record>>),
    Recorded(Record),
    /// Says something that is no part of the session.
    Problem(String),
    Status(Status),
    /// These two come for sessions in the background too.
    TurnStarted {
        session: String,
    },
    TurnEnded {
        session: String,
        outcome: Outcome,
    },
    /// Of the session that is now the current one.
    Draft(String),
    Found {
        ticket: u64,
        found: Found,
    },
    /// An export would replace this file.
    OverwriteQuestion {
        path: String,
    },
    CallProgress {
        call_id: String,
        progress: Progress,
    },
    /// The call that waits for an answer, if any.
    Card(Option<Card>),
    /// Messages that never reached the model, for the user to have back.
    Returned(Vec<String>),
    /// The last event: every session is stored.
    Closed,
    AutoWarningNeeded,
    KeyNeeded {
        provider: String,
    },
    Settings(SettingsReport),
    /// A passing remark.
    Info(String),
    Restored {
        title: String,
        files: Vec<RestoredFile>,
        total: usize,
    },
    Question(Question),
    /// The rewound exchange changed files, through these batches.
    RewoundPastChanges {
        batches: Vec<u64>,
        calls: Vec<String>,
    },
    /// Newest first.
    Timeline(Vec<TimelineEntry>),
    /// Some of a batch's files and how many there are, or why they cannot be shown.
    Preview {
        entry: TimelineEntry,
        changes: Result<(Vec<FileDiff>, usize), String>,
    },
    ReviewStarted {
        files: Vec<ReviewFile>,
        is_extension: bool,
    },
    /// A revert would take these lines of the user's with it.
    RevertQuestion {
        path: String,
        line: usize,
        is_whole_file: bool,
        lines: Vec<String>,
    },
    ReviewChanged {
        file: ReviewFile,
        moves_on: bool,
    },
    ReviewEnded,
    Comparison {
        name: String,
        /// What to call the two texts.
        sides: [String; 2],
        before: Vec<u8>,
        after: Vec<u8>,
    },
    Artifact(ArtifactNews),
    /// Its last version was undone or deleted.
    ArtifactGone {
        id: String,
    },
    /// The text that the front end sent is in no version.
    ArtifactUnsaved {
        id: String,
    },
    ShareQuestion(ShareQuestion),
    /// Whether a repository may start programs. `text` is its MCP file, or the names of its files for an agent.
    TrustQuestion {
        grant: Grant,
        text: String,
    },
    Shared {
        url: String,
    },
    /// `None` while signed out.
    Account {
        name: Option<String>,
    },
    SignInNeeded {
        hub: Option<String>,
    },
    Browse {
        url: String,
    },
    /// A message for the front end to send as the user's.
    Compose(String),
    /// Markdown for the transcript that is no part of the session.
    Page(String),
    Listing(Listing),
    Suggestions {
        token: String,
        suggestions: Vec<Suggestion>,
    },
    /// All guidance files that do not load.
    Faults(Vec<GuidanceFault>),
    OpenFile {
        path: String,
        line: Option<usize>,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    AwaitingAnswer,
    /// Holds the end of a command's output so far.
    Running(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Status {
    pub busy: bool,
    pub run_mode: RunMode,
    pub provider: Option<String>,
    pub model: Option<String>,
    pub effort: Option<Effort>,
    /// An external agent's own mode.
    pub agent_mode: Option<String>,
    /// An id, or "auto".
    pub profile: String,
    pub profile_name: String,
    pub pins: Vec<String>,
    pub session: SessionInfo,
    /// Of the latest request.
    pub usage: Usage,
    pub spending: Spending,
    pub context_window: Option<u64>,
    pub activity: Option<String>,
    pub queued: Vec<String>,
    /// How many `Send` commands have arrived.
    pub received: u64,
    /// The last turn ended before its work did.
    pub can_continue: bool,
    pub can_rewind: bool,
    pub background: Background,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Spending {
    pub dollars: f64,
    /// Some requests had no known price, and are not in the sum.
    pub has_unknown: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct SessionInfo {
    pub id: String,
    pub title: String,
}

#[derive(Clone, Debug)]
pub struct Card {
    pub id: u64,
    pub tool: String,
    pub proposal: Proposal,
    /// Why this asks in spite of any grant.
    pub caution: Option<String>,
    /// What "always" can mean here, narrowest first.
    pub offers: Vec<Grant>,
    pub high_risk: bool,
}

/// Everything that a call will do, known before it does it.
#[derive(Clone, Debug)]
pub enum Proposal {
    Read(hypex_workspace::WorkspacePath),
    /// Changes nothing, and reads no one file.
    Look {
        title: String,
        detail: String,
    },
    /// `detail` goes to a third party, which takes that grant.
    Send {
        title: String,
        detail: String,
        needs: Option<Grant>,
    },
    /// Another program does it, and so it may change any file.
    Act {
        title: String,
        detail: String,
        language: &'static str,
    },
    Artifact(Arc<NewVersion>),
    Write(Arc<FileChange>),
    Run {
        command: String,
        folder: PathBuf,
        /// Zero where an external agent runs it.
        timeout: std::time::Duration,
    },
}

#[derive(Debug)]
pub struct NewVersion {
    pub title: String,
    pub kind: hypex_artifact::Kind,
    pub number: u32,
    pub file: String,
    /// Of that file and the title's.
    pub paths: [PathBuf; 2],
    /// The version before it.
    pub before: String,
    pub source: String,
    pub patch: hypex_workspace::diff::Patch,
}

impl NewVersion {
    pub(crate) fn is_on_disk(&self) -> bool {
        std::fs::read(&self.paths[0]).is_ok_and(|bytes| bytes == self.source.as_bytes())
    }
}

impl Proposal {
    pub(crate) fn looking(title: &str, detail: &str) -> Self {
        Self::Look { title: title.into(), detail: detail.into() }
    }
}

#[derive(Debug, Serialize)]
pub struct SettingsReport {
    pub file: String,
    pub workspace: String,
    pub effective: Value,
    pub grants: Vec<Grant>,
    pub problem: Option<String>,
}
