//! Finds the model that the user chose, else the one that the settings name, else any that this machine offers.

pub mod keys;
pub mod remembered;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use futures_util::future::join_all;
use hypex_provider::{Client, Endpoint, ModelInfo, OLLAMA_CONTEXT, Protocol};
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;
use tokio::time::timeout;

use crate::settings::{Settings, presets};

const PROBE_TIMEOUT: Duration = Duration::from_secs(2);
pub const NO_MODEL: &str =
    "No model found. Choose a provider with :HypexModel, set a key such as ANTHROPIC_API_KEY, or start Ollama.";

/// Part of the session format.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ModelChoice {
    pub provider: String,
    pub model: String,
}

pub struct Model {
    pub provider: String,
    pub id: String,
    pub client: Client,
    /// From the provider where it says, else from the settings.
    facts: Mutex<ModelInfo>,
    needs_describing: AtomicBool,
    pub refuses_tools: AtomicBool,
    pub refuses_images: AtomicBool,
    pub drops_input: AtomicBool,
}

/// Each provider is connected to once, so that a key command runs once.
#[derive(Default)]
pub struct Models {
    clients: Mutex<HashMap<String, Arc<OnceCell<Arc<Client>>>>>,
    models: Mutex<HashMap<ModelChoice, Arc<Model>>>,
    default: OnceCell<ModelChoice>,
}

/// The model that a chat would use with the settings file alone.
pub async fn describe_model(folders: &crate::UserFolders) -> Result<String, String> {
    let settings = Settings::load(&folders.settings_file(), serde_json::json!({}))?;
    let model = Models::default().get(&settings, remembered::read(folders, &settings)).await?;
    Ok(format!("{} · {}", model.provider, model.id))
}

/// The provider that is known without asking any server: the named one, the user's own, or one with a key.
pub fn default_provider(settings: &Settings) -> Option<&str> {
    let own = settings.own_providers().next();
    let has_key = |name: &&str| keys::is_configured(name, &settings.providers[*name]);
    settings.provider.as_deref().or(own).or_else(|| presets::names().find(has_key))
}

impl Models {
    pub async fn get(&self, settings: &Settings, choice: Option<ModelChoice>) -> Result<Arc<Model>, String> {
        let choice = match choice {
            Some(choice) => choice,
            None => self.default.get_or_try_init(|| self.find_default(settings)).await?.clone(),
        };
        let client = self.client(settings, &choice.provider).await?;
        let make = || Arc::new(Model::new(settings, &choice, &client));
        Ok(self.models.lock().expect("no model panicked").entry(choice.clone()).or_insert_with(make).clone())
    }

    pub async fn client(&self, settings: &Settings, name: &str) -> Result<Arc<Client>, String> {
        let cell = self.clients.lock().expect("no model panicked").entry(name.into()).or_default().clone();
        cell.get_or_try_init(|| connect(settings, name)).await.cloned()
    }

    /// The next request asks for the key again.
    pub fn disconnect(&self, name: &str) {
        self.clients.lock().expect("no model panicked").remove(name);
        self.models.lock().expect("no model panicked").retain(|choice, _| choice.provider != name);
    }

    /// The models of a server that answers promptly.
    pub async fn probe(&self, settings: &Settings, name: &str) -> Option<Vec<ModelInfo>> {
        let listing = async { self.client(settings, name).await.ok()?.list_models().await.ok() };
        timeout(PROBE_TIMEOUT, listing).await.ok()?
    }

    async fn default_of(&self, settings: &Settings, name: &str) -> Result<ModelChoice, String> {
        let client = self.client(settings, name).await?;
        let model = match settings.providers[name].model.clone() {
            Some(id) => id,
            None if name == presets::AZURE => {
                return Err("Name your Azure deployment in providers.azure.model or $AZURE_OPENAI_DEPLOYMENT.".into());
            }
            None => {
                let offered = client.list_models().await.map_err(|error| error.to_string())?;
                offered
                    .into_iter()
                    .next()
                    .ok_or_else(|| format!("{name} offers no model. Load one, or set providers.{name}.model."))?
                    .id
            }
        };
        Ok(ModelChoice { provider: name.into(), model })
    }

    async fn find_default(&self, settings: &Settings) -> Result<ModelChoice, String> {
        if let Some(name) = default_provider(settings) {
            return self.default_of(settings, name).await;
        }
        let choice_at = async |name: &str| {
            let first = self.probe(settings, name).await?.into_iter().next().map(|model| model.id);
            Some(ModelChoice { provider: name.into(), model: settings.providers[name].model.clone().or(first)? })
        };
        let local = presets::names().filter(|&name| settings.providers[name].api_key_env.is_none());
        join_all(local.map(choice_at)).await.into_iter().flatten().next().ok_or(NO_MODEL.into())
    }
}

impl Model {
    fn new(settings: &Settings, choice: &ModelChoice, client: &Client) -> Self {
        let provider = &settings.providers[&choice.provider];
        let traits = provider.traits_of(&choice.model);
        let client = client.with(|endpoint| {
            endpoint.context_window = traits.context_window;
            endpoint.max_output_tokens = traits.max_output_tokens;
            endpoint.echo_reasoning = traits.echo_reasoning;
        });
        let context_window =
            traits.context_window.or((provider.protocol == Some(Protocol::Ollama)).then_some(OLLAMA_CONTEXT));
        Self {
            provider: choice.provider.clone(),
            id: choice.model.clone(),
            client,
            facts: Mutex::new(ModelInfo { id: choice.model.clone(), context_window, price: traits.price }),
            needs_describing: true.into(),
            refuses_tools: false.into(),
            refuses_images: false.into(),
            drops_input: false.into(),
        }
    }

    pub fn facts(&self) -> MutexGuard<'_, ModelInfo> {
        self.facts.lock().expect("no model panicked")
    }

    /// Asks the provider, once. Tells whether it asked.
    pub async fn describe(&self) -> bool {
        let asks = self.needs_describing.swap(false, std::sync::atomic::Ordering::Relaxed);
        if asks {
            let said = self.client.describe_model(&self.id).await;
            let facts = &mut *self.facts();
            facts.context_window = said.context_window.or(facts.context_window);
            facts.price = said.price.or(facts.price);
        }
        asks
    }

    pub fn limit_window(&self, tokens: Option<u64>) {
        let window = &mut self.facts().context_window;
        *window = window.iter().copied().chain(tokens.filter(|&tokens| tokens > 0)).min();
    }
}

async fn connect(settings: &Settings, name: &str) -> Result<Arc<Client>, String> {
    // Falling back would send the chat to someone whom the user did not choose.
    let provider = settings.providers.get(name).ok_or_else(|| {
        format!("This chat uses {name}, which is no longer in providers. Choose another with :HypexModel.")
    })?;
    let protocol = provider.protocol.ok_or_else(|| format!("{name} is an agent, and serves no model."))?;
    if provider.base_url.is_empty() {
        return Err(format!("Set $AZURE_OPENAI_ENDPOINT, or providers.{name}.base_url."));
    }
    let endpoint = Endpoint {
        name: name.into(),
        protocol,
        base_url: provider.base_url.clone(),
        api_key: keys::find(name, provider).await.map_err(|cause| format!("No API key for {name}: {cause}."))?,
        headers: provider.headers.clone(),
        extra_body: provider.extra_body.clone(),
        idle_timeout: provider.idle_timeout.map(|seconds| Duration::from_secs(seconds.get().into())),
        ..Endpoint::default()
    };
    crate::files::blocking(|| Client::new(endpoint)).await.map(Arc::new).map_err(|error| error.to_string())
}
