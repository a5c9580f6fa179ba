//! Gets one reply from the model, through faults that pass and limits that can be worked around.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use hypex_provider::{Completion, Delta, EncodedRequest, Error, Finish, Message, Request, ToolCall, Usage};

use super::Turn;
use crate::model::Model;
use crate::session::{BYTES_PER_TOKEN, State};
use crate::{Record, RunMode, tools};

/// The most of a streaming reply that a crash can cost.
pub(super) const LOG_INTERVAL: Duration = Duration::from_millis(400);
const MAX_RETRIES: u32 = 4;
const LONGEST_WAIT: Duration = Duration::from_secs(120);
/// Below this, what a server reports having read is too rough to judge.
const MIN_JUDGED_TOKENS: u64 = 3000;

#[derive(Default)]
struct Heard {
    text: bool,
    /// When the first and the latest piece of reasoning came.
    reasoning: Option<(Instant, Instant)>,
}

impl Turn<'_> {
    pub(super) async fn reply(&self, model: &Model) -> Result<Vec<ToolCall>, Error> {
        self.keep_within_window(model).await?;
        self.take_up_new_tools();
        let (mut heard, mut has_dropped_reasoning, mut has_summarised) = (Heard::default(), false, false);
        let (Completion { mut calls, finish, usage, opaque }, sent_tokens) = loop {
            let (request, sent_tokens) = self.request(model);
            let has_images = request.has_images;
            let error = match self.stream(model, request, &mut heard).await {
                Ok(completion) => break (completion, sent_tokens),
                Err(error) if heard.text || heard.reasoning.is_some() => return Err(error),
                Err(error) => error,
            };
            match &error {
                Error::ToolsUnsupported(_) if !model.refuses_tools.swap(true, Relaxed) => {
                    self.notice(format!(
                        "{} cannot call tools. It can chat, but not read, edit or run anything.",
                        model.id
                    ));
                }
                Error::StaleReasoning(_) if !std::mem::replace(&mut has_dropped_reasoning, true) => {
                    self.desk.session.record(Record::ReasoningDropped)
                }
                Error::ContextOverflow { window, .. } => {
                    model.limit_window(*window);
                    self.desk.show_model(model);
                    if !self.shed()
                        && (std::mem::replace(&mut has_summarised, true) || !self.summarise(model, "").await?)
                    {
                        return Err(error);
                    }
                }
                Error::BadKey(_) => {
                    self.desk.setup.models.disconnect(&model.provider);
                    return Err(error);
                }
                _ if has_images && error.is_about_images() => {
                    model.refuses_images.store(true, Relaxed);
                    self.notice(format!("{} did not take the images, so they are left out. {error}", model.id));
                }
                _ => return Err(error),
            }
        };
        self.desk.session.read(|state| state.conversation.make_ids_unique(&mut calls));
        let reasoning_ms = heard.reasoning.map_or(0, |(first, last)| (last - first).as_millis() as u64 + 1);
        self.desk.session.record(Record::ReplyEnd {
            calls: calls.clone(),
            usage: Some(priced(usage, model)),
            opaque,
            reasoning_ms,
        });
        self.desk.session.publish();
        match finish {
            Finish::OutputLimit => self.notice("The reply was cut off at the model's output limit.".into()),
            Finish::Filtered => self.notice("The provider's content filter ended the reply.".into()),
            Finish::Complete if calls.is_empty() && !heard.text => self.notice("The model's reply was empty.".into()),
            Finish::Complete => {}
        }
        let read = usage.map_or(0, |usage| usage.input_tokens);
        if sent_tokens > MIN_JUDGED_TOKENS
            && (1..sent_tokens / 2).contains(&read)
            && !model.drops_input.swap(true, Relaxed)
        {
            self.notice(format!(
                "The server read {read} of about {sent_tokens} tokens, and may have dropped the rest. Raise its context size; for Ollama, use protocol \"ollama\"."
            ));
        }
        Ok(calls)
    }

    /// Sends the request again after a fault that may pass, unless some of a reply has been heard.
    pub(super) async fn ask(
        &self,
        model: &Model,
        request: EncodedRequest,
        activity: &str,
        mut on_delta: impl FnMut(Delta<'_>) + Send,
    ) -> Result<Completion, Error> {
        let controls = &self.desk.session.controls;
        let mut retry = 0;
        loop {
            controls.set_activity(activity);
            let mut has_output = false;
            let streaming = model.client.stream(request.clone(), |delta| {
                has_output |= !matches!(delta, Delta::Call(_));
                on_delta(delta);
            });
            let answer = streaming.await;
            let backoff = Duration::from_secs(1 << retry);
            let wait = match &answer {
                Err(error) if has_output || retry == MAX_RETRIES || (request.has_images && error.is_about_images()) => {
                    return answer;
                }
                Err(Error::Busy { retry_after, .. }) if retry_after.is_none_or(|wait| wait <= LONGEST_WAIT) => {
                    retry_after.unwrap_or(backoff)
                }
                Err(Error::CutOff(_)) => backoff,
                _ => return answer,
            };
            retry += 1;
            answer.inspect_err(|error| tracing::warn!("{error}")).ok();
            for seconds_left in (1..=wait.as_secs_f64().ceil() as u64).rev() {
                controls.set_activity(&format!("Retry in {seconds_left} s ({retry}/{MAX_RETRIES})"));
                tokio::time::sleep(wait.min(Duration::from_secs(1))).await;
            }
        }
    }

    /// A server may have come or gone since the last request.
    fn take_up_new_tools(&self) {
        let guidance = &mut *self.guidance();
        if let Some(snapshot) = &guidance.snapshot {
            guidance.tools =
                tools::schemas_for(&snapshot.profile.item, &self.desk.setup.settings, &self.desk.services.mcp).into();
        }
    }

    /// With a guess at the tokens of its text.
    fn request(&self, model: &Model) -> (EncodedRequest, u64) {
        let tools = if model.refuses_tools.load(Relaxed) { &[][..] } else { &self.guidance().tools.clone() };
        let effort = self.desk.effort();
        self.desk.session.read(|State { conversation, .. }| {
            let (mut messages, mut bytes) = (conversation.messages(), conversation.system.len());
            for message in &mut messages {
                let (Message::User { text, .. }
                | Message::Assistant { text, .. }
                | Message::ToolResult { content: text, .. }) = message;
                bytes += text.len();
                if let (Message::User { images, .. }, true) = (message, model.refuses_images.load(Relaxed)) {
                    *images = &[];
                }
            }
            let request = Request {
                model: &model.id,
                system: &conversation.system,
                messages,
                tools,
                effort,
                cache_key: &self.desk.session.id,
            };
            (model.client.encode(&request), (bytes / BYTES_PER_TOKEN) as u64)
        })
    }

    async fn stream(&self, model: &Model, request: EncodedRequest, heard: &mut Heard) -> Result<Completion, Error> {
        let controls = &self.desk.session.controls;
        let streaming = self.ask(model, request, "Waiting for the model", |delta| match delta {
            Delta::Text(text) => {
                heard.text = true;
                controls.set_activity("Writing");
                self.desk.session.record(Record::Text { text: text.into() });
            }
            Delta::Reasoning(text) => {
                let now = Instant::now();
                heard.reasoning.get_or_insert((now, now)).1 = now;
                controls.set_activity("Thinking");
                self.desk.session.record(Record::Reasoning { text: text.into() });
            }
            Delta::Call(name) => {
                if name == "run_command" && *controls.mode.borrow() != RunMode::Plan {
                    self.desk.services.checkpoints.warm_in_background(self.stop);
                }
                controls.set_activity(&format!("Preparing {}", tools::named(name).map_or("a call", |tool| tool.name)));
            }
        });
        let saving = async {
            loop {
                tokio::time::sleep(LOG_INTERVAL).await;
                self.desk.session.flush();
            }
        };
        tokio::select! {
            completion = streaming => completion,
            never = saving => never,
        }
    }
}

/// A request whose usage is not known has no tokens and no cost.
pub(super) fn priced(usage: Option<Usage>, model: &Model) -> Usage {
    let price = model.facts().price;
    usage.map_or_else(Usage::default, |usage| Usage {
        cost: usage.cost.or(price.map(|price| price.of(&usage))),
        ..usage
    })
}
