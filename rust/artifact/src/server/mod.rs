//! The preview server. It listens on loopback, and all but the artifacts' own frames is behind a token.

mod pages;

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use async_trait::async_trait;
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use hypex_sandbox::{digest, secret};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use crate::{Artifact, Renderer, Store};

/// What the server needs of the program that runs it. Failures are sentences.
#[async_trait]
pub trait Owner: Send + Sync {
    fn store(&self) -> Store;
    fn renderer(&self) -> &Renderer;
    /// Those that artifacts may reach.
    fn allowed_origins(&self) -> Vec<String>;
    /// Where a share would go.
    fn hub(&self) -> Option<String>;
    /// Gives the URL. It fails unless `hub` is still the one that the user agreed to.
    async fn share(&self, artifact: &Artifact, version: u32, hub: &str) -> Result<String, String>;
    fn rolled_back(&self, artifact: Artifact);
    fn ask_to_fix(&self, artifact: &Artifact, version: u32, faults: &str);
}

pub struct Preview {
    owner: Arc<dyn Owner>,
    port: u16,
    token: String,
    changed: Notify,
}

impl Preview {
    /// With port 0, the system picks one.
    pub async fn start(owner: Arc<dyn Owner>, port: u16) -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
        let preview =
            Arc::new(Self { owner, port: listener.local_addr()?.port(), token: secret(32), changed: Notify::new() });
        let routes = pages::routes()
            .layer(middleware::from_fn_with_state(preview.clone(), admit))
            .layer(middleware::map_response(hypex_sandbox::guard_response))
            .with_state(preview.clone());
        tokio::spawn(async { axum::serve(listener, routes).await });
        Ok(preview)
    }

    pub fn url(&self, id: &str) -> String {
        format!("http://127.0.0.1:{}/{}/{id}/", self.port, self.token)
    }

    /// Makes open pages look at their artifacts at once.
    pub fn announce_change(&self) {
        self.changed.notify_waiters();
    }

    /// An artifact can read its own address, so that holds a key to nothing but itself.
    fn key_of(&self, id: &str) -> String {
        digest(format!("{}/{id}", self.token))[..32].to_owned()
    }
}

/// Any port will do, since SSH may forward from another. It is the name that DNS rebinding changes.
async fn admit(State(preview): State<Arc<Preview>>, request: Request, next: Next) -> Response {
    let headers = request.headers();
    let text_of = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text_of(header::HOST).unwrap_or_default();
    let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok()).map_or(host, |(name, _)| name);
    let is_local = ["127.0.0.1", "localhost", "[::1]"].contains(&name);
    let is_own_page = text_of(header::ORIGIN).is_none_or(|origin| origin.strip_prefix("http://") == Some(host));
    let is_allowed = match request.uri().path().split('/').collect::<Vec<_>>()[..] {
        ["", "run", id, key, ..] => digest(key) == digest(preview.key_of(id)),
        ["", token, ..] => digest(token) == digest(&preview.token),
        _ => false,
    };
    match is_local && is_own_page && is_allowed {
        true => next.run(request).await,
        false => {
            (StatusCode::FORBIDDEN, "This address is not valid. :HypexArtifacts gives the current one.").into_response()
        }
    }
}
