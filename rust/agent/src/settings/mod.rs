//! The user's options: presets, then the settings file, then what the front end passes.

mod artifacts;
pub mod presets;
mod provider;
mod web;

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

pub use artifacts::ArtifactSettings;
use hypex_checkpoint::Limits;
use hypex_provider::Effort;
use hypex_workspace::{file, text};
pub use provider::{Provider, names_only, table};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
pub use web::{Engine, WebSettings};

use crate::mcp::ServerConfig;
use crate::tools::{self, Risk};

const DAY_SECONDS: u64 = 24 * 60 * 60;
/// Read and checked by the editor alone.
const EDITOR_OPTIONS: &[&str] = &["host_path", "keys", "layout", "session_picker", "width"];

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub provider: Option<String>,
    pub providers: BTreeMap<String, Provider>,
    pub reasoning_effort: Option<Effort>,
    pub run_mode: RunMode,
    pub profile: String,
    pub auto_approve_tools: Vec<String>,
    pub max_iterations: NonZeroU32,
    pub prompt_updates: PromptUpdates,
    pub extra_roots: Vec<PathBuf>,
    pub checkpoints: CheckpointBudget,
    pub artifacts: ArtifactSettings,
    pub web: WebSettings,
    #[serde(deserialize_with = "table")]
    pub mcp_servers: BTreeMap<String, ServerConfig>,
    pub desktop: bool,
    pub diagnostics_wait_ms: u16,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CheckpointBudget {
    max_size_mb: NonZeroU32,
    max_age_days: NonZeroU32,
    max_file_mb: NonZeroU32,
}

impl Default for CheckpointBudget {
    fn default() -> Self {
        let Limits { max_store_bytes, max_age, max_file_bytes, .. } = Limits::default();
        let whole = |number: u64| NonZeroU32::new(number as u32).expect("no default is zero");
        Self {
            max_size_mb: whole(max_store_bytes >> 20),
            max_age_days: whole(max_age.as_secs() / DAY_SECONDS),
            max_file_mb: whole(max_file_bytes >> 20),
        }
    }
}

