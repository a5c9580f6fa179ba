//! What an agent asks of Hypex: permissions, and files as the buffers have them.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::{Error, UntypedMessage};
use hypex_workspace::{Access, Workspace, edit, text};
use serde_json::{Value, json};

use super::Exchange;
use super::calls::Call;
use crate::acp::items;
use crate::gate::{self, Guard};
use crate::tools::{self, Identity, Prepared, Risk, ToolError};
use crate::{FileChange, Proposal, RunMode, ToolResult, ToolStatus, files};

const INTERNAL_ERROR: i32 = -32603;
const NOT_FOUND: i32 = -32002;

/// A card's diffs for one file: each old text, empty for the whole file, and the new one.
type Edits = Vec<(String, String)>;

#[derive(Default)]
pub struct Files {
    /// What a card has shown and the user allowed, until it is written.
    allowed: Vec<(PathBuf, Edits)>,
    written: HashSet<String>,
}

impl Files {
    pub fn went_through_hypex(&self, call: &Call) -> bool {
        call.paths().any(|path| self.written.contains(path))
    }

    fn allow(&mut self, call: &Call, workspace: &Workspace) {
        let mut by_file = HashMap::<_, Edits>::new();
        for (path, old, new) in call.diffs() {
            if let Ok(file) = workspace.resolve(path, Access::Write) {
                by_file.entry(file.real).or_default().push((old.unwrap_or_default().into(), new.into()));
            }
        }
        self.allowed.extend(by_file);
    }

    /// A card that showed this very change spares the write a second one.
    fn take_allowance(&mut self, FileChange { file, before, after, .. }: &FileChange) -> bool {
        let apply = |bytes: Vec<u8>, (old, new): &(String, String)| match old.is_empty() {
            true => Some(new.clone().into()),
            false => edit::replace(&bytes, old, new, true).ok().map(|replacement| replacement.bytes),
        };
        let showed_it = |(path, edits): &mut (PathBuf, Edits)| {
            let shown = || edits.iter().try_fold(before.clone().unwrap_or_default(), apply);
            *path == file.real && shown().is_some_and(|shown| text::fingerprint(&shown) == text::fingerprint(after))
        };
        self.allowed.extract_if(.., showed_it).next().is_some()
    }
}

