//! The agent: commands in, events out. It reaches the editor only through [`Editor`].

mod account;
mod agent;
mod chats;
mod checkpoints;
mod controls;
mod desk;
mod editor;
mod files;
mod gate;
mod guidance;
mod images;
mod interface;
mod model;
mod open_files;
mod prompt;
mod restore;
mod session;
mod settings;
mod shell;
mod studio;
mod tools;
mod transfer;
mod turn;
mod user_folders;

pub use account::AccountAction;
pub use agent::{Launch, run};
pub use chats::interface::*;
pub use desk::interface::*;
pub use editor::{
    Buffer, BufferText, BufferUpdate, Diagnostic, Editor, EditorError, Save, Symbol, UserActivity, Which,
};
pub use files::FileChange;
pub use gate::grants::Grant;
pub use interface::*;
pub use model::{ModelChoice, describe_model};
pub use restore::interface::*;
pub use session::record::{Counts, Outcome, Record, RestoredFile, ToolResult, ToolStatus};
pub use settings::RunMode;
pub use studio::interface::*;
pub use tools::subject_of;
pub use user_folders::UserFolders;
