//! Cuts the conversation short.

use super::Restorer;
use crate::session::timeline::last_exchange;
use crate::{Event, Outcome, Record};

impl Restorer {
    pub(super) fn rewind(&self) {
        let Some(start) = self.session.read(|state| Some(last_exchange(&state.history)?.0)) else {
            return self.say("There is nothing to rewind.");
        };
        let (batches, calls): (Vec<_>, Vec<_>) = self.session.read(|state| {
            let in_exchange = state.timeline.in_force().filter(|batch| batch.history_before >= Some(start));
            in_exchange.map(|batch| (batch.id, super::entry_of(batch).calls)).unzip()
        });
        self.cut_conversation(start);
        if !batches.is_empty() {
            self.send(Event::RewoundPastChanges { batches, calls: calls.concat() });
        }
    }

    /// Keeps that many records. A message that the cut starts at goes back to the user.
    pub(super) fn cut_conversation(&self, kept: usize) {
        let (records, message) = self.session.read(|state| {
            let dropped = &state.history[kept.min(state.history.len())..];
            let message = match dropped {
                [Record::System { .. }, Record::User { text, .. }, ..] | [Record::User { text, .. }, ..] => {
                    Some(text.clone())
                }
                _ => None,
            };
            (dropped.len(), message)
        });
        self.session.record(Record::Rewind { records });
        self.session.close_turn(Outcome::Stopped);
        self.session.give_back(Vec::from_iter(message));
    }
}
