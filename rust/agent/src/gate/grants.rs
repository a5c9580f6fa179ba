//! "Always allow" answers, kept per workspace in the user's data folder.

use std::error::Error;
use std::fmt;
use std::fs::OpenOptions;
use std::path::{Path, PathBuf};

use hypex_workspace::file::{self, StagedFile};
use serde::{Deserialize, Serialize};

use crate::user_folders::open_private;

const FORMAT: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    Tool {
        name: String,
    },
    Command {
        command: String,
    },
    Prefix {
        words: Vec<String>,
    },
    Search {
        host: String,
    },
    Host {
        host: String,
    },
    /// A repository's servers, for as long as the file has this content.
    McpFile {
        name: String,
        digest: String,
    },
    /// What a repository has for an external agent, for as long as it has this content.
    AgentFiles {
        agent: String,
        digest: String,
    },
}

impl Grant {
    /// Trust in a file's content ends that in its earlier content.
    fn replaces(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::McpFile { name, .. }, Self::McpFile { name: other, .. })
            | (Self::AgentFiles { agent: name, .. }, Self::AgentFiles { agent: other, .. }) => name == other,
            _ => self == other,
        }
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tool { name } => write!(formatter, "every {name} call"),
            Self::Command { command } => write!(formatter, "exactly: {}", command.replace('\n', " ↵ ")),
            Self::Prefix { words } => write!(formatter, "with any plain arguments: {}", words.join(" ")),
            Self::Search { host } => write!(formatter, "every search at {host}"),
            Self::Host { host } => write!(formatter, "every page of {host}"),
            Self::McpFile { name, .. } => write!(formatter, "the MCP servers of {name}, until it changes"),
            Self::AgentFiles { agent, .. } => {
                write!(formatter, "the repository's files for {agent}, until they change")
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    grants: Vec<Grant>,
}

pub struct Grants {
    path: PathBuf,
}

impl Grants {
    pub fn in_folder(folder: &Path) -> Self {
        Self { path: folder.join("grants.json") }
    }

    pub fn list(&self) -> Result<Vec<Grant>, String> {
        self.read().map_err(|cause| format!("Cannot read {}: {cause}. Repair or delete it.", self.path.display()))
    }

    pub fn add(&self, grant: &Grant) -> Result<(), String> {
        self.set(grant, true)
    }

    pub fn revoke(&self, grant: &Grant) -> Result<(), String> {
        self.set(grant, false)
    }

    fn set(&self, grant: &Grant, granted: bool) -> Result<(), String> {
        self.rewrite(grant, granted).map_err(|cause| format!("Cannot update {}: {cause}.", self.path.display()))
    }

    fn read(&self) -> Result<Vec<Grant>, Box<dyn Error>> {
        let Some(bytes) = file::read(&self.path)?.filter(|bytes| !bytes.is_empty()) else { return Ok(Vec::new()) };
        match serde_json::from_slice(&bytes)? {
            Stored { format: FORMAT, grants } => Ok(grants),
            Stored { format, .. } => Err(format!("a newer Hypex wrote it (format {format})").into()),
        }
    }

    fn rewrite(&self, grant: &Grant, granted: bool) -> Result<(), Box<dyn Error>> {
        let open = |path: &Path| open_private(path, OpenOptions::new().append(true).create(true));
        let lock = open(&self.path.with_extension("lock"))?;
        lock.lock()?;
        // The replacement inherits this file's private mode.
        open(&self.path)?;
        let mut grants = self.read()?;
        grants.retain(|other| !grant.replaces(other));
        grants.extend(granted.then(|| grant.clone()));
        Ok(StagedFile::new(&self.path, &serde_json::to_vec_pretty(&Stored { format: FORMAT, grants })?)?
            .synced()?
            .commit()?)
    }
}
