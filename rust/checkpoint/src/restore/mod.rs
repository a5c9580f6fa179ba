//! Replays steps, usually backwards, onto the files as they are now.

mod apply;
mod folders;
pub mod moves;
mod transition;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

pub use apply::sweep_staged;
use gix_object::Kind;
use transition::Mover;

use crate::effect::{Changes, Effect};
use crate::error::{Error, Result};
use crate::node::{Layers, Node, blob_of, is_folder};
use crate::objects::Sink;
use crate::store::{Locked, Store, now};

pub struct Request<'a> {
    /// In the order in which they are to happen.
    pub effects: &'a [Effect],
    pub buffers: &'a Buffers,
    pub on_conflict: OnConflict,
    /// Also takes changes that may be somebody else's.
    pub takes_doubtful: bool,
    /// A real path, to the exclusion of all others.
    pub only: Option<&'a Path>,
}

/// By real path.
pub type Buffers = HashMap<PathBuf, OpenBuffer>;

#[derive(Clone, Default)]
pub struct OpenBuffer {
    pub unsaved: Option<Vec<u8>>,
    /// The unsaved text is not based on what is on disk now.
    pub diverged: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    #[default]
    Leave,
    Mark,
    /// The checkpoint wins where the two clash, and only there.
    Overwrite,
}

/// From the least remarkable to the most.
#[derive(Clone, Debug, PartialEq, PartialOrd)]
pub enum Verdict {
    Unchanged,
    Restored,
    /// It was not kept, only moved. Both ends have this verdict, and name each other.
    Moved {
        other_end: PathBuf,
    },
    Merged,
    Marked,
    Overwritten,
    /// It was too large or ignored, then or now.
    NotKept,
    Conflict,
    Doubtful(String),
    Failed(String),
}

pub struct Plan {
    /// In path order.
    pub files: Vec<PlannedFile>,
}

#[derive(Clone)]
pub struct PlannedFile {
    pub path: PathBuf,
    pub verdict: Verdict,
    key: PathBuf,
    now: Layers,
    then: Layers,
    stamp: Option<u64>,
}

/// What a path holds, for callers that show it or put it in a buffer.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Version {
    #[default]
    Absent,
    File {
        bytes: Vec<u8>,
        mode: u32,
    },
    Link(Vec<u8>),
    Folder,
    NotKept,
}

impl Store {
    /// Changes no file.
    pub fn plan(&self, request: &Request<'_>) -> Result<Plan> {
        self.lock(&|| false)?.plan(request)
    }

    /// A plan that makes the user's view of a file go from one text to another.
    pub fn plan_text(&self, path: &Path, from: &[u8], to: &[u8], buffers: &Buffers) -> Result<Plan> {
        let locked = self.lock(&|| false)?;
        let layers = |bytes| {
            let file = Node::File { id: locked.objects.put(Kind::Blob, bytes)?, mode: crate::node::USUAL_FILE_MODE };
            Ok::<_, Error>(Layers { disk: Some(file), unsaved: None })
        };
        let changes = Changes::from([(self.key_of(path).to_owned(), (layers(from)?, layers(to)?))]);
        let effects = Vec::from_iter(Effect::write(&locked.objects, changes, Vec::new())?);
        locked.plan(&Request {
            effects: &effects,
            buffers,
            on_conflict: OnConflict::Leave,
            takes_doubtful: true,
            only: None,
        })
    }

    /// Makes the plan a step of the thread before any of it happens, so that a crash in it loses nothing.
    pub fn record(&self, thread: &str, label: &str, plan: &Plan) -> Result<Option<Effect>> {
        let locked = self.lock(&|| false)?;
        let changes: Changes = plan.files.iter().map(|file| (file.key.clone(), (file.now, file.then))).collect();
        let mut blobs =
            changes.values().flat_map(|(now, then)| [now.unsaved, then.unsaved, blob_of(now.disk), blob_of(then.disk)]);
        if blobs.any(|id| id.is_some_and(|id| !locked.objects.contains(&id))) {
            return Err(Error::Missing);
        }
        let effect = Effect::write(&locked.objects, changes, Vec::new())?;
        locked.publish(thread, now().as_micros() as u64, label, effect.as_ref(), true)?;
        Ok(effect)
    }

    /// What the user sees of the file now, and would see after the plan.
    pub fn views(&self, file: &PlannedFile) -> Result<[Version; 2]> {
        let locked = self.lock(&|| false)?;
        Ok([locked.version(file.now.view())?, locked.version(file.then.view())?])
    }

