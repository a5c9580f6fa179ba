use serde_json::{Value, json};

use super::{DETAILS, HAS_REASONING_CONTENT};
use crate::protocol::{Job, NO_SIGNATURE, arguments_text, data_url, derived_id, object, portable_id};
use crate::{Message, ToolCall};

const MISTRAL_MODELS: &[&str] = &["codestral", "devstral", "magistral", "ministral", "mistral", "mixtral", "pixtral"];

pub fn encode(job: &Job<'_>) -> Value {
    let (request, url) = (job.request, &job.endpoint.base_url);
    let is_mistral = MISTRAL_MODELS.iter().any(|name| format!("{url} {}", request.model).to_lowercase().contains(name));
    let id_of = |call: &ToolCall| {
        let is_nine_alphanumerics = call.id.len() == 9 && call.id.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_mistral && !is_nine_alphanumerics { derived_id(call) } else { portable_id(call) }
    };
    let mut messages = vec![json!({ "role": "system", "content": request.system })];
    // A model that wants its reasoning back wants the field on every later reply, also on one without any.
    let mut has_reasoned = false;
    for message in &request.messages {
        if is_mistral && matches!(message, Message::User { .. }) && messages[messages.len() - 1]["role"] == "tool" {
            messages.push(json!({ "role": "assistant", "content": "(no reply)" }));
        }
        messages.push(match message {
            Message::User { text, images: [] } => json!({ "role": "user", "content": text }),
            Message::User { text, images } => {
                let images = images.iter().map(|image| json!({ "type": "image_url", "image_url": { "url": data_url(image) } }));
                json!({ "role": "user", "content": images.chain([json!({ "type": "text", "text": text })]).collect::<Value>() })
            }
            Message::ToolResult { call, content } => json!({ "role": "tool", "content": content, "tool_call_id": id_of(call) }),
            Message::Assistant { text, reasoning, calls, opaque } => {
                let own = job.own(*opaque);
                has_reasoned |= own.is_some_and(|echo| echo[HAS_REASONING_CONTENT] == true);
                let echoed = match job.endpoint.echo_reasoning {
                    Some(echoes) => echoes.then_some(*reasoning),
                    None => has_reasoned.then_some(own.map_or("", |_| reasoning)),
                };
                let foreign = (own.is_none() && url.contains("googleapis.com")).then(|| json!({ "google": { "thought_signature": NO_SIGNATURE } }));
                let wire_call = |call: &ToolCall| {
                    object([
                        ("id", id_of(call).into()),
                        ("type", "function".into()),
                        ("function", json!({ "name": call.name, "arguments": arguments_text(call) })),
                        ("extra_content", json!(own.and(call.opaque.as_ref()).or(foreign.as_ref()))),
                    ])
                };
                object([
                    ("role", "assistant".into()),
                    ("content", (*text).into()),
                    ("reasoning_content", echoed.into()),
                    ("reasoning_details", own.map(|echo| echo[DETAILS].clone()).into()),
                    ("tool_calls", calls.iter().map(wire_call).collect()),
                ])
            }
        });
    }
    let is_openai = ["api.openai.com", ".azure.com"].iter().any(|host| url.contains(host));
    // Behind OpenRouter, Claude caches only when asked to.
    let asks_for_cache = url.contains("openrouter.ai") && request.model.starts_with("anthropic/");
    object([
        ("model", request.model.into()),
        ("stream", true.into()),
        ("stream_options", json!({ "include_usage": true })),
        ("messages", messages.into()),
        ("tools", request.tools.iter().map(|tool| json!({ "type": "function", "function": tool })).collect()),
        ("reasoning_effort", json!(request.effort)),
        (if is_openai { "max_completion_tokens" } else { "max_tokens" }, job.endpoint.max_output_tokens.into()),
        ("cache_control", asks_for_cache.then(|| json!({ "type": "ephemeral" })).into()),
    ])
}
