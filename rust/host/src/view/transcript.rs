//! Turns a session's records into transcript items, live and on resume alike.

use std::collections::HashMap;

use hypex_agent::{Outcome, Progress, Record, ToolResult, ToolStatus};
use hypex_workspace::text::{self, fenced};

use super::call::CallView;
use super::item::Item;
use super::row::{CONCEALED, MUTED, Row, Style};
use super::sheet::Sheet;
use super::{checkpoints, markdown};

pub struct Transcript {
    /// Its last item always lists the queued messages.
    pub sheet: Sheet,
    last: Kind,
    /// The items that the streaming reply grows into.
    text: Option<usize>,
    reasoning: Option<usize>,
    unfinished_calls: HashMap<String, (usize, CallView)>,
    /// Shown under the message that it went out with.
    system_prompt: Option<String>,
    last_problem: Option<(usize, String)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Nothing,
    FromUser,
    Prose,
    Step,
}

impl Transcript {
    pub fn of(history: &[Record]) -> Self {
        let mut sheet = Sheet::default();
        sheet.push(Item::default());
        let mut transcript = Self {
            sheet,
            last: Kind::Nothing,
            text: None,
            reasoning: None,
            unfinished_calls: HashMap::new(),
            system_prompt: None,
            last_problem: None,
        };
        for record in history {
            let Record::Text { text } = record else {
                transcript.apply(record);
                continue;
            };
            // Each is an item of its own, so that the end of a long reply is drawn first.
            for (index, section) in markdown::sections(text).enumerate() {
                transcript.text.take_if(|_| index > 0);
                transcript.add_text(section);
            }
        }
        transcript.sheet.defer_all();
        transcript
    }

    /// Tells whether the record starts something that the user is waiting to see.
    pub fn apply(&mut self, record: &Record) -> bool {
        let was_streaming = (self.text, self.reasoning);
        match record {
            Record::System { text, .. } => self.system_prompt = Some(text.clone()),
            Record::User { text, expansion, context, chips, .. } => {
                self.add_message(text, &format!("{context}{}", expansion.as_deref().unwrap_or_default()), chips);
                return true;
            }
            Record::Reasoning { text } => {
                let index = self.reasoning.unwrap_or_else(|| self.add_reply(Kind::Step, Item::fold("Thinking…", "")));
                self.sheet.item_mut(index).body.push(text);
                self.reasoning = Some(index);
            }
            Record::Text { text } => self.add_text(text),
            Record::ReplyEnd { calls, reasoning_ms, .. } => {
                self.end_reply(match reasoning_ms.div_ceil(1000) {
                    0 => "Thought".into(),
                    seconds => format!("Thought for {seconds} s"),
                });
                for call in calls {
                    let view = CallView::of(call);
                    let index = self.add_reply(Kind::Step, view.pending());
                    self.unfinished_calls.insert(call.id.clone(), (index, view));
                }
            }
            Record::ToolResult { call_id, result } => {
                if let Some((index, view)) = self.unfinished_calls.remove(call_id) {
                    view.show_result(self.sheet.item_mut(index), result);
                }
            }
            Record::Notice { text } => self.add_note("!", text, "HypexWarning"),
            Record::Shed { results } => {
                let shed = text::counted(*results, "old result or image is", "old results and images are");
                self.add_note("·", &format!("To save context, {shed} no longer sent."), MUTED);
            }
            Record::Summarised { summary, latest_request, .. } => {
                let request = latest_request.as_ref().map(|request| format!("\n\nYour latest request:\n\n{request}"));
                let fold = Item::fold(
                    "Summary, sent in place of the chat above",
                    fenced("text", &format!("{summary}{}", request.unwrap_or_default())),
                );
                self.add(if self.last == Kind::FromUser { Kind::FromUser } else { Kind::Prose }, fold.spaced(true));
            }
            Record::ReasoningDropped => {
                self.add_note("·", "The server refused the earlier reasoning, so it is no longer sent.", MUTED)
            }
            Record::TurnEnd { outcome } => self.end_turn(outcome),
            Record::FilesChanged { files, total, skipped } => {
                self.add_rows(checkpoints::changed_files(files, *total, skipped))
            }
            Record::FilesRestored { title, files, total } => {
                self.add_rows(checkpoints::restored_files(title, files, *total))
            }
            _ => {}
        }
        was_streaming != (self.text, self.reasoning)
    }

    pub fn show_progress(&mut self, call_id: &str, progress: &Progress) {
        if let Some((index, view)) = self.unfinished_calls.get(call_id) {
            view.show_progress(self.sheet.item_mut(*index), progress);
        }
    }

