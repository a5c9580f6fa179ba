//! The conversation as every protocol sees it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Default)]
pub struct Request<'a> {
    pub model: &'a str,
    pub system: &'a str,
    pub messages: Vec<Message<'a>>,
    pub tools: &'a [ToolSchema],
    /// `None` leaves it to the model.
    pub effort: Option<Effort>,
    /// The same for all requests that share a prefix.
    pub cache_key: &'a str,
}

#[derive(Debug, PartialEq)]
pub enum Message<'a> {
    User { text: &'a str, images: &'a [Image] },
    Assistant { text: &'a str, reasoning: &'a str, calls: &'a [ToolCall], opaque: Option<&'a Opaque> },
    ToolResult { call: &'a ToolCall, content: &'a str },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    None,
    Low,
    Medium,
    High,
}

#[derive(Clone, Debug, Serialize)]
pub struct ToolSchema {
    pub name: Cow<'static, str>,
    pub description: Cow<'static, str>,
    pub parameters: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so possibly not JSON.
    pub arguments: String,
    /// Vendor data that has to go back with this call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Value>,
}

impl ToolCall {
    /// Fails when the arguments were cut off or are not an object. Such a call must not run.
    pub fn parse_arguments(&self) -> Result<Map<String, Value>, serde_json::Error> {
        if self.arguments.trim().is_empty() {
            return Ok(Map::new());
        }
        serde_json::from_str::<Option<_>>(&self.arguments).map(Option::unwrap_or_default)
    }
}

/// Vendor data that goes back with a reply, but only to the model that wrote it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opaque {
    pub origin: String,
    pub data: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
    /// The model began to write a call of the named tool.
    Call(&'a str),
}

/// What is known only once a reply has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub calls: Vec<ToolCall>,
    pub finish: Finish,
    pub usage: Option<Usage>,
    pub opaque: Option<Opaque>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finish {
    Complete,
    OutputLimit,
    Filtered,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// The whole prompt, cached or not.
    pub input_tokens: u64,
    /// With the reasoning.
    pub output_tokens: u64,
    pub cached_tokens: u64,
    pub cache_write_tokens: u64,
    /// In US dollars.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost: Option<f64>,
}
