//! Sessions in and out of files that the user names.

pub mod claude;
mod markdown;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use hypex_workspace::file::StagedFile;
use hypex_workspace::{Workspace, real_path, text};

use crate::session::UNTITLED;
use crate::{Event, ModelChoice, Record, guidance};

const MAX_IMPORT_BYTES: u64 = 1 << 30;

#[derive(Debug, Default)]
pub struct Imported {
    pub records: Vec<Record>,
    /// Sentences on what was repaired or skipped.
    pub remarks: Vec<String>,
    /// Where the chat took place, if the file says.
    pub directory: Option<PathBuf>,
}

/// Tells how it went, or asks before it replaces a file. In a folder, it takes a name that is free.
pub fn export(records: &[Record], path: &Path, overwrites: bool) -> Result<Event, String> {
    if !records.iter().any(|record| matches!(record, Record::User { .. })) {
        return Err("There is nothing to export yet.".into());
    }
    let cannot = |error: std::io::Error| format!("Cannot export to {}: {error}.", path.display());
    let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
    let target =
        real_path(&if is_folder { free_name(path, title_of(records)) } else { path.to_owned() }).map_err(cannot)?;
    if target.exists() && !target.is_file() {
        return Err(cannot(std::io::Error::other("it is not a regular file")));
    }
    let staged =
        StagedFile::new(&target, markdown::write(records).as_bytes()).and_then(StagedFile::synced).map_err(cannot)?;
    let path = target.display().to_string();
    match if overwrites && !is_folder { staged.commit() } else { staged.commit_as_new() } {
        Ok(()) => Ok(Event::Info(format!("Exported to {path}."))),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(Event::OverwriteQuestion { path }),
        Err(error) => Err(cannot(error)),
    }
}

/// Gives the records of a new session, and a report in Markdown.
pub fn import(
    path: &Path,
    workspace: &Workspace,
    in_use: Option<ModelChoice>,
) -> Result<(Vec<Record>, String), String> {
    let Imported { mut records, mut remarks, directory } = read(path)?;
    // A file must not decide who gets the chat.
    let is_in_use = |choice: &ModelChoice| in_use.as_ref().is_some_and(|in_use| in_use.provider == choice.provider);
    if records.extract_if(.., |record| matches!(record, Record::ModelChosen(choice) if !is_in_use(choice))).count() > 0
    {
        remarks.push("It was held with another provider, and goes on with yours. :HypexModel changes that.".into());
    }
    if !records.iter().any(|record| matches!(record, Record::ModelChosen(_))) {
        records.splice(..0, in_use.map(Record::ModelChosen));
    }
    if let Some(directory) = directory.filter(|directory| !is_within(directory, workspace)) {
        remarks.push(format!(
            "It was recorded in {}, outside this workspace.",
            text::on_one_line(&directory.to_string_lossy())
        ));
    }
    let count = |is_one: fn(&Record) -> bool, one, many| {
        text::counted(records.iter().filter(|record| is_one(record)).count(), one, many)
    };
    let summary = format!(
        "Imported {}, {} and {}.",
        count(|record| matches!(record, Record::User { .. }), "message", "messages"),
        count(|record| matches!(record, Record::ReplyEnd { .. }), "reply", "replies"),
        count(|record| matches!(record, Record::ToolResult { .. }), "tool result", "tool results"),
    );
    let report = remarks.iter().fold(summary, |report, remark| format!("{report}\n- {remark}"));
    Ok((records, report))
}

/// Tells the format by the content, whatever the file's name.
pub fn read(path: &Path) -> Result<Imported, String> {
    let cannot = |cause: &dyn std::fmt::Display| format!("Cannot import {}: {cause}.", path.display());
    match path.metadata().map_err(|error| cannot(&error))? {
        file if !file.is_file() => return Err(cannot(&"it is not a file")),
        file if file.len() > MAX_IMPORT_BYTES => return Err(cannot(&"it is over 1 GB")),
        _ => {}
    }
    let bytes = std::fs::read(path).map_err(|error| cannot(&error))?;
    let (body, is_binary) = (text::without_bom(&bytes), text::is_binary(&bytes));
    let imported = match markdown::is_export(body) {
        true => markdown::parse(&text::normalised(body)).map_err(|cause| cannot(&cause))?,
        false => claude::parse(bytes),
    };
    let is_message = |record: &Record| {
        matches!(
            record,
            Record::User { .. } | Record::Text { .. } | Record::ReplyEnd { .. } | Record::Summarised { .. }
        )
    };
    match imported.records.iter().any(is_message) {
        true => Ok(imported),
        false if is_binary => Err(cannot(&"it is binary or UTF-16, and has to be UTF-8")),
        false => Err(cannot(&"it holds no messages of a :HypexExport or of a Claude Code .jsonl transcript")),
    }
}

impl Imported {
    /// `sentence` has `{}` for the count and its noun. Says nothing of none.
    fn remark(&mut self, count: usize, [one, many]: [&str; 2], sentence: &str) {
        self.remarks.extend((count > 0).then(|| sentence.replace("{}", &text::counted(count, one, many))));
    }
}

fn is_within(directory: &Path, workspace: &Workspace) -> bool {
    Workspace::around(directory).map_or_else(
        |_| directory.starts_with(workspace.root()),
        |found| {
            found.root() == workspace.root()
                || (found.root().starts_with(workspace.root()) && !found.root().join(".git").exists())
        },
    )
}

fn title_of(records: &[Record]) -> &str {
    let title = records.iter().rev().find_map(|record| match record {
        Record::Titled { title, .. } => Some(title.text.as_str()),
        _ => None,
    });
    title.unwrap_or(UNTITLED)
}

fn free_name(folder: &Path, title: &str) -> PathBuf {
    let stem = guidance::slug(&format!("hypex {}", &title[..title.floor_char_boundary(80)]));
    hypex_workspace::file::free_name(folder, &stem, "md")
}
