//! Talks to model servers: a neutral request goes in, deltas and a completion come out.

mod client;
mod error;
mod message;
mod models;
mod protocol;
mod reply;
#[cfg(test)]
mod tests;

pub use client::{Client, EncodedRequest, Endpoint, http_client_for, is_loopback, read_document};
pub use error::{Error, root_cause};
pub use message::{Completion, Delta, Effort, Finish, Image, Message, Opaque, Request, ToolCall, ToolSchema, Usage};
pub use models::{ModelInfo, Price};
pub use protocol::{OLLAMA_CONTEXT, Protocol};
