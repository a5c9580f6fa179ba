//! What a front end says and hears about sessions as a whole.

use std::ops::Range;
use std::time::SystemTime;

use bstr::BString;
use serde::{Deserialize, Serialize};

/// Leaves the current session for another. Whether or not that works, one `Event::Draft` answers it.
#[derive(Debug, Deserialize)]
#[serde(tag = "to", rename_all = "snake_case")]
pub enum Switch {
    New,
    Stored {
        id: String,
    },
    /// The one that has waited longest for an approval.
    Waiting,
    Fork {
        id: String,
    },
    Import {
        path: BString,
    },
    /// Stays, unless it is the current one that is deleted.
    AfterDeleting {
        id: String,
    },
}

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum SessionAction {
    SetDraft {
        text: BString,
    },
    Rename {
        id: String,
        title: BString,
    },
    SetArchived {
        id: String,
        is_archived: bool,
    },
    /// `path` is a file, or a folder to make one in.
    Export {
        path: BString,
        overwrites: bool,
    },
}

/// Each gets one `Event::Found` with its ticket.
#[derive(Debug, Deserialize)]
#[serde(tag = "lookup", rename_all = "snake_case")]
pub enum Lookup {
    Sessions(SessionQuery),
    /// Around what `query` finds in it, else its end.
    SessionPreview {
        id: String,
        query: BString,
    },
    /// Claude Code's, of this workspace.
    Transcripts,
    TranscriptPreview {
        id: String,
    },
}

#[derive(Debug, Deserialize)]
pub struct SessionQuery {
    pub query: BString,
    pub is_archived: bool,
    pub limit: usize,
    /// Answers from what is known, without a count, in a time that ignores how many sessions there are.
    pub is_quick: bool,
}

#[derive(Debug)]
pub enum Found {
    Sessions { entries: Vec<SessionEntry>, total: Option<usize> },
    Preview { records: Vec<crate::Record>, matched: Option<String> },
}

#[derive(Debug, Default)]
pub struct SessionEntry {
    pub id: String,
    pub title: Marked,
    /// What the query found in the text, else the first words of an untitled session.
    pub detail: Marked,
    pub last_used: Option<SystemTime>,
    pub is_current: bool,
    pub standing: Standing,
}

/// A text, and the bytes of it that a query matched.
#[derive(Debug, Default)]
pub struct Marked {
    pub text: String,
    pub matches: Vec<Range<usize>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    #[default]
    Idle,
    Running,
    Waiting,
    /// Its turn ended in the background, and it has not been shown since.
    Unread,
}

/// How many sessions in the background stand so.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Background {
    pub running: usize,
    pub waiting: usize,
    pub unread: usize,
}
