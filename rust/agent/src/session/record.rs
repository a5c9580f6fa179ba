//! The lines of a session log. This is a stored format: see `log::FORMAT` before changing it.

use std::collections::BTreeMap;

use hypex_checkpoint::{ChangedFile, Effect, Opening};
use hypex_provider::{Effort, Image, Opaque, ToolCall, Usage};
use serde::{Deserialize, Serialize};

use crate::acp::AgentSession;
use crate::model::ModelChoice;
use crate::prompt::pins::Pin;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Record {
    /// The system prompt from here on.
    System {
        text: String,
        layers: Layers,
    },
    User {
        text: String,
        /// What a slash command stands for. The model gets it in place of the text.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        expansion: Option<String>,
        /// Goes to the model before the text: changed layers and attachments.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        context: String,
        /// Names what is in `context`.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        chips: Vec<String>,
        layers: Layers,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        seen: Vec<Seen>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<Image>,
    },
    /// A piece of a reply.
    Reasoning {
        text: String,
    },
    /// A piece of a reply.
    Text {
        text: String,
    },
    ReplyEnd {
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Opaque>,
        reasoning_ms: u64,
    },
    ToolResult {
        call_id: String,
        result: ToolResult,
    },
    /// For the user alone.
    Notice {
        text: String,
    },
    TurnEnd {
        outcome: Outcome,
    },
    StepBegan {
        opening: Opening,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        skipped: Vec<String>,
    },
    StepEnded {
        step: u64,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        effect: Option<Effect>,
        counts: Counts,
    },
    /// For the user alone: the first of the files that a turn changed.
    FilesChanged {
        files: Vec<ChangedFile>,
        total: usize,
        skipped: Vec<String>,
    },
    /// Logged before any file is touched.
    RestoreBegan {
        effect: Effect,
    },
    /// Names the batches that it took back, and those that it put back in force.
    RestoreEnded {
        undone: Vec<u64>,
        applied: Vec<u64>,
        is_redo: bool,
    },
    /// Shown at once, and told to the model with the next message.
    FilesRestored {
        title: String,
        files: Vec<RestoredFile>,
        total: usize,
    },
    /// The model no longer gets the long tool results and the images from before its last reply.
    Shed {
        results: usize,
    },
    /// For the model, this stands in for everything but a message that it has yet to answer.
    Summarised {
        summary: String,
        /// The message that the model was in the middle of.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        latest_request: Option<String>,
        usages: Vec<Usage>,
    },
    /// The server refused the vendor data of the replies so far, so it no longer goes back.
    ReasoningDropped,
    /// An external agent takes the message before this, with that session of its own if it has heard the whole chat.
    AgentTurn {
        session: Option<AgentSession>,
    },
    ModelChosen(ModelChoice),
    EffortChosen {
        effort: Option<Effort>,
    },
    ProfileChosen {
        name: String,
    },
    Pinned {
        pin: Pin,
    },
    Unpinned {
        name: String,
    },
    Titled {
        title: Title,
        /// Of asking the model for it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        usage: Option<Usage>,
    },
    /// Until the next message, or `Unarchived`.
    Archived,
    Unarchived,
    /// Drops that many records from the end of the chat.
    Rewind {
        records: usize,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Title {
    pub text: String,
    pub is_users: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RestoredFile {
    pub path: String,
    pub outcome: String,
    pub needs_attention: bool,
}

/// The fingerprint of each prompt layer that the model now has, by key.
pub type Layers = BTreeMap<String, String>;

/// The version of a file that the model knows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    pub path: String,
    pub fingerprint: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub status: ToolStatus,
    /// Exactly what the model gets.
    pub content: String,
    /// A few words for the transcript.
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<String>,
    /// The line worth jumping to in the call's file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seen: Option<Seen>,
    /// The rules that `content` brings along.
    #[serde(default, skip_serializing_if = "Layers::is_empty")]
    pub layers: Layers,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    /// Those that a search returned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub urls: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    #[default]
    Done,
    Failed,
    /// By the user or by Plan mode.
    Denied,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Outcome {
    Done,
    Stopped,
    Error {
        message: String,
    },
    Limit {
        iterations: u32,
    },
    /// Neovim or the host ended. After a crash, it is recorded when the session is next opened.
    Interrupted,
}

impl Record {
    pub fn is_piece(&self) -> bool {
        matches!(self, Self::Text { .. } | Self::Reasoning { .. })
    }

    /// It may change the session's label, or is likely to be the log's last for a while.
    pub fn renews_label(&self) -> bool {
        use Record::*;
        matches!(self, User { .. } | TurnEnd { .. } | Titled { .. } | Archived | Unarchived | Rewind { .. })
    }

    /// It means nothing without this session's own checkpoints or log, and so no other session may get it.
    pub fn is_local(&self) -> bool {
        use Record::*;
        matches!(
            self,
            StepBegan { .. }
                | StepEnded { .. }
                | RestoreBegan { .. }
                | RestoreEnded { .. }
                | Rewind { .. }
                | AgentTurn { .. }
        )
    }

    /// Joins two pieces of the same kind.
    pub fn absorb(&mut self, next: &Self) -> bool {
        match (self, next) {
            (Self::Text { text }, Self::Text { text: more })
            | (Self::Reasoning { text }, Self::Reasoning { text: more }) => text.push_str(more),
            _ => return false,
        }
        true
    }
}

impl ToolResult {
    pub fn new(status: ToolStatus, summary: impl Into<String>, content: impl Into<String>) -> Self {
        Self { status, summary: summary.into(), content: content.into(), ..Self::default() }
    }
}
