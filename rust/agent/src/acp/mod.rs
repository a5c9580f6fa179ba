//! An external agent's process, and the Agent Client Protocol connection to it.

mod configuration;
mod offers;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Agent, ByteStreams, Client, UntypedMessage};
pub use configuration::Configuration;
use hypex_workspace::text;
pub use offers::{Offers, Selector, items};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::compat::{TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::settings::{Provider, presets};
use crate::shell::{Helper, HelperLog};

/// Stands for the model that the agent would take by itself.
pub const DEFAULT_MODEL: &str = "default";
const PROTOCOL_VERSION: u64 = 1;
const SIGN_IN_NEEDED: i64 = -32000;
const PATIENCE: Duration = Duration::from_secs(60);
/// Its standard error may close a moment after its output.
const LAST_WORDS: Duration = Duration::from_millis(50);

/// The agent's own session that has heard all of a chat. Part of the session format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AgentSession {
    pub provider: String,
    pub id: String,
}

/// What tells one running agent from another.
#[derive(Clone, PartialEq)]
pub struct Program {
    pub name: String,
    command: Vec<String>,
    variables: Vec<(String, String)>,
}

pub enum Incoming {
    Update(Value),
    Request(UntypedMessage, Box<Responder<Value>>),
}

/// A chat's agent. Its process ends with the chat.
#[derive(Default)]
pub struct Slot {
    pub link: tokio::sync::Mutex<Option<Link>>,
    shared: Arc<Mutex<Shared>>,
}

#[derive(Default)]
struct Shared {
    offers: Offers,
    /// Only during a prompt. Outside one, the agent gets nothing that it asks for.
    inbox: Option<mpsc::UnboundedSender<Incoming>>,
}

pub struct Link {
    pub program: Program,
    pub session_id: String,
    /// It has been told nothing yet.
    pub is_blank: bool,
    /// Cancelling it ends the process.
    pub closed: CancellationToken,
    /// The fingerprint of each file as the agent last had it from Hypex.
    known_files: Mutex<HashMap<PathBuf, String>>,
    /// The model that it had by itself, once Hypex has chosen another.
    own_model: Option<String>,
    greeting: Value,
    connection: ConnectionTo<Agent>,
    shared: Arc<Mutex<Shared>>,
    log: HelperLog,
    _ends_process: DropGuard,
}

impl Program {
    pub fn of(name: &str, provider: &Provider, plans: bool) -> Self {
        let variables = provider.env.clone().into_iter().chain(provider.plan_env.clone().into_iter().filter(|_| plans));
        Self { name: name.into(), command: provider.command.clone(), variables: variables.collect() }
    }

    pub fn is_installed(&self) -> bool {
        self.command.first().is_some_and(|program| which::which(program).is_ok())
    }

    pub fn how_to_install(&self) -> String {
        let package = presets::package_of(&self.name).map(|package| format!("Run npm install -g {package}"));
        format!("{}, or set providers.{}.command.", package.as_deref().unwrap_or("Install it"), self.name)
    }
}

impl Slot {
    pub fn offers(&self) -> Offers {
        lock(&self.shared).offers.clone()
    }

    pub fn plans(&self) -> bool {
        lock(&self.shared).offers.plans()
    }

    /// Ends the agent, unless a turn has it.
    pub fn release(&self) {
        if self.link.try_lock().is_ok_and(|mut link| link.take().is_some()) {
            lock(&self.shared).offers = Offers::default();
        }
    }

    /// Keeps the running agent if it knows the chat as `known` does, or knows nothing. Otherwise starts one.
    pub async fn connect<'a>(
        &self,
        link: &'a mut Option<Link>,
        program: Program,
        root: &Path,
        known: Option<AgentSession>,
        may_start: impl Future<Output = Result<(), String>>,
    ) -> Result<&'a mut Link, String> {
        let known = known.filter(|known| known.provider == program.name).map(|known| known.id);
        link.take_if(|link| {
            let is_in_step = link.is_blank || known.as_ref() == Some(&link.session_id);
            link.closed.is_cancelled() || link.program != program || !is_in_step
        });
        if link.is_none() {
            *lock(&self.shared) = Shared::default();
            may_start.await?;
            let mut started = Link::spawn(program, root, self.shared.clone()).await?;
            started.open_session(root, known).await?;
            *link = Some(started);
        }
        Ok(link.as_mut().expect("it was just ensured"))
    }
}

