//! The export format: a transcript for people, with comments that make it whole again.
//!
//! Each text of a record stands once, in the open, between two markers. What is left of the record follows at the
//! end, as JSON in a comment. All markers carry a tag that occurs nowhere in the chat, so no text needs escaping.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Write;

use bstr::ByteSlice;
use hypex_workspace::text;
use pulldown_cmark::{Event, Parser, Tag};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Imported;
use crate::{Outcome, Record, subject_of};

const FORMAT: u32 = 1;
const HEADER: &str = "<!-- hypex-export ";

/// A record without the texts that stand in the open.
#[derive(Serialize, Deserialize)]
struct Remainder {
    record: Value,
    /// The white space that a text had before and after it, by JSON pointer.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    margins: BTreeMap<String, [String; 2]>,
}

struct Writer {
    tag: String,
    page: String,
    number: usize,
    remainder: Remainder,
}

pub fn write(records: &[Record]) -> String {
    let tag = unused_tag(records);
    let page = format!("{HEADER}{FORMAT} {tag} -->\n# {}\n", escaped(super::title_of(records)));
    let mut writer =
        Writer { tag, page, number: 0, remainder: Remainder { record: Value::Null, margins: BTreeMap::new() } };
    let (mut remainders, mut subjects, mut has_replied) = (String::new(), HashMap::new(), false);
    for record in records {
        writer.number += 1;
        writer.remainder = Remainder { record: json!(record), margins: BTreeMap::new() };
        let is_reply = record.is_piece() || matches!(record, Record::ReplyEnd { .. });
        if is_reply && !std::mem::replace(&mut has_replied, true) {
            writer.line("## Hypex");
        }
        has_replied &= !matches!(record, Record::User { .. });
        writer.show(record, &mut subjects);
        // Inside a JSON string, which is the only place for it, `>` could end the comment.
        let json = json!(writer.remainder).to_string().replace('>', "\\u003e");
        let _ = writeln!(remainders, "<!-- {} {} {json} -->", writer.tag, writer.number);
    }
    let _ = writeln!(writer.page, "\n{remainders}<!-- {} {} records -->", writer.tag, records.len());
    writer.page
}

