//! What the command loop and a session's running turn share.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, mpsc, oneshot, watch};

use crate::{Answer, Card, Event, Progress, RunMode, Status, Submission};

/// Shared by all sessions, so that an answer to one's card can never fit another's.
static CARDS_MADE: AtomicU64 = AtomicU64::new(0);

/// The way to the front end.
#[derive(Clone)]
pub struct Outlet {
    sender: mpsc::UnboundedSender<Event>,
    /// A card of a session in the background came or went.
    pub card_changed: Arc<Notify>,
}

/// One session's events. Of a session in the background, only what concerns the user at once gets through.
#[derive(Clone)]
pub struct Events {
    outlet: Outlet,
    is_shown: Arc<AtomicBool>,
}

impl Outlet {
    pub fn new(sender: mpsc::UnboundedSender<Event>) -> Self {
        Self { sender, card_changed: Arc::default() }
    }

    pub fn send(&self, event: Event) {
        // The front end stops listening only when the process is about to end.
        let _ = self.sender.send(event);
    }

    pub fn problem(&self, message: String) {
        tracing::warn!("{message}");
        self.send(Event::Problem(message));
    }
}

impl Events {
    pub fn send(&self, event: Event) {
        match event {
            _ if self.is_shown() => self.outlet.send(event),
            Event::TurnStarted { .. } | Event::TurnEnded { .. } => self.outlet.send(event),
            Event::Card(_) => self.outlet.card_changed.notify_one(),
            _ => {}
        }
    }

    pub fn problem(&self, message: String) {
        self.outlet.problem(if self.is_shown() { message } else { format!("In another chat: {message}") });
    }

    pub fn is_shown(&self) -> bool {
        self.is_shown.load(Relaxed)
    }
}

pub struct Controls {
    pub events: Events,
    pub mode: watch::Sender<RunMode>,
    /// Held while a card is up, so that parallel calls ask one at a time.
    pub card_slot: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    status: Status,
    queue: Vec<Submission>,
    waiting: Option<(Card, oneshot::Sender<Answer>)>,
    /// The latest, for when the session is shown again.
    progress: Option<(String, Progress)>,
}

impl Controls {
    /// Of a session that is not shown yet.
    pub fn new(outlet: Outlet) -> Self {
        let events = Events { outlet, is_shown: Arc::default() };
        Self { events, mode: watch::Sender::default(), card_slot: ().into(), state: Mutex::default() }
    }

    /// Sends `history`, and then all else that the front end has missed.
    pub fn show(&self, history: Event) {
        let (events, state) = (&self.events, self.state());
        events.is_shown.store(true, Relaxed);
        events.send(history);
        events.send(Event::Status(state.status.clone()));
        if let Some((call_id, progress)) = state.progress.clone() {
            events.send(Event::CallProgress { call_id, progress });
        }
        state.waiting.iter().for_each(|(card, _)| events.send(Event::Card(Some(card.clone()))));
    }

    pub fn hide(&self) {
        if self.waiting_card().is_some() {
            self.events.send(Event::Card(None));
        }
        self.events.is_shown.store(false, Relaxed);
    }

    pub fn update_status(&self, change: impl FnOnce(&mut Status)) {
        let status = &mut self.state().status;
        let before = status.clone();
        change(status);
        if *status != before {
            self.events.send(Event::Status(status.clone()));
        }
    }

    pub fn status(&self) -> Status {
        self.state().status.clone()
    }

    /// Outside a turn there is no activity to show.
    pub fn set_activity(&self, activity: &str) {
        let is_news = |status: &Status| status.busy && status.activity.as_deref() != Some(activity);
        if is_news(&self.state().status) {
            self.update_status(|status| status.activity = Some(activity.to_owned()));
        }
    }

    pub fn set_mode(&self, mode: RunMode) {
        self.mode.send_replace(mode);
        self.update_status(|status| status.run_mode = mode);
    }

    pub fn report(&self, call_id: &str, progress: Progress) {
        self.state().progress = Some((call_id.into(), progress.clone()));
        self.events.send(Event::CallProgress { call_id: call_id.into(), progress });
    }

    pub fn enqueue(&self, submission: Submission) {
        self.update_status(|status| {
            status.queued.push(submission.text.to_string());
            status.busy = true;
        });
        self.state().queue.push(submission);
    }

    pub fn has_queue(&self) -> bool {
        !self.state().queue.is_empty()
    }

    pub fn next_in_queue(&self) -> Option<Submission> {
        self.has_queue().then(|| {
            self.update_status(|status| _ = status.queued.remove(0));
            self.state().queue.remove(0)
        })
    }

    pub fn take_queue(&self) -> Vec<Submission> {
        self.update_status(|status| status.queued.clear());
        std::mem::take(&mut self.state().queue)
    }

    pub fn show_card(&self, card_with_id: impl FnOnce(u64) -> Card) -> oneshot::Receiver<Answer> {
        let (card, (sender, receiver)) = (card_with_id(CARDS_MADE.fetch_add(1, Relaxed) + 1), oneshot::channel());
        self.state().waiting = Some((card.clone(), sender));
        self.events.send(Event::Card(Some(card)));
        receiver
    }

    pub fn take_card_down(&self) {
        self.state().waiting = None;
        self.events.send(Event::Card(None));
    }

    pub fn waiting_card(&self) -> Option<u64> {
        self.state().waiting.as_ref().map(|(card, _)| card.id)
    }

    /// An answer to any card but the one on show is dropped.
    pub fn answer(&self, card: u64, answer: Answer) {
        if let Some((_, sender)) = self.state().waiting.take_if(|(waiting, _)| waiting.id == card) {
            let _ = sender.send(answer);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics while holding the state")
    }
}
