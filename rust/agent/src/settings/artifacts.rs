//! The option `artifacts`.

use reqwest::Url;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactSettings {
    /// 0 for any that is free.
    pub port: u16,
    pub allowed_origins: Vec<Origin>,
    /// Read by the editor.
    open_browser: bool,
}

/// Safe to stand in a header.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Origin(pub String);

impl Default for ArtifactSettings {
    fn default() -> Self {
        Self { port: 0, allowed_origins: Vec::new(), open_browser: true }
    }
}

impl TryFrom<String> for Origin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.path() == "/");
        let is_plain =
            |origin: &String| origin.bytes().all(|byte| byte.is_ascii_alphanumeric() || b":/.-*".contains(&byte));
        url.map(|url| url.origin().ascii_serialization())
            .filter(is_plain)
            .map(Self)
            .ok_or("write it as https://example.com, without a path")
    }
}
