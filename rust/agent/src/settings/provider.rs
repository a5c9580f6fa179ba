//! One entry of the option `providers`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use hypex_provider::{Price, Protocol};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::presets;

pub const ACP: &str = "acp";
/// Of a variable's name. Many keys have only letters and digits too, but in a longer run.
const MAX_WORD_BYTES: usize = 24;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    /// `None` for "acp".
    #[serde(default = "usual_protocol", deserialize_with = "read_protocol", serialize_with = "write_protocol")]
    pub protocol: Option<Protocol>,
    #[serde(default)]
    pub base_url: String,
    #[serde(default)]
    pub command: Vec<String>,
    #[serde(default, deserialize_with = "table", serialize_with = "names_only")]
    pub env: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "table", serialize_with = "names_only")]
    pub plan_env: BTreeMap<String, String>,
    pub model: Option<String>,
    pub api_key_env: Option<String>,
    pub api_key_cmd: Option<Vec<String>>,
    #[serde(default, deserialize_with = "table", serialize_with = "names_only")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "table")]
    pub extra_body: Map<String, Value>,
    /// In seconds.
    pub idle_timeout: Option<NonZeroU32>,
    context_window: Option<u64>,
    max_output_tokens: Option<u64>,
    price: Option<Price>,
    echo_reasoning: Option<bool>,
    #[serde(default, deserialize_with = "table")]
    models: BTreeMap<String, ModelTraits>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelTraits {
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    pub price: Option<Price>,
    pub echo_reasoning: Option<bool>,
}

impl Provider {
    pub fn is_agent(&self) -> bool {
        self.protocol.is_none()
    }

    pub fn traits_of(&self, model: &str) -> ModelTraits {
        let own = self.models.get(model).copied().unwrap_or_default();
        // A price that was written beside one model would be wrong for the next.
        let is_priced = self.model.as_deref().is_none_or(|named| named == model);
        ModelTraits {
            context_window: own.context_window.or(self.context_window).filter(|&tokens| tokens > 0),
            max_output_tokens: own.max_output_tokens.or(self.max_output_tokens),
            price: own.price.or(self.price.filter(|_| is_priced)),
            echo_reasoning: own.echo_reasoning.or(self.echo_reasoning),
        }
    }

    /// Fails with the field and what is wrong with it.
    pub(super) fn check(&self, name: &str) -> Result<(), &'static str> {
        match (self.is_agent(), self.command.is_empty()) {
            (true, true) => return Err("command: an agent needs one, as a list of words"),
            (true, false) => return Ok(()),
            (false, false) => return Err("command: it needs protocol = \"acp\""),
            (false, true) => {}
        }
        let has_scheme = ["http://", "https://"].iter().any(|scheme| self.base_url.to_lowercase().starts_with(scheme));
        let is_unset_preset = name == presets::AZURE && self.base_url.is_empty();
        if !has_scheme && !is_unset_preset {
            return Err("base_url: it has to start with http:// or https://");
        }
        // A key pasted here by mistake must not be quoted in later messages.
        let is_word =
            |word: &str| word.len() <= MAX_WORD_BYTES && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if self.api_key_env.iter().flat_map(|name| name.split('_')).all(is_word) {
            Ok(())
        } else {
            Err("api_key_env: give the variable's name, not the key")
        }
    }
}

fn usual_protocol() -> Option<Protocol> {
    Some(Protocol::default())
}

fn read_protocol<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Protocol>, D::Error> {
    match Value::deserialize(deserializer)? {
        name if name == ACP => Ok(None),
        name => {
            Protocol::deserialize(name).map(Some).map_err(|error| serde::de::Error::custom(format!("{error}, `{ACP}`")))
        }
    }
}

fn write_protocol<S: Serializer>(protocol: &Option<Protocol>, serializer: S) -> Result<S::Ok, S::Error> {
    protocol.map_or(ACP.into(), |protocol| serde_json::json!(protocol)).serialize(serializer)
}

/// Lua sends an empty table as a list.
pub fn table<'de, D: Deserializer<'de>, T: serde::de::DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Array(list) if list.is_empty() => Ok(T::default()),
        other => T::deserialize(other).map_err(serde::de::Error::custom),
    }
}

/// Headers often hold keys, and the settings are shown on screen.
pub fn names_only<S: Serializer>(headers: &BTreeMap<String, String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(headers.keys().map(|name| (name, "(hidden)")))
}