impl Writer {
    /// `subjects` names the calls so far, by id.
    fn show<'a>(&mut self, record: &'a Record, subjects: &mut HashMap<&'a str, String>) {
        match record {
            Record::System { .. } => self.folded("System prompt", &[("/text", "text")]),
            Record::User { chips, images, .. } => {
                self.line("## You");
                self.prose("/text");
                let label = [&["Sent along".to_owned()], &chips[..]].concat().join(" · ");
                self.folded(&label, &[("/context", "text"), ("/expansion", "text")]);
                images.iter().for_each(|_| self.line("*(an image)*"));
            }
            Record::Reasoning { .. } => self.folded("Reasoning", &[("/text", "text")]),
            Record::Text { .. } => self.prose("/text"),
            Record::ReplyEnd { calls, .. } => {
                for (index, call) in calls.iter().enumerate() {
                    let subject =
                        text::shorten(&format!("{} {}", call.name, subject_of(call).unwrap_or_default()), 100);
                    self.folded(&format!("Call: {subject}"), &[(&format!("/calls/{index}/arguments"), "json")]);
                    subjects.insert(&call.id, subject);
                }
            }
            Record::ToolResult { call_id, result } => {
                let label = format!(
                    "Result: {} ({})",
                    subjects.get(call_id.as_str()).map_or("", String::as_str),
                    result.summary
                );
                self.folded(&label, &[("/result/content", "text"), ("/result/patch", "diff")]);
            }
            Record::Summarised { .. } => self.folded(
                "Summary, sent in place of the chat above",
                &[("/summary", "text"), ("/latest_request", "text")],
            ),
            Record::Notice { text } | Record::TurnEnd { outcome: Outcome::Error { message: text } } => self.aside(text),
            Record::TurnEnd { outcome: Outcome::Stopped } => self.aside("Stopped."),
            Record::TurnEnd { outcome: Outcome::Interrupted } => self.aside("Interrupted."),
            Record::TurnEnd { outcome: Outcome::Limit { .. } } => self.aside("Paused at the limit of steps."),
            Record::FilesChanged { files, .. } => {
                let files = files.iter().map(|file| format!("{} +{} -{}", file.path, file.added, file.removed));
                self.aside(&format!("Changed {}", files.collect::<Vec<_>>().join(", ")));
            }
            Record::FilesRestored { title, files, .. } => {
                let files: Vec<_> = files.iter().map(|file| file.path.as_str()).collect();
                self.aside(&format!("{title}: {}", files.join(", ")));
            }
            _ => {}
        }
    }

    fn line(&mut self, line: &str) {
        self.page.extend(["\n", line, "\n"]);
    }

    fn aside(&mut self, text: &str) {
        self.line(&format!("> {}", escaped(text)));
    }

    fn prose(&mut self, pointer: &str) {
        let stays_text = self.text_at(pointer).is_some_and(stays_text);
        self.passage(pointer, (!stays_text).then_some("markdown"));
    }

    /// `texts` are pointers and their languages.
    fn folded(&mut self, label: &str, texts: &[(&str, &str)]) {
        if texts.iter().any(|(pointer, _)| self.text_at(pointer).is_some()) {
            let label = text::on_one_line(label).replace('&', "&amp;").replace('<', "&lt;");
            self.line(&format!("<details><summary>{label}</summary>"));
            texts.iter().for_each(|(pointer, language)| self.passage(pointer, Some(language)));
            self.line("</details>");
        }
    }

    fn text_at(&self, pointer: &str) -> Option<&str> {
        self.remainder.record.pointer(pointer)?.as_str().filter(|text| !text.trim().is_empty())
    }

    /// Moves a text of the record into the open, in a fence if it has a language.
    fn passage(&mut self, pointer: &str, language: Option<&str>) {
        let Some(whole) = self.text_at(pointer).map(str::to_owned) else { return };
        let [before, body, after] = without_margins(&whole);
        let shown = body.replace("\r\n", "\n").replace(['\r', '\0'], "\u{fffd}");
        // No editor or checkout can be trusted with these characters, so such a text also stays in the record.
        if shown == body {
            *self.remainder.record.pointer_mut(pointer).expect("the text was just there") = Value::Null;
            let margins = [before, after].map(str::to_owned);
            self.remainder.margins.extend((body.len() < whole.len()).then(|| (pointer.to_owned(), margins)));
        }
        let (form, shown) =
            language.map_or(("", shown.clone()), |language| (" fenced", text::fenced(language, &shown)));
        let (tag, kind) = (&self.tag, self.remainder.record["type"].as_str().unwrap_or_default());
        let _ =
            write!(self.page, "\n<!-- {tag} {} {kind}{pointer}{form} -->\n{shown}\n<!-- {tag} end -->\n", self.number);
    }
}

pub fn is_export(bytes: &[u8]) -> bool {
    bytes
        .lines()
        .take_while(|line| !line.starts_with(b"{"))
        .any(|line| line.trim_start().starts_with(HEADER.as_bytes()))
}

