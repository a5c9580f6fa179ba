use bstr::ByteSlice;
use futures_util::FutureExt;
use hypex_workspace::text::counted;
use hypex_workspace::{Access, WorkspacePath, text};
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, PATH, Prepared, Risk, Tool, ToolError, optional, parse};
use crate::session::record::Seen;
use crate::{Proposal, ToolResult, ToolStatus, files, images};

const MAX_LINES: usize = 2000;
const MAX_BYTES: usize = 60_000;
const MAX_LINE_BYTES: usize = 4000;

pub const TOOL: Tool = Tool {
    name: "read_file",
    description: "Reads a text file, unsaved changes included, up to 2000 lines a call, or an image.",
    parameters: &[
        PATH,
        optional("start_line", "integer", "First line, from 1"),
        optional("end_line", "integer", "Last line, inclusive"),
    ],
    risk: Risk::Reads,
    offer: Offer::Always,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    path: String,
    start_line: Option<usize>,
    end_line: Option<usize>,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let arguments: Arguments = parse(arguments)?;
    let file = context.setup.workspace.resolve(&arguments.path, Access::Read)?;
    Ok(Prepared::new(Proposal::Read(file.clone()), read(file, arguments, context)))
}

async fn read(file: WorkspacePath, arguments: Arguments, context: Context<'_>) -> Result<ToolResult, ToolError> {
    if let Some(image) = images::read(&file).await {
        let result = ToolResult::new(
            ToolStatus::Done,
            "image",
            format!("{} is an image. It follows, if you can see images.", file.shown),
        );
        return Ok(ToolResult { image: Some(image.map_err(ToolError)?), ..result });
    }
    let current = files::read_to_send(context.editor(), &file).await?;
    let bytes = current.bytes.ok_or_else(|| ToolError(format!("{} does not exist.", file.shown)))?;
    let body = text::without_bom(&bytes);
    let total = body.lines().count();
    let first = arguments.start_line.unwrap_or(1).max(1);
    let wanted_last = arguments.end_line.unwrap_or(total).min(total);
    if first > wanted_last && total > 0 {
        return Err(ToolError(format!("That range is empty. {} has lines 1 to {total}.", file.shown)));
    }

    let (mut lines, mut count, mut has_cut_line) = (String::new(), 0, false);
    for line in body.lines().take(wanted_last).skip(first - 1).take(MAX_LINES) {
        if lines.len() >= MAX_BYTES {
            break;
        }
        has_cut_line |= line.len() > MAX_LINE_BYTES;
        lines.extend([&text::shorten(&line.to_str_lossy(), MAX_LINE_BYTES), "\n"]);
        count += 1;
    }
    let last = first + count - 1;
    let mut heading = format!("{}, lines {first}-{last} of {total}", file.shown);
    let notes = [
        (current.unsaved, "with unsaved changes".to_owned()),
        (last < wanted_last, format!("cut here, so go on with start_line={}", last + 1)),
        (has_cut_line, format!("lines over {MAX_LINE_BYTES} bytes end in …")),
    ];
    heading.extend(notes.iter().filter(|(applies, _)| *applies).map(|(_, note)| format!("; {note}")));

    let content = if total == 0 { format!("{} is empty.", file.shown) } else { format!("[{heading}]\n{lines}") };
    let summary =
        if count == total { counted(total, "line", "lines") } else { format!("lines {first}-{last} of {total}") };
    let seen = Some(Seen { path: file.shown, fingerprint: text::fingerprint(&bytes) });
    Ok(ToolResult { line: Some(first), seen, ..ToolResult::new(ToolStatus::Done, summary, content) })
}
