use std::collections::HashSet;
use std::path::Path;

use hypex_provider::Message;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::{Imported, claude, markdown};
use crate::Record;
use crate::session::tests::any_record;
use crate::session::{State, spell};

fn exported(records: Vec<Record>) -> (Vec<Record>, String) {
    let records = State::of(records).portable();
    let page = markdown::write(&records);
    (records, page)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 256, ..ProptestConfig::default() })]

    #[test]
    fn export_then_import_is_the_identity(records in prop::collection::vec(any_record(), 0..12)) {
        let (records, page) = exported(records);
        let as_saved = [page.clone(), format!("\u{feff}\n{}", page.replace('\n', "\r\n")), page.replace("-->\n", "-->\n\n")];
        // Blank lines around the markers, unless that also changes a message.
        let kept = if json!(records).to_string().contains("-->") { 2 } else { 3 };
        for saved in &as_saved[..kept] {
            let text = hypex_workspace::text::normalised(saved.as_bytes());
            prop_assert!(markdown::is_export(text.as_bytes()));
            let imported = markdown::parse(&text).unwrap();
            prop_assert_eq!((&imported.records, imported.remarks), (&records, Vec::new()));
        }
    }

    #[test]
    fn an_export_inside_a_message_stays_a_message(records in prop::collection::vec(any_record(), 0..5)) {
        let inner = Record::Text { text: exported(records).1 };
        let (records, page) = exported(vec![Record::Text { text: exported(vec![inner]).1 }]);
        prop_assert_eq!(markdown::parse(&page).unwrap().records, records);
    }

    #[test]
    fn a_cut_export_says_so(records in prop::collection::vec(any_record(), 1..9), cut: prop::sample::Index) {
        let (_, page) = exported(records);
        let cut = &page[..page.floor_char_boundary(cut.index(page.len() - 1))];
        prop_assert!(markdown::parse(cut).ok().is_none_or(|imported| !imported.remarks.is_empty()));
    }

    #[test]
    fn any_parents_end_in_a_branch_that_repeats_nothing(parents in prop::collection::vec(0..14usize, 1..12)) {
        let lines: Vec<_> = parents.iter().enumerate().map(|(id, parent)| user(&id.to_string(), &parent.to_string(), format!("m{id}"))).collect();
        let said = story(&parse(&lines));
        let latest = format!("you: m{}", parents.len() - 1);
        prop_assert!(said.contains(&latest));
        prop_assert_eq!(said.iter().collect::<HashSet<_>>().len(), said.len());
    }
}

#[test]
fn an_export_reads_as_the_chat_and_its_edits_are_imported() {
    let lines =
        [user("1", "", "Why?"), reply("2", "1", "m", text("Because:\n```c\nint open")), user("3", "2", "<script>")];
    let (_, page) = exported(parse(&lines).records);
    let open_part =
        page.lines().filter(|line| !line.starts_with("<!--") && !line.is_empty()).collect::<Vec<_>>().join("\n");
    let expected = "# Why?\n## You\nWhy?\n## Hypex\n````markdown\nBecause:\n```c\nint open\n````\n## You\n```markdown\n<script>\n```";
    assert_eq!(open_part, expected);
    assert_eq!(story(&markdown::parse(&page.replace("\nWhy?\n", "\nHow?\n")).unwrap())[0], "you: How?");

    let without_data = markdown::parse(&page[..page.find("<!-- hypex 1 {").unwrap()]).unwrap();
    assert_eq!(story(&without_data), ["you: Why?", "model: Because:\n```c\nint open", "you: <script>"]);
    assert!(markdown::parse(&page.replace("export 1", "export 2")).unwrap_err().contains("newer Hypex"));
}

#[test]
fn a_file_cannot_bring_checkpoints_along() {
    let rewind = markdown::write(&[
        Record::Rewind { records: 1 },
        Record::RestoreEnded { undone: vec![], applied: vec![], is_redo: true },
    ]);
    assert_eq!(markdown::parse(&rewind).unwrap().records, []);
}

fn user(id: &str, parent: &str, content: impl Into<Value>) -> Value {
    let parent = Some(parent).filter(|parent| !parent.is_empty());
    json!({ "type": "user", "uuid": id, "parentUuid": parent, "message": { "content": content.into() } })
}