impl Exchange<'_> {
    pub(super) async fn answer(&mut self, UntypedMessage { method, params }: UntypedMessage) -> Result<Value, Error> {
        let path = params["path"].as_str().unwrap_or_default();
        let answer = match (method.as_str(), params["content"].as_str()) {
            ("session/request_permission", _) => Ok(Some(self.decide(&params).await)),
            ("fs/read_text_file", _) => self.read(path, params["line"].as_u64(), params["limit"].as_u64()).await,
            ("fs/write_text_file", Some(content)) => self.write(path, content).await.map(|()| Some(json!({}))),
            _ => return Err(Error::method_not_found()),
        };
        answer
            .map_err(|ToolError(message)| Error::new(INTERNAL_ERROR, message))?
            .ok_or(Error::new(NOT_FOUND, "There is no such file."))
    }

    async fn decide(&mut self, request: &Value) -> Value {
        let place = self.merge_call(&request["toolCall"]);
        let call = self.calls[place].clone();
        let (name, proposal) = self.proposal_of(&call);
        let verdict =
            self.permit(Identity { name: &name, risk: call.risk() }, &proposal, self.warning_for(&call)).await;
        // A command's card shows no diff.
        if verdict.is_ok() && call.command().is_none() {
            self.files.allow(&call, &self.turn.desk.setup.workspace);
        }
        // "Always" is Hypex's to remember. Told to the agent, it would stop asking.
        let kind = if verdict.is_ok() { "allow_once" } else { "reject_once" };
        let option = items(&request["options"]).find(|option| option["kind"] == kind);
        (self.calls[place].was_asked, self.calls[place].refusal) = (true, verdict.err().map(|refusal| *refusal));
        match option.filter(|_| !self.turn.stop.is_cancelled()) {
            Some(option) => json!({ "outcome": { "outcome": "selected", "optionId": option["optionId"] } }),
            None => json!({ "outcome": { "outcome": "cancelled" } }),
        }
    }

    /// Edits and commands go by the names of Hypex's own tools, so that the same grants hold.
    fn proposal_of(&self, call: &Call) -> (String, Proposal) {
        let workspace = &self.turn.desk.setup.workspace;
        if let Some(command) = call.command() {
            let (command, folder) = (command.into(), workspace.root().into());
            return ("run_command".into(), Proposal::Run { command, folder, timeout: Duration::ZERO });
        }
        let mut patches: Vec<_> = call.patches().collect();
        if let [(path, old, new)] = call.diffs().collect::<Vec<_>>()[..]
            && let Ok(file) = workspace.resolve(path, Access::Write)
        {
            let (before, after, patch) = (old.map(Vec::from), new.into(), patches.remove(0).1);
            let change = FileChange { file, before, after, patch, saves_buffer: false };
            return ("edit_file".into(), Proposal::Write(Arc::new(change)));
        }
        let (detail, language) = match patches.is_empty() {
            true => (format!("{:#}", json!([call.paths().collect::<Vec<_>>(), call.fields["rawInput"]])), "json"),
            false => (patches.iter().map(|(path, patch)| format!("+++ {path}\n{}", patch.text)).collect(), "diff"),
        };
        (format!("agent_{}", call.kind()), Proposal::Act { title: call.title(), detail, language })
    }

    /// No grant covers what is outside the workspace, secret or steers the agent, nor a command in another folder.
    fn warning_for(&self, call: &Call) -> Option<String> {
        let (desk, modifies) = (self.turn.desk, call.risk().modifies());
        let is_auto = *desk.session.controls.mode.borrow() == RunMode::Auto;
        let is_root =
            |folder: &&str| desk.setup.workspace.resolve(folder, Access::Read).is_ok_and(|it| it.shown == ".");
        if let Some(folder) = call.folder().filter(|folder| !is_auto && !is_root(folder)) {
            return Some(format!("It runs in {}.", desk.setup.workspace.show(folder.as_ref())));
        }
        let access = if modifies && call.command().is_none() { Access::Write } else { Access::Read };
        call.paths().find_map(|path| match desk.setup.workspace.resolve(path, access) {
            Err(error) => Some(format!("Hypex's own tools would refuse this, and undo does not cover it. {error}")),
            Ok(file) if file.secret && !is_auto => Some("This file holds secrets.".into()),
            Ok(file) if gate::steers_agent(&file, self.turn.context("")) && modifies && !is_auto => {
                Some("This file steers the agent.".into())
            }
            Ok(_) => None,
        })
    }

    async fn permit(
        &self,
        tool: Identity<'_>,
        proposal: &Proposal,
        warning: Option<String>,
    ) -> Result<(), Box<ToolResult>> {
        let asking = gate::permit(tool, proposal, warning, self.turn.context(""));
        let ended = || Err(ToolResult::new(ToolStatus::Cancelled, "stopped", "The agent ended.").into());
        self.link.closed.run_until_cancelled(asking).await.unwrap_or_else(ended)
    }

    async fn read(&mut self, path: &str, line: Option<u64>, limit: Option<u64>) -> Result<Option<Value>, ToolError> {
        let context = self.turn.context("");
        let file = context.setup.workspace.resolve(path, Access::Read)?;
        let (tool, proposal) = (Identity { name: "read_file", risk: Risk::Reads }, Proposal::Read(file.clone()));
        self.permit(tool, &proposal, None).await.map_err(|refusal| refusal.content)?;
        let Some(bytes) = files::read_to_send(context.editor(), &file).await?.bytes else { return Ok(None) };
        self.link.known_files().insert(file.real, text::fingerprint(&bytes));
        // What cannot be sent as it is would come back damaged with the next write.
        let whole = str::from_utf8(text::without_bom(&bytes)).map_err(|_| format!("{} is not UTF-8.", file.shown))?;
        let lines = whole.split_inclusive('\n').skip(line.unwrap_or(1).saturating_sub(1) as usize);
        Ok(Some(json!({ "content": lines.take(limit.unwrap_or(u64::MAX) as usize).collect::<String>() })))
    }

    async fn write(&mut self, path: &str, content: &str) -> Result<(), ToolError> {
        let context = self.turn.context("");
        let prepared = tools::prepare_overwrite(path.into(), |_, _| Ok(content.to_owned()), context).await?;
        let Proposal::Write(change) = prepared.proposal.clone() else { unreachable!("it was prepared as a write") };
        // Some agents write the file themselves as well.
        if change.saves_buffer || change.before.as_ref() != Some(&change.after) {
            self.admit_write(&change).await?;
            self.apply_write(prepared, change.saves_buffer).await?;
            self.files.written.insert(path.into());
        }
        self.link.known_files().insert(change.file.real.clone(), text::fingerprint(&change.after));
        Ok(())
    }

    async fn admit_write(&mut self, change: &Arc<FileChange>) -> Result<(), ToolError> {
        let known = self.link.known_files().get(&change.file.real).cloned();
        // A file that is gone has nothing to lose.
        let is_stale = |before: &[u8]| known.map_or(change.saves_buffer, |known| known != text::fingerprint(before));
        if change.before.as_deref().is_some_and(is_stale) {
            return Err(ToolError(format!("{} has changes that you have not read. Read it again.", change.file.shown)));
        }
        if !self.files.take_allowance(change) || *self.turn.desk.session.controls.mode.borrow() == RunMode::Plan {
            let (tool, proposal) = (Identity { name: "write_file", risk: Risk::High }, Proposal::Write(change.clone()));
            self.permit(tool, &proposal, None).await.map_err(|refusal| refusal.content)?;
        }
        Ok(())
    }

    async fn apply_write(&mut self, prepared: Prepared<'_>, saves_buffer: bool) -> Result<(), ToolError> {
        if !saves_buffer {
            return self.guard.as_agents_work(prepared.apply).await.map(drop);
        }
        // In a step of its own, which knows what the user had typed, so that undo gives that back.
        let context = self.turn.context("");
        self.turn.close_step(std::mem::replace(&mut self.guard, Guard::new(context))).await;
        let result = gate::pass_for_user(prepared, context).await;
        self.breach = self.open_step().await.err().or(self.breach.take());
        if result.status == ToolStatus::Done { Ok(()) } else { Err(ToolError(result.content)) }
    }
}
