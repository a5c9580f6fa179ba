//! A steering rule, in Hypex's own format or another tool's.

use super::Fault;
use super::document::Document;
use super::globs::Globs;

const GLOB_KEYS: &[&str] = &["glob", "globs", "paths", "applyto", "filematchpattern"];

/// Formats differ only in what a rule without patterns means.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// It is a mistake.
    Hypex,
    /// Claude Code and Kiro: it always applies.
    AlwaysByDefault,
    /// Cursor and Copilot: it applies on request.
    OnRequestByDefault,
    /// AGENTS.md and its kin have no frontmatter, and cover their folder.
    Plain,
}

pub struct Rule {
    /// Its file, relative to the workspace.
    pub source: String,
    pub description: String,
    pub priority: f64,
    pub trigger: Trigger,
    pub body: String,
}

pub enum Trigger {
    Always,
    Globs(Globs),
    /// Ends in a slash.
    Folder(String),
    /// The model reads it if its description fits, or the user mentions its file.
    OnRequest,
}

impl Rule {
    pub fn parse(source: &str, text: &str, dialect: Dialect) -> Result<Self, Fault> {
        let document = match dialect {
            Dialect::Plain => Document { fields: Vec::new(), body: text.trim().into() },
            _ => Document::parse(text)?,
        };
        let priority = document.get(&["priority"]).map_or(Ok(0.0), |field| match field.text().parse::<f64>() {
            Ok(number) if number.is_finite() => Ok(number),
            // Other tools ignore this key, and people fill it with words there.
            _ if dialect != Dialect::Hypex => Ok(0.0),
            _ => Err(Fault::at(field.line, "priority has to be a number.")),
        });
        let (priority, trigger) = (priority?, trigger_of(source, &document, dialect)?);
        if document.body.is_empty() {
            return Err(Fault::at(1, "The rule has no text."));
        }
        Ok(Self {
            source: source.into(),
            description: document.text(&["description"]),
            priority,
            trigger,
            body: document.body,
        })
    }

    pub fn key(&self) -> String {
        format!("rule:{}", self.source)
    }

    /// For a chip.
    pub fn short_name(&self) -> &str {
        match self.trigger {
            Trigger::Folder(_) => &self.source,
            _ => self.source.rsplit('/').next().and_then(|name| name.split('.').next()).unwrap_or(&self.source),
        }
    }

    pub fn covers(&self, path: &str) -> bool {
        match &self.trigger {
            Trigger::Globs(globs) => globs.matches(path),
            Trigger::Folder(folder) => path.starts_with(folder),
            Trigger::Always | Trigger::OnRequest => false,
        }
    }

    pub fn scope(&self) -> String {
        match &self.trigger {
            Trigger::Always => "every file".into(),
            Trigger::Globs(globs) => globs.written.join(", "),
            Trigger::Folder(folder) => folder.clone(),
            Trigger::OnRequest => "on request".into(),
        }
    }

    /// As the model gets it.
    pub fn section(&self) -> String {
        format!("### {} ({})\n\n{}", self.source, self.scope(), self.body)
    }
}

/// Spaces separate patterns only where each word is one, as in `*.ts *.tsx`. Elsewhere they are part of a name.
fn patterns_in(value: &str) -> Vec<String> {
    let bare = |word: &str| word.trim_matches(['"', '\'', '`']).to_owned();
    let is_pattern = |word: &str| word.contains("*.") && word.contains('{') == word.contains('}');
    if value.split_whitespace().all(is_pattern) {
        value.split_whitespace().map(bare).collect()
    } else {
        vec![bare(value)]
    }
}

fn trigger_of(source: &str, document: &Document, dialect: Dialect) -> Result<Trigger, Fault> {
    let globs = document.fields.iter().filter(|field| GLOB_KEYS.contains(&field.key.as_str()));
    let values = globs.flat_map(|field| field.list()).filter(|value| !matches!(value.as_str(), "null" | "~"));
    let patterns: Vec<_> = values.flat_map(|value| patterns_in(&value)).collect();
    let line_of = |keys| document.get(keys).map_or(1, |field| field.line);
    let inclusion = document.text(&["inclusion"]).to_lowercase().replace(['_', '-'], "");
    match (inclusion.as_str(), dialect) {
        _ if document.flag(&["alwaysapply"])? => Ok(Trigger::Always),
        ("always", _) => Ok(Trigger::Always),
        ("manual" | "auto", _) => Ok(Trigger::OnRequest),
        ("" | "filematch", _) if !patterns.is_empty() => {
            Globs::new(patterns).map(Trigger::Globs).map_err(|message| Fault::at(line_of(GLOB_KEYS), message))
        }
        ("", Dialect::Plain) => Ok(match source.rsplit_once('/') {
            Some((folder, _)) if !matches!(folder, ".claude" | ".github") => Trigger::Folder(format!("{folder}/")),
            _ => Trigger::Always,
        }),
        ("", Dialect::AlwaysByDefault) => Ok(Trigger::Always),
        ("", Dialect::OnRequestByDefault) => Ok(Trigger::OnRequest),
        ("", Dialect::Hypex) => {
            let is_known =
                |key: &str| GLOB_KEYS.contains(&key) || ["alwaysapply", "priority", "description"].contains(&key);
            let stray = document.fields.iter().find(|field| !is_known(&field.key));
            let hint = stray.map(|field| format!(" The key {} means nothing here.", field.key)).unwrap_or_default();
            Err(Fault::at(
                stray.map_or(1, |field| field.line),
                format!("The rule can never fire. Give it a glob, or alwaysApply: true.{hint}"),
            ))
        }
        ("filematch", _) => {
            Err(Fault::at(line_of(&["inclusion"]), "The rule can never fire. Give it a fileMatchPattern."))
        }
        _ => Err(Fault::at(line_of(&["inclusion"]), "inclusion has to be always, fileMatch, manual or auto.")),
    }
}
