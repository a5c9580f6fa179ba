//! A prompt's inputs.

use bstr::ByteSlice;
use hypex_provider::Image;
use hypex_workspace::{Access, Workspace, text};

use crate::Excerpt;
use crate::guidance::{Choice, Profile, Rule, Skill, Subject};
use crate::session::record::Seen;
use crate::settings::{PromptUpdates, RunMode};

pub struct Snapshot {
    pub typed: String,
    /// What a slash command stands for.
    pub expansion: Option<String>,
    pub root: String,
    pub mode: RunMode,
    pub is_for_agent: bool,
    pub updates: PromptUpdates,
    pub profile: Choice<Profile>,
    /// The files by which rules were chosen.
    pub subjects: Vec<Subject>,
    pub rules: Vec<Choice<Rule>>,
    pub skills: Vec<Choice<Skill>>,
    pub memory: Option<String>,
    pub pins: Vec<Attachment>,
    pub active: Option<Active>,
    pub attachments: Vec<Attachment>,
    /// What was asked for and is not there, for the user and the model alike.
    pub notices: Vec<String>,
}

pub struct Active {
    pub cursor_line: usize,
    pub line_count: usize,
    pub passage: Passage,
}

pub struct Attachment {
    pub heading: String,
    pub chip: String,
    pub body: String,
    /// The file that it is from, for steering.
    pub path: Option<String>,
    pub seen: Option<Seen>,
    pub image: Option<Image>,
}

/// Lines of a file, counted from 1.
pub struct Passage {
    pub name: String,
    pub first_line: usize,
    pub last_line: usize,
    pub text: String,
    /// Set where this is all of the file.
    pub seen: Option<Seen>,
    /// How many lines were wanted beyond `last_line`.
    pub lines_cut: usize,
}

impl Attachment {
    pub fn plain(heading: &str, chip: &str, body: String) -> Self {
        Self { heading: heading.into(), chip: chip.into(), body, path: None, seen: None, image: None }
    }

    pub fn of(heading: &str, chip: String, passage: Passage) -> Self {
        Self {
            heading: heading.into(),
            chip,
            body: passage.quote(),
            path: Some(passage.name),
            seen: passage.seen,
            image: None,
        }
    }
}

impl Passage {
    /// Those of the lines `first..=last` that fit.
    pub fn of(name: &str, bytes: &[u8], first: usize, last: usize, max_bytes: usize) -> Self {
        let wanted = text::without_bom(bytes).lines().take(last).skip(first - 1);
        let (mut lines, mut used) = (Vec::new(), 0);
        for line in wanted.clone() {
            used += line.len() + 1;
            if used > max_bytes && !lines.is_empty() {
                break;
            }
            lines.push(text::shorten(&line.to_str_lossy(), max_bytes));
        }
        let is_whole = first == 1 && used <= max_bytes && lines.len() == text::without_bom(bytes).lines().count();
        Self {
            name: name.into(),
            first_line: first,
            last_line: first + lines.len().max(1) - 1,
            seen: is_whole.then(|| Seen { path: name.into(), fingerprint: text::fingerprint(bytes) }),
            lines_cut: wanted.count() - lines.len(),
            text: lines.join("\n"),
        }
    }

    /// Fails with the reason where the path policy keeps it from the model.
    pub fn from_editor(excerpt: &Excerpt, workspace: &Workspace, max_bytes: usize) -> Result<Self, String> {
        let name = match &excerpt.path {
            Some(path) => shareable(workspace, &path.to_path_lossy())?.shown,
            None => "unnamed buffer".into(),
        };
        check_text(&name, &excerpt.text)?;
        let text = text::shorten(&excerpt.text.to_str_lossy(), max_bytes);
        Ok(Self { name, first_line: excerpt.first_line, last_line: excerpt.last_line, text, seen: None, lines_cut: 0 })
    }

    pub fn place(&self) -> String {
        format!("{}:{}-{}", self.name, self.first_line, self.last_line)
    }

    pub fn quote(&self) -> String {
        let Self { name, first_line, last_line, lines_cut, .. } = self;
        let cut = if *lines_cut > 0 { format!(" ({lines_cut} more lines did not fit)") } else { String::new() };
        format!("{name}, lines {first_line}-{last_line}{cut}:\n{}", text::fenced("", &self.text))
    }
}

/// The path policy for everything that reaches the model without a card.
pub fn shareable(workspace: &Workspace, path: &std::path::Path) -> Result<hypex_workspace::WorkspacePath, String> {
    match workspace.resolve(path, Access::Read).map_err(|error| error.to_string())? {
        file if file.secret => Err(format!("{} holds secrets. Paste what you want to share.", file.shown)),
        file => Ok(file),
    }
}

pub fn check_text(name: &str, bytes: &[u8]) -> Result<(), String> {
    if hypex_workspace::shows_private_key(bytes) {
        return Err(format!("{name} holds a private key."));
    }
    if text::is_binary(bytes) { Err(format!("{name} is binary.")) } else { Ok(()) }
}
