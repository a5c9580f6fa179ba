use std::fs;

use hypex_checkpoint::{Opening, Scope, Snapshot};
use hypex_provider::{Message, ToolCall};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::State;
use super::log::{self, Log, OpenError};
use super::record::{Layers, Outcome, Record, Title, ToolResult, ToolStatus};

pub fn any_record() -> impl Strategy<Value = Record> {
    let call = |(id, arguments)| ToolCall { id, arguments, name: "read_file".into(), ..ToolCall::default() };
    let user = |(text, context)| Record::User {
        images: Vec::new(),
        text,
        context,
        chips: Vec::new(),
        layers: Layers::new(),
        expansion: None,
        seen: Vec::new(),
    };
    let text = || "(?s)(.|\n|\r\n| |```|~~~|## You|-->|<!-- hypex end -->|<!-- hypex-2 1 |</details>){0,7}";
    prop_oneof![
        (text(), text()).prop_map(user),
        text().prop_map(|text| Record::Text { text }),
        text().prop_map(|text| Record::Reasoning { text }),
        prop::collection::vec(("[ab]?", text()).prop_map(call), 0..3).prop_map(|calls| Record::ReplyEnd {
            calls,
            usage: None,
            opaque: None,
            reasoning_ms: 0
        }),
        ("[ab]", text()).prop_map(|(call_id, content)| Record::ToolResult {
            call_id,
            result: ToolResult::new(ToolStatus::Done, "", content)
        }),
        (0..4usize).prop_map(|records| Record::Rewind { records }),
        text().prop_map(|summary| Record::Summarised { summary, latest_request: None, usages: Vec::new() }),
        (text(), any::<bool>())
            .prop_map(|(text, is_users)| Record::Titled { title: Title { text, is_users }, usage: None }),
        Just(Record::Archived),
        prop::option::of(text().prop_map(|id| crate::acp::AgentSession { provider: "agent".into(), id }))
            .prop_map(|session| Record::AgentTurn { session }),
        text().prop_map(|text| Record::Notice { text }),
        Just(Record::Shed { results: 1 }),
        (0..3u64).prop_map(|step| {
            let before = Snapshot { disk: "tree".into(), unsaved: None };
            Record::StepBegan {
                opening: Opening { step, label: String::new(), scope: Scope::Workspace, before },
                skipped: Vec::new(),
            }
        }),
        (0..3u64, any::<bool>()).prop_map(|(id, is_redo)| Record::RestoreEnded {
            undone: vec![id],
            applied: Vec::new(),
            is_redo
        }),
        text().prop_map(|title| Record::FilesRestored { title, files: Vec::new(), total: 0 }),
        Just(Record::TurnEnd { outcome: Outcome::Stopped }),
    ]
}

fn live(mut records: Vec<Record>, log: &mut Log) -> State {
    let mut state = State::default();
    for record in &mut records {
        if let Record::ReplyEnd { calls, .. } = record {
            state.conversation.make_ids_unique(calls);
        }
        state.apply(record);
        log.push(record);
        if record.renews_label() {
            log.push_label(state.label());
        }
    }
    log.flush().unwrap();
    state
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..ProptestConfig::default() })]

    #[test]
    fn replay_equals_live_state(records in prop::collection::vec(any_record(), 0..20)) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("s.jsonl");
        let expected = live(records, &mut Log::new(path.clone()));
        prop_assert_eq!(log::last_label(&path).unwrap_or_default(), expected.label());
        prop_assert_eq!(State::of(log::read(&path).unwrap().records), expected);
    }

    #[test]
    fn every_call_has_one_result_right_after_it(records in prop::collection::vec(any_record(), 0..20)) {
        let folder = TempDir::new().unwrap();
        let conversation = live(records, &mut Log::new(folder.path().join("s.jsonl"))).conversation;
        let (mut owed, mut used) = (Vec::new(), std::collections::HashSet::new());
        for message in conversation.messages() {
            match message {
                Message::ToolResult { call, .. } => prop_assert!(owed.remove(0) == call.id && used.insert(&call.id)),
                _ if !owed.is_empty() => prop_assert!(false, "{owed:?} have no result"),
                Message::Assistant { calls, .. } => owed.extend(calls.iter().map(|call| call.id.as_str())),
                Message::User { .. } => {}
            }
        }
        prop_assert!(owed.is_empty());
    }

    #[test]
    fn a_torn_log_loses_one_line_and_takes_more(records in prop::collection::vec(any_record(), 1..9), cut: prop::sample::Index) {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("s.jsonl");
        live(records, &mut Log::new(path.clone()));
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, &bytes[..cut.index(bytes.len())]).unwrap();

        let (mut log, torn) = (Log::lock(&path).unwrap(), log::read(&path).unwrap());
        let added = Record::Notice { text: "later".into() };
        log.push(&added);
        log.flush().unwrap();
        prop_assert!(torn.damaged_lines <= 1);
        prop_assert_eq!(log::read(&path).unwrap().records, [torn.records, vec![added]].concat());
    }
}

#[test]
fn a_log_in_use_or_from_a_newer_hypex_is_left_alone() {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("s.jsonl");
    let mut first = Log::new(path.clone());
    first.flush().unwrap();
    assert!(matches!(Log::lock(&path), Err(OpenError::InUse)));
    drop(first);
    fs::write(&path, "{\"hypex_session\":99}\n").unwrap();
    assert!(matches!(log::read(&path), Err(OpenError::TooNew(99))));
}

#[test]
fn records_that_could_not_be_written_are_written_later() {
    let folder = TempDir::new().unwrap();
    let obstacle = folder.path().join("sessions");
    fs::write(&obstacle, "").unwrap();
    let mut log = Log::new(obstacle.join("s.jsonl"));
    let notices = ["first", "second"].map(|text| Record::Notice { text: text.into() });
    log.push(&notices[0]);
    assert!(log.flush().is_err());
    fs::remove_file(&obstacle).unwrap();
    log.push(&notices[1]);
    log.flush().unwrap();
    assert_eq!(log::read(&obstacle.join("s.jsonl")).unwrap().records, notices);
}
