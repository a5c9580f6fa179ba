//! Gets pages and search results. Failures are sentences for the model.

mod address;
mod page;
pub mod search;

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures_util::StreamExt;
use hypex_provider::{http_client_for, root_cause};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use reqwest::{Response, Url};

use crate::files::blocking;
use crate::settings::WebSettings;

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_REDIRECTS: usize = 5;
const MAX_BODY_BYTES: usize = 5 << 20;
const MAX_URL_BYTES: usize = 4000;

pub struct Page {
    pub url: Url,
    pub text: String,
}

/// Refuses what can be refused without a lookup, which would already tell a name server the host.
pub fn parse_url(text: &str, settings: &WebSettings) -> Result<Url, String> {
    let text = text.trim();
    let parsed = Url::parse(&if text.contains("://") { text.into() } else { format!("https://{text}") });
    let is_plain =
        |url: &Url| ["http", "https"].contains(&url.scheme()) && url.username().is_empty() && url.password().is_none();
    let mut url = (parsed.ok().filter(|url| is_plain(url) && text.len() <= MAX_URL_BYTES))
        .ok_or("That is no http or https URL of up to 4,000 bytes without a password.")?;
    url.set_fragment(None);
    literal_address(&url).map_or(Ok(()), |address| check(address, &url, settings)).map(|()| url)
}

/// `may_visit` judges a redirect to another host.
pub async fn fetch(mut url: Url, settings: &WebSettings, may_visit: impl Fn(&Url) -> bool) -> Result<Page, String> {
    for _ in 0..=MAX_REDIRECTS {
        let response = get(&url, settings).await?;
        let target = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
        let Some(target) = target.and_then(|target| url.join(target.to_str().ok()?).ok()) else {
            return read(response).await.map(|text| Page { url, text });
        };
        let target = parse_url(target.as_str(), settings).map_err(|problem| format!("It redirects. {problem}"))?;
        if target.host() != url.host() && !may_visit(&target) {
            return Err(format!("It redirects to another host. If you want that page, fetch {target}"));
        }
        url = target;
    }
    Err(format!("It redirects more than {MAX_REDIRECTS} times."))
}

/// Dials only the addresses that it has checked, and so through no proxy.
async fn get(url: &Url, settings: &WebSettings) -> Result<Response, String> {
    let host = url.host_str().unwrap_or_default();
    let addresses: Vec<_> = match literal_address(url) {
        Some(address) => vec![SocketAddr::new(address, 0)],
        None => {
            tokio::net::lookup_host((host, 0)).await.map_err(|error| format!("Cannot find {host}: {error}."))?.collect()
        }
    };
    addresses.iter().try_for_each(|address| check(address.ip(), url, settings))?;
    let builder = http_client_for(url).no_proxy().resolve_to_addrs(host, &addresses).timeout(PATIENCE);
    let failed = |error| format!("Cannot fetch {url}: {}.", root_cause(&error));
    let request = blocking(|| builder.build()).await.map_err(failed)?.get(url.clone());
    request.header(ACCEPT, "text/markdown, text/html;q=0.9, */*;q=0.5").send().await.map_err(failed)
}

async fn read(response: Response) -> Result<String, String> {
    let (status, url) = (response.status(), response.url().clone());
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("text/html").to_lowercase();
    if !status.is_success() {
        return Err(format!("{url} answered {status}."));
    } else if !["text/", "json", "xml", "javascript", "yaml"].iter().any(|part| kind.contains(part)) {
        return Err(format!(
            "{url} is {}, and only text and HTML can be read.",
            hypex_workspace::text::shorten(&kind, 80)
        ));
    }
    let (mut chunks, mut body) = (response.bytes_stream(), Vec::new());
    while body.len() <= MAX_BODY_BYTES
        && let Some(chunk) = chunks.next().await
    {
        body.extend(chunk.map_err(|error| format!("{url} broke off: {}.", root_cause(&error)))?);
    }
    let cut = if body.len() > MAX_BODY_BYTES { "\n[only the first 5 MB were read]" } else { "" };
    let charset = kind
        .split_once("charset=")
        .and_then(|(_, name)| encoding_rs::Encoding::for_label(name.trim_matches('"').as_bytes()));
    let text = charset.unwrap_or(encoding_rs::UTF_8).decode(&body).0.into_owned();
    Ok(if kind.contains("html") { blocking(move || page::to_markdown(&text, &url)).await? } else { text } + cut)
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    url.host_str()?.trim_matches(['[', ']']).parse().ok()
}

fn check(address: IpAddr, url: &Url, settings: &WebSettings) -> Result<(), String> {
    let host = url.host_str().unwrap_or_default();
    let with_port = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
    let is_allowed = |entry: &String| [host, &with_port].iter().any(|name| name.eq_ignore_ascii_case(entry.trim()));
    match address::is_public(address) || settings.allowed_hosts.iter().any(is_allowed) {
        true => Ok(()),
        false => {
            Err(format!("{host} is a private or local address. The user can list it in the option web.allowed_hosts."))
        }
    }
}
