//! A profile: who the agent is.

use std::sync::OnceLock;

use regex::bytes::{Regex, RegexBuilder};

use super::Fault;
use super::document::Document;

pub const DEFAULT: &str = "default";
pub const LOCAL: &str = "local";
pub const AUTO: &str = "auto";

macro_rules! built_in {
    ($($id:literal),+) => { &[$(($id, include_str!(concat!("profiles/", $id, ".md")))),+] };
}

/// Where triggers tie, the earlier one wins. So a field comes before a kind of task.
pub const BUILT_IN: &[(&str, &str)] = built_in![
    "default",
    "local",
    "free-tier",
    "kernel-mode",
    "security-research",
    "game-research",
    "tester",
    "refactor",
    "explainer",
    "architect",
    "research",
    "systems",
    "debugger"
];

pub struct Profile {
    pub id: String,
    pub name: String,
    pub description: String,
    /// Its file. `None` for a built-in one.
    pub source: Option<String>,
    /// Goes without the shared working rules and the active editor's text.
    pub is_frugal: bool,
    pub body: String,
    pub triggers: Vec<String>,
    /// Only "auto" needs these.
    compiled: OnceLock<Vec<Regex>>,
}

impl Profile {
    pub fn parse(id: &str, source: Option<&str>, text: &str) -> Result<Self, Fault> {
        let document = Document::parse(text)?;
        let id = super::slug(id);
        if document.body.is_empty() || id == AUTO {
            return Err(Fault::at(
                1,
                "A profile needs a prompt after its frontmatter, and a file name other than auto.",
            ));
        }
        let field = document.get(&["triggers", "trigger", "autotrigger"]);
        let triggers = field.map(|field| field.patterns()).unwrap_or_default();
        for pattern in triggers.iter().filter(|_| source.is_some()) {
            let cause =
                |error: regex::Error| error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            let message = |error| format!("The trigger {pattern} is no regular expression: {}.", cause(error));
            compile(pattern).map_err(|error| Fault::at(field.map_or(1, |field| field.line), message(error)))?;
        }
        Ok(Self {
            name: document.get(&["name"]).map_or(id.clone(), |field| field.text()),
            id,
            description: document.text(&["description"]),
            source: source.map(Into::into),
            is_frugal: document.flag(&["frugal"])?,
            body: document.body,
            triggers,
            compiled: OnceLock::new(),
        })
    }

    /// What its triggers match in the text.
    pub fn cues_in(&self, text: &str) -> Vec<String> {
        let compiled =
            self.compiled.get_or_init(|| self.triggers.iter().filter_map(|pattern| compile(pattern).ok()).collect());
        let found = compiled.iter().flat_map(|trigger| trigger.find_iter(text.as_bytes()));
        let mut cues: Vec<_> = found.map(|cue| String::from_utf8_lossy(cue.as_bytes()).to_lowercase()).collect();
        cues.sort();
        cues.dedup();
        cues
    }
}

fn compile(pattern: &str) -> Result<Regex, regex::Error> {
    RegexBuilder::new(pattern).case_insensitive(true).unicode(false).size_limit(1 << 20).build()
}
