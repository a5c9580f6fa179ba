use std::path::{Path, PathBuf};
use std::time::Duration;

use bytes::Bytes;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::Protocol::{Anthropic, Gemini, Ollama, OpenaiChat, OpenaiResponses};
use crate::protocol::Job;
use crate::{Completion, Delta, Effort, Endpoint, Error, Finish, Message, Protocol, Request, ToolCall, models, reply};

const PROTOCOLS: [Protocol; 5] = [OpenaiChat, OpenaiResponses, Anthropic, Gemini, Ollama];

#[derive(Debug, PartialEq)]
struct Decoded {
    text: String,
    reasoning: String,
    end: Result<Completion, Error>,
}

fn endpoint(protocol: Protocol) -> Endpoint {
    Endpoint { protocol, ..Endpoint::default() }
}

fn decode(protocol: Protocol, body: &[u8], piece_bytes: usize) -> Decoded {
    let pieces = futures_util::stream::iter(body.chunks(piece_bytes).map(|piece| Ok(Bytes::copy_from_slice(piece))));
    let origin = Job::new(&endpoint(protocol), &Request { model: "own", ..Request::default() }).origin;
    let (mut text, mut reasoning) = (String::new(), String::new());
    let mut on_delta = |delta: Delta<'_>| match delta {
        Delta::Text(more) => text.push_str(more),
        Delta::Reasoning(more) => reasoning.push_str(more),
        Delta::Call(_) => {}
    };
    let reading = reply::read(protocol, pieces, origin, Duration::from_secs(9), &mut on_delta);
    let end = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(reading);
    Decoded { text, reasoning, end }
}

fn encode(protocol: Protocol, request: &Request<'_>) -> Value {
    Job::new(&endpoint(protocol), request).encode().1
}

fn follow_up(protocol: Protocol, decoded: &Decoded, model: &str) -> Value {
    let Completion { calls, opaque, .. } = decoded.end.as_ref().unwrap();
    let mut messages = vec![
        Message::User { text: "go", images: &[] },
        Message::Assistant { text: &decoded.text, reasoning: &decoded.reasoning, calls, opaque: opaque.as_ref() },
    ];
    messages.extend(calls.iter().map(|call| Message::ToolResult { call, content: "done" }));
    encode(protocol, &Request { model, messages, ..Request::default() })
}

/// Every value of that field, at any depth, in order.
fn all_of(field: &str, json: &Value) -> Vec<Value> {
    match json {
        Value::Array(list) => list.iter().flat_map(|inner| all_of(field, inner)).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(name, inner)| if name == field { vec![inner.clone()] } else { all_of(field, inner) })
            .collect(),
        _ => Vec::new(),
    }
}

fn events(deltas: &[Value], finish: Option<&str>) -> Vec<u8> {
    let choices = deltas.iter().map(|delta| json!({ "delta": delta }));
    let choices = choices.chain(finish.map(|reason| json!({ "finish_reason": reason })));
    choices.flat_map(|choice| format!("data: {}\n\n", json!({ "choices": [choice] })).into_bytes()).collect()
}

fn recordings(folder: &str, suffix: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/wire").join(folder);
    let Ok(entries) = folder.read_dir() else {
        eprintln!("skipped: no recordings in {}", folder.display());
        return Vec::new();
    };
    entries.map(|entry| entry.unwrap().path()).filter(|path| path.to_str().unwrap().ends_with(suffix)).collect()
}

