//! Turns what an agent reports into the session's records.

use hypex_workspace::diff::Patch;
use hypex_workspace::{Access, PathError, text};
use serde_json::{Value, json};

use super::Exchange;
use crate::acp::items;
use crate::desk::Desk;
use crate::tools::{self, Risk};
use crate::{Record, RunMode, ToolResult, ToolStatus};

const MAX_RESULT_BYTES: usize = 64_000;

/// A call of the agent's own that has not ended, with the latest value of each field.
#[derive(Clone, Default)]
pub struct Call {
    pub fields: Value,
    pub was_asked: bool,
    pub refusal: Option<ToolResult>,
}

impl Call {
    pub fn kind(&self) -> &str {
        const KINDS: [&str; 9] =
            ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];
        self.fields["kind"].as_str().filter(|kind| KINDS.contains(kind)).unwrap_or("other")
    }

    pub fn risk(&self) -> Risk {
        match self.kind() {
            _ if self.changes_files() => Risk::High,
            "read" | "search" | "think" => Risk::Reads,
            "fetch" => Risk::Sends,
            _ => Risk::High,
        }
    }

    fn changes_files(&self) -> bool {
        ["edit", "delete", "move"].contains(&self.kind()) || self.diffs().next().is_some()
    }

    pub fn title(&self) -> String {
        text::shorten(&text::on_one_line(self.fields["title"].as_str().unwrap_or(self.kind())), 160)
    }

    pub fn command(&self) -> Option<&str> {
        self.fields["rawInput"]["command"].as_str().filter(|_| self.kind() == "execute")
    }

    /// Where its command runs, if it says so. Each agent has its own word for that.
    pub fn folder(&self) -> Option<&str> {
        let named = ["cwd", "workdir", "dir_path", "directory"].map(|name| self.fields["rawInput"][name].as_str());
        self.command().and(named.into_iter().flatten().next())
    }

    /// Path, old text and new text.
    pub fn diffs(&self) -> impl Iterator<Item = (&str, Option<&str>, &str)> {
        items(&self.fields["content"])
            .filter_map(|part| Some((part["path"].as_str()?, part["oldText"].as_str(), part["newText"].as_str()?)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        let places = items(&self.fields["locations"]).filter_map(|place| place["path"].as_str());
        self.diffs().map(|(path, ..)| path).chain(places)
    }

    pub fn patches(&self) -> impl Iterator<Item = (&str, Patch)> {
        self.diffs().map(|(path, old, new)| (path, Patch::between(old.unwrap_or_default().as_bytes(), new.as_bytes())))
    }
}

impl Exchange<'_> {
    pub(super) async fn follow(&mut self, update: Value) {
        let session = &self.turn.desk.session;
        let said = update["content"]["text"].as_str().filter(|text| !text.is_empty()).map(String::from);
        match (update["sessionUpdate"].as_str().unwrap_or_default(), said) {
            ("agent_message_chunk", Some(text)) => {
                session.controls.set_activity("Writing");
                session.record(Record::Text { text });
            }
            ("agent_thought_chunk", Some(text)) => {
                session.controls.set_activity("Thinking");
                session.record(Record::Reasoning { text });
            }
            // It would start a call that never ends.
            ("tool_call_update", _) if self.ended.contains(&update["toolCallId"].to_string()) => {}
            ("tool_call" | "tool_call_update", _) => self.follow_call(&update).await,
            ("plan", _) => self.record_plan(&update["entries"]),
            ("current_mode_update" | "config_option_update", _) => self.turn.desk.show_agent_mode(),
            _ => {}
        }
    }

    /// Lays an update over what is known of its call, and gives that call's place.
    pub(super) fn merge_call(&mut self, update: &Value) -> usize {
        // Some models use an id again.
        self.ended.remove(&update["toolCallId"].to_string());
        let known = self.calls.iter().position(|call| call.fields["toolCallId"] == update["toolCallId"]);
        let place = known.unwrap_or(self.calls.len());
        self.calls.extend(known.is_none().then(Call::default));
        for (name, value) in update.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
            self.calls[place].fields[name] = value.clone();
        }
        place
    }

    pub(super) fn end_open_calls(&mut self) {
        std::mem::take(&mut self.calls).into_iter().for_each(|call| self.record_call(call, ToolStatus::Cancelled));
    }

    async fn follow_call(&mut self, update: &Value) {
        let (place, controls) = (self.merge_call(update), &self.turn.desk.session.controls);
        let status = match self.calls[place].fields["status"].as_str() {
            Some("completed") => ToolStatus::Done,
            Some("failed") => ToolStatus::Failed,
            _ => return controls.set_activity(&format!("Running {}", self.calls[place].title())),
        };
        let (call, name, mode) = (self.calls.remove(place), &self.link.program.name, *controls.mode.borrow());
        self.ended.insert(call.fields["toolCallId"].to_string());
        if call.risk().modifies() {
            self.guard.reload_buffers().await;
        }
        let was_unasked = status == ToolStatus::Done && !call.was_asked && !self.files.went_through_hypex(&call);
        let is_notable = was_unasked && (call.changes_files() || call.kind() == "execute");
        let breach = self.breach_of_plan(&call).filter(|_| was_unasked && mode == RunMode::Plan);
        self.record_call(call, status);
        if let Some(breach) = breach {
            self.breach = Some(format!("{name} {breach}"));
        } else if is_notable && mode == RunMode::Approve && !std::mem::replace(&mut self.has_said_unasked, true) {
            self.turn.notice(format!("{name} did that unasked, as its own permission settings allow."));
        }
        controls.set_activity(&format!("Waiting for {name}"));
    }

    /// Other files are no breach: some agents keep their plan in a file of their own.
    fn breach_of_plan(&self, call: &Call) -> Option<&'static str> {
        let Desk { services, setup, .. } = self.turn.desk;
        call.paths().filter(|_| call.changes_files()).find_map(|path| {
            match setup.workspace.resolve(path, Access::Read) {
                Ok(_) => Some("changed a file in Plan mode, so it was stopped. Undo takes that back."),
                Err(PathError::Outside { real, .. }) if services.folders.contain(&real) => {
                    Some("changed Hypex's own files in Plan mode, so it was stopped. Undo does not cover them.")
                }
                Err(_) => None,
            }
        })
    }

    fn record_call(&self, call: Call, status: ToolStatus) {
        let workspace = &self.turn.desk.setup.workspace;
        let path = call.paths().next().map(|path| workspace.show(path.as_ref()));
        // An agent's own tools reach beyond the workspace.
        let everywhere = workspace.with_extra_roots(&["/".into()]).expect("the root of all resolves");
        let is_secret = call.paths().any(|path| everywhere.resolve(path, Access::Read).is_ok_and(|file| file.secret));
        let (name, value) = match (call.command(), path.filter(|_| call.kind() != "search")) {
            (Some(command), _) => ("command", command.into()),
            (_, Some(path)) => ("path", path),
            _ => ("subject", call.title()),
        };
        let said = match is_secret {
            true => vec!["(A file with secrets.)"],
            false => items(&call.fields["content"]).filter_map(|part| part["content"]["text"].as_str()).collect(),
        };
        let patches: Vec<_> = call.patches().map(|(_, patch)| patch).collect();
        let summary = match (status, &patches[..]) {
            (ToolStatus::Done, [patch]) => format!("+{} -{}", patch.added, patch.removed),
            (ToolStatus::Done, _) => "done".into(),
            (ToolStatus::Cancelled, _) => "stopped".into(),
            _ => said.first().map_or("failed".into(), |cause| text::shorten(&text::on_one_line(cause), 200)),
        };
        let patch: String = patches.iter().map(|patch| patch.text.as_str()).collect();
        let result = ToolResult {
            patch: tools::loggable_patch(&patch, is_secret).filter(|patch| !patch.is_empty()),
            line: (name == "path").then(|| call.fields["locations"][0]["line"].as_u64().unwrap_or(1).max(1) as usize),
            ..ToolResult::new(status, summary, text::without_middle(&said.join("\n"), MAX_RESULT_BYTES))
        };
        self.record_step(call.kind(), json!({ name: value }), call.refusal.clone().unwrap_or(result));
    }

    fn record_plan(&self, entries: &Value) {
        let is_done = |entry: &&Value| entry["status"] == "completed";
        let line = |entry| format!("[{}] {}\n", if is_done(&entry) { 'x' } else { ' ' }, words_of(entry));
        let next = items(entries).find(|entry| !is_done(entry)).map_or("finished", words_of);
        let summary = format!("{} of {} done", items(entries).filter(is_done).count(), items(entries).count());
        let result = ToolResult::new(ToolStatus::Done, summary, items(entries).map(line).collect::<String>());
        self.record_step("plan", json!({ "subject": next }), result);
    }

    /// A call and its result go in together, since an agent's calls overlap and a session's do not.
    fn record_step(&self, name: &str, arguments: Value, result: ToolResult) {
        let call_id = self.turn.record_lone_call(name, &arguments).id;
        self.turn.desk.session.record(Record::ToolResult { call_id, result });
    }
}

fn words_of(entry: &Value) -> &str {
    entry["content"].as_str().unwrap_or_default()
}
