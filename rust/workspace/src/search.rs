//! Regex search over the workspace, with ripgrep's libraries and its ignore rules.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use bstr::ByteSlice;
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::{WalkBuilder, WalkState};

use crate::{Access, Workspace, text};

pub const MAX_HITS: usize = 100;
const MAX_LINE_BYTES: usize = 240;
/// Bounds the memory for one line, and so for one file.
const MAX_SEARCHED_LINE_BYTES: usize = 32 << 20;

pub struct Query<'a> {
    pub pattern: &'a str,
    pub glob: Option<&'a str>,
    /// Text that stands in for the file at each real path.
    pub unsaved: &'a HashMap<PathBuf, Vec<u8>>,
    pub cancelled: &'a AtomicBool,
}

#[derive(Debug, PartialEq)]
pub struct Hit {
    pub path: String,
    pub line_number: u64,
    pub line: String,
}

#[derive(Debug, PartialEq)]
pub struct Hits {
    pub hits: Vec<Hit>,
    /// There are more than `MAX_HITS`.
    pub cut: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("The pattern is not a valid regular expression; escape characters meant literally. {0}")]
    Pattern(#[from] grep_regex::Error),
    #[error("The glob is not valid: {0}")]
    Glob(#[from] ignore::Error),
}

/// Blocks. Secret, ignored and binary files stay out, and links are not followed.
pub fn search(workspace: &Workspace, query: &Query<'_>) -> Result<Hits, SearchError> {
    let matcher =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(query.pattern)?;
    let mut glob = OverrideBuilder::new(workspace.root());
    let pattern = Path::new(query.glob.unwrap_or_default().trim().trim_start_matches("./"));
    match workspace.show(pattern).trim_end_matches('/') {
        "." | "" => {}
        folder if workspace.root().join(folder).is_dir() => _ = glob.add(&format!("{folder}/**"))?,
        pattern => _ = glob.add(pattern)?,
    }
    let search = Search { workspace, query, matcher, glob: glob.build()?, found: Mutex::default(), full: false.into() };

    walker(workspace.root()).build_parallel().run(|| {
        let (search, mut searcher) = (&search, new_searcher());
        Box::new(move |entry| {
            if let Ok(entry) = entry
                && entry.file_type().is_some_and(|kind| kind.is_file())
            {
                search.visit(&mut searcher, entry.path());
            }
            let over = search.full.load(Ordering::Relaxed) || query.cancelled.load(Ordering::Relaxed);
            if over { WalkState::Quit } else { WalkState::Continue }
        })
    });
    for never_saved in query.unsaved.keys().filter(|path| !path.exists()) {
        search.visit(&mut new_searcher(), never_saved);
    }

    let found = search.found.into_inner().expect("no search thread panicked");
    let hits = found.into_iter().take(MAX_HITS).map(|((path, line_number), line)| Hit { path, line_number, line });
    Ok(Hits { hits: hits.collect(), cut: search.full.into_inner() })
}

pub(crate) fn walker(root: &Path) -> WalkBuilder {
    let mut walker = WalkBuilder::new(root);
    walker.hidden(false).require_git(false).parents(false).filter_entry(|entry| entry.file_name() != ".git");
    walker
}

fn new_searcher() -> Searcher {
    SearcherBuilder::new().binary_detection(BinaryDetection::quit(0)).heap_limit(Some(MAX_SEARCHED_LINE_BYTES)).build()
}

struct Search<'a> {
    workspace: &'a Workspace,
    query: &'a Query<'a>,
    matcher: RegexMatcher,
    /// Applied here and not by the walker, where a glob would bring ignored files back.
    glob: Override,
    found: Mutex<BTreeMap<(String, u64), String>>,
    full: AtomicBool,
}

impl Search<'_> {
    fn visit(&self, searcher: &mut Searcher, path: &Path) {
        if self.glob.matched(path, false).is_ignore() {
            return;
        }
        let mut lines = Vec::new();
        let sink = sinks::Bytes(|number, line| {
            lines.push((number, self.excerpt(line)));
            Ok(lines.len() <= MAX_HITS)
        });
        // A file that cannot be read has no hits.
        let _ = match self.query.unsaved.get(path) {
            Some(text) if crate::shows_private_key(text) => return,
            Some(text) => searcher.search_slice(&self.matcher, text, sink),
            None => searcher.search_path(&self.matcher, path, sink),
        };
        if lines.is_empty() {
            return;
        }
        if let Some(file) = self.workspace.resolve(path, Access::Read).ok().filter(|file| !file.secret) {
            let mut found = self.found.lock().expect("no search thread panicked");
            found.extend(lines.into_iter().map(|(number, line)| ((file.shown.clone(), number), line)));
            self.full.store(found.len() > MAX_HITS, Ordering::Relaxed);
        }
    }

    /// A long line is cut around its match.
    fn excerpt(&self, line: &[u8]) -> String {
        let line = line.trim_end();
        let found = self.matcher.find(line).ok().flatten().map_or(0, |found| found.start());
        let skipped = if line.len() > MAX_LINE_BYTES { found.saturating_sub(MAX_LINE_BYTES / 3) } else { 0 };
        let shown = line[skipped..line.len().min(skipped + 2 * MAX_LINE_BYTES)].to_str_lossy();
        format!("{}{}", if skipped > 0 { "…" } else { "" }, text::shorten(&shown, MAX_LINE_BYTES))
    }
}
