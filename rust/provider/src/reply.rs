//! Reads a streamed reply: the framing, the timeouts and the ending, whatever the protocol.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures_util::{AsyncBufReadExt, Stream, StreamExt, TryStreamExt, stream};
use serde_json::Value;
use sse_stream::SseByteStream;
use tokio::time::{Instant, timeout};

use crate::error::{one_line, root_cause};
use crate::{Completion, Delta, Error, Finish, Opaque, Protocol, ToolCall, Usage};

/// A model may read a long prompt, or think unheard, for this many idle timeouts before its first token.
pub const PATIENCE_AT_START: u32 = 3;
/// Events without content, such as pings, stretch the patience this many times and no further.
const PATIENCE_WITH_PINGS: u32 = 3;
/// A connection is reused only if its body was read to the end.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(5);
const OPENING_BYTES: usize = 2048;

/// What a protocol's decoder fills in.
pub struct Reply<'a> {
    on_delta: &'a mut (dyn FnMut(Delta<'_>) + Send),
    /// With the index by which later events name them.
    pub calls: Vec<(Option<u64>, ToolCall)>,
    /// What the vendor wants back with this reply.
    pub echo: Value,
    pub finish: Option<Finish>,
    pub usage: Option<Usage>,
    deltas: usize,
    is_over: bool,
}

pub async fn read(
    protocol: Protocol,
    body: impl Stream<Item = io::Result<Bytes>> + Send,
    origin: String,
    idle_timeout: Duration,
    on_delta: &mut (dyn FnMut(Delta<'_>) + Send),
) -> Result<Completion, Error> {
    let mut reply =
        Reply { on_delta, calls: Vec::new(), echo: Value::Null, finish: None, usage: None, deltas: 0, is_over: false };
    let (mut opening, mut has_events) = (Vec::new(), false);
    {
        let body = body.inspect_ok(|chunk| opening.extend(chunk.iter().take(OPENING_BYTES - opening.len())));
        // Some servers leave out the blank line after their last event.
        let body = pin!(body.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))])));
        let mut events = match protocol {
            Protocol::Ollama => body.into_async_read().lines().map_err(|error| root_cause(&error)).boxed(),
            _ => SseByteStream::new(body)
                .map_ok(|event| event.data.unwrap_or_default())
                .map_err(|error| root_cause(&error))
                .boxed(),
        };
        let (mut progress, mut progressed_at) = (0, Instant::now());
        while !reply.is_over {
            let patience = if reply.deltas > 0 { idle_timeout } else { idle_timeout * PATIENCE_AT_START };
            if std::mem::replace(&mut progress, reply.progress()) != progress {
                progressed_at = Instant::now();
            } else if progressed_at.elapsed() > patience * PATIENCE_WITH_PINGS {
                reply.finish.ok_or(Error::Silent(progressed_at.elapsed().as_secs()))?;
                break;
            }
            let event = match timeout(patience, events.next()).await {
                Ok(Some(Ok(event))) => event,
                Ok(Some(Err(cause))) if reply.finish.is_none() => return Err(Error::CutOff(cause)),
                Err(_) if reply.finish.is_none() => return Err(Error::Silent(patience.as_secs())),
                _ => break,
            };
            match event.trim() {
                "" => continue,
                "[DONE]" => reply.end(reply.finish.unwrap_or(Finish::Complete)),
                json => protocol.decode(json, &mut reply)?,
            }
            has_events = true;
        }
        let _ = timeout(DRAIN_TIMEOUT, async { while let Some(Ok(_)) = events.next().await {} }).await;
    }
    match reply.finish {
        Some(finish) => Ok(reply.complete(finish, origin)),
        None if has_events || opening.is_empty() => Err(ended_early()),
        None => Err(match serde_json::from_slice::<Value>(&opening) {
            Ok(json) if !json["error"].is_null() => Error::in_stream(&json),
            _ => Error::Malformed(one_line(&format!("no events in {:?}", String::from_utf8_lossy(&opening)))),
        }),
    }
}

impl Reply<'_> {
    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.emit(Delta::Text(text));
        }
    }

    pub fn reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.emit(Delta::Reasoning(text));
        }
    }

    pub fn begin_call(&mut self, index: Option<u64>, id: &str, name: &str) -> &mut ToolCall {
        self.emit(Delta::Call(name));
        &mut self.calls.push_mut((index, ToolCall { id: id.into(), name: name.into(), ..ToolCall::default() })).1
    }

    pub fn call_at(&mut self, index: Option<u64>) -> Option<&mut ToolCall> {
        self.calls.iter_mut().rfind(|(at, _)| *at == index).map(|(_, call)| call)
    }

    pub fn echo_list(&mut self, name: &str) -> &mut Vec<Value> {
        if !self.echo[name].is_array() {
            self.echo[name] = Value::Array(Vec::new());
        }
        self.echo[name].as_array_mut().expect("it was just made a list")
    }

    /// Nothing more is waited for.
    pub fn end(&mut self, finish: Finish) {
        (self.finish, self.is_over) = (Some(finish), true);
    }

    fn progress(&self) -> usize {
        self.deltas + self.calls.iter().map(|(_, call)| call.arguments.len()).sum::<usize>()
    }

    fn emit(&mut self, delta: Delta<'_>) {
        self.deltas += 1;
        (self.on_delta)(delta);
    }

    fn complete(self, finish: Finish, origin: String) -> Completion {
        let mut calls: Vec<_> =
            self.calls.into_iter().map(|(_, call)| call).filter(|call| !call.name.is_empty()).collect();
        // How some gateways spell an empty object.
        for call in calls.iter_mut().filter(|call| matches!(call.arguments.trim(), "[]" | "\"\"")) {
            call.arguments = "{}".into();
        }
        // Cut off before its arguments began, it would pass for a call without any.
        if let Some(call) =
            calls.last_mut().filter(|call| finish != Finish::Complete && call.arguments.trim().is_empty())
        {
            call.arguments = "{".into();
        }
        let has_echo = !self.echo.is_null() || calls.iter().any(|call| call.opaque.is_some());
        Completion { calls, finish, usage: self.usage, opaque: has_echo.then_some(Opaque { origin, data: self.echo }) }
    }
}

fn ended_early() -> Error {
    Error::CutOff("the stream ended before the model finished".into())
}

pub fn parse<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, Error> {
    serde_json::from_str(json)
        .map_err(|error| if error.is_eof() { ended_early() } else { Error::Malformed(error.to_string()) })
}

pub fn string<'a>(json: &'a Value, pointer: &str) -> &'a str {
    json.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn count(json: &Value, pointer: &str) -> u64 {
    json.pointer(pointer).and_then(Value::as_u64).unwrap_or(0).min(u32::MAX.into())
}
