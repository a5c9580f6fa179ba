//! What stands at a path, and how that is read from disk.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::UNIX_EPOCH;

use gix_hash::ObjectId;
use rustix::fs::{FileType, Mode, OFlags, Stat};
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File {
        id: ObjectId,
        mode: u32,
    },
    Link {
        id: ObjectId,
    },
    Folder {
        mode: u32,
    },
    /// Not kept: too large, ignored, unreadable or no plain file. The stamp is its `identity`.
    Skipped {
        stamp: u64,
    },
}

/// A path on disk, and in the editor where that has unsaved text for it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Layers {
    pub disk: Option<Node>,
    pub unsaved: Option<ObjectId>,
}

pub const USUAL_FILE_MODE: u32 = 0o644;

impl Layers {
    /// What the user sees.
    pub fn view(self) -> Option<Node> {
        let mode = match self.disk {
            Some(Node::File { mode, .. }) => mode,
            _ => USUAL_FILE_MODE,
        };
        self.unsaved.map(|id| Node::File { id, mode }).or(self.disk)
    }
}

pub fn blob_of(node: Option<Node>) -> Option<ObjectId> {
    match node? {
        Node::File { id, .. } | Node::Link { id } => Some(id),
        _ => None,
    }
}

pub fn is_folder(node: Option<Node>) -> bool {
    matches!(node, Some(Node::Folder { .. }))
}

pub fn is_skipped(node: Option<Node>) -> bool {
    matches!(node, Some(Node::Skipped { .. }))
}

/// The fields of `Stat` have other types on each platform.
#[derive(Clone, Copy)]
pub struct Facts {
    pub kind: FileType,
    pub mode: u32,
    pub inode: u64,
    pub size: u64,
    pub modified_ns: i64,
    pub changed_ns: i64,
}

#[allow(clippy::unnecessary_cast)]
impl From<Stat> for Facts {
    fn from(stat: Stat) -> Self {
        let nanoseconds = |seconds: i64, fraction: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(fraction);
        Self {
            kind: FileType::from_raw_mode(stat.st_mode),
            mode: stat.st_mode as u32 & 0o7777,
            inode: stat.st_ino as u64,
            size: stat.st_size as u64,
            modified_ns: nanoseconds(stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed_ns: nanoseconds(stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }
}

impl Facts {
    pub fn of(path: &Path) -> Option<Self> {
        rustix::fs::lstat(path).ok().map(Self::from)
    }

    pub fn stamp(self) -> u64 {
        mix(&[self.inode, self.size, self.mode.into(), self.modified_ns as u64, self.changed_ns as u64])
    }

    /// Stays the same through a move, and for a folder whatever happens inside. Inodes alone are reused too soon.
    pub fn identity(self, path: &Path) -> u64 {
        if self.kind != FileType::Directory {
            return mix(&[self.inode, self.size, self.mode.into(), self.modified_ns as u64]);
        }
        let born = path.symlink_metadata().and_then(|folder| folder.created()).unwrap_or(UNIX_EPOCH);
        mix(&[self.inode, born.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64])
    }
}

/// A hash that stays the same from one release to the next, since it is stored.
pub fn mix(values: &[u64]) -> u64 {
    values.iter().fold(0, |hash: u64, value| {
        let wide = u128::from(hash.rotate_left(23) ^ value ^ 0x2545_f491_4f6c_dd1d) * 0x9e37_79b9_7f4a_7c15;
        wide as u64 ^ (wide >> 64) as u64
    })
}

/// A file's bytes or a link's target. `None` for what cannot be kept.
pub fn read_content(folder: impl AsFd, name: &[u8], facts: Facts, max_bytes: u64) -> io::Result<Option<Vec<u8>>> {
    let read = || match facts.kind {
        FileType::Symlink => Ok(Some(rustix::fs::readlinkat(&folder, name, Vec::new())?.into_bytes())),
        FileType::RegularFile if facts.size <= max_bytes => {
            let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = File::from(rustix::fs::openat(&folder, name, flags, Mode::empty())?);
            let mut bytes = Vec::with_capacity(facts.size as usize + 1);
            file.take(max_bytes + 1).read_to_end(&mut bytes)?;
            Ok(Some(bytes).filter(|bytes| bytes.len() as u64 <= max_bytes))
        }
        _ => Ok(None),
    };
    read().or_else(|error: io::Error| if is_out_of_reach(&error) { Ok(None) } else { Err(error) })
}

/// Forbidden, or replaced since it was listed. Any other error fails the snapshot.
pub fn is_out_of_reach(error: &io::Error) -> bool {
    use rustix::io::Errno;
    let errno = Errno::from_io_error(error);
    matches!(errno, Some(Errno::ACCESS | Errno::PERM | Errno::NOENT | Errno::LOOP | Errno::NOTDIR | Errno::ISDIR))
}

pub fn node_with(id: ObjectId, facts: Facts) -> Node {
    if facts.kind == FileType::Symlink { Node::Link { id } } else { Node::File { id, mode: facts.mode } }
}
