//! Fuzzy matching in two passes: a cheap rank over every name, then fuzzy-matcher over the best few.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use rayon::prelude::*;

use super::Candidate;

const SHORTLIST: usize = 150;

pub struct Query<'a> {
    typed: &'a str,
    lowercase: Vec<u8>,
    sketch: Sketch,
}

/// Enough of a name to rule most out without reading them.
#[derive(Clone, Copy)]
pub struct Sketch {
    letters: u32,
    start: [u8; 2],
    length: u16,
}

impl Sketch {
    pub fn of(name: &str) -> Self {
        let start = [0, 1].map(|place| name.as_bytes().get(place).map_or(0, u8::to_ascii_lowercase));
        Self { letters: letters_of(name), start, length: name.len().try_into().unwrap_or(u16::MAX) }
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    WholeName,
    StartOfName,
    WithinName,
    WithinPath,
    ScatteredInName,
    ScatteredInPath,
}

impl<'a> Query<'a> {
    pub fn new(typed: &'a str) -> Self {
        Self { typed, lowercase: typed.to_ascii_lowercase().into_bytes(), sketch: Sketch::of(typed) }
    }

    /// The fit, and then the length. Lower is better.
    pub fn rank(&self, text: &str, letters: u32) -> Option<(Fit, usize)> {
        let (text, query) = (text.as_bytes(), &self.lowercase[..]);
        if letters & self.sketch.letters != self.sketch.letters || !self.is_scattered_in(text) {
            return None;
        }
        let name = &text[text[..text.len() - 1].iter().rposition(|&byte| byte == b'/').map_or(0, |slash| slash + 1)..];
        let fit = match self.position_in(name) {
            _ if text.eq_ignore_ascii_case(query) => Fit::WholeName,
            Some(0) if name.len() == query.len() => Fit::WholeName,
            Some(0) => Fit::StartOfName,
            Some(_) => Fit::WithinName,
            None if name.len() == text.len() => Fit::ScatteredInName,
            None if self.position_in(text).is_some() => Fit::WithinPath,
            None if self.is_scattered_in(name) => Fit::ScatteredInName,
            None => Fit::ScatteredInPath,
        };
        Some((fit, text.len()))
    }

    /// Whether a name without a slash could rank as well as `bar`. It takes a query of two letters or more.
    pub fn may_reach(&self, name: Sketch, bar: (Fit, usize)) -> bool {
        let best = match name.start == self.sketch.start {
            true if name.length == self.sketch.length => Fit::WholeName,
            true => Fit::StartOfName,
            false => Fit::WithinName,
        };
        name.letters & self.sketch.letters == self.sketch.letters
            && name.length >= self.sketch.length
            && (best, name.length.into()) <= bar
    }

    pub fn order(&self, candidates: Vec<Candidate>, limit: usize) -> Vec<Candidate> {
        let matcher = SkimMatcherV2::default().ignore_case();
        let scored = |candidate: Candidate| {
            let text = candidate.symbol.as_ref().map_or(&candidate.path, |(name, _)| name);
            let (fit, length) = self.rank(text, u32::MAX)?;
            let score = matcher.fuzzy_match(text, self.typed)?;
            // Within a good fit a file beats a symbol, and a short name a long one. Only loose fits need the score.
            Some((
                (fit, Reverse(if fit > Fit::WithinPath { score } else { 0 }), candidate.symbol.is_some(), length),
                candidate,
            ))
        };
        let mut scored: Vec<_> = candidates.into_iter().filter_map(scored).collect();
        scored.sort_by_key(|(key, _)| *key);
        scored.into_iter().take(limit).map(|(_, candidate)| candidate).collect()
    }

    fn position_in(&self, text: &[u8]) -> Option<usize> {
        let Some(first) = self.lowercase.first() else { return Some(0) };
        let mut parts = text.windows(self.lowercase.len());
        parts.position(|part| part[0].to_ascii_lowercase() == *first && part.eq_ignore_ascii_case(&self.lowercase))
    }

    fn is_scattered_in(&self, text: &[u8]) -> bool {
        let mut rest = text.iter();
        !text.is_empty() && self.lowercase.iter().all(|wanted| rest.any(|byte| byte.to_ascii_lowercase() == *wanted))
    }
}

/// One bit for each letter that occurs, which rules most names out in one comparison.
pub fn letters_of(text: &str) -> u32 {
    let bit = |byte: u8| match byte.to_ascii_lowercase() {
        letter @ b'a'..=b'z' => 1 << (letter - b'a'),
        digit @ b'0'..=b'9' => 1 << (26 + (digit - b'0') % 5),
        b'_' => 1 << 31,
        _ => 0,
    };
    text.bytes().fold(0, |letters, byte| letters | bit(byte))
}

/// The best-ranked items of those offered.
pub struct Shortlist<Item>(BinaryHeap<((Fit, usize), Item)>);

impl<Item: Ord + Send> Shortlist<Item> {
    /// In rank order. `offer` is called for each source, in parallel.
    pub fn of<Source>(
        sources: impl ParallelIterator<Item = Source>,
        offer: impl Fn(&mut Self, Source) + Sync,
    ) -> impl Iterator<Item = Item> {
        let empty = || Self(BinaryHeap::new());
        let gather = |mut list, source| {
            offer(&mut list, source);
            list
        };
        let merge = |mut list: Self, other: Self| {
            other.0.into_iter().for_each(|(rank, item)| list.offer(Some(rank), item));
            list
        };
        sources.fold(empty, gather).reduce(empty, merge).0.into_sorted_vec().into_iter().map(|(_, item)| item)
    }

    pub fn offer(&mut self, rank: Option<(Fit, usize)>, item: Item) {
        let Some(next) = rank.map(|rank| (rank, item)) else { return };
        if self.0.len() < SHORTLIST {
            self.0.push(next);
        } else if let Some(mut worst) = self.0.peek_mut().filter(|worst| next < **worst) {
            *worst = next;
        }
    }

    /// The rank that an item needs in order to get in.
    pub fn bar(&self) -> (Fit, usize) {
        let worst = self.0.peek().filter(|_| self.0.len() == SHORTLIST);
        worst.map_or((Fit::ScatteredInPath, usize::MAX), |(rank, _)| *rank)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..ProptestConfig::default() })]

        #[test]
        fn the_bar_rules_out_only_worse_names(typed in "[aAb]{2,3}", name in "[abB_]{1,6}", worst in "[abB_]{1,6}") {
            let query = Query::new(&typed);
            if let (Some(rank), Some(bar)) = (query.rank(&name, u32::MAX), query.rank(&worst, u32::MAX)) {
                prop_assert!(rank > bar || query.may_reach(Sketch::of(&name), bar));
            }
        }
    }
}
