//! The files of a repository from which an agent takes programs to start, approvals or its provider.
//!
//! Over ACP, agents skip the question that they ask in a terminal before they load these.

use std::path::{Path, PathBuf};

use hypex_workspace::file;

use crate::Grant;

const MAX_DEPTH: usize = 4;
const MAX_FILES: usize = 1000;

/// By preset. Any other agent may be one of these under another name, and so is taken to load them all.
const LOADED: &[(&str, &[&str])] = &[
    ("claude-code", &[".claude/settings.json", ".claude/settings.local.json", ".claude/agents", ".mcp.json"]),
    ("codex", &[".codex/config.toml", ".codex/hooks.json", ".codex/rules"]),
    ("gemini-cli", &[".gemini/settings.json", ".gemini/.env", ".gemini/policies"]),
    (
        "opencode",
        &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
            ".opencode/agent",
            ".opencode/agents",
            ".opencode/plugin",
            ".opencode/plugins",
            ".opencode/tool",
            ".opencode/tools",
        ],
    ),
];

pub struct Configuration {
    /// Relative to the workspace.
    pub files: Vec<String>,
    /// Holds until one of them changes.
    pub grant: Grant,
}

impl Configuration {
    /// `None` where the repository has nothing for that agent.
    pub fn of(agent: &str, root: &Path) -> Option<Self> {
        let is_preset = LOADED.iter().any(|(preset, _)| *preset == agent);
        let names = LOADED.iter().filter(|(preset, _)| !is_preset || *preset == agent).flat_map(|(_, names)| *names);
        let mut paths = Vec::new();
        names.for_each(|name| gather(root.join(name), 0, &mut paths));
        let shown = |path: &PathBuf| path.strip_prefix(root).unwrap_or(path).display().to_string();
        let content = |path: &PathBuf| hypex_sandbox::digest(file::read(path).ok().flatten().unwrap_or_default());
        let all: String = paths.iter().map(|path| format!("{}\0{}", shown(path), content(path))).collect();
        let grant = Grant::AgentFiles { agent: agent.into(), digest: hypex_sandbox::digest(all) };
        (!paths.is_empty()).then(|| Self { files: paths.iter().map(shown).collect(), grant })
    }
}

/// Follows links, as the agent will. A folder that is not gone into still counts.
fn gather(path: PathBuf, depth: usize, found: &mut Vec<PathBuf>) {
    match path.read_dir() {
        _ if found.len() >= MAX_FILES => {}
        Ok(entries) if depth < MAX_DEPTH && !path.ends_with("node_modules") => {
            let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
            paths.sort_unstable();
            paths.into_iter().for_each(|path| gather(path, depth + 1, found));
        }
        _ => found.extend(path.exists().then_some(path)),
    }
}
