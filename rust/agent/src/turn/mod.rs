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

use crate::desk::{Desk, Respondent};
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
}

/// What is left to do about a message that has gone out.
struct Delivery {
    /// Of a `/run`.
    command: Option<String>,
    rewrite: Option<rewrite::Rewrite>,
}

impl<'a> Turn<'a> {
    pub fn at(desk: &'a Desk, stop: &'a CancellationToken) -> Self {
        Self { desk, stop, guidance: Mutex::default() }
    }

    /// Messages that it leaves in the queue are for the caller to give back.
    pub async fn run(self) -> Outcome {
        self.guidance().catalog = self.desk.setup.library.catalog();
        match self.attempt(self.desk.settle_respondent()).await {
            Ok(Respondent::Model(model)) => self.run_with_model(&model).await,
            Ok(Respondent::Agent(agent)) => self.run_with_agent(&agent).await,
            Err(outcome) => outcome,
        }
    }

    async fn run_with_model(&self, model: &Model) -> Outcome {
        let Desk { services, setup, session } = self.desk;
        services.mcp.update(setup, &services.grants);
        self.stop.run_until_cancelled(services.mcp.wait_for_starts(services.front_end.patience_for_servers())).await;
        let (mut iterations, mut broken_replies, mut owes_reply, mut rewrite) = (0, 0, false, None);
        loop {
            while let Some(submission) = session.controls.next_in_queue() {
                match self.send_or_give_back(&submission, self.deliver_or_compact(&submission, model)).await {
                    Ok(Some(delivery)) => {
                        (iterations, owes_reply, rewrite) = (0, true, delivery.rewrite.or(rewrite));
                        self.run_users_command(delivery.command, model).await;
                    }
                    Err(Outcome::Stopped) => return Outcome::Stopped,
                    Err(failure) if iterations == 0 && !owes_reply => return failure,
                    Ok(None) | Err(_) => {}
                }
            }
            if !owes_reply {
                return Outcome::Done;
            } else if self.stop.is_cancelled() {
                return Outcome::Stopped;
            }
            if iterations == setup.settings.max_iterations.get() {
                return Outcome::Limit { iterations };
            }
            iterations += 1;
            let calls = match self.stop.run_until_cancelled(self.reply(model)).await {
                None => return Outcome::Stopped,
                Some(Ok(calls)) => calls,
                Some(Err(error)) => return Outcome::Error { message: error.to_string() },
            };
            owes_reply = !calls.is_empty();
            if let Some(rewrite) = rewrite.take_if(|_| !owes_reply)
                && let Err(message) = self.finish_rewrite(rewrite).await
            {
                return if self.stop.is_cancelled() { Outcome::Stopped } else { Outcome::Error { message } };
            }
            self.run_calls(&calls, model).await;
            let is_broken = calls.iter().any(|call| call.parse_arguments().is_err());
            broken_replies = if is_broken { broken_replies + 1 } else { 0 };
            if broken_replies == MAX_BROKEN_REPLIES {
                let message = "The model keeps sending cut-off or malformed calls. Ask for a smaller step.".into();
                return Outcome::Error { message };
            }
        }
    }

    /// Tells the user of a failure, and gives the outcome that it or a stop would have.
    async fn attempt<T>(&self, work: impl Future<Output = Result<T, String>>) -> Result<T, Outcome> {
        match self.stop.run_until_cancelled(work).await {
            Some(Ok(done)) => Ok(done),
            Some(Err(message)) if !self.stop.is_cancelled() => {
                self.desk.session.controls.events.problem(message.clone());
                Err(Outcome::Error { message })
            }
            _ => Err(Outcome::Stopped),
        }
    }

    /// A message that does not go out returns to the user with those behind it, which may build on it.
    async fn send_or_give_back<T>(
        &self,
        submission: &Submission,
        sending: impl Future<Output = Result<T, String>>,
    ) -> Result<T, Outcome> {
        let (session, sent) = (&self.desk.session, self.attempt(sending).await);
        if sent.is_err() {
            let behind = session.controls.take_queue();
            session.give_back([submission].into_iter().chain(&behind).map(|unsent| unsent.text.to_string()).collect());
        }
        session.store_draft();
        sent
    }

    /// `None` after a `/compact`, which needs no reply.
    async fn deliver_or_compact(&self, submission: &Submission, model: &Model) -> Result<Option<Delivery>, String> {
        match slash::built_in(&submission.text.to_string()) {
            Some((command, focus)) if command.action == Action::Compact => {
                let has_summarised = self.summarise(model, focus).await.map_err(|error| error.to_string())?;
                has_summarised.then_some(None).ok_or("There is nothing to summarise yet.".into())
            }
            _ => self.deliver(submission).await.map(Some),
        }
    }

    async fn deliver(&self, submission: &Submission) -> Result<Delivery, String> {
        let (Desk { services, setup, session }, stop) = (self.desk, self.stop);
        let rewrite = match slash::is_rewrite(&submission.text.to_string()) {
            true => Some(self.begin_rewrite(submission.selection.as_ref()).await?),
            false => None,
        };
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
        Ok(Delivery { command, rewrite })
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
