//! An artifact is untrusted code. It only ever runs in a frame with no origin, under a page that pins that frame.
//!
//! The frame's policy stops its requests, but not its leaving for another address. The outer page's policy stops that.

use axum::http::header::{CONTENT_SECURITY_POLICY, HeaderName};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use sha2::{Digest, Sha256};

pub const STYLE: &str = include_str!("style.css");
/// For the `sandbox` attribute and directive. No origin, no windows, no downloads.
pub const PERMISSIONS: &str = "allow-scripts allow-forms allow-modals allow-pointer-lock";
/// The largest document that is shared. React with all its libraries has 3 MB, and Mermaid as much.
pub const MAX_DOCUMENT_BYTES: usize = 10 << 20;

const SECRET_LETTERS: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

/// For an artifact's document. `origins` are those that it may reach.
pub fn frame(document: String, origins: &[String], request: &HeaderMap) -> Response {
    if request.get("sec-fetch-dest").is_some_and(|destination| destination != "iframe") {
        return (StatusCode::FORBIDDEN, "An artifact runs only inside its page.").into_response();
    }
    let patterns: Vec<_> = origins.iter().map(|origin| format!("\"{origin}/*\"")).collect();
    let headers = [
        (CONTENT_SECURITY_POLICY, format!("sandbox {PERMISSIONS}; frame-ancestors 'self'; {}", policy(origins))),
        // Where a browser has it, it also covers WebRTC and DNS prefetching, which no content policy does.
        (HeaderName::from_static("connection-allowlist"), format!("({})", patterns.join(" "))),
    ];
    (headers, Html(document)).into_response()
}

/// For a page of our own, which may hold frames from the same server.
pub fn page(html: String) -> Response {
    let policy = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'self'; \
        frame-ancestors 'none'";
    ([(CONTENT_SECURITY_POLICY, policy)], Html(html)).into_response()
}

/// A page that is all frame, but for a `banner` of markup.
pub fn alone(title: &str, frame_path: &str, banner: &str) -> Response {
    page(around(title, "", banner, &format!("src=\"{}\"", escaped(frame_path))))
}

/// One file that needs no server. The frame inherits its policy.
pub fn self_contained(title: &str, document: &str, origins: &[String]) -> String {
    let policy = format!("<meta http-equiv=\"Content-Security-Policy\" content=\"{}\">", escaped(&policy(origins)));
    around(title, &policy, "", &format!("srcdoc=\"{}\"", escaped(document)))
}

/// For every response: no address with a secret in it is passed on or kept.
pub async fn guard_response(mut response: Response) -> Response {
    for (name, value) in [
        ("cache-control", "no-store"),
        ("cross-origin-opener-policy", "same-origin"),
        ("referrer-policy", "no-referrer"),
        ("x-content-type-options", "nosniff"),
        ("x-dns-prefetch-control", "off"),
        ("x-robots-tag", "noindex"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Safe between tags and in any quoted attribute.
pub fn escaped(text: &str) -> String {
    html_escape::encode_quoted_attribute(text).into_owned()
}

/// Six random bits a letter, safe in a URL.
pub fn secret(letters: usize) -> String {
    let mut bytes = vec![0; letters];
    getrandom::fill(&mut bytes).expect("the system has random numbers");
    bytes.into_iter().map(|byte| char::from(SECRET_LETTERS[usize::from(byte % 64)])).collect()
}

/// Secrets are stored and compared as these, so that neither a file nor a clock gives one away.
pub fn digest(secret: impl AsRef<[u8]>) -> String {
    Sha256::digest(secret).iter().map(|byte| format!("{byte:02x}")).collect()
}

fn policy(origins: &[String]) -> String {
    format!(
        "default-src 'unsafe-inline' 'unsafe-eval' data: blob: {}; frame-src 'none'; form-action 'none'; base-uri 'none'",
        origins.join(" ")
    )
}

fn around(title: &str, head: &str, banner: &str, source: &str) -> String {
    let title = escaped(title);
    format!(
        "<!doctype html><meta charset=\"utf-8\">{head}<meta name=\"viewport\" content=\"width=device-width\">\
        <link rel=\"icon\" href=\"data:,\"><title>{title}</title><style>{STYLE}</style>\
        <body class=\"filled\">{banner}<iframe title=\"{title}\" sandbox=\"{PERMISSIONS}\" {source}></iframe>"
    )
}
