//! Everything about the prompt that is done between messages: listings, pins, profiles, models, new files, completion.

mod agents;
mod complete;
pub mod interface;
mod listings;
mod local_commands;
mod model_picker;
mod models;

use std::io::Write;
use std::sync::Arc;

use bstr::ByteSlice;
pub use complete::Completion;
use hypex_workspace::Access;
use interface::Request;
pub use models::Respondent;

use crate::agent::{Services, Setup};
use crate::guidance::{self, profile};
use crate::prompt::pins::Pin;
use crate::prompt::shareable;
use crate::session::Session;
use crate::{Event, Record};

const STEERING_FOLDER: &str = ".hypex/steering";
const MAX_PINS: usize = 20;

#[derive(Clone)]
pub struct Desk {
    pub services: Arc<Services>,
    pub setup: Arc<Setup>,
    pub session: Arc<Session>,
}

impl Desk {
    /// What changes the session is done at once, so that a message right behind it finds it done.
    pub fn handle(self, request: Request) {
        let done = match request {
            Request::ChooseModel { words } => self.clone().choose_model(&words),
            Request::SetKey { provider, key } => self.clone().set_key(provider, key.to_string()),
            Request::SetProfile { name } => self.set_profile(&name),
            Request::Pin { text, directory } => {
                self.pin_file_or_note(text.to_string().trim(), &directory.to_path_lossy())
            }
            Request::PinRange { path, first_line, last_line, file } => {
                shareable(&self.setup.workspace, &path.to_path_lossy()).and_then(|found| {
                    self.pin(Pin::Range { path: found.shown, first_line, last_line, file_then: file.to_string() })
                })
            }
            Request::Unpin { name } => {
                self.record(Record::Unpinned { name });
                Ok(())
            }
            Request::NewRule { name, like } => self.new_rule(&name, like.map(|path| path.to_string())),
            Request::OpenSteering => self.open_steering(),
            Request::Mcp { what } => self.services.mcp.handle(what, &self.setup, &self.services.grants),
            Request::Trust { grant } => {
                self.services.grants.add(&grant).map(|()| self.services.mcp.update(&self.setup, &self.services.grants))
            }
            Request::Recheck => {
                self.services.mcp.update(&self.setup, &self.services.grants);
                self.services.report_faults(&self.setup.library.catalog(), &self.setup.workspace);
                Ok(())
            }
            Request::Complete { token, is_new } => return self.complete(token.to_string(), is_new),
            Request::ListSkills => return self.list_skills(),
            Request::ListProfiles => return self.list_profiles(),
            Request::ListPins => return drop(tokio::spawn(self.list_pins())),
            Request::InspectPrompt { draft } => return drop(tokio::spawn(self.inspect(draft))),
        };
        done.unwrap_or_else(|problem| self.session.controls.events.problem(problem));
    }

    /// Shows the session's profile and pins in the status.
    pub fn publish(&self) {
        let (setting, pins) =
            (self.profile_setting(), self.session.read(|state| state.pins.iter().map(Pin::name).collect()));
        let catalog = self.setup.library.catalog();
        let (id, name) = catalog
            .profile(&setting)
            .map_or((guidance::slug(&setting), "Auto".into()), |found| (found.id.clone(), found.name.clone()));
        self.session.controls.update_status(|status| {
            if status.profile != id || id != profile::AUTO {
                (status.profile, status.profile_name) = (id, name);
            }
            status.pins = pins;
        });
    }

    fn profile_setting(&self) -> String {
        self.session.read(|state| state.profile.clone()).unwrap_or_else(|| self.setup.settings.profile.clone())
    }

    fn record(&self, record: Record) {
        self.session.record(record);
        self.publish();
    }

    fn send(&self, event: Event) {
        self.session.controls.events.send(event);
    }

    fn set_profile(&self, name: &str) -> Result<(), String> {
        self.setup.library.catalog().choose_profile(name, "")?;
        self.record(Record::ProfileChosen { name: guidance::slug(name) });
        Ok(())
    }

    fn pin_file_or_note(&self, text: &str, directory: &std::path::Path) -> Result<(), String> {
        let places = [directory.join(text), self.setup.workspace.root().join(text)];
        match places.iter().find(|path| path.exists()) {
            Some(folder) if folder.is_dir() => Err(format!("{text} is a folder. Pin a file, a range or a note.")),
            Some(file) => self.pin(Pin::File { path: shareable(&self.setup.workspace, file)?.shown }),
            None if !text.contains(' ')
                && text.contains(['/', '.'])
                && !text.ends_with('.')
                && !text.contains("://") =>
            {
                Err(format!("There is no file {text}. For a note, write a few words."))
            }
            None => self.pin(Pin::Note { text: text.into() }),
        }
    }

    fn pin(&self, pin: Pin) -> Result<(), String> {
        if self.session.read(|state| state.pins.len()) >= MAX_PINS {
            return Err(format!("A session holds {MAX_PINS} pins. Remove one with :HypexPin!"));
        }
        self.send(Event::Info(format!("Pinned {}.", pin.name())));
        self.record(Record::Pinned { pin });
        Ok(())
    }

    fn new_rule(&self, name: &str, like: Option<String>) -> Result<(), String> {
        let extension = like
            .as_ref()
            .and_then(|path| std::path::Path::new(path).extension()?.to_str())
            .filter(|text| text.chars().all(char::is_alphanumeric));
        let glob = extension.map_or("**".into(), |extension| format!("**/*.{extension}"));
        let template =
            format!("---\nglob: \"{glob}\"\nalwaysApply: false\npriority: 0\n---\n\n# {}\n\n- \n", name.trim());
        let path = self.create(STEERING_FOLDER, name, &template)?;
        self.send(Event::OpenFile { path, line: Some(template.lines().count()) });
        Ok(())
    }

    fn open_steering(&self) -> Result<(), String> {
        let folder =
            self.setup.workspace.resolve(STEERING_FOLDER, Access::Write).map_err(|error| error.to_string())?.real;
        std::fs::create_dir_all(&folder).map_err(|error| format!("Cannot make {STEERING_FOLDER}: {error}."))?;
        self.send(Event::OpenFile { path: folder.display().to_string(), line: None });
        Ok(())
    }

    /// Never replaces a file. Gives the new one's path.
    fn create(&self, folder: &str, name: &str, content: &str) -> Result<String, String> {
        let slug = Some(guidance::slug(name.trim().trim_end_matches(".md")))
            .filter(|slug| !slug.is_empty())
            .ok_or("A name needs a letter or a digit.")?;
        let file = self
            .setup
            .workspace
            .resolve(format!("{folder}/{slug}.md"), Access::Write)
            .map_err(|error| error.to_string())?;
        if file.real.exists() {
            return Err(format!("{} exists already. Edit it, or choose another name.", file.shown));
        }
        let written = file
            .real
            .parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| std::fs::File::create_new(&file.real)?.write_all(content.as_bytes()));
        written
            .map(|()| file.real.display().to_string())
            .map_err(|error| format!("Cannot write {}: {error}.", file.shown))
    }
}
