//! A transcript is a tree. This finds the way through it that the user took.

use std::collections::{HashMap, HashSet};

use super::line::{Line, Role};
use crate::transfer::Imported;

pub struct Tree {
    /// In the order of the file.
    pub nodes: Vec<Line>,
    parents: Vec<Parent>,
}

#[derive(Clone, Copy)]
enum Parent {
    None,
    Named(usize),
    /// The one that it names is absent, so this is the one before it in the file.
    Bridged(usize),
}

impl Tree {
    pub fn of(mut nodes: Vec<Line>, imported: &mut Imported) -> Self {
        let (mut seen, count) = (HashSet::new(), nodes.len());
        nodes.retain(|node| seen.insert(node.uuid.clone()));
        imported.remark(count - nodes.len(), ["repeated record", "repeated records"], "Dropped {}.");

        let places: HashMap<_, _> =
            nodes.iter().enumerate().map(|(index, node)| (node.uuid.as_deref(), index)).collect();
        // Of the main thread and of the rest.
        let mut latest = [None, None];
        let parents = nodes.iter().enumerate().map(|(index, node)| {
            let latest = &mut latest[usize::from(node.is_aside())];
            // Progress is often a dead end beside the reply.
            let before = if node.kind == "progress" { *latest } else { latest.replace(index) };
            match node.parent().map(|parent| places.get(&Some(parent))) {
                Some(Some(&parent)) => Parent::Named(parent),
                Some(None) => before.map_or(Parent::None, Parent::Bridged),
                None => Parent::None,
            }
        });
        Self { parents: parents.collect(), nodes }
    }

    /// From the root to the latest message. A subagent's own file has only asides.
    pub fn live_branch(&self, imported: &mut Imported) -> Vec<usize> {
        let latest =
            |is_aside| self.nodes.iter().rposition(|node| node.role() != Role::Link && node.is_aside() == is_aside);
        let leaf = latest(false).or_else(|| latest(true)).map(|latest| self.last_message_below(latest));
        let (mut next, mut chain, mut gaps) = (leaf, Vec::new(), 0);
        let (mut is_taken, mut earliest) = (vec![false; self.nodes.len()], usize::MAX);
        while let Some(index) = next {
            (is_taken[index], earliest) = (true, earliest.min(index));
            chain.push(index);
            next = match self.parents[index] {
                Parent::None => None,
                Parent::Named(parent) if !is_taken[parent] => Some(parent),
                Parent::Bridged(parent) if !is_taken[parent] => {
                    gaps += 1;
                    Some(parent)
                }
                // A cycle is left for what comes before all of it.
                _ => {
                    gaps += 1;
                    self.nodes[..earliest].iter().rposition(|node| node.is_aside() == self.nodes[index].is_aside())
                }
            };
        }
        imported.remark(gaps, ["gap", "gaps"], "Repaired {} in the chain of messages, by the order in the file.");
        chain.reverse();
        self.with_summaries_before_what_they_spared(chain)
    }

    /// For each node, the nearest message of the user's above it. Within that, an id names one reply.
    pub fn exchanges(&self) -> Vec<usize> {
        let mut exchanges = Vec::with_capacity(self.nodes.len());
        for (index, (node, parent)) in self.nodes.iter().zip(&self.parents).enumerate() {
            let above = match parent {
                Parent::Named(parent) | Parent::Bridged(parent) => exchanges.get(*parent).or(exchanges.last()).copied(),
                Parent::None => None,
            };
            let is_prompt = node.kind == "user" && node.role() == Role::User && !node.has_results();
            exchanges.push(above.filter(|_| !is_prompt).unwrap_or(index));
        }
        exchanges
    }

    /// A record can be written before its parent.
    fn last_message_below(&self, top: usize) -> usize {
        let is_aside = self.nodes[top].is_aside();
        let child_of = |(child, parent): (usize, &Parent)| match parent {
            Parent::Named(parent) if self.nodes[child].is_aside() == is_aside => Some((*parent, child)),
            _ => None,
        };
        let mut children: HashMap<_, _> = self.parents.iter().enumerate().filter_map(child_of).collect();
        let descent: Vec<_> = std::iter::successors(Some(top), |parent| children.remove(parent)).collect();
        let is_cycle = descent[1..].contains(&top);
        descent.into_iter().rfind(|&index| !is_cycle && self.nodes[index].role() != Role::Link).unwrap_or(top)
    }

    fn with_summaries_before_what_they_spared(&self, chain: Vec<usize>) -> Vec<usize> {
        let places: HashMap<_, _> =
            chain.iter().enumerate().map(|(place, &index)| (self.nodes[index].uuid.as_deref(), place)).collect();
        let mut spared_from = None;
        let placed = chain.iter().enumerate().map(|(place, &index)| {
            let node = &self.nodes[index];
            if let Some(head) = node.compact_metadata["preservedSegment"]["headUuid"].as_str() {
                spared_from = places.get(&Some(head)).copied().filter(|&head| head < place);
            }
            let moved = spared_from.take_if(|_| node.role() == Role::Summary);
            (moved.unwrap_or(place), moved.is_none(), index)
        });
        let mut placed: Vec<_> = placed.collect();
        placed.sort_unstable();
        placed.into_iter().map(|(.., index)| index).collect()
    }
}
