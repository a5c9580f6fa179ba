//! What Hypex asks of the hub, with a token.

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use hypex_sandbox::MAX_DOCUMENT_BYTES;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::database::{Purpose, Tokens, User};
use crate::server::{Answer, Hub, Refusal, Shared, no_share};

const REQUESTS_PER_HOUR: u32 = 3600;
const MAX_TITLE_BYTES: usize = 300;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/api/me", get(me))
        .route("/api/link", post(link))
        .route("/api/turns", post(count_turn))
        // Room for JSON's escapes.
        .route("/api/shares", post(share).layer(DefaultBodyLimit::max(2 * MAX_DOCUMENT_BYTES)))
        .route("/api/shares/{id}", delete(delete_share))
}

/// Known before any body is read.
struct Bearer(User);

impl FromRequestParts<Arc<Hub>> for Bearer {
    type Rejection = Refusal;

    async fn from_request_parts(request: &mut Parts, hub: &Arc<Hub>) -> Answer<Self> {
        let given =
            request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
        let token = given.unwrap_or_default().to_owned();
        let user = hub.with(move |database| database.user_with(&token, Purpose::Token)).await?;
        let user = user.ok_or(Refusal(StatusCode::UNAUTHORIZED, "The token is wrong or has been revoked.".into()))?;
        hub.limit_rate("requests", &user.name, REQUESTS_PER_HOUR).map(|()| Self(user))
    }
}

#[derive(Deserialize)]
struct NewShare {
    title: String,
    document: String,
}

async fn me(Bearer(user): Bearer) -> Json<Value> {
    Json(json!({ "name": user.name }))
}

/// So that the token itself never stands in a browser's history.
async fn link(State(hub): Shared, Bearer(user): Bearer) -> Answer<Json<Value>> {
    let link = hub.with(move |database| database.create_secret(&user, Purpose::Link)).await?;
    Ok(Json(json!({ "path": format!("/account/enter/{link}") })))
}

async fn count_turn(State(hub): Shared, Bearer(user): Bearer, Json(tokens): Json<Tokens>) -> Answer<Json<Value>> {
    hub.with(move |database| database.count_turn(&user, &tokens)).await.map(|()| Json(json!({})))
}

async fn share(State(hub): Shared, Bearer(user): Bearer, Json(new): Json<NewShare>) -> Answer<Json<Value>> {
    if new.document.len() > MAX_DOCUMENT_BYTES || new.title.len() > MAX_TITLE_BYTES {
        return Err(Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            "A share has at most 10 MB, and its title 300 bytes.".into(),
        ));
    }
    hub.limit_rate("shares", &user.name, hub.limits.shares_per_hour)?;
    let (quota_mb, days) = (hub.limits.quota_mb, hub.limits.share_days);
    let added = hub.with(move |database| {
        let bytes = database.shares_of(&user)?.iter().map(|share| share.bytes).sum::<i64>() + new.document.len() as i64;
        (bytes <= i64::from(quota_mb) << 20)
            .then(|| database.add_share(&user, &new.title, &new.document, days))
            .transpose()
    });
    let full = || {
        Refusal(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("Your shares would pass {quota_mb} MB. Delete some on your account's page."),
        )
    };
    Ok(Json(json!({ "path": format!("/s/{}", added.await?.ok_or_else(full)?) })))
}

async fn delete_share(State(hub): Shared, Bearer(user): Bearer, Path(id): Path<String>) -> Answer<()> {
    hub.with(move |database| database.delete_share(&user, &id)).await?.then_some(()).ok_or_else(no_share)
}
