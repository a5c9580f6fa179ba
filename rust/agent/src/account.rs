//! The user's account on a hub. Signed out, nothing here contacts anyone.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bstr::BString;
use hypex_provider::{Usage, http_client_for, is_loopback, read_document, root_cause};
use hypex_sandbox::MAX_DOCUMENT_BYTES;
use hypex_workspace::file::StagedFile;
use hypex_workspace::text;
use reqwest::{StatusCode, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::controls::Outlet;
use crate::user_folders::create_private_folder;
use crate::{Event, UserFolders};

const FORMAT: u32 = 1;
const PATIENCE: Duration = Duration::from_secs(10);
const UPLOAD_PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum AccountAction {
    /// Opens the account's page, or asks to sign in.
    Visit,
    SignIn {
        hub: BString,
        token: BString,
    },
    SignOut,
}

pub struct Account {
    path: PathBuf,
    outlet: Outlet,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    hub: String,
    token: String,
    name: String,
}

enum Failure {
    BadToken,
    Other(String),
}

impl Account {
    pub fn new(folders: &UserFolders, outlet: Outlet) -> Self {
        Self { path: folders.data.join("account.json"), outlet }
    }

    pub fn announce(&self) {
        self.outlet.send(Event::Account { name: self.read().map(|stored| stored.name) });
    }

    pub fn hub(&self) -> Option<String> {
        self.read().map(|stored| stored.hub)
    }

    pub async fn handle(self: Arc<Self>, action: AccountAction) {
        let done = match action {
            AccountAction::Visit => self.visit().await,
            AccountAction::SignIn { hub, token } => {
                self.sign_in(hub.to_string().trim(), token.to_string().trim()).await
            }
            AccountAction::SignOut if !self.path.exists() => Ok(()),
            AccountAction::SignOut => {
                std::fs::remove_file(&self.path).map_err(|error| format!("Cannot sign out: {error}."))
            }
        };
        done.unwrap_or_else(|problem| self.outlet.problem(problem));
        self.announce();
    }

    /// A hub that is down misses the turn, and nobody waits for it.
    pub fn count_turn_in_background(&self, usage: Usage) {
        let Some(stored) = self.read() else { return };
        let [input, output] = [usage.input_tokens, usage.output_tokens].map(|tokens| tokens.min(u32::MAX.into()));
        tokio::spawn(async move {
            let counts = json!({ "input_tokens": input, "output_tokens": output });
            if let Err(failure) = stored.ask("turns", Some(counts), PATIENCE).await {
                tracing::warn!("a turn was not counted: {}", failure.explain(&stored));
            }
        });
    }

    /// Gives the share's URL.
    pub async fn share(&self, hub: &str, title: &str, document: &str) -> Result<String, String> {
        let stored =
            self.read().filter(|stored| stored.hub == hub).ok_or("You are no longer signed in to that hub.")?;
        if document.len() > MAX_DOCUMENT_BYTES {
            return Err("A share has at most 10 MB. Make the artifact smaller.".into());
        }
        let answer = stored.ask("shares", Some(json!({ "title": title, "document": document })), UPLOAD_PATIENCE).await;
        answer.and_then(|answer| stored.url_in(&answer)).map_err(|failure| failure.explain(&stored))
    }

    async fn visit(&self) -> Result<(), String> {
        let Some(stored) = self.read() else { return self.ask_to_sign_in(None) };
        match stored.ask("link", Some(json!({})), PATIENCE).await.and_then(|answer| stored.url_in(&answer)) {
            Ok(url) => self.outlet.send(Event::Browse { url }),
            Err(Failure::BadToken) => {
                self.outlet.problem(Failure::BadToken.explain(&stored));
                return self.ask_to_sign_in(Some(stored.hub));
            }
            Err(failure) => return Err(failure.explain(&stored)),
        }
        Ok(())
    }

    fn ask_to_sign_in(&self, hub: Option<String>) -> Result<(), String> {
        self.outlet.send(Event::SignInNeeded { hub });
        Ok(())
    }

    async fn sign_in(&self, hub: &str, token: &str) -> Result<(), String> {
        if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err("That is no token. Paste it alone, without spaces.".into());
        }
        let mut stored = Stored { format: FORMAT, hub: origin_of(hub)?, token: token.into(), name: String::new() };
        let me = stored.ask("me", None, PATIENCE).await.map_err(|failure| failure.explain(&stored))?;
        stored.name = text::shorten(&text::on_one_line(me["name"].as_str().ok_or("That is no Hypex hub.")?), 60);
        let written = self.path.parent().map_or(Ok(()), create_private_folder);
        let written = written.and_then(|()| StagedFile::new(&self.path, b"")?.with_mode(0o600)).and_then(|file| {
            std::fs::write(&file.staged, json!(stored).to_string())?;
            file.commit()
        });
        written.map_err(|error| format!("Cannot write {}: {error}.", self.path.display()))?;
        self.outlet.send(Event::Info(format!("Signed in to {} as {}.", stored.hub, stored.name)));
        Ok(())
    }

    /// Each time, so that signing out in one Neovim holds for all.
    fn read(&self) -> Option<Stored> {
        serde_json::from_slice(&std::fs::read(&self.path).ok()?).ok().filter(|stored: &Stored| stored.format == FORMAT)
    }
}