/// Each JSON file with that suffix, and the stream beside it.
fn streams_with(suffix: &str) -> Vec<(Protocol, PathBuf, Value, Vec<u8>)> {
    let of = |protocol: Protocol| {
        recordings(json!(protocol).as_str().unwrap(), suffix).into_iter().map(move |path| {
            let stream = path.with_extension("").with_extension(if protocol == Ollama { "ndjson" } else { "sse" });
            (protocol, stream.clone(), read_json(&path), std::fs::read(stream).unwrap())
        })
    };
    PROTOCOLS.into_iter().flat_map(of).collect()
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn recorded_streams_give_their_expected_values_however_they_are_split() {
    for (protocol, path, expected, stream) in streams_with(".expected.json") {
        let whole = decode(protocol, &stream, usize::MAX);
        for piece_bytes in [1, 2, 7, 501] {
            assert_eq!(decode(protocol, &stream, piece_bytes), whole, "{path:?}");
        }
        let Decoded { text, reasoning, end } = whole;
        assert_eq!(json!([text, reasoning]), json!([expected["text"], expected["reasoning"]]), "{path:?}");
        if let Some(message) = expected["error"].as_str() {
            assert!(end.unwrap_err().to_string().contains(message), "{path:?}");
            continue;
        }
        let Completion { calls, usage, finish, .. } = end.unwrap();
        let calls = calls.iter().map(|call| json!([call.name, call.parse_arguments().ok()]));
        let wanted = expected["tool_calls"].as_array().unwrap().iter().map(|c| json!([c["name"], c["arguments"]]));
        assert_eq!(calls.collect::<Vec<_>>(), wanted.collect::<Vec<_>>(), "{path:?}");
        let stop = expected["stop"].as_str().unwrap().to_lowercase();
        assert_eq!(finish == Finish::OutputLimit, stop == "length" || stop.starts_with("max_"), "{path:?}");

        // The expected counts are the protocol's own, which leave some tokens out.
        let sum = |pointers: &[&str]| pointers.iter().map(|pointer| reply::count(&expected, pointer)).sum::<u64>();
        let input = sum(&["/input_tokens", "/usage/cache_creation_input_tokens", "/usage/cache_read_input_tokens"]);
        let is_xai = expected["usage"]["cost_in_usd_ticks"].is_number();
        let unheard =
            if is_xai { "/usage/completion_tokens_details/reasoning_tokens" } else { "/usage/thoughtsTokenCount" };
        let usage = usage.unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens), (input, sum(&["/output_tokens", unheard])), "{path:?}");
        let cached = ["cached_tokens", "cache_read_input_tokens", "cachedContentTokenCount"]
            .iter()
            .flat_map(|field| all_of(field, &expected));
        assert_eq!(usage.cached_tokens, cached.filter_map(|count| count.as_u64()).max().unwrap_or(0), "{path:?}");
    }
}

#[test]
fn no_recorded_stream_passes_for_whole_when_it_is_cut_short() {
    for (protocol, path, _, stream) in streams_with(".expected.json") {
        assert!(decode(protocol, &stream[..stream.len() / 8], 64).end.is_err(), "{path:?}");
    }
}

#[test]
fn follow_ups_carry_what_real_servers_accepted_but_only_to_their_own_model() {
    let echoed =
        ["encrypted_content", "phase", "reasoning_content", "reasoning_details", "signature", "thoughtSignature"];
    for (protocol, path, accepted, stream) in streams_with(".next-request.json") {
        let decoded = decode(protocol, &stream, usize::MAX);
        let (own, foreign) = (follow_up(protocol, &decoded, "own"), follow_up(protocol, &decoded, "other"));
        for field in echoed {
            // That client spelled the signature in URL-safe base64.
            let spelled = |json| json!(all_of(field, json)).to_string().replace('+', "-").replace('/', "_");
            assert_eq!(spelled(&own), spelled(&accepted), "{field} in {path:?}");
            assert!(
                all_of(field, &foreign).iter().all(|value| value == "skip_thought_signature_validator"),
                "{path:?}"
            );
        }
        for field in ["call_id", "tool_call_id", "tool_use_id", "args"] {
            assert_eq!(all_of(field, &own), all_of(field, &accepted), "{field} in {path:?}");
        }
    }
}

#[test]
fn redacted_thinking_goes_back_before_the_text() {
    for path in recordings("anthropic", "redacted-thinking.sse") {
        let body = follow_up(Anthropic, &decode(Anthropic, &std::fs::read(path).unwrap(), 9), "own");
        assert_eq!(all_of("type", &body["messages"][1]), ["redacted_thinking", "redacted_thinking", "text"]);
    }
}

#[test]
fn recorded_errors_are_classified() {
    for path in recordings("http-errors", ".json") {
        let reply = read_json(&path);
        let error = Error::from_response(
            reply["status"].as_u64().unwrap() as u16,
            &HeaderMap::new(),
            reply["body"].as_str().unwrap(),
        );
        let name = path.file_stem().unwrap().to_str().unwrap();
        match error {
            Error::BadKey(_) => assert!(name.ends_with("bad-key")),
            Error::ContextOverflow { window, .. } => {
                assert!(name.ends_with("overflow") && window.is_none_or(|tokens| tokens >= 512))
            }
            Error::Busy { retry_after, .. } => {
                assert_eq!((name, retry_after), ("gemini-quota-429", Some(Duration::from_secs(48))))
            }
            other => panic!("{name}: {other}"),
        }
    }
}

