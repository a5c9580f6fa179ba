//! The sessions that are open: the current one, and those that still have work in the background.

mod actions;
mod catalogue;
mod chat;
pub mod interface;
mod search;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};
use std::task::Poll;

pub use catalogue::Catalogue;
pub use chat::Chat;
use interface::{Background, Standing};

use crate::agent::Services;
use crate::files::blocking;
use crate::session::log::{self, Log, OpenError};
use crate::session::{Session, State};
use crate::{Event, FrontEnd};

pub struct Chats {
    services: Arc<Services>,
    pub current: Chat,
    background: Vec<Chat>,
    unread: HashSet<String>,
    /// Every session that this process has had. A task, such as its title, can keep one open after its chat.
    had: HashMap<String, Weak<Session>>,
}

impl Chats {
    /// With an empty session that is neither shown nor stored.
    pub fn new(services: Arc<Services>) -> Self {
        let session = Arc::new(Session::new(&services.catalogue.folder, services.outlet.clone()));
        let had = HashMap::from([(session.id.clone(), Arc::downgrade(&session))]);
        Self { services, current: Chat::new(session), background: Vec::new(), unread: HashSet::new(), had }
    }

    /// Takes the session with that id, else the latest. Gives what the user has to be told.
    pub async fn resume(&mut self, id: Option<String>) -> Option<String> {
        let catalogue = &self.services.catalogue;
        catalogue.refresh();
        let id = catalogue.entries().iter().find(|entry| id.as_ref().is_none_or(|id| *id == entry.id))?.id.clone();
        match self.open_to_show(&id).await {
            Ok((session, damage)) => {
                self.current = Chat::new(session);
                damage
            }
            Err(cause) => Some(format!("This is a new chat. The last one was not resumed: {cause}.")),
        }
    }

    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Chat> {
        std::iter::once(&mut self.current).chain(&mut self.background)
    }

    /// Until a turn has ended, or a card in the background has come or gone.
    pub async fn wait_for_news(&mut self) {
        let card_changed = self.services.outlet.card_changed.clone();
        let turn_ended = std::future::poll_fn(|context| {
            if self.current.has_just_ended(context) {
                return Poll::Ready(());
            }
            let ended = self.background.iter_mut().find_map(|chat| chat.has_just_ended(context).then_some(chat));
            ended.map_or(Poll::Pending, |chat| Poll::Ready(_ = self.unread.insert(chat.session.id.clone())))
        });
        tokio::select! {
            () = turn_ended => {}
            () = card_changed.notified() => {}
        }
    }

    /// Closes what is done in the background, and tells the user of the rest.
    pub fn look_after_background(&mut self) {
        // What cannot be written stays in memory, to be tried again.
        self.background.retain(|chat| chat.is_running() || !(chat.session.flush() && chat.session.store_draft()));
        for chat in &mut self.background {
            let card = chat.session.controls.waiting_card();
            if std::mem::replace(&mut chat.known_card, card) != card && card.is_some() {
                self.services.outlet.send(Event::Info(format!("{} waits for your approval.", chat.session.name())));
            }
        }
        let count = |standing| self.background.iter().filter(|chat| chat.standing() == standing).count();
        let background = Background {
            running: count(Standing::Running),
            waiting: count(Standing::Waiting),
            unread: self.unread.len(),
        };
        self.current.session.controls.update_status(|status| status.background = background);
    }

    /// Interrupts every turn. Unsent messages join the drafts.
    pub async fn close(mut self) {
        self.services.is_closing.cancel();
        futures_util::future::join_all(self.all_mut().map(async |chat| {
            chat.stop_turn().await;
            chat.session.store_draft();
        }))
        .await;
        self.background.iter().for_each(|chat| _ = chat.session.flush());
        let session = &self.current.session;
        let is_made_for_one_run = matches!(self.services.front_end, FrontEnd::Terminal { resumes: false, .. });
        if is_made_for_one_run && session.read(|state| state.history.is_empty()) {
            // As the latest, it would stand between `hypex undo` and the session before it.
            let _ = session.delete();
        } else if !session.is_empty() {
            session.flush();
        }
        session.mark_used();
    }

    /// The current session has to be hidden. The new one is not shown yet.
    fn make_current(&mut self, session: Arc<Session>) {
        if session.id == self.current.session.id {
            return;
        }
        self.unread.remove(&session.id);
        self.had.insert(session.id.clone(), Arc::downgrade(&session));
        let chat = self.take_from_background(&session.id).unwrap_or_else(|| Chat::new(session));
        let mut left = std::mem::replace(&mut self.current, chat);
        // A turn keeps the mode that it was left in: nothing that the user does elsewhere may approve its calls.
        if !self.current.is_running() {
            self.current.session.controls.set_mode(*left.session.controls.mode.borrow());
        }
        if !left.is_running() && left.session.is_blank() {
            let _ = left.session.delete();
            self.had.insert(left.session.id.clone(), Weak::new());
        } else {
            left.known_card = left.session.controls.waiting_card();
            self.background.push(left);
        }
    }

    fn take_from_background(&mut self, id: &str) -> Option<Chat> {
        let position = self.background.iter().position(|chat| chat.session.id == id)?;
        Some(self.background.remove(position))
    }

    fn in_memory(&self, id: &str) -> Option<Arc<Session>> {
        self.had.get(id)?.upgrade()
    }

    /// Shows the end of a long log while the rest is read.
    async fn open_to_show(&mut self, id: &str) -> Result<(Arc<Session>, Option<String>), OpenError> {
        if let Some(session) = self.in_memory(id) {
            return Ok((session, None));
        }
        let log = Log::lock(&self.services.catalogue.file(id)?)?;
        if log.path.metadata()?.len() > log::TAIL_BYTES {
            self.services.outlet.send(Event::History(State::of(log::read_tail(&log.path)?.0).history));
        }
        self.load(log).await
    }

    async fn open(&mut self, id: &str) -> Result<Arc<Session>, OpenError> {
        match self.in_memory(id) {
            Some(session) => Ok(session),
            None => Ok(self.load(Log::lock(&self.services.catalogue.file(id)?)?).await?.0),
        }
    }

    /// Also says what was damaged.
    async fn load(&mut self, log: Log) -> Result<(Arc<Session>, Option<String>), OpenError> {
        let (outlet, path) = (self.services.outlet.clone(), log.path.display().to_string());
        let (session, damaged_lines) = blocking(|| Session::load(log, outlet)).await?;
        let session = Arc::new(session);
        self.had.insert(session.id.clone(), Arc::downgrade(&session));
        let lines = hypex_workspace::text::counted(damaged_lines, "damaged line", "damaged lines");
        Ok((session, (damaged_lines > 0).then(|| format!("Skipped {lines} of {path}."))))
    }
}
