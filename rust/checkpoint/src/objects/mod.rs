//! Git objects in one `objects` folder: ours to read and write, or a repository's to read.

mod bulk;

use std::cell::RefCell;
use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

pub use bulk::Bulk;
use gix_hash::{ObjectId, oid};
use gix_object::Kind;
use gix_pack::Bundle;
use gix_pack::data::decode::header::ResolvedBase;
use gix_zlib::stream::deflate::{Compress, FlushCompress};
use gix_zlib::{Compression, Inflate};

use crate::error::{Error, Result, damaged};

pub const SHA1: gix_hash::Kind = gix_hash::Kind::Sha1;
/// Git's own prefix for what is still being written.
pub const TEMPORARY: &str = "tmp_";

thread_local! {
    static INFLATE: RefCell<Inflate> = RefCell::default();
    static COMPRESS: RefCell<Compress> = RefCell::new(Compress::new(Compression::BEST_SPEED));
}

pub struct Objects {
    pub loose: gix_odb::loose::Store,
    pub packs: Vec<Bundle>,
}

impl Objects {
    pub fn open(folder: &Path) -> Self {
        let indexes = files_in(&folder.join("pack")).filter(|path| path.extension().is_some_and(|end| end == "idx"));
        let packs = indexes.filter_map(|index| Bundle::at(index, SHA1).ok()).collect();
        Self { loose: gix_odb::loose::Store::at(folder, SHA1), packs }
    }

    pub fn folder(&self) -> &Path {
        self.loose.path()
    }

    /// A power cut can leave a loose object empty. That one has to be written again.
    pub fn contains(&self, id: &oid) -> bool {
        self.packs.iter().any(|pack| pack.index.lookup(id).is_some())
            || self.loose.object_path(id).metadata().is_ok_and(|file| file.len() > 0)
    }

    /// Checked against the id, so that damage never reaches the user's files.
    pub fn read(&self, id: &oid) -> Result<(Kind, Vec<u8>)> {
        let mut buffer = Vec::new();
        let found = match self.packs.iter().find(|pack| pack.index.lookup(id).is_some()) {
            Some(pack) => INFLATE
                .with_borrow_mut(|inflate| pack.find(id, &mut buffer, inflate, &mut gix_pack::cache::Never))
                .map(|found| found.map(|(object, _)| object)),
            None => self.loose.try_find(id, &mut buffer),
        };
        let object = found.map_err(damaged)?.ok_or(Error::Missing)?;
        if hash(object.kind, object.data)? != id {
            return Err(damaged(format!("object {id} has changed")));
        }
        Ok((object.kind, object.data.to_vec()))
    }

    pub fn bytes(&self, id: &oid) -> Result<Vec<u8>> {
        Ok(self.read(id)?.1)
    }

    /// An object's size, and the position of its pack unless it is loose.
    pub fn locate(&self, id: &oid) -> Option<(u64, Option<usize>)> {
        let in_pack = |(position, bundle): (usize, &Bundle)| {
            let entry_of =
                |id: &oid| bundle.pack.entry(bundle.index.pack_offset_at_index(bundle.index.lookup(id)?)).ok();
            let entry = entry_of(id)?;
            let base_of = |id: &oid| Ok(entry_of(id).map(ResolvedBase::InPack));
            let header = INFLATE.with_borrow_mut(|inflate| bundle.pack.decode_header(entry, inflate, &base_of)).ok()?;
            Some((header.object_size, Some(position)))
        };
        self.packs.iter().enumerate().find_map(in_pack).or_else(|| Some((self.loose_size(id)?, None)))
    }

    /// gix would map the file, which costs more than everything else about borrowing it.
    fn loose_size(&self, id: &oid) -> Option<u64> {
        let (mut compressed, mut header) = ([0; 1024], [0; 32]);
        let length = fs::File::open(self.loose.object_path(id)).ok()?.read(&mut compressed).ok()?;
        let (_, _, inflated) = INFLATE.with_borrow_mut(|inflate| {
            inflate.reset();
            inflate.once(&compressed[..length], &mut header).ok()
        })?;
        Some(gix_object::decode::loose_header(&header[..inflated]).ok()?.1)
    }

    fn write_loose(&self, id: &oid, kind: Kind, data: &[u8]) -> Result<()> {
        let header = gix_object::encode::loose_header(kind, data.len() as u64);
        let mut file = tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(self.folder())?;
        file.write_all(&compress(&[&header[..], data].concat())?)?;
        let path = self.loose.object_path(id);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        file.persist(path).map_err(|failed| failed.error)?;
        Ok(())
    }
}

/// Where new objects go: one by one, or by the thousand.
pub trait Sink {
    fn put(&self, kind: Kind, data: &[u8]) -> Result<ObjectId>;
}

impl Sink for Objects {
    fn put(&self, kind: Kind, data: &[u8]) -> Result<ObjectId> {
        let id = hash(kind, data)?;
        if !self.contains(&id) {
            self.write_loose(&id, kind, data)?;
        }
        Ok(id)
    }
}

pub fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn hash(kind: Kind, data: &[u8]) -> Result<ObjectId> {
    gix_object::compute_hash(SHA1, kind, data).map_err(damaged)
}

fn compress(data: &[u8]) -> Result<Vec<u8>> {
    // The fastest level spends at most nine bits on a byte.
    let mut output = vec![0; data.len() + data.len() / 7 + 128];
    COMPRESS.with_borrow_mut(|compressor| {
        compressor.reset();
        match compressor.compress(data, &mut output, FlushCompress::Finish).map_err(damaged)? {
            gix_zlib::Status::StreamEnd => output.truncate(compressor.total_out() as usize),
            _ => return Err(damaged("compression did not finish")),
        }
        Ok(output)
    })
}
