//! `get_diagnostics`, `find_definition` and `find_references`: the editor's language servers, else Hypex's own index.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use futures_util::FutureExt;
use hypex_workspace::index::definitions_in;
use hypex_workspace::search::{self, MAX_HITS, Query};
use hypex_workspace::{Access, text};
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, Parameter, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::prompt::shareable;
use crate::{Position, Proposal, Sought, ToolResult, ToolStatus, diagnostics, files};

const DIAGNOSTICS_WAIT: Duration = Duration::from_secs(3);
const INDEX_TIME: Duration = Duration::from_secs(10);
const MAX_LINE_BYTES: usize = 200;
const SYMBOL: &[Parameter] =
    &[required("symbol", "string", ""), optional("path", "string", "Where it occurs"), optional("line", "integer", "")];

pub const DIAGNOSTICS: Tool = Tool {
    name: "get_diagnostics",
    description: "Lists the editor's errors and warnings, of one file or all.",
    parameters: &[optional("path", "string", "")],
    risk: Risk::Reads,
    offer: Offer::WithRoom,
    prepare: |arguments, context| prepare_diagnostics(arguments, context).boxed(),
};

pub const DEFINITION: Tool = Tool {
    name: "find_definition",
    description: "Finds where a symbol is defined.",
    parameters: SYMBOL,
    risk: Risk::Reads,
    offer: Offer::WithRoom,
    prepare: |arguments, context| prepare_find(Sought::Definition, arguments, context).boxed(),
};

pub const REFERENCES: Tool = Tool {
    name: "find_references",
    description: "Finds a symbol's uses.",
    parameters: SYMBOL,
    risk: Risk::Reads,
    offer: Offer::WithRoom,
    prepare: |arguments, context| prepare_find(Sought::References, arguments, context).boxed(),
};

#[derive(Deserialize)]
struct FileArguments {
    path: Option<String>,
}

#[derive(Deserialize)]
struct SymbolArguments {
    #[serde(alias = "name")]
    symbol: String,
    path: Option<String>,
    line: Option<usize>,
}

/// A real path and a line.
type Place = (PathBuf, usize);

async fn prepare_diagnostics(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let (FileArguments { path }, workspace) = (parse(arguments)?, &context.setup.workspace);
    let scope = shareable(workspace, path.unwrap_or_default().as_ref())?;
    Ok(Prepared::stoppable(Proposal::looking("Get diagnostics", &scope.shown), context, async move {
        let editor = context.editor();
        let has_server = scope.real.is_file() && editor.has_language_server(&scope.real).await;
        let found = match has_server {
            true => {
                editor
                    .check_file(&scope.real, None, DIAGNOSTICS_WAIT)
                    .await
                    .ok_or("The language server did not answer.".to_owned())?
                    .now
            }
            false => editor.diagnostics().await?,
        };
        let lines = diagnostics::lines(&found, workspace, &scope.real);
        let content = match lines.is_empty() {
            false => diagnostics::listed(&lines),
            true if has_server => "The language server reports none.".into(),
            true if scope.real.is_dir() => {
                "None are known. Files that are not open may not have been checked; name one.".into()
            }
            true if scope.real.exists() => "None are known, but no running language server covers this file.".into(),
            true => return Err(ToolError(format!("{} does not exist.", scope.shown))),
        };
        Ok(ToolResult::new(ToolStatus::Done, text::counted(lines.len(), "diagnostic", "diagnostics"), content))
    }))
}

async fn prepare_find(sought: Sought, arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let arguments: SymbolArguments = parse(arguments)?;
    let word = arguments.symbol.trim().trim_end_matches("()").rsplit(['.', ':']).next().unwrap_or_default().to_owned();
    if word.is_empty() || word.len() > MAX_LINE_BYTES {
        return Err(ToolError("Give the symbol's name.".into()));
    }
    Ok(Prepared::stoppable(Proposal::looking("Look up a symbol", &arguments.symbol), context, async move {
        let (places, source) = find(sought, &arguments, &word, context).await?;
        describe(places.into_iter().collect(), source, context).await
    }))
}

/// Also says who found them.
async fn find(
    sought: Sought,
    arguments: &SymbolArguments,
    word: &str,
    context: Context<'_>,
) -> Result<(Vec<Place>, &'static str), ToolError> {
    let mut defined = None;
    let start = match arguments.path.as_ref().filter(|path| !path.is_empty()) {
        Some(path) => Some(position_in(path.as_ref(), arguments.line, word, context).await?),
        // Of several with that name, the references of one would pass for all.
        None => match &defined.insert(definitions(arguments.symbol.trim().trim_end_matches("()"), context).await)[..] {
            [(path, line)] if sought == Sought::References => position_in(path, Some(*line), word, context).await.ok(),
            _ => None,
        },
    };
    if let Some(start) = start
        && let Some(found) = context.editor().locate(sought, &start).await.filter(|found| !found.is_empty())
    {
        return Ok((found.into_iter().map(|place| (place.path.into(), place.line)).collect(), "the language server"));
    }
    match (sought, defined) {
        (Sought::Definition, Some(defined)) => Ok((defined, "name")),
        (Sought::Definition, None) => Ok((definitions(word, context).await, "name")),
        (Sought::References, _) => Ok((occurrences(word, context).await?, "name, so some may be of another symbol")),
    }
}