impl Stored {
    async fn ask(&self, endpoint: &str, body: Option<Value>, patience: Duration) -> Result<Value, Failure> {
        let failed = |error: &dyn std::error::Error| Failure::Other(format!("{}.", root_cause(error)));
        let url = Url::parse(&format!("{}/api/{endpoint}", self.hub)).map_err(|error| failed(&error))?;
        let builder = http_client_for(&url).timeout(patience);
        let client = crate::files::blocking(|| builder.build()).await.map_err(|error| failed(&error))?;
        let request = match body {
            Some(body) => client.post(url).header("content-type", "application/json").body(body.to_string()),
            None => client.get(url),
        };
        let response = request.bearer_auth(&self.token).send().await.map_err(|error| failed(&error))?;
        match (response.status(), read_document(response).await) {
            (StatusCode::UNAUTHORIZED, _) => Err(Failure::BadToken),
            (StatusCode::OK, body) => {
                serde_json::from_str(&body).map_err(|_| Failure::Other("it is no Hypex hub.".into()))
            }
            (status, body) => {
                Err(Failure::Other(format!("{status}. {}", text::shorten(&text::on_one_line(&body), 200))))
            }
        }
    }

    /// Whatever the hub answers, the browser goes nowhere else.
    fn url_in(&self, answer: &Value) -> Result<String, Failure> {
        let is_plain = |path: &&str| {
            path.starts_with('/') && path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_".contains(&byte))
        };
        let path = answer["path"].as_str().filter(is_plain).ok_or(Failure::Other("it is no Hypex hub.".into()))?;
        Ok(format!("{}{path}", self.hub))
    }
}

impl Failure {
    fn explain(&self, stored: &Stored) -> String {
        match self {
            Self::BadToken => {
                format!("{} does not take that token. Get one from its admin, and run :HypexAccount.", stored.hub)
            }
            Self::Other(cause) => format!("The hub {} failed: {cause}", stored.hub),
        }
    }
}

/// People leave out the scheme, and paste the address of any page.
fn origin_of(typed: &str) -> Result<String, String> {
    let parse = |scheme: &str| {
        Url::parse(&if typed.contains("://") { typed.into() } else { format!("{scheme}://{typed}") }).ok()
    };
    match parse("http").filter(is_loopback).or_else(|| parse("https")) {
        Some(url) if url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)) => Ok(url.origin().ascii_serialization()),
        _ => Err("A hub's address starts with https://, or with http:// on this machine: the token must not travel in the clear.".into()),
    }
}
