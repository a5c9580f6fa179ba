//! Turns each vendor's way of failing into one line that names the fix.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

const MAX_MESSAGE_CHARS: usize = 400;
const MAX_PAIRED_BYTES: usize = 2000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("Cannot reach {url}: {cause}. Start the server, or correct base_url.")]
    Unreachable { url: String, cause: String },
    #[error("The server's certificate is not trusted ({0}). Add its authority to the system's, or to $SSL_CERT_FILE.")]
    Untrusted(String),
    #[error("The API key was refused ({0}). Check api_key_env or api_key_cmd, or type another with :HypexModel key.")]
    BadKey(String),
    #[error("The header {0:?} holds characters that HTTP cannot carry. Check the key, and the option headers.")]
    MalformedHeader(String),
    #[error("The account has no quota left ({0}). Add credit, or choose another provider with :HypexModel.")]
    NoQuota(String),
    /// `window` is the model's, where the server named it.
    #[error(
        "The message does not fit the model's context ({message}). Take it back with :HypexRewind, or choose a larger model."
    )]
    ContextOverflow { message: String, window: Option<u64> },
    #[error("This model cannot call tools ({0}).")]
    ToolsUnsupported(String),
    #[error("The server refused the earlier reasoning ({0}). Go on with /compact.")]
    StaleReasoning(String),
    #[error(
        "The server has no such model or path ({0}). Choose one with :HypexModel, or check that base_url ends in its version, such as /v1."
    )]
    NotFound(String),
    #[error("The server is busy or failing ({message}). Try again later.")]
    Busy { message: String, retry_after: Option<Duration> },
    #[error("The server answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("The server failed in mid-reply: {0}")]
    InStream(String),
    #[error("The reply was cut off: {0}.")]
    CutOff(String),
    #[error("The server was silent for {0} s. If the model is that slow, raise idle_timeout.")]
    Silent(u64),
    #[error("The answer is not a model's reply ({0}). Check base_url and protocol.")]
    Malformed(String),
}

impl Error {
    pub fn from_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let json = serde_json::from_str(body).unwrap_or(Value::Null);
        let message = one_line(message_in(&json).unwrap_or(body));
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let is_passing =
            header("x-should-retry").map_or(matches!(status, 408 | 409 | 429 | 500 | 502..), |said| said == "true");
        match (Self::by_marker(&message, body), status) {
            (_, 401) => Self::BadKey(message),
            (Some(error), _) => error,
            (_, 402) => Self::NoQuota(message),
            (_, 404) => Self::NotFound(message),
            (_, 413) => Self::ContextOverflow { message, window: None },
            (_, 300..=399) => {
                Self::Refused { status, message: "a redirect to another host. Put its address in base_url.".into() }
            }
            _ if is_passing => {
                Self::Busy { message: format!("{status}: {message}"), retry_after: retry_after(header, &json) }
            }
            _ if message.contains("reasoning_content") => Self::Refused {
                status,
                message: format!("{message} (the option echo_reasoning says whether that is sent)"),
            },
            _ => Self::Refused { status, message },
        }
    }

    pub(crate) fn in_stream(error: &Value) -> Self {
        let whole = error.to_string();
        let message = one_line(message_in(error).unwrap_or(&whole));
        let status = ["/code", "/error/code"].iter().find_map(|place| error.pointer(place)?.as_u64());
        let is_busy = matches!(status, Some(429 | 502..=529))
            || BUSY_MARKERS.iter().any(|marker| whole.to_lowercase().contains(marker));
        match Self::by_marker(&message, &whole) {
            Some(error) => error,
            None if is_busy => Self::Busy { message, retry_after: None },
            None => Self::InStream(message),
        }
    }

    /// Vendors have no common way to say that a model is blind, or that it cannot decode a picture.
    pub fn is_about_images(&self) -> bool {
        let (Self::Refused { message, .. }
        | Self::NotFound(message)
        | Self::Busy { message, .. }
        | Self::InStream(message)) = self
        else {
            return false;
        };
        ["image", "multimodal", "multi-modal", "vision", "content must be a string"]
            .iter()
            .any(|word| message.to_lowercase().contains(word))
    }

    pub(crate) fn map_text(mut self, change: impl Fn(&str) -> String) -> Self {
        match &mut self {
            Self::Silent(_) | Self::MalformedHeader(_) => {}
            Self::Unreachable { cause: text, .. }
            | Self::ContextOverflow { message: text, .. }
            | Self::Busy { message: text, .. }
            | Self::Refused { message: text, .. }
            | Self::Untrusted(text)
            | Self::BadKey(text)
            | Self::NoQuota(text)
            | Self::ToolsUnsupported(text)
            | Self::StaleReasoning(text)
            | Self::NotFound(text)
            | Self::InStream(text)
            | Self::CutOff(text)
            | Self::Malformed(text) => *text = change(text),
        }
        self
    }

    fn by_marker(message: &str, body: &str) -> Option<Self> {
        let (body, message) = (body.to_lowercase(), message.to_owned());
        let mentions = |markers: &[&str]| markers.iter().any(|marker| body.contains(marker));
        // A long answer quotes the request, where any two words can meet.
        let pairs = |(one, other)| body.len() <= MAX_PAIRED_BYTES && mentions(one) && mentions(other);
        let number_after = |marker: &&str| {
            body.split_once(marker)?.1.trim_start().split(|char: char| !char.is_ascii_digit()).next()?.parse().ok()
        };
        Some(match () {
            () if mentions(BAD_KEY_MARKERS) => Self::BadKey(message),
            () if mentions(NO_QUOTA_MARKERS) => Self::NoQuota(message),
            () if mentions(OVERFLOW_MARKERS) || pairs(OVERFLOW_PAIRS) => {
                Self::ContextOverflow { message, window: WINDOW_MARKERS.iter().find_map(number_after) }
            }
            () if mentions(NO_TOOLS_MARKERS) => Self::ToolsUnsupported(message),
            () if mentions(STALE_REASONING_MARKERS) || pairs(STALE_REASONING_PAIRS) => Self::StaleReasoning(message),
            () if mentions(NO_MODEL_MARKERS) => Self::NotFound(message),
            () => return None,
        })
    }
}

