//! The tools. Each says what it would do, and does it only when the gate lets it.

mod artifacts;
mod change_file;
mod desktop;
mod language;
mod list_directory;
mod mcp;
mod read_file;
mod read_sqlite;
mod run_command;
mod search_codebase;
pub mod update_memory;
mod web;

use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::future::BoxFuture;
use hypex_provider::{ToolCall, ToolSchema};
use hypex_workspace::{PathError, text};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use crate::agent::{Services, Setup};
use crate::guidance::Profile;
use crate::guidance::profile::LOCAL;
use crate::mcp::{Mcp, McpTool};
use crate::prompt::TurnGuidance;
use crate::session::Session;
use crate::settings::Settings;
use crate::{Editor, EditorError, FileChange, Progress, Proposal, ToolResult, ToolStatus};
pub use change_file::{loggable_patch, prepare_overwrite, report as report_change};

pub static ALL: &[Tool] = &[
    read_file::TOOL,
    list_directory::TOOL,
    search_codebase::TOOL,
    change_file::WRITE_FILE,
    change_file::EDIT_FILE,
    run_command::TOOL,
    update_memory::TOOL,
    language::DIAGNOSTICS,
    language::DEFINITION,
    language::REFERENCES,
    read_sqlite::TOOL,
    web::SEARCH,
    web::FETCH,
    artifacts::CREATE,
    artifacts::UPDATE,
    artifacts::LIST,
    desktop::SCREENSHOT,
    desktop::CLICK,
    desktop::TYPE,
    desktop::KEY,
    desktop::SCROLL,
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
    prepare: Prepare,
}

type Prepare = for<'a> fn(Value, Context<'a>) -> BoxFuture<'a, Result<Prepared<'a>, ToolError>>;

/// Whatever a call can name.
pub enum Callee {
    BuiltIn(&'static Tool),
    Mcp(Arc<McpTool>),
}

/// All that the policy knows of a tool.
#[derive(Clone, Copy)]
pub struct Identity<'a> {
    pub name: &'a str,
    pub risk: Risk,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Risk {
    Reads,
    /// It changes nothing here, but tells a third party something.
    Sends,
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
    WithDesktop,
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

    /// For work that changes nothing, and so can be dropped at any point.
    fn stoppable(
        proposal: Proposal,
        context: Context<'a>,
        work: impl Future<Output = Result<ToolResult, ToolError>> + Send + 'a,
    ) -> Self {
        let stopped = || Ok(ToolResult::new(ToolStatus::Cancelled, "stopped", "The user stopped it."));
        Self::new(proposal, async move { context.stop.run_until_cancelled(work).await.unwrap_or_else(stopped) })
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

pub fn schemas_for(profile: &Profile, settings: &Settings, mcp: &Mcp) -> Vec<ToolSchema> {
    let own =
        ALL.iter().filter(|tool| tool.is_enabled(settings) && (tool.offer != Offer::WithRoom || profile.id != LOCAL));
    own.map(Tool::schema).chain(mcp.tools().iter().map(|tool| tool.schema.clone())).collect()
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

impl Callee {
    pub fn named(name: &str, context: Context<'_>) -> Result<Self, ToolError> {
        let from_server =
            || context.services.mcp.tools().into_iter().find(|tool| tool.schema.name == name).map(Self::Mcp);
        match named(name) {
            Some(tool) if tool.is_enabled(&context.setup.settings) => Ok(Self::BuiltIn(tool)),
            Some(_) => Err(ToolError("The desktop tools are off. The user can set the option desktop.".into())),
            None => from_server().ok_or_else(|| {
                let names: Vec<_> = context.guidance().tools.iter().map(|tool| tool.name.clone()).collect();
                ToolError(format!("There is no tool {name:?}. The tools are {}.", names.join(", ")))
            }),
        }
    }

    pub fn risk(&self) -> Risk {
        match self {
            Self::BuiltIn(tool) => tool.risk,
            Self::Mcp(_) => Risk::Changes,
        }
    }

    pub async fn prepare(self, arguments: Map<String, Value>, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
        match self {
            Self::BuiltIn(tool) => (tool.prepare)(arguments.into(), context).await,
            Self::Mcp(tool) => Ok(mcp::prepare(tool, arguments, context)),
        }
    }
}

impl Risk {
    pub fn modifies(self) -> bool {
        matches!(self, Self::Changes | Self::High)
    }
}

impl Tool {
    pub fn is_enabled(&self, settings: &Settings) -> bool {
        self.offer != Offer::WithDesktop || settings.desktop
    }

    fn schema(&self) -> ToolSchema {
        let property = |each: &Parameter| match each.description {
            "" => (each.name, json!({ "type": each.json_type })),
            description => (each.name, json!({ "type": each.json_type, "description": description })),
        };
        let properties: Value = self.parameters.iter().map(property).collect();
        let required: Value = self.parameters.iter().filter(|each| each.required).map(|each| each.name).collect();
        let parameters = json!({ "type": "object", "properties": properties, "required": required });
        ToolSchema { name: self.name.into(), description: self.description.into(), parameters }
    }
}

const fn required(name: &'static str, json_type: &'static str, description: &'static str) -> Parameter {
    Parameter { name, json_type, description, required: true }
}

const fn optional(name: &'static str, json_type: &'static str, description: &'static str) -> Parameter {
    Parameter { name, json_type, description, required: false }
}

const PATH: Parameter = required("path", "string", "");

fn parse<Arguments: DeserializeOwned>(arguments: Value) -> Result<Arguments, ToolError> {
    serde_path_to_error::deserialize(arguments)
        .map_err(|error| ToolError(format!("Bad arguments: {}.", text::shorten(&error.to_string(), 300))))
}

impl<'a> Context<'a> {
    pub fn editor(self) -> &'a dyn Editor {
        &*self.services.editor
    }

    pub fn guidance(self) -> MutexGuard<'a, TurnGuidance> {
        self.guidance.lock().expect("nothing panics while holding the guidance")
    }

    pub fn report(self, progress: Progress) {
        self.session.controls.report(self.call_id, progress);
    }
}

impl From<String> for ToolError {
    fn from(sentence: String) -> Self {
        Self(sentence)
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
