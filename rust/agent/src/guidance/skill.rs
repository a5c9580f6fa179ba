//! A skill: instructions for one kind of task, and the tools that it confines itself to.

use super::Fault;
use super::document::Document;
use super::keywords::Keywords;
use crate::tools;

pub const BUILT_IN: &[(&str, &str)] = &[
    ("add-tests", include_str!("skills/add-tests.md")),
    ("dockerize", include_str!("skills/dockerize.md")),
    ("upgrade-dependency", include_str!("skills/upgrade-dependency.md")),
];

/// Claude Code's names for our tools.
const ALIASES: &[(&str, &[&str])] = &[
    ("bash", &["run_command"]),
    ("edit", &["edit_file"]),
    ("glob", &["list_directory", "search_codebase"]),
    ("grep", &["search_codebase"]),
    ("ls", &["list_directory"]),
    ("multiedit", &["edit_file"]),
    ("read", &["read_file"]),
    ("webfetch", &["web_fetch"]),
    ("websearch", &["web_search"]),
    ("write", &["write_file"]),
];

pub struct Skill {
    /// Also its slash command.
    pub name: String,
    /// Its file. `None` for a built-in one.
    pub source: Option<String>,
    pub description: String,
    /// `None` where only its slash command brings it in.
    pub keywords: Option<Keywords>,
    pub allowed_tools: Option<Vec<Allowance>>,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Allowance {
    /// A tool's name, or `mcp__server` for all of a server's.
    pub tool: String,
    /// How a command has to start.
    pub prefix: Option<String>,
}

impl Allowance {
    pub fn covers(&self, tool: &str) -> bool {
        let tool = tool.to_lowercase();
        tool == self.tool
            || tool
                .strip_prefix(&self.tool)
                .is_some_and(|rest| rest.starts_with("__") && self.tool.starts_with("mcp__"))
    }
}

impl Skill {
    pub fn parse(folder_name: &str, source: Option<&str>, text: &str) -> Result<Self, Fault> {
        let document = Document::parse(text)?;
        let name = super::slug(&document.get(&["name"]).map_or(folder_name.into(), |field| field.text()));
        let (description, when_to_use) = (document.text(&["description"]), document.get(&["whentouse"]));
        if document.body.is_empty() || name.is_empty() {
            return Err(Fault::at(1, "A skill needs a name, and instructions after its frontmatter."));
        }
        let phrases = when_to_use.map(|field| field.list()).unwrap_or_default();
        let is_manual = document.flag(&["disablemodelinvocation"])?;
        let allowed_tools = document
            .get(&["allowedtools"])
            .map(|field| field.list().iter().flat_map(|entry| allowances(entry)).collect());
        let keywords = (!is_manual).then(|| Keywords::new(&name, &phrases, &description));
        Ok(Self { name, source: source.map(Into::into), description, keywords, allowed_tools, body: document.body })
    }

    pub fn section(&self) -> String {
        let folder = self.source.as_ref().and_then(|source| source.rsplit_once('/'));
        let place = folder.map(|(folder, _)| format!(" (its files are in {folder}/)")).unwrap_or_default();
        let limit =
            self.describe_limit().map(|tools| format!("\n\nThis turn can use only: {tools}.")).unwrap_or_default();
        format!("### {}{place}\n\n{}{limit}", self.name, self.body)
    }

    pub fn describe_limit(&self) -> Option<String> {
        let spell = |allowance: &Allowance| match &allowance.prefix {
            Some(prefix) => format!("{} ({prefix} …)", allowance.tool),
            None => allowance.tool.clone(),
        };
        let mut names: Vec<_> = self.allowed_tools.as_ref()?.iter().map(spell).collect();
        names.sort();
        names.dedup();
        Some(if names.is_empty() { "no tools".into() } else { names.join(", ") })
    }
}

/// An entry is names between spaces, each perhaps with a pattern: `Read Bash(git diff:*)`. Others' tools are ignored.
fn allowances(entry: &str) -> Vec<Allowance> {
    let mut found = Vec::new();
    for part in entry.split_inclusive(')') {
        let (names, pattern) = part.split_once('(').unwrap_or((part, ""));
        let prefix = pattern.split(['*', ')']).next().unwrap_or_default().trim_end_matches([':', ' ']);
        let mut names = names.split_whitespace().map(str::to_lowercase).peekable();
        while let Some(name) = names.next() {
            let aliased =
                ALIASES.iter().filter(|(alias, _)| *alias == name).flat_map(|(_, tools)| tools.iter().copied());
            let prefix = Some(prefix.to_owned()).filter(|prefix| !prefix.is_empty() && names.peek().is_none());
            let tools = aliased.chain(tools::named(&name).map(|tool| tool.name));
            let tools = tools.chain(name.starts_with("mcp__").then(|| name.trim_end_matches("__*")));
            found.extend(
                tools.map(|tool| Allowance {
                    tool: tool.into(),
                    prefix: prefix.clone().filter(|_| tool == "run_command"),
                }),
            );
        }
    }
    found
}
