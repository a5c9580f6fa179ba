//! A session on disk: a header line, then one JSON record a line, only ever appended to.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::user_folders::create_private_folder;

/// Raise this, and migrate, whenever an older Hypex would misread a record.
const FORMAT: u32 = 1;
/// Enough for the last screen.
pub const TAIL_BYTES: u64 = 48_000;
/// A longer reply takes several lines, so that a tail always has some of it.
const MAX_PIECE_BYTES: usize = 16_000;

/// The lines that are no records.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Note {
    HypexSession(u32),
    Label(Label),
}

/// What a list shows of a session. It follows from the records, and is repeated so that the log's end tells it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Label {
    pub title: Option<String>,
    pub first_words: Option<String>,
    pub is_archived: bool,
}

impl Label {
    pub fn name(&self) -> &str {
        self.title.as_deref().or(self.first_words.as_deref()).unwrap_or(super::UNTITLED)
    }
}

pub struct Log {
    pub path: PathBuf,
    /// Locked for as long as it is open. Absent until there is something to write.
    file: Option<File>,
    /// The pieces of a streaming reply, joined until the next flush.
    held: Option<Record>,
    /// Kept after a failed write, so that a later one completes the file.
    unwritten: Vec<u8>,
}

#[derive(Default)]
pub struct Replay {
    pub records: Vec<Record>,
    pub damaged_lines: usize,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("it is open in another Neovim")]
    InUse,
    #[error("it has been deleted")]
    Deleted,
    #[error("a newer Hypex wrote it (format {0}); update Hypex to open it")]
    TooNew(u32),
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for OpenError {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::NotFound { Self::Deleted } else { Self::Io(error) }
    }
}

impl Log {
    pub fn new(path: PathBuf) -> Self {
        let mut log = Self { path, file: None, held: None, unwritten: Vec::new() };
        log.push_line(&Note::HypexSession(FORMAT));
        log
    }

    /// Takes a stored log for this process alone.
    pub fn lock(path: &Path) -> Result<Self, OpenError> {
        let file = OpenOptions::new().append(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => OpenError::InUse,
            TryLockError::Error(error) => error.into(),
        })?;
        // Whoever had the lock may have used it to delete the file.
        if file.metadata()?.nlink() == 0 {
            return Err(OpenError::Deleted);
        }
        let mut log = Self::new(path.to_owned());
        match end_of(path, 1)?.0[..] {
            [] => {}
            [b'\n'] => log.unwritten.clear(),
            // A torn last line must not swallow the next record.
            _ => log.unwritten = b"\n".to_vec(),
        }
        log.file = Some(file);
        Ok(log)
    }

    /// It is written by the next `flush`.
    pub fn push(&mut self, record: &Record) {
        if !self.held.as_mut().is_some_and(|held| held.absorb(record)) {
            self.release_held();
            match record.is_piece() {
                true => self.held = Some(record.clone()),
                false => self.push_line(record),
            }
        }
    }

    pub fn push_label(&mut self, label: Label) {
        self.release_held();
        self.push_line(&Note::Label(label));
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.release_held();
        let Some(file) = &mut self.file else { return self.create() };
        while !self.unwritten.is_empty() {
            let written = file.write(&self.unwritten)?;
            self.unwritten.drain(..written);
        }
        Ok(())
    }

    pub fn is_stored(&self) -> bool {
        self.file.is_some()
    }

    pub fn has_only_header(&self) -> bool {
        self.file.is_none()
            || end_of(&self.path, 100).is_ok_and(|(bytes, _)| bytes == Self::new(PathBuf::new()).unwritten)
    }

    /// The time by which sessions are listed and resumed.
    pub fn last_used(&self) -> Option<SystemTime> {
        self.file.as_ref()?.metadata().ok()?.modified().ok()
    }

    pub fn set_last_used(&self, time: SystemTime) {
        // A wrong place in the list is all that a failure costs.
        let _ = self.file.as_ref().map(|file| file.set_modified(time));
    }

    /// What is recorded afterwards goes to the unlinked file, and so nowhere.
    pub fn delete(&mut self) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |_| fs::remove_file(&self.path))?;
        (self.held, self.unwritten) = Default::default();
        Ok(())
    }

    /// The file appears whole and locked, so that no other Neovim can resume it in between.
    fn create(&mut self) -> io::Result<()> {
        let folder = self.path.parent().ok_or(io::ErrorKind::NotFound)?;
        create_private_folder(folder)?;
        let mut staged = hypex_workspace::file::staging().append(true).tempfile_in(folder)?;
        staged.as_file().lock()?;
        staged.as_file_mut().write_all(&self.unwritten)?;
        self.file = Some(staged.persist(&self.path)?);
        self.unwritten = Vec::new();
        Ok(())
    }

    fn release_held(&mut self) {
        let (text, piece_of): (_, fn(String) -> Record) = match self.held.take() {
            Some(Record::Text { text }) => (text, |text| Record::Text { text }),
            Some(Record::Reasoning { text }) => (text, |text| Record::Reasoning { text }),
            _ => return,
        };
        let mut rest = text.as_str();
        while rest.len() > MAX_PIECE_BYTES {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(MAX_PIECE_BYTES));
            self.push_line(&piece_of(piece.into()));
            rest = after;
        }
        self.push_line(&piece_of(rest.into()));
    }

    fn push_line(&mut self, line: &impl Serialize) {
        serde_json::to_writer(&mut self.unwritten, line).expect("records have only string keys");
        self.unwritten.push(b'\n');
    }
}

impl Drop for Log {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.file.as_ref().map(File::unlock);
    }
}

/// Needs no lock: of a log that is being written, at worst the last line is torn.
pub fn read(path: &Path) -> Result<Replay, OpenError> {
    replay(&fs::read(path)?)
}

/// The last records, and whether they are all there are.
pub fn read_tail(path: &Path) -> Result<(Vec<Record>, bool), OpenError> {
    let (bytes, is_whole) = end_of(path, TAIL_BYTES)?;
    Ok((replay(&bytes)?.records, is_whole))
}

/// `None` where the log's end has none, as after a crash in a long turn.
pub fn last_label(path: &Path) -> Option<Label> {
    [1000, TAIL_BYTES * 8].into_iter().find_map(|count| {
        let (bytes, _) = end_of(path, count).ok()?;
        bytes.rfind_iter("\n{\"label\":").find_map(|start| {
            match serde_json::from_slice(bytes[start + 1..].lines().next()?) {
                Ok(Note::Label(label)) => Some(label),
                _ => None,
            }
        })
    })
}

/// Also tells whether that is the whole file.
fn end_of(path: &Path, count: u64) -> io::Result<(Vec<u8>, bool)> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::with_capacity(count as usize));
    let start = file.metadata()?.len().saturating_sub(count);
    file.seek(SeekFrom::Start(start))?;
    file.take(count).read_to_end(&mut bytes)?;
    Ok((bytes, start == 0))
}

fn replay(bytes: &[u8]) -> Result<Replay, OpenError> {
    let mut replay = Replay::default();
    for line in hypex_workspace::text::without_bom(bytes).lines().filter(|line| !line.trim().is_empty()) {
        if let Ok(record) = serde_json::from_slice(line) {
            if !replay.records.last_mut().is_some_and(|last| last.absorb(&record)) {
                replay.records.push(record);
            }
            continue;
        }
        match serde_json::from_slice(line) {
            Ok(Note::HypexSession(format)) if format > FORMAT => return Err(OpenError::TooNew(format)),
            Ok(_) => {}
            Err(_) => replay.damaged_lines += 1,
        }
    }
    Ok(replay)
}
