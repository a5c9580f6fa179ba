//! What all sessions share.

use std::path::PathBuf;
use std::sync::Arc;

use hypex_checkpoint::Store;
use hypex_workspace::index::Index;
use hypex_workspace::{Workspace, text};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::FrontEnd;
use crate::account::Account;
use crate::chats::Catalogue;
use crate::checkpoints::Checkpoints;
use crate::controls::Outlet;
use crate::desk::Completion;
use crate::gate::grants::Grants;
use crate::guidance::{Catalog, Fault};
use crate::mcp::Mcp;
use crate::restore::Review;
use crate::studio::Studio;
use crate::{Editor, Event, GuidanceFault, UserFolders};

const MAX_FAULT_LINES: usize = 5;

/// What lasts as long as the process.
pub struct Services {
    pub editor: Arc<dyn Editor>,
    pub outlet: Outlet,
    pub catalogue: Arc<Catalogue>,
    pub grants: Grants,
    pub mcp: Mcp,
    pub front_end: FrontEnd,
    pub account: Arc<Account>,
    pub studio: Arc<Studio>,
    pub checkpoints: Checkpoints,
    /// Always of the current session.
    pub review: Mutex<Option<Review>>,
    pub index: Arc<Index>,
    pub completion: Arc<Completion>,
    reported_faults: std::sync::Mutex<Vec<GuidanceFault>>,
    pub folders: UserFolders,
    /// This workspace's folder among the user's data.
    pub data: PathBuf,
    pub is_closing: CancellationToken,
}

impl Services {
    pub(super) fn new(
        workspace: &Workspace,
        folders: UserFolders,
        editor: Arc<dyn Editor>,
        front_end: FrontEnd,
        outlet: Outlet,
    ) -> Self {
        let data = folders.data_of(workspace);
        let store = Store::new(data.join("checkpoints"), workspace.root().into(), folders.data.clone());
        let account = Arc::new(Account::new(&folders, outlet.clone()));
        Self {
            editor,
            studio: Arc::new(Studio::new(workspace.clone(), &folders, account.clone(), outlet.clone())),
            account,
            mcp: Mcp::new(outlet.clone()),
            front_end,
            outlet,
            catalogue: Arc::new(Catalogue::new(data.join("sessions"))),
            grants: Grants::in_folder(&data),
            checkpoints: Checkpoints::new(store, &data.join("sessions")),
            review: Mutex::default(),
            index: Arc::new(Index::new(workspace.root().into())),
            completion: Arc::default(),
            reported_faults: Default::default(),
            folders,
            data,
            is_closing: CancellationToken::new(),
        }
    }

    /// Each fault is a diagnostic for as long as it lasts, and a line in the chat when it is new.
    pub fn report_faults(&self, catalog: &Catalog, workspace: &Workspace) {
        let describe = |(path, fault): &(PathBuf, Fault)| GuidanceFault {
            path: path.display().to_string(),
            line: fault.line,
            message: fault.message.clone(),
        };
        let faults: Vec<_> = catalog.faults.iter().map(describe).collect();
        let before = std::mem::replace(
            &mut *self.reported_faults.lock().expect("nothing panics while holding the faults"),
            faults.clone(),
        );
        let new: Vec<_> = faults.iter().filter(|fault| !before.contains(fault)).collect();
        for GuidanceFault { path, line, message } in new.iter().take(MAX_FAULT_LINES) {
            self.outlet.problem(format!("{}:{line} is not loaded. {message}", workspace.show(path.as_ref())));
        }
        if let Some(more) = new.len().checked_sub(MAX_FAULT_LINES).filter(|&more| more > 0) {
            self.outlet.problem(format!(
                "{} not loaded. :HypexPrompt lists them.",
                text::counted(more, "more file is", "more files are")
            ));
        }
        if faults != before {
            self.outlet.send(Event::Faults(faults));
        }
    }
}
