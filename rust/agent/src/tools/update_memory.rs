use futures_util::FutureExt;
use hypex_workspace::text;
use serde::Deserialize;
use serde_json::Value;

use super::change_file::prepare_overwrite;
use super::{Context, Offer, Prepared, Risk, Tool, ToolError, optional, parse, required};

pub const PATH: &str = ".hypex/memory.md";
pub const MAX_BYTES: usize = 16_000;
const DEFAULT_SECTION: &str = "Notes";

pub const TOOL: Tool = Tool {
    name: "update_memory",
    description: "Saves lasting facts about this project, which every later turn sees. No secrets.",
    parameters: &[
        optional("section", "string", "Replaces this section; without it, adds to Notes"),
        required("content", "string", "Markdown; empty removes the section"),
    ],
    risk: Risk::High,
    offer: Offer::Always,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    content: String,
    section: Option<String>,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let Arguments { content, section } = parse(arguments)?;
    let rewrite = |_: &_, before: Option<&[u8]>| {
        let before = text::normalised(before.unwrap_or_default());
        match upsert(&before, section.as_deref().unwrap_or_default(), &content) {
            after if after.len() > MAX_BYTES.max(before.len()) => Err(ToolError(format!(
                "The memory would be over {} KB. Shorten or remove a section first.",
                MAX_BYTES / 1000
            ))),
            after => Ok(after),
        }
    };
    prepare_overwrite(PATH.into(), rewrite, context).await
}

fn upsert(memory: &str, section: &str, content: &str) -> String {
    let named = section.trim_start_matches(['#', ' ']).split_whitespace().collect::<Vec<_>>().join(" ");
    let title = if named.is_empty() { DEFAULT_SECTION } else { &named };
    let is_wanted = |line: &str| line.trim().trim_start_matches('#').trim().to_lowercase() == title.to_lowercase();

    // Headings inside the content go a level down, or they would start sections of their own.
    let content = content.trim().replace("\r\n", "\n");
    let own = with_headings(&content)
        .enumerate()
        .filter(|(number, (line, is_heading))| !(*number == 0 && *is_heading && is_wanted(line)));
    let demoted = |(line, is_heading): (&str, bool)| {
        if is_heading { format!("### {}", line.trim_start_matches(['#', ' '])) } else { line.into() }
    };
    let mut content = own.map(|(_, line)| demoted(line)).collect::<Vec<_>>().join("\n").trim().to_owned();
    if with_headings(&format!("{content}\n# end")).last().is_some_and(|(_, is_heading)| !is_heading) {
        content.push_str("\n```");
    }

    let lines: Vec<_> = with_headings(memory).collect();
    let start = lines.iter().position(|&(line, is_heading)| is_heading && is_wanted(line)).unwrap_or(lines.len());
    let end = (start + 1..lines.len()).find(|&position| lines[position].1).unwrap_or(lines.len());
    let join = |range: &[(&str, bool)]| {
        range.iter().map(|(line, _)| *line).collect::<Vec<_>>().join("\n").trim_matches('\n').to_owned()
    };
    let kept = if named.is_empty() && start < end { join(&lines[start + 1..end]) } else { String::new() };
    let body = [kept, content].join("\n").trim_matches('\n').to_owned();
    let heading = lines.get(start).map_or(format!("## {title}"), |(line, _)| (*line).into());
    let parts = [
        join(&lines[..start]),
        if body.is_empty() { body } else { format!("{heading}\n\n{body}") },
        join(&lines[end..]),
    ];
    parts.iter().filter(|part| !part.is_empty()).map(|part| format!("{part}\n")).collect::<Vec<_>>().join("\n")
}

/// Each line, and whether it starts a section.
fn with_headings(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let mut in_fence = false;
    text.lines().map(move |line| {
        in_fence ^= line.trim_start().starts_with("```");
        (line, !in_fence && (line.starts_with("# ") || line.starts_with("## ")))
    })
}

#[cfg(test)]
mod tests {
    use super::upsert;

    #[test]
    fn one_section_changes_and_the_others_stay() {
        let memory = "Intro\n\n## build\n\nold\n```sh\n# not a heading\n```\n\n## Style\n\ntabs\n";
        assert_eq!(
            upsert(memory, "Build", "## Build\nnew\n## Sub"),
            "Intro\n\n## build\n\nnew\n### Sub\n\n## Style\n\ntabs\n"
        );
        assert_eq!(upsert(memory, "## BUILD", ""), "Intro\n\n## Style\n\ntabs\n");
        assert_eq!(upsert(&upsert("", "", "one"), " ", "two"), "## Notes\n\none\ntwo\n");
        assert_eq!(upsert(&upsert("", "A", "```\nopen"), "B\nC", "b"), "## A\n\n```\nopen\n```\n\n## B C\n\nb\n");
    }
}
