//! Prints events: the reply on standard output and progress on standard error, or all as JSON Lines.

use std::collections::HashMap;
use std::io::{IsTerminal, Write, stderr, stdout};

use hypex_agent::{Event, Outcome, Record, ToolStatus, subject_of};
use hypex_workspace::text;
use serde_json::{Value, json};

const FORMAT: u32 = 1;
const MAX_SUBJECT_BYTES: usize = 160;

#[derive(Default)]
pub struct Report {
    is_json: bool,
    /// Names and subjects, by id.
    calls: HashMap<String, String>,
    problems: Vec<String>,
    is_within_line: bool,
}

/// One line on standard error.
pub fn remark(line: &str) {
    let _ = writeln!(stderr(), "{}", harmless(line));
}

/// Ends a list that was cut.
pub fn remark_on_rest(count: usize) {
    if count > 0 {
        remark(&format!("and {count} more"));
    }
}

impl Report {
    pub fn new(is_json: bool) -> Self {
        Self { is_json, ..Self::default() }
    }

    pub fn has_problem(&self) -> bool {
        !self.problems.is_empty()
    }

    pub fn take(&mut self, event: &Event) {
        match event {
            Event::Problem(problem) => self.complain(problem),
            _ if self.is_json => as_json(event).into_iter().for_each(|line| print(&format!("{line}\n"))),
            Event::Recorded(Record::Text { text }) | Event::Page(text) => {
                self.is_within_line = !text.ends_with('\n');
                print(&if stdout().is_terminal() { harmless(text) } else { text.clone() });
            }
            Event::Recorded(record) => self.take_record(record),
            Event::Info(text) => remark(text),
            Event::TurnEnded { outcome: Outcome::Error { message }, .. } => self.complain(message),
            Event::TurnEnded { outcome: Outcome::Limit { iterations }, .. } => {
                remark(&format!("Paused after {iterations} steps. Go on with --continue, or raise max_iterations."))
            }
            _ => {}
        }
    }

    fn take_record(&mut self, record: &Record) {
        if !record.is_piece() && std::mem::take(&mut self.is_within_line) {
            print("\n");
        }
        match record {
            Record::ReplyEnd { calls, .. } => self.calls.extend(calls.iter().map(|call| {
                let title = text::on_one_line(&format!("{} {}", call.name, subject_of(call).unwrap_or_default()));
                (call.id.clone(), text::shorten(&title, MAX_SUBJECT_BYTES))
            })),
            Record::ToolResult { call_id, result } => {
                let mark = if result.status == ToolStatus::Done { '✓' } else { '✗' };
                remark(&format!("{mark} {} ({})", self.calls.remove(call_id).unwrap_or_default(), result.summary));
            }
            Record::Notice { text } => remark(text),
            Record::FilesChanged { total, .. } => remark(&format!(
                "{} changed. hypex undo takes back the last batch.",
                text::counted(*total, "file", "files")
            )),
            Record::FilesRestored { title, files, total } => {
                remark(&format!("{title}:"));
                files.iter().for_each(|file| remark(&format!("  {}: {}", file.path, file.outcome)));
                remark_on_rest(total - files.len());
            }
            _ => {}
        }
    }

    fn complain(&mut self, problem: &str) {
        if !self.problems.iter().any(|earlier| earlier.starts_with(problem)) {
            self.problems.push(problem.into());
            match self.is_json {
                true => print(&format!("{}\n", json!({ "type": "problem", "message": problem }))),
                false => remark(problem),
            }
        }
    }
}

fn as_json(event: &Event) -> Option<Value> {
    Some(match event {
        Event::TurnStarted { session } => json!({ "type": "start", "format": FORMAT, "session": session }),
        Event::TurnEnded { session, outcome } => json!({ "type": "end", "session": session, "outcome": outcome }),
        Event::Recorded(record) if !record.is_local() => json!(record),
        Event::Page(text) | Event::Info(text) => json!({ "type": "notice", "text": text }),
        _ => return None,
    })
}

/// A reader that has gone, such as `head`, must not cut a turn short.
fn print(text: &str) {
    let _ = stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush());
}

/// Without what a terminal would obey.
fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|char: char| char.is_control() && !matches!(char, '\n' | '\t'), "\u{fffd}")
}
