//! What the preview serves, once a request has been admitted.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures_util::stream;
use hypex_workspace::syntax;
use serde_json::{Value, json};

use super::Preview;
use crate::{Artifact, Fault, Kind};

/// For changes by other programs, and only while a page is on show.
const POLL: Duration = Duration::from_millis(500);
const MAX_HIGHLIGHTED_BYTES: usize = 300_000;

type Shared = State<Arc<Preview>>;
/// The token, an id and a version.
type AtVersion = Path<(String, String, u32)>;
type Answer<T = Response> = Result<T, Refusal>;

struct Refusal(String);

pub fn routes() -> Router<Arc<Preview>> {
    let file =
        |kind: &'static str, text: &'static str| get(move || async move { ([(header::CONTENT_TYPE, kind)], text) });
    Router::new()
        .route("/{token}/base.css", file("text/css", hypex_sandbox::STYLE))
        .route("/{token}/page.css", file("text/css", include_str!("../../page/page.css")))
        .route("/{token}/page.js", file("text/javascript", include_str!("../../page/page.js")))
        .route("/{token}/{id}/", get(page))
        .route("/{token}/{id}/events", get(events))
        .route("/{token}/{id}/hub", get(hub))
        .route("/{token}/{id}/{version}/source", get(source))
        .route("/{token}/{id}/{version}/highlighted", get(highlighted))
        .route("/{token}/{id}/{version}/self-contained", get(self_contained))
        .route("/{token}/{id}/{version}/rollback", post(roll_back))
        .route("/{token}/{id}/{version}/fix", post(fix))
        .route("/{token}/{id}/{version}/share", post(share))
        .route("/run/{id}/{key}/{version}", get(alone))
        .route("/run/{id}/{key}/{version}/frame", get(frame))
}

async fn page() -> Response {
    hypex_sandbox::page(include_str!("../../page/page.html").replace("PERMISSIONS", hypex_sandbox::PERMISSIONS))
}

/// The artifact as it is, and again whenever it changes.
async fn events(State(preview): Shared, Path((_, id)): Path<(String, String)>) -> impl IntoResponse {
    let states = stream::unfold((preview, id, None), async |(preview, id, sent)| {
        let found = loop {
            let changed = preview.changed.notified();
            let found = preview.owner.store().get(&id);
            if sent.as_ref() != Some(&found) {
                break found;
            }
            let _ = tokio::time::timeout(POLL, changed).await;
        };
        let state = match &found {
            Err(problem) => json!({ "problem": problem }),
            Ok(artifact) => json!({
                "artifact": artifact,
                "run": format!("/run/{id}/{}", preview.key_of(&id)),
                "installing": preview.owner.renderer().missing_for(artifact.latest().kind),
            }),
        };
        Some((Ok::<_, Infallible>(Event::default().data(state.to_string())), (preview, id, Some(found))))
    });
    Sse::new(states)
}

async fn hub(State(preview): Shared) -> Json<Option<String>> {
    Json(preview.owner.hub())
}

async fn source(State(preview): Shared, Path((_, id, version)): AtVersion) -> Answer {
    let (_, kind, source) = preview.read(&id, version)?;
    Ok(download(format!("{id}-v{version}.{}", kind.extension()), source))
}

/// Pairs of a text and its style, which the page turns into nodes.
async fn highlighted(State(preview): Shared, Path((_, id, version)): AtVersion) -> Answer<Json<Value>> {
    let (_, kind, source) = preview.read(&id, version)?;
    let highlighting = tokio::task::spawn_blocking(move || {
        let (mut pieces, mut done) = (Vec::new(), 0);
        if source.len() <= MAX_HIGHLIGHTED_BYTES {
            syntax::highlight(kind.name(), &source, |bytes, style| {
                pieces.extend([json!([source[done..bytes.start], null]), json!([source[bytes.clone()], style])]);
                done = bytes.end;
            });
        }
        pieces.into_iter().chain([json!([source[done..], null])]).collect()
    });
    Ok(Json(highlighting.await.map_err(|error| error.to_string())?))
}

async fn self_contained(State(preview): Shared, Path((_, id, version)): AtVersion) -> Answer {
    let (artifact, kind, source) = preview.read(&id, version)?;
    let document = preview.owner.renderer().render(kind, &source).await.map_err(Fault::into_message)?;
    let file = hypex_sandbox::self_contained(&artifact.title, &document, &preview.owner.allowed_origins());
    Ok(download(format!("{id}.html"), file))
}

async fn roll_back(State(preview): Shared, Path((_, id, version)): AtVersion) -> Answer<()> {
    preview.owner.rolled_back(preview.owner.store().roll_back(&id, version)?);
    preview.announce_change();
    Ok(())
}

async fn fix(State(preview): Shared, Path((_, id, version)): AtVersion, faults: String) -> Answer<()> {
    preview.owner.ask_to_fix(&preview.owner.store().get(&id)?, version, &faults);
    Ok(())
}

async fn share(State(preview): Shared, Path((_, id, version)): AtVersion, hub: String) -> Answer<String> {
    Ok(preview.owner.share(&preview.owner.store().get(&id)?, version, &hub).await?)
}

async fn alone(State(preview): Shared, Path((id, key, version)): Path<(String, String, u32)>) -> Answer {
    Ok(hypex_sandbox::alone(&preview.owner.store().get(&id)?.title, &format!("/run/{id}/{key}/{version}/frame"), ""))
}

async fn frame(
    State(preview): Shared,
    Path((id, _, version)): Path<(String, String, u32)>,
    request: HeaderMap,
) -> Response {
    // In a task of its own, so that a reload does not end an installation.
    let rendering = tokio::spawn(async move {
        let rendered = match preview.read(&id, version) {
            Ok((_, kind, source)) => preview.owner.renderer().render(kind, &source).await,
            Err(problem) => Err(Fault::InSetup(problem)),
        };
        hypex_sandbox::frame(
            rendered.unwrap_or_else(|fault| fault.document()),
            &preview.owner.allowed_origins(),
            &request,
        )
    });
    rendering.await.map_err(|error| Refusal(error.to_string())).into_response()
}

impl Preview {
    fn read(&self, id: &str, number: u32) -> Result<(Artifact, Kind, String), String> {
        let artifact = self.owner.store().get(id)?;
        let version = artifact.version(number)?;
        let (kind, source) = (version.kind, version.source()?);
        Ok((artifact, kind, source))
    }
}

/// Never shown, since it would run with the page's own rights.
fn download(name: String, text: String) -> Response {
    let disposition = format!("attachment; filename=\"{name}\"");
    ([(header::CONTENT_TYPE, "application/octet-stream".into()), (header::CONTENT_DISPOSITION, disposition)], text)
        .into_response()
}

impl From<String> for Refusal {
    fn from(problem: String) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, self.0).into_response()
    }
}
