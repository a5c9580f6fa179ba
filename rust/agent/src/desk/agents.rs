//! The external agent that a session uses in place of a model: starting it, and listing what it offers.

use super::Desk;
use super::interface::{ListItem, Listing};
use crate::acp::{Configuration, DEFAULT_MODEL, Link, Program};
use crate::files::blocking;
use crate::model::{self, ModelChoice};
use crate::{Event, FrontEnd, RunMode};

impl Desk {
    /// `None` where that choice, or without one the settings, name a model.
    pub(super) fn agent_in(&self, choice: Option<ModelChoice>) -> Option<ModelChoice> {
        let settings = &self.setup.settings;
        let choice = choice.or_else(|| {
            let name = model::default_provider(settings)?;
            let model = settings.providers[name].model.as_deref().unwrap_or(DEFAULT_MODEL);
            Some(ModelChoice { provider: name.into(), model: model.into() })
        })?;
        settings.providers.get(&choice.provider)?.is_agent().then_some(choice)
    }

    pub async fn connect_agent<'a>(&self, link: &'a mut Option<Link>, name: &str) -> Result<&'a mut Link, String> {
        let plans = *self.session.controls.mode.borrow() == RunMode::Plan;
        let program = Program::of(name, &self.setup.settings.providers[name], plans);
        let known = self.session.read(|state| state.agent.clone());
        self.session.agent.connect(link, program, self.setup.workspace.root(), known, self.ask_for_trust(name)).await
    }

    async fn ask_for_trust(&self, name: &str) -> Result<(), String> {
        let Some(Configuration { files, grant }) = self.untrusted_configuration(name).await? else { return Ok(()) };
        self.send(Event::TrustQuestion { grant, text: files.join("\n") });
        Err(format!(
            "{name} was not started: it would load this repository's {}. Trust that, and send again.",
            files[0]
        ))
    }

    /// Running the agent from a terminal is the user's own say-so, as with the agent's own program.
    async fn untrusted_configuration(&self, name: &str) -> Result<Option<Configuration>, String> {
        if !matches!(self.services.front_end, FrontEnd::Editor) {
            return Ok(None);
        }
        let (name, root, granted) =
            (name.to_owned(), self.setup.workspace.root().to_owned(), self.services.grants.list()?);
        Ok(blocking(move || Configuration::of(&name, &root)).await.filter(|found| !granted.contains(&found.grant)))
    }

    pub fn show_agent_mode(&self) {
        let mode = Some(self.session.agent.offers().mode.current).filter(|mode| !mode.is_empty());
        self.session.controls.update_status(|status| status.agent_mode = mode);
    }

    /// Ahead of the first message, so that its commands complete. A turn that has it starts it by itself.
    pub(super) async fn start_agent(&self, name: &str) {
        let Ok(mut link) = self.session.agent.link.try_lock() else { return };
        // The question waits for a message: nobody has asked for anything yet.
        if let Ok(Some(_)) = self.untrusted_configuration(name).await {
            return;
        }
        match self.connect_agent(&mut link, name).await {
            Ok(_) => self.show_agent_mode(),
            Err(problem) => self.session.controls.events.problem(problem),
        }
    }

    pub(super) fn list_agent_models(&self, current: ModelChoice) {
        let (offers, name) = (self.session.agent.offers(), &current.provider);
        let modes: Vec<_> = offers.mode.choices.iter().map(|(mode, _)| mode.as_str()).collect();
        let preview = format!("Modes of {name}: {}\n\nPlan mode uses its plan mode.", modes.join(", "));
        let own = (DEFAULT_MODEL.to_owned(), format!("as {name} is set up"));
        let others = offers.model.choices.into_iter().filter(|(model, _)| model != DEFAULT_MODEL);
        let item = |(model, detail): (String, String)| ListItem {
            is_active: Some(model == current.model),
            value: Some(format!("{name} {model}")),
            name: model,
            detail,
            preview: preview.clone(),
            path: None,
        };
        let mut items: Vec<_> = [own].into_iter().chain(others).map(item).collect();
        items.insert(
            1,
            ListItem { name: "Another provider…".into(), value: Some("providers".into()), ..ListItem::default() },
        );
        self.send(Event::Listing(Listing { kind: "models", title: format!("Models of {name}"), items }));
    }

    /// Whether it can be used, a few words on that, and a preview.
    pub(super) fn describe_agent(&self, name: &str) -> (bool, String, String) {
        let program = Program::of(name, &self.setup.settings.providers[name], false);
        match program.is_installed() {
            true => (true, "agent, installed".into(), "It uses its own account, tools and permission settings.".into()),
            false => (false, "agent, not installed".into(), program.how_to_install()),
        }
    }
}
