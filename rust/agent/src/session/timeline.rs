//! A session's batches, and which of them are undone. Unlike the conversation, no rewind cuts it.

use hypex_checkpoint::{Effect, Opening};

use super::record::{Counts, Record};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    pub batches: Vec<Batch>,
    /// What redo takes back, newest last.
    pub restores: Vec<Restore>,
    /// Steps whose closing snapshot is missing.
    pub unclosed: Vec<Opening>,
    /// Restores that a crash cut short. They join the next one.
    pub unfinished: Vec<Effect>,
    pub turn: usize,
    is_in_batch: bool,
    /// All that an external agent does for one message is one batch.
    is_agents_turn: bool,
}

/// The modifying calls of one reply.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    /// When it began, in microseconds.
    pub id: u64,
    pub turn: usize,
    pub prompt: String,
    /// How much of the history came before it. `None` once it has been rewound away.
    pub history_before: Option<usize>,
    pub steps: Vec<Step>,
    pub skipped: Vec<String>,
    pub is_undone: bool,
    /// The batches that were undone when this one began.
    pub undone_before: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: u64,
    pub label: String,
    pub effect: Option<Effect>,
    pub counts: Counts,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Restore {
    pub effects: Vec<Effect>,
    pub undone: Vec<u64>,
    pub applied: Vec<u64>,
}

impl Timeline {
    /// `history` is the conversation's records before this one.
    pub fn apply(&mut self, record: &Record, history: &[Record]) {
        match record {
            Record::ReplyEnd { .. } => self.is_in_batch &= self.is_agents_turn,
            Record::User { .. } => self.is_agents_turn = false,
            Record::AgentTurn { .. } => (self.is_in_batch, self.is_agents_turn) = (false, true),
            Record::TurnEnd { .. } => self.turn += 1,
            Record::StepBegan { opening, skipped } => {
                if !std::mem::replace(&mut self.is_in_batch, true) {
                    self.begin_batch(opening.step, history);
                }
                let batch = self.batches.last_mut().expect("a batch was just ensured");
                batch.steps.push(Step {
                    id: opening.step,
                    label: opening.label.clone(),
                    effect: None,
                    counts: Counts::default(),
                });
                batch
                    .skipped
                    .extend(skipped.iter().filter(|name| !batch.skipped.contains(name)).cloned().collect::<Vec<_>>());
                self.unclosed.push(opening.clone());
            }
            Record::StepEnded { step, effect, counts } => {
                self.unclosed.retain(|opening| opening.step != *step);
                if let Some(ended) =
                    self.batches.iter_mut().rev().flat_map(|batch| &mut batch.steps).find(|each| each.id == *step)
                {
                    (ended.effect, ended.counts) = (effect.clone(), *counts);
                }
            }
            Record::RestoreBegan { effect } => self.unfinished.push(effect.clone()),
            Record::RestoreEnded { undone, applied, is_redo } => {
                for batch in &mut self.batches {
                    batch.is_undone = (batch.is_undone || undone.contains(&batch.id)) && !applied.contains(&batch.id);
                }
                let effects = std::mem::take(&mut self.unfinished);
                match is_redo {
                    true => drop(self.restores.pop()),
                    false => self.restores.push(Restore { effects, undone: undone.clone(), applied: applied.clone() }),
                }
            }
            Record::Rewind { records } => {
                let kept = history.len().saturating_sub(*records);
                self.batches.iter_mut().for_each(|batch| _ = batch.history_before.take_if(|before| *before >= kept));
            }
            _ => {}
        }
    }

    /// The batches that changed something and are not undone, oldest first.
    pub fn in_force(&self) -> impl DoubleEndedIterator<Item = &Batch> {
        self.batches.iter().filter(|batch| !batch.is_undone && batch.effects().next().is_some())
    }

    pub fn batch(&self, id: u64) -> Option<&Batch> {
        self.batches.iter().find(|batch| batch.id == id)
    }

    /// The way back through these batches.
    pub fn backwards(&self, ids: &[u64]) -> Vec<Effect> {
        let batches = self.batches.iter().filter(|batch| ids.contains(&batch.id));
        batches.flat_map(Batch::effects).rev().map(Effect::reversed).collect()
    }

    fn begin_batch(&mut self, id: u64, history: &[Record]) {
        let exchange = last_exchange(history);
        let reply_end = history.iter().rposition(|record| matches!(record, Record::ReplyEnd { .. })).unwrap_or(0);
        let reply_start = reply_end - history[..reply_end].iter().rev().take_while(|record| record.is_piece()).count();
        let (exchange_start, prompt) = exchange.unwrap_or_default();
        // Going back to an exchange's first batch hands its message back, too.
        let is_first = self.batches.last().is_none_or(|last| last.history_before < Some(exchange_start));
        self.batches.push(Batch {
            id,
            turn: self.turn,
            prompt: hypex_workspace::text::shorten(prompt, 500),
            history_before: Some(if is_first { exchange_start } else { reply_start }),
            steps: Vec::new(),
            skipped: Vec::new(),
            is_undone: false,
            undone_before: self.batches.iter().filter(|batch| batch.is_undone).map(|batch| batch.id).collect(),
        });
    }
}

impl Batch {
    pub fn effects(&self) -> impl DoubleEndedIterator<Item = &Effect> {
        self.steps.iter().filter_map(|step| step.effect.as_ref())
    }
}

/// Where the last message of the user's starts, with the system prompt that it set, and its text.
pub fn last_exchange(history: &[Record]) -> Option<(usize, &str)> {
    history.iter().enumerate().rev().find_map(|(index, record)| match record {
        Record::User { text, .. } => {
            let set_system_prompt = matches!(history[..index].last(), Some(Record::System { .. }));
            Some((index - usize::from(set_system_prompt), text.as_str()))
        }
        _ => None,
    })
}
