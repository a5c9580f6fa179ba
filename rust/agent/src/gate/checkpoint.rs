//! The snapshots on either side of a modifying call.

use std::collections::HashMap;
use std::sync::atomic::Ordering;

use hypex_checkpoint::{Evidence, OpenStep, Scope};
use hypex_workspace::text;

use crate::open_files::{OpenFiles, WhenDeleted};
use crate::tools::Context;
use crate::{FileChange, Proposal, Record, files};

const MAX_NAMED_SKIPS: usize = 12;

/// A call that is about to change files.
pub struct Guard<'a> {
    context: Context<'a>,
    /// For a command, which can change any file.
    open_files: Option<OpenFiles>,
    step: Option<OpenStep>,
}

impl<'a> Guard<'a> {
    pub fn new(context: Context<'a>) -> Self {
        Self { context, open_files: None, step: None }
    }

    /// Fails with the cause, in which case the call can still run, unprotected.
    pub async fn take_snapshot(&mut self, tool: &str, proposal: &Proposal) -> Result<(), String> {
        let Context { services, session, stop, .. } = self.context;
        let (subject, scope, unsaved) = match proposal {
            Proposal::Read(_) | Proposal::Look { .. } | Proposal::Send { .. } => return Ok(()),
            Proposal::Artifact(version) => (&version.file, Scope::Paths(version.paths.to_vec()), HashMap::new()),
            Proposal::Write(change) => {
                let typed =
                    change.before.clone().filter(|_| change.saves_buffer).map(|text| (change.file.real.clone(), text));
                (&change.file.shown, Scope::Paths(vec![change.file.real.clone()]), HashMap::from_iter(typed))
            }
            Proposal::Run { command, .. } | Proposal::Act { title: command, .. } => {
                self.open_files = Some(OpenFiles::note(&*services.editor).await.map_err(|error| error.0)?);
                (
                    command,
                    self.scope_of_command(),
                    files::unsaved_texts(&*services.editor).await.map_err(|error| error.0)?,
                )
            }
        };
        session.controls.set_activity("Taking a checkpoint");
        let (thread, label, stop) =
            (session.id.clone(), text::on_one_line(&text::shorten(&format!("{tool} {subject}"), 200)), stop.clone());
        let begun = services
            .checkpoints
            .with(move |store| store.begin(&thread, label, scope, &unsaved, &|| stop.is_cancelled()));
        let step = self.step.insert(begun.await.map_err(|error| error.to_string())?);
        let more = step.skipped.len().checked_sub(MAX_NAMED_SKIPS).filter(|&more| more > 0);
        let skipped =
            step.skipped.iter().take(MAX_NAMED_SKIPS).cloned().chain(more.map(|more| format!("{more} more"))).collect();
        session.record(Record::StepBegan { opening: step.opening.clone(), skipped });
        Ok(())
    }

    /// For work on buffers during the step, which must not be taken for the user's.
    pub async fn as_agents_work<T>(&mut self, work: impl Future<Output = T>) -> T {
        let Some(open_files) = &mut self.open_files else { return work.await };
        let untouched = open_files.untouched(self.context.editor()).await;
        let done = work.await;
        open_files.keep_untouched(&untouched, self.context.editor()).await;
        done
    }

    /// Shows what a long step has written so far.
    pub async fn reload_buffers(&mut self) {
        let (Some(open_files), editor) = (self.open_files.clone(), self.context.editor()) else { return };
        self.as_agents_work(open_files.reload_changed(editor, WhenDeleted::KeepText)).await;
    }

    /// Records what the call changed, then brings the buffers up to date. Names those kept for their unsaved text.
    pub async fn close(mut self, proposal: &Proposal, written: Option<FileChange>) -> Vec<String> {
        let Context { services, setup, session, .. } = self.context;
        if let Some(step) = self.step.take()
            && let Err(error) = self.record_effect(step, written, proposal).await
        {
            session.controls.events.problem(format!("The closing snapshot failed: {error}. Undo will ask first."));
        }
        let Some(open_files) = self.open_files else { return Vec::new() };
        let kept = open_files.reload_changed(&*services.editor, WhenDeleted::KeepText).await;
        kept.iter().map(|path| setup.workspace.show(path)).collect()
    }

    async fn record_effect(
        &self,
        step: OpenStep,
        written: Option<FileChange>,
        proposal: &Proposal,
    ) -> hypex_checkpoint::Result<()> {
        let Context { services, session, .. } = self.context;
        let id = step.opening.step;
        // The snapshot comes first: a save that it sees is then sure to be among the evidence.
        let step = services.checkpoints.with(|store| store.observe(step)).await?;
        let has_made_version = matches!(proposal, Proposal::Artifact(version) if version.is_on_disk());
        let evidence = match (&self.open_files, written) {
            (Some(open_files), _) => open_files.evidence(&*services.editor).await,
            (_, Some(FileChange { file, before, after, saves_buffer, .. })) => {
                Evidence::Wrote { path: file.real, before, was_unsaved: saves_buffer, after }
            }
            _ if has_made_version => {
                Evidence::Ran { users_own: Vec::new(), unclear: Vec::new(), all_unclear_since: None }
            }
            _ => Evidence::Failed,
        };
        let effect = services.checkpoints.with(|store| store.finish(step, evidence)).await?;
        services.checkpoints.record_end(session, id, effect).await;
        Ok(())
    }

    fn scope_of_command(&self) -> Scope {
        let Context { services, session, setup, .. } = self.context;
        if !services.checkpoints.store.is_too_broad() {
            return Scope::Workspace;
        }
        if !services.checkpoints.has_said_too_broad.swap(true, Ordering::Relaxed) {
            let text = "This workspace is too broad to snapshot. Of what a command does, undo covers only files that \
                are open or that the agent has read or written.";
            session.record(Record::Notice { text: text.into() });
        }
        let root = setup.workspace.root();
        let mut paths =
            session.read(|state| state.conversation.seen.keys().map(|path| root.join(path)).collect::<Vec<_>>());
        paths.extend(self.open_files.iter().flat_map(OpenFiles::buffers).map(|buffer| buffer.real_path.clone()));
        Scope::Paths(paths)
    }
}
