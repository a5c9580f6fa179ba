//! One record of a transcript, as far as an import needs it.

use std::path::PathBuf;
use std::sync::LazyLock;

use bstr::ByteSlice;
use hypex_workspace::text;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::Value;

use crate::shell::without_colours;

/// JavaScript cuts strings between the halves of a pair. The first two choices step over what only looks so.
static LONE_SURROGATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\\\|\\u[dD][89abAB]..\\u[dD][c-fC-F]..|(\\u[dD][89a-fA-F]..)").expect("the pattern is valid")
});

/// What Claude Code wraps around a user's command or its output, and what stands for the tag.
const COMMANDS: &[(&str, &str)] = &[("command-name", ""), ("command-args", ""), ("bash-input", "! ")];
const OUTPUTS: &[&str] = &["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];

/// The record, and whether it had to be repaired.
pub type Reading = Option<(Line, bool)>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Line {
    #[serde(rename = "type")]
    pub kind: String,
    pub uuid: Option<String>,
    parent_uuid: Option<String>,
    logical_parent_uuid: Option<String>,
    pub cwd: Option<PathBuf>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    team_name: Option<String>,
    pub compact_metadata: Value,
    pub message: Value,
    attachment: Value,
    pub summary: Option<String>,
    pub leaf_uuid: Option<String>,
    pub custom_title: Option<String>,
    pub ai_title: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    User,
    Assistant,
    Summary,
    /// Only links others: progress, hooks, and what Claude Code hides.
    Link,
}

impl Line {
    pub fn read(bytes: &[u8]) -> Reading {
        let repaired = || {
            let replace = |found: &Captures| found.get(1).map_or(found[0].to_owned(), |_| r"\ufffd".to_owned());
            serde_json::from_str(&LONE_SURROGATE.replace_all(&bytes.to_str_lossy(), replace)).ok()
        };
        let is_object = bytes.trim_ascii_start().starts_with(b"{");
        is_object.then(|| {
            serde_json::from_slice(bytes).map(|line| (line, false)).ok().or_else(|| Some((repaired()?, true)))
        })?
    }

    pub fn role(&self) -> Role {
        let is_typed = |attachment: &Value| {
            attachment["isMeta"] != true
                && attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt")
                && attachment["origin"]["kind"].as_str().is_none_or(|origin| origin == "human")
        };
        match self.kind.as_str() {
            "user" if self.is_compact_summary == Some(true) => Role::Summary,
            _ if self.is_meta == Some(true) => Role::Link,
            "user" => Role::User,
            "assistant" => Role::Assistant,
            // What the user sent while the model was working.
            "attachment" if self.attachment["type"] == "queued_command" && is_typed(&self.attachment) => Role::User,
            _ => Role::Link,
        }
    }

    /// A compaction starts a new tree, and names the old one's end.
    pub fn parent(&self) -> Option<&str> {
        self.parent_uuid.as_deref().or(self.logical_parent_uuid.as_deref())
    }

    /// A subagent's or a teammate's.
    pub fn is_aside(&self) -> bool {
        self.is_sidechain == Some(true) || self.team_name.is_some()
    }

    /// A string, or a list of blocks.
    pub fn content(&self) -> &Value {
        if self.kind == "attachment" { &self.attachment["prompt"] } else { &self.message["content"] }
    }

    pub fn has_results(&self) -> bool {
        blocks_of(self.content(), "tool_result").next().is_some()
    }

    /// The user's own words: no command, output or result.
    pub fn prompt(&self) -> Option<String> {
        let text = (self.role() == Role::User).then(|| text_of(self.content()))?;
        (!text.trim().is_empty() && unwrapped(&text).is_none()).then_some(text)
    }
}

pub fn blocks_of<'a>(content: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    content.as_array().into_iter().flatten().filter(move |block| block["type"] == kind)
}

pub fn text_of(content: &Value) -> String {
    let texts = content.as_array().into_iter().flatten().filter_map(|block| match block["type"].as_str()? {
        "text" => block["text"].as_str(),
        "tool_reference" => block["tool_name"].as_str(),
        _ => None,
    });
    content.as_str().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
}

/// A command or its output, as the user saw it. `None` for any other text.
pub fn unwrapped(text: &str) -> Option<String> {
    let tags = COMMANDS.iter().map(|(tag, _)| tag).chain(OUTPUTS).chain(&["command-message"]);
    let opening = text.trim_start().strip_prefix('<')?.split_once('>')?.0;
    let inside = |tag: &str| {
        let (_, rest) = text.split_once(&format!("<{tag}>"))?;
        Some(rest.rsplit_once(&format!("</{tag}>")).map_or(rest, |(inside, _)| inside))
            .filter(|inside| !inside.trim().is_empty())
    };
    tags.into_iter().any(|tag| *tag == opening).then(|| {
        let command: Vec<_> =
            COMMANDS.iter().filter_map(|(tag, sign)| Some(format!("{sign}{}", inside(tag)?.trim()))).collect();
        let outputs = OUTPUTS
            .iter()
            .filter_map(|tag| inside(tag).map(without_colours))
            .map(|output| text::fenced("text", &output));
        Some(command.join(" "))
            .into_iter()
            .filter(|command| !command.is_empty())
            .chain(outputs)
            .collect::<Vec<_>>()
            .join("\n")
    })
}
