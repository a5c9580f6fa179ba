//! What the user does to sessions: switch, fork, import, delete, rename, archive, export and look up.

use std::collections::HashMap;
use std::sync::Arc;

use bstr::ByteSlice;
use hypex_workspace::{Workspace, text};

use super::interface::{Found, Lookup, SessionAction, Standing, Switch};
use super::{Chats, search};
use crate::files::blocking;
use crate::session::log::{self, OpenError};
use crate::session::record::Title;
use crate::session::{self, Session, State};
use crate::{Event, ModelChoice, Record, transfer};

const MAX_TITLE_BYTES: usize = 200;

impl Chats {
    pub fn stays_at(&self, switch: &Switch) -> bool {
        let session = &self.current.session;
        match switch {
            Switch::New => session.is_empty() && !self.current.is_running(),
            Switch::Stored { id } => *id == session.id,
            Switch::AfterDeleting { id } => *id != session.id,
            _ => false,
        }
    }

    /// Unless it stays, the current session has to be hidden.
    /// Gives what to say once the next is shown, and fails with a sentence.
    pub async fn switch(&mut self, switch: Switch, workspace: &Workspace) -> Result<Option<Event>, String> {
        let (session, remark) = match switch {
            Switch::New | Switch::Stored { .. } if self.stays_at(&switch) => return Ok(None),
            Switch::New => (self.blank(), None),
            Switch::Waiting => {
                let waiting = self.background.iter().filter(|chat| chat.standing() == Standing::Waiting);
                let Some(chat) = waiting.min_by_key(|chat| chat.session.controls.waiting_card()) else {
                    return Ok(None);
                };
                (chat.session.clone(), None)
            }
            Switch::Stored { id } => {
                let (session, damage) = self.open_to_show(&id).await.map_err(|cause| match cause {
                    OpenError::InUse => format!("Cannot open that chat: {cause}. Leave it there, or fork it."),
                    _ => format!("Cannot open that chat: {cause}."),
                })?;
                (session, damage.map(Event::Problem))
            }
            Switch::Fork { id } => {
                (self.fork(&id).await.map_err(|cause| format!("Cannot fork that chat: {cause}."))?, None)
            }
            Switch::Import { path } => {
                let (session, report) = self.import(path.to_path_lossy().into(), workspace.clone()).await?;
                (session, Some(Event::Page(report)))
            }
            Switch::AfterDeleting { id } => {
                self.delete(&id).await.map_err(|cause| format!("Cannot delete that chat: {cause}."))?;
                return Ok(None);
            }
        };
        self.make_current(session);
        Ok(remark)
    }

    /// Fails with a sentence.
    pub async fn act(&mut self, action: SessionAction) -> Result<(), String> {
        match action {
            SessionAction::SetDraft { text } => self.current.session.set_draft(text.to_string()),
            SessionAction::Export { path, overwrites } => {
                let (records, path) = (self.current.session.read(State::portable), path.to_path_lossy().into_owned());
                self.services.outlet.send(blocking(move || transfer::export(&records, &path, overwrites)).await?);
            }
            SessionAction::SetArchived { id, is_archived } => {
                self.change(&id, if is_archived { Record::Archived } else { Record::Unarchived }).await?
            }
            SessionAction::Rename { id, title } => {
                let text = text::on_one_line(&title.to_str_lossy());
                if text.is_empty() || text.len() > MAX_TITLE_BYTES {
                    return Err(format!("A title has 1 to {MAX_TITLE_BYTES} bytes."));
                }
                self.change(&id, Record::Titled { title: Title { text, is_users: true }, usage: None }).await?
            }
        }
        Ok(())
    }

