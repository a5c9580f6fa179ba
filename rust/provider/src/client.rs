//! The HTTP side of a request, whatever its protocol.

use std::collections::BTreeMap;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use serde::Serializer;
use serde_json::{Map, Value, json};

use crate::error::root_cause;
use crate::protocol::Job;
use crate::{Completion, Delta, Error, Message, ModelInfo, OLLAMA_CONTEXT, Protocol, Request, models, reply};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
const DOCUMENT_TIMEOUT: Duration = Duration::from_secs(20);
const IDLE_TIMEOUT: Duration = Duration::from_secs(300);
/// A local server is silent for as long as a model on a CPU takes to write a whole call.
const LOCAL_IDLE_TIMEOUT: Duration = Duration::from_secs(900);
const MAX_DOCUMENT_BYTES: usize = 16 << 20;
const MAX_REDIRECTS: usize = 5;
/// Anything shorter is a placeholder, and blanking it would garble messages.
const MIN_SECRET_BYTES: usize = 8;

#[derive(Clone, Default)]
pub struct Endpoint {
    pub name: String,
    pub protocol: Protocol,
    pub base_url: String,
    pub api_key: Option<String>,
    pub headers: BTreeMap<String, String>,
    pub extra_body: Map<String, Value>,
    pub context_window: Option<u64>,
    pub max_output_tokens: Option<u64>,
    /// Whether `reasoning_content` goes back. `None`: where the model sent it.
    pub echo_reasoning: Option<bool>,
    pub idle_timeout: Option<Duration>,
}

pub struct Client {
    http: reqwest::Client,
    endpoint: Endpoint,
    idle_timeout: Duration,
}

/// A request that no longer borrows the session it was made from.
#[derive(Clone)]
pub struct EncodedRequest {
    pub has_images: bool,
    path: String,
    origin: String,
    body: Bytes,
}

