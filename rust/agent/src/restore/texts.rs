//! The hunks of one file in review, and what keeping or reverting one makes of its text.

use std::ops::Range;

use bstr::ByteSlice;
use hypex_workspace::diff::{self, Hunk};
use hypex_workspace::merge::{Clash, merge};
use hypex_workspace::text;

use super::interface::ReviewHunk;

pub const MAX_SHOWN_LINES: usize = 300;

/// One text with and without the changes still to be reviewed. Later edits are merged into the second.
pub struct Texts {
    pub with: Vec<u8>,
    pub without: Vec<u8>,
}

impl Texts {
    pub fn hunks(&self) -> Vec<Hunk> {
        diff::hunks(&lines(&self.without), &lines(&self.with))
    }

    /// A removal stands on the line after it, or on the last line.
    pub fn hunk_at(&self, line: usize) -> Option<Hunk> {
        let last = lines(&self.with).len().max(1);
        let covers = |hunk: &Hunk| {
            hunk.after.contains(&(line - 1)) || (hunk.after.is_empty() && (hunk.after.start + 1).min(last) == line)
        };
        self.hunks().into_iter().find(covers)
    }

    pub fn carried_to(&self, current: Vec<u8>) -> Self {
        Self { without: merge(&self.with, &current, &self.without, Clash::Theirs).bytes, with: current }
    }

    pub fn keeping(self, hunk: Hunk) -> Self {
        Self { without: splice(&self.without, hunk.before, &lines(&self.with)[hunk.after]), ..self }
    }

    /// Gives the file's new text.
    pub fn reverting(&self, hunk: Hunk) -> Vec<u8> {
        splice(&self.with, hunk.after, &lines(&self.without)[hunk.before])
    }

    pub fn added_by(&self, hunks: &[Hunk]) -> Vec<String> {
        let with = lines(&self.with);
        hunks.iter().flat_map(|hunk| &with[hunk.after.clone()]).map(|line| bare(line)).collect()
    }

    pub fn describe(&self) -> Vec<ReviewHunk> {
        let without = lines(&self.without);
        let shown = |Hunk { before, after }| {
            let more =
                (before.len() > MAX_SHOWN_LINES).then(|| format!("… {} more lines", before.len() - MAX_SHOWN_LINES));
            let removed = without[before].iter().take(MAX_SHOWN_LINES).map(|line| text::shorten(&bare(line), 400));
            ReviewHunk { line: after.start + 1, added: after.len(), removed: removed.chain(more).collect() }
        };
        self.hunks().into_iter().map(shown).collect()
    }

    pub fn quote(&self, hunk: &Hunk) -> String {
        let [without, with] = [(&self.without, &hunk.before), (&self.with, &hunk.after)]
            .map(|(text, range)| lines(text)[range.clone()].concat());
        let patch = diff::Patch::between(&without, &with).text;
        let body = text::shorten(patch.split_once('\n').unwrap_or_default().1.trim_end(), 8000);
        text::fenced("diff", &body) + "\n"
    }
}

fn lines(text: &[u8]) -> Vec<&[u8]> {
    text.lines_with_terminator().collect()
}

fn bare(line: &[u8]) -> String {
    text::without_bom(line).lines().next().unwrap_or_default().to_str_lossy().into_owned()
}

fn splice(text: &[u8], range: Range<usize>, replacement: &[&[u8]]) -> Vec<u8> {
    let all = lines(text);
    [&all[..range.start], replacement, &all[range.end..]].concat().concat()
}
