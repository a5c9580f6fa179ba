use serde::Deserialize;
use serde_json::{Map, Value};

use super::{DETAILS, HAS_REASONING_CONTENT};
use crate::reply::{Reply, count, parse, string};
use crate::{Error, Finish, ToolCall, Usage};

const TICKS_PER_DOLLAR: f64 = 1e10;

pub fn decode(event: &str, reply: &mut Reply<'_>) -> Result<(), Error> {
    let chunk: Chunk = parse(event)?;
    if let Some(error) = chunk.error {
        return Err(Error::in_stream(&error));
    }
    reply.usage = chunk.usage.as_ref().and_then(usage_of).or(reply.usage);
    let Some(choice) = chunk.choices.into_iter().flatten().next() else { return Ok(()) };
    let delta = choice.delta.unwrap_or_default();

    if delta.reasoning_content.is_some() {
        reply.echo[HAS_REASONING_CONTENT] = true.into();
    }
    if let Some(reasoning) = [delta.reasoning_content, delta.reasoning].iter().flatten().find(|t| !t.is_empty()) {
        reply.reasoning(reasoning);
    }
    emit_content(&delta.content, false, reply);
    delta.reasoning_details.into_iter().flatten().for_each(|fragment| add_reasoning_detail(fragment, reply));
    delta.tool_calls.as_array().into_iter().flatten().for_each(|fragment| add_call_fragment(fragment, reply));
    reply.finish = match choice.finish_reason.as_deref() {
        None | Some("") => reply.finish,
        Some("length" | "max_tokens" | "model_length") => Some(Finish::OutputLimit),
        Some("content_filter") => Some(Finish::Filtered),
        Some("error") => return Err(Error::InStream("it gave no reason".into())),
        Some(reason @ ("abort" | "insufficient_system_resource" | "network_error")) => {
            return Err(Error::CutOff(format!("the server gave up ({reason})")));
        }
        Some(_) => Some(Finish::Complete),
    };
    Ok(())
}

fn usage_of(usage: &Value) -> Option<Usage> {
    let input_tokens = usage["prompt_tokens"].as_u64()?;
    Some(Usage {
        input_tokens,
        // xAI counts reasoning only in the total.
        output_tokens: count(usage, "/completion_tokens")
            .max(count(usage, "/total_tokens").saturating_sub(input_tokens)),
        cached_tokens: count(usage, "/prompt_tokens_details/cached_tokens")
            .max(count(usage, "/prompt_cache_hit_tokens")),
        cache_write_tokens: count(usage, "/prompt_tokens_details/cache_write_tokens"),
        cost: usage["cost"].as_f64().or(usage["cost_in_usd_ticks"].as_f64().map(|ticks| ticks / TICKS_PER_DOLLAR)),
    })
}

fn add_call_fragment(wire: &Value, reply: &mut Reply<'_>) {
    let arguments = match &wire["function"]["arguments"] {
        Value::Null => String::new(),
        Value::String(piece) => piece.clone(),
        whole => whole.to_string(),
    };
    let fragment = Fragment {
        index: wire["index"].as_u64(),
        id: string(wire, "/id"),
        name: string(wire, "/function/name"),
        arguments: &arguments,
    };
    let latest_with = |id: Option<&str>| {
        reply.calls.iter().rposition(|(index, call)| {
            id.is_none_or(|id| !id.is_empty() && call.id == id)
                && (fragment.index.is_none() || *index == fragment.index)
        })
    };
    let continued = latest_with(Some(fragment.id)).or_else(|| latest_with(None));
    let call = match continued.filter(|&position| !fragment.starts_call_after(&reply.calls[position].1)) {
        Some(position) => &mut reply.calls[position].1,
        None => reply.begin_call(fragment.index, fragment.id, fragment.name),
    };
    if call.id.is_empty() {
        call.id = fragment.id.into();
    }
    if call.name.is_empty() || (call.name != fragment.name && call.arguments.is_empty()) {
        call.name.push_str(fragment.name);
    }
    if !fragment.restates(call) {
        call.arguments.push_str(&arguments);
    } else if arguments != "{}" {
        call.arguments.clone_from(&arguments);
    }
    if wire["extra_content"].as_object().is_some_and(|extra| !extra.is_empty()) {
        call.opaque = Some(wire["extra_content"].clone());
    }
}

/// Servers leave out, repeat or renew each of these fields.
struct Fragment<'a> {
    index: Option<u64>,
    id: &'a str,
    name: &'a str,
    arguments: &'a str,
}

impl Fragment<'_> {
    fn starts_call_after(&self, call: &ToolCall) -> bool {
        if !self.id.is_empty() && !call.id.is_empty() && self.id != call.id {
            return !self.name.is_empty() || self.arguments.is_empty() || has_whole_arguments(call);
        }
        if self.name.is_empty() || call.name.is_empty() {
            return false;
        }
        if self.name != call.name {
            return has_whole_arguments(call) || (call.arguments.is_empty() && self.id == call.id);
        }
        let opens_arguments = self.arguments.trim_start().starts_with('{');
        let is_new = match call.id.is_empty() {
            true => opens_arguments || self.index.is_none(),
            false => opens_arguments && !self.restates(call),
        };
        is_new && has_whole_arguments(call)
    }

    /// Some send `{}` before or after the real arguments, or all of them once more at the end.
    fn restates(&self, call: &ToolCall) -> bool {
        let is_echo = self.arguments == call.arguments || self.arguments == "{}" || call.arguments == "{}";
        is_echo && self.arguments.starts_with('{') && has_whole_arguments(call)
    }
}

fn has_whole_arguments(call: &ToolCall) -> bool {
    call.arguments.trim_end().ends_with('}') && call.parse_arguments().is_ok()
}

fn add_reasoning_detail(fragment: Map<String, Value>, reply: &mut Reply<'_>) {
    let blocks = reply.echo_list(DETAILS);
    let same_block = |block: &&mut Map<String, Value>| {
        !block.contains_key("data") && ["type", "index"].iter().all(|&key| block.get(key) == fragment.get(key))
    };
    let Some(block) = blocks.last_mut().and_then(Value::as_object_mut).filter(same_block) else {
        return blocks.push(fragment.into());
    };
    for (key, value) in fragment {
        match (key.as_str(), block.get_mut(&key), value) {
            ("text" | "summary", Some(Value::String(text)), Value::String(more)) => text.push_str(&more),
            (_, Some(_), Value::Null) => {}
            (_, _, value) => drop(block.insert(key, value)),
        }
    }
}

/// Content is a string, or at Mistral a list of text parts and thinking parts.
fn emit_content(content: &Value, thinking: bool, reply: &mut Reply<'_>) {
    match content {
        Value::String(text) if thinking => reply.reasoning(text),
        Value::String(text) => reply.text(text),
        Value::Array(parts) => {
            for part in parts {
                emit_content(&part["thinking"], true, reply);
                emit_content(&part["text"], thinking, reply);
            }
        }
        _ => {}
    }
}

#[derive(Deserialize)]
struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Value>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Choice {
    delta: Option<WireDelta>,
    finish_reason: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WireDelta {
    content: Value,
    reasoning: Option<String>,
    reasoning_content: Option<String>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
    tool_calls: Value,
}