/// Fails with a clause.
pub fn parse(page: &str) -> Result<Imported, String> {
    let mut lines = page.split('\n');
    let header = lines.find_map(|line| line.trim_start().strip_prefix(HEADER)).unwrap_or_default();
    let opening = match header.split_whitespace().collect::<Vec<_>>()[..] {
        [format, tag, "-->"] if format.parse() == Ok(FORMAT) => format!("<!-- {tag} "),
        [format, ..] if format.parse::<u32>().is_ok_and(|format| format > FORMAT) => {
            return Err(format!("a newer Hypex wrote it (format {format}); update Hypex"));
        }
        _ => return Err("its hypex-export line is damaged".into()),
    };
    let marker = |line: &'_ str| Some(line.trim().strip_prefix(&opening)?.strip_suffix("-->")?.trim().to_owned());
    let (mut parts, mut expected) = (BTreeMap::<usize, Parts>::new(), None);
    let mut lines = lines.peekable();
    while let Some(line) = lines.next() {
        let Some(marked) = marker(line) else { continue };
        let Some((Ok(number), rest)) = marked.split_once(' ').map(|(number, rest)| (number.parse(), rest)) else {
            continue;
        };
        if rest == "records" {
            expected = Some(number);
        } else if rest.starts_with('{') {
            parts.entry(number).or_default().remainder = serde_json::from_str(rest).ok();
        } else if let Some(slash) = rest.find('/') {
            let body: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| marker(line).is_none())).collect();
            let (pointer, is_fenced) =
                rest[slash..].strip_suffix(" fenced").map_or((&rest[slash..], false), |pointer| (pointer, true));
            let part = parts.entry(number).or_default();
            part.kind = rest[..slash].into();
            part.passages.push((pointer.into(), text_of(&body.join("\n"), is_fenced).into()));
        }
    }
    let (found, rebuilt) = (parts.len(), parts.values().filter(|part| part.remainder.is_none()).count());
    let records: Vec<_> =
        parts.into_values().filter_map(Parts::into_record).filter(|record| !record.is_local()).collect();
    let lost = expected.unwrap_or(0).max(found) - records.len();
    let mut imported = Imported { records, ..Imported::default() };
    imported.remarks.extend(expected.is_none().then(|| "The file's end is missing.".into()));
    imported.remark(rebuilt, ["record", "records"], "Only the visible text was left of {}.");
    imported.remark(lost, ["record", "records"], "Skipped {} with a part missing or damaged.");
    Ok(imported)
}

/// What a file has of one record.
#[derive(Default)]
struct Parts {
    remainder: Option<Remainder>,
    kind: String,
    /// Pointers and their texts.
    passages: Vec<(String, String)>,
}

impl Parts {
    fn into_record(self) -> Option<Record> {
        let bare =
            || Remainder { record: json!({ "type": self.kind, "text": null, "layers": {} }), margins: BTreeMap::new() };
        let Remainder { mut record, mut margins } = self.remainder.unwrap_or_else(bare);
        for (pointer, text) in self.passages {
            if let Some(place) = record.pointer_mut(&pointer).filter(|place| place.is_null()) {
                let [before, after] = margins.remove(&pointer).unwrap_or_default();
                *place = (before + &text + &after).into();
            }
        }
        // Whoever deleted the attachments from the file still wants the message.
        record.as_object_mut()?.retain(|name, value| !(name == "context" && value.is_null()));
        serde_json::from_value(record).ok()
    }
}

fn text_of(passage: &str, is_fenced: bool) -> &str {
    let [_, body, _] = without_margins(passage);
    let Some((first, rest)) = body.split_once('\n').filter(|(first, _)| is_fenced && first.starts_with("```")) else {
        return body;
    };
    without_margins(rest.strip_suffix(first.trim_end_matches(|char| char != '`')).unwrap_or(rest))[1]
}

/// The blank lines before a text, the text, and the white space after it. Editors and formatters change those.
fn without_margins(text: &str) -> [&str; 3] {
    let body = text.trim_end();
    let start = body[..body.len() - body.trim_start().len()].rfind('\n').map_or(0, |newline| newline + 1);
    [&text[..start], &body[start..], &text[body.len()..]]
}

/// Rendered, it runs no HTML, loads no picture and does not swallow what follows it.
fn stays_text(markdown: &str) -> bool {
    let followed = format!("{}\n\n---", markdown.trim_end());
    let (is_active, last) = Parser::new(&followed).fold((false, None), |(is_active, _), event| {
        (
            is_active || matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })),
            Some(event),
        )
    });
    !is_active && last == Some(Event::Rule)
}

/// One line of Markdown that shows just this text.
fn escaped(text: &str) -> String {
    let escape = |char: char| "\\`*_[]<>&#".contains(char).then_some('\\').into_iter().chain([char]);
    text::on_one_line(text).chars().flat_map(escape).collect()
}

fn unused_tag(records: &[Record]) -> String {
    let mut taken = HashSet::new();
    for record in records.iter().flat_map(serde_json::to_string) {
        taken.extend(
            record.split("<!-- hypex").skip(1).map(|rest| rest.split(' ').next().unwrap_or_default().to_owned()),
        );
    }
    let mut suffixes = [String::new()].into_iter().chain((2..).map(|number| format!("-{number}")));
    format!("hypex{}", suffixes.find(|suffix| !taken.contains(suffix)).expect("the numbers never end"))
}
