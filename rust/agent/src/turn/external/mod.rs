//! A turn that an external agent takes. Hypex sends the message, keeps the record, and guards the files.

mod calls;
mod requests;

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use hypex_provider::{Message, Usage};
use hypex_workspace::text;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};

use super::Turn;
use super::reply::LOG_INTERVAL;
use super::rewrite::Rewrite;
use crate::acp::{AgentSession, Incoming, Link};
use crate::gate::Guard;
use crate::prompt::slash::{self, Action};
use crate::session::{State, spell};
use crate::{ModelChoice, Outcome, Proposal, Record, RunMode, Submission};

/// For an agent to wind up after a stop. It is killed after that.
const STOP_GRACE: Duration = Duration::from_secs(3);
const MAX_RETOLD_BYTES: usize = 200_000;

/// One prompt, from its sending to its answer.
struct Exchange<'a> {
    turn: &'a Turn<'a>,
    link: &'a Link,
    guard: Guard<'a>,
    calls: Vec<calls::Call>,
    /// The ids of the calls that have been recorded.
    ended: HashSet<String>,
    files: requests::Files,
    has_said_unasked: bool,
    /// Why Hypex is ending it.
    breach: Option<String>,
}

impl Turn<'_> {
    pub(super) async fn run_with_agent(&self, choice: &ModelChoice) -> Outcome {
        self.guidance().is_for_agent = true;
        while let Some(submission) = self.desk.session.controls.next_in_queue() {
            match self.send_to_agent(choice, &submission).await {
                Outcome::Done => {}
                outcome => return outcome,
            }
        }
        Outcome::Done
    }

    async fn send_to_agent(&self, choice: &ModelChoice, submission: &Submission) -> Outcome {
        let session = &self.desk.session;
        let plans = *session.controls.mode.borrow() == RunMode::Plan;
        session.controls.set_activity(&format!("Starting {}", choice.provider));
        let preparing = async {
            let mut held = session.agent.link.lock().await;
            let link = self.desk.connect_agent(&mut held, &choice.provider).await?;
            link.choose_model(&choice.model).await?;
            self.choose_agent_mode(link, plans).await?;
            let composed = self.compose(link, submission).await?;
            Ok((held, composed))
        };
        let (held, (blocks, rewrite)) = match self.send_or_give_back(submission, preparing).await {
            Ok(prepared) => prepared,
            Err(outcome) => return outcome,
        };

        let link = held.as_ref().expect("it was just connected");
        let (guard, (calls, ended, files)) = (Guard::new(self.context("")), Default::default());
        let mut exchange =
            Exchange { turn: self, link, guard, calls, ended, files, has_said_unasked: false, breach: None };
        let opened = exchange.open_step().await;
        exchange.breach = opened.err().or_else(|| exchange.plan_breach(plans));
        let outcome = if self.stop.is_cancelled() || exchange.breach.is_some() {
            // The message is in the chat, but the agent never hears it.
            session.record(Record::AgentTurn { session: None });
            exchange.breach.take().map_or(Outcome::Stopped, |message| Outcome::Error { message })
        } else {
            exchange.converse(blocks, plans).await
        };
        self.close_step(exchange.guard).await;
        match (rewrite, outcome) {
            _ if self.stop.is_cancelled() => Outcome::Stopped,
            (Some(rewrite), Outcome::Done) => {
                self.finish_rewrite(rewrite).await.map_or_else(|message| Outcome::Error { message }, |()| Outcome::Done)
            }
            (_, outcome) => outcome,
        }
    }

    async fn choose_agent_mode(&self, link: &Link, plans: bool) -> Result<(), String> {
        let (name, offers) = (&link.program.name, self.desk.session.agent.offers());
        let mode = if plans { offers.plan_mode() } else { offers.work_mode() };
        if let Some(mode) = mode.filter(|_| plans != offers.plans()) {
            link.select("mode", &offers.mode, mode).await?;
        }
        self.desk.show_agent_mode();
        match plans && !self.desk.session.agent.plans() {
            true => Err(format!(
                "{name} has no plan mode, and Hypex cannot keep its own tools from changing files. Leave Plan mode, or choose another provider."
            )),
            false => Ok(()),
        }
    }

    /// Records the message, and gives what the agent has yet to hear.
    async fn compose(&self, link: &mut Link, submission: &Submission) -> Result<(Vec<Value>, Option<Rewrite>), String> {
        let (session, typed) = (&self.desk.session, submission.text.to_string());
        let compacts = slash::built_in(&typed).is_some_and(|(command, _)| command.action == Action::Compact);
        let is_ours = !compacts && slash::meaning_of(&typed, &self.guidance().catalog).is_ok();
        let (mut blocks, mut rewrite) = (Vec::new(), None);
        if !is_ours && session.agent.offers().has_command_for(&typed) {
            // An agent knows its commands only where nothing comes before them.
            let layers = session.read(|state| state.conversation.layers.clone());
            let (expansion, context, chips, seen, images) = Default::default();
            blocks.push(text_block(typed.trim()));
            session.record(Record::User { text: typed, expansion, context, chips, layers, seen, images });
            session.publish();
        } else if compacts {
            return Err(format!("{} manages its own context, and has no /compact.", link.program.name));
        } else {
            let system_before = session.read(|state| state.conversation.system.clone());
            rewrite = self.deliver(submission).await?.rewrite;
            let is_blank = std::mem::replace(&mut link.is_blank, false);
            let (untold, retells) = session.read(|state| untold(state, is_blank, &system_before));
            if retells {
                self.notice(format!("{} starts afresh, and is sent the chat so far as text.", link.program.name));
            }
            blocks = untold;
        }
        if !link.takes_images() && blocks.extract_if(.., |block| block["type"] == "image").count() > 0 {
            self.notice(format!("{} takes no images, so they are left out.", link.program.name));
        }
        let known = AgentSession { provider: link.program.name.clone(), id: link.session_id.clone() };
        session.record(Record::AgentTurn { session: Some(known).filter(|_| !link.is_blank) });
        Ok((blocks, rewrite))
    }

    async fn close_step(&self, guard: Guard<'_>) {
        for path in guard.close(&self.whole_turn(), None).await {
            self.notice(format!("The agent changed {path} on disk, your unsaved buffer is untouched."));
        }
    }

    fn whole_turn(&self) -> Proposal {
        let title = self.desk.session.controls.status().provider.unwrap_or_default();
        Proposal::Act { title, detail: String::new(), language: "" }
    }
}

