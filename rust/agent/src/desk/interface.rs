//! What a front end says and hears about the prompt, apart from sending a message.

use bstr::BString;
use serde::{Deserialize, Serialize};

use crate::Submission;

#[derive(Debug, Deserialize)]
#[serde(tag = "request", rename_all = "snake_case")]
pub enum Request {
    /// What would go out with this draft, and why.
    InspectPrompt {
        draft: Submission,
    },
    ListSkills,
    ListProfiles,
    ListPins,
    /// The arguments of :HypexModel, or what was chosen from one of its lists.
    ChooseModel {
        words: String,
    },
    SetKey {
        provider: String,
        key: BString,
    },
    SetProfile {
        name: String,
    },
    /// A file if there is one of that name, else a note.
    Pin {
        text: BString,
        directory: BString,
    },
    PinRange {
        path: BString,
        first_line: usize,
        last_line: usize,
        file: BString,
    },
    Unpin {
        name: String,
    },
    /// `like` is a file that the rule is to cover.
    NewRule {
        name: String,
        like: Option<BString>,
    },
    OpenSteering,
    Mcp {
        what: crate::mcp::McpAction,
    },
    /// Answers a `TrustQuestion`. It holds for the content that was shown, whatever the files have by now.
    Trust {
        grant: crate::Grant,
    },
    /// A file that may hold guidance was saved.
    Recheck,
    /// The word that starts with `/` or `@`. An empty one ends completion.
    Complete {
        token: BString,
        is_new: bool,
    },
}

#[derive(Debug)]
pub struct Listing {
    pub kind: &'static str,
    pub title: String,
    pub items: Vec<ListItem>,
}

#[derive(Debug, Default)]
pub struct ListItem {
    pub name: String,
    /// What choosing it sends back, if not its name.
    pub value: Option<String>,
    pub detail: String,
    /// `None` where the question does not arise.
    pub is_active: Option<bool>,
    /// Markdown.
    pub preview: String,
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Suggestion {
    pub insert: String,
    pub detail: String,
    /// With this typed out, Enter can send.
    pub is_whole: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct GuidanceFault {
    pub path: String,
    pub line: usize,
    pub message: String,
}
