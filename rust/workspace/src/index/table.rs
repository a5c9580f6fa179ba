//! The symbols of all files, in a few flat lists. A key press reads them all, and waits mostly for memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use rayon::prelude::*;

use super::Candidate;
use super::ranking::{Query, Shortlist, Sketch};
use crate::file::Stamp;

const SYMBOLS_PER_TASK: usize = 4096;

#[derive(Default)]
pub struct Table {
    /// Each file's stamp, and its places in the lists.
    files: HashMap<Arc<str>, (Option<Stamp>, Range<usize>)>,
    sketches: Vec<Sketch>,
    symbols: Vec<Symbol>,
    names: String,
    /// Of files that have changed or gone. Their sketches match nothing.
    stale_symbols: usize,
}

struct Symbol {
    path: Arc<str>,
    /// Where its name ends in `names`.
    end: u32,
    line: u32,
}

impl Table {
    pub fn best_for(&self, query: &Query<'_>) -> Vec<Candidate> {
        let tasks = self.sketches.par_chunks(SYMBOLS_PER_TASK).enumerate();
        let best = Shortlist::of(tasks, |list, (task, sketches)| {
            let mut bar = list.bar();
            for (place, &sketch) in (task * SYMBOLS_PER_TASK..).zip(sketches) {
                if query.may_reach(sketch, bar) {
                    let (name, Symbol { path, line, .. }) = (self.name_at(place), &self.symbols[place]);
                    list.offer(query.rank(name, u32::MAX), (name, &**path, *line as usize));
                    bar = list.bar();
                }
            }
        });
        best.map(|(name, path, line)| Candidate { path: path.into(), symbol: Some((name.into(), line)) }).collect()
    }

    /// `None` unless the file was read when it had that stamp.
    pub fn names_in(&self, path: &str, stamp: Option<Stamp>) -> Option<impl Iterator<Item = &str>> {
        let (_, places) = self.files.get(path).filter(|(then, _)| stamp.is_some() && *then == stamp)?;
        Some(places.clone().map(|place| self.name_at(place)))
    }

    /// Takes names and their lines.
    pub fn set<'a>(&mut self, path: Arc<str>, stamp: Option<Stamp>, symbols: impl Iterator<Item = (&'a str, u32)>) {
        let first = self.symbols.len();
        for (name, line) in symbols {
            self.names.push_str(name);
            self.sketches.push(Sketch::of(name));
            self.symbols.push(Symbol { path: path.clone(), end: self.names.len() as u32, line });
        }
        if let Some((_, earlier)) = self.files.insert(path, (stamp, first..self.symbols.len())) {
            self.retire(earlier);
        }
    }

    pub fn retain(&mut self, stays: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.files.extract_if(|path, _| !stays(path)).collect();
        gone.into_iter().for_each(|(_, (_, places))| self.retire(places));
        if self.stale_symbols > self.symbols.len() / 2 {
            let old = std::mem::take(self);
            for (path, (stamp, places)) in &old.files {
                let symbols = places.clone().map(|place| (old.name_at(place), old.symbols[place].line));
                self.set(path.clone(), *stamp, symbols);
            }
        }
    }

    fn retire(&mut self, places: Range<usize>) {
        self.stale_symbols += places.len();
        self.sketches[places].fill(Sketch::of(""));
    }

    fn name_at(&self, place: usize) -> &str {
        let start = place.checked_sub(1).map_or(0, |before| self.symbols[before].end);
        &self.names[start as usize..self.symbols[place].end as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_the_latest_symbols_of_the_files_that_stay_are_found(
            steps in prop::collection::vec(("[a-d]", prop::option::of(prop::collection::vec("é?éé[xy]?", 0..4))), 0..30),
        ) {
            let (mut table, mut files) = (Table::default(), BTreeMap::new());
            for (path, names) in steps {
                match &names {
                    Some(names) => table.set(path.as_str().into(), None, names.iter().map(|name| (&**name, 1))),
                    None => table.retain(|other| other != path),
                }
                files.insert(path, names.unwrap_or_default());
            }
            let found = table.best_for(&Query::new("éé")).into_iter().map(|found| (found.path, found.symbol.unwrap().0));
            let expected = files.iter().flat_map(|(path, names)| names.iter().map(|name| (path.clone(), name.clone())));
            let (mut found, mut expected): (Vec<_>, Vec<_>) = (found.collect(), expected.collect());
            found.sort();
            expected.sort();
            prop_assert_eq!(found, expected);
        }
    }
}
