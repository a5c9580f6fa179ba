//! `/edit`: puts the model's answer in place of the selected lines, through the gate.

use std::ops::Range;
use std::sync::Arc;

use bstr::ByteSlice;
use futures_util::FutureExt;
use hypex_workspace::{Access, WorkspacePath, diff, edit, text};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

use super::Turn;
use crate::session::State;
use crate::tools::{self, Prepared, ToolError};
use crate::{Excerpt, Proposal, Record, RunMode, ToolStatus, files, gate};

const CODE_SIGNS: &[char] = &['(', ')', '{', '}', '[', ']', ';', '=', '<', '>'];

/// The selection, and its file as it was then, by which it is followed through later edits.
pub struct Rewrite {
    file: WorkspacePath,
    file_then: Vec<u8>,
    lines: Range<usize>,
}

impl Turn<'_> {
    /// Fails with a sentence for the user.
    pub(super) async fn begin_rewrite(&self, selection: Option<&Excerpt>) -> Result<Rewrite, String> {
        if *self.desk.session.controls.mode.borrow() == RunMode::Plan {
            return Err("Plan mode changes nothing. Leave it with :HypexPlan.".into());
        }
        let last = self.desk.services.editor.last_selection().await.ok().flatten();
        let selection = selection.or(last.as_ref()).ok_or("Select the lines to rewrite first.")?;
        let path = selection.path.as_ref().ok_or("Give the buffer a file name first.")?;
        let file = self
            .desk
            .setup
            .workspace
            .resolve(path.to_path_lossy(), Access::Write)
            .map_err(|error| error.to_string())?;
        let current = files::read(&*self.desk.services.editor, &file).await.map_err(|error| error.0)?;
        let rewrite = Rewrite {
            file,
            file_then: current.bytes.unwrap_or_default(),
            lines: selection.first_line - 1..selection.last_line,
        };
        let is_selected = text::fingerprint(rewrite.old_text()) == text::fingerprint(&selection.text);
        is_selected
            .then_some(rewrite)
            .ok_or("The file differs from what its buffer shows, or is not UTF-8. Reload it with :edit.".into())
    }

    /// Does nothing where the model has made its change with a tool.
    pub(super) async fn finish_rewrite(&self, rewrite: Rewrite) -> Result<(), String> {
        let Some(answer) = self.desk.session.read(unapplied_answer) else { return Ok(()) };
        let old = text::normalised(rewrite.old_text());
        let answer = answer?;
        let new = code_in(&answer, &old)
            .ok_or_else(|| format!("Nothing was rewritten. The model said: {}", text::shorten(answer.trim(), 300)))?;
        let (new, context, rewrite) = (indented_like(&old, &new), self.context(""), &rewrite);
        let replace = |now: Option<&[u8]>| rewrite.applied_to(now.unwrap_or_default(), &new);
        let change = files::preview(context.editor(), &rewrite.file, replace).await.map_err(|error| error.0)?;
        let apply =
            async { Ok(tools::report_change(files::write(context.editor(), &rewrite.file, replace).await?, false)) };
        let result = gate::pass_for_user(
            Prepared { proposal: Proposal::Write(Arc::new(change)), apply: apply.boxed() },
            context,
        )
        .await;
        if result.status == ToolStatus::Done { Ok(()) } else { Err(result.content) }
    }
}

impl Rewrite {
    fn old_text(&self) -> &[u8] {
        &self.file_then[bytes_of(&self.file_then, &self.lines)]
    }

    fn applied_to(&self, now: &[u8], new: &str) -> Result<Vec<u8>, ToolError> {
        let [lines_then, lines_now] = [&self.file_then[..], now].map(|text| text.lines().collect::<Vec<_>>());
        let bytes = bytes_of(now, &diff::follow(&diff::hunks(&lines_then, &lines_now), self.lines.clone()));
        if now[bytes.clone()].trim_end() != self.old_text().trim_end() {
            return Err(ToolError(
                "Those lines changed meanwhile, so nothing was rewritten. The answer is in the chat.".into(),
            ));
        } else if !now.is_utf8() && !new.is_ascii() {
            return Err(ToolError("The file is not UTF-8, and so takes only ASCII.".into()));
        }
        let replacement = if new.is_empty() {
            Vec::new()
        } else {
            edit::overwrite(&now[bytes.clone()], new).map_err(|error| error.to_string())?
        };
        Ok([&now[..bytes.start], &replacement, &now[bytes.end..]].concat())
    }
}

fn unapplied_answer(state: &State) -> Option<Result<String, String>> {
    let has_written = state.timeline.in_force().any(|batch| batch.turn == state.timeline.turn);
    (!has_written).then(|| match &state.history[..] {
        [.., Record::Text { text }, Record::ReplyEnd { .. }] => Ok(text.clone()),
        _ => Err("Nothing was rewritten: the model's answer was empty or cut off.".into()),
    })
}

fn bytes_of(text: &[u8], lines: &Range<usize>) -> Range<usize> {
    let start_of = |line| text.lines_with_terminator().take(line).map(<[u8]>::len).sum();
    start_of(lines.start)..start_of(lines.end)
}

/// The longest closed code block. Without any, the whole answer, unless it is prose where there was code.
fn code_in(answer: &str, old: &str) -> Option<String> {
    let mut events = Parser::new(answer).into_offset_iter();
    let mut blocks = Vec::new();
    while let Some((_, bytes)) =
        events.find(|(event, _)| matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))))
    {
        let is_closed = answer[bytes]
            .lines()
            .skip(1)
            .last()
            .is_some_and(|last| ["```", "~~~"].iter().any(|end| last.trim().starts_with(end)));
        let texts = events
            .by_ref()
            .map_while(|(event, _)| if let Event::Text(text) = event { Some(text.to_string()) } else { None });
        blocks.push(is_closed.then(|| texts.collect::<String>()));
    }
    let is_prose = old.contains(CODE_SIGNS) && !answer.contains(CODE_SIGNS);
    match blocks.is_empty() {
        true => (!is_prose).then(|| answer.trim_matches('\n').to_owned()),
        false => blocks.into_iter().collect::<Option<Vec<_>>>()?.into_iter().max_by_key(String::len),
    }
}

/// Models often move a nested block to the margin.
fn indented_like(old: &str, new: &str) -> String {
    let margin_of = |text: &str| {
        let margins = text
            .lines()
            .filter(|line| !line.trim().is_empty())
            .map(|line| &line[..line.len() - line.trim_start().len()]);
        margins.min_by_key(|margin| margin.len()).unwrap_or_default().to_owned()
    };
    let margin = if margin_of(new).is_empty() { margin_of(old) } else { String::new() };
    new.split_inclusive('\n').flat_map(|line| [if line.trim().is_empty() { "" } else { &margin }, line]).collect()
}
