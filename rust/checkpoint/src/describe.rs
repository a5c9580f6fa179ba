//! What steps changed, for people to read.

use std::collections::HashMap;
use std::path::PathBuf;

use hypex_workspace::diff::Patch;
use hypex_workspace::text;
use serde::{Deserialize, Serialize};

use crate::effect::Effect;
use crate::error::Result;
use crate::restore::{Version, moves};
use crate::store::Store;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub added: usize,
    pub removed: usize,
    /// What the counts do not tell: "new", "deleted", "mode 644 → 755".
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
}

#[derive(Debug)]
pub struct FileDiff {
    pub real_path: PathBuf,
    pub file: ChangedFile,
    pub patch: Patch,
}

impl Store {
    /// The net change of each path, up to `limit` of them, and how many there are.
    pub fn describe(&self, effects: &[Effect], limit: usize) -> Result<(Vec<FileDiff>, usize)> {
        let locked = self.lock(&|| false)?;
        let routes = locked.routes(effects)?;
        let moved: HashMap<_, _> = moves::find(&routes)
            .iter()
            .flat_map(|found| [(found.source, ("to", found.target)), (found.target, ("from", found.source))])
            .collect();
        let routes: Vec<_> = routes.iter().collect();
        // A folder goes without saying where something in it is listed.
        let is_worth_listing = |&position: &usize| {
            let is_ever_file = routes[position]
                .1
                .legs
                .iter()
                .flat_map(|(from, to)| [from, to])
                .any(|side| crate::node::blob_of(side.view()).is_some());
            is_ever_file || routes.get(position + 1).is_none_or(|(next, _)| !next.starts_with(routes[position].0))
        };
        let listed: Vec<_> = (0..routes.len()).filter(is_worth_listing).map(|position| &routes[position]).collect();
        let mut diffs = Vec::new();
        for (key, route) in listed.iter().take(limit) {
            let (first, last) = (route.legs[0], route.legs[route.legs.len() - 1]);
            let [before, after] = [locked.version(first.0.view())?, locked.version(last.1.view())?];
            let patch = before.text().zip(after.text()).map(|(old, new)| Patch::between(old, new)).unwrap_or_default();
            let note = match moved.get(key.as_path()) {
                Some((direction, other_end)) => format!("moved {direction} {}", other_end.display()),
                None => before.note_on_becoming(&after),
            };
            let path = key.to_string_lossy().into_owned();
            let file = ChangedFile { path, added: patch.added, removed: patch.removed, note };
            diffs.push(FileDiff { real_path: self.root.join(key), file, patch });
        }
        Ok((diffs, listed.len()))
    }
}

impl Version {
    /// Empty for an absent file, and `None` for what has no lines.
    pub fn text(&self) -> Option<&[u8]> {
        match self {
            Self::Absent => Some(b""),
            Self::File { bytes, .. } if !text::is_binary(bytes) => Some(bytes),
            _ => None,
        }
    }

    pub fn note_on_becoming(&self, after: &Self) -> String {
        match (self, after) {
            (Self::NotKept, _) | (_, Self::NotKept) => "not kept, so beyond undo".into(),
            (Self::Absent, Self::File { .. }) => "new".into(),
            (Self::Absent, _) => format!("new {}", after.kind()),
            (_, Self::Absent) => "deleted".into(),
            (Self::File { mode: old, .. }, Self::File { mode: new, .. }) if old != new => {
                format!("mode {old:o} → {new:o}")
            }
            (Self::File { .. }, Self::File { .. }) if self.text().and(after.text()).is_some() => String::new(),
            (Self::File { .. }, Self::File { .. }) => "binary".into(),
            (Self::Folder, Self::Folder) => "mode".into(),
            _ => format!("{} → {}", self.kind(), after.kind()),
        }
    }

    fn kind(&self) -> String {
        match self {
            Self::Link(target) => format!("link to {}", String::from_utf8_lossy(target)),
            Self::Folder => "folder".into(),
            _ => "file".into(),
        }
    }
}
