//! A session as the model knows it.

use std::collections::{HashMap, HashSet};

use hypex_provider::{Image, Message, Opaque, ToolCall, Usage};
use hypex_workspace::text;

use super::record::{Layers, Outcome, Record, Seen, ToolResult};

const NO_RESULT: &str = "Cancelled: the turn ended before this call finished. Check its effect before relying on it.";
/// Keeps roles alternating, as some chat templates demand, without rewriting an earlier message.
const NO_REPLY: &str = "(no reply)";
const SHED: &str = "[Removed to save context. Call the tool again if you need it.]";
const READ_IMAGES: &str = "The images that you read, in the order of your calls.";
/// Shedding a shorter result frees next to nothing.
const MIN_SHED_BYTES: usize = 400;
pub const BYTES_PER_TOKEN: usize = 4;
/// As much text as costs what a screenshot does.
const IMAGE_BYTES: usize = 1600 * BYTES_PER_TOKEN;
const TITLE_WORDS: usize = 5;

#[derive(Debug, Default, PartialEq)]
pub struct Conversation {
    pub system: String,
    pub layers: Layers,
    /// The keys of the rules that a file of the agent's brought in. They stay in force.
    pub followed_rules: HashSet<String>,
    /// Fingerprints by path.
    pub seen: HashMap<String, String>,
    pub usage: Usage,
    /// Of the next request: as the server last counted it, and what has changed since.
    pub size_bytes: usize,
    pub first_words: Option<String>,
    /// What the user has taken back since their last message.
    pub untold_restores: Vec<String>,
    pub turn_is_open: bool,
    pub can_continue: bool,
    entries: Vec<Entry>,
    /// The user's words in the turn that is open.
    latest_request: String,
    call_ids: HashSet<String>,
}

#[derive(Debug, PartialEq)]
enum Entry {
    User(String, Vec<Image>),
    Reply(Reply),
}

#[derive(Debug, Default, PartialEq)]
struct Reply {
    text: String,
    reasoning: String,
    calls: Vec<ToolCall>,
    results: HashMap<String, String>,
    /// Calls whose result brings a rule along, and so is never shed.
    with_rules: Vec<String>,
    /// Calls that read an image.
    with_image: Vec<String>,
    /// In the order of the calls.
    images: Vec<Image>,
    opaque: Option<Box<Opaque>>,
    ended: bool,
}

