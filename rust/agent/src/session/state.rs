//! What a session's records add up to. Live state and replay both go through `apply`.

use std::sync::Arc;

use hypex_provider::{Effort, Usage};

use super::conversation::Conversation;
use super::log::Label;
use super::record::{Record, Title};
use super::timeline::Timeline;
use crate::Spending;
use crate::acp::AgentSession;
use crate::model::ModelChoice;
use crate::prompt::pins::Pin;

#[derive(Debug, Default, PartialEq)]
pub struct State {
    /// The records of the chat as it stands, after any rewinds. A front end borrows them to draw it.
    pub history: Arc<Vec<Record>>,
    pub conversation: Conversation,
    pub timeline: Timeline,
    /// Overrides the option.
    pub profile: Option<String>,
    pub model: Option<ModelChoice>,
    /// Overrides the option, with the model's default if the inner one is `None`.
    pub effort: Option<Option<Effort>>,
    pub agent: Option<AgentSession>,
    pub pins: Vec<Pin>,
    pub title: Option<Title>,
    pub is_archived: bool,
    /// A rewind gives no money back.
    pub spending: Spending,
}

impl State {
    pub fn of(records: Vec<Record>) -> Self {
        let mut state = Self::default();
        records.into_iter().for_each(|record| state.apply(&record));
        state
    }

    pub fn label(&self) -> Label {
        let title = self.title.as_ref().map(|title| title.text.clone());
        Label { title, first_words: self.conversation.first_words.clone(), is_archived: self.is_archived }
    }

    /// `None` until the model has replied in it.
    pub fn usage_of_open_turn(&self) -> Option<Usage> {
        let records = self.history.iter().rev().take_while(|record| !matches!(record, Record::TurnEnd { .. }));
        records.flat_map(usages_in).copied().reduce(|sum, usage| Usage {
            input_tokens: sum.input_tokens.saturating_add(usage.input_tokens),
            output_tokens: sum.output_tokens.saturating_add(usage.output_tokens),
            ..Usage::default()
        })
    }

    /// Records from which another session gets this chat and its choices, but not its checkpoints.
    pub fn portable(&self) -> Vec<Record> {
        let choices = [
            self.title.clone().map(|title| Record::Titled { title, usage: None }),
            self.model.clone().map(Record::ModelChosen),
            self.effort.map(|effort| Record::EffortChosen { effort }),
            self.profile.clone().map(|name| Record::ProfileChosen { name }),
        ];
        let pins = self.pins.iter().map(|pin| Record::Pinned { pin: pin.clone() });
        choices.into_iter().flatten().chain(pins).chain(self.history.iter().cloned()).collect()
    }

    pub fn apply(&mut self, record: &Record) {
        self.timeline.apply(record, &self.history);
        for Usage { cost, .. } in usages_in(record) {
            self.spending.dollars += cost.unwrap_or(0.0);
            self.spending.has_unknown |= cost.is_none();
        }
        // An agent cannot forget, and knows nothing of what another was told.
        self.agent.take_if(|_| matches!(record, Record::User { .. } | Record::Rewind { .. }));
        match record {
            Record::AgentTurn { session } => self.agent.clone_from(session),
            Record::ModelChosen(choice) => self.model = Some(choice.clone()),
            Record::EffortChosen { effort } => self.effort = Some(*effort),
            Record::StepBegan { .. }
            | Record::StepEnded { .. }
            | Record::RestoreBegan { .. }
            | Record::RestoreEnded { .. } => {}
            Record::Archived | Record::Unarchived => self.is_archived = *record == Record::Archived,
            Record::Titled { title, .. } => self.title = Some(title.clone()),
            Record::ProfileChosen { name } => self.profile = Some(name.clone()),
            Record::Unpinned { name } => self.pins.retain(|pin| pin.name() != *name),
            Record::Pinned { pin } => {
                self.pins.retain(|earlier| earlier.name() != pin.name());
                self.pins.push(pin.clone());
            }
            Record::Rewind { records } => {
                let history = Arc::make_mut(&mut self.history);
                let dropped = history.split_off(history.len().saturating_sub(*records));
                // What happened to the files stays true, and the model has yet to hear of it.
                history.extend(dropped.into_iter().filter(|record| matches!(record, Record::FilesRestored { .. })));
                self.conversation = Conversation::default();
                self.history.iter().for_each(|record| self.conversation.apply(record));
                // The model's title was about the first message.
                self.title.take_if(|title| !title.is_users && self.conversation.first_words.is_none());
            }
            _ => {
                self.is_archived &= !matches!(record, Record::User { .. });
                self.conversation.apply(record);
                let history = Arc::make_mut(&mut self.history);
                if !history.last_mut().is_some_and(|last| last.absorb(record)) {
                    history.push(record.clone());
                }
            }
        }
    }
}

fn usages_in(record: &Record) -> &[Usage] {
    match record {
        Record::ReplyEnd { usage, .. } | Record::Titled { usage, .. } => usage.as_slice(),
        Record::Summarised { usages, .. } => usages,
        _ => &[],
    }
}
