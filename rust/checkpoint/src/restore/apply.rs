//! Carries a plan out on disk. Each file changes in one rename, and only if it is still as it was planned.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hypex_workspace::file::{self, StagedFile};
use hypex_workspace::real_path;

use super::{Plan, PlannedFile, Verdict, Version, moves};
use crate::effect::Effect;
use crate::error::{Error, Result};
use crate::node::{Facts, Node, blob_of, is_folder, is_skipped};
use crate::objects::files_in;
use crate::store::{Locked, Store};

/// A write sets both of a file's times, and a new link only one.
const SAME_MOMENT_NS: i64 = 100_000_000;
const OVERTAKEN: &str = "it changed at that very moment";

impl Store {
    /// A file that cannot be changed gets the verdict `Failed`, and the others go on.
    pub fn apply(&self, plan: &mut Plan) -> Result<()> {
        let locked = self.lock(&|| false)?;
        let is_due = |file: &&mut PlannedFile| file.now.disk != file.then.disk && !file.needs_editor();
        let mut files: Vec<_> = plan.files.iter_mut().filter(is_due).collect();
        let relinked = relinked(&files);
        let mut pass = |deepest_first: bool, work: &dyn Fn(&PlannedFile) -> Result<()>| {
            let count = files.len();
            for position in 0..count {
                let file = &mut files[if deepest_first { count - 1 - position } else { position }];
                if !matches!(file.verdict, Verdict::Failed(_))
                    && let Err(error) = work(file)
                {
                    file.verdict = Verdict::Failed(error.to_string());
                }
            }
        };
        pass(false, &|file| match file.now.disk {
            Some(Node::Folder { mode }) => set_mode(&file.path, mode | 0o700),
            _ => Ok(()),
        });
        pass(false, &|file| remove_file(&locked, file));
        pass(false, &move_here);
        pass(true, &remove_folder);
        pass(false, &|file| create(&locked, file, relinked.contains(&file.path)));
        pass(true, &|file| match file.then.disk {
            Some(Node::Folder { mode }) => set_mode(&file.path, mode),
            _ => Ok(()),
        });
        Ok(())
    }

    /// Removes the half-written files that a crash in the middle of this effect may have left.
    pub fn clean_up_after(&self, effect: &Effect) -> Result<()> {
        let paths: Vec<_> =
            effect.changes(&self.lock(&|| false)?.objects)?.keys().map(|key| self.root.join(key)).collect();
        sweep_staged(paths.iter().map(AsRef::as_ref));
        Ok(())
    }
}

pub fn sweep_staged<'a>(paths: impl Iterator<Item = &'a Path>) {
    let folders: BTreeSet<_> = paths.filter_map(Path::parent).collect();
    let is_staged = |path: &PathBuf| path.file_name().is_some_and(|name| file::is_staging_name(name.as_bytes()));
    folders.into_iter().flat_map(files_in).filter(is_staged).for_each(|leftover| _ = fs::remove_file(leftover));
}

/// Paths that got their content by becoming a hard link. Writing through one would change the file's other names too.
fn relinked(files: &[&mut PlannedFile]) -> HashSet<PathBuf> {
    let mut by_inode = HashMap::<_, Vec<&PlannedFile>>::new();
    for file in files.iter().filter(|file| file.then.disk.is_some()) {
        if let Some(now) = file.path.symlink_metadata().ok().filter(|now| now.is_file() && now.nlink() > 1) {
            by_inode.entry((now.dev(), now.ino())).or_default().push(file);
        }
    }
    by_inode.retain(|_, names| {
        names.iter().any(|name| name.then.disk != names[0].then.disk)
            || Facts::of(&names[0].path)
                .is_some_and(|now| now.changed_ns > now.modified_ns.saturating_add(SAME_MOMENT_NS))
    });
    by_inode.into_values().flatten().map(|file| file.path.clone()).collect()
}

/// Unless a rename can replace it.
fn remove_file(locked: &Locked<'_>, file: &PlannedFile) -> Result<()> {
    if blob_of(file.now.disk).is_some() && blob_of(file.then.disk).is_none() {
        check_unchanged(locked, file)?;
        fs::remove_file(&file.path)?;
    }
    Ok(())
}

fn move_here(file: &PlannedFile) -> Result<()> {
    let (Verdict::Moved { other_end }, Some(Node::Skipped { stamp })) = (&file.verdict, file.then.disk) else {
        return Ok(());
    };
    if !moves::is_at(other_end, stamp) || file.path.symlink_metadata().is_ok() {
        return Err(refusal(OVERTAKEN));
    }
    fs::create_dir_all(folder_of(file)?)?;
    Ok(fs::rename(other_end, &file.path)?)
}

fn remove_folder(file: &PlannedFile) -> Result<()> {
    match file.now.disk {
        Some(Node::Folder { mode }) if !is_folder(file.then.disk) => {
            Ok(fs::remove_dir(&file.path).inspect_err(|_| _ = set_mode(&file.path, mode))?)
        }
        _ => Ok(()),
    }
}

fn folder_of(file: &PlannedFile) -> Result<&Path> {
    let folder = file.path.parent().unwrap_or(&file.path);
    if real_path(folder)? == folder { Ok(folder) } else { Err(refusal("a folder on its way has become a link")) }
}

fn create(locked: &Locked<'_>, file: &PlannedFile, is_relinked: bool) -> Result<()> {
    if file.then.disk.is_none() || is_skipped(file.then.disk) {
        return Ok(());
    }
    let folder = folder_of(file)?;
    match locked.version(file.then.disk)? {
        Version::File { mode, .. } if matches!(file.now.disk, Some(Node::File { id, .. }) if blob_of(file.then.disk) == Some(id)) =>
        {
            check_unchanged(locked, file)?;
            set_mode(&file.path, mode)
        }
        Version::File { bytes, mode } => {
            let mut staged = StagedFile::new(&file.path, &bytes)?.with_mode(mode)?;
            staged.in_place &= !is_relinked;
            check_unchanged(locked, file)?;
            Ok(staged.commit()?)
        }
        Version::Link(target) => {
            fs::create_dir_all(folder)?;
            let link =
                file::staging().make_in(folder, |path| std::os::unix::fs::symlink(OsStr::from_bytes(&target), path))?;
            check_unchanged(locked, file)?;
            Ok(link.persist(&file.path).map_err(|failed| failed.error)?)
        }
        _ if file.path.is_symlink() => Err(refusal("it has become a link")),
        _ => Ok(fs::create_dir_all(&file.path)?),
    }
}

fn check_unchanged(locked: &Locked<'_>, file: &PlannedFile) -> Result<()> {
    let is_gone_as_planned = blob_of(file.now.disk).is_none() && file.path.symlink_metadata().is_err();
    // Restoring another name of a hard-linked file changes this one's stamp, and perhaps its content.
    if is_gone_as_planned
        || file.is_as_planned()
        || [file.now.disk, file.then.disk].contains(&locked.capture(&file.key)?.0)
    {
        return Ok(());
    }
    Err(refusal(OVERTAKEN))
}

fn set_mode(path: &Path, mode: u32) -> Result<()> {
    Ok(fs::set_permissions(path, Permissions::from_mode(mode))?)
}

fn refusal(cause: &'static str) -> Error {
    io::Error::other(cause).into()
}