impl Conversation {
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::System { text, layers } => {
                self.size_bytes = (self.size_bytes + text.len()).saturating_sub(self.system.len());
                (self.system, self.layers) = (text.clone(), layers.clone());
            }
            Record::User { text, expansion, context, layers, seen, images, .. } => {
                let request = expansion.as_ref().unwrap_or(text);
                self.add_user_message(&format!("{context}{request}"), images);
                self.latest_request.extend([if self.latest_request.is_empty() { "" } else { "\n\n" }, request]);
                self.first_words.get_or_insert_with(|| first_words(text));
                (self.layers, self.turn_is_open, self.can_continue) = (layers.clone(), true, false);
                self.note_seen(seen);
                self.untold_restores.clear();
            }
            Record::Reasoning { text } => self.open_reply().reasoning.push_str(text),
            Record::Text { text } => {
                self.size_bytes += text.len();
                self.open_reply().text.push_str(text);
            }
            Record::ReplyEnd { calls, usage, opaque, .. } => {
                self.size_bytes += calls.iter().map(|call| call.arguments.len()).sum::<usize>();
                if let Some(usage) = usage.filter(|usage| usage.input_tokens > 0) {
                    self.usage = usage;
                    self.size_bytes = usage.input_tokens.saturating_add(usage.output_tokens).min(u32::MAX.into())
                        as usize
                        * BYTES_PER_TOKEN;
                }
                self.call_ids.extend(calls.iter().map(|call| call.id.clone()));
                let reply = self.open_reply();
                (reply.calls, reply.opaque, reply.ended) = (calls.clone(), opaque.clone().map(Box::new), true);
            }
            Record::ToolResult { call_id, result } => {
                if let Some(Entry::Reply(reply)) = self.entries.last_mut() {
                    reply.add_result(call_id, result);
                }
                self.size_bytes += result.content.len() + result.image.iter().count() * IMAGE_BYTES;
                self.note_seen(result.seen.as_slice());
                self.layers.extend(result.layers.clone());
                self.followed_rules.extend(result.layers.keys().cloned());
            }
            Record::FilesRestored { title, files, total } => {
                let lines = files.iter().map(|file| format!("- {}: {}", file.path, file.outcome));
                let more = (*total > files.len()).then(|| format!("- and {} more", total - files.len()));
                self.untold_restores
                    .push([format!("{title}:")].into_iter().chain(lines).chain(more).collect::<Vec<_>>().join("\n"));
            }
            Record::Shed { .. } => self.shed(),
            Record::Summarised { summary, latest_request, .. } => {
                self.replace_history(summary, latest_request.as_deref())
            }
            Record::ReasoningDropped => self.replies_mut().for_each(|reply| reply.opaque = None),
            Record::TurnEnd { outcome } => {
                self.latest_request.clear();
                if matches!(self.entries.last(), Some(Entry::User(..))) {
                    self.open_reply();
                }
                self.turn_is_open = false;
                self.can_continue = !matches!(outcome, Outcome::Done | Outcome::Stopped);
            }
            _ => {}
        }
    }

    /// Every call is followed by exactly one result, whatever became of it.
    pub fn messages(&self) -> Vec<Message<'_>> {
        let mut messages = Vec::new();
        for entry in &self.entries {
            match entry {
                Entry::User(text, images) => messages.push(Message::User { text, images }),
                Entry::Reply(Reply { text, reasoning, calls, results, opaque, images, .. }) => {
                    let text = if calls.is_empty() && text.trim().is_empty() { NO_REPLY } else { text };
                    messages.push(Message::Assistant { text, reasoning, calls, opaque: opaque.as_deref() });
                    messages.extend(calls.iter().map(|call| Message::ToolResult {
                        call,
                        content: results.get(&call.id).map_or(NO_RESULT, String::as_str),
                    }));
                    // Few vendors take an image as a result.
                    messages.extend((!images.is_empty()).then_some(Message::User { text: READ_IMAGES, images }));
                }
            }
        }
        messages
    }

    /// All but a message that has yet to be answered.
    pub fn summarisable(&self) -> Vec<Message<'_>> {
        let mut messages = self.messages();
        messages.pop_if(|_| matches!(self.entries.last(), Some(Entry::User(..))));
        messages
    }

    /// What the user asked for, if the model is between its steps.
    pub fn unfinished_request(&self) -> Option<&str> {
        let is_working =
            self.turn_is_open && matches!(self.entries.last(), Some(Entry::Reply(reply)) if !reply.calls.is_empty());
        is_working.then_some(&self.latest_request)
    }

    /// How many results and images `Record::Shed` would remove.
    pub fn sheddable(&self) -> usize {
        let count = |entry: &Entry| match entry {
            Entry::User(_, images) => images.len(),
            Entry::Reply(reply) => {
                reply.images.len()
                    + reply
                        .results
                        .iter()
                        .filter(|(id, result)| is_sheddable(result, reply.with_rules.contains(*id)))
                        .count()
            }
        };
        self.entries.iter().rev().skip(1).map(count).sum()
    }

    /// Some servers send no ids, or the same ones in every reply.
    pub fn make_ids_unique(&self, calls: &mut [ToolCall]) {
        let mut taken = HashSet::new();
        let mut serial = self.call_ids.len();
        for call in calls {
            while call.id.is_empty() || self.call_ids.contains(&call.id) || !taken.insert(call.id.clone()) {
                serial += 1;
                call.id = format!("call{serial:05}");
            }
        }
    }

    fn shed(&mut self) {
        let mut freed = 0;
        for entry in self.entries.iter_mut().rev().skip(1) {
            let images = match entry {
                Entry::User(_, images) => images,
                Entry::Reply(Reply { results, with_rules, images, .. }) => {
                    for (_, result) in
                        results.iter_mut().filter(|(id, result)| is_sheddable(result, with_rules.contains(*id)))
                    {
                        freed += std::mem::replace(result, SHED.into()).len() - SHED.len();
                    }
                    images
                }
            };
            freed += images.drain(..).count() * IMAGE_BYTES;
        }
        self.size_bytes = self.size_bytes.saturating_sub(freed);
        self.estimate_usage();
    }

    /// The next message, or a `System` record, sets the system prompt anew.
    fn replace_history(&mut self, summary: &str, latest_request: Option<&str>) {
        let unanswered = self.entries.pop_if(|entry| matches!(entry, Entry::User(..)));
        let system_bytes = self.system.len();
        (self.entries, self.system, self.layers, self.size_bytes) = Default::default();
        self.add_user_message(
            &format!("<context from=\"Hypex\">\n## Summary of the chat so far\n\n{summary}\n</context>"),
            &[],
        );
        if let Some(request) = latest_request {
            self.add_user_message(&format!("Carry on from there with my latest request, which was:\n\n{request}"), &[]);
        }
        if let Some(Entry::User(text, images)) = unanswered {
            self.add_user_message(&text, &images);
        }
        self.estimate_usage();
        self.usage.input_tokens += (system_bytes / BYTES_PER_TOKEN) as u64;
    }

    fn estimate_usage(&mut self) {
        self.usage = Usage { input_tokens: (self.size_bytes / BYTES_PER_TOKEN) as u64, ..Usage::default() };
    }

    fn add_user_message(&mut self, text: &str, images: &[Image]) {
        self.size_bytes += text.len() + images.len() * IMAGE_BYTES;
        match self.entries.last_mut() {
            Some(Entry::User(unsent, attached)) => {
                unsent.extend(["\n\n", text]);
                attached.extend_from_slice(images);
            }
            _ => self.entries.push(Entry::User(text.to_owned(), images.into())),
        }
    }

    fn replies_mut(&mut self) -> impl Iterator<Item = &mut Reply> {
        self.entries.iter_mut().filter_map(|entry| if let Entry::Reply(reply) = entry { Some(reply) } else { None })
    }

    fn open_reply(&mut self) -> &mut Reply {
        if !matches!(self.entries.last(), Some(Entry::Reply(reply)) if !reply.ended) {
            self.entries.push(Entry::Reply(Reply::default()));
        }
        let Some(Entry::Reply(reply)) = self.entries.last_mut() else { unreachable!("a reply was just ensured") };
        reply
    }

    fn note_seen(&mut self, seen: &[Seen]) {
        self.seen.extend(seen.iter().map(|seen| (seen.path.clone(), seen.fingerprint.clone())));
    }
}

