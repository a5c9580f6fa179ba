//! Which servers there are: the user's own, and a repository's once the user trusts that very file.

use std::collections::BTreeMap;

use hypex_workspace::{Workspace, file, text};
use serde::{Deserialize, Serialize};

use crate::Grant;
use crate::prompt::shareable;
use crate::settings::{names_only, table};

pub const FILES: [&str; 2] = [".hypex/mcp.json", ".mcp.json"];
const MAX_FILE_BYTES: usize = 100_000;

/// Other clients' keys are passed over, since they share these files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerConfig {
    pub command: Option<String>,
    pub args: Vec<String>,
    #[serde(deserialize_with = "table", serialize_with = "names_only")]
    pub env: BTreeMap<String, String>,
    pub url: Option<String>,
    #[serde(deserialize_with = "table", serialize_with = "names_only")]
    pub headers: BTreeMap<String, String>,
    #[serde(rename = "type")]
    pub transport: Option<String>,
    /// Of one call.
    pub timeout_seconds: Option<u32>,
    pub disabled: bool,
}

pub struct RepositoryFile {
    pub name: &'static str,
    pub text: String,
    pub servers: Result<BTreeMap<String, ServerConfig>, String>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "mcpServers", alias = "servers", alias = "mcp_servers")]
    servers: BTreeMap<String, ServerConfig>,
}

impl RepositoryFile {
    pub fn all_in(workspace: &Workspace) -> Vec<Self> {
        let read = |name: &'static str| {
            workspace.root().join(name).symlink_metadata().ok()?;
            let bytes = shareable(workspace, name.as_ref())
                .and_then(|found| file::read(&found.real).map_err(|error| error.to_string()));
            let (text, servers) = match bytes.map(|bytes| text::normalised(&bytes.unwrap_or_default())) {
                Err(problem) => (String::new(), Err(problem)),
                Ok(text) if text.trim().is_empty() => return None,
                Ok(text) if text.len() > MAX_FILE_BYTES => (String::new(), Err("it is over 100 KB".into())),
                Ok(text) => (
                    text.clone(),
                    serde_json::from_str(&text).map(|Listed { servers }| servers).map_err(|error| error.to_string()),
                ),
            };
            Some(Self { name, text, servers })
        };
        FILES.into_iter().filter_map(read).collect()
    }

    pub fn grant(&self) -> Grant {
        Grant::McpFile { name: self.name.into(), digest: hypex_sandbox::digest(&self.text) }
    }
}

/// Fills in `${NAME}`, `${env:NAME}` and `${NAME:-default}`.
pub fn expanded(text: &str) -> Result<String, String> {
    let mut parts = text.split("${");
    let start = parts.next().unwrap_or_default().to_owned();
    parts.try_fold(start, |filled, part| {
        let Some((reference, rest)) = part.split_once('}') else { return Ok(format!("{filled}${{{part}")) };
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, default)| (name, Some(default.to_owned())));
        let value = crate::settings::variable(name.trim_start_matches("env:"))
            .or(default)
            .ok_or_else(|| format!("${name} is not set"))?;
        Ok(filled + &value + rest)
    })
}
