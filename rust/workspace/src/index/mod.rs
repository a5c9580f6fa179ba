//! The names of the workspace's files and symbols. Nothing is built before it is asked for, and all of it blocks.

mod ranking;
mod symbols;
mod table;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use ignore::WalkState;
use ranking::{Query, Shortlist, letters_of};
use rayon::prelude::*;
pub use symbols::{Definition, definitions_in};
use table::Table;

use crate::file::Stamp;
use crate::{search, sensitive};

const MAX_FILES: usize = 500_000;
/// Larger sources are generated, and would take most of the time.
const MAX_SOURCE_BYTES: u64 = 1 << 20;
const FRESH_FOR: Duration = Duration::from_secs(2);

pub struct Index {
    root: PathBuf,
    files: RwLock<Option<Arc<Listing>>>,
    /// Held during a walk, so that two callers do not both make one.
    walking: Mutex<()>,
    symbols: RwLock<Table>,
}

pub struct Listing {
    /// In path order. Folders end in a slash.
    pub entries: Vec<Entry>,
    made: Instant,
}

pub struct Entry {
    pub path: Box<str>,
    letters: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub path: String,
    /// Its name and line.
    pub symbol: Option<(String, usize)>,
}

impl Index {
    pub fn new(root: PathBuf) -> Self {
        Self { root, files: RwLock::default(), walking: Mutex::default(), symbols: RwLock::default() }
    }

    /// As of the last walk, which may be long ago.
    pub fn known_files(&self) -> Arc<Listing> {
        let known = self.files.read().expect("no walk panicked").clone();
        known.unwrap_or_else(|| self.files_since(Instant::now() - FRESH_FOR))
    }

    /// Walks the workspace, unless a walk has begun since that time.
    pub fn files_since(&self, time: Instant) -> Arc<Listing> {
        let _walking = self.walking.lock().expect("no walk panicked");
        if let Some(fresh) = self.files.read().expect("no walk panicked").clone().filter(|listing| listing.made >= time)
        {
            return fresh;
        }
        let listing = Arc::new(self.walk());
        *self.files.write().expect("no walk panicked") = Some(listing.clone());
        listing
    }

    /// Parses the sources that are new or changed, one after another.
    pub fn update_symbols(&self, listing: &Listing) {
        let sources: HashSet<_> = listing.sources().collect();
        self.symbols.write().expect("no parser panicked").retain(|path| sources.contains(path));
        for path in listing.sources() {
            let stamp = Stamp::of(&self.root.join(path)).filter(|stamp| stamp.is_settled());
            if self.table().names_in(path, stamp).is_none() {
                let found = definitions_in(path, &read_source(&self.root.join(path)));
                let symbols = found.iter().map(|definition| (&*definition.name, definition.name_line as u32));
                self.symbols.write().expect("no parser panicked").set(path.into(), stamp, symbols);
            }
        }
    }

    /// The best matches among files and the symbols indexed so far, and among `others`.
    pub fn complete(&self, typed: &str, others: Vec<Candidate>, limit: usize) -> Vec<Candidate> {
        let (query, listing) = (Query::new(typed), self.known_files());
        let table = self.table();
        let (mut candidates, found_symbols) = rayon::join(
            || {
                let paths = Shortlist::of(listing.entries.par_iter(), |list, entry| {
                    list.offer(query.rank(&entry.path, entry.letters), &*entry.path);
                });
                paths.map(|path| Candidate { path: path.into(), symbol: None }).collect::<Vec<_>>()
            },
            // One letter is in most names, and no symbol has a slash.
            || if typed.len() > 1 && !typed.contains('/') { table.best_for(&query) } else { Vec::new() },
        );
        let name_of = |candidate: &Candidate| candidate.symbol.as_ref().map(|(name, _)| name.clone());
        let is_new = |other: &Candidate| {
            !found_symbols.iter().any(|ours| ours.path == other.path && name_of(ours) == name_of(other))
        };
        candidates.extend(others.into_iter().filter(is_new));
        candidates.extend(found_symbols);
        query.order(candidates, limit)
    }

    /// Every definition of that name, as the files are now. It needs no finished index.
    pub fn define(
        &self,
        name: &str,
        unsaved: &HashMap<PathBuf, Vec<u8>>,
        listing: &Listing,
        gives_up: &(dyn Fn() -> bool + Sync),
    ) -> Vec<(String, Definition)> {
        let word = name.rsplit(['.', ':']).next().unwrap_or(name);
        let in_file = |path: &str| {
            let real = self.root.join(path);
            let lacks_it = || {
                let stamp = Stamp::of(&real);
                self.table().names_in(path, stamp).is_some_and(|mut names| !names.any(|name| name.contains(word)))
            };
            let source = match unsaved.get(&real) {
                Some(text) => text.clone(),
                None if gives_up() || lacks_it() => Vec::new(),
                None => read_source(&real),
            };
            let found = if has_word(&source, word) { definitions_in(path, &source) } else { Vec::new() };
            found
                .into_iter()
                .filter(|definition| definition.is_called(name))
                .map(|definition| (path.to_owned(), definition))
                .collect::<Vec<_>>()
        };
        listing.sources().collect::<Vec<_>>().into_par_iter().flat_map_iter(in_file).collect()
    }

    fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.symbols.read().expect("no parser panicked")
    }

    fn walk(&self) -> Listing {
        let (made, entries) = (Instant::now(), Mutex::new(Vec::new()));
        search::walker(&self.root).build_parallel().run(|| {
            Box::new(|found| {
                let named = found
                    .as_ref()
                    .ok()
                    .and_then(|found| Some((found, found.path().strip_prefix(&self.root).ok()?.to_str()?)));
                let Some((found, path)) = named.filter(|(_, path)| !path.is_empty()) else {
                    return WalkState::Continue;
                };
                let is_folder = found.file_type().is_some_and(|kind| kind.is_dir());
                if sensitive::has_secret_name(Path::new(path)) || path == ".hypex/checkpoints" {
                    return WalkState::Skip;
                }
                let mut entries = entries.lock().expect("no walk panicked");
                entries.push(Entry {
                    path: format!("{path}{}", if is_folder { "/" } else { "" }).into(),
                    letters: letters_of(path),
                });
                if entries.len() < MAX_FILES { WalkState::Continue } else { WalkState::Quit }
            })
        });
        let mut entries = entries.into_inner().expect("no walk panicked");
        entries.sort_unstable_by(|one, other| one.path.cmp(&other.path));
        Listing { entries, made }
    }
}

impl Listing {
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().map(|entry| &*entry.path)
    }

    fn sources(&self) -> impl Iterator<Item = &str> {
        self.paths().filter(|path| symbols::language_of(path).is_some())
    }
}

/// Empty for what is not worth parsing. A link could lead out of the workspace.
fn read_source(path: &Path) -> Vec<u8> {
    let is_plain = path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_SOURCE_BYTES);
    is_plain.then(|| std::fs::read(path).ok()).flatten().unwrap_or_default()
}

fn has_word(source: &[u8], word: &str) -> bool {
    let is_edge = |position: Option<usize>| {
        position.and_then(|at| source.get(at)).is_none_or(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_')
    };
    source.find_iter(word).any(|start| is_edge(start.checked_sub(1)) && is_edge(Some(start + word.len())))
}
