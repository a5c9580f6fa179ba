//! Facts about a file's bytes that edits have to keep.

use bstr::ByteSlice;
use sha2::{Digest, Sha256};

pub const BOM: &[u8] = b"\xEF\xBB\xBF";

pub fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix(BOM).unwrap_or(bytes)
}

pub fn is_binary(bytes: &[u8]) -> bool {
    bytes[..bytes.len().min(8192)].contains(&0)
}

/// As typed, whatever saved it: without BOM, and with LF alone.
pub fn normalised(bytes: &[u8]) -> String {
    without_bom(bytes).to_str_lossy().replace("\r\n", "\n")
}

/// The ending of most lines.
pub fn line_ending(bytes: &[u8]) -> &'static [u8] {
    if bytes.find_iter("\r\n").count() * 2 > bytes.find_iter("\n").count() { b"\r\n" } else { b"\n" }
}

/// Identifies a text by its lines, so that a buffer and its file agree whatever the BOM and line endings.
pub fn fingerprint(bytes: &[u8]) -> String {
    digest(without_bom(bytes).trim_end_with(|c| c == '\n' || c == '\r').lines())
}

pub(crate) fn digest<'a>(lines: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut hasher = Sha256::new();
    for line in lines {
        hasher.update(line);
        hasher.update(b"\n");
    }
    hasher.finalize()[..12].iter().map(|byte| format!("{byte:02x}")).collect()
}

/// At most `max_bytes` of `text`, with an ellipsis where it was cut.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    match text.len() > max_bytes {
        true => format!("{}…", &text[..text.floor_char_boundary(max_bytes)]),
        false => text.to_owned(),
    }
}

/// With single spaces for all white space and control characters.
pub fn on_one_line(text: &str) -> String {
    let words = text.split(|char: char| char.is_whitespace() || char.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// A markdown fence that nothing in `content` can close.
fn fence_for(content: &str) -> String {
    let from_first_run = &content[content.as_bytes().find("```").unwrap_or(content.len())..];
    let longest_run = from_first_run.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(longest_run.max(2) + 1)
}

/// `code` as a markdown block.
pub fn fenced(language: &str, code: &str) -> String {
    let fence = fence_for(code);
    format!("{fence}{language}\n{}\n{fence}", code.strip_suffix('\n').unwrap_or(code))
}

/// At most `max_bytes`, of which a third is from the start.
pub fn without_middle(text: &str, max_bytes: usize) -> String {
    const GAP: &str = "\n[… left out for lack of room …]\n";
    if text.len() <= max_bytes {
        return text.into();
    }
    let third = max_bytes.saturating_sub(GAP.len()) / 3;
    [&text[..text.floor_char_boundary(third)], GAP, &text[text.ceil_char_boundary(text.len() - 2 * third)..]].concat()
}

pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}
