//! Works out which steps a restore goes through, and asks where the way is not clear.

use std::sync::Arc;

use hypex_checkpoint::{ChangedFile, Effect, FileDiff, OnConflict, Plan, PlannedFile, Request, Verdict};
use hypex_workspace::diff::Patch;

use super::carry_out::{EditorState, Intent};
use super::interface::{Decision, Question, Target};
use super::{Failure, MAX_PREVIEWED_FILES, Restorer, Review};
use crate::Event;
use crate::session::timeline::Timeline;

pub const ALL_THE_WAY: Decision = Decision { on_conflict: OnConflict::Overwrite, takes_doubtful: true };

impl Restorer {
    pub(super) async fn restore(
        &self,
        target: Target,
        decision: Option<Decision>,
        review: &mut Option<Review>,
    ) -> Result<(), Failure> {
        let only = if let Target::File { path, .. } = &target { Some(path.clone()) } else { None };
        if only.is_none() {
            self.services.checkpoints.recover(&self.session).await;
        }
        match self.session.read(|state| route_to(&target, &state.timeline)) {
            Ok((effects, intent)) => {
                let editor = EditorState::look(&*self.services.editor).await?;
                let plan = self.plan(&effects, &editor, decision.unwrap_or_default(), only.as_deref()).await?;
                if decision.is_none() && plan.files.iter().any(|file| is_in_question(&file.verdict)) {
                    // By the time of the answer, "the last batch" could be another one.
                    let target =
                        if matches!(target, Target::Undo) { Target::Batches { ids: intent.undone } } else { target };
                    return self.ask(target, plan, &effects, &editor).await;
                }
                self.carry_out(plan, &editor, intent).await?;
                match &only {
                    Some(path) => self.refresh_review(path, true, review).await?,
                    None => self.end_review(review),
                }
            }
            Err(_) if matches!(target, Target::Before { conversation: true, .. }) => {}
            Err(nothing_to_do) => self.say(nothing_to_do),
        }
        if let Target::Before { batch, conversation: true, .. } = target
            && let Some(kept) = self.session.read(|state| state.timeline.batch(batch)?.history_before)
        {
            self.cut_conversation(kept);
        }
        Ok(())
    }

    pub(super) async fn plan(
        &self,
        effects: &[Effect],
        editor: &EditorState,
        decision: Decision,
        only: Option<&std::path::Path>,
    ) -> Result<Plan, Failure> {
        let (effects, buffers, only) = (effects.to_vec(), Arc::clone(&editor.buffers), only.map(ToOwned::to_owned));
        let Decision { on_conflict, takes_doubtful } = decision;
        let planning = self.services.checkpoints.with(move |store| {
            store.plan(&Request {
                effects: &effects,
                buffers: &buffers,
                on_conflict,
                takes_doubtful,
                only: only.as_deref(),
            })
        });
        Ok(planning.await?)
    }

