//! Finds sessions by the words of a query, and the part of one that is worth a preview.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bstr::ByteSlice;
use hypex_workspace::text;
use rayon::prelude::*;
use regex::{Regex, RegexBuilder};

use super::catalogue::{Entry, spoken};
use super::interface::{Found, Marked, SessionEntry, SessionQuery};
use crate::Record;
use crate::session::log::{self, Label, OpenError};
use crate::session::{self, State, UNTITLED};

const MAX_WORDS: usize = 12;
const MAX_WORD_CHARS: usize = 100;
const SNIPPET_BYTES: Range<usize> = 20..120;
const PREVIEW_RECORDS: usize = 30;
const PREVIEW_TEXT_BYTES: usize = 4000;

/// One word of a query, in any letter case.
struct Word {
    literal: Regex,
    /// Its letters in order, each in a group of its own.
    scattered: Regex,
    /// Its letters in order within one word, as in an abbreviation.
    abbreviated: Regex,
}

/// Where a word was found, from the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    InTitle,
    InText,
    ScatteredInTitle,
    AbbreviatedInText,
}

pub fn sessions(entries: &[Arc<Entry>], query: &SessionQuery, current: &str) -> Found {
    let unlabelled = Label::default();
    let listed = entries.iter().filter_map(|entry| {
        let is_worth_a_row = || entry.id == current || session::has_draft(&entry.path);
        let label = entry.label().or_else(|| is_worth_a_row().then_some(&unlabelled))?;
        (label.is_archived == query.is_archived).then_some((&**entry, label))
    });
    let listed: Vec<_> = listed.take(if query.is_quick { query.limit } else { usize::MAX }).collect();
    let words = words_of(&query.query.to_str_lossy());
    let matching = |worst| -> Vec<_> {
        match words.is_empty() {
            true => listed.iter().map(|(entry, label)| (Vec::new(), row_of(entry, label))).collect(),
            false => listed.par_iter().filter_map(|(entry, label)| matched(entry, label, &words, worst)).collect(),
        }
    };
    let mut found = matching(Fit::ScatteredInTitle);
    if found.is_empty() {
        // In long chats nearly any few letters abbreviate some word, so this is the last resort.
        found = matching(Fit::AbbreviatedInText);
    }
    found.sort_by(|(one, _), (other, _)| one.cmp(other));
    let total = (!query.is_quick).then_some(found.len());
    let rows =
        found.into_iter().take(query.limit).map(|(_, row)| SessionEntry { is_current: row.id == current, ..row });
    Found::Sessions { entries: rows.collect(), total }
}

pub fn preview(path: &Path, query: &str) -> Result<Found, OpenError> {
    let words = words_of(query);
    let (tail, is_whole) = log::read_tail(path)?;
    let tail_will_do = is_whole || (words.is_empty() && tail.iter().any(|record| spoken(record).is_some()));
    let history = State::of(if tail_will_do { tail } else { log::read(path)?.records }).history;
    let patterns = words.iter().map(|word| &word.literal).chain(words.iter().map(|word| &word.abbreviated));
    let found_by = |pattern: &Regex| {
        history.iter().enumerate().find_map(|(index, record)| Some((index, pattern.find(spoken(record)?)?.range())))
    };
    let found = patterns.into_iter().find_map(found_by);
    Ok(excerpt(&history, found))
}

