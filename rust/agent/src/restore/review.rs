//! The agent's changes as hunks of the files as they are now. The user's own edits are never among them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hypex_checkpoint::{Effect, Verdict, Version};
use hypex_workspace::Access;
use hypex_workspace::merge::{Clash, merge};

use super::carry_out::{EditorState, Intent};
use super::interface::{ReviewAction, ReviewFile, ReviewHunk, Target};
use super::texts::{MAX_SHOWN_LINES, Texts};
use super::undo::ALL_THE_WAY;
use super::{Failure, Restorer};
use crate::session::State;
use crate::{Event, files};

const MAX_FILES: usize = 500;

pub struct Review {
    batches: Vec<u64>,
    files: Vec<File>,
}

struct File {
    path: PathBuf,
    note: String,
    /// `None` for what can only be taken as a whole.
    texts: Option<Texts>,
    /// Some or all of it has been kept.
    has_kept: bool,
    agent_lines: HashSet<String>,
}

impl Restorer {
    pub(super) async fn start_review(&self, whole_session: bool, review: &mut Option<Review>) -> Result<(), Failure> {
        self.end_review(review);
        let batches: Vec<_> = self.session.read(|state| {
            let last_turn = state.timeline.in_force().next_back().map(|batch| batch.turn);
            let chosen = state.timeline.in_force().filter(|batch| whole_session || Some(batch.turn) == last_turn);
            chosen.map(|batch| batch.id).collect()
        });
        let files = self.files_changed_by(&batches).await?;
        if files.is_empty() {
            self.say("There are no changes to review.");
            return Ok(());
        }
        self.announce(review.insert(Review { batches, files }), false).await
    }

    pub(super) async fn extend_review(&self, starts_one: bool, review: &mut Option<Review>) -> Result<(), Failure> {
        if starts_one && review.is_none() {
            let batches: Vec<_> = self.session.read(|State { timeline, .. }| {
                timeline.in_force().filter(|batch| batch.turn == timeline.turn).map(|batch| batch.id).collect()
            });
            let files = self.files_changed_by(&batches).await?;
            *review = (!files.is_empty()).then_some(Review { batches, files });
        }
        let Some(review) = review else { return Ok(()) };
        let is_new = |id: &u64| Some(id) > review.batches.last();
        let batches: Vec<_> =
            self.session.read(|state| state.timeline.in_force().map(|batch| batch.id).filter(is_new).collect());
        for mut file in self.files_changed_by(&batches).await? {
            if let Some(position) = review.files.iter().position(|earlier| earlier.path == file.path) {
                let earlier = review.files.remove(position);
                if let Some((texts, earlier)) = file.texts.as_mut().zip(earlier.texts) {
                    let pending = earlier.carried_to(texts.with.clone()).without;
                    texts.without = merge(&texts.with, &texts.without, &pending, Clash::Theirs).bytes;
                }
                file.has_kept = earlier.has_kept && file.texts.is_some();
                file.agent_lines.extend(earlier.agent_lines);
            }
            review.files.push(file);
        }
        review.files.sort_by(|one, other| one.path.cmp(&other.path));
        review.batches.extend(batches);
        self.announce(review, true).await
    }

    async fn announce(&self, review: &Review, is_extension: bool) -> Result<(), Failure> {
        let mut files = Vec::new();
        for file in &review.files {
            files.push(if is_extension {
                self.describe_now(file, &review.batches).await?
            } else {
                self.describe(file, file.texts.as_ref(), false)
            });
        }
        self.send(Event::ReviewStarted { files, is_extension });
        Ok(())
    }

