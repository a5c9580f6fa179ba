//! Which model a session uses: finding it, and showing it.

use std::sync::Arc;

use hypex_provider::Effort;

use super::Desk;
use crate::model::{self, Model, ModelChoice, keys, remembered};
use crate::{FrontEnd, Record};

/// Who answers a chat's messages.
pub enum Respondent {
    Model(Arc<Model>),
    Agent(ModelChoice),
}

impl Desk {
    /// For a turn. Once a chat has begun, a choice made in another must not move it.
    pub async fn settle_respondent(&self) -> Result<Respondent, String> {
        let choice = self.model_choice();
        let respondent = match self.agent_in(choice.clone()) {
            Some(agent) => Respondent::Agent(agent),
            None => Respondent::Model(self.setup.models.get(&self.setup.settings, choice.clone()).await?),
        };
        if let Some(choice) = choice.filter(|_| self.session.read(|state| state.model.is_none())) {
            self.session.record(Record::ModelChosen(choice));
        }
        if let Respondent::Model(model) = &respondent {
            self.introduce(model);
        }
        Ok(respondent)
    }

    /// Connects if need be, and shows the model in the status.
    pub async fn model(&self) -> Result<Arc<Model>, String> {
        self.setup.models.get(&self.setup.settings, self.model_choice()).await.inspect(|model| self.introduce(model))
    }

    /// Shows it now, and again once its provider has described it.
    fn introduce(&self, model: &Arc<Model>) {
        self.show_model(model);
        let (desk, model) = (self.clone(), model.clone());
        tokio::spawn(async move {
            if model.describe().await {
                desk.show_model(&model);
            }
        });
    }

    /// Connecting now keeps it out of the first message's way. Whatever may prompt for a passphrase waits for use.
    pub fn publish_model(&self) {
        let (settings, choice) = (&self.setup.settings, self.model_choice());
        let name = choice.as_ref().map(|choice| choice.provider.as_str()).or(model::default_provider(settings));
        let provider = name.and_then(|name| settings.providers.get(name));
        let effort = self.effort();
        self.session.controls.update_status(|status| {
            status.provider = name.map(str::to_owned);
            status.model = choice
                .as_ref()
                .map(|choice| choice.model.clone())
                .or(provider.and_then(|provider| provider.model.clone()));
            (status.effort, status.context_window) = (effort, None);
        });
        // In a terminal the message comes at once, and `hypex undo` needs no model.
        let has_time = matches!(self.services.front_end, FrontEnd::Editor);
        if let Some(ModelChoice { provider, model }) = self.agent_in(choice.clone()) {
            self.session.controls.update_status(|status| status.model = Some(model));
            let desk = self.clone();
            if has_time {
                tokio::spawn(async move { desk.start_agent(&provider).await });
            }
            return;
        }
        self.session.agent.release();
        self.show_agent_mode();
        if has_time && name.zip(provider).is_none_or(|(name, provider)| !keys::may_prompt(name, provider)) {
            let desk = self.clone();
            tokio::spawn(async move {
                let Err(problem) = desk.model().await else { return };
                let has_none = problem == model::NO_MODEL;
                desk.session.controls.events.problem(problem);
                if has_none {
                    desk.list_providers("welcome").await;
                }
            });
        }
    }

    /// A choice that has since been changed is not shown.
    pub fn show_model(&self, model: &Model) {
        let is_current =
            self.model_choice().is_none_or(|choice| (&choice.provider, &choice.model) == (&model.provider, &model.id));
        let context_window = model.facts().context_window;
        self.session.controls.update_status(|status| {
            if is_current {
                (status.provider, status.model, status.context_window) =
                    (Some(model.provider.clone()), Some(model.id.clone()), context_window);
            }
        });
    }

    pub fn effort(&self) -> Option<Effort> {
        self.session.read(|state| state.effort).unwrap_or(self.setup.settings.reasoning_effort)
    }

    pub(super) fn model_choice(&self) -> Option<ModelChoice> {
        if self.services.front_end.names_model() {
            return None;
        }
        let (chosen, has_begun) = self.session.read(|state| (state.model.clone(), !state.history.is_empty()));
        chosen.or_else(|| (!has_begun).then(|| remembered::read(&self.services.folders, &self.setup.settings))?)
    }
}