/// A few records, each of bounded size: from the one in which something was found, else the last.
pub fn excerpt(history: &[Record], found: Option<(usize, Range<usize>)>) -> Found {
    let matched = found.as_ref().and_then(|(index, bytes)| Some(spoken(&history[*index])?[bytes.clone()].to_owned()));
    let start = found.as_ref().map_or(history.len().saturating_sub(PREVIEW_RECORDS), |(index, _)| *index);
    let mut records: Vec<_> = history[start..].iter().take(PREVIEW_RECORDS).cloned().collect();
    for (position, record) in records.iter_mut().enumerate() {
        let (Record::User { text, .. } | Record::Text { text }) = record else { continue };
        *text = match found.as_ref().filter(|(_, bytes)| position == 0 && bytes.end > PREVIEW_TEXT_BYTES) {
            Some((_, bytes)) => {
                let from = text.floor_char_boundary(bytes.start.saturating_sub(SNIPPET_BYTES.end));
                format!("…{}", text::shorten(&text[from..], PREVIEW_TEXT_BYTES))
            }
            None if found.is_some() => text::shorten(text, PREVIEW_TEXT_BYTES),
            None => text::without_middle(text, PREVIEW_TEXT_BYTES),
        };
    }
    Found::Preview { records, matched }
}

fn words_of(query: &str) -> Vec<Word> {
    let word = |typed: &str| {
        let letters = typed.chars().take(MAX_WORD_CHARS).map(|letter| regex::escape(letter.encode_utf8(&mut [0; 4])));
        let letters: Vec<_> = letters.collect();
        let compile = |pattern: String| RegexBuilder::new(&pattern).case_insensitive(true).build().ok();
        Some(Word {
            literal: compile(letters.concat())?,
            scattered: compile(format!("({})", letters.join(").*?(")))?,
            abbreviated: compile(letters.join("[a-z0-9_]*?"))?,
        })
    };
    query.split_whitespace().take(MAX_WORDS).filter_map(word).collect()
}

fn row_of(entry: &Entry, label: &Label) -> SessionEntry {
    let unmarked = |text: &str| Marked { text: text.into(), matches: Vec::new() };
    SessionEntry {
        id: entry.id.clone(),
        title: unmarked(label.title.as_deref().unwrap_or(UNTITLED)),
        detail: unmarked(label.first_words.as_deref().filter(|_| label.title.is_none()).unwrap_or_default()),
        last_used: Some(entry.last_used),
        ..SessionEntry::default()
    }
}

/// Every word has to be found. Gives their fits, the worst first.
fn matched(entry: &Entry, label: &Label, words: &[Word], worst: Fit) -> Option<(Vec<Fit>, SessionEntry)> {
    let mut row = row_of(entry, label);
    let SessionEntry { title, detail, .. } = &mut row;
    let mut find_in_text = |pattern: &Regex| {
        let text = entry.text();
        let found = pattern.find(&text)?.range();
        if detail.matches.is_empty() {
            *detail = snippet(&text, found);
        }
        Some(())
    };
    let mut fits = Vec::new();
    for word in words {
        fits.push(if let Some(found) = word.literal.find(&title.text) {
            title.matches.push(found.range());
            Fit::InTitle
        } else if find_in_text(&word.literal).is_some() {
            Fit::InText
        } else if let Some(letters) = word.scattered.captures(&title.text) {
            title.matches.extend(letters.iter().skip(1).flatten().map(|letter| letter.range()));
            Fit::ScatteredInTitle
        } else {
            (worst == Fit::AbbreviatedInText).then(|| find_in_text(&word.abbreviated))??;
            Fit::AbbreviatedInText
        });
    }
    fits.sort_by(|one, other| other.cmp(one));
    Some((fits, row))
}

fn snippet(text: &str, found: Range<usize>) -> Marked {
    let before = &text[text.ceil_char_boundary(found.start.saturating_sub(SNIPPET_BYTES.start))..found.start];
    let before = before.rsplit('\n').next().unwrap_or_default();
    let rest = &text[found.start..text.floor_char_boundary(found.start + SNIPPET_BYTES.end)];
    let lead = if before.len() < SNIPPET_BYTES.start { before.trim_start().to_owned() } else { format!("…{before}") };
    let matches = Vec::from_iter(Some(lead.len()..lead.len() + found.len().min(rest.len())));
    Marked { text: lead + rest.lines().next().unwrap_or_default(), matches }
}
