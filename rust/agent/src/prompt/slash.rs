//! The slash commands: their table, and what a message that starts with one means.

use std::sync::Arc;

use crate::guidance::{Catalog, SavedPrompt};

pub struct SlashCommand {
    pub name: &'static str,
    /// In angle brackets where it is required.
    pub argument: &'static str,
    pub description: &'static str,
    pub action: Action,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    /// Sends the instruction with that material.
    Ask(Material, &'static str),
    Run,
    Help,
    Clear,
    Compact,
    Save,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Material {
    /// And no tool may be called.
    Nothing,
    /// Only what follows the command.
    Words,
    /// The range that came with the message, else the whole active file.
    ActiveFile,
    Diagnostics,
    Selection,
    /// The selection, which the answer then replaces.
    LinesToRewrite,
    Diff,
}

const fn command(
    name: &'static str,
    argument: &'static str,
    description: &'static str,
    action: Action,
) -> SlashCommand {
    SlashCommand { name, argument, description, action }
}

pub const COMMANDS: &[SlashCommand] = &[
    command(
        "artifact",
        "<description>",
        "Build a page, picture, component or diagram",
        Action::Ask(Material::Words, ARTIFACT),
    ),
    command("plan", "<goal>", "Propose a plan, with no tool calls", Action::Ask(Material::Nothing, PLAN)),
    command("help", "", "List commands, mentions and tools", Action::Help),
    command("explain", "", "Describe the active file", Action::Ask(Material::ActiveFile, EXPLAIN)),
    command("tests", "", "Write tests for the active file", Action::Ask(Material::ActiveFile, TESTS)),
    command("commit", "", "Draft a commit message from the diff", Action::Ask(Material::Diff, COMMIT)),
    command("fix", "", "Fix the active file's diagnostics", Action::Ask(Material::Diagnostics, FIX)),
    command("refactor", "<instruction>", "Refactor the selection", Action::Ask(Material::Selection, REFACTOR)),
    command("edit", "<instruction>", "Rewrite the selection in place", Action::Ask(Material::LinesToRewrite, EDIT)),
    command("docs", "", "Add or update the active file's doc comments", Action::Ask(Material::ActiveFile, DOCS)),
    command("review", "", "Review the active file for bugs and style", Action::Ask(Material::ActiveFile, REVIEW)),
    command("clear", "", "Archive this chat and start another", Action::Clear),
    command("compact", "[what to keep]", "Summarise the chat, to free the context", Action::Compact),
    command("save", "<name> [prompt]", "Save a prompt, or your last one, as a command", Action::Save),
    command("run", "<command>", "Run a shell command through the agent", Action::Run),
];

const ARTIFACT: &str = "Build what is described below with one artifact_create call, complete and polished, then say in a sentence what \
    you made. Choose the kind: html for a page, with its CSS and scripts inline; svg for a picture; mermaid for a diagram; jsx or tsx \
    for a React component, as the default export. There is no network: no CDN, web font or remote image. React can use Tailwind's \
    classes and import lucide-react and recharts, and nothing else. Send the source as it is, without entity-encoding it.";
const PLAN: &str = "Propose a plan for the goal below. Call no tool: work from what you have, and name what you would have to check. \
    Give numbered steps, each with the files that it touches and how to verify it, then the risks and open questions.";
const EXPLAIN: &str =
    "Explain the attached code: what it is for, how its parts work together, and anything surprising. Change nothing.";
const TESTS: &str = "Write tests for the attached code, with this project's framework and layout. Cover the ordinary case, \
    boundaries and errors, then run them.";
const COMMIT: &str = "Draft a commit message for the attached diff: an imperative subject of at most 72 characters, then, if it \
    helps, a body that says why. Give only the message, in a code block. Do not commit.";
const FIX: &str =
    "Fix the attached diagnostics at their cause, errors first. Do not silence one, and say so if one is mistaken.";
const REFACTOR: &str = "Refactor the attached selection in its file as the instruction below says. Keep its behaviour, and update its callers.";
const EDIT: &str = "Rewrite the attached selection as the instruction below says. Answer with only its replacement, whole and with \
    its indentation, in one code block: Hypex puts that in place of those lines. Read files if you must, but change none yourself.";
const DOCS: &str = "Add or update the doc comments of the attached code's public items, in its language's convention. Say what a \
    caller needs to know and the signature does not. Change no code.";
const REVIEW: &str = "Review the attached code for bugs first and style second. Give each finding, worst first, with its path:line, \
    when it goes wrong, and the fix. Change nothing.";

pub enum Meaning<'a> {
    Message,
    BuiltIn(&'static SlashCommand, &'a str),
    Saved(Arc<SavedPrompt>, &'a str),
    Skill(String, &'a str),
}

/// The command's name and what follows it. A path such as `/usr/bin` is no command.
fn split(message: &str) -> Option<(String, &str)> {
    let rest = message.trim().strip_prefix('/')?;
    let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
    let is_name = !name.is_empty() && name.chars().all(|char| char.is_alphanumeric() || "_-".contains(char));
    is_name.then(|| (name.to_lowercase(), arguments.trim()))
}

pub fn built_in(message: &str) -> Option<(&'static SlashCommand, &str)> {
    let (name, arguments) = split(message)?;
    Some((COMMANDS.iter().find(|command| command.name == name)?, arguments))
}

pub fn is_rewrite(message: &str) -> bool {
    built_in(message).is_some_and(|(command, _)| matches!(command.action, Action::Ask(Material::LinesToRewrite, _)))
}

pub fn meaning_of<'a>(message: &'a str, catalog: &Catalog) -> Result<Meaning<'a>, String> {
    let Some((name, arguments)) = split(message) else { return Ok(Meaning::Message) };
    match (built_in(message), catalog.prompts.iter().find(|prompt| prompt.name == name), catalog.skill(&name)) {
        (Some((command, "")), ..) if command.argument.starts_with('<') => {
            Err(format!("Write /{name} {}.", command.argument))
        }
        (Some((command, _)), ..) => Ok(Meaning::BuiltIn(command, arguments)),
        (_, Some(prompt), _) => Ok(Meaning::Saved(prompt.clone(), arguments)),
        (_, _, Some(_)) => Ok(Meaning::Skill(name, arguments)),
        _ => Err(format!("There is no command /{name}. /help lists them. To send it as text, put a word before it.")),
    }
}

/// `$ARGUMENTS` is all of them and `$1` to `$9` each word. Without either, they follow the prompt.
pub fn fill(prompt: &str, arguments: &str) -> String {
    let mut parts = prompt.split('$');
    let (mut filled, mut has_place) = (parts.next().unwrap_or_default().to_owned(), false);
    for part in parts {
        let digits = part.len() - part.trim_start_matches(|char: char| char.is_ascii_digit()).len();
        let word = part[..digits]
            .parse::<usize>()
            .ok()
            .filter(|_| digits == 1)
            .and_then(|number| arguments.split_whitespace().nth(number.checked_sub(1)?));
        let place =
            part.strip_prefix("ARGUMENTS").map(|rest| [arguments, rest]).or(word.map(|word| [word, &part[digits..]]));
        has_place |= place.is_some();
        filled.extend(place.unwrap_or(["$", part]));
    }
    if has_place || arguments.is_empty() { filled } else { format!("{filled}\n\n{arguments}") }
}
