//! Brings the cached picture of the workspace up to date, folder by folder and in parallel.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use gix_hash::ObjectId;
use gix_object::Kind;
use rayon::prelude::*;
use rustix::fs::{AtFlags, FileType, Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::Phase;
use super::repository::Repository;
use super::rules::{Rules, names_filter};
use crate::error::{Error, Result};
use crate::node::{Facts, Node, is_out_of_reach, is_skipped, mix, node_with, read_content};
use crate::objects::{Bulk, Sink};
use crate::store::{Locked, now};
use crate::{pointer, tree};

/// Bounds the recursion here and in every reader of a tree.
const MAX_PATH_BYTES: usize = 400;

#[derive(Default, Serialize, Deserialize)]
pub struct Folder {
    /// `None` until every entry is up to date.
    pub tree: Option<ObjectId>,
    /// The folder's stamp when `entries` was listed.
    listed: Option<u64>,
    /// In name order.
    entries: Vec<Entry>,
}

#[derive(Default, Serialize, Deserialize)]
struct Entry {
    name: Box<[u8]>,
    node: Option<Node>,
    /// The file's stamp when it was read.
    stamp: Option<u64>,
    folder: Option<Box<Folder>>,
    is_ignored: Memo,
    is_tracked: Memo,
}

/// An answer, with the fingerprint of what it was worked out from.
#[derive(Default, Serialize, Deserialize)]
struct Memo(Option<(u32, bool)>);

pub struct Walk<'a> {
    locked: &'a Locked<'a>,
    bulk: &'a Bulk<'a>,
    phase: Phase,
    is_first: bool,
    /// The identities of what the opening scan skipped, in case the step moved it.
    skipped_before: HashSet<u64>,
    started_ns: i64,
    deadline: Instant,
    cancelled: &'a (dyn Fn() -> bool + Sync),
    reads: AtomicUsize,
    skipped: Mutex<Vec<String>>,
}

impl<'a> Walk<'a> {
    pub fn new(
        locked: &'a Locked<'a>,
        bulk: &'a Bulk<'a>,
        root: &Folder,
        phase: Phase,
        patience: Duration,
        cancelled: &'a (dyn Fn() -> bool + Sync),
    ) -> Self {
        let mut skipped_before = HashSet::new();
        if phase == Phase::Closing {
            root.collect_skipped(&mut skipped_before);
        }
        let (started_ns, deadline) = (now().as_nanos() as i64, Instant::now() + patience);
        let (reads, skipped) = Default::default();
        Self {
            locked,
            bulk,
            phase,
            is_first: root.tree.is_none(),
            skipped_before,
            started_ns,
            deadline,
            cancelled,
            reads,
            skipped,
        }
    }

    pub fn run(&self, root: &mut Folder) -> Result<()> {
        let path = &self.locked.store.root;
        let descriptor = open_folder(rustix::fs::CWD, path.as_os_str().as_bytes())?;
        self.visit(descriptor.as_fd(), path, rustix::fs::fstat(&descriptor)?.into(), root, Rules::default())
    }

    /// How many files were read, and what was skipped.
    pub fn into_findings(self) -> (usize, Vec<String>) {
        let mut skipped = self.skipped.into_inner().expect("no scan panicked");
        skipped.sort_unstable();
        (self.reads.into_inner(), skipped)
    }

    fn visit(
        &self,
        descriptor: BorrowedFd<'_>,
        path: &Path,
        facts: Facts,
        folder: &mut Folder,
        outer: Rules<'_>,
    ) -> Result<()> {
        self.check_time()?;
        let mut tree = folder.tree.take();
        if folder.listed != Some(facts.stamp()) {
            let had_same_names = folder.relist(descriptor, |name| self.is_hidden(path, name))?;
            (tree, folder.listed) = (tree.filter(|_| had_same_names), self.settled_stamp(facts));
        }

        let repository = folder.has(".git").then(|| Repository::at(path));
        let [mut global, mut excludes, mut own] = [None, None, None];
        let mut rules = outer;
        if let Some(repository) = &repository {
            let info = repository.common_folder.join("info");
            rules = Rules::default();
            (rules.repository, rules.has_filter) =
                (Some(repository), self.is_first && names_filter(&info.join("attributes")));
            if let Some(file) = ignore::gitignore::gitconfig_excludes_path() {
                rules = rules.with_file(&mut global, path, file);
            }
            rules = rules.with_file(&mut excludes, path, info.join("exclude"));
        }
        if folder.has(".gitignore") {
            rules = rules.with_file(&mut own, path, path.join(".gitignore"));
        }
        rules.has_filter |= self.is_first && folder.has(".gitattributes") && names_filter(&path.join(".gitattributes"));

        let refreshed = folder.entries.par_iter_mut().map(|entry| {
            let before = entry.child();
            self.refresh(descriptor, path, entry, rules).map(|()| entry.child() != before)
        });
        let has_changed = refreshed.try_reduce(|| false, |one, other| Ok(one || other))?;
        folder.tree = Some(match tree.filter(|_| !has_changed) {
            Some(tree) => tree,
            None => {
                tree::write(self.bulk, folder.entries.iter().filter_map(|entry| Some((&*entry.name, entry.child()?))))?
            }
        });
        Ok(())
    }