impl Exchange<'_> {
    async fn open_step(&mut self) -> Result<(), String> {
        let taken = self.guard.take_snapshot("turn of", &self.turn.whole_turn()).await;
        taken.map_err(|cause| format!("No checkpoint could be taken, so the agent was held back: {cause}."))
    }

    fn plan_breach(&self, began_in_plan: bool) -> Option<String> {
        let session = &self.turn.desk.session;
        let must_plan = *session.controls.mode.borrow() == RunMode::Plan;
        (must_plan && !(began_in_plan && session.agent.plans()))
            .then(|| format!("{} is not in its plan mode, so it was stopped. Send again.", self.link.program.name))
    }

    async fn converse(&mut self, blocks: Vec<Value>, began_in_plan: bool) -> Outcome {
        let (turn, link, name) = (self.turn, self.link, &self.link.program.name);
        let session = &turn.desk.session;
        let (mut inbox, mut mode) = (link.listen(), session.controls.mode.subscribe());
        let (mut answer, mut kill_at) = (pin!(link.prompt(blocks)), None);
        let mut saving = tokio::time::interval(LOG_INTERVAL);
        session.controls.set_activity(&format!("Waiting for {name}"));
        let answer = loop {
            self.breach = self.breach.take().or_else(|| self.plan_breach(began_in_plan));
            if kill_at.is_none() && (turn.stop.is_cancelled() || self.breach.is_some()) {
                link.cancel();
                let grace = if turn.desk.services.is_closing.is_cancelled() { Duration::ZERO } else { STOP_GRACE };
                kill_at = Some(Instant::now() + grace);
            }
            tokio::select! {
                biased;
                () = turn.stop.cancelled(), if kill_at.is_none() => {}
                _ = mode.changed() => {}
                _ = saving.tick() => { session.flush(); }
                () = sleep_until(kill_at.unwrap_or_else(Instant::now)), if kill_at.is_some() => {
                    link.closed.cancel();
                    // Lets it be killed before the closing snapshot.
                    tokio::task::yield_now().await;
                    break Ok(Value::Null);
                }
                Some(incoming) = inbox.recv() => match incoming {
                    Incoming::Update(update) => self.follow(update).await,
                    Incoming::Request(request, responder) => _ = responder.respond_with_result(self.answer(request).await),
                },
                answer = &mut answer => break answer,
            }
        };
        self.end_open_calls();
        let usage = Some(answer.as_ref().map(|answer| usage_in(&answer["usage"])).unwrap_or_default());
        session.record(Record::ReplyEnd { calls: Vec::new(), usage, opaque: None, reasoning_ms: 0 });
        let reason = answer.as_ref().ok().and_then(|answer| answer["stopReason"].as_str());
        if let Some(reason) = reason.filter(|reason| !["end_turn", "cancelled"].contains(reason)) {
            turn.notice(format!("{name} ended early: {}.", text::shorten(&reason.replace('_', " "), 60)));
        }
        self.breach.take().or(answer.err()).map_or(Outcome::Done, |message| Outcome::Error { message })
    }
}

/// Also tells whether earlier messages are among the blocks.
fn untold(State { conversation, .. }: &State, is_blank: bool, system_before: &str) -> (Vec<Value>, bool) {
    let mut messages = conversation.messages();
    let Some(Message::User { text, images }) = messages.pop() else { unreachable!("a message was just recorded") };
    let mut blocks = Vec::new();
    if is_blank || conversation.system != system_before {
        blocks.push(text_block(&format!("<context from=\"Hypex\">\n{}\n</context>\n\n", conversation.system)));
    }
    let retells = is_blank && !messages.is_empty();
    if retells {
        let chat = text::without_middle(&messages.iter().map(spell).collect::<Vec<_>>().join("\n\n"), MAX_RETOLD_BYTES);
        blocks.push(text_block(&format!("The chat so far:\n\n{}\n\n", text::fenced("", &chat))));
    }
    blocks.push(text_block(text));
    blocks.extend(
        images.iter().map(|image| json!({ "type": "image", "mimeType": image.media_type, "data": image.base64 })),
    );
    (blocks, retells)
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn usage_in(usage: &Value) -> Usage {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    Usage { input_tokens: count("inputTokens"), output_tokens: count("outputTokens"), ..Usage::default() }
}
