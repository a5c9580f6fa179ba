//! Line differences between two texts.

use std::fmt::Write;
use std::ops::Range;

use bstr::ByteSlice;
use imara_diff::{Algorithm, Diff, InternedInput};
use serde::{Deserialize, Serialize};

const CONTEXT_LINES: usize = 3;

/// Lines `before` of the old text became lines `after` of the new one, counted from 0.
#[derive(Clone, Debug, PartialEq)]
pub struct Hunk {
    pub before: Range<usize>,
    pub after: Range<usize>,
}

pub fn hunks(before: &[&[u8]], after: &[&[u8]]) -> Vec<Hunk> {
    // Most edits touch a few lines of a long file, and interning the rest is the main cost.
    let head = before.iter().zip(after).take_while(|(old, new)| old == new).count();
    let (before, after) = (&before[head..], &after[head..]);
    let tail = before.iter().rev().zip(after.iter().rev()).take_while(|(old, new)| old == new).count();

    let mut input = InternedInput::default();
    input.update_before(before[..before.len() - tail].iter().copied());
    input.update_after(after[..after.len() - tail].iter().copied());
    let mut diff = Diff::compute(Algorithm::Myers, &input);
    diff.postprocess_lines(&input);
    let shift = |lines: Range<u32>| head + lines.start as usize..head + lines.end as usize;
    diff.hunks().map(|hunk| Hunk { before: shift(hunk.before), after: shift(hunk.after) }).collect()
}

/// Where the lines `range` of the old text stand in the new one. A change across an end is taken in whole.
pub fn follow(hunks: &[Hunk], range: Range<usize>) -> Range<usize> {
    let shifted = |line: usize, hunk: Option<&Hunk>| {
        hunk.map_or(line, |hunk| hunk.after.end + line.saturating_sub(hunk.before.end))
    };
    let start = match hunks.iter().find(|hunk| hunk.before.contains(&range.start)) {
        Some(around) => around.after.start,
        None => shifted(range.start, hunks.iter().rfind(|hunk| hunk.before.end <= range.start)),
    };
    start..shifted(range.end, hunks.iter().rfind(|hunk| hunk.before.start < range.end)).max(start)
}

/// A unified diff for people to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Patch {
    pub text: String,
    pub added: usize,
    pub removed: usize,
    /// Where the first change is in the new text, counted from 1.
    pub first_line: usize,
}

impl Patch {
    pub fn between(before: &[u8], after: &[u8]) -> Self {
        let [before, after] = [before, after].map(|text| text.lines_with_terminator().collect::<Vec<_>>());
        let hunks = hunks(&before, &after);
        let mut patch = Self { first_line: hunks.first().map_or(1, |hunk| hunk.after.start + 1), ..Self::default() };
        for group in hunks.chunk_by(|earlier, later| later.before.start - earlier.before.end <= 2 * CONTEXT_LINES) {
            let (first, last) = (&group[0], &group[group.len() - 1]);
            let lead = first.before.start.min(CONTEXT_LINES);
            let trail = (before.len() - last.before.end).min(CONTEXT_LINES);
            let span = |from: usize, to: usize| match to + trail + lead - from {
                0 => "0,0".into(),
                length => format!("{},{length}", from - lead + 1),
            };
            let (old, new) = (span(first.before.start, last.before.end), span(first.after.start, last.after.end));
            let _ = writeln!(patch.text, "@@ -{old} +{new} @@");
            let mut next = first.before.start - lead;
            for hunk in group {
                patch.push_lines(' ', &before[next..hunk.before.start]);
                patch.push_lines('-', &before[hunk.before.clone()]);
                patch.push_lines('+', &after[hunk.after.clone()]);
                patch.removed += hunk.before.len();
                patch.added += hunk.after.len();
                next = hunk.before.end;
            }
            patch.push_lines(' ', &before[next..next + trail]);
        }
        patch
    }

    fn push_lines(&mut self, sign: char, lines: &[&[u8]]) {
        for line in lines {
            let content = crate::text::without_bom(line).lines().next().unwrap_or_default();
            let _ = writeln!(self.text, "{sign}{}", content.as_bstr());
            if sign != ' ' && !line.ends_with(b"\n") {
                self.text.push_str("\\ No newline at end of file\n");
            }
        }
    }
}
