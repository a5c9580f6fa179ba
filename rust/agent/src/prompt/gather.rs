//! Collects a message's snapshot from the editor, the disk and the session.

use std::sync::Arc;
use std::time::Instant;

use hypex_provider::ToolSchema;
use hypex_workspace::{Workspace, text};
use tokio_util::sync::CancellationToken;

use super::git;
use super::mention::{Part, mentions_in};
use super::slash::{self, Action, Material, Meaning};
use super::snapshot::{Active, Attachment, Passage, Snapshot, shareable};
use crate::agent::{Services, Setup};
use crate::guidance::{Catalog, Skill, Subject};
use crate::session::Session;
use crate::session::record::{Layers, Seen};
use crate::tools::update_memory;
use crate::{ActiveEditor, Editor, Submission};

/// The editor sends no more than this, give or take a byte that shows that a line goes on.
const MAX_EDITOR_BYTES: usize = 2400;
const MAX_MENTIONS: usize = 40;
/// That many of the largest still fit the strictest vendor's request.
const MAX_IMAGES: usize = 6;
const MAX_ATTACHED_BYTES: usize = 2_000_000;

pub struct Gatherer<'a> {
    pub services: &'a Services,
    pub setup: &'a Setup,
    pub session: &'a Session,
    pub stop: &'a CancellationToken,
    /// A list of files that is older than this is made again.
    pub started: Instant,
}

/// What a turn's messages have settled for the rest of it.
#[derive(Default)]
pub struct TurnGuidance {
    pub catalog: Catalog,
    pub skills: Vec<Arc<Skill>>,
    /// An external agent has tools, and ways to work, of its own.
    pub is_for_agent: bool,
    /// `/plan` is in force.
    pub forbids_tools: bool,
    /// The command of a `/run` that is yet to be made a call.
    pub command_to_run: Option<String>,
    /// The layers that the model had when it wrote its latest reply.
    pub known: Layers,
    /// Those of the latest request.
    pub tools: Arc<[ToolSchema]>,
    /// Of the latest message. After a summary, the system prompt is made of it anew.
    pub snapshot: Option<Snapshot>,
}

