//! The store's folder: a bare git repository that one process at a time works in.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use gix_object::Kind;
use rustix::fs::FileType;

use crate::error::{Error, Result};
use crate::node::{Facts, Node, node_with, read_content};
use crate::objects::{Objects, Sink, TEMPORARY};
use crate::scan::Cache;

const FORMAT: &str = "1";
/// Often empty, and so lost to cleaners and to some backups.
const FOLDERS: [&str; 3] = ["objects/pack", "refs/heads", "running"];
const LOCK_PATIENCE: Duration = Duration::from_secs(180);
/// The refs have to stay one file each, also after the user's own `git gc` on the store.
const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n[gc]\n\tauto = 0\n\tpackRefs = false\n";

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_store_bytes: u64,
    pub max_age: Duration,
    pub max_file_bytes: u64,
    pub max_ignored_file_bytes: u64,
    /// A repository with fewer files is copied: linking its packs would pin its whole history for no gain.
    pub borrow_from_files: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_store_bytes: 2048 << 20,
            max_age: Duration::from_secs(30 * 24 * 3600),
            max_file_bytes: 32 << 20,
            max_ignored_file_bytes: 256 << 10,
            borrow_from_files: 2000,
        }
    }
}

pub struct Store {
    pub(crate) folder: PathBuf,
    pub(crate) root: PathBuf,
    /// Never scanned. It holds the store.
    pub(crate) user_data: PathBuf,
    pub(crate) cache: Mutex<Option<Cache>>,
    pub(crate) is_too_broad: AtomicBool,
    limits: Mutex<Limits>,
}

/// Holding this is the right to read and write the store. The lock dies with its process.
pub(crate) struct Locked<'a> {
    pub store: &'a Store,
    pub objects: Objects,
    pub limits: Limits,
    /// Changes whenever objects are removed, which outdates every cache in memory.
    pub generation: String,
    lock: File,
}

impl Store {
    /// Touches nothing until it is first used.
    pub fn new(folder: PathBuf, root: PathBuf, user_data: PathBuf) -> Self {
        let home = std::env::home_dir().and_then(|home| home.canonicalize().ok());
        let is_too_broad = root.parent().is_none() || home.is_some_and(|home| home.starts_with(&root));
        let (cache, limits) = Default::default();
        Self { folder, root, user_data, cache, is_too_broad: is_too_broad.into(), limits }
    }

    pub fn set_limits(&self, limits: Limits) {
        *self.limits.lock().expect("nothing panics while holding the limits") = limits;
    }

    /// The workspace is a home folder or larger, so only named paths are snapshotted.
    pub fn is_too_broad(&self) -> bool {
        self.is_too_broad.load(Ordering::Relaxed)
    }

    pub(crate) fn lock(&self, cancelled: &dyn Fn() -> bool) -> Result<Locked<'_>> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let lock = File::options().create(true).append(true).open(self.folder.join("hypex.lock"))?;
        let deadline = Instant::now() + LOCK_PATIENCE;
        while let Err(error) = lock.try_lock() {
            match error {
                TryLockError::Error(error) => return Err(error.into()),
                _ if cancelled() => return Err(Error::Cancelled),
                _ if Instant::now() > deadline => return Err(Error::Busy),
                _ => std::thread::sleep(Duration::from_millis(2)),
            }
        }
        let limits = *self.limits.lock().expect("nothing panics while holding the limits");
        let objects = Objects::open(&self.folder.join("objects"));
        let mut locked = Locked { store: self, objects, limits, generation: String::new(), lock };
        match locked.read_text("hypex-format").as_deref().map(|line| line.split_once(' ').unwrap_or((line, ""))) {
            Some((FORMAT, generation)) if FOLDERS.iter().all(|name| locked.path(name).is_dir()) => {
                locked.generation = generation.into()
            }
            Some((newer, _)) if !matches!(newer, "" | FORMAT) => return Err(Error::TooNew(newer.into())),
            _ => locked.initialise()?,
        }
        Ok(locked)
    }

    /// How a real path is named inside the store.
    pub(crate) fn key_of<'a>(&self, real: &'a Path) -> &'a Path {
        real.strip_prefix(&self.root).unwrap_or(real)
    }
}

impl Locked<'_> {
    fn initialise(&mut self) -> Result<()> {
        for folder in FOLDERS {
            fs::create_dir_all(self.path(folder))?;
        }
        self.write_file("config", CONFIG.as_bytes())?;
        self.write_file("HEAD", b"ref: refs/heads/latest\n")?;
        self.start_generation()
    }

    pub fn start_generation(&mut self) -> Result<()> {
        self.generation = now().as_nanos().to_string();
        self.write_file("hypex-format", format!("{FORMAT} {}\n", self.generation).as_bytes())
    }

    pub fn reopen_objects(&mut self) {
        self.objects = Objects::open(&self.path("objects"));
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.store.folder.join(name)
    }

    pub fn read_text(&self, name: impl AsRef<Path>) -> Option<String> {
        fs::read_to_string(self.path(name)).ok().map(|text| text.trim_end().to_owned())
    }

    /// Whole or not at all. Git's own `.lock` files would outlive a killed process.
    pub fn write_file(&self, name: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        let mut file = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(&self.store.folder)?;
        file.write_all(bytes)?;
        file.persist(self.path(name)).map_err(|failed| failed.error)?;
        Ok(())
    }

    /// Stores what is at `key` now, ignored or not, and gives its stamp. Links on the way are not followed.
    pub fn capture(&self, key: &Path) -> Result<(Option<Node>, Option<u64>)> {
        let path = self.store.root.join(key);
        let is_reachable = path.parent().is_none_or(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
        let Some(facts) = Facts::of(&path).filter(|_| is_reachable) else { return Ok((None, None)) };
        let max_bytes = self.limits.max_file_bytes.max(hypex_workspace::file::MAX_FILE_BYTES);
        let node = match read_content(rustix::fs::CWD, path.as_os_str().as_bytes(), facts, max_bytes)? {
            Some(bytes) => node_with(self.objects.put(Kind::Blob, &bytes)?, facts),
            None if facts.kind == FileType::Directory => Node::Folder { mode: facts.mode },
            None => Node::Skipped { stamp: facts.identity(&path) },
        };
        Ok((Some(node), Some(facts.stamp())))
    }
}

impl Drop for Locked<'_> {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

pub fn now() -> Duration {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default()
}