impl Link {
    pub fn takes_images(&self) -> bool {
        self.greeting["agentCapabilities"]["promptCapabilities"]["image"] == true
    }

    pub fn known_files(&self) -> MutexGuard<'_, HashMap<PathBuf, String>> {
        self.known_files.lock().expect("nothing panics while holding them")
    }

    /// Opens the inbox, until the receiver is dropped.
    pub fn listen(&self) -> mpsc::UnboundedReceiver<Incoming> {
        let (sender, receiver) = mpsc::unbounded_channel();
        lock(&self.shared).inbox = Some(sender);
        receiver
    }

    pub async fn prompt(&self, blocks: Vec<Value>) -> Result<Value, String> {
        self.request("session/prompt", json!({ "sessionId": self.session_id, "prompt": blocks })).await
    }

    pub fn cancel(&self) {
        let params = json!({ "sessionId": self.session_id });
        // An agent that has gone needs no telling.
        let _ = self.connection.send_notification(UntypedMessage { method: "session/cancel".into(), params });
    }

    pub async fn choose_model(&mut self, chosen: &str) -> Result<(), String> {
        let (models, is_default) = (lock(&self.shared).offers.model.clone(), chosen == DEFAULT_MODEL);
        let wanted = if is_default { self.own_model.as_deref().unwrap_or(&models.current) } else { chosen };
        if wanted != models.current {
            if !is_default && !models.has(wanted) {
                return Err(format!("{} has no model {wanted}. Choose one with :HypexModel.", self.program.name));
            }
            self.select("model", &models, wanted).await?;
        }
        self.own_model = self.own_model.take().or(Some(models.current)).filter(|_| !is_default);
        Ok(())
    }

    /// `kind` is "mode" or "model".
    pub async fn select(&self, kind: &str, selector: &Selector, value: &str) -> Result<(), String> {
        let session = &self.session_id;
        let (method, params) = match &selector.option_id {
            Some(id) => ("set_config_option".into(), json!({ "sessionId": session, "configId": id, "value": value })),
            None => (format!("set_{kind}"), json!({ "sessionId": session, format!("{kind}Id"): value })),
        };
        let answer = self.ask_briefly(&format!("session/{method}"), params).await?;
        let offers = &mut lock(&self.shared).offers;
        if kind == "mode" { &mut offers.mode } else { &mut offers.model }.current = value.into();
        offers.take_in(&answer);
        Ok(())
    }

    async fn spawn(program: Program, root: &Path, shared: Arc<Mutex<Shared>>) -> Result<Self, String> {
        let log = HelperLog::default();
        let mut process = Helper::spawn(&program.command, root, &[], &program.variables, log.clone())
            .map_err(|cause| format!("{} did not start: {cause}. {}", program.name, program.how_to_install()))?;
        let (output, input) = process.pipes();
        let (closed, (connected, connection)) = (CancellationToken::new(), oneshot::channel());
        let (for_updates, for_requests, closes) = (shared.clone(), shared.clone(), closed.clone());
        let serving = Client
            .v1()
            .on_receive_notification(
                async move |message: UntypedMessage, _| {
                    lock(&for_updates).hear(message);
                    Ok(())
                },
                agent_client_protocol::on_receive_notification!(),
            )
            .on_receive_request(
                async move |message: UntypedMessage, responder: Responder<Value>, _| {
                    let inbox = lock(&for_requests).inbox.clone().filter(|inbox| !inbox.is_closed());
                    match inbox {
                        Some(inbox) => Ok(_ = inbox.send(Incoming::Request(message, responder.into()))),
                        None => responder.respond_with_internal_error("No turn is running."),
                    }
                },
                agent_client_protocol::on_receive_request!(),
            )
            .connect_with(
                ByteStreams::new(input.compat_write(), output.compat()),
                async |agent: ConnectionTo<Agent>| {
                    let _ = connected.send(agent.clone());
                    agent.incoming_closed().await;
                    Ok(())
                },
            );
        tokio::spawn(async move {
            if let Some(Err(error)) = closes.run_until_cancelled(serving).await {
                tracing::warn!("an agent's connection failed: {error}");
            }
            drop(process);
            closes.cancel();
        });
        let _ends_process = closed.clone().drop_guard();
        let connection = connection.await.map_err(|_| format!("{} ended as it started.", program.name))?;
        let (session_id, known_files, own_model, greeting) = Default::default();
        Ok(Self {
            program,
            session_id,
            is_blank: true,
            closed,
            known_files,
            own_model,
            greeting,
            connection,
            shared,
            log,
            _ends_process,
        })
    }

    async fn open_session(&mut self, root: &Path, known: Option<String>) -> Result<(), String> {
        let hello = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": { "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": false },
            "clientInfo": { "name": "hypex", "version": env!("CARGO_PKG_VERSION") },
        });
        self.greeting = self.ask_briefly("initialize", hello).await?;
        if self.greeting["protocolVersion"] != PROTOCOL_VERSION {
            return Err(format!("{} speaks another version of ACP. Update it, or Hypex.", self.program.name));
        }
        let (abilities, cwd) = (&self.greeting["agentCapabilities"], root.to_string_lossy());
        let way_back = match abilities["sessionCapabilities"]["resume"].is_object() {
            true => Some("session/resume"),
            false => (abilities["loadSession"] == true).then_some("session/load"),
        };
        if let Some((method, id)) = way_back.zip(known)
            && let Ok(opened) = self.ask_briefly(method, json!({ "sessionId": id, "cwd": cwd, "mcpServers": [] })).await
        {
            (self.session_id, self.is_blank) = (id, false);
            lock(&self.shared).offers.take_in(&opened);
            return Ok(());
        }
        let opened = self.ask_briefly("session/new", json!({ "cwd": cwd, "mcpServers": [] })).await?;
        self.session_id = opened["sessionId"].as_str().unwrap_or_default().into();
        lock(&self.shared).offers.take_in(&opened);
        Ok(())
    }

    /// For what should be answered at once.
    async fn ask_briefly(&self, method: &str, params: Value) -> Result<Value, String> {
        let name = &self.program.name;
        let silent = |_| format!("{name} does not answer. Check that providers.{name}.command starts it for ACP.");
        timeout(PATIENCE, self.request(method, params)).await.map_err(silent)?
    }

    /// Fails with sentences for the user.
    async fn request(&self, method: &str, params: Value) -> Result<Value, String> {
        let sent = self.connection.send_request(UntypedMessage { method: method.into(), params });
        let error = match self.closed.run_until_cancelled(sent.block_task()).await {
            Some(Ok(answer)) => return Ok(answer),
            Some(Err(error)) => json!(error),
            None => Value::Null,
        };
        sleep(LAST_WORDS).await;
        let name = &self.program.name;
        Err(if self.closed.is_cancelled() {
            let log = self.log.text();
            let last_words = text::on_one_line(&log[log.floor_char_boundary(log.len().saturating_sub(400))..]);
            format!("{name} ended unexpectedly. The next message starts it again. {last_words}").trim_end().into()
        } else if error["code"] == SIGN_IN_NEEDED {
            let ways = items(&self.greeting["authMethods"]).filter_map(|way| way["description"].as_str());
            let ways = text::shorten(&ways.collect::<Vec<_>>().join("; "), 400);
            // Some read their credentials only as they start.
            self.closed.cancel();
            format!("{name} is signed out. Sign in with its own program in a terminal, and send again. {ways}")
        } else {
            let data = Some(&error["data"]).filter(|data| !data.is_null()).map(Value::to_string).unwrap_or_default();
            text::shorten(format!("{name}: {} {data}", error["message"].as_str().unwrap_or_default()).trim_end(), 600)
        })
    }
}

impl Shared {
    fn hear(&mut self, mut message: UntypedMessage) {
        if let Some(update) = message.params.get_mut("update").filter(|_| message.method == "session/update") {
            self.offers.take_in(update);
            self.inbox.iter().for_each(|inbox| _ = inbox.send(Incoming::Update(update.take())));
        }
    }
}

fn lock(shared: &Mutex<Shared>) -> MutexGuard<'_, Shared> {
    shared.lock().expect("nothing panics while holding it")
}
