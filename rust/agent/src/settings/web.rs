//! The option `web`.

use reqwest::Url;
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WebSettings {
    pub search: Engine,
    search_url: Option<String>,
    pub search_key_env: String,
    /// Private ones that may be fetched, each with or without a port.
    pub allowed_hosts: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Engine {
    Duckduckgo,
    Searxng,
    Brave,
}

impl Default for WebSettings {
    fn default() -> Self {
        Self {
            search: Engine::Duckduckgo,
            search_url: None,
            search_key_env: "BRAVE_API_KEY".into(),
            allowed_hosts: Vec::new(),
        }
    }
}

impl WebSettings {
    pub fn search_endpoint(&self) -> Result<Url, String> {
        let url = match (self.search, self.search_url.as_deref().map(|url| url.trim().trim_end_matches('/'))) {
            (Engine::Searxng, Some(url)) => &format!("{}/search", url.trim_end_matches("/search")),
            (_, Some(url)) => url,
            (Engine::Duckduckgo, None) => "https://html.duckduckgo.com/html/",
            (Engine::Brave, None) => "https://api.search.brave.com/res/v1/web/search",
            (Engine::Searxng, None) => "",
        };
        let parsed = Url::parse(url).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        parsed.ok_or_else(|| "Option web.search_url: give the engine's address, with http:// or https://.".into())
    }
}
