//! The command loop, and which session a command is for.

mod configuration;
mod services;

use std::sync::Arc;
use std::time::Duration;

pub use configuration::Setup;
use hypex_workspace::Workspace;
use serde_json::Value;
pub use services::Services;
use tokio::sync::mpsc;

use crate::chats::Chats;
use crate::controls::Outlet;
use crate::desk::Desk;
use crate::prompt::slash::{self, Action};
use crate::restore::Restorer;
use crate::session::Session;
use crate::{Command, Editor, Errand, Event, Record, Request, RunMode, Submission, Switch, UserFolders};

pub struct Launch {
    pub workspace: Workspace,
    pub folders: UserFolders,
    pub editor: Arc<dyn Editor>,
    pub options: Value,
    /// After a crash: the session and the mode to come back to. The front end still has the draft.
    pub session_id: Option<String>,
    pub run_mode: Option<RunMode>,
    pub front_end: FrontEnd,
}

#[derive(Clone)]
pub enum FrontEnd {
    Editor,
    Terminal {
        resumes: bool,
        /// The options' provider counts, whatever the session has chosen.
        names_provider: bool,
        model: Option<String>,
    },
}

impl FrontEnd {
    /// How long after its start an MCP server may hold up a first message. A terminal has no second one.
    pub(crate) fn patience_for_servers(&self) -> Duration {
        Duration::from_millis(if matches!(self, Self::Editor) { 1500 } else { 30_000 })
    }

    pub(crate) fn names_model(&self) -> bool {
        matches!(self, Self::Terminal { names_provider: true, .. } | Self::Terminal { model: Some(_), .. })
    }
}

/// Runs until the sender of `commands` is dropped.
pub async fn run(launch: Launch, mut commands: mpsc::UnboundedReceiver<Command>, events: mpsc::UnboundedSender<Event>) {
    let mut agent = Agent::start(launch, Outlet::new(events)).await;
    loop {
        tokio::select! {
            biased;
            () = agent.chats.wait_for_news() => {}
            command = commands.recv() => match command {
                Some(command) => agent.handle(command).await,
                None => break,
            },
        }
        agent.start_due_turns();
        agent.chats.look_after_background();
    }
    agent.chats.close().await;
    agent.services.outlet.send(Event::Closed);
}

struct Agent {
    services: Arc<Services>,
    chats: Chats,
    workspace: Workspace,
    options: Value,
    /// With broken settings nothing is sent: defaults could mean another provider or a looser mode.
    setup: Result<Arc<Setup>, String>,
    configured_mode: Option<RunMode>,
    messages_received: u64,
}

impl Agent {
    async fn start(launch: Launch, outlet: Outlet) -> Self {
        let Launch { workspace, folders, editor, options, session_id, run_mode, front_end } = launch;
        let services = Arc::new(Services::new(&workspace, folders, editor, front_end, outlet));
        let (chats, setup) = (Chats::new(services.clone()), Err(String::new()));
        let mut agent =
            Self { services, chats, workspace, options, setup, configured_mode: None, messages_received: 0 };
        let problem = match agent.services.front_end {
            FrontEnd::Terminal { resumes: false, .. } => None,
            _ => agent.chats.resume(session_id.clone()).await,
        };
        agent.load_settings();
        run_mode.into_iter().for_each(|mode| agent.session().controls.set_mode(mode));
        agent.show_current();
        if session_id.is_none() {
            agent.services.outlet.send(Event::Draft(agent.session().draft()));
        }
        problem.into_iter().for_each(|problem| agent.services.outlet.problem(problem));
        agent.check_settings();
        agent.services.account.announce();
        agent.services.checkpoints.clean_up_after_crash(agent.session()).await;
        if agent.setup.is_ok() {
            agent.services.checkpoints.collect_in_background();
        }
        agent
    }

    /// The next command waits for this one, so that what follows a stop or a switch finds it done.
    async fn handle(&mut self, command: Command) {
        let outlet = self.services.outlet.clone();
        match command {
            Command::Stop => _ = self.chats.current.stop_turn().await,
            Command::Switch(switch) => {
                self.switch(switch).await;
                outlet.send(Event::Draft(self.session().draft()));
            }
            Command::Session(action) => self.chats.act(action).await.unwrap_or_else(|problem| outlet.problem(problem)),
            Command::LookUp { ticket, what } => self.chats.look_up(ticket, what, &self.workspace),
            Command::Errand(errand) => self.run_errand(errand).await,
            Command::Artifact(action) => self.services.studio.handle(action).await,
            Command::Account(action) => drop(tokio::spawn(self.services.account.clone().handle(action))),
            Command::Request(request) => match self.desk(self.session()) {
                Ok(desk) => desk.handle(request),
                Err(_) if matches!(request, Request::Complete { .. } | Request::Recheck) => {}
                Err(_) => self.configure(),
            },
            Command::Send(submission) => self.receive(submission).await,
            Command::Answer { card, answer } => self.session().controls.answer(card, answer),
            Command::SetMode { mode, warned } => self.set_mode(mode, warned),
            Command::DescribeSettings => self.describe_settings(),
            Command::Revoke { grant } => {
                self.services.grants.revoke(&grant).unwrap_or_else(|problem| outlet.problem(problem));
                self.setup.iter().for_each(|setup| self.services.mcp.update(setup, &self.services.grants));
                self.describe_settings();
            }
            Command::Configure { options } => {
                self.options = options;
                self.configure();
            }
        }
    }

