//! A git repository in the workspace, only ever read: what it tracks, and which objects it can lend.

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::{BStr, ByteSlice};
use gix_hash::ObjectId;
use gix_index::entry::stat::Time;

use crate::node::Facts;
use crate::objects::{Objects, SHA1};

pub struct Repository {
    work_tree: PathBuf,
    index_file: PathBuf,
    /// Shared among linked work trees.
    pub common_folder: PathBuf,
    index_facts: Option<Facts>,
    index: OnceLock<Option<gix_index::File>>,
    lender: OnceLock<Lender>,
}

struct Lender {
    objects: Objects,
    linked_packs: Vec<OnceLock<bool>>,
    /// Set when a link fails, as it does across file systems. The files are then copied like any others.
    cannot_link: AtomicBool,
}

impl Repository {
    pub fn at(work_tree: &Path) -> Self {
        let named_in = |file: PathBuf, prefix: &str| {
            let text = hypex_workspace::file::read(&file).ok()??;
            Some(file.parent()?.join(text.trim().strip_prefix(prefix.as_bytes())?.to_path().ok()?))
        };
        let folder = named_in(work_tree.join(".git"), "gitdir: ").unwrap_or_else(|| work_tree.join(".git"));
        let index_file = folder.join("index");
        Self {
            work_tree: work_tree.to_owned(),
            index_facts: Facts::of(&index_file),
            index_file,
            common_folder: named_in(folder.join("commondir"), "").unwrap_or(folder),
            index: OnceLock::new(),
            lender: OnceLock::new(),
        }
    }

    pub fn index_stamp(&self) -> u64 {
        self.index_facts.map_or(0, Facts::stamp)
    }

    /// The file, or anything in the folder.
    pub fn tracks(&self, path: &Path) -> bool {
        let name = self.name_of(path);
        let below = [name, &b"/"[..]].concat();
        self.index().is_some_and(|index| {
            index.entry_index_by_path(name).is_ok()
                || index.prefixed_entries(below.as_bstr()).is_some_and(|all| !all.is_empty())
        })
    }

    /// Hard-links the file's object into `store` where the index proves that it holds the file's very bytes.
    /// A link, unlike an alternate, outlives the repository's own garbage collection.
    pub fn lend(&self, path: &Path, facts: Facts, store: &Objects, min_files: usize) -> Option<ObjectId> {
        let index = self.index().filter(|index| index.entries().len() >= min_files && index.object_hash() == SHA1)?;
        let entry = index.entry_by_path(self.name_of(path))?;
        let nanoseconds = |time: Time| i64::from(time.secs) * 1_000_000_000 + i64::from(time.nsecs);
        let is_unchanged = (nanoseconds(entry.stat.mtime), nanoseconds(entry.stat.ctime)) == (facts.modified_ns, facts.changed_ns)
            && (entry.stat.ino, entry.stat.size) == (facts.inode as u32, facts.size as u32)
            // A file as young as the index could have changed again within the same tick.
            && facts.changed_ns < self.index_facts?.modified_ns;
        let lender = self.lender.get_or_init(|| Lender::of(&self.common_folder.join("objects")));
        if !is_unchanged || lender.cannot_link.load(Ordering::Relaxed) {
            return None;
        }
        let (_, pack) = lender.objects.locate(&entry.id).filter(|&(size, _)| size == facts.size)?;
        let is_linked = match pack {
            Some(position) => *lender.linked_packs[position].get_or_init(|| {
                let bundle = &lender.objects.packs[position];
                let in_store = |file: &Path| store.folder().join("pack").join(file.file_name().unwrap_or_default());
                [bundle.pack.path(), bundle.index.path()].iter().all(|file| link(file, &in_store(file)).is_ok())
            }),
            None => link(&lender.objects.loose.object_path(&entry.id), &store.loose.object_path(&entry.id)).is_ok(),
        };
        lender.cannot_link.fetch_or(!is_linked, Ordering::Relaxed);
        is_linked.then_some(entry.id)
    }

    fn index(&self) -> Option<&gix_index::File> {
        let options = gix_index::decode::Options { thread_limit: Some(1), ..Default::default() };
        // The checksum at its end fits only one hash.
        let read = |&hash| gix_index::File::at(&self.index_file, hash, false, options).ok();
        self.index.get_or_init(|| gix_hash::Kind::all().iter().find_map(read)).as_ref()
    }

    fn name_of<'a>(&self, path: &'a Path) -> &'a BStr {
        path.as_os_str().as_bytes()[self.work_tree.as_os_str().len() + 1..].as_bstr()
    }
}

impl Lender {
    fn of(folder: &Path) -> Self {
        let objects = Objects::open(folder);
        Self {
            linked_packs: objects.packs.iter().map(|_| OnceLock::new()).collect(),
            objects,
            cannot_link: false.into(),
        }
    }
}

fn link(source: &Path, target: &Path) -> io::Result<()> {
    let linked = fs::hard_link(source, target).or_else(|error| match target.parent() {
        Some(folder) if error.kind() == ErrorKind::NotFound => {
            fs::create_dir_all(folder).and_then(|()| fs::hard_link(source, target))
        }
        _ => Err(error),
    });
    linked.or_else(|error| if error.kind() == ErrorKind::AlreadyExists { Ok(()) } else { Err(error) })
}
