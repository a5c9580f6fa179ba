//! One turn: ask the model, run its calls, and repeat until it stops calling.

mod compaction;
mod external;
mod reply;
mod rewrite;
pub mod title;

use std::sync::{Mutex, MutexGuard};

use futures_util::{StreamExt, stream};
use hypex_provider::ToolCall;
use hypex_workspace::text;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::desk::Desk;
use crate::guidance::profile::AUTO;
use crate::model::Model;
use crate::prompt::TurnGuidance;
use crate::prompt::slash::{self, Action};
use crate::tools::{self, Context};
use crate::{Outcome, Record, Submission, gate, prompt};

/// One result may fill a quarter of the window.
const RESULTS_IN_WINDOW: usize = 4;
const MAX_PARALLEL_READS: usize = 8;
const MAX_BROKEN_REPLIES: u32 = 3;

pub struct Turn<'a> {
    desk: &'a Desk,
    stop: &'a CancellationToken,
    guidance: Mutex<TurnGuidance>,
    rewrite: Mutex<Option<rewrite::Rewrite>>,
}

impl<'a> Turn<'a> {
    pub fn at(desk: &'a Desk, stop: &'a CancellationToken) -> Self {
        Self { desk, stop, guidance: Mutex::default(), rewrite: Mutex::default() }
    }

    pub async fn run(self) -> Outcome {
        let controls = &self.desk.session.controls;
        self.guidance().catalog = self.desk.setup.library.catalog();
        if let Some(agent) = self.desk.agent_choice() {
            self.desk.keep_remembered_model();
            self.guidance().is_for_agent = true;
            return self.run_external(&agent).await;
        }
        let model = &*match self.stop.run_until_cancelled(self.desk.model()).await {
            None => return Outcome::Stopped,
            Some(Ok(model)) => model,
            Some(Err(message)) => {
                controls.events.problem(message.clone());
                return Outcome::Error { message };
            }
        };
        self.desk.keep_remembered_model();
        let Desk { services, setup, .. } = self.desk;
        services.mcp.update(setup, &services.grants);
        self.stop.run_until_cancelled(services.mcp.wait_for_starts(services.front_end.patience_for_servers())).await;
        let (mut iterations, mut broken_replies, mut is_answered) = (0, 0, false);
        while !self.stop.is_cancelled() {
            if controls.has_queue() {
                let is_first = iterations == 0;
                match self.deliver_queue(model).await {
                    Ok(true) => iterations = 0,
                    Ok(false) if controls.has_queue() => continue,
                    Ok(false) if is_first || is_answered => return Outcome::Done,
                    Ok(false) => {}
                    Err(_) if self.stop.is_cancelled() => break,
                    Err(message) if is_first => return Outcome::Error { message },
                    Err(_) if is_answered => return Outcome::Done,
                    Err(_) => {}
                }
                if self.stop.is_cancelled() {
                    break;
                }
            }
            if iterations == self.desk.setup.settings.max_iterations.get() {
                return Outcome::Limit { iterations };
            }
            iterations += 1;
            let calls = match self.stop.run_until_cancelled(self.reply(model)).await {
                None => break,
                Some(Ok(calls)) => calls,
                Some(Err(error)) => return Outcome::Error { message: error.to_string() },
            };
            is_answered = calls.is_empty();
            let rewrite = self.rewrite.lock().expect("nothing panics while holding it").take_if(|_| is_answered);
            if let Some(rewrite) = rewrite
                && let Err(message) = self.finish_rewrite(rewrite).await
            {
                return if self.stop.is_cancelled() { Outcome::Stopped } else { Outcome::Error { message } };
            }
            if is_answered && !controls.has_queue() {
                return Outcome::Done;
            }
            self.run_calls(&calls, model).await;
            let is_broken = calls.iter().any(|call| call.parse_arguments().is_err());
            broken_replies = if is_broken { broken_replies + 1 } else { 0 };
            if broken_replies == MAX_BROKEN_REPLIES {
                let message = "The model keeps sending cut-off or malformed calls. Ask for a smaller step.".into();
                return Outcome::Error { message };
            }
        }
        Outcome::Stopped
    }

