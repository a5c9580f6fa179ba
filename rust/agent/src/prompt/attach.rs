//! Turns each kind of mention into text. A failure is a sentence for the user.

use std::path::Path;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use hypex_workspace::index::definitions_in;
use hypex_workspace::{WorkspacePath, text};

use super::gather::Gatherer;
use super::git;
use super::mention::{Mention, Part, spell, split_part};
use super::snapshot::{Attachment, Passage, check_text, shareable};
use crate::{Excerpt, Which, diagnostics, files, images};

const MAX_ATTACHMENT_BYTES: usize = 256_000;
const MAX_TREE_LINES: usize = 300;
const MAX_ALTERNATIVES: usize = 5;
const SYMBOL_SEARCH_TIME: Duration = Duration::from_secs(10);

impl Gatherer<'_> {
    pub(super) async fn mention(&self, mention: &Mention, selection: Option<&Excerpt>) -> Result<Attachment, String> {
        let chip = format!("@{}", mention.word);
        let keyword = |heading, body| Attachment::plain(heading, &chip, body);
        match mention.word.to_lowercase().as_str() {
            "workspace" => return Ok(keyword("Workspace", self.tree("").await)),
            "selection" => return self.selection(selection).await,
            "diagnostics" => return self.diagnostics(None).await,
            "diff" => return Ok(keyword("Diff", git::diff(self.workspace(), git::Extent::Everything).await?)),
            "buffers" => return Ok(keyword("Open buffers", self.buffers().await?)),
            _ => {}
        }
        if let Some(resource) = self.services.mcp.resource(&mention.word).await {
            let (content, image) = resource?;
            let body = format!("{}:\n{}", mention.word, text::fenced("", &content));
            return Ok(Attachment { image, ..keyword("Mentioned resource", body) });
        }
        let readings =
            || mention.readings.iter().flat_map(|reading| [(reading.as_str(), Part::Whole), split_part(reading)]);
        let open = self.editor().buffers(Which::Unsaved).await.unwrap_or_default();
        let is_there = |path: &str| {
            let joined = match path.strip_prefix("~/").zip(std::env::home_dir()) {
                Some((below, home)) => home.join(below),
                None => self.workspace().root().join(path),
            };
            joined.symlink_metadata().is_ok() || open.iter().any(|buffer| buffer.real_path == joined)
        };
        // "my notes.txt" rather than the folder "my".
        if let Some((path, part)) = readings().rfind(|(path, _)| !path.trim_matches('.').is_empty() && is_there(path)) {
            return self.path(path, part).await;
        }

        let (index, started) = (self.services.index.clone(), self.started);
        let listing = files::blocking(move || index.files_since(started)).await;
        for (name, part) in readings() {
            let ends_in_name = |path: &&str| {
                let (path, name) = (path.trim_end_matches('/').as_bytes(), name.trim_end_matches('/').as_bytes());
                let (before, end) = path.split_at(path.len().saturating_sub(name.len()));
                end.eq_ignore_ascii_case(name) && (before.is_empty() || before.ends_with(b"/"))
            };
            // A bare word is more likely a symbol than a folder far down.
            let is_file_name = name.contains(['.', '/']);
            match listing
                .paths()
                .filter(ends_in_name)
                .filter(|path| is_file_name || !path.ends_with('/'))
                .collect::<Vec<_>>()[..]
            {
                [] => {}
                [path] => return self.path(path, part).await,
                ref paths => return Err(ambiguous(paths.iter().map(|path| spell(path)).collect())),
            }
        }
        self.symbol(&mention.word, listing).await
    }

    pub(super) async fn path(&self, path: &str, part: Part<'_>) -> Result<Attachment, String> {
        let file = shareable(self.workspace(), path.as_ref())?;
        if file.real.is_dir() {
            let prefix = if file.shown == "." { String::new() } else { format!("{}/", file.shown) };
            return Ok(Attachment::plain(&format!("Folder {prefix}"), &format!("@{prefix}"), self.tree(&prefix).await));
        }
        if let Some(image) = images::read(&file).await {
            let named = Attachment::plain("Mentioned image", &format!("@{}", file.shown), file.shown.clone());
            return Ok(Attachment { image: Some(image?), path: Some(file.shown), ..named });
        }
        let bytes = self.text_of(&file).await?;
        let total = bytes.lines().count().max(1);
        let (first, last) = match part {
            Part::Whole => (1, total),
            Part::Lines(first, _) if first > total => return Err(format!("{} has only {total} lines.", file.shown)),
            Part::Lines(first, last) => (first, last),
            Part::Symbol(name) => match &definitions_in(&file.shown, &bytes)
                .into_iter()
                .filter(|found| found.is_called(name))
                .collect::<Vec<_>>()[..]
            {
                [] => return Err(format!("{} defines no {name}.", file.shown)),
                [found] => found.lines.clone().into_inner(),
                many => {
                    return Err(ambiguous(
                        many.iter()
                            .map(|found| with_lines(&file.shown, *found.lines.start(), *found.lines.end()))
                            .collect(),
                    ));
                }
            },
        };
        let passage = Passage::of(&file.shown, &bytes, first, last, MAX_ATTACHMENT_BYTES);
        let place = if passage.seen.is_some() { file.shown } else { passage.place() };
        Ok(Attachment::of(
            "Mentioned file",
            format!("@{place}{}", if passage.lines_cut > 0 { " (cut)" } else { "" }),
            passage,
        ))
    }

    pub(super) async fn text_of(&self, file: &WorkspacePath) -> Result<Vec<u8>, String> {
        let bytes = files::read(self.editor(), file).await.map_err(|error| error.0)?.bytes;
        let bytes = bytes.ok_or_else(|| format!("{} does not exist.", file.shown))?;
        check_text(&file.shown, &bytes).map(|()| bytes)
    }

    pub(super) async fn selection(&self, given: Option<&Excerpt>) -> Result<Attachment, String> {
        let last = if given.is_none() { self.editor().last_selection().await.map_err(|error| error.0)? } else { None };
        let excerpt =
            given.or(last.as_ref()).ok_or("Nothing is selected. Select some lines in a code window first.")?;
        let passage = Passage::from_editor(excerpt, self.workspace(), usize::MAX)?;
        Ok(Attachment::of("Selection", format!("selection {}", passage.place()), passage))
    }

    /// Of one file, or of all that the editor has any for.
    pub(super) async fn diagnostics(&self, only: Option<&str>) -> Result<Attachment, String> {
        let found = self.editor().diagnostics().await.map_err(|error| error.0)?;
        let scope = only.map_or(self.workspace().root().into(), |only| self.workspace().root().join(only));
        let lines = diagnostics::lines(&found, self.workspace(), &scope);
        if lines.is_empty() {
            return Err(format!(
                "Neovim has no diagnostics{}.",
                only.map(|name| format!(" for {name}")).unwrap_or_default()
            ));
        }
        let chip = text::counted(lines.len(), "diagnostic", "diagnostics");
        Ok(Attachment::plain("Diagnostics", &chip, text::fenced("", &diagnostics::listed(&lines))))
    }

    async fn buffers(&self) -> Result<String, String> {
        let buffers = self.editor().buffers(Which::Listed).await.map_err(|error| error.0)?;
        let files: Vec<_> =
            buffers.iter().filter_map(|buffer| shareable(self.workspace(), &buffer.real_path).ok()).collect();
        let mut quotes = Vec::new();
        for file in &files {
            if let Ok(bytes) = self.text_of(file).await {
                quotes
                    .push(Passage::of(&file.shown, &bytes, 1, usize::MAX, MAX_ATTACHMENT_BYTES / files.len()).quote());
            }
        }
        let left_out = buffers.len() - quotes.len();
        if quotes.is_empty() {
            return Err("No file that may be shared is open.".into());
        }
        quotes.extend(
            (left_out > 0).then(|| format!("{left_out} more are left out: secret, binary or outside the workspace.")),
        );
        Ok(quotes.join("\n\n"))
    }

    async fn symbol(
        &self,
        name: &str,
        listing: std::sync::Arc<hypex_workspace::index::Listing>,
    ) -> Result<Attachment, String> {
        let unsaved = files::unsaved_texts(self.editor()).await.unwrap_or_default();
        let (index, wanted, stop, deadline) =
            (self.services.index.clone(), name.to_owned(), self.stop.clone(), Instant::now() + SYMBOL_SEARCH_TIME);
        let gives_up = move || stop.is_cancelled() || Instant::now() > deadline;
        let defined = files::blocking(move || index.define(&wanted, &unsaved, &listing, &gives_up)).await;
        if Instant::now() > deadline {
            return Err(format!("Too many files use that name. Write @path:{name}."));
        }
        let mut places: Vec<_> =
            defined.into_iter().map(|(path, found)| (path, *found.lines.start(), *found.lines.end())).collect();
        if places.is_empty() {
            for found in self.editor().symbols(name).await.into_iter().filter(|found| found.name == name) {
                let Ok(file) = shareable(self.workspace(), Path::new(&found.path)) else { continue };
                let last = found.last_line.max(end_of_block(&self.text_of(&file).await?, found.first_line));
                places.push((file.shown, found.first_line, last));
            }
            places.sort();
            places.dedup();
        }
        match &places[..] {
            [] => Err("There is no such file or symbol.".into()),
            [(path, first, last)] => {
                let attachment = self.path(path, Part::Lines(*first, *last)).await?;
                Ok(Attachment { heading: format!("Mentioned symbol {name}"), chip: format!("@{name}"), ..attachment })
            }
            _ => Err(ambiguous(places.iter().map(|(path, first, last)| with_lines(path, *first, *last)).collect())),
        }
    }

    /// As many levels below `prefix` as fit. A folder that is not opened gives its count of files.
    async fn tree(&self, prefix: &str) -> String {
        let (index, started, prefix) = (self.services.index.clone(), self.started, prefix.to_owned());
        files::blocking(move || {
            let listing = index.files_since(started);
            let paths: Vec<_> =
                listing.paths().filter_map(|path| path.strip_prefix(&prefix)).filter(|path| !path.is_empty()).collect();
            let depth_of = |path: &str| path.trim_end_matches('/').matches('/').count();
            let fits = |depth: &usize| paths.iter().filter(|path| depth_of(path) <= *depth).count() <= MAX_TREE_LINES;
            let depth = (1..8).take_while(fits).last().unwrap_or(0);
            let files_in = |paths: &[&str]| {
                text::counted(paths.iter().filter(|path| !path.ends_with('/')).count(), "file", "files")
            };
            let line = |group: &[&str]| match group {
                [only] => format!("{prefix}{only}"),
                _ => format!("{prefix}{} ({})", group[0], files_in(group)),
            };
            let mut lines: Vec<_> = paths.chunk_by(|_, next| depth_of(next) > depth).map(line).collect();
            let more = lines.drain(lines.len().min(MAX_TREE_LINES)..).count();
            lines.extend((more > 0).then(|| format!("and {more} more")));
            format!("{}, without ignored and secret ones:\n{}", files_in(&paths), text::fenced("", &lines.join("\n")))
        })
        .await
    }
}

fn with_lines(path: &str, first: usize, last: usize) -> String {
    format!("{}:{first}-{last}", spell(path))
}

fn ambiguous(mut spellings: Vec<String>) -> String {
    let count = spellings.len();
    spellings.truncate(MAX_ALTERNATIVES);
    format!("It could mean {count} things. Write one, such as {}", spellings.join(" or "))
}

/// Some language servers place a symbol by its name alone. Its block is what is indented below, and the line that closes it.
fn end_of_block(text: &[u8], first_line: usize) -> usize {
    let indent = |line: &[u8]| line.len() - line.trim_start().len();
    let mut lines =
        text.lines().zip(1..).skip(first_line.saturating_sub(1)).filter(|(line, _)| !line.trim().is_empty());
    let (Some((opening, _)), mut last) = (lines.next(), first_line) else { return first_line };
    for (line, number) in lines {
        let closes = ["}", ")", "]", "end", "{"].iter().any(|closer| line.trim_start().starts_with_str(closer));
        if indent(line) < indent(opening) || (indent(line) == indent(opening) && !closes) {
            break;
        }
        last = number;
    }
    last
}
