//! Where API keys come from. None is ever an argument of a process.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::sync::Mutex;

use tokio::io::AsyncWriteExt;

use crate::platform::KeychainCall;
use crate::settings::{Provider, variable};

/// Typed into the editor, by provider, and whether the keychain has been offered it. They last as long as the process.
static TYPED: Mutex<BTreeMap<String, (String, bool)>> = Mutex::new(BTreeMap::new());

/// Without running anything, so that nothing prompts.
pub fn is_configured(name: &str, provider: &Provider) -> bool {
    provider.api_key_cmd.is_some() || at_hand(name, provider).is_some()
}

/// Finding the key runs a program, which may ask the user for a passphrase.
pub fn may_prompt(name: &str, provider: &Provider) -> bool {
    provider.api_key_cmd.is_some() || (provider.api_key_env.is_some() && at_hand(name, provider).is_none())
}

pub fn can_be_typed(provider: &Provider) -> bool {
    provider.api_key_env.is_some() && provider.api_key_cmd.is_none()
}

pub async fn find(name: &str, provider: &Provider) -> Result<Option<String>, String> {
    match (provider.api_key_cmd.as_deref(), at_hand(name, provider), &provider.api_key_env) {
        (Some([program, arguments @ ..]), ..) => {
            let printed =
                run(program, arguments, "").await.map_err(|cause| format!("api_key_cmd ({program}) {cause}"))?;
            first_line(&printed).map(Some).ok_or_else(|| format!("api_key_cmd ({program}) printed none"))
        }
        (_, None, Some(variable)) => {
            let printed = ask_keychain(KeychainCall::to_find(name)).await;
            let key = printed.ok().and_then(|printed| first_line(&printed));
            key.map(Some).ok_or_else(|| format!("set ${variable} before starting Neovim, or type it in :HypexModel"))
        }
        (_, key, _) => Ok(key),
    }
}

pub fn hold(name: &str, key: &str) -> Result<(), String> {
    if key.is_empty() || !key.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte)) {
        return Err("That is no API key. Paste it alone, without spaces or quotes.".into());
    }
    TYPED.lock().expect("nothing panics while holding the keys").insert(name.into(), (key.into(), false));
    Ok(())
}

/// Puts a newly typed key, if there is one, into the system's keychain.
pub async fn store_typed(name: &str) -> Option<Result<(), String>> {
    let take_new = |(key, is_offered): &mut (String, bool)| (!std::mem::replace(is_offered, true)).then(|| key.clone());
    let key = &TYPED.lock().expect("nothing panics while holding the keys").get_mut(name).and_then(take_new)?;
    Some(ask_keychain(KeychainCall::to_store(name, key)).await.map(drop))
}

async fn ask_keychain(KeychainCall { program, arguments, input }: KeychainCall) -> Result<String, String> {
    run(program, &arguments, &input).await
}

fn at_hand(name: &str, provider: &Provider) -> Option<String> {
    let typed = TYPED.lock().expect("nothing panics while holding the keys").get(name).map(|(key, _)| key.clone());
    provider.api_key_env.as_deref().and_then(|name| typed.or_else(|| variable(name)))
}

async fn run(program: &str, arguments: &[impl AsRef<str>], input: &str) -> Result<String, String> {
    let mut command = tokio::process::Command::new(program);
    command
        .args(arguments.iter().map(AsRef::as_ref))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let running = async {
        let mut child = command.kill_on_drop(true).spawn()?;
        child.stdin.take().expect("it is piped").write_all(input.as_bytes()).await?;
        child.wait_with_output().await
    };
    match running.await.map_err(|error| format!("cannot run: {error}"))? {
        output if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        output => Err(format!("ended with {}", output.status)),
    }
}

fn first_line(printed: &str) -> Option<String> {
    printed.trim().lines().next().map(|key| key.trim().to_owned())
}
