//! :HypexModel: choosing a provider, a model, a key and an effort.

use futures_util::future::join_all;
use hypex_provider::{Effort, ModelInfo};

use super::Desk;
use super::interface::{ListItem, Listing};
use crate::model::{ModelChoice, keys, remembered};
use crate::settings::{Provider, presets};
use crate::{Event, Record, acp};

const EFFORTS: [(&str, Option<Effort>); 5] = [
    ("default", None),
    ("none", Some(Effort::None)),
    ("low", Some(Effort::Low)),
    ("medium", Some(Effort::Medium)),
    ("high", Some(Effort::High)),
];

impl Desk {
    /// `words` is empty, `providers`, `key`, `effort [level]`, a provider, a model, or a provider and a model.
    pub(super) fn choose_model(self, words: &str) -> Result<(), String> {
        let (first, rest) = words
            .trim()
            .split_once(char::is_whitespace)
            .map_or((words.trim(), ""), |(first, rest)| (first, rest.trim()));
        let (current, provider) = (self.session.controls.status().provider, first.to_owned());
        let agent = self
            .agent_in(self.model_choice())
            .filter(|agent| rest.is_empty() && ["", &agent.provider].contains(&first));
        if let Some(agent) = agent {
            self.list_agent_models(agent);
            return Ok(());
        }
        match (first, rest, current) {
            ("providers", "", _) => drop(tokio::spawn(self.list_providers("providers"))),
            ("key", "", current) => {
                let provider =
                    current.filter(|name| self.setup.settings.providers.get(name).is_some_and(keys::can_be_typed));
                self.send(Event::KeyNeeded {
                    provider: provider
                        .ok_or("A key can be typed only for a provider with api_key_env and no api_key_cmd.")?,
                });
            }
            ("effort", "", _) => self.list_efforts(),
            ("effort", level, _) => {
                let found = EFFORTS.iter().find(|(name, _)| name.eq_ignore_ascii_case(level));
                let (_, effort) = found.ok_or("The effort is default, none, low, medium or high.")?;
                self.session.record(Record::EffortChosen { effort: *effort });
                self.session.controls.update_status(|status| status.effort = *effort);
            }
            ("", _, None) => drop(tokio::spawn(self.list_providers("providers"))),
            ("", _, Some(current)) => drop(tokio::spawn(self.list_models(current))),
            (_, "", _) if self.setup.settings.providers.get(first).is_some_and(Provider::is_agent) => {
                let model = self.setup.settings.providers[first].model.clone();
                self.set_model(provider, model.unwrap_or(acp::DEFAULT_MODEL.into()))
            }
            (_, "", _) if self.setup.settings.providers.contains_key(first) => {
                drop(tokio::spawn(self.list_models(provider)))
            }
            (_, model, _) if self.setup.settings.providers.contains_key(first) => {
                self.set_model(provider, model.into())
            }
            (model, "", Some(current)) => self.set_model(current, model.into()),
            _ => return Err(format!("There is no provider {first}. :HypexModel lists them.")),
        }
        Ok(())
    }

    fn set_model(&self, provider: String, model: String) {
        let choice = ModelChoice { provider, model };
        self.session.record(Record::ModelChosen(choice.clone()));
        if let Err(error) = remembered::write(&self.services.folders, choice) {
            self.session.controls.events.problem(format!("Cannot remember the model for new chats: {error}."));
        }
        self.publish_model();
    }

    pub(super) fn set_key(self, provider: String, key: String) -> Result<(), String> {
        keys::hold(&provider, key.trim())?;
        self.setup.models.disconnect(&provider);
        tokio::spawn(self.list_models(provider));
        Ok(())
    }