    fn refresh(&self, parent: BorrowedFd<'_>, parent_path: &Path, entry: &mut Entry, rules: Rules<'_>) -> Result<()> {
        let facts: Facts = match rustix::fs::statat(parent, &*entry.name, AtFlags::SYMLINK_NOFOLLOW) {
            Ok(stat) => stat.into(),
            Err(errno) if is_out_of_reach(&errno.into()) => {
                let unreadable = (errno != rustix::io::Errno::NOENT).then_some(Node::Skipped { stamp: 0 });
                (entry.node, entry.stamp, entry.folder) = (unreadable, None, None);
                return Ok(());
            }
            Err(errno) => return Err(errno.into()),
        };
        if entry.stamp == Some(facts.stamp()) {
            return Ok(());
        }
        let path = parent_path.join(OsStr::from_bytes(&entry.name));
        entry.stamp = None;
        entry.node = Some(match facts.kind {
            FileType::Directory => self.folder_node(parent, &path, facts, entry, rules)?,
            _ => self.file_node(parent, &path, facts, entry, rules)?,
        });
        if is_skipped(entry.node) && *entry.name != *b".git" {
            let slash = if facts.kind == FileType::Directory { "/" } else { "" };
            self.skipped
                .lock()
                .expect("no scan panicked")
                .push(format!("{}{slash}", self.locked.store.key_of(&path).display()));
        }
        Ok(())
    }

    fn folder_node(
        &self,
        parent: BorrowedFd<'_>,
        path: &Path,
        facts: Facts,
        entry: &mut Entry,
        mut rules: Rules<'_>,
    ) -> Result<Node> {
        let is_as_before = self.phase == Phase::Closing && entry.folder.is_some();
        // People ignore an inner repository to keep the outer one's status clean, not because it can be built again.
        let is_ignored = entry.ignored(path, true, rules) && !path.join(".git").exists();
        let is_wanted = is_as_before
            || !(is_ignored && !entry.tracked(path, rules)
                || *entry.name == *b".git"
                || self.locked.store.key_of(path).as_os_str().len() > MAX_PATH_BYTES
                || (!self.skipped_before.is_empty() && self.skipped_before.contains(&facts.identity(path))));
        let descriptor = match is_wanted.then(|| open_folder(parent, &entry.name)).transpose() {
            Err(error) if is_out_of_reach(&error) => None,
            other => other?,
        };
        let Some(descriptor) = descriptor else {
            entry.folder = None;
            return Ok(Node::Skipped { stamp: facts.identity(path) });
        };
        rules.in_ignored_folder = is_ignored;
        self.visit(descriptor.as_fd(), path, facts, entry.folder.get_or_insert_default(), rules)?;
        Ok(Node::Folder { mode: facts.mode })
    }

    fn file_node(
        &self,
        parent: BorrowedFd<'_>,
        path: &Path,
        facts: Facts,
        entry: &mut Entry,
        rules: Rules<'_>,
    ) -> Result<Node> {
        let (limits, identity) = (&self.locked.limits, facts.identity(path));
        let skipped = Node::Skipped { stamp: identity };
        entry.folder = None;
        let was_kept =
            self.phase == Phase::Closing && matches!(entry.node, Some(Node::File { .. } | Node::Link { .. }));
        let needs_verdict = !was_kept && (rules.in_ignored_folder || facts.size > limits.max_ignored_file_bytes);
        if (!was_kept && self.skipped_before.contains(&identity))
            || *entry.name == *b".git"
            || (needs_verdict && entry.ignored(path, false, rules) && !entry.tracked(path, rules))
        {
            return Ok(skipped);
        }
        self.check_time()?;
        let can_borrow = self.is_first
            && !rules.has_filter
            && facts.kind == FileType::RegularFile
            && facts.size <= limits.max_file_bytes;
        let lender = rules.repository.filter(|_| can_borrow);
        let id =
            match lender.and_then(|lender| lender.lend(path, facts, &self.locked.objects, limits.borrow_from_files)) {
                Some(id) => id,
                None => match read_content(parent, &entry.name, facts, limits.max_file_bytes)? {
                    Some(bytes) => self.bulk.put(Kind::Blob, &bytes)?,
                    None => return Ok(skipped),
                },
            };
        self.reads.fetch_add(1, Ordering::Relaxed);
        entry.stamp = self.settled_stamp(facts);
        Ok(node_with(id, facts))
    }

