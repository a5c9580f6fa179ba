//! Reads files within limits, and replaces them without a moment in which they are half written.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

pub const MAX_FILE_BYTES: u64 = 16 << 20;

/// `None` where there is no such file.
pub fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let Some(metadata) = metadata(path)? else { return Ok(None) };
    if metadata.is_dir() {
        return Err(io::Error::other("it is a folder"));
    }
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    check_size(metadata.len())?;
    fs::read(path).map(Some)
}

pub fn check_size(bytes: u64) -> io::Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let (size, limit) = (bytes.div_ceil(1 << 20), MAX_FILE_BYTES >> 20);
    Err(io::Error::other(format!("it is too large ({size} MB; the limit is {limit} MB)")))
}

/// A rename would replace a read-only file without complaint, so its mode is checked by hand.
pub fn check_writable(path: &Path) -> io::Result<()> {
    match metadata(path)? {
        Some(metadata) if metadata.permissions().readonly() => Err(io::Error::other("it is read-only")),
        Some(_) => Ok(rustix::fs::access(path, rustix::fs::Access::WRITE_OK)?),
        None => Ok(()),
    }
}

/// `stem.extension` in that folder, with a number if that name is taken.
pub fn free_name(folder: &Path, stem: &str, extension: &str) -> PathBuf {
    let stems = [stem.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
    let mut paths = stems.map(|stem| folder.join(stem).with_added_extension(extension));
    paths.find(|path| path.symlink_metadata().is_err()).expect("the numbers never end")
}

/// Changes whenever the file does.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed_ns: i64,
}

impl Stamp {
    pub fn changed_micros(self) -> i64 {
        self.changed_ns / 1000
    }

    pub fn of(path: &Path) -> Option<Self> {
        Some(Self::from(&fs::metadata(path).ok()?))
    }

    pub fn is_settled(self) -> bool {
        has_settled(self.changed_ns, std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64)
    }
}

/// Whether a change is old enough that a further one is sure to get another time. Some file systems tick in seconds.
pub fn has_settled(changed_ns: i64, now_ns: i64) -> bool {
    let tick_ns = if changed_ns % 10_000_000 == 0 { 3_000_000_000 } else { 50_000_000 };
    changed_ns.saturating_add(tick_ns) < now_ns
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let changed_ns = file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec());
        Self { inode: file.ino(), size: file.len(), changed_ns }
    }
}

/// New content, whole and on disk beside its target. Dropped uncommitted, it disappears.
pub struct StagedFile {
    pub staged: TempPath,
    pub target: PathBuf,
    /// The target has to keep its inode: it has other hard links, or an owner that a new file cannot get.
    pub in_place: bool,
}

impl StagedFile {
    pub fn new(target: &Path, bytes: &[u8]) -> io::Result<Self> {
        let folder = target.parent().ok_or(ErrorKind::IsADirectory)?;
        fs::create_dir_all(folder)?;
        let existing = fs::symlink_metadata(target).ok().filter(Metadata::is_file);
        let mode = if existing.is_some() { 0o600 } else { 0o666 };
        let mut file = staging().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        file.write_all(bytes)?;
        let in_place = existing.map(|existing| inherit(&file, &existing)).transpose()?.is_some_and(|whole| !whole);
        Ok(Self { staged: file.into_temp_path(), target: target.to_owned(), in_place })
    }

    /// Makes the content survive a power cut, at the cost of a few milliseconds.
    pub fn synced(self) -> io::Result<Self> {
        fs::File::open(&self.staged)?.sync_data().map(|()| self)
    }

    pub fn with_mode(self, mode: u32) -> io::Result<Self> {
        fs::set_permissions(&self.staged, Permissions::from_mode(mode)).map(|()| self)
    }

    /// Fails with `AlreadyExists` rather than replace anything.
    pub fn commit_as_new(self) -> io::Result<()> {
        Ok(self.staged.persist_noclobber(&self.target)?)
    }

    pub fn commit(self) -> io::Result<()> {
        match self.in_place {
            true => fs::copy(&self.staged, &self.target).map(drop),
            false => Ok(self.staged.persist(&self.target)?),
        }
    }
}

/// Names what is about to replace a file, so that leftovers of a crash can be recognised.
pub fn staging() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".hypex-").suffix(".tmp");
    builder
}

pub fn is_staging_name(name: &[u8]) -> bool {
    name.starts_with(b".hypex-") && name.ends_with(b".tmp") && name.len() == ".hypex-123456.tmp".len()
}

/// Whether the new file can stand in for the old one in every way.
fn inherit(new: &NamedTempFile, old: &Metadata) -> io::Result<bool> {
    let same_owner = std::os::unix::fs::fchown(new.as_file(), Some(old.uid()), Some(old.gid())).is_ok();
    new.as_file().set_permissions(old.permissions())?;
    Ok(same_owner && old.nlink() == 1)
}

fn metadata(path: &Path) -> io::Result<Option<Metadata>> {
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