    /// Carries out a slash command that needs no model, and queues any other message.
    async fn receive(&mut self, submission: Submission) {
        let (session, text) = (self.session().clone(), submission.text.to_string());
        match (slash::built_in(&text).map(|(command, arguments)| (command.action, arguments)), self.desk(&session)) {
            (Some((Action::Help, _)), Ok(desk)) => desk.help(),
            (Some((Action::Save, arguments)), Ok(desk)) => desk.save(arguments).unwrap_or_else(|problem| {
                session.controls.events.problem(problem);
                session.give_back(vec![text.clone()]);
            }),
            (Some((Action::Clear, _)), _) => {
                self.chats.current.stop_turn().await;
                if !session.is_empty() {
                    // The input stays as it is, and so is the new session's draft.
                    session.set_draft(String::new());
                    session.record(Record::Archived);
                    self.switch(Switch::New).await;
                }
            }
            _ if slash::is_rewrite(&text) && self.chats.current.is_running() => {
                session.controls.events.problem("A turn is running. Wait for it, or stop it, and edit then.".into());
                session.give_back(vec![text.clone()]);
            }
            _ => {
                session.enqueue(submission);
                if self.chats.current.is_running() {
                    session.store_draft();
                }
            }
        }
        self.messages_received += 1;
        self.session().controls.update_status(|status| status.received = self.messages_received);
    }

    fn start_due_turns(&mut self) {
        let due: Vec<_> = self.chats.all_mut().filter(|chat| chat.is_due()).map(|chat| chat.session.clone()).collect();
        if !due.is_empty() && self.setup.is_err() {
            self.configure();
        }
        let starts: Vec<_> = due.iter().map(|session| (self.desk(session), self.restorer(session))).collect();
        for (chat, (desk, restorer)) in self.chats.all_mut().filter(|chat| chat.is_due()).zip(starts) {
            chat.start_turn(desk, restorer);
        }
    }

    async fn run_errand(&mut self, errand: Errand) {
        if !errand.stops_turn() && self.chats.current.is_running() {
            return drop(tokio::spawn(self.restorer(self.session()).run(errand)));
        }
        let was_never_sent = self.chats.current.stop_turn().await;
        // Such a message comes back by itself, and the exchange before it was not meant.
        if !(was_never_sent && matches!(errand, Errand::Rewind)) {
            self.restorer(self.session()).run(errand).await;
        }
        self.session().publish();
    }

    async fn switch(&mut self, switch: Switch) {
        let (left, stays) = (self.session().clone(), self.chats.stays_at(&switch));
        if !stays {
            self.restorer(&left).run(Errand::EndReview).await;
            left.controls.hide();
        }
        let remark = self.chats.switch(switch, &self.workspace).await;
        if !stays {
            self.show_current();
        }
        remark
            .unwrap_or_else(|problem| Some(Event::Problem(problem)))
            .into_iter()
            .for_each(|event| self.services.outlet.send(event));
        if self.session().id != left.id {
            // On disk at once, so that the next Neovim resumes this one and not the one before.
            self.session().flush();
            self.session().mark_used();
        }
        if self.session().id != left.id && !self.chats.current.is_running() {
            self.services.checkpoints.clean_up_after_crash(self.session()).await;
        }
    }

    fn show_current(&self) {
        let session = self.session();
        session.controls.update_status(|status| status.received = self.messages_received);
        session.publish();
        self.publish_choices();
        session.show();
    }

    fn publish_choices(&self) {
        self.desk(self.session()).ok().inspect(Desk::publish).inspect(Desk::publish_model);
    }

    fn session(&self) -> &Arc<Session> {
        &self.chats.current.session
    }

    fn desk(&self, session: &Arc<Session>) -> Result<Desk, String> {
        Ok(Desk { services: self.services.clone(), setup: self.setup.clone()?, session: session.clone() })
    }

    fn restorer(&self, session: &Arc<Session>) -> Restorer {
        let workspace = self.setup.as_ref().map_or(&self.workspace, |setup| &setup.workspace).clone();
        Restorer { services: self.services.clone(), session: session.clone(), workspace }
    }
}
