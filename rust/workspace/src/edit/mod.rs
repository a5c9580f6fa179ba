//! Splices a model's text into a file's bytes and leaves every other byte alone.

mod indentation;

use std::ops::Range;

use bstr::ByteSlice;

use crate::{diff, file, text};

const MAX_LISTED_MATCHES: usize = 10;
const MAX_HINT_LINES: usize = 20;

#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub bytes: Vec<u8>,
    /// The text that gave way, once for each match.
    pub replaced: Vec<Vec<u8>>,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EditError {
    #[error("old_string is empty. To create a file or replace all of it, use write_file.")]
    EmptyTarget,
    #[error("old_string and new_string are the same, so there is nothing to change.")]
    NoChange,
    #[error("old_string was not found. {hint}")]
    NotFound { hint: String },
    #[error("old_string matches {count} times, at lines {lines}. Add lines around it to pick one, or set replace_all.")]
    Ambiguous { count: usize, lines: String },
    #[error("The file is not UTF-8, so only ASCII text can be put into it. Its other bytes are shown as U+FFFD.")]
    LegacyEncoding,
    #[error("The result would be too large to edit.")]
    TooLarge,
}

/// `old` has to match exactly, apart from how lines end or, if it then matches once, how they are indented.
pub fn replace(file: &[u8], old: &str, new: &str, all: bool) -> Result<Replacement, EditError> {
    let view = View::of(file);
    let [old, new] = [old, new].map(|piece| view.normalised(piece));
    if old.is_empty() {
        return Err(EditError::EmptyTarget);
    }
    if old == new {
        return Err(EditError::NoChange);
    }
    check_encoding(file, &new)?;
    let (matches, new) = find(&view.text, &old, new, all)?;
    file::check_size((matches.len() * new.len()) as u64).map_err(|_| EditError::TooLarge)?;
    let replaced = matches.iter().map(|range| view.text[range.clone()].to_vec()).collect();
    Ok(Replacement { bytes: view.splice(&matches, new.as_bytes()), replaced })
}

/// `content` in the conventions of the file that it replaces: BOM, line endings and final newline.
pub fn overwrite(file: &[u8], content: &str) -> Result<Vec<u8>, EditError> {
    check_encoding(file, content)?;
    let view = View::of(file);
    if view.text.is_empty() || content.is_empty() {
        return Ok(content.into());
    }
    let mut content = view.normalised(content);
    match (view.text.ends_with(b"\n"), content.ends_with('\n')) {
        (true, false) => content.push('\n'),
        (false, true) => drop(content.pop()),
        _ => {}
    }
    Ok(view.splice(std::slice::from_ref(&(0..view.text.len())), content.as_bytes()))
}

fn check_encoding(file: &[u8], new: &str) -> Result<(), EditError> {
    if new.is_ascii() || file.is_utf8() { Ok(()) } else { Err(EditError::LegacyEncoding) }
}

fn find(text: &[u8], old: &str, new: String, all: bool) -> Result<(Vec<Range<usize>>, String), EditError> {
    let mut matches: Vec<_> = text.find_iter(old).map(|start| start..start + old.len()).collect();
    if let [only] = &matches[..]
        && !all
    {
        // Matches that overlap are as ambiguous as ones that do not.
        let rest = only.start + 1;
        matches.extend(text[rest..].find(old).map(|offset| rest + offset..rest + offset + old.len()));
    }
    if matches.len() > 1 {
        return if all { Ok((matches, new)) } else { Err(ambiguous(text, &matches)) };
    }
    // A match that starts inside a line's indentation is exact by accident: `old` is indented too little.
    if matches.first().is_none_or(|only| indentation::is_split_by(text, only.start, old)) {
        let loose = indentation::find(text, old);
        if let [only] = &loose[..]
            && let Some(fitted) = indentation::refit(text, only.clone(), old, &new)
        {
            return Ok((loose, fitted));
        }
        if matches.is_empty() && loose.len() > 1 && !all {
            return Err(ambiguous(text, &loose));
        }
    }
    if matches.is_empty() { Err(EditError::NotFound { hint: nearest_lines(text, old) }) } else { Ok((matches, new)) }
}

fn ambiguous(text: &[u8], matches: &[Range<usize>]) -> EditError {
    let line_of = |range: &Range<usize>| (text[..range.start].find_iter("\n").count() + 1).to_string();
    let lines: Vec<_> = matches.iter().take(MAX_LISTED_MATCHES).map(line_of).collect();
    EditError::Ambiguous { count: matches.len(), lines: lines.join(", ") }
}

