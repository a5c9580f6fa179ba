//! What a front end says and hears about checkpoints.

use std::path::PathBuf;

use bstr::BString;
use hypex_checkpoint::{FileDiff, OnConflict};
use serde::{Deserialize, Serialize};

use crate::Counts;

#[derive(Debug, Deserialize)]
#[serde(tag = "errand", rename_all = "snake_case")]
pub enum Errand {
    /// Without a decision, a conflict or a doubt brings a `Question` and changes nothing.
    Restore {
        target: Target,
        decision: Option<Decision>,
    },
    Rewind,
    Timeline,
    Preview {
        batch: u64,
    },
    StartReview {
        whole_session: bool,
    },
    Review {
        path: PathBuf,
        line: usize,
        action: ReviewAction,
    },
    /// Takes into an open review what the agent has done since.
    ExtendReview {
        /// Of the latest turn, if none is open.
        starts_one: bool,
    },
    EndReview,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Target {
    Undo,
    Redo,
    Batches {
        ids: Vec<u64>,
    },
    /// One file's share of these batches, which stay in force.
    File {
        ids: Vec<u64>,
        path: PathBuf,
    },
    /// As things stood when the batch began.
    Before {
        batch: u64,
        files: bool,
        conversation: bool,
    },
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Decision {
    pub on_conflict: OnConflict,
    pub takes_doubtful: bool,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ReviewAction {
    /// The file's text has changed.
    Refresh,
    KeepHunk,
    KeepFile,
    /// Lines that the agent did not write go only once that is `confirmed`.
    RevertHunk {
        #[serde(default)]
        confirmed: bool,
    },
    RevertFile {
        #[serde(default)]
        confirmed: bool,
    },
    Compare,
    Comment {
        text: BString,
    },
}

#[derive(Debug)]
pub struct Question {
    pub target: Target,
    pub has_conflicts: bool,
    pub has_doubts: bool,
    /// What going all the way would do to each file in question. The note says why it is in question.
    pub files: Vec<FileDiff>,
    pub more_in_question: usize,
    /// How many files are beyond question.
    pub clear: usize,
}

#[derive(Debug)]
pub struct TimelineEntry {
    /// Also its time, in microseconds.
    pub batch: u64,
    pub prompt: String,
    pub calls: Vec<String>,
    pub counts: Counts,
    pub skipped: Vec<String>,
    pub is_undone: bool,
    pub is_in_conversation: bool,
}

#[derive(Debug, Serialize)]
pub struct ReviewFile {
    pub path: String,
    pub name: String,
    pub note: String,
    /// False for what is kept or reverted only as a whole. It then has one empty hunk until it is settled.
    pub has_lines: bool,
    pub hunks: Vec<ReviewHunk>,
}

#[derive(Debug, Serialize)]
pub struct ReviewHunk {
    /// The first added line, or the line after the removed ones, counted from 1.
    pub line: usize,
    pub added: usize,
    pub removed: Vec<String>,
}

impl Errand {
    /// It changes what a running turn builds on.
    pub(crate) fn stops_turn(&self) -> bool {
        !matches!(self, Self::Restore { target: Target::File { .. }, .. })
            && matches!(self, Self::Restore { .. } | Self::Rewind)
    }
}
