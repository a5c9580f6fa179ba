//! The search engines. Only an answer that says so counts as "no results".

use hypex_provider::{http_client_for, read_document, root_cause};
use reqwest::{StatusCode, Url};
use serde_json::Value;

use super::{PATIENCE, page};
use crate::files::blocking;
use crate::settings::{Engine, WebSettings, variable};

const MAX_RESULTS: usize = 10;

pub struct Hit {
    pub title: String,
    pub url: Url,
    pub snippet: String,
}

pub async fn search(query: &str, settings: &WebSettings) -> Result<Vec<Hit>, String> {
    let (engine, mut url) = (settings.search, settings.search_endpoint()?);
    let host = url.host_str().unwrap_or_default().to_owned();
    url.query_pairs_mut()
        .append_pair("q", query)
        .extend_pairs((engine == Engine::Searxng).then_some(("format", "json")));
    let (builder, failed) =
        (http_client_for(&url).timeout(PATIENCE), |error| format!("Cannot reach {host}: {}.", root_cause(&error)));
    let mut request = blocking(|| builder.build()).await.map_err(failed)?.get(url.clone());
    if engine == Engine::Brave {
        let key = variable(&settings.search_key_env)
            .ok_or_else(|| format!("Brave needs a key. The user has to set ${}.", settings.search_key_env))?;
        request = request.header("x-subscription-token", key).header("accept", "application/json");
    }
    let response = request.send().await.map_err(failed)?;
    let (status, body) = (response.status(), read_document(response).await);
    let hits = blocking(move || match engine {
        // DuckDuckGo answers 202 with its challenge.
        _ if status != StatusCode::OK => None,
        Engine::Duckduckgo => in_duckduckgo(&body, &url),
        Engine::Searxng => in_searxng(&serde_json::from_str(&body).ok()?),
        Engine::Brave => in_brave(&serde_json::from_str(&body).ok()?),
    });
    let mut hits = hits.await.ok_or_else(|| {
        format!("{host} gave no results page ({status}): it blocked the search, or its page has changed. The option web.search names another engine.")
    })?;
    hits.truncate(MAX_RESULTS);
    Ok(hits)
}

fn in_duckduckgo(html: &str, base: &Url) -> Option<Vec<Hit>> {
    let document = page::parse(html).ok()?;
    let hit = |result| {
        let link = page::first(result, "a.result__a")?;
        let url = base.join(link.attr("href")?).ok()?;
        let unwrapped = url.query_pairs().find(|(name, _)| name == "uddg").and_then(|(_, target)| target.parse().ok());
        let snippet = page::first(result, ".result__snippet").map(page::words_of).unwrap_or_default();
        Some(Hit { title: page::words_of(link), url: unwrapped.unwrap_or(url), snippet })
    };
    let hits: Vec<_> =
        page::all(document.root_element(), ".result:not(.result--ad)").into_iter().filter_map(hit).collect();
    (!hits.is_empty() || page::first(document.root_element(), ".result--no-result, .no-results").is_some())
        .then_some(hits)
}

/// With no result and engines that failed, nothing was searched.
fn in_searxng(answer: &Value) -> Option<Vec<Hit>> {
    let has_failures = answer["unresponsive_engines"].as_array().is_some_and(|engines| !engines.is_empty());
    listed(&answer["results"], "content").filter(|hits| !(hits.is_empty() && has_failures))
}

/// It leaves `web` out where it found nothing.
fn in_brave(answer: &Value) -> Option<Vec<Hit>> {
    if answer["type"] == "search" && answer["web"].is_null() {
        Some(Vec::new())
    } else {
        listed(&answer["web"]["results"], "description")
    }
}

fn listed(results: &Value, snippet_field: &str) -> Option<Vec<Hit>> {
    let words = |html: &Value| {
        page::parse(html.as_str().unwrap_or_default())
            .map(|parsed| page::words_of(parsed.root_element()))
            .unwrap_or_default()
    };
    let hit = |result: &Value| {
        Some(Hit {
            title: words(&result["title"]),
            url: result["url"].as_str()?.parse().ok()?,
            snippet: words(&result[snippet_field]),
        })
    };
    let hits: Vec<_> = results.as_array()?.iter().take(MAX_RESULTS).filter_map(hit).collect();
    (!hits.is_empty() || results.as_array()?.is_empty()).then_some(hits)
}