const BAD_KEY_MARKERS: &[&str] = &["api key not valid", "incorrect api key"];
const NO_QUOTA_MARKERS: &[&str] = &["credit balance is too low", "insufficient balance", "insufficient_quota"];
const OVERFLOW_MARKERS: &[&str] = &[
    "context_length_exceeded",
    "exceed context limit",
    "exceed_context_size_error",
    "exceeds the available context size",
    "exceeds the context length",
    "exceeds the maximum number of tokens",
    "input is too long",
    "maximum context length is",
    "maximum prompt length is",
    "prompt exceeds max length",
    "prompt is too long",
    "prompt too long",
    "range of input length should be",
    "reduce the length of the messages",
    "too large for model with",
];
const OVERFLOW_PAIRS: (&[&str], &[&str]) = (
    &["context length", "context size", "context window", "model length", "model token limit", "prompt token count"],
    &["exceed", "greater than", "longer than", "overflow", "too large", "too long"],
);
/// Each is followed by the size of the context.
const WINDOW_MARKERS: &[&str] = &[
    "context size (",
    "context length is",
    "prompt length is",
    "tokens >",
    "tokens allowed (",
    "for model with",
    "limit of",
    "context length (",
    "context length of only",
    "model length of",
    "model token limit:",
];
const NO_TOOLS_MARKERS: &[&str] =
    &["does not support tools", "support tool use", "tool choice requires", "tools param requires"];
const STALE_REASONING_MARKERS: &[&str] = &[
    "`signature`",
    "blocks in the latest assistant message cannot be modified",
    "bound to a different conversation",
    "invalid signature",
    "invalid_encrypted_content",
    "thought signature",
];
const STALE_REASONING_PAIRS: (&[&str], &[&str]) = (&["signature"], &["reasoning", "thinking", "thought"]);
const NO_MODEL_MARKERS: &[&str] = &["invalid model", "model not exist", "model_not_found", "not a valid model"];
const BUSY_MARKERS: &[&str] =
    &["api_error", "overloaded", "rate limit", "rate_limit", "resource_exhausted", "server_error", "unavailable"];

fn retry_after<'a>(header: impl Fn(&str) -> Option<&'a str>, body: &Value) -> Option<Duration> {
    let seconds = |text: &str| Duration::try_from_secs_f64(text.trim().trim_end_matches('s').parse().ok()?).ok();
    let until =
        |date: &str| Some(httpdate::parse_http_date(date).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    (header("retry-after-ms").and_then(seconds).map(|wait| wait / 1000))
        .or_else(|| header("retry-after").and_then(|text| seconds(text).or_else(|| until(text))))
        .or_else(|| {
            body["error"]["details"].as_array()?.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?))
        })
}

fn message_in(json: &Value) -> Option<&str> {
    ["/error/message", "/0/error/message", "/error", "/detail", "/message", ""]
        .iter()
        .find_map(|place| json.pointer(place)?.as_str())
}

pub(crate) fn one_line(text: &str) -> String {
    let words: Vec<_> = text.split_whitespace().take(MAX_MESSAGE_CHARS).collect();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

/// The outer layers of a transport error only say "error sending request".
pub fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