/// For requests to that one server. It follows no redirect.
pub fn http_client_for(url: &reqwest::Url) -> reqwest::ClientBuilder {
    let mut builder = reqwest::Client::builder()
        .user_agent(concat!("hypex/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    if is_loopback(url) {
        // What is meant for this machine must not travel through $HTTP_PROXY.
        builder = builder.no_proxy();
    }
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

pub fn is_loopback(url: &reqwest::Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

impl Client {
    /// Reads the system's certificates for an `https` endpoint, which blocks for a moment.
    pub fn new(mut endpoint: Endpoint) -> Result<Self, Error> {
        let base_url = endpoint.base_url.trim_end_matches('/');
        endpoint.base_url =
            base_url.strip_suffix("/v1").filter(|_| endpoint.protocol == Protocol::Ollama).unwrap_or(base_url).into();
        let unreachable = |cause: String| Error::Unreachable { url: endpoint.name.clone(), cause };
        let url = reqwest::Url::parse(&endpoint.base_url).map_err(|error| unreachable(error.to_string()))?;
        let origin = url.origin();

        // reqwest would carry keys in headers that it does not know to another host.
        let redirects = reqwest::redirect::Policy::custom(move |attempt| {
            if attempt.url().origin() == origin && attempt.previous().len() <= MAX_REDIRECTS {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        let builder = http_client_for(&url).default_headers(headers_of(&endpoint)?).redirect(redirects);
        let http = builder.build().map_err(|error| unreachable(root_cause(&error)))?;
        let default_timeout =
            if is_loopback(&url) || endpoint.protocol == Protocol::Ollama { LOCAL_IDLE_TIMEOUT } else { IDLE_TIMEOUT };
        Ok(Self { http, idle_timeout: endpoint.idle_timeout.unwrap_or(default_timeout), endpoint })
    }

    /// The same connections and key, with the settings of one model.
    pub fn with(&self, change: impl FnOnce(&mut Endpoint)) -> Self {
        let mut endpoint = self.endpoint.clone();
        change(&mut endpoint);
        Self { http: self.http.clone(), endpoint, idle_timeout: self.idle_timeout }
    }

    pub fn encode(&self, request: &Request<'_>) -> EncodedRequest {
        let job = Job::new(&self.endpoint, request);
        let (path, body) = job.encode();
        let has_images =
            request.messages.iter().any(|message| matches!(message, Message::User { images: [_, ..], .. }));
        EncodedRequest { has_images, path, origin: job.origin, body: with_history_last(&body).into() }
    }

    /// Dropping the future closes the connection.
    pub async fn stream(
        &self,
        request: EncodedRequest,
        mut on_delta: impl FnMut(Delta<'_>) + Send,
    ) -> Result<Completion, Error> {
        let patience = self.idle_timeout * reply::PATIENCE_AT_START;
        let streaming = async {
            let sending = tokio::time::timeout(patience, self.send(self.post(&request.path, request.body)));
            let body = sending.await.map_err(|_| Error::Silent(patience.as_secs()))??.bytes_stream();
            let body = body.map_err(|error| std::io::Error::other(root_cause(&error)));
            reply::read(self.endpoint.protocol, body, request.origin, self.idle_timeout, &mut on_delta).await
        };
        streaming.await.map_err(|error| error.map_text(|text| self.without_secrets(text)))
    }

    /// Those that can chat.
    pub async fn list_models(&self) -> Result<Vec<ModelInfo>, Error> {
        let path = match self.endpoint.protocol {
            Protocol::OpenaiChat | Protocol::OpenaiResponses => "models",
            Protocol::Anthropic => "models?limit=1000",
            Protocol::Gemini => "models?pageSize=1000",
            Protocol::Ollama => "api/tags",
        };
        Ok(models::in_listing(&self.document(self.http.get(self.url(path))).await?))
    }

    /// What the provider does not say stays unknown.
    pub async fn describe_model(&self, id: &str) -> ModelInfo {
        if self.endpoint.protocol == Protocol::Ollama {
            let shown = self.document(self.post("api/show", json!({ "model": id }).to_string().into())).await;
            let trained = shown.ok().as_ref().and_then(models::trained_window).unwrap_or(u64::MAX);
            return ModelInfo {
                id: id.into(),
                context_window: Some(trained.min(self.endpoint.context_window.unwrap_or(OLLAMA_CONTEXT))),
                price: None,
            };
        }
        self.list_models().await.into_iter().flatten().find(|model| model.id == id).unwrap_or_default()
    }

    /// The base URL may end in a query, as some gateways need.
    fn url(&self, path: &str) -> String {
        match self.endpoint.base_url.split_once('?') {
            Some((base, query)) => {
                format!("{}/{path}{}{query}", base.trim_end_matches('/'), if path.contains('?') { '&' } else { '?' })
            }
            None => format!("{}/{path}", self.endpoint.base_url),
        }
    }

    fn post(&self, path: &str, body: Bytes) -> reqwest::RequestBuilder {
        self.http.post(self.url(path)).header(CONTENT_TYPE, "application/json").body(body)
    }

    async fn document(&self, request: reqwest::RequestBuilder) -> Result<Value, Error> {
        let response = self.send(request.timeout(DOCUMENT_TIMEOUT)).await?;
        serde_json::from_str(&read_document(response).await).map_err(|error| Error::Malformed(error.to_string()))
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> Result<reqwest::Response, Error> {
        let response = request.send().await.map_err(|error| {
            // The origin alone, since a URL can hold a password.
            let url = error.url().map(|url| url.origin().ascii_serialization()).unwrap_or_default();
            let cause = root_cause(&error);
            if let Some(fault) = cause.strip_prefix("invalid peer certificate: ") {
                Error::Untrusted(fault.into())
            } else if error.is_connect() || error.is_timeout() {
                Error::Unreachable { url, cause }
            } else {
                Error::CutOff(cause)
            }
        })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Err(Error::from_response(status, &headers, &self.without_secrets(&read_document(response).await)))
    }

    /// Some servers quote the key that they refuse, and errors end up in the session log.
    fn without_secrets(&self, text: &str) -> String {
        let in_headers = self.endpoint.headers.values().filter_map(|value| value.rsplit(' ').next());
        let secrets = self.endpoint.api_key.as_deref().into_iter().chain(in_headers);
        secrets
            .filter(|secret| secret.len() >= MIN_SECRET_BYTES)
            .fold(text.to_owned(), |text, secret| text.replace(secret, "[key]"))
    }
}

/// So that each request starts with the bytes of the one before.
fn with_history_last(body: &Value) -> Vec<u8> {
    let mut fields: Vec<_> = body.as_object().into_iter().flatten().collect();
    fields.sort_by_key(|(name, _)| matches!(name.as_str(), "contents" | "input" | "messages"));
    let mut bytes = Vec::new();
    serde_json::Serializer::new(&mut bytes).collect_map(fields).expect("a Value is JSON");
    bytes
}

fn headers_of(endpoint: &Endpoint) -> Result<HeaderMap, Error> {
    let key = endpoint.api_key.clone().map(|key| match endpoint.protocol {
        Protocol::Anthropic => ("x-api-key", key),
        Protocol::Gemini => ("x-goog-api-key", key),
        _ => ("authorization", format!("Bearer {key}")),
    });
    let version = (endpoint.protocol == Protocol::Anthropic).then(|| ("anthropic-version", "2023-06-01".to_owned()));
    let mut headers = HeaderMap::new();
    for (name, value) in key
        .into_iter()
        .chain(version)
        .chain(endpoint.headers.iter().map(|(name, value)| (name.as_str(), value.clone())))
    {
        let parsed = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
        let (name, mut value) = parsed.ok_or_else(|| Error::MalformedHeader(name.into()))?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// As much of the body as arrives, within a limit.
pub async fn read_document(response: reqwest::Response) -> String {
    let mut chunks = response.bytes_stream();
    let mut body = Vec::new();
    while body.len() < MAX_DOCUMENT_BYTES
        && let Some(Ok(chunk)) = chunks.next().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}
