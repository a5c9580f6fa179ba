//! What is too large or ignored has no copy in the store. If a step only moved it, it can still be moved back.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::{PlannedFile, Route, Verdict};
use crate::node::{Facts, Layers, Node};

pub struct Move<'a> {
    pub source: &'a Path,
    pub target: &'a Path,
    identity: u64,
    doubt: Option<&'a str>,
}

/// Pairs each skipped path that goes away with the one path where the very same thing appears.
pub fn find(routes: &BTreeMap<PathBuf, Route>) -> Vec<Move<'_>> {
    let mut ends = HashMap::<u64, [Vec<_>; 2]>::new();
    for (key, route) in routes {
        let [(from, to)] = route.legs[..] else { continue };
        match (from.disk, to.disk) {
            (Some(Node::Skipped { stamp }), None) => ends.entry(stamp).or_default()[0].push((key, route)),
            (None, Some(Node::Skipped { stamp })) => ends.entry(stamp).or_default()[1].push((key, route)),
            _ => {}
        }
    }
    let pairs = ends.into_iter().filter_map(|(identity, [sources, targets])| {
        let ([(source, leaving)], [(target, arriving)]) = (&sources[..], &targets[..]) else { return None };
        Some(Move { source, target, identity, doubt: leaving.doubt.as_deref().or(arriving.doubt.as_deref()) })
    });
    pairs.collect()
}

impl Move<'_> {
    /// Does nothing unless the source is still that very thing, and the target is free.
    pub fn plan(&self, files: &mut BTreeMap<PathBuf, PlannedFile>, takes_doubtful: bool) {
        let (Some(source), Some(target)) = (files.get(self.source), files.get(self.target)) else { return };
        let is_there = source.now.disk.is_some() && source.now.unsaved.is_none() && is_at(&source.path, self.identity);
        if !is_there || target.now != Layers::default() {
            return;
        }
        let (from, to) = (source.path.clone(), target.path.clone());
        let thing = Layers { disk: Some(Node::Skipped { stamp: self.identity }), unsaved: None };
        let nothing = Layers::default();
        for (key, now, then, other_end) in [(self.source, thing, nothing, to), (self.target, nothing, thing, from)] {
            let Some(file) = files.get_mut(key) else { continue };
            (file.now, file.then, file.verdict) = (now, then, Verdict::Moved { other_end });
            if let Some(reason) = self.doubt.filter(|_| !takes_doubtful) {
                file.leave(Verdict::Doubtful(reason.into()));
            }
        }
    }

    /// Keeps the source where it is if the target has turned out to have no place. Tells whether it did.
    pub fn give_up_if_blocked(&self, files: &mut BTreeMap<PathBuf, PlannedFile>) -> bool {
        let is_blocked = files.get(self.target).is_some_and(|target| target.verdict == Verdict::Conflict);
        let source =
            files.get_mut(self.source).filter(|file| is_blocked && matches!(file.verdict, Verdict::Moved { .. }));
        source.map(|source| source.leave(Verdict::Conflict)).is_some()
    }
}

pub fn is_at(path: &Path, identity: u64) -> bool {
    Facts::of(path).is_some_and(|facts| facts.identity(path) == identity)
}
