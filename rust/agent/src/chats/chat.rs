//! An open session and the turn that runs in it.

use std::sync::Arc;
use std::task::Context;

use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::interface::Standing;
use crate::desk::Desk;
use crate::prompt::slash;
use crate::restore::Restorer;
use crate::session::{Session, State};
use crate::turn::{self, Turn};
use crate::{Errand, Event, Outcome};

pub struct Chat {
    pub session: Arc<Session>,
    turn: Option<RunningTurn>,
    /// The card of which the user knows.
    pub known_card: Option<u64>,
}

struct RunningTurn {
    stop: CancellationToken,
    /// Tells whether a message went out.
    task: JoinHandle<bool>,
}

impl Chat {
    pub fn new(session: Arc<Session>) -> Self {
        Self { session, turn: None, known_card: None }
    }

    pub fn is_running(&self) -> bool {
        self.turn.is_some()
    }

    pub fn standing(&self) -> Standing {
        match self.session.controls.waiting_card() {
            Some(_) => Standing::Waiting,
            None if self.is_running() => Standing::Running,
            None => Standing::Idle,
        }
    }

    pub fn is_due(&self) -> bool {
        !self.is_running() && self.session.controls.has_queue()
    }

    /// Without a desk, the turn ends at once with that problem.
    pub fn start_turn(&mut self, desk: Result<Desk, String>, restorer: Restorer) {
        let stop = CancellationToken::new();
        self.turn = Some(RunningTurn { task: tokio::spawn(take_turn(desk, restorer, stop.clone())), stop });
    }

    /// Waits until the turn has ended. Tells whether it was stopped before its message went out.
    pub async fn stop_turn(&mut self) -> bool {
        let Some(RunningTurn { stop, task }) = self.turn.take() else { return false };
        stop.cancel();
        task.await.is_ok_and(|has_sent| !has_sent)
    }

    pub fn has_just_ended(&mut self, context: &mut Context<'_>) -> bool {
        self.turn.take_if(|turn| turn.task.poll_unpin(context).is_ready()).is_some()
    }
}

async fn take_turn(desk: Result<Desk, String>, restorer: Restorer, stop: CancellationToken) -> bool {
    let (services, session) = (restorer.services.clone(), restorer.session.clone());
    let controls = &session.controls;
    controls.events.send(Event::TurnStarted { session: session.id.clone() });
    let is_rewrite = controls.status().queued.first().is_some_and(|message| slash::is_rewrite(message));
    let outcome = match &desk {
        Ok(desk) => Turn::at(desk, &stop).run().await,
        Err(message) => Outcome::Error { message: message.clone() },
    };
    let is_cut_off = outcome == Outcome::Stopped && services.is_closing.is_cancelled();
    let outcome = if is_cut_off { Outcome::Interrupted } else { outcome };
    // A message that comes from here on starts the next turn.
    session.give_back(controls.take_queue().iter().map(|submission| submission.text.to_string()).collect());

    if services.checkpoints.record_turn(&session).await {
        services.checkpoints.collect_in_background();
        restorer.run(Errand::ExtendReview { starts_one: is_rewrite }).await;
    }
    let has_sent = session.read(|state| state.conversation.turn_is_open);
    if let Some(usage) = session.read(State::usage_of_open_turn) {
        services.account.count_turn_in_background(usage);
    }
    session.close_turn(outcome.clone());
    session.publish();
    let has_queue = controls.has_queue();
    controls.update_status(|status| (status.busy, status.activity) = (has_queue, None));
    if !controls.events.is_shown() && !stop.is_cancelled() {
        services.outlet.send(Event::Info(match &outcome {
            Outcome::Error { message } => format!("{} failed: {message}", session.name()),
            Outcome::Limit { .. } => format!("{} has paused at its limit of steps.", session.name()),
            _ => format!("{} has finished.", session.name()),
        }));
    }
    if let (Ok(desk), Outcome::Done) = (desk, &outcome) {
        turn::title::give_in_background(desk);
    }
    controls.events.send(Event::TurnEnded { session: session.id.clone(), outcome });
    has_sent
}