    /// What is to be on disk, if that changes.
    pub fn new_on_disk(&self, file: &PlannedFile) -> Result<Option<Version>> {
        (file.now.disk != file.then.disk).then(|| self.lock(&|| false)?.version(file.then.disk)).transpose()
    }
}

impl Locked<'_> {
    fn plan(&self, request: &Request<'_>) -> Result<Plan> {
        let mut files = BTreeMap::new();
        let routes = self.routes(request.effects)?;
        for (key, route) in &routes {
            let path = self.store.root.join(key);
            if request.only.is_some_and(|only| only != path) {
                continue;
            }
            let buffer = request.buffers.get(&path);
            let (disk, stamp) = self.capture(key)?;
            let typed = buffer.filter(|buffer| !buffer.diverged).and_then(|buffer| buffer.unsaved.as_ref());
            let now = Layers { disk, unsaved: typed.map(|text| self.objects.put(Kind::Blob, text)).transpose()? };
            let has_buffer = buffer.is_some_and(|buffer| !buffer.diverged);
            let mut mover = Mover {
                objects: &self.objects,
                on_conflict: request.on_conflict,
                has_buffer,
                verdict: Verdict::Unchanged,
            };
            let mut then = now;
            for &(from, to) in &route.legs {
                then = mover.carry(then, from, to)?;
            }
            let verdict = match (mover.verdict, route.doubt.clone()) {
                (verdict @ (Verdict::Conflict | Verdict::NotKept), _) => verdict,
                _ if then == now => Verdict::Unchanged,
                (_, Some(reason)) if !request.takes_doubtful => Verdict::Doubtful(reason),
                (verdict, _) => verdict,
            };
            let then = if verdict >= Verdict::NotKept { now } else { then };
            files.insert(key.clone(), PlannedFile { path, verdict, key: key.clone(), now, then, stamp });
        }
        let moves = moves::find(&routes);
        moves.iter().for_each(|found| found.plan(&mut files, request.takes_doubtful));
        folders::reconcile(self, &mut files)?;
        let mut has_given_up = false;
        for found in &moves {
            has_given_up |= found.give_up_if_blocked(&mut files);
        }
        if has_given_up {
            folders::reconcile(self, &mut files)?;
        }
        Ok(Plan { files: files.into_values().collect() })
    }

    /// Each path's way through the effects. Legs that join up become one, so that what lay between cannot conflict.
    pub fn routes(&self, effects: &[Effect]) -> Result<BTreeMap<PathBuf, Route>> {
        let mut routes = BTreeMap::<_, Route>::new();
        for effect in effects {
            for (key, (from, to)) in effect.changes(&self.objects)? {
                let doubt = effect.doubt_about(&key).map(str::to_owned);
                let route = routes.entry(key).or_default();
                route.doubt = route.doubt.take().or(doubt);
                match route.legs.last_mut() {
                    Some((_, end)) if *end == from => *end = to,
                    _ => route.legs.push((from, to)),
                }
            }
        }
        routes.retain(|_, route| route.legs.iter().any(|(from, to)| from != to));
        Ok(routes)
    }

    pub fn version(&self, node: Option<Node>) -> Result<Version> {
        Ok(match node {
            None => Version::Absent,
            Some(Node::File { id, mode }) => Version::File { bytes: self.objects.bytes(&id)?, mode },
            Some(Node::Link { id }) => Version::Link(self.objects.bytes(&id)?),
            Some(Node::Folder { .. }) => Version::Folder,
            Some(Node::Skipped { .. }) => Version::NotKept,
        })
    }
}

#[derive(Default)]
pub struct Route {
    pub legs: Vec<(Layers, Layers)>,
    doubt: Option<String>,
}

impl PlannedFile {
    fn leave(&mut self, verdict: Verdict) {
        (self.then, self.verdict) = (self.now, verdict);
    }

    pub fn is_folder(&self) -> bool {
        [self.now.disk, self.then.disk].into_iter().all(|node| node.is_none() || is_folder(node))
            && self.now.disk.or(self.then.disk).is_some()
    }

    /// Whether the path exists before the plan, and after it.
    pub fn existence(&self) -> (bool, bool) {
        (self.now.disk.is_some(), self.then.disk.is_some())
    }

    /// Unsaved text is at stake, so the editor has to make this change. `apply` leaves it out.
    pub fn needs_editor(&self) -> bool {
        self.now != self.then && (self.now.unsaved.is_some() || self.then.unsaved.is_some())
    }

    pub fn stays_unsaved(&self) -> bool {
        self.then.unsaved.is_some()
    }

    /// Nothing has touched the file since it was planned.
    pub fn is_as_planned(&self) -> bool {
        self.stamp == crate::node::Facts::of(&self.path).map(crate::node::Facts::stamp)
    }
}
