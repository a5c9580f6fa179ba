//! The tools. Each says what it would do, and does it only when the gate lets it.

mod artifacts;
mod change_file;
mod list_directory;
mod read_file;
mod run_command;
mod search_codebase;
pub mod update_memory;

use std::sync::{Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use hypex_provider::{ToolCall, ToolSchema};
use hypex_workspace::{PathError, text};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::{Services, Setup};
use crate::guidance::Profile;
use crate::guidance::profile::LOCAL;
use crate::prompt::TurnGuidance;
use crate::session::Session;
use crate::{Editor, EditorError, FileChange, Progress, Proposal, ToolResult};

pub static ALL: &[Tool] = &[
    read_file::TOOL,
    list_directory::TOOL,
    search_codebase::TOOL,
    change_file::WRITE_FILE,
    change_file::EDIT_FILE,
    run_command::TOOL,
    update_memory::TOOL,
    artifacts::CREATE,
    artifacts::UPDATE,
    artifacts::LIST,
];

pub const MAX_COMMAND_TIME: std::time::Duration = std::time::Duration::from_secs(300);

/// What other agents' tools call the parameter that says what a call is about.
const FOREIGN_SUBJECTS: &[&str] =
    &["command", "file_path", "pattern", "path", "url", "query", "subject", "description"];

pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    /// The first one says what a call is about.
    parameters: &'static [Parameter],
    pub risk: Risk,
    offer: Offer,
    pub prepare: for<'a> fn(Value, Context<'a>) -> BoxFuture<'a, Result<Prepared<'a>, ToolError>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Risk {
    Reads,
    Changes,
    /// "Always" needs a confirmation.
    High,
}

/// When the model is told of a tool.
#[derive(Clone, Copy, PartialEq)]
enum Offer {
    Always,
    /// Not under the Local profile, which is for small contexts.
    WithRoom,
}

struct Parameter {
    name: &'static str,
    json_type: &'static str,
    description: &'static str,
    required: bool,
}

pub struct Prepared<'a> {
    pub proposal: Proposal,
    /// Does nothing until it is awaited.
    pub apply: BoxFuture<'a, Result<Applied, ToolError>>,
}

pub struct Applied {
    pub result: ToolResult,
    /// Exactly what a file tool wrote.
    pub written: Option<FileChange>,
}

impl<'a> Prepared<'a> {
    /// For a tool that has only a result to give.
    fn new(proposal: Proposal, work: impl Future<Output = Result<ToolResult, ToolError>> + Send + 'a) -> Self {
        Self { proposal, apply: Box::pin(async { Ok(Applied { result: work.await?, written: None }) }) }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub services: &'a Services,
    pub setup: &'a Setup,
    pub stop: &'a CancellationToken,
    pub session: &'a Session,
    pub guidance: &'a Mutex<TurnGuidance>,
    pub call_id: &'a str,
}

/// For the model to read and act on. It never ends the turn.
#[derive(Debug)]
pub struct ToolError(pub String);

pub fn schemas_for(profile: &Profile) -> Vec<ToolSchema> {
    ALL.iter().filter(|tool| tool.offer == Offer::Always || profile.id != LOCAL).map(Tool::schema).collect()
}

pub fn named(name: &str) -> Option<&'static Tool> {
    ALL.iter().find(|tool| tool.name == name)
}

pub fn list_of_names() -> String {
    ALL.iter().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
}

/// The path, pattern or command that a call is about.
pub fn subject_of(call: &ToolCall) -> Option<String> {
    let arguments = call.parse_arguments().ok()?;
    let subject = match named(&call.name) {
        Some(tool) => arguments.get(tool.parameters.first()?.name),
        None => FOREIGN_SUBJECTS.iter().find_map(|name| arguments.get(*name)),
    };
    subject?.as_str().map(str::to_owned)
}

impl Tool {
    pub fn modifies(&self) -> bool {
        self.risk != Risk::Reads
    }

    fn schema(&self) -> ToolSchema {
        let property = |each: &Parameter| match each.description {
            "" => (each.name, json!({ "type": each.json_type })),
            description => (each.name, json!({ "type": each.json_type, "description": description })),
        };
        let properties: Value = self.parameters.iter().map(property).collect();
        let required: Value = self.parameters.iter().filter(|each| each.required).map(|each| each.name).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        ToolSchema { name: self.name, description: self.description, parameters }
    }
}

const fn required(name: &'static str, json_type: &'static str, description: &'static str) -> Parameter {
    Parameter { name, json_type, description, required: true }
}

const fn optional(name: &'static str, json_type: &'static str, description: &'static str) -> Parameter {
    Parameter { name, json_type, description, required: false }
}

const PATH: Parameter = required("path", "string", "Relative to the workspace");

fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Result<Arguments, ToolError> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| ToolError(format!("Bad arguments: {}.", text::shorten(&error.to_string(), 300))))
}

impl<'a> Context<'a> {
    fn editor(self) -> &'a dyn Editor {
        &*self.services.editor
    }

    pub fn guidance(self) -> MutexGuard<'a, TurnGuidance> {
        self.guidance.lock().expect("nothing panics while holding the guidance")
    }

    pub fn report(self, progress: Progress) {
        self.session.controls.report(self.call_id, progress);
    }
}

impl From<PathError> for ToolError {
    fn from(error: PathError) -> Self {
        Self(error.to_string())
    }
}

impl From<EditorError> for ToolError {
    fn from(error: EditorError) -> Self {
        Self(error.0)
    }
}