    async fn files_changed_by(&self, batches: &[u64]) -> Result<Vec<File>, Failure> {
        let effects = self.session.read(|state| state.timeline.backwards(batches));
        let mut plan =
            self.plan(&effects, &EditorState::look(&*self.services.editor).await?, ALL_THE_WAY, None).await?;
        plan.files.retain(|file| {
            !file.is_folder() && !matches!(file.verdict, Verdict::Unchanged | Verdict::NotKept | Verdict::Moved { .. })
        });
        if plan.files.len() > MAX_FILES {
            self.say(&format!("Reviewing the first {MAX_FILES} of {} files.", plan.files.len()));
        }
        let reading = self.services.checkpoints.with(move |store| {
            let mut diffs = Vec::new();
            for effect in effects.iter().map(Effect::reversed) {
                diffs.extend(store.describe(&[effect], 2 * MAX_FILES)?.0);
            }
            let read = |file: &hypex_checkpoint::PlannedFile| {
                let patches = diffs.iter().filter(|diff| diff.real_path == file.path);
                let added = patches.flat_map(|diff| diff.patch.text.lines()).filter_map(|line| line.strip_prefix('+'));
                Ok((file.path.clone(), store.views(file)?, added.map(str::to_owned).collect()))
            };
            plan.files.iter().take(MAX_FILES).map(read).collect::<Result<Vec<_>, _>>()
        });
        let file_of = |(path, [now, then], agent_lines): (PathBuf, [Version; 2], _)| {
            let texts = now.text().zip(then.text()).filter(|(now, then)| now != then);
            let is_secret = texts.is_some_and(|(now, then)| self.is_secret(&path, &[now, then]));
            let note = if is_secret { "secret, not shown".into() } else { then.note_on_becoming(&now) };
            let texts = texts
                .filter(|_| !is_secret)
                .map(|(with, without)| Texts { with: with.into(), without: without.into() });
            File { path, note, texts, has_kept: false, agent_lines }
        };
        Ok(reading.await?.into_iter().map(file_of).collect())
    }

    pub(super) fn end_review(&self, review: &mut Option<Review>) {
        if review.take().is_some() {
            self.send(Event::ReviewEnded);
        }
    }

    pub(super) async fn act_in_review(
        &self,
        path: &Path,
        line: usize,
        action: ReviewAction,
        review: &mut Option<Review>,
    ) -> Result<(), Failure> {
        let Some(Review { batches, files }) = review else { return Ok(()) };
        let Some(file) = files.iter_mut().find(|file| file.path == path) else { return Ok(()) };
        let whole_file = Target::File { ids: batches.clone(), path: path.into() };
        let texts = self.texts_now(file).await?;
        let hunk = texts.as_ref().and_then(|texts| texts.hunk_at(line.max(1)));
        let name = self.workspace.show(path);
        let at_stake = match (&action, &texts) {
            (ReviewAction::RevertHunk { confirmed: false }, Some(_)) => Vec::from_iter(hunk.clone()),
            (ReviewAction::RevertFile { confirmed: false }, Some(texts)) if file.has_kept => texts.hunks(),
            _ => Vec::new(),
        };
        let doomed = texts.iter().flat_map(|texts| texts.added_by(&at_stake));
        let users_own: Vec<_> = doomed.filter(|line| !file.agent_lines.contains(line)).take(MAX_SHOWN_LINES).collect();
        if !users_own.is_empty() {
            let (path, is_whole_file) =
                (path.to_string_lossy().into_owned(), matches!(action, ReviewAction::RevertFile { .. }));
            self.send(Event::RevertQuestion { path, line, is_whole_file, lines: users_own });
            return Ok(());
        }
        match (action, texts, hunk) {
            (ReviewAction::Refresh, ..) => return self.refresh_review(path, false, review).await,
            (ReviewAction::Compare, Some(Texts { with, without }), _) => {
                self.send(Event::Comparison {
                    sides: ["without the changes", "now"].map(String::from),
                    name,
                    before: without,
                    after: with,
                });
                return Ok(());
            }
            (ReviewAction::Comment { text }, texts, hunk) => {
                let quote = texts.zip(hunk).map(|(texts, hunk)| texts.quote(&hunk)).unwrap_or_default();
                self.send(Event::Compose(format!("About your change to {name}:{line}:\n{quote}\n{text}")));
                return Ok(());
            }
            (ReviewAction::KeepFile, texts, _) | (ReviewAction::KeepHunk, texts @ None, _) => {
                (file.texts, file.has_kept) = (texts.map(|texts| Texts { without: texts.with.clone(), ..texts }), true);
            }
            (ReviewAction::KeepHunk, Some(texts), Some(hunk)) => {
                (file.texts, file.has_kept) = (Some(texts.keeping(hunk)), true);
            }
            (ReviewAction::RevertFile { .. }, Some(texts), _) if file.has_kept => {
                self.rewrite(path, &texts.with, &texts.without).await?
            }
            (ReviewAction::RevertFile { .. }, ..) | (ReviewAction::RevertHunk { .. }, None, _) => {
                return self.restore(whole_file, None, review).await;
            }
            (ReviewAction::RevertHunk { .. }, Some(texts), Some(hunk)) => {
                let reverted = texts.reverting(hunk);
                // The hunk is the file's coming or going, which is more than its lines.
                if !file.has_kept && (reverted.is_empty() || texts.with.is_empty()) {
                    return self.restore(whole_file, None, review).await;
                }
                self.rewrite(path, &texts.with, &reverted).await?;
            }
            _ => {
                self.say("There is no hunk here.");
                return Ok(());
            }
        }
        self.refresh_review(path, true, review).await
    }

