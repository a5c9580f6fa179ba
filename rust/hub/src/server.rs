//! The HTTP server, what its handlers share, and the pages of a share.

use std::collections::HashMap;
use std::error::Error;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use axum::{Router, middleware};
use hypex_sandbox::escaped;

use crate::database::{Database, Share};
use crate::{account, api};

const HOUR: Duration = Duration::from_secs(3600);
const VIEWS_PER_HOUR: u32 = 3600;

pub struct Limits {
    pub share_days: u32,
    pub shares_per_hour: u32,
    pub quota_mb: u32,
}

pub struct Hub {
    database: Mutex<Database>,
    pub limits: Limits,
    /// When each hour began and its count, by what is counted and for whom.
    rates: Mutex<HashMap<String, (Instant, u32)>>,
}

pub type Shared = State<Arc<Hub>>;
pub type Answer<T = Response> = Result<T, Refusal>;

/// With a sentence for the user.
pub struct Refusal(pub StatusCode, pub String);

pub async fn serve(database: Database, limits: Limits, address: SocketAddr) -> Result<(), Box<dyn Error>> {
    let hub = Arc::new(Hub { database: Mutex::new(database), limits, rates: Mutex::default() });
    let listener =
        tokio::net::TcpListener::bind(address).await.map_err(|error| format!("cannot listen on {address}: {error}"))?;
    println!("Listening on http://{}", listener.local_addr()?);
    tokio::spawn(sweep_hourly(hub.clone()));
    let routes = Router::new()
        .route("/", get(Redirect::to("/account")))
        .route("/s/{id}", get(share))
        .route("/s/{id}/frame", get(frame))
        .merge(api::routes())
        .merge(account::routes())
        .layer(middleware::map_response(hypex_sandbox::guard_response));
    Ok(axum::serve(listener, routes.with_state(hub)).await?)
}

impl Hub {
    /// Off the thread that serves, and one at a time.
    pub async fn with<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Database) -> rusqlite::Result<T> + Send + 'static,
    ) -> Answer<T> {
        let hub = self.clone();
        let done = tokio::task::spawn_blocking(move || work(&hub.database.lock().expect("no query panicked")));
        done.await.expect("no query panicked").map_err(|error| {
            eprintln!("{error}");
            Refusal(StatusCode::INTERNAL_SERVER_ERROR, "The hub's database failed. Its log has the cause.".into())
        })
    }

    pub fn limit_rate(&self, what: &str, whose: &str, per_hour: u32) -> Answer<()> {
        let mut rates = self.rates.lock().expect("nothing panics while counting");
        let rate = rates.entry(format!("{what} of {whose}")).or_insert((Instant::now(), 0));
        *rate = if rate.0.elapsed() >= HOUR { (Instant::now(), 1) } else { (rate.0, rate.1.saturating_add(1)) };
        let minutes = HOUR.saturating_sub(rate.0.elapsed()).as_secs().div_ceil(60);
        let refusal = || {
            Refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("The limit is {per_hour} {what} an hour. Try again in {minutes} min."),
            )
        };
        if rate.1 <= per_hour { Ok(()) } else { Err(refusal()) }
    }
}

async fn sweep_hourly(hub: Arc<Hub>) {
    loop {
        let _ = hub.with(Database::sweep).await;
        hub.rates.lock().expect("nothing panics while counting").retain(|_, (began, _)| began.elapsed() < HOUR);
        tokio::time::sleep(HOUR).await;
    }
}

async fn share(State(hub): Shared, Path(id): Path<String>) -> Answer {
    let Share { id, title, owner, expires, .. } =
        hub.with(move |database| database.share(&id)).await?.ok_or_else(no_share)?;
    let banner = format!(
        "<header><h1>{}</h1><span class=\"muted push\">Shared by {} with Hypex · until {expires}</span></header>",
        escaped(&title),
        escaped(&owner)
    );
    Ok(hypex_sandbox::alone(&title, &format!("/s/{id}/frame"), &banner))
}

/// What its author allowed the artifact does not hold for those who look at it.
async fn frame(State(hub): Shared, Path(id): Path<String>, request: HeaderMap) -> Answer {
    let share = hub.with(move |database| database.share(&id)).await?.ok_or_else(no_share)?;
    hub.limit_rate("views", &share.id, VIEWS_PER_HOUR)?;
    let document = hub.with(move |database| database.document(&share.id)).await?.ok_or_else(no_share)?;
    Ok(hypex_sandbox::frame(document, &[], &request))
}

pub fn no_share() -> Refusal {
    Refusal(StatusCode::NOT_FOUND, "There is no such share. It may have expired or been deleted.".into())
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
