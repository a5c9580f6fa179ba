use std::fs::DirEntry;
use std::io;

use futures_util::FutureExt;
use hypex_workspace::text::counted;
use hypex_workspace::{Access, WorkspacePath};
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, PATH, Prepared, Risk, Tool, ToolError, parse};
use crate::{Proposal, ToolResult, ToolStatus, files};

const MAX_ENTRIES: usize = 500;

pub const TOOL: Tool = Tool {
    name: "list_directory",
    description: "Lists one folder. Folders end in / and links in @.",
    parameters: &[PATH],
    risk: Risk::Reads,
    offer: Offer::Always,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    path: Option<String>,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let Arguments { path } = parse(arguments)?;
    let folder = context.setup.workspace.resolve(path.unwrap_or_default(), Access::Read)?;
    let proposal = Proposal::Read(folder.clone());
    let listing = move || list(&folder).map_err(|error| ToolError(format!("Cannot list {}: {error}.", folder.shown)));
    Ok(Prepared::new(proposal, files::blocking(listing)))
}

fn list(folder: &WorkspacePath) -> io::Result<ToolResult> {
    let mut names = folder.real.read_dir()?.map(|entry| marked_name(&entry?)).collect::<io::Result<Vec<_>>>()?;
    names.sort_unstable();
    let total = names.len();
    names.truncate(MAX_ENTRIES);
    match total {
        0 => names.push("[empty]".into()),
        1..=MAX_ENTRIES => {}
        _ => names.push(format!("[cut: {} more entries]", total - MAX_ENTRIES)),
    }
    Ok(ToolResult::new(ToolStatus::Done, counted(total, "entry", "entries"), names.join("\n")))
}

fn marked_name(entry: &DirEntry) -> io::Result<String> {
    let mark = match entry.file_type()? {
        kind if kind.is_dir() => "/",
        kind if kind.is_symlink() => "@",
        _ => "",
    };
    Ok(format!("{}{mark}", entry.file_name().display()))
}