impl Reply {
    fn add_result(&mut self, call_id: &str, result: &ToolResult) {
        self.results.insert(call_id.into(), result.content.clone());
        self.with_rules.extend((!result.layers.is_empty()).then(|| call_id.into()));
        if let Some(image) = &result.image {
            // Parallel reads finish in any order.
            let earlier = self.calls.iter().take_while(|call| call.id != call_id);
            let place = earlier.filter(|call| self.with_image.contains(&call.id)).count().min(self.images.len());
            self.with_image.push(call_id.into());
            self.images.insert(place, image.clone());
        }
    }
}

/// A message as plain text.
pub fn spell(message: &Message<'_>) -> String {
    match message {
        Message::User { text, images } => format!("[user]\n{}{text}", "[image]\n".repeat(images.len())),
        Message::ToolResult { content, .. } => format!("[tool]\n{content}"),
        Message::Assistant { text, calls, .. } => {
            format!(
                "[assistant]\n{text}{}",
                calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments)).collect::<String>()
            )
        }
    }
}

fn is_sheddable(result: &str, has_rules: bool) -> bool {
    result.len() >= MIN_SHED_BYTES && !has_rules
}

pub fn first_words(message: &str) -> String {
    text::shorten(&text::on_one_line(&message.split_whitespace().take(TITLE_WORDS).collect::<Vec<_>>().join(" ")), 60)
}