fn reply(id: &str, parent: &str, message: &str, block: Value) -> Value {
    let message = json!({ "id": message, "content": [block], "usage": { "input_tokens": 7, "output_tokens": 3 } });
    json!({ "type": "assistant", "uuid": id, "parentUuid": parent, "message": message })
}

fn text(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

fn call(id: &str) -> Value {
    json!({ "type": "tool_use", "id": id, "name": "Read", "input": {} })
}

fn result(id: &str, parent: &str, call: &str) -> Value {
    user(id, parent, json!([{ "type": "tool_result", "tool_use_id": call, "content": format!("from {id}") }]))
}

fn parse(lines: &[Value]) -> Imported {
    claude::parse(lines.iter().map(|line| format!("{line}\r\n")).collect::<String>().into())
}

fn story(imported: &Imported) -> Vec<String> {
    let told = imported.records.iter().filter_map(|record| match record {
        Record::User { text, .. } => Some(format!("you: {text}")),
        Record::Text { text } => Some(format!("model: {text}")),
        Record::ReplyEnd { calls, .. } if !calls.is_empty() => Some(format!("calls: {}", calls.len())),
        Record::ToolResult { result, .. } => Some(result.content.clone()),
        Record::Summarised { summary, .. } => Some(format!("summary: {summary}")),
        _ => None,
    });
    told.collect()
}

#[test]
fn an_absent_parent_or_a_cycle_is_bridged_by_file_order() {
    for parents in [["", "0", "1", "gone", "3", "4"], ["", "0", "1", "5", "3", "4"], ["", "0", "1", "3", "3", "4"]] {
        let imported = parse(&std::array::from_fn::<_, 6, _>(|id| user(&id.to_string(), parents[id], id.to_string())));
        assert_eq!(story(&imported), ["you: 0", "you: 1", "you: 2", "you: 3", "you: 4", "you: 5"]);
        assert!(imported.remarks[0].starts_with("Repaired 1 gap"), "{:?}", imported.remarks);
    }
}

#[test]
fn progress_records_link_and_are_never_the_leaf() {
    let progress = |id, parent| json!({ "type": "progress", "uuid": id, "parentUuid": parent });
    let lines = [
        user("1", "", "go"),
        reply("2", "1", "a", call("c")),
        progress("p", "2"),
        result("3", "p", "c"),
        reply("4", "3", "b", text("done")),
        progress("dead", "2"),
    ];
    let imported = parse(&lines);
    assert_eq!((story(&imported).join("|"), imported.remarks.len()), ("you: go|calls: 1|from 3|model: done".into(), 0));
}

#[test]
fn the_lines_of_one_reply_make_one_message_and_count_once() {
    let [first, second] = [reply("3", "2", "a", call("c")), reply("4", "3", "a", call("d"))];
    let lines = [
        user("1", "", "go"),
        reply("2", "1", "a", text("both")),
        first.clone(),
        first,
        second,
        result("5", "4", "d"),
        result("6", "3", "c"),
    ];
    let imported = parse(&lines);
    assert_eq!(story(&imported), ["you: go", "model: both", "calls: 2", "from 6", "from 5"]);
    assert_eq!(imported.remarks, ["Dropped 1 repeated record."]);
    assert_eq!(State::of(imported.records).conversation.usage.input_tokens, 7);
}

#[test]
fn ids_that_a_gateway_repeats_keep_their_exchanges_apart() {
    let exchange = |[ask, called, answered]: [&str; 3], parent| {
        [user(ask, parent, ask), reply(called, ask, "same", call("same")), result(answered, called, "same")]
    };
    let imported = parse(&[exchange(["1", "2", "3"], ""), exchange(["4", "5", "6"], "3")].concat());
    assert_eq!(story(&imported), ["you: 1", "calls: 1", "from 3", "you: 4", "calls: 1", "from 6"]);
}

#[test]
fn after_a_compaction_the_model_gets_the_summary_and_what_it_spared() {
    for (logical_parent, spared, expected) in
        [("4", None, vec!["gist", "new"]), ("gone", Some("3"), vec!["gist", "kept", "too", "new"])]
    {
        let boundary = json!({
            "type": "system", "uuid": "b", "logicalParentUuid": logical_parent,
            "compactMetadata": { "preservedSegment": { "headUuid": spared } },
        });
        let mut summary = user("s", "b", "gist");
        summary["isCompactSummary"] = true.into();
        let before = [
            user("1", "", "old"),
            reply("2", "1", "a", text("older")),
            user("3", "2", "kept"),
            reply("4", "3", "b", text("too")),
        ];
        let imported = parse(&[&before[..], &[boundary, summary, user("5", "s", "new")]].concat());
        assert_eq!(story(&imported).len(), 6);
        let sent: String = State::of(imported.records).conversation.messages().iter().map(spell).collect();
        assert_eq!(
            ["old", "gist", "kept", "too", "new"].into_iter().filter(|word| sent.contains(word)).collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn text_cut_inside_a_character_keeps_its_record() {
    let line = |id: &str, parent: &str, text: &[u8]| {
        bstr::ByteSlice::replace(user(id, parent, "@").to_string().as_bytes(), "@", text)
    };
    let lines = [
        line("1", "", br"a\ud83d \\ud83d \ud83d\ude00 \ude00"),
        line("2", "1", b"b\xf0\x9f"),
        b"{\"type\":\"us".to_vec(),
    ];
    let imported = claude::parse(lines.join(&b'\n'));
    assert_eq!(story(&imported), ["you: a\u{fffd} \\ud83d 😀 \u{fffd}", "you: b\u{fffd}"]);
    assert_eq!(
        imported.remarks,
        ["Skipped 1 line that could not be read.", "Repaired 2 records with text cut inside a character."]
    );
}

#[test]
fn commands_and_queued_messages_read_as_the_user_typed_them() {
    let queued = json!({ "type": "attachment", "uuid": "5", "parentUuid": "4", "attachment": { "type": "queued_command", "prompt": "also" } });
    let lines = [
        user(
            "1",
            "",
            "<command-message>x</command-message><command-name>/model</command-name>\n<command-args>big</command-args>",
        ),
        user("2", "1", "<local-command-stdout></local-command-stdout>"),
        user("3", "2", "<bash-input>ls</bash-input>"),
        user("4", "3", "<bash-stdout>\u{1b}[1ma\tb</bash-stdout><bash-stderr></bash-stderr>"),
        queued,
    ];
    assert_eq!(story(&parse(&lines)), ["you: /model big", "you: ! ls", "you: ```text\na\tb\n```", "you: also"]);
}

/// The counts of messages, replies and results are from a separate walk of each file.
#[test]
fn real_transcripts_keep_every_message_and_result_of_the_live_branch() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/data/claude-code");
    if !folder.exists() {
        return println!("skipped: there are no real transcripts at {}", folder.display());
    }
    for (name, expected) in [
        ("handmade-compaction-after-rewind", [4, 4, 0]),
        ("inline-sidechains", [1, 10, 13]),
        ("interrupted", [2, 1, 1]),
        ("parallel-tools-attachments", [4, 17, 40]),
        ("slash-commands-and-branch", [2, 0, 0]),
        ("subagent-file", [1, 5, 6]),
        ("subagent-parent", [1, 2, 1]),
        ("summaries-and-tools", [3, 15, 14]),
        ("thinking-and-branch", [6, 6, 2]),
        ("tool-errors", [1, 10, 9]),
    ] {
        let imported = super::read(&folder.join(name).with_extension("jsonl")).unwrap();
        let count = |is_one: fn(&Record) -> bool| imported.records.iter().filter(|record| is_one(record)).count();
        let counts = [
            count(|record| matches!(record, Record::User { .. })),
            count(|record| matches!(record, Record::ReplyEnd { .. })),
            count(|record| matches!(record, Record::ToolResult { .. })),
        ];
        assert_eq!(counts, expected, "{name}");
        let (records, page) = exported(imported.records);
        assert_eq!(markdown::parse(&page).unwrap().records, records, "{name}");
        let is_made_up = |message: &Message| matches!(message, Message::ToolResult { content, .. } if content.starts_with("Cancelled"));
        assert!(!State::of(records).conversation.messages().iter().any(is_made_up), "{name}");
    }
}