/// On that line or the nearest to it; without one, at the file's own definition or the first use.
async fn position_in(
    path: &std::path::Path,
    line: Option<usize>,
    word: &str,
    context: Context<'_>,
) -> Result<Position, ToolError> {
    let file = shareable(&context.setup.workspace, path)?;
    let bytes =
        files::read(context.editor(), &file).await?.bytes.ok_or_else(|| format!("{} does not exist.", file.shown))?;
    let own = || {
        definitions_in(&file.shown, &bytes).into_iter().find(|found| found.name == word).map(|found| found.name_line)
    };
    let wanted = line.or_else(own).unwrap_or(1);
    let is_in_word = |byte: Option<&u8>| byte.is_some_and(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    let uses = text::without_bom(&bytes).lines().zip(1..).filter_map(|(text, line): (_, usize)| {
        let is_whole = |&start: &usize| !is_in_word(text[..start].last()) && !is_in_word(text.get(start + word.len()));
        Some((line, &text[..text.find_iter(word).find(is_whole)?]))
    });
    let (line, before) = uses
        .min_by_key(|(line, _)| line.abs_diff(wanted))
        .ok_or_else(|| format!("{word} is not in {}.", file.shown))?;
    Ok(Position { path: file.real, line, text_before: before.to_str_lossy().into() })
}

async fn definitions(name: &str, context: Context<'_>) -> Vec<Place> {
    let unsaved = files::unsaved_texts(context.editor()).await.unwrap_or_default();
    let (index, wanted, stop, started) =
        (context.services.index.clone(), name.to_owned(), context.stop.clone(), Instant::now());
    let gives_up = move || stop.is_cancelled() || started.elapsed() > INDEX_TIME;
    let indexed =
        files::blocking(move || index.define(&wanted, &unsaved, &index.files_since(started), &gives_up)).await;
    if indexed.is_empty() {
        let served = context.editor().symbols(name).await.into_iter().filter(|found| found.name == name);
        return served.map(|found| (found.path.into(), found.first_line)).collect();
    }
    indexed.into_iter().map(|(path, found)| (context.setup.workspace.root().join(path), found.name_line)).collect()
}

async fn occurrences(word: &str, context: Context<'_>) -> Result<Vec<Place>, ToolError> {
    let (unsaved, workspace) = (files::unsaved_texts(context.editor()).await?, context.setup.workspace.clone());
    let pattern = format!(r"\b{{start-half}}{}\b{{end-half}}", regex::escape(word));
    files::blocking(move || {
        let query = Query { pattern: &pattern, glob: None, unsaved: &unsaved, cancelled: &AtomicBool::new(false) };
        let found = search::search(&workspace, &query).map_err(|error| error.to_string())?;
        Ok(found.hits.into_iter().map(|hit| (workspace.root().join(hit.path), hit.line_number as usize)).collect())
    })
    .await
}

/// A place outside the workspace is named without its text.
async fn describe(places: BTreeSet<Place>, source: &str, context: Context<'_>) -> Result<ToolResult, ToolError> {
    let (mut lines, mut texts) = (vec![format!("[found by {source}]")], HashMap::new());
    for (path, line) in places.iter().take(MAX_HITS) {
        match context.setup.workspace.resolve(path, Access::Read) {
            Err(_) => lines.push(format!("{}:{line} (outside the workspace)", path.display())),
            Ok(file) if file.secret => {}
            Ok(file) => {
                if !texts.contains_key(path) {
                    let bytes =
                        files::read_to_send(context.editor(), &file).await.ok().and_then(|current| current.bytes);
                    texts.insert(path, bytes.unwrap_or_default());
                }
                let text = texts[path].lines().nth(line.saturating_sub(1)).unwrap_or_default().to_str_lossy();
                lines.push(format!("{}:{line}: {}", file.shown, text::shorten(text.trim(), MAX_LINE_BYTES)));
            }
        }
    }
    lines.extend((places.len() >= MAX_HITS).then(|| format!("[cut at {MAX_HITS}]")));
    let content = if places.is_empty() { "Nothing was found. Try search_codebase.".into() } else { lines.join("\n") };
    Ok(ToolResult::new(ToolStatus::Done, text::counted(places.len(), "place", "places"), content))
}
