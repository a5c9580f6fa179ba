//! `/account`: a user's usage and shares, for a browser with a cookie.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use hypex_sandbox::{STYLE, digest, escaped};
use serde::Deserialize;

use crate::database::{Purpose, Share, Usage, User};
use crate::server::{Answer, Hub, Refusal, Shared};

const COOKIE: &str = "hypex_hub=";
const LISTED_DAYS: usize = 14;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/account", get(account).post(sign_in))
        .route("/account/enter/{link}", get(enter))
        .route("/account/leave", post(leave))
        .route("/account/delete/{id}", post(delete_share))
}

/// A token, or the proof that a form comes from the account's own page.
#[derive(Deserialize)]
struct Field {
    secret: String,
}

async fn account(State(hub): Shared, request: HeaderMap) -> Answer {
    let Some((user, cookie)) = visitor(&hub, &request).await? else { return Ok(sign_in_page("")) };
    let name = escaped(&user.name);
    let (usage, shares) = hub.with(move |database| Ok((database.usage_of(&user)?, database.shares_of(&user)?))).await?;
    let button = |action: &str, label: &str| {
        let proof = proof_for(&cookie);
        format!(
            "<form method=\"post\" action=\"/account/{action}\"><button name=\"secret\" value=\"{proof}\">{label}</button></form>"
        )
    };
    let total = std::array::from_fn(|column| usage.iter().map(|day| day.counts[column]).sum());
    let usage_row = |Usage { day, counts }: &Usage| row([day.clone()].into_iter().chain(counts.map(grouped)));
    let days: String = [&Usage { day: "<b>In all</b>".into(), counts: total }]
        .into_iter()
        .chain(usage.iter().take(LISTED_DAYS))
        .map(usage_row)
        .collect();
    let share_row = |Share { id, title, bytes, expires, .. }: &Share| {
        let link = format!("<a href=\"/s/{id}\">{}</a>", escaped(title));
        row([
            link,
            format!("{} KB", grouped((bytes + 999) / 1000)),
            expires.clone(),
            button(&format!("delete/{id}"), "Delete"),
        ])
    };
    let shares = match shares.iter().map(share_row).collect::<String>() {
        none if none.is_empty() => {
            "<p class=\"muted\">Nothing is shared. An artifact's Share button makes a link.</p>".into()
        }
        rows => format!("<table><tr><th>Artifact<th>Size<th>Until<th></tr>{rows}</table>"),
    };
    Ok(page(
        &format!("<span class=\"push\">{name}</span>{}", button("leave", "Sign out")),
        &format!(
            "<h2>Usage</h2><table><tr><th>Day (UTC)<th>Turns<th>Tokens in<th>Tokens out</tr>{days}</table>\
            <p class=\"muted\">The hub gets these counts, and never a message or a file.</p><h2>Shares</h2>{shares}"
        ),
    ))
}

async fn sign_in(State(hub): Shared, request: HeaderMap, Form(Field { secret }): Form<Field>) -> Answer {
    let user = hub.with(move |database| database.user_with(secret.trim(), Purpose::Token)).await?;
    admit(&hub, user, &request, "That token is wrong or has been revoked.").await
}

async fn enter(State(hub): Shared, Path(link): Path<String>, request: HeaderMap) -> Answer {
    let user = hub.with(move |database| {
        database.user_with(&link, Purpose::Link)?.map(|user| database.forget_secret(&link).map(|()| user)).transpose()
    });
    admit(&hub, user.await?, &request, "That link has been used or has expired. :HypexAccount makes another.").await
}

async fn leave(State(hub): Shared, request: HeaderMap, Form(field): Form<Field>) -> Answer<Redirect> {
    let (_, cookie) = sender_of(&hub, &request, &field).await?;
    hub.with(move |database| database.forget_secret(&cookie)).await.map(|()| Redirect::to("/account"))
}

async fn delete_share(
    State(hub): Shared,
    Path(id): Path<String>,
    request: HeaderMap,
    Form(field): Form<Field>,
) -> Answer<Redirect> {
    let (user, _) = sender_of(&hub, &request, &field).await?;
    hub.with(move |database| database.delete_share(&user, &id)).await.map(|_| Redirect::to("/account"))
}

async fn admit(hub: &Arc<Hub>, user: Option<User>, request: &HeaderMap, problem: &str) -> Answer {
    let Some(user) = user else { return Ok((StatusCode::UNAUTHORIZED, sign_in_page(problem)).into_response()) };
    let cookie = hub.with(move |database| database.create_secret(&user, Purpose::Cookie)).await?;
    let secure = if request.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https") { "; Secure" } else { "" };
    let seconds = Purpose::Cookie.seconds().unwrap_or_default();
    let set = format!("{COOKIE}{cookie}; Path=/account; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    Ok(([(header::SET_COOKIE, set)], Redirect::to("/account")).into_response())
}

/// The user and their cookie.
async fn visitor(hub: &Arc<Hub>, request: &HeaderMap) -> Answer<Option<(User, String)>> {
    let cookies = request.get(header::COOKIE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let cookie = cookies.split(';').find_map(|each| each.trim().strip_prefix(COOKIE)).unwrap_or_default().to_owned();
    hub.with(move |database| Ok(database.user_with(&cookie, Purpose::Cookie)?.map(|user| (user, cookie)))).await
}

async fn sender_of(hub: &Arc<Hub>, request: &HeaderMap, field: &Field) -> Answer<(User, String)> {
    let sender = visitor(hub, request).await?.filter(|(_, cookie)| digest(proof_for(cookie)) == digest(&field.secret));
    sender.ok_or(Refusal(StatusCode::FORBIDDEN, "Open /account again, and do it from there.".into()))
}

fn proof_for(cookie: &str) -> String {
    digest(format!("form {cookie}"))
}

fn sign_in_page(problem: &str) -> Response {
    let form = "<form method=\"post\" action=\"/account\"><input name=\"secret\" type=\"password\" aria-label=\"Token\" \
        placeholder=\"Token\" size=\"44\" required> <button class=\"primary\">Sign in</button></form>";
    let help = "Run :HypexAccount in Neovim, or paste the token that this hub's admin gave you.";
    page("", &format!("<h2>Sign in</h2><p role=\"alert\">{problem}</p><p class=\"muted\">{help}</p>{form}"))
}

fn page(corner: &str, content: &str) -> Response {
    hypex_sandbox::page(format!(
        "<!doctype html><html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
        <link rel=\"icon\" href=\"data:,\"><title>Hypex account</title><style>{STYLE}</style>\
        <header><h1>Hypex hub</h1>{corner}</header><div class=\"column\">{content}</div>"
    ))
}

fn row(cells: impl IntoIterator<Item = String>) -> String {
    format!("<tr>{}</tr>", cells.into_iter().map(|cell| format!("<td>{cell}</td>")).collect::<String>())
}

fn grouped(number: i64) -> String {
    if number < 1000 { number.to_string() } else { format!("{},{:03}", grouped(number / 1000), number % 1000) }
}
