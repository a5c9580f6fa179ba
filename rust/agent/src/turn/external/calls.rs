//! Turns what an agent reports into the session's records.

use hypex_workspace::diff::Patch;
use hypex_workspace::{Access, text};
use serde_json::{Value, json};

use super::Exchange;
use crate::acp::items;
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
            "read" | "search" | "think" => Risk::Reads,
            "fetch" => Risk::Sends,
            _ => Risk::High,
        }
    }

    pub fn title(&self) -> String {
        text::shorten(&text::on_one_line(self.fields["title"].as_str().unwrap_or(self.kind())), 160)
    }

    pub fn command(&self) -> Option<&str> {
        self.fields["rawInput"]["command"].as_str().filter(|_| self.kind() == "execute")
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
            ("tool_call" | "tool_call_update", _) => self.follow_call(&update).await,
            ("plan", _) => self.record_plan(&update["entries"]),
            ("current_mode_update" | "config_option_update", _) => self.turn.desk.show_agent_mode(),
            _ => {}
        }
    }

    /// Lays an update over what is known of its call, and gives that call's place.
    pub(super) fn merge_call(&mut self, update: &Value) -> usize {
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
        if call.risk().modifies() {
            self.guard.reload_buffers().await;
        }
        let changes_files = ["edit", "delete", "move"].contains(&call.kind());
        let was_unasked = status == ToolStatus::Done && !call.was_asked && !self.files.went_through_hypex(&call);
        let workspace = &self.turn.desk.setup.workspace;
        // Some agents keep their plan in a file of their own.
        let is_here = call.paths().any(|path| workspace.resolve(path, Access::Read).is_ok());
        let is_notable = was_unasked && (changes_files || call.kind() == "execute");
        self.record_call(call, status);
        if was_unasked && changes_files && is_here && mode == RunMode::Plan {
            self.breach = Some(format!("{name} changed a file in Plan mode, so it was stopped. Undo takes that back."));
        } else if is_notable && mode == RunMode::Approve && !std::mem::replace(&mut self.has_said_unasked, true) {
            self.turn.notice(format!("{name} did that unasked, as its own permission settings allow."));
        }
        controls.set_activity(&format!("Waiting for {name}"));
    }

    fn record_call(&self, call: Call, status: ToolStatus) {
        let workspace = &self.turn.desk.setup.workspace;
        let path = call.paths().next().map(|path| workspace.show(path.as_ref()));
        let is_secret = call.paths().any(|path| workspace.resolve(path, Access::Read).is_ok_and(|file| file.secret));
        let (name, value) = match (call.command(), path.filter(|_| call.kind() != "search")) {
            (Some(command), _) => ("command", command.into()),
            (_, Some(path)) => ("path", path),
            _ => ("subject", call.title()),
        };
        let said: Vec<_> = items(&call.fields["content"]).filter_map(|part| part["content"]["text"].as_str()).collect();
        let patches: Vec<_> = call.patches().map(|(_, patch)| patch).collect();
        let summary = match (status, &patches[..]) {
            (ToolStatus::Done, [patch]) => format!("+{} -{}", patch.added, patch.removed),
            (ToolStatus::Done, _) => "done".into(),
            (ToolStatus::Cancelled, _) => "stopped".into(),
            _ => said.first().map_or("failed".into(), |cause| text::shorten(&text::on_one_line(cause), 200)),
        };
        let patch: String = patches.iter().map(|patch| patch.text.as_str()).collect();
        let content = if is_secret { "(A file with secrets.)".into() } else { said.join("\n") };
        let result = ToolResult {
            patch: tools::loggable_patch(&patch, is_secret).filter(|patch| !patch.is_empty()),
            line: (name == "path").then(|| call.fields["locations"][0]["line"].as_u64().unwrap_or(1).max(1) as usize),
            ..ToolResult::new(status, summary, text::without_middle(&content, MAX_RESULT_BYTES))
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