#[test]
fn an_overflow_or_stale_reasoning_is_known_in_many_wordings() {
    let refusal =
        |message: &str| Error::from_response(400, &HeaderMap::new(), &json!({ "error": message }).to_string());
    for (message, expected) in [
        ("Context length exceeded", None),
        ("Your input exceeds the context window of this model.", None),
        ("Input is too long for requested model.", None),
        (
            "Trying to keep the first 9000 tokens when context overflows. The model is loaded with context length of only 4096",
            Some(4096),
        ),
        ("The prompt (length 9000) is longer than the maximum model length of 8192.", Some(8192)),
        ("The input (9000 tokens) is longer than the model's context length (8192 tokens).", Some(8192)),
        ("prompt token count of 9000 exceeds the limit of 8192", Some(8192)),
    ] {
        assert_eq!(refusal(message), Error::ContextOverflow { message: message.into(), window: expected });
    }
    for message in ["messages.1.content.0.thinking.signature: Field required", "The thought_signature is not valid"] {
        assert_eq!(refusal(message), Error::StaleReasoning(message.into()));
    }
    assert!(refusal("Missing `reasoning_content` field").to_string().contains("echo_reasoning"));
}

#[test]
fn the_server_says_whether_and_when_to_retry() {
    let wait = |status, name: &str, value: &str, body| {
        let headers = HeaderMap::from_iter([(name.parse().unwrap(), value.parse().unwrap())]);
        match Error::from_response(status, &headers, body) {
            Error::Busy { retry_after, .. } => Some(retry_after.map(|wait| wait.as_millis())),
            _ => None,
        }
    };
    assert_eq!(wait(429, "retry-after", "2", ""), Some(Some(2000)));
    assert_eq!(wait(529, "retry-after-ms", "250", ""), Some(Some(250)));
    assert_eq!(wait(503, "retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", ""), Some(Some(0)));
    assert_eq!(wait(503, "retry-after", "-1", ""), Some(None));
    assert_eq!(wait(500, "x-should-retry", "false", ""), None);
    assert_eq!(wait(429, "retry-after", "2", r#"{"error":{"code":"insufficient_quota"}}"#), None);
}

#[test]
fn call_fragments_find_their_call() {
    let piece = |index: Option<i8>, id: &str, name: &str, arguments: &str| json!({ "tool_calls": [{ "index": index, "id": id, "function": { "name": name, "arguments": arguments } }] });
    let (first, second) = (Some(0), Some(1));
    for deltas in [
        vec![piece(first, "1", "a", "{\"x\""), piece(first, "", "", ":1}"), piece(second, "2", "b", "{}")],
        vec![piece(None, "1", "a", "{\"x\":1}"), piece(None, "2", "b", "{}")],
        vec![piece(None, "", "a", "{\"x\":1}"), piece(None, "", "b", "{}")],
        vec![piece(first, "1", "a", "{\"x\":1}"), piece(first, "2", "b", "{}")],
        vec![piece(first, "1", "a", "{\"x\""), piece(second, "2", "b", "{}"), piece(first, "", "", ":1}")],
        vec![piece(first, "1", "a", "{\"x\":1}"), piece(second, "1", "b", "{}")],
        vec![piece(first, "", "a", "{\"x\":1}"), piece(first, "", "b", "{}")],
        vec![piece(first, "", "a", "{\"x\""), piece(first, "1", "", ":1}"), piece(second, "2", "b", "{}")],
        vec![piece(first, "1", "a", "{\"x\""), piece(first, "9", "", ":1}"), piece(second, "2", "b", "{}")],
        vec![piece(first, "1", "a", "{}"), piece(first, "", "", "{\"x\":1}"), piece(second, "2", "b", "{}")],
        vec![piece(first, "1", "a", "{\"x\":1}"), piece(first, "", "", "{}"), piece(second, "2", "b", "[]")],
        vec![piece(first, "1", "a", "{\"x\":1}"), piece(first, "1", "a", "{\"x\":1}"), piece(second, "2", "b", "{}")],
        vec![piece(None, "1", "a", "{\"x\":1}"), piece(None, "1", "a", ""), piece(None, "2", "b", "{}")],
        vec![piece(Some(-1), "1", "a", "{\"x\":1}"), json!({ "tool_calls": {} }), piece(Some(-1), "2", "b", "{}")],
    ] {
        let calls = decode(OpenaiChat, &events(&deltas, Some("stop")), 5).end.unwrap().calls;
        let calls: Vec<_> = calls.iter().map(|call| (call.name.as_str(), call.arguments.as_str())).collect();
        assert_eq!(calls, [("a", "{\"x\":1}"), ("b", "{}")], "{deltas:?}");
    }
}

#[test]
fn a_cut_off_call_cannot_run_and_goes_back_as_an_empty_one() {
    for arguments in ["{\"cut", ""] {
        let call =
            json!({ "id": "1", "function": { "name": "a", "arguments": arguments }, "extra_content": { "sig": "s" } });
        let decoded = decode(OpenaiChat, &events(&[json!({ "tool_calls": [call] })], Some("length")), 9);
        assert!(decoded.end.as_ref().unwrap().calls[0].parse_arguments().is_err());
        let (own, other) = (follow_up(OpenaiChat, &decoded, "own"), follow_up(OpenaiChat, &decoded, "other"));
        assert_eq!(
            json!([all_of("arguments", &own), all_of("sig", &own), all_of("sig", &other)]),
            json!([["{}"], ["s"], []])
        );
    }
}

#[test]
fn mistral_gets_ids_and_an_order_that_it_takes() {
    let calls =
        ["a.b:0", "a.b:1", "call00001"].map(|id| ToolCall { id: id.into(), name: "f".into(), ..ToolCall::default() });
    let mut messages = vec![Message::Assistant { text: "", reasoning: "", calls: &calls, opaque: None }];
    messages.extend(calls.iter().map(|call| Message::ToolResult { call, content: "" }));
    messages.push(Message::User { text: "on", images: &[] });
    let body = encode(OpenaiChat, &Request { model: "devstral-small", messages, ..Request::default() });
    let ids = all_of("id", &body);
    assert_eq!(ids, all_of("tool_call_id", &body));
    assert!(
        ids[0] != ids[1]
            && ids
                .iter()
                .all(|id| id.as_str().is_some_and(|id| id.len() == 9 && id.chars().all(char::is_alphanumeric)))
    );
    assert_eq!(all_of("role", &body)[4..], ["tool", "assistant", "user"]);
}

#[test]
fn effort_is_spelled_as_each_model_takes_it() {
    for (protocol, model, field, expected) in [
        (OpenaiChat, "m", "reasoning_effort", json!(["low"])),
        (OpenaiResponses, "gpt-5.5", "reasoning", json!([{ "effort": "low", "summary": "auto" }])),
        (Anthropic, "claude-opus-5-6", "output_config", json!([{ "effort": "low" }])),
        (Anthropic, "claude-haiku-4-5-20251001", "budget_tokens", json!([2048])),
        (Anthropic, "claude-sonnet-4-20250514", "output_config", json!([])),
        (Gemini, "gemini-2.5-flash", "thinkingBudget", json!([2048])),
        (Gemini, "gemini-4-argon", "thinkingLevel", json!(["low"])),
        (Ollama, "qwen3:4b", "think", json!([true])),
    ] {
        let body = encode(protocol, &Request { model, effort: Some(Effort::Low), ..Request::default() });
        assert_eq!(json!(all_of(field, &body)), expected, "{model}");
    }
}

#[test]
fn listings_give_windows_and_prices_where_they_have_them() {
    let facts = |listing: Value| {
        let models = models::in_listing(&listing).into_iter();
        models
            .map(|model| json!([model.id, model.context_window, model.price.map(|price| price.output.round())]))
            .collect::<Value>()
    };
    let priced =
        json!({ "id": "a", "context_length": 9, "pricing": { "prompt": "0.000001", "completion": "0.000005" } });
    let routed = json!({ "id": "b", "pricing": { "prompt": "-1", "completion": "-1" } });
    assert_eq!(
        facts(json!({ "data": [priced, routed, { "id": "text-embedding-3" }] })),
        json!([["a", 9, 5.0], ["b", null, null]])
    );
    let other_kind = json!({ "name": "models/v", "supportedGenerationMethods": ["predict"] });
    assert_eq!(
        facts(json!({ "models": [{ "name": "models/g", "inputTokenLimit": 7 }, other_kind] })),
        json!([["g", 7, null]])
    );
}

#[test]
fn a_stream_without_a_finish_is_cut_off_and_a_web_page_is_no_reply() {
    let decoded = decode(OpenaiChat, &events(&[json!({ "content": "half" })], None), 3);
    assert_eq!(decoded.text, "half");
    assert!(matches!(decoded.end, Err(Error::CutOff(_))));
    for protocol in PROTOCOLS {
        assert!(matches!(decode(protocol, b"<html>Sign in</html>", 3).end, Err(Error::Malformed(_))), "{protocol:?}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn text_survives_any_split(tokens in prop::collection::vec(".{0,8}", 0..12), piece_bytes in 1..40usize) {
        let deltas: Vec<_> = tokens.iter().map(|token| json!({ "content": token })).collect();
        let decoded = decode(OpenaiChat, &events(&deltas, Some("stop")), piece_bytes);
        prop_assert_eq!(decoded.text, tokens.concat());
        prop_assert!(decoded.end.is_ok());
    }
}
