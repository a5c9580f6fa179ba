use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::FutureExt;
use hypex_workspace::search::{self, Hits, MAX_HITS, Query};
use hypex_workspace::text::counted;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::{Proposal, ToolResult, ToolStatus, files};

pub const TOOL: Tool = Tool {
    name: "search_codebase",
    description: "Finds lines in the workspace, as path:line: text, up to 100. Skips ignored, binary and secret files.",
    parameters: &[
        required("pattern", "string", "Regular expression, as in ripgrep; (?i) ignores case"),
        optional("glob", "string", "Only these files, such as *.rs or src/**"),
    ],
    risk: Risk::Reads,
    offer: Offer::Always,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    pattern: String,
    glob: Option<String>,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let arguments: Arguments = parse(arguments)?;
    Ok(Prepared::new(Proposal::looking("Search the workspace", &arguments.pattern), run(arguments, context)))
}

async fn run(Arguments { pattern, glob }: Arguments, context: Context<'_>) -> Result<ToolResult, ToolError> {
    let unsaved = files::unsaved_texts(context.editor()).await?;
    let cancelled = Arc::new(AtomicBool::new(false));
    let (workspace, flag) = (context.setup.workspace.clone(), cancelled.clone());
    let searching = files::blocking(move || {
        search::search(
            &workspace,
            &Query { pattern: &pattern, glob: glob.as_deref(), unsaved: &unsaved, cancelled: &flag },
        )
    });
    let Some(found) = context.stop.run_until_cancelled(searching).await else {
        cancelled.store(true, Ordering::Relaxed);
        return Ok(ToolResult::new(ToolStatus::Cancelled, "stopped", "The user stopped the search."));
    };
    let Hits { hits, cut } = found.map_err(|error| ToolError(error.to_string()))?;

    let mut lines: Vec<_> = hits.iter().map(|hit| format!("{}:{}: {}", hit.path, hit.line_number, hit.line)).collect();
    if cut {
        lines.push(format!("[cut at {MAX_HITS} matches; narrow the pattern or the glob]"));
    } else if hits.is_empty() {
        lines.push("No matches.".into());
    }
    let summary = if cut { format!("over {MAX_HITS} matches") } else { counted(hits.len(), "match", "matches") };
    Ok(ToolResult::new(ToolStatus::Done, summary, lines.join("\n")))
}
