//! The command line of `hypex run` and `hypex undo`, and the options that it stands for.

use clap::{Arg, ArgAction, ArgMatches, Command};
use hypex_agent::{KEY_VARIABLE, RunMode};
use serde_json::{Value, json};

/// What `--base-url` alone calls its provider.
const UNNAMED_PROVIDER: &str = "command-line";
const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 bad usage, 3 a call was denied for want of a terminal, \
    4 the limit of steps, 130 interrupted.";

pub fn commands() -> [Command; 2] {
    let value = |name: &'static str, value: &'static str, help| Arg::new(name).long(name).value_name(value).help(help);
    let flag = |name: &'static str, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let run =
        Command::new("run").about("Runs the agent on one prompt, with any piped text").after_help(EXIT_CODES).args([
            value("mode", "MODE", "Whether calls ask, run or are blocked").value_parser(["approve", "auto", "plan"]),
            value("provider", "NAME", "A preset, or a provider of the settings file"),
            value("protocol", "PROTOCOL", "What the server speaks [default: openai-chat]").requires("base-url"),
            value("base-url", "URL", "A server of your own. Its key, if any, is read from $HYPEX_API_KEY")
                .conflicts_with("provider"),
            value("model", "MODEL", "In place of the provider's usual one"),
            flag("continue", "Goes on in this workspace's latest session"),
            flag("json", "Prints events as JSON Lines"),
            Arg::new("prompt").value_name("PROMPT").required(true).num_args(1..),
        ]);
    let undo = Command::new("undo").about("Takes back the last batch of this workspace's latest session").args([
        flag("redo", "Takes back the last undo instead"),
        flag("partial", "Leaves what conflicts with later changes, and restores the rest"),
        flag("trust", "The same, but takes all that changed during a command to be the agent's"),
    ]);
    [run, undo]
}

pub fn prompt(flags: &ArgMatches) -> Result<String, &'static str> {
    let words: Vec<_> = flags.get_many::<String>("prompt").into_iter().flatten().map(String::as_str).collect();
    Some(words.join(" ")).filter(|prompt| !prompt.trim().is_empty()).ok_or("The prompt is empty. Say what to do.")
}

pub fn mode(flags: &ArgMatches) -> Option<RunMode> {
    serde_json::from_value(json!(flags.get_one::<String>("mode"))).ok()
}

pub fn options(flags: &ArgMatches) -> Value {
    let [provider, protocol, base_url] = ["provider", "protocol", "base-url"].map(|name| flags.get_one::<String>(name));
    let Some(base_url) = base_url else { return json!({ "provider": provider }) };
    let key = std::env::var(KEY_VARIABLE).is_ok_and(|key| !key.trim().is_empty()).then_some(KEY_VARIABLE);
    let own =
        json!({ "protocol": protocol.map_or("openai-chat", String::as_str), "base_url": base_url, "api_key_env": key });
    json!({ "provider": UNNAMED_PROVIDER, "providers": { UNNAMED_PROVIDER: own } })
}
