//! The user's files: which may be touched, and how to search, edit, compare and write them exactly.

pub mod diff;
pub mod edit;
pub mod file;
pub mod index;
pub mod merge;
mod paths;
pub mod search;
mod sensitive;
pub mod syntax;
pub mod text;

pub use paths::{Access, PathError, Workspace, WorkspacePath, real_path};
pub use sensitive::shows_private_key;
