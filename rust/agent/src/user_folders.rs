//! Where the user's settings and data live. Nothing here is ever inside a repository's control.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use hypex_workspace::{Workspace, real_path};

#[derive(Clone, Debug)]
pub struct UserFolders {
    pub config: PathBuf,
    pub data: PathBuf,
}

impl UserFolders {
    pub fn from_environment() -> io::Result<Self> {
        let base = etcetera::choose_base_strategy().map_err(io::Error::other)?;
        Ok(Self {
            config: real_path(&base.config_dir().join("hypex"))?,
            data: real_path(&base.data_dir().join("hypex"))?,
        })
    }

    pub fn settings_file(&self) -> PathBuf {
        self.config.join("settings.json")
    }

    pub fn data_of(&self, workspace: &Workspace) -> PathBuf {
        self.data.join("workspaces").join(workspace.key())
    }

    pub fn contain(&self, real: &Path) -> bool {
        real.starts_with(&self.config) || real.starts_with(&self.data)
    }
}

/// Opens a file that only its owner can read, making its folders as needed.
pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<std::fs::File> {
    path.parent().map_or(Ok(()), create_private_folder)?;
    options.mode(0o600).open(path)
}

pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// The files in `folder` with that extension, most recently written first.
pub(crate) fn newest_first(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut paths: Vec<_> = paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    paths.sort_by_cached_key(|path| (path.metadata().and_then(|file| file.modified()).ok(), path.clone()));
    paths.reverse();
    paths
}
