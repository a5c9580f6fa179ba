//! Keeps a command's output in bounded memory, with the rest in a capped file.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io::Write;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;

use crate::user_folders::{newest_first, open_private};

const HEAD_BYTES: usize = 5000;
const TAIL_BYTES: usize = 10_000;
const LATEST_BYTES: usize = 2000;
const MAX_SPILL_BYTES: usize = 16 << 20;
const KEPT_SPILL_FILES: usize = 5;

#[derive(Clone, Copy)]
pub enum Source {
    Stdout,
    Stderr,
}

pub struct Capture {
    /// Apart, so that a flood on one cannot push the other out.
    streams: [Ends; 2],
    latest: VecDeque<u8>,
    spill: Spill,
}

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    total: usize,
}

struct Spill {
    folder: PathBuf,
    /// Output from before anything had to be cut.
    early: Vec<u8>,
    file: Option<(PathBuf, File)>,
    room: usize,
}

impl Capture {
    pub fn new(spill_folder: PathBuf) -> Self {
        let spill = Spill { folder: spill_folder, early: Vec::new(), file: None, room: MAX_SPILL_BYTES };
        Self { streams: Default::default(), latest: VecDeque::new(), spill }
    }

    pub fn push(&mut self, source: Source, chunk: &[u8]) {
        let ends = &mut self.streams[source as usize];
        let (for_head, for_tail) = chunk.split_at(chunk.len().min(HEAD_BYTES - ends.head.len()));
        ends.head.extend_from_slice(for_head);
        keep_last(&mut ends.tail, for_tail, TAIL_BYTES);
        ends.total += chunk.len();
        keep_last(&mut self.latest, chunk, LATEST_BYTES);
        self.spill.push(chunk, ends.total > HEAD_BYTES + TAIL_BYTES);
    }

    pub fn latest(&mut self) -> String {
        readable(self.latest.make_contiguous())
    }

    pub fn finish(self) -> String {
        let [stdout, stderr] = self.streams.map(Ends::into_text);
        let mut text = stdout;
        if !stderr.is_empty() {
            text.extend(["[stderr]\n", &stderr]);
        }
        if let Some((path, _)) = self.spill.file {
            let extent = if self.spill.room == 0 { "first 16 MB of the" } else { "whole" };
            text.push_str(&format!("[the {extent} output is in {}]\n", path.display()));
        }
        text
    }
}

impl Ends {
    fn into_text(mut self) -> String {
        let omitted = self.total - self.head.len() - self.tail.len();
        let tail = self.tail.make_contiguous();
        match omitted {
            0 => readable(&[&self.head[..], tail].concat()),
            _ => format!("{}[… {omitted} bytes omitted …]\n{}", readable(&self.head), readable(tail)),
        }
    }
}

impl Spill {
    fn push(&mut self, chunk: &[u8], is_needed: bool) {
        let chunk = &chunk[..chunk.len().min(self.room)];
        self.room -= chunk.len();
        self.early.extend_from_slice(chunk);
        if is_needed && self.file.is_none() && self.room > 0 {
            self.file = self.create();
        }
        let written = self.file.as_mut().map(|(_, file)| file.write_all(&self.early).is_ok());
        if is_needed && written != Some(true) {
            // The model still gets the head and the tail.
            (self.file, self.room) = (None, 0);
        }
        if written.is_some() {
            self.early.clear();
        }
    }

    fn create(&self) -> Option<(PathBuf, File)> {
        for old in newest_first(&self.folder, "log").iter().skip(KEPT_SPILL_FILES - 1) {
            let _ = fs::remove_file(old);
        }
        let path =
            self.folder.join(format!("{:x}.log", SystemTime::now().duration_since(UNIX_EPOCH).ok()?.as_micros()));
        let file = open_private(&path, OpenOptions::new().write(true).create_new(true)).ok()?;
        Some((path, file))
    }
}

fn keep_last(kept: &mut VecDeque<u8>, chunk: &[u8], limit: usize) {
    kept.extend(&chunk[chunk.len().saturating_sub(limit)..]);
    kept.drain(..kept.len().saturating_sub(limit));
}

/// Whole lines without colour codes or control characters. Of a line redrawn with CR, its last state.
fn readable(output: &[u8]) -> String {
    let last_state = |line: &[u8]| {
        let state =
            line.rsplit_str("\r").find(|state| !state.is_empty()).unwrap_or_default().to_str_lossy().into_owned();
        without_colours(&state) + "\n"
    };
    output.lines().map(last_state).collect()
}

pub fn without_colours(output: &str) -> String {
    // The stripper would drop tabs with the other control characters.
    output.split('\t').map(strip_ansi_escapes::strip_str).collect::<Vec<_>>().join("\t")
}