    /// Tells whether a message went out. One that cannot returns to the user. Fails if nothing was done.
    async fn deliver_queue(&self, model: &Model) -> Result<bool, String> {
        let controls = &self.desk.session.controls;
        let (mut delivered, mut returned) = (Err(String::new()), Vec::new());
        for submission in controls.take_queue() {
            let typed = submission.text.to_string();
            let handled = match slash::built_in(&typed).filter(|(command, _)| command.action == Action::Compact) {
                Some((_, focus)) => {
                    self.stop.run_until_cancelled(self.compact(model, focus)).await.map(|done| done.map(|()| None))
                }
                None => self.stop.run_until_cancelled(self.deliver(&submission)).await.map(|sent| sent.map(Some)),
            };
            match handled {
                Some(Ok(sent)) => {
                    delivered = Ok(sent.is_some() || delivered == Ok(true));
                    self.run_users_command(sent.flatten(), model).await;
                    continue;
                }
                Some(Err(problem)) => {
                    controls.events.problem(problem.clone());
                    delivered = delivered.map_err(|_| problem);
                }
                None => {}
            }
            returned.push(typed);
        }
        self.desk.session.give_back(returned);
        self.desk.session.store_draft();
        delivered
    }

    async fn compact(&self, model: &Model, focus: &str) -> Result<(), String> {
        let has_summarised = self.summarise(model, focus).await.map_err(|error| error.to_string())?;
        has_summarised.then_some(()).ok_or("There is nothing to summarise yet.".into())
    }

    /// Gives the command of a `/run`.
    async fn deliver(&self, submission: &Submission) -> Result<Option<String>, String> {
        let (Desk { services, setup, session }, stop) = (self.desk, self.stop);
        if slash::is_rewrite(&submission.text.to_string()) {
            let rewrite = self.begin_rewrite(submission.selection.as_ref()).await?;
            *self.rewrite.lock().expect("nothing panics while holding it") = Some(rewrite);
        }
        // Nothing else runs in this turn meanwhile, and a stop ends it.
        let mut guidance = std::mem::take(&mut *self.guidance());
        let snapshot = self.desk.gatherer(stop).snapshot(submission, &mut guidance).await;
        services.report_faults(&guidance.catalog, &setup.workspace);
        let command = guidance.command_to_run.take();
        *self.guidance() = guidance;
        let snapshot = snapshot?;
        session
            .read(|state| prompt::records_for(&snapshot, &state.conversation))
            .into_iter()
            .for_each(|record| session.record(record));
        session.publish();
        session.controls.update_status(|status| {
            status.profile_name =
                format!("{}{}", if status.profile == AUTO { "Auto: " } else { "" }, snapshot.profile.item.name);
        });
        self.guidance().snapshot = Some(snapshot);
        Ok(command)
    }

    /// As if the model had asked for it, so that it passes the gate and the model sees its result.
    async fn run_users_command(&self, command: Option<String>, model: &Model) {
        let Some(command) = command else { return };
        let arguments = json!({ "command": command, "timeout_ms": tools::MAX_COMMAND_TIME.as_millis() });
        self.run_calls(&[self.record_lone_call("run_command", &arguments)], model).await;
    }

    /// Ends the reply with a call that came in no model's stream.
    fn record_lone_call(&self, name: &str, arguments: &Value) -> ToolCall {
        let mut calls = vec![ToolCall { name: name.into(), arguments: arguments.to_string(), ..ToolCall::default() }];
        self.desk.session.read(|state| state.conversation.make_ids_unique(&mut calls));
        let call = calls[0].clone();
        self.desk.session.record(Record::ReplyEnd { calls, usage: None, opaque: None, reasoning_ms: 0 });
        call
    }

    fn context<'b>(&'b self, call_id: &'b str) -> Context<'b> {
        let Desk { services, setup, session } = self.desk;
        Context { services, setup, stop: self.stop, session, guidance: &self.guidance, call_id }
    }

    fn guidance(&self) -> MutexGuard<'_, TurnGuidance> {
        self.guidance.lock().expect("nothing panics while holding the guidance")
    }

    /// Neighbouring read-only calls run together. Any other call runs alone, in its place.
    async fn run_calls(&self, calls: &[ToolCall], model: &Model) {
        let reads = |call: &ToolCall| tools::named(&call.name).is_some_and(|tool| !tool.risk.modifies());
        self.guidance().known = self.desk.session.read(|state| state.conversation.layers.clone());
        for group in calls.chunk_by(|earlier, later| reads(earlier) && reads(later)) {
            let passes = group.iter().map(|call| async move { (call, gate::pass(call, self.context(&call.id)).await) });
            let mut results = stream::iter(passes.collect::<Vec<_>>()).buffer_unordered(MAX_PARALLEL_READS);
            while let Some((call, mut result)) = results.next().await {
                if let Some(window) = compaction::window_bytes(model).filter(|_| result.layers.is_empty()) {
                    result.content = text::without_middle(&result.content, window / RESULTS_IN_WINDOW);
                }
                self.desk.session.record(Record::ToolResult { call_id: call.id.clone(), result });
            }
        }
    }

    fn notice(&self, text: String) {
        self.desk.session.record(Record::Notice { text });
    }
}