    /// Asks for the key where there is none, or none that works.
    async fn list_models(self, name: String) {
        let (settings, events) = (&self.setup.settings, &self.session.controls.events);
        let Some(provider) = settings.providers.get(&name) else { return self.list_providers("providers").await };
        let takes_typed_key = keys::can_be_typed(provider) && !provider.base_url.is_empty();
        let listed = match self.setup.models.client(settings, &name).await {
            Ok(client) => client
                .list_models()
                .await
                .map_err(|error| (matches!(error, hypex_provider::Error::BadKey(_)), error.to_string())),
            Err(problem) => Err((true, problem)),
        };
        let mut models = match listed {
            Ok(models) => models,
            Err((true, problem)) if takes_typed_key => {
                events.problem(problem);
                return self.send(Event::KeyNeeded { provider: name });
            }
            Err((_, problem)) => {
                events.problem(problem);
                Vec::new()
            }
        };
        match keys::store_typed(&name).await {
            Some(Ok(())) => self.send(Event::Info("The key is in your keychain.".into())),
            Some(Err(cause)) => events.problem(format!(
                "The key lasts until you quit: the keychain's program {cause}. To keep it, set ${}.",
                provider.api_key_env.as_deref().unwrap_or_default()
            )),
            None => {}
        }

        let status = self.session.controls.status();
        let current = status.model.filter(|_| status.provider.as_ref() == Some(&name));
        if let Some(usual) = current.as_ref().or(provider.model.as_ref()) {
            models.extend(models.is_empty().then(|| ModelInfo { id: usual.clone(), ..ModelInfo::default() }));
            models.sort_by_key(|model| model.id != *usual);
        }
        let item = |model: ModelInfo| {
            let traits = provider.traits_of(&model.id);
            let window = model.context_window.or(traits.context_window).map(|tokens| format!("{}k", tokens / 1000));
            let price =
                model.price.or(traits.price).map(|price| format!("${:.2} in, ${:.2} out", price.input, price.output));
            let known = [&window, &price].into_iter().flatten().cloned().collect::<Vec<_>>().join("  ");
            let [window, price] = [window, price].map(|fact| fact.unwrap_or("unknown".into()));
            let preview = format!("Context: {window}\n\nPrice for a million tokens: {price}");
            ListItem {
                is_active: Some(current.as_ref() == Some(&model.id)),
                value: Some(format!("{name} {}", model.id)),
                name: model.id,
                detail: known,
                preview,
                path: None,
            }
        };
        let more = [("Another provider…", "providers"), ("Reasoning effort…", "effort")]
            .map(|(name, words)| ListItem { name: name.into(), value: Some(words.into()), ..ListItem::default() });
        let mut items: Vec<_> = models.into_iter().map(item).collect();
        items.splice(items.len().min(1)..items.len().min(1), more);
        self.send(Event::Listing(Listing { kind: "models", title: format!("Models of {name}"), items }));
    }

    pub(super) async fn list_providers(self, kind: &'static str) {
        let (settings, current) = (&self.setup.settings, self.session.controls.status().provider);
        let own = settings.own_providers();
        let names: Vec<_> = own.chain(presets::names().map(|name| -> &str { name })).map(str::to_owned).collect();
        let mut items = join_all(names.into_iter().map(|name| self.provider_item(name, current.clone()))).await;
        items.sort_by_key(|(is_ready, _)| !is_ready);
        self.send(Event::Listing(Listing {
            kind,
            title: "Provider".into(),
            items: items.into_iter().map(|(_, item)| item).collect(),
        }));
    }

    async fn provider_item(&self, name: String, current: Option<String>) -> (bool, ListItem) {
        let provider = &self.setup.settings.providers[&name];
        let preview = format!("Your messages and code go to `{}`.", provider.base_url);
        let (is_ready, detail, preview) = match &provider.api_key_env {
            _ if provider.is_agent() => self.describe_agent(&name),
            _ if keys::is_configured(&name, provider) => (true, "has a key".into(), preview),
            Some(variable) => (false, format!("asks for a key, or reads ${variable}"), preview),
            None if self.setup.models.probe(&self.setup.settings, &name).await.is_some() => {
                (true, "running".into(), preview)
            }
            None => (false, "not running".into(), preview),
        };
        (
            is_ready,
            ListItem {
                is_active: Some(current.as_ref() == Some(&name)),
                name: name.clone(),
                detail,
                preview,
                ..ListItem::default()
            },
        )
    }

    fn list_efforts(&self) {
        let item = |(name, effort): (&str, _)| ListItem {
            name: name.into(),
            value: Some(format!("effort {name}")),
            is_active: Some(effort == self.effort()),
            preview: "How long the model thinks. One that cannot think may refuse any level but default.".into(),
            ..ListItem::default()
        };
        self.send(Event::Listing(Listing {
            kind: "efforts",
            title: "Reasoning effort".into(),
            items: EFFORTS.map(item).into(),
        }));
    }
}
