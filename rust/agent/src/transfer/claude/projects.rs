//! Finds a workspace's transcripts by the directory that each records. Their folders' names collide.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use hypex_workspace::{Workspace, text};
use rayon::prelude::*;

use super::line::Line;
use crate::{Marked, SessionEntry};

/// The first message is looked for in this much of a file.
const HEAD_BYTES: u64 = 8 << 20;

/// The latest first. Each one's id is its path.
pub fn list(workspace: &Workspace) -> Vec<SessionEntry> {
    let configured = crate::settings::variable("CLAUDE_CONFIG_DIR").map(PathBuf::from);
    let Some(home) = configured.or_else(|| Some(std::env::home_dir()?.join(".claude"))) else { return Vec::new() };
    let inside = |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_transcript = |path: &PathBuf| path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jsonl"));
    let paths: Vec<_> = inside(home.join("projects")).flat_map(inside).filter(is_transcript).collect();
    let mut entries: Vec<_> = paths.par_iter().filter_map(|path| entry_of(path, workspace)).collect();
    entries.sort_by_key(|entry| std::cmp::Reverse(entry.last_used));
    entries
}

fn entry_of(path: &Path, workspace: &Workspace) -> Option<SessionEntry> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    let head = BufReader::new(File::open(path).ok()?.take(HEAD_BYTES)).split(b'\n').map_while(Result::ok);
    let mut lines =
        head.filter_map(|line| Some(Line::read(text::without_bom(&line))?.0)).skip_while(|line| line.cwd.is_none());
    let first = lines
        .next()
        .filter(|line| !line.is_aside() && line.cwd.iter().all(|cwd| crate::transfer::is_within(cwd, workspace)))?;
    let prompt = [first].into_iter().chain(lines).find_map(|line| line.prompt());
    let title = prompt.map_or("(commands only)".into(), |prompt| text::shorten(&text::on_one_line(&prompt), 200));
    Some(SessionEntry {
        id: path.to_str()?.into(),
        title: Marked { text: title, matches: Vec::new() },
        last_used: file.modified().ok(),
        ..SessionEntry::default()
    })
}
