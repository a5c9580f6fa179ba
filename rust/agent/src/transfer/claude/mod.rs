//! Claude Code's `.jsonl` transcripts.

mod branch;
mod convert;
mod line;
mod projects;

use bstr::ByteSlice;
use hypex_workspace::text;
use line::{Line, Reading};
pub use projects::list;

use super::Imported;
use crate::Record;
use crate::session::record::Title;

/// Gives no records for a file of another kind.
pub fn parse(bytes: Vec<u8>) -> Imported {
    let lines = text::without_bom(&bytes).lines().filter(|line| !line.trim().is_empty());
    let readings: Vec<_> = lines.map(Line::read).collect();
    // A transcript can have hundreds of megabytes, and its records are about to take as much again.
    drop(bytes);
    let mut imported = Imported::default();
    let count = |is_one: fn(&Reading) -> bool| readings.iter().filter(|reading| is_one(reading)).count();
    imported.remark(count(Option::is_none), ["line", "lines"], "Skipped {} that could not be read.");
    imported.remark(
        count(|reading| matches!(reading, Some((_, true)))),
        ["record", "records"],
        "Repaired {} with text cut inside a character.",
    );
    let (nodes, unlinked): (Vec<_>, Vec<_>) =
        readings.into_iter().flatten().map(|(line, _)| line).partition(|line| line.uuid.is_some());
    let tree = branch::Tree::of(nodes, &mut imported);
    let chain = tree.live_branch(&mut imported);
    imported.directory = chain.iter().find_map(|&index| tree.nodes[index].cwd.clone());
    let title = title_of(&unlinked, &chain.iter().map(|&index| &tree.nodes[index]).collect::<Vec<_>>());
    imported.records.extend(title.map(|title| Record::Titled { title, usage: None }));
    convert::branch(&tree, &chain, &mut imported);
    imported
}

/// A summary names its chat by a record in it, since it often stands in another chat's file.
fn title_of(unlinked: &[Line], branch: &[&Line]) -> Option<Title> {
    let ids: std::collections::HashSet<_> = branch.iter().map(|line| &line.uuid).collect();
    let latest = |of: &dyn Fn(&Line) -> Option<String>| {
        unlinked.iter().rev().find_map(of).filter(|text| !text.trim().is_empty())
    };
    let users = latest(&|line| line.custom_title.clone());
    let text = (users.clone().or_else(|| latest(&|line| line.ai_title.clone())))
        .or_else(|| latest(&|line| line.summary.clone().filter(|_| ids.contains(&line.leaf_uuid))))
        .or_else(|| branch.iter().find_map(|line| line.prompt()).map(|prompt| crate::session::first_words(&prompt)))?;
    let text = text::shorten(&text::on_one_line(&text), 150);
    Some(Title { text, is_users: users.is_some() })
}
