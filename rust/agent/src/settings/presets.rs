//! Providers that need no configuration, in the order in which they are looked for.

use hypex_provider::Protocol::{self, Anthropic, Gemini, Ollama, OpenaiChat, OpenaiResponses};
use serde_json::{Value, json};

use super::provider::ACP;
use super::variable;

/// Name, protocol, base URL, the variables that may hold the key, and a model.
/// A local server has no key. Without a model, the first that the provider lists is taken.
type Preset = (&'static str, Protocol, &'static str, &'static [&'static str], Option<&'static str>);

#[rustfmt::skip]
const PRESETS: &[Preset] = &[
    ("anthropic", Anthropic, "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"], Some("claude-sonnet-5-6")),
    ("openai", OpenaiResponses, "https://api.openai.com/v1", &["OPENAI_API_KEY"], Some("gpt-5.5")),
    ("gemini", Gemini, "https://generativelanguage.googleapis.com/v1beta", &["GEMINI_API_KEY", "GOOGLE_API_KEY"], Some("gemini-3.8-flash")),
    ("openrouter", OpenaiChat, "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], Some("openrouter/auto")),
    ("xai", OpenaiChat, "https://api.x.ai/v1", &["XAI_API_KEY"], Some("grok-4.6")),
    ("deepseek", OpenaiChat, "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], Some("deepseek-v4-flash")),
    ("groq", OpenaiChat, "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], Some("openai/gpt-oss-120b")),
    ("mistral", OpenaiChat, "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], Some("mistral-large-latest")),
    ("cerebras", OpenaiChat, "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], Some("gpt-oss-120b")),
    ("together", OpenaiChat, "https://api.together.xyz/v1", &["TOGETHER_API_KEY"], Some("openai/gpt-oss-120b")),
    ("fireworks", OpenaiChat, "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"], Some("accounts/fireworks/models/gpt-oss-120b")),
    (AZURE, OpenaiResponses, "", &["AZURE_OPENAI_API_KEY"], None),
    ("ollama", Ollama, "http://127.0.0.1:11434", &[], None),
    ("llamacpp", OpenaiChat, "http://127.0.0.1:8080/v1", &[], None),
    ("lmstudio", OpenaiChat, "http://127.0.0.1:1234/v1", &[], None),
    ("vllm", OpenaiChat, "http://127.0.0.1:8000/v1", &[], None),
];
/// Name, command, and the npm package that has it. None is ever chosen for the user.
const AGENTS: &[(&str, &[&str], &str)] = &[
    ("claude-code", &["claude-agent-acp"], "@agentclientprotocol/claude-agent-acp"),
    ("codex", &["codex-acp"], "@agentclientprotocol/codex-acp"),
    ("gemini-cli", &["gemini", "--acp"], "@google/gemini-cli"),
    ("opencode", &["opencode", "acp"], "opencode-ai"),
];
/// Its address and its models' names are the user's own.
pub const AZURE: &str = "azure";

pub fn names() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().map(|(name, ..)| *name).chain(AGENTS.iter().map(|(name, ..)| *name))
}

pub fn package_of(agent: &str) -> Option<&'static str> {
    AGENTS.iter().find(|(name, ..)| *name == agent).map(|(.., package)| *package)
}

pub fn key_variables() -> impl Iterator<Item = &'static str> {
    PRESETS.iter().flat_map(|(.., variables, _)| variables.iter().copied())
}

pub fn as_options() -> Value {
    let options = |&(name, protocol, base_url, variables, model): &Preset| {
        let key_variable = variables.iter().find(|name| variable(name).is_some()).or(variables.first());
        let mut options =
            json!({ "protocol": protocol, "base_url": base_url, "api_key_env": key_variable, "model": model });
        if variables.is_empty() {
            options["price"] = json!({ "input": 0, "output": 0 });
        }
        match name {
            "ollama" => {
                variable("OLLAMA_HOST").into_iter().for_each(|host| options["base_url"] = ollama_url(&host).into())
            }
            // It wants the field also on calls that another model made.
            "deepseek" => options["echo_reasoning"] = true.into(),
            AZURE => {
                options["base_url"] =
                    variable("AZURE_OPENAI_ENDPOINT").map(|endpoint| azure_url(&endpoint)).unwrap_or_default().into();
                options["model"] = variable("AZURE_OPENAI_DEPLOYMENT").into();
            }
            _ => {}
        }
        (name, options)
    };
    let agents = AGENTS.iter().map(|&(name, command, _)| (name, json!({ "protocol": ACP, "command": command })));
    let mut providers: Value = PRESETS.iter().map(options).chain(agents).collect();
    // Its own plan mode leaves it the shell.
    providers["opencode"]["plan_env"] = json!({ "OPENCODE_PERMISSION": r#"{"edit":"deny","bash":"deny"}"# });
    json!({ "providers": providers })
}

/// `OLLAMA_HOST` is a URL, `host:port`, or either of the two alone.
fn ollama_url(host: &str) -> String {
    let host = host.trim_end_matches('/').replace("0.0.0.0", "127.0.0.1");
    match host {
        url if url.contains("://") => url,
        port if port.starts_with(':') => format!("http://127.0.0.1{port}"),
        both if both.contains(':') && !both.ends_with(']') => format!("http://{both}"),
        host => format!("http://{host}:11434"),
    }
}

/// The portal shows the endpoint with and without a path, and people copy it without its scheme.
fn azure_url(endpoint: &str) -> String {
    let (scheme, rest) = endpoint.split_once("://").unwrap_or(("https", endpoint));
    format!(
        "{scheme}://{}/openai/v1",
        rest.split_once("/openai/").map_or(rest, |(root, _)| root).trim_end_matches('/').trim_end_matches("/openai")
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn ollama_host_may_lack_its_scheme_host_or_port() {
        for (host, expected) in [
            ("https://box/", "https://box"),
            ("0.0.0.0", "http://127.0.0.1:11434"),
            (":1", "http://127.0.0.1:1"),
            ("[::1]", "http://[::1]:11434"),
            ("[::1]:1", "http://[::1]:1"),
        ] {
            assert_eq!(super::ollama_url(host), expected);
        }
    }
}
