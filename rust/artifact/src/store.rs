//! `.hypex/artifacts/<id>/`: a file for each version, never rewritten, and `artifact.json` for the title.
//!
//! A repository can bring such folders along, so no link in them is followed. Failures are sentences.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use hypex_workspace::file::{self, StagedFile};
use hypex_workspace::{Access, Workspace, text};
use serde::{Deserialize, Serialize};

use crate::Kind;

const FORMAT: u32 = 1;
const FOLDER: &str = ".hypex/artifacts";
const ABOUT_FILE: &str = "artifact.json";
pub const MAX_SOURCE_BYTES: usize = 2 << 20;
const MAX_ID_BYTES: usize = 60;
const MAX_TITLE_BYTES: usize = 200;

#[derive(Clone)]
pub struct Store(pub Workspace);

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Artifact {
    pub id: String,
    pub title: String,
    /// Oldest first, and never empty.
    pub versions: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Version {
    pub number: u32,
    pub kind: Kind,
    pub bytes: u64,
    /// Milliseconds since the epoch.
    pub saved_at: u64,
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct About {
    format: u32,
    #[serde(default)]
    title: String,
}

/// Whatever a model calls an artifact becomes one harmless name.
pub fn id_for(name: &str) -> Option<String> {
    let words = name.split(|char: char| !char.is_ascii_alphanumeric() && char != '_').filter(|word| !word.is_empty());
    let id = words.collect::<Vec<_>>().join("-").to_lowercase();
    Some(id[..id.len().min(MAX_ID_BYTES)].trim_end_matches('-').to_owned()).filter(|id| !id.is_empty())
}

impl Store {
    /// The latest first.
    pub fn list(&self) -> Vec<Artifact> {
        let folders = self.0.root().join(FOLDER).read_dir().into_iter().flatten().flatten();
        let mut all: Vec<_> = folders.filter_map(|folder| self.find(folder.file_name().to_str()?).ok()?).collect();
        all.sort_by_key(|artifact| std::cmp::Reverse(artifact.latest().saved_at));
        all
    }

    pub fn get(&self, id: &str) -> Result<Artifact, String> {
        self.find(id)?.ok_or_else(|| format!("There is no artifact {id}."))
    }

    pub fn find(&self, id: &str) -> Result<Option<Artifact>, String> {
        let folder = self.folder(id)?;
        let mut versions: Vec<_> = folder.read_dir().into_iter().flatten().flatten().filter_map(version_of).collect();
        versions.sort_by_key(|version| (version.number, version.kind.name()));
        versions.dedup_by_key(|version| version.number);
        let about = Some(folder.join(ABOUT_FILE)).filter(|path| !path.is_symlink());
        let about = about.and_then(|path| serde_json::from_slice(text::without_bom(&file::read(&path).ok()??)).ok());
        let title = match about {
            Some(About { format, .. }) if format > FORMAT => {
                return Err(format!("A newer Hypex wrote the artifact {id} (format {format}). Update Hypex."));
            }
            Some(About { title, .. }) => tidy_title(&title),
            None => None,
        };
        Ok((!versions.is_empty()).then(|| Artifact {
            id: id.into(),
            title: title.unwrap_or_else(|| id.into()),
            versions,
        }))
    }

    /// An id like that one which no artifact has.
    pub fn free_id(&self, id: &str) -> String {
        let stem = id[..id.len().min(MAX_ID_BYTES - 6)].trim_end_matches('-');
        let mut ids = [id.to_owned()].into_iter().chain((2..).map(|number| format!("{stem}-{number}")));
        ids.find(|id| self.0.root().join(FOLDER).join(id).symlink_metadata().is_err()).expect("the numbers never end")
    }

    /// The files that `write` would make or change.
    pub fn paths(&self, id: &str, number: u32, kind: Kind) -> Result<[PathBuf; 2], String> {
        let folder = self.folder(id)?;
        Ok([folder.join(format!("v{number}.{}", kind.extension())), folder.join(ABOUT_FILE)])
    }

    /// Fails if that version exists. A title replaces the old one.
    pub fn write(&self, id: &str, number: u32, kind: Kind, source: &[u8], title: Option<&str>) -> Result<(), String> {
        check_size(source.len())?;
        let [version, about] = self.paths(id, number, kind)?;
        let cannot = |error: std::io::Error| match error.kind() {
            ErrorKind::AlreadyExists if version.exists() => {
                format!("{id} got a version {number} meanwhile, so nothing was saved.")
            }
            _ => format!("Cannot write {}: {error}.", self.0.show(&version)),
        };
        StagedFile::new(&version, source)
            .and_then(StagedFile::synced)
            .and_then(StagedFile::commit_as_new)
            .map_err(cannot)?;
        let Some(title) = title.and_then(tidy_title) else { return Ok(()) };
        let json = format!("{}\n", serde_json::json!(About { format: FORMAT, title }));
        StagedFile::new(&about, json.as_bytes()).and_then(StagedFile::commit).map_err(cannot)
    }

    /// Adds a version, unless the latest is just that.
    pub fn save(&self, id: &str, kind: Kind, source: &[u8]) -> Result<Artifact, String> {
        let artifact = self.find(id)?;
        let is_same = |latest: &Version| {
            latest.kind == kind
                && latest.source().is_ok_and(|old| text::fingerprint(old.as_bytes()) == text::fingerprint(source))
        };
        if !artifact.as_ref().is_some_and(|artifact| is_same(artifact.latest())) {
            self.write(id, artifact.as_ref().map_or(1, Artifact::next_number), kind, source, None)?;
        }
        self.get(id)
    }

    /// The old version comes back as a new one, so that a rollback can be rolled back.
    pub fn roll_back(&self, id: &str, number: u32) -> Result<Artifact, String> {
        let artifact = self.get(id)?;
        let version = artifact.version(number)?;
        self.save(id, version.kind, &version.read()?)
    }

    fn folder(&self, id: &str) -> Result<PathBuf, String> {
        if id_for(id).is_none_or(|tidy| tidy != id) {
            return Err("An artifact's id has only small letters, digits and dashes.".into());
        }
        self.0
            .resolve(format!("{FOLDER}/{id}"), Access::Write)
            .map(|folder| folder.real)
            .map_err(|error| error.to_string())
    }
}

impl Artifact {
    pub fn latest(&self) -> &Version {
        self.versions.last().expect("an artifact has a version")
    }

    pub fn next_number(&self) -> u32 {
        self.latest().number.saturating_add(1)
    }

    pub fn version(&self, number: u32) -> Result<&Version, String> {
        let found = self.versions.iter().find(|version| version.number == number);
        found.ok_or_else(|| format!("{} has no version {number}.", self.id))
    }
}

impl Version {
    pub fn source(&self) -> Result<String, String> {
        self.read().map(|bytes| text::normalised(&bytes))
    }

    fn read(&self) -> Result<Vec<u8>, String> {
        check_size(self.bytes as usize)?;
        fs::read(&self.path).map_err(|error| format!("Cannot read {}: {error}.", self.path.display()))
    }
}

fn version_of(entry: fs::DirEntry) -> Option<Version> {
    let (name, file) = (entry.file_name(), entry.metadata().ok().filter(fs::Metadata::is_file)?);
    let (number, extension) = name.to_str()?.strip_prefix(['v', 'V'])?.split_once('.')?;
    let saved_at = file.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64;
    Some(Version {
        number: number.parse().ok()?,
        kind: Kind::named(extension)?,
        bytes: file.len(),
        saved_at,
        path: entry.path(),
    })
}

fn tidy_title(title: &str) -> Option<String> {
    Some(text::shorten(&text::on_one_line(title), MAX_TITLE_BYTES)).filter(|title| !title.is_empty())
}

fn check_size(bytes: usize) -> Result<(), String> {
    if bytes <= MAX_SOURCE_BYTES { Ok(()) } else { Err("An artifact has at most 2 MB. Make it smaller.".into()) }
}