    pub fn look_up(&self, ticket: u64, lookup: Lookup, workspace: &Workspace) {
        let (services, workspace, current) =
            (self.services.clone(), workspace.clone(), self.current.session.id.clone());
        let unread = self.unread.iter().map(|id| (id.clone(), Standing::Unread));
        let busy = self.background.iter().chain([&self.current]).filter(|chat| chat.is_running());
        let standings: HashMap<_, _> =
            unread.chain(busy.map(|chat| (chat.session.id.clone(), chat.standing()))).collect();
        let changed_here: Vec<_> = self.had.keys().cloned().collect();
        services.catalogue.forget_texts_later();
        tokio::task::spawn_blocking(move || {
            let catalogue = &services.catalogue;
            let mut found = match lookup {
                Lookup::Sessions(query) => {
                    if query.is_quick {
                        catalogue.refresh_only(&changed_here)
                    } else {
                        catalogue.refresh()
                    }
                    search::sessions(&catalogue.entries(), &query, &current)
                }
                Lookup::SessionPreview { id, query } => {
                    let previewed = catalogue.file(&id).and_then(|path| search::preview(&path, &query.to_str_lossy()));
                    previewed.unwrap_or_else(|cause| no_preview(format!("Cannot read it: {cause}.")))
                }
                Lookup::Transcripts => Found::Sessions { entries: transfer::claude::list(&workspace), total: None },
                Lookup::TranscriptPreview { id } => transfer::read(id.as_ref())
                    .map_or_else(no_preview, |imported| search::excerpt(&State::of(imported.records).history, None)),
            };
            if let Found::Sessions { entries, .. } = &mut found {
                entries
                    .iter_mut()
                    .for_each(|entry| entry.standing = standings.get(&entry.id).copied().unwrap_or_default());
            }
            services.outlet.send(Event::Found { ticket, found });
        });
    }

    async fn change(&mut self, id: &str, record: Record) -> Result<(), String> {
        let session = self.open(id).await.map_err(|cause| format!("Cannot change that chat: {cause}."))?;
        session.record_in_passing(record);
        Ok(())
    }

    fn blank(&self) -> Arc<Session> {
        Arc::new(Session::new(&self.services.catalogue.folder, self.services.outlet.clone()))
    }

    async fn create(&self, records: Vec<Record>) -> std::io::Result<Arc<Session>> {
        let (folder, outlet) = (self.services.catalogue.folder.clone(), self.services.outlet.clone());
        blocking(move || Session::create(&folder, records, outlet)).await.map(Arc::new)
    }

    /// Only reads the original, which may be running or open in another Neovim.
    async fn fork(&self, id: &str) -> Result<Arc<Session>, OpenError> {
        let with_title = |state: &State| {
            let text = format!("{} (fork)", state.label().name().trim_end_matches(" (fork)"));
            let mut records = state.portable();
            records.push(Record::Titled { title: Title { text, is_users: false }, usage: None });
            records.extend(
                state.conversation.turn_is_open.then_some(Record::TurnEnd { outcome: crate::Outcome::Stopped }),
            );
            records
        };
        let records = match self.in_memory(id) {
            Some(session) => session.read(with_title),
            None => {
                let path = self.services.catalogue.file(id)?;
                blocking(move || log::read(&path).map(|replay| with_title(&State::of(replay.records)))).await?
            }
        };
        Ok(self.create(records).await?)
    }

    async fn import(&self, path: std::path::PathBuf, workspace: Workspace) -> Result<(Arc<Session>, String), String> {
        let status = self.current.session.controls.status();
        let in_use = status.provider.zip(status.model).map(|(provider, model)| ModelChoice { provider, model });
        let (records, report) = blocking(move || transfer::import(&path, &workspace, in_use)).await?;
        let created = self.create(records).await;
        Ok((created.map_err(|error| format!("Nothing was imported: the new chat cannot be saved: {error}."))?, report))
    }

    async fn delete(&mut self, id: &str) -> Result<(), OpenError> {
        if let Some(chat) = self.all_mut().find(|chat| chat.session.id == id) {
            chat.stop_turn().await;
        }
        match self.in_memory(id) {
            Some(session) => session.delete()?,
            None => session::delete(&self.services.catalogue.file(id)?)?,
        }
        if self.current.session.id == id {
            self.make_current(self.blank());
        }
        self.take_from_background(id);
        self.unread.remove(id);
        self.had.insert(id.into(), Default::default());
        self.services.checkpoints.release(id);
        Ok(())
    }
}

fn no_preview(text: String) -> Found {
    Found::Preview { records: vec![Record::Notice { text }], matched: None }
}