/// Shows what the file really says where the first recognisable line of `old` stands.
fn nearest_lines(text: &[u8], old: &str) -> String {
    let wanted = old.lines().map(str::trim).enumerate().filter(|(_, line)| line.len() > 3);
    let anchor = wanted.take(MAX_HINT_LINES).find_map(|(offset, line)| Some((offset, text.find(line)?)));
    let Some((offset, position)) = anchor else { return "Read the file again and copy the text exactly.".into() };
    let first = text[..position].find_iter("\n").count().saturating_sub(offset);
    let lines = text.lines().skip(first).take((old.lines().count() + 2).min(MAX_HINT_LINES));
    let lines: Vec<_> = lines.map(|line| text::shorten(&line.to_str_lossy(), 300)).collect();
    format!("From line {} the file reads:\n{}", first + 1, lines.join("\n"))
}

/// The file as a model sees it, without BOM and with LF alone, and the way back to its bytes.
struct View<'a> {
    file: &'a [u8],
    text: Vec<u8>,
    /// Offsets in `text` of the newlines that are CRLF in the file.
    crlf: Vec<usize>,
    /// Every line ends in CR alone.
    is_mac: bool,
}

impl<'a> View<'a> {
    fn of(file: &'a [u8]) -> Self {
        let body = text::without_bom(file);
        let crlf = body.find_iter("\r\n").enumerate().map(|(earlier, offset)| offset - earlier).collect();
        let is_mac = !body.contains(&b'\n') && body.contains(&b'\r');
        Self { file, text: body.replace(if is_mac { "\r" } else { "\r\n" }, "\n"), crlf, is_mac }
    }

    fn normalised(&self, piece: &str) -> String {
        let piece = piece.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if self.is_mac { piece.replace('\r', "\n") } else { piece }
    }

    fn file_offset(&self, offset: usize) -> usize {
        let bom = self.file.len() - self.text.len() - self.crlf.len();
        bom + offset + self.crlf.partition_point(|&newline| newline < offset)
    }

    fn splice(&self, matches: &[Range<usize>], new: &[u8]) -> Vec<u8> {
        let usual_ending = if self.is_mac { b"\r" } else { text::line_ending(self.file) };
        let mut newlines = self.file.find_iter("\n").peekable();
        let mut bytes = Vec::with_capacity(self.file.len() + new.len());
        let mut copied = 0;
        for range in matches {
            let (start, end) = (self.file_offset(range.start), self.file_offset(range.end));
            bytes.extend_from_slice(&self.file[copied..start]);
            while newlines.next_if(|&newline| newline < end).is_some() {}
            let own_ending =
                newlines.peek().map(|&newline| text::line_ending(&self.file[newline.saturating_sub(1)..=newline]));
            push_with_endings(&mut bytes, &self.file[start..end], new, own_ending.unwrap_or(usual_ending));
            copied = end;
        }
        bytes.extend_from_slice(&self.file[copied..]);
        bytes
    }
}

/// Lines that `new` keeps, or changes in place, keep their endings; added lines end as their neighbours do.
fn push_with_endings(bytes: &mut Vec<u8>, old: &[u8], new: &[u8], own_ending: &'static [u8]) {
    let ending_of = |line: &[u8]| line.ends_with(b"\n").then(|| text::line_ending(line));
    let old_endings: Vec<_> = old.lines_with_terminator().filter_map(ending_of).collect();
    let new_lines: Vec<_> = new.split_str("\n").collect();
    let mut endings = vec![old_endings.first().copied().unwrap_or(own_ending); new_lines.len()];
    if old_endings.iter().any(|&ending| ending != old_endings[0]) {
        let old_lines: Vec<_> = old.split_str("\n").map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
        let mut hunks = diff::hunks(&old_lines, &new_lines).into_iter().peekable();
        let mut old_line = 0;
        for (new_line, ending) in endings.iter_mut().enumerate() {
            while let Some(hunk) = hunks.next_if(|hunk| hunk.after.end <= new_line) {
                old_line = hunk.before.end;
            }
            *ending = old_endings[old_line.min(old_endings.len() - 1)];
            old_line += 1;
        }
    }
    for (index, line) in new_lines.iter().enumerate() {
        bytes.extend_from_slice(line);
        if index + 1 < new_lines.len() {
            bytes.extend_from_slice(endings[index]);
        }
    }
}