impl From<CheckpointBudget> for Limits {
    fn from(budget: CheckpointBudget) -> Self {
        let wide = |number: NonZeroU32| u64::from(number.get());
        Self {
            max_store_bytes: wide(budget.max_size_mb) << 20,
            max_age: std::time::Duration::from_secs(wide(budget.max_age_days) * DAY_SECONDS),
            max_file_bytes: wide(budget.max_file_mb) << 20,
            ..Self::default()
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunMode {
    #[default]
    Approve,
    Auto,
    Plan,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PromptUpdates {
    Append,
    Rebuild,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            provider: None,
            providers: BTreeMap::new(),
            reasoning_effort: None,
            run_mode: RunMode::Approve,
            profile: crate::guidance::profile::DEFAULT.into(),
            auto_approve_tools: tools::ALL
                .iter()
                .filter(|tool| tool.risk == Risk::Reads)
                .map(|tool| tool.name.into())
                .collect(),
            max_iterations: NonZeroU32::new(20).expect("not zero"),
            prompt_updates: PromptUpdates::Append,
            extra_roots: Vec::new(),
            checkpoints: CheckpointBudget::default(),
            artifacts: ArtifactSettings::default(),
            web: WebSettings::default(),
            mcp_servers: BTreeMap::new(),
            desktop: false,
            diagnostics_wait_ms: 1500,
        }
    }
}

impl Settings {
    pub fn load(settings_file: &Path, options: Value) -> Result<Self, String> {
        let from_file = read(settings_file).map_err(|cause| format!("{}: {cause}.", settings_file.display()))?;
        let mut merged = presets::as_options();
        lay_over(&mut merged, from_file.into());
        lay_over(&mut merged, options);
        if let Value::Object(options) = &mut merged {
            options.retain(|name, _| !EDITOR_OPTIONS.contains(&name.as_str()));
        }
        let settings: Self = serde_path_to_error::deserialize(merged).map_err(|error| {
            let cause = error.inner().to_string().replace("field `", "option `").replace("variant `", "value `");
            format!("Option {}: {cause}.", error.path())
        })?;
        settings.check().map(|()| settings)
    }

    /// Makes `model` that of the provider which a new chat would take.
    pub fn name_model(&mut self, model: &str, folders: &crate::UserFolders) -> Result<(), String> {
        let remembered = crate::model::remembered::read(folders, self).map(|choice| choice.provider);
        let name = remembered.or(crate::model::default_provider(self).map(String::from));
        let name = self.provider.insert(name.ok_or("--model needs --provider here.")?);
        self.providers.entry(name.clone()).and_modify(|provider| provider.model = Some(model.into()));
        Ok(())
    }

    /// Those that are no preset.
    pub fn own_providers(&self) -> impl Iterator<Item = &str> {
        self.providers.keys().map(String::as_str).filter(|&name| presets::names().all(|preset| preset != name))
    }

    /// Variables that hold a key, and so are hidden from the agent's commands.
    pub fn key_variables(&self) -> impl Iterator<Item = &str> {
        let own = self.providers.values().filter_map(|provider| provider.api_key_env.as_deref());
        own.chain([self.web.search_key_env.as_str(), crate::KEY_VARIABLE])
            .chain(presets::key_variables().map(|variable| -> &str { variable }))
    }

    fn check(&self) -> Result<(), String> {
        if let Some(name) = self.provider.as_ref().filter(|name| !self.providers.contains_key(*name)) {
            let known: Vec<_> = self.providers.keys().map(String::as_str).collect();
            return Err(format!("Option provider: there is no {name:?} in providers, only {}.", known.join(", ")));
        }
        for (name, provider) in &self.providers {
            provider.check(name).map_err(|problem| format!("Option providers.{name}.{problem}."))?;
        }
        self.web.search_endpoint()?;
        match self.auto_approve_tools.iter().find(|name| tools::named(name).is_none() && !name.starts_with("mcp__")) {
            Some(name) => Err(format!("Option auto_approve_tools: {name:?} is none of {}.", tools::list_of_names())),
            None => Ok(()),
        }
    }
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn read(path: &Path) -> Result<Map<String, Value>, String> {
    let bytes = file::read(path).map_err(|error| error.to_string())?.unwrap_or_default();
    match text::without_bom(&bytes) {
        json if json.trim_ascii().is_empty() => Ok(Map::new()),
        json => serde_json::from_slice(json).map_err(|error| format!("not a JSON object: {error}")),
    }
}

fn lay_over(base: &mut Value, overlay: Value) {
    match (base, overlay) {
        (Value::Object(base), Value::Object(overlay)) => {
            for (name, value) in overlay.into_iter().filter(|(_, value)| !value.is_null()) {
                lay_over(base.entry(name).or_insert(Value::Null), value);
            }
        }
        // Lua cannot tell an empty table of options from an empty list.
        (Value::Object(_), Value::Array(list)) if list.is_empty() => {}
        (base, overlay) => *base = overlay,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn load(file: &str, options: Value) -> Result<Settings, String> {
        let saved = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&saved, file).unwrap();
        Settings::load(saved.path(), options)
    }

    #[test]
    fn options_override_the_file_which_overrides_the_presets() {
        let file = "\u{feff}\r\n{\"max_iterations\": 5, \"layout\": \"float\",\r\n\"providers\": {\"groq\": {\"model\": \"m\"}}}";
        let settings = load(file, json!({ "max_iterations": 7, "providers": [], "auto_approve_tools": [] })).unwrap();
        assert_eq!(settings.max_iterations.get(), 7);
        assert!(settings.auto_approve_tools.is_empty());
        let groq = &settings.providers["groq"];
        assert_eq!((groq.model.as_deref(), groq.api_key_env.as_deref()), (Some("m"), Some("GROQ_API_KEY")));
    }

    #[test]
    fn a_bad_option_is_named() {
        for (options, expected) in [
            (json!({ "run_mod": "plan" }), "unknown option `run_mod`"),
            (json!({ "run_mode": "yolo" }), "Option run_mode: unknown value `yolo`"),
            (json!({ "max_iterations": "9" }), "Option max_iterations: invalid type"),
            (json!({ "provider": "work" }), "there is no \"work\""),
            (json!({ "providers": { "work": { "model": "m" } } }), "providers.work.base_url"),
            (json!({ "providers": { "work": { "base_url": "localhost:1" } } }), "providers.work.base_url"),
            (json!({ "providers": { "groq": { "api_key_env": "sk-123" } } }), "not the key"),
            (json!({ "providers": { "groq": { "api_key_env": format!("gsk_{}", "a1B".repeat(9)) } } }), "not the key"),
            (json!({ "my_field": 1 }), "unknown option `my_field`"),
            (json!({ "auto_approve_tools": ["rm"] }), "\"rm\" is none of"),
        ] {
            let message = load("", options).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
        assert!(load("{\n\"a\": 1,\n}", json!([])).unwrap_err().contains("line 3"));
    }
}