    pub(super) async fn refresh_review(
        &self,
        path: &Path,
        moves_on: bool,
        review: &mut Option<Review>,
    ) -> Result<(), Failure> {
        let Some(Review { batches, files }) = review else { return Ok(()) };
        let Some(file) = files.iter().find(|file| file.path == path) else { return Ok(()) };
        self.send(Event::ReviewChanged { file: self.describe_now(file, batches).await?, moves_on });
        Ok(())
    }

    async fn describe_now(&self, file: &File, batches: &[u64]) -> Result<ReviewFile, Failure> {
        let (texts, path) = (self.texts_now(file).await?, file.path.as_path());
        let mut is_settled = file.has_kept;
        if texts.is_none() && !is_settled {
            let effects = self.session.read(|state| state.timeline.backwards(batches));
            let plan =
                self.plan(&effects, &EditorState::look(&*self.services.editor).await?, ALL_THE_WAY, Some(path)).await?;
            is_settled = plan.files.iter().all(|file| file.verdict == Verdict::Unchanged);
        }
        Ok(self.describe(file, texts.as_ref(), is_settled))
    }

    async fn texts_now(&self, file: &File) -> Result<Option<Texts>, Failure> {
        let Some(texts) = &file.texts else { return Ok(None) };
        let current = files::read(&*self.services.editor, &self.workspace.resolve(&file.path, Access::Read)?).await;
        Ok(Some(texts.carried_to(current.map_err(|error| error.0)?.bytes.unwrap_or_default())))
    }

    async fn rewrite(&self, path: &Path, from: &[u8], to: &[u8]) -> Result<(), Failure> {
        let editor = EditorState::look(&*self.services.editor).await?;
        let (path, from, to, buffers) = (path.to_owned(), from.to_vec(), to.to_vec(), Arc::clone(&editor.buffers));
        let plan = self.services.checkpoints.with(move |store| store.plan_text(&path, &from, &to, &buffers)).await?;
        self.carry_out(plan, &editor, Intent::outside_batches("Reverted a hunk in review")).await
    }

    fn describe(&self, file: &File, texts: Option<&Texts>, is_settled: bool) -> ReviewFile {
        let hunks = match texts {
            None => Vec::from_iter((!is_settled).then(|| ReviewHunk { line: 1, added: 0, removed: Vec::new() })),
            Some(texts) => texts.describe(),
        };
        let (path, name) = (file.path.to_string_lossy().into_owned(), self.workspace.show(&file.path));
        ReviewFile { path, name, note: file.note.clone(), has_lines: texts.is_some(), hunks }
    }
}