    pub fn show_problem(&mut self, text: &str) {
        if self.last_problem.as_ref().is_none_or(|(length, last)| (*length, last.as_str()) != (self.sheet.len(), text))
        {
            self.add_note("✗", text, "HypexError");
            self.last_problem = Some((self.sheet.len(), text.into()));
        }
    }

    pub fn show_page(&mut self, markdown: String) {
        self.add(Kind::Prose, Item::of_markdown(markdown).spaced(self.last != Kind::Nothing));
    }

    pub fn show_queue(&mut self, messages: &[String]) {
        let row = |message: &String| {
            Row::styled(&format!("Queued: {}", text::shorten(message.lines().next().unwrap_or_default(), 200)), MUTED)
        };
        *self.sheet.item_mut(self.sheet.len() - 1) =
            Item::of_rows(messages.iter().map(row).collect()).spaced(!messages.is_empty());
    }

    fn add_message(&mut self, text: &str, context: &str, chips: &[String]) {
        let message = Item { head: vec![heading("You", "HypexUser")], ..Item::of_markdown(text) };
        self.add(Kind::FromUser, message.spaced(self.last != Kind::Nothing));
        if let Some(prompt) = self.system_prompt.take() {
            let label = format!("System prompt, {:.1} KB", prompt.len() as f64 / 1000.0);
            self.add(Kind::FromUser, Item::fold(label, fenced("text", &prompt)));
        }
        let label = if chips.is_empty() { "as sent".into() } else { chips.join(" · ") };
        if !context.is_empty() {
            self.add(Kind::FromUser, Item::fold(label, fenced("text", context.trim_end())));
        } else if !chips.is_empty() {
            self.add(Kind::FromUser, Item::of_rows(Row::all_of(&format!("· {label}"), MUTED)));
        }
    }

    fn add_text(&mut self, text: &str) {
        if self.text.is_none() && !text.trim().is_empty() {
            self.text = Some(self.add_reply(Kind::Prose, Item::default()));
            self.label_reasoning("Thought".into());
        }
        self.text.into_iter().for_each(|index| self.sheet.item_mut(index).body.push(text));
    }

    fn add_reply(&mut self, kind: Kind, item: Item) -> usize {
        let follows_heading = matches!(self.last, Kind::Nothing | Kind::FromUser);
        if follows_heading {
            self.add(kind, Item::of_rows(vec![heading("Hypex", "HypexAssistant")]).spaced(true));
        }
        self.add(kind, item.spaced(!follows_heading && (kind == Kind::Prose || self.last == Kind::Prose)))
    }

    fn add_note(&mut self, icon: &str, text: &str, style: Style) {
        self.add_rows(Row::all_of(&format!("{icon} {text}"), style));
    }

    fn add_rows(&mut self, rows: Vec<Row>) {
        let note = Item::of_rows(rows).spaced(self.last != Kind::Nothing);
        self.add(if self.last == Kind::FromUser { Kind::FromUser } else { Kind::Prose }, note);
    }

    fn add(&mut self, kind: Kind, item: Item) -> usize {
        let index = self.sheet.len() - 1;
        let queue = std::mem::replace(self.sheet.item_mut(index), item);
        self.sheet.push(queue);
        self.last = kind;
        index
    }

    fn label_reasoning(&mut self, label: String) {
        if let Some(index) = self.reasoning {
            self.sheet.item_mut(index).label = Some(label);
        }
    }

    fn end_reply(&mut self, reasoning_label: String) {
        self.label_reasoning(reasoning_label);
        (self.text, self.reasoning) = (None, None);
    }

    fn end_turn(&mut self, outcome: &Outcome) {
        self.end_reply("Thought".into());
        let unknown = ToolResult::new(ToolStatus::Cancelled, "interrupted", "The turn ended before this call did.");
        for (_, (index, view)) in self.unfinished_calls.drain() {
            view.show_result(self.sheet.item_mut(index), &unknown);
        }
        match outcome {
            Outcome::Done => {}
            Outcome::Stopped => self.add_note("■", "Stopped.", MUTED),
            Outcome::Error { message } => self.add_note("✗", message, "HypexError"),
            Outcome::Interrupted => {
                self.add_note("!", "Interrupted. Send an empty message to continue.", "HypexWarning")
            }
            Outcome::Limit { iterations } => {
                let text =
                    format!("Paused at the limit of {iterations} steps a turn. Send an empty message to continue.");
                self.add_note("!", &text, "HypexWarning");
            }
        }
    }
}

fn heading(name: &str, style: Style) -> Row {
    Row::styled("## ", CONCEALED).then(name, style)
}