impl Gatherer<'_> {
    /// Fails with a sentence for the user where the message cannot go out.
    pub async fn snapshot(&self, submission: &Submission, turn: &mut TurnGuidance) -> Result<Snapshot, String> {
        let typed = submission.text.to_string();
        let (setting, pins, followed) = self
            .session
            .read(|state| (state.profile.clone(), state.pins.clone(), state.conversation.followed_rules.clone()));
        let active = submission.active_editor.as_ref().and_then(|editor| self.active(editor));
        let mut forced: Vec<_> = turn.skills.iter().map(|skill| skill.name.clone()).collect();
        let (mut attachments, mut notices) = (Vec::new(), Vec::new());

        let from_server = self.services.mcp.prompt(&typed).await.transpose()?;
        // The user's own words, in which mentions, skills and profiles are looked for.
        let (words, expansion, action) = match slash::meaning_of(&typed, &turn.catalog)? {
            // A server's text can mention nothing.
            _ if from_server.is_some() => (typed.clone(), from_server, None),
            Meaning::Message => (typed.clone(), None, None),
            Meaning::Saved(prompt, arguments) => {
                let filled = slash::fill(&prompt.body, arguments);
                (filled.clone(), Some(filled), None)
            }
            Meaning::Skill(name, arguments) => {
                forced.push(name.clone());
                (arguments.into(), Some(format!("Use the skill {name}.\n\n{arguments}").trim_end().into()), None)
            }
            Meaning::BuiltIn(command, arguments) => match command.action {
                Action::Ask(material, instruction) => {
                    attachments = self
                        .material(material, submission, active.as_ref())
                        .await
                        .map_err(|cause| format!("/{}: {cause}", command.name))?;
                    (
                        arguments.into(),
                        Some(format!("{instruction}\n\n{arguments}").trim_end().into()),
                        Some((command.action, arguments)),
                    )
                }
                Action::Compact | Action::Help | Action::Clear | Action::Save => (String::new(), None, None),
                Action::Run => (
                    String::new(),
                    Some(format!("Run this, and tell me briefly how it went:\n{}", text::fenced("sh", arguments))),
                    Some((command.action, arguments)),
                ),
            },
        };
        // A command's name says what kind of task it is.
        let routed = if action.is_some() { &typed } else { &words };
        let profile = turn.catalog.choose_profile(setting.as_ref().unwrap_or(&self.setup.settings.profile), routed)?;

        if submission.selection.is_some() && !attachments.iter().any(|attachment| attachment.heading == "Selection") {
            match self.selection(submission.selection.as_ref()).await {
                Ok(selection) => attachments.push(selection),
                Err(cause) => notices.push(format!("The selection was not sent: {cause}")),
            }
        }
        self.attach_mentions(&words, submission, &mut attachments, &mut notices).await;
        let mut pinned = Vec::new();
        for pin in &pins {
            pinned.push(self.pinned(pin).await);
        }

        let subjects_of = |attached: &[Attachment], role| {
            attached.iter().filter_map(|each| Some(Subject { path: each.path.clone()?, role })).collect::<Vec<_>>()
        };
        let active_path =
            active.as_ref().map(|active| active.passage.name.clone()).or_else(|| self.active_path(submission));
        let mut subjects = Vec::from_iter(active_path.map(|path| Subject { path, role: "the active editor" }));
        subjects.extend(
            subjects_of(&attachments, "which is mentioned").into_iter().chain(subjects_of(&pinned, "which is pinned")),
        );
        for path in subjects
            .iter()
            .map(|subject| subject.path.as_str())
            .chain(followed.iter().filter_map(|key| key.strip_prefix("rule:")))
        {
            self.setup.library.add_rules_above(path, &mut turn.catalog);
        }
        let skills = turn.catalog.choose_skills(&words, &forced);
        turn.skills = skills.iter().filter(|choice| choice.applies).map(|choice| choice.item.clone()).collect();
        turn.forbids_tools |= matches!(action, Some((Action::Ask(Material::Nothing, _), _)));
        turn.command_to_run = action.filter(|(action, _)| *action == Action::Run).map(|(_, command)| command.into());

        let mode = *self.session.controls.mode.borrow();
        Ok(Snapshot {
            typed: typed.clone(),
            expansion,
            root: self.workspace().root().display().to_string(),
            mode,
            is_for_agent: turn.is_for_agent,
            updates: self.setup.settings.prompt_updates,
            profile,
            rules: turn.catalog.choose_rules(&subjects, &followed),
            subjects,
            skills,
            memory: self.memory(&mut notices),
            pins: pinned,
            active,
            attachments,
            notices,
        })
    }

    pub(super) fn workspace(&self) -> &Workspace {
        &self.setup.workspace
    }

    pub(super) fn editor(&self) -> &dyn Editor {
        &*self.services.editor
    }

    async fn attach_mentions(
        &self,
        words: &str,
        submission: &Submission,
        attachments: &mut Vec<Attachment>,
        notices: &mut Vec<String>,
    ) {
        let mut mentions = mentions_in(words);
        let beyond = mentions.drain(mentions.len().min(MAX_MENTIONS)..).count();
        for mention in &mentions {
            self.session.controls.set_activity("Gathering context");
            let has_room =
                attachments.iter().map(|attachment| attachment.body.len()).sum::<usize>() < MAX_ATTACHED_BYTES;
            let attached = if has_room {
                self.mention(mention, submission.selection.as_ref()).await
            } else {
                Err("The message is full.".into())
            };
            match attached {
                Ok(attachment) if attachments.iter().any(|earlier| earlier.body == attachment.body) => {}
                Ok(Attachment { image: Some(_), .. })
                    if attachments.iter().flat_map(|earlier| &earlier.image).count() == MAX_IMAGES =>
                {
                    notices.push(format!("@{} was not attached: A message takes {MAX_IMAGES} images.", mention.word));
                }
                Ok(attachment) => attachments.push(attachment),
                Err(cause) => notices.push(format!("@{} was not attached: {cause}", mention.word)),
            }
        }
        notices.dedup();
        notices
            .extend((beyond > 0).then(|| {
                format!("Only the first {MAX_MENTIONS} mentions were attached, not the {beyond} after them.")
            }));
    }

    async fn material(
        &self,
        material: Material,
        submission: &Submission,
        active: Option<&Active>,
    ) -> Result<Vec<Attachment>, String> {
        let given = submission.selection.as_ref();
        let path = || match (active, &submission.active_editor) {
            (Some(active), _) => Ok(active.passage.name.clone()),
            (_, Some(editor)) => Passage::from_editor(&editor.excerpt, self.workspace(), 0).map(|passage| passage.name),
            _ => Err("Open a file in a code window first.".to_owned()),
        };
        Ok(match material {
            Material::Nothing | Material::Words => Vec::new(),
            Material::Selection | Material::LinesToRewrite => vec![self.selection(given).await?],
            Material::ActiveFile if given.is_some() => vec![self.selection(given).await?],
            Material::ActiveFile => vec![self.path(&path()?, Part::Whole).await?],
            Material::Diagnostics => {
                vec![self.diagnostics(Some(&path()?)).await?, self.path(&path()?, Part::Whole).await?]
            }
            Material::Diff => {
                vec![Attachment::plain("Diff", "diff", git::diff(self.workspace(), git::Extent::StagedFirst).await?)]
            }
        })
    }

    fn active(&self, editor: &ActiveEditor) -> Option<Active> {
        let mut passage = Passage::from_editor(&editor.excerpt, self.workspace(), MAX_EDITOR_BYTES).ok()?;
        let is_whole = (passage.first_line, passage.last_line) == (1, editor.line_count)
            && editor.excerpt.text.len() <= MAX_EDITOR_BYTES;
        passage.seen =
            is_whole.then(|| Seen { path: passage.name.clone(), fingerprint: text::fingerprint(&editor.excerpt.text) });
        Some(Active { cursor_line: editor.cursor_line, line_count: editor.line_count, passage })
    }

    /// A file steers by its name even where its text is kept back.
    fn active_path(&self, submission: &Submission) -> Option<String> {
        let path = bstr::ByteSlice::to_path_lossy(&submission.active_editor.as_ref()?.excerpt.path.as_ref()?[..]);
        Some(self.workspace().resolve(path, hypex_workspace::Access::Read).ok()?.shown)
    }

    fn memory(&self, notices: &mut Vec<String>) -> Option<String> {
        self.workspace().root().join(update_memory::PATH).symlink_metadata().ok()?;
        let read = shareable(self.workspace(), update_memory::PATH.as_ref()).and_then(|file| {
            hypex_workspace::file::read(&file.real).map_err(|error| format!("It cannot be read: {error}."))
        });
        let memory =
            text::normalised(&read.map_err(|cause| notices.push(format!("The memory was not sent: {cause}"))).ok()??);
        if memory.len() > update_memory::MAX_BYTES {
            notices.push(format!(
                "{} is cut at {} KB. Shorten it.",
                update_memory::PATH,
                update_memory::MAX_BYTES / 1000
            ));
        }
        let shown = text::fenced("markdown", &text::shorten(memory.trim(), update_memory::MAX_BYTES));
        (!memory.trim().is_empty())
            .then(|| format!("Notes from earlier sessions, in {}:\n{shown}", update_memory::PATH))
    }
}