    /// `None` for what is so fresh that it could change again without its time changing.
    fn settled_stamp(&self, facts: Facts) -> Option<u64> {
        hypex_workspace::file::has_settled(facts.changed_ns, self.started_ns).then(|| facts.stamp())
    }

    /// Hypex's own files and Neovim's swap files belong to no step.
    fn is_hidden(&self, folder: &Path, name: &[u8]) -> bool {
        let is =
            |path: &Path| path.file_name().is_some_and(|last| last.as_bytes() == name) && path.parent() == Some(folder);
        let is_swap_file = name.starts_with(b".") && (name.ends_with(b".swp") || name.ends_with(b".swo"));
        let store = self.locked.store;
        let is_pointer = name == b"checkpoints" && is(&store.root.join(pointer::PATH));
        is_swap_file || is_pointer || is(&store.user_data) || hypex_workspace::file::is_staging_name(name)
    }

    fn check_time(&self) -> Result<()> {
        if (self.cancelled)() {
            return Err(Error::Cancelled);
        }
        if Instant::now() > self.deadline { Err(Error::TooLarge) } else { Ok(()) }
    }
}

impl Folder {
    fn has(&self, name: &str) -> bool {
        self.entries.binary_search_by(|entry| (*entry.name).cmp(name.as_bytes())).is_ok()
    }

    /// Keeps what is known of the names that are still there. Tells whether all of them are, and no others.
    fn relist(&mut self, descriptor: BorrowedFd<'_>, is_hidden: impl Fn(&[u8]) -> bool) -> Result<bool> {
        let mut names: Vec<Box<[u8]>> = Vec::new();
        for listed in rustix::fs::Dir::read_from(descriptor)? {
            let name: Box<[u8]> = listed?.file_name().to_bytes().into();
            if !matches!(&*name, b"." | b"..") && !is_hidden(&name) {
                names.push(name);
            }
        }
        names.sort_unstable();
        if names.iter().eq(self.entries.iter().map(|entry| &entry.name)) {
            return Ok(true);
        }
        let mut known: HashMap<_, _> = self.entries.drain(..).map(|entry| (entry.name.clone(), entry)).collect();
        self.entries =
            names.into_iter().map(|name| known.remove(&name).unwrap_or(Entry { name, ..Entry::default() })).collect();
        Ok(false)
    }

    fn collect_skipped(&self, stamps: &mut HashSet<u64>) {
        for entry in &self.entries {
            match (&entry.folder, entry.node) {
                (Some(folder), _) => folder.collect_skipped(stamps),
                (_, Some(Node::Skipped { stamp })) => _ = stamps.insert(stamp),
                _ => {}
            }
        }
    }
}

impl Entry {
    fn child(&self) -> Option<tree::Child> {
        Some((self.node?, self.folder.as_ref().and_then(|folder| folder.tree)))
    }

    fn ignored(&mut self, path: &Path, is_folder: bool, rules: Rules<'_>) -> bool {
        let key = mix(&[rules.fingerprint, is_folder.into()]);
        rules.in_ignored_folder || self.is_ignored.get(key, || rules.ignore(path, is_folder))
    }

    fn tracked(&mut self, path: &Path, rules: Rules<'_>) -> bool {
        rules
            .repository
            .is_some_and(|repository| self.is_tracked.get(repository.index_stamp(), || repository.tracks(path)))
    }
}

impl Memo {
    fn get(&mut self, fingerprint: u64, work_out: impl FnOnce() -> bool) -> bool {
        let known = self.0.filter(|&(key, _)| key == fingerprint as u32);
        self.0.insert(known.unwrap_or_else(|| (fingerprint as u32, work_out()))).1
    }
}

fn open_folder(parent: BorrowedFd<'_>, name: &[u8]) -> std::io::Result<OwnedFd> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::openat(parent, name, flags, Mode::empty())?)
}
