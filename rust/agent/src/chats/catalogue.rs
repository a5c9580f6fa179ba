//! The workspace's stored sessions. It is only a cache of what their files say, so there is no index to lose.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, SystemTime};

use tokio::task::AbortHandle;

use crate::Record;
use crate::session::log::{self, Label, OpenError};
use crate::session::{Session, State};

/// How long after the last search the sessions' texts stay in memory.
const TEXT_LIFETIME: Duration = Duration::from_secs(60);

pub struct Catalogue {
    pub folder: PathBuf,
    /// The latest first.
    entries: Mutex<Vec<Arc<Entry>>>,
    forgetting: Mutex<Option<AbortHandle>>,
}

/// One state of one log. Its label and text are read when they are first needed.
pub struct Entry {
    pub id: String,
    pub path: PathBuf,
    pub last_used: SystemTime,
    bytes: u64,
    label: OnceLock<Option<Label>>,
    text: Mutex<Option<Arc<str>>>,
}

impl Catalogue {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, entries: Mutex::default(), forgetting: Mutex::default() }
    }

    pub fn file(&self, id: &str) -> Result<PathBuf, OpenError> {
        Some(Session::file(&self.folder, id)).filter(|_| !id.contains('/')).ok_or(OpenError::Deleted)
    }

    pub fn entries(&self) -> Vec<Arc<Entry>> {
        self.entries.lock().expect("no search panicked").clone()
    }

    pub fn refresh(&self) {
        let logs = self.folder.read_dir().into_iter().flatten().flatten().filter_map(|file| {
            Some((file.file_name().to_str()?.strip_suffix(".jsonl")?.to_owned(), file.metadata().ok()?))
        });
        self.replace(|_| true, logs.collect());
    }

    pub fn refresh_only(&self, ids: &[String]) {
        let logs = ids.iter().filter_map(|id| Some((id.clone(), self.file(id).ok()?.metadata().ok()?)));
        self.replace(|entry| ids.contains(&entry.id), logs.collect());
    }

    pub fn forget_texts_later(self: &Arc<Self>) {
        let catalogue = self.clone();
        let forgetting = tokio::spawn(async move {
            tokio::time::sleep(TEXT_LIFETIME).await;
            catalogue.entries().iter().for_each(|entry| _ = entry.text.try_lock().map(|mut text| text.take()));
        });
        let earlier = self.forgetting.lock().expect("no search panicked").replace(forgetting.abort_handle());
        earlier.inspect(AbortHandle::abort);
    }

    fn replace(&self, is_replaced: impl Fn(&Entry) -> bool, logs: Vec<(String, Metadata)>) {
        let entries = &mut *self.entries.lock().expect("no search panicked");
        let replaced: Vec<_> = entries.extract_if(.., |entry| is_replaced(entry)).collect();
        let known: HashMap<_, _> =
            replaced.iter().map(|entry| ((&*entry.id, entry.last_used, entry.bytes), entry)).collect();
        for (id, file) in logs.into_iter().filter(|(_, file)| !file.is_dir()) {
            let (last_used, bytes) = (file.modified().unwrap_or(SystemTime::UNIX_EPOCH), file.len());
            let unchanged = known.get(&(&*id, last_used, bytes)).map(|&entry| entry.clone());
            entries.push(unchanged.unwrap_or_else(|| {
                let (path, label, text) = (Session::file(&self.folder, &id), OnceLock::new(), Mutex::default());
                Arc::new(Entry { id, path, last_used, bytes, label, text })
            }));
        }
        entries.sort_by(|one, other| (other.last_used, &other.id).cmp(&(one.last_used, &one.id)));
    }
}

impl Entry {
    /// `None` for a session without a record. One that cannot be read says why.
    pub fn label(&self) -> Option<&Label> {
        let replayed = || match log::read(&self.path) {
            Ok(replay) if replay.records.is_empty() && replay.damaged_lines == 0 => None,
            Ok(replay) => Some(State::of(replay.records).label()),
            Err(cause) => Some(Label { first_words: Some(format!("cannot be read: {cause}")), ..Label::default() }),
        };
        self.label.get_or_init(|| log::last_label(&self.path).or_else(replayed)).as_ref()
    }

    /// What the user and the model wrote to each other.
    pub fn text(&self) -> Arc<str> {
        let read = || {
            let history = State::of(log::read(&self.path).unwrap_or_default().records).history;
            history.iter().filter_map(spoken).collect::<Vec<_>>().join("\n").into()
        };
        self.text.lock().expect("no search panicked").get_or_insert_with(read).clone()
    }
}

pub fn spoken(record: &Record) -> Option<&str> {
    match record {
        Record::User { text, .. } | Record::Text { text } => Some(text),
        _ => None,
    }
}