    async fn ask(
        &self,
        target: Target,
        careful: Plan,
        effects: &[Effect],
        editor: &EditorState,
    ) -> Result<(), Failure> {
        let files = careful.files.iter().filter(|file| !file.is_folder() || file.verdict == Verdict::Conflict);
        let (mut in_question, others): (Vec<_>, Vec<_>) = files.partition(|file| is_in_question(&file.verdict));
        let has_conflicts = in_question.iter().any(|file| file.verdict == Verdict::Conflict);
        let has_doubts = careful.files.iter().any(|file| matches!(file.verdict, Verdict::Doubtful(_)));
        let clear = others.iter().filter(|file| comes_back_safely(file)).count();
        let more_in_question = in_question.drain(in_question.len().min(MAX_PREVIEWED_FILES)..).count();

        let shown: Vec<_> = in_question.iter().map(|file| (file.path.clone(), file.verdict.clone())).collect();
        let bold = self.plan(effects, editor, ALL_THE_WAY, None).await?;
        let workspace = self.workspace.clone();
        let previewing = self.services.checkpoints.with(move |store| {
            let preview = |(real_path, verdict): (std::path::PathBuf, Verdict)| {
                let planned = bold.files.iter().find(|file| file.path == real_path);
                let [now, then] = planned.map(|file| store.views(file)).transpose()?.unwrap_or_default();
                let patch =
                    now.text().zip(then.text()).map(|(now, then)| Patch::between(now, then)).unwrap_or_default();
                let note = match verdict {
                    Verdict::Doubtful(reason) => format!("may not be the agent's: {reason}"),
                    _ => "conflicts with a later change".into(),
                };
                let file =
                    ChangedFile { path: workspace.show(&real_path), added: patch.added, removed: patch.removed, note };
                Ok(FileDiff { real_path, file, patch })
            };
            shown.into_iter().map(preview).collect::<Result<Vec<_>, _>>()
        });
        let mut files = previewing.await?;
        let is_secret = |diff: &&mut FileDiff| self.is_secret(&diff.real_path, &[diff.patch.text.as_bytes()]);
        files.iter_mut().filter(is_secret).for_each(|diff| diff.patch.text.clear());
        self.send(Event::Question(Question { target, has_conflicts, has_doubts, files, more_in_question, clear }));
        Ok(())
    }
}

fn is_in_question(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Conflict | Verdict::Doubtful(_))
}

fn comes_back_safely(file: &PlannedFile) -> bool {
    match file.verdict {
        Verdict::Restored | Verdict::Merged => true,
        // A move has two ends.
        Verdict::Moved { .. } => file.existence().1,
        _ => false,
    }
}

/// Fails with what to tell the user where there is nothing to do.
fn route_to(target: &Target, timeline: &Timeline) -> Result<(Vec<Effect>, Intent), &'static str> {
    let undoing = |title: &str, undone: Vec<u64>, applied: Vec<u64>| {
        let forwards =
            timeline.batches.iter().filter(|batch| applied.contains(&batch.id)).flat_map(|batch| batch.effects());
        let effects: Vec<_> = timeline.backwards(&undone).into_iter().chain(forwards.cloned()).collect();
        let intent = Intent { title: title.into(), undone, applied, is_redo: false };
        Some((effects, intent)).filter(|(effects, _)| !effects.is_empty())
    };
    let in_force = || timeline.in_force().map(|batch| batch.id);
    match target {
        Target::Undo => undoing("Undid the agent's changes", in_force().next_back().into_iter().collect(), Vec::new())
            .ok_or("There is nothing to undo."),
        Target::Batches { ids } => {
            undoing("Undid the agent's changes", in_force().filter(|id| ids.contains(id)).collect(), Vec::new())
                .ok_or("That is undone already.")
        }
        Target::File { ids, .. } => Ok((timeline.backwards(ids), Intent::outside_batches("Reverted a file in review"))),
        Target::Redo => {
            let last = timeline.restores.last().ok_or("There is nothing to redo.")?;
            let intent = Intent {
                title: "Redid the changes".into(),
                undone: last.applied.clone(),
                applied: last.undone.clone(),
                is_redo: true,
            };
            Ok((last.effects.iter().rev().map(Effect::reversed).collect(), intent))
        }
        Target::Before { batch, files, .. } => {
            let then = timeline.batch(*batch).filter(|_| *files).ok_or("There is no such checkpoint.")?;
            let was_in_force = |id: &u64| *id < then.id && !then.undone_before.contains(id);
            let undone_now = timeline.batches.iter().filter(|batch| batch.is_undone).map(|batch| batch.id);
            undoing(
                "Went back to a checkpoint",
                in_force().filter(|id| !was_in_force(id)).collect(),
                undone_now.filter(was_in_force).collect(),
            )
            .ok_or("The agent has changed nothing since that checkpoint.")
        }
    }
}
