//! Turns the live branch into records. Parallel calls fork the tree, so replies and results are gathered by their ids.

use std::collections::{HashMap, HashSet};

use hypex_provider::{Image, ToolCall, Usage};
use hypex_workspace::text;
use serde_json::Value;

use super::branch::Tree;
use super::line::{Line, Role, blocks_of, text_of, unwrapped};
use crate::transfer::Imported;
use crate::{Outcome, Record, ToolResult, ToolStatus};

/// The model of what Claude Code made up itself, such as an error.
const SYNTHETIC: &str = "<synthetic>";
const KNOWN_BLOCKS: &[&str] = &["text", "thinking", "redacted_thinking", "tool_use", "tool_result", "tool_reference"];
const IMAGE_TYPES: &[&str] = &["image/gif", "image/jpeg", "image/png", "image/webp"];

struct Converter<'a> {
    nodes: &'a [Line],
    records: Vec<Record>,
    /// Each result's node and block, by the id of its call, in the order of the file.
    results: HashMap<&'a str, Vec<(usize, &'a Value)>>,
    /// The ids that calls have in the file, and those that they have here.
    called: HashSet<&'a str>,
    given_ids: HashSet<String>,
    is_used: Vec<bool>,
    /// How the open turn would end now, once the model has replied in it.
    ending: Option<Outcome>,
    skipped_blocks: usize,
    unanswered_calls: usize,
    uncalled_results: usize,
}

pub fn branch(tree: &Tree, chain: &[usize], imported: &mut Imported) {
    let (nodes, exchanges) = (&tree.nodes[..], tree.exchanges());
    let reply_of =
        |index: usize| (exchanges[index], nodes[index].message["id"].as_str().or(nodes[index].uuid.as_deref()));
    let (mut replies, mut results) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
    for (index, node) in nodes.iter().enumerate() {
        if node.role() == Role::Assistant {
            replies.entry(reply_of(index)).or_default().push(index);
        }
        for block in blocks_of(node.content(), "tool_result") {
            results.entry(string(&block["tool_use_id"])).or_default().push((index, block));
        }
    }
    let (records, called, given_ids, ending, skipped_blocks, unanswered_calls, uncalled_results) = Default::default();
    let is_used = vec![false; nodes.len()];
    let mut converter = Converter {
        nodes,
        records,
        results,
        called,
        given_ids,
        is_used,
        ending,
        skipped_blocks,
        unanswered_calls,
        uncalled_results,
    };
    for &index in chain {
        converter.is_used[index] = true;
        match nodes[index].role() {
            Role::User => converter.add_message(&nodes[index]),
            Role::Assistant => {
                replies.remove(&reply_of(index)).into_iter().for_each(|parts| converter.add_reply(&parts))
            }
            Role::Summary => converter.add_summary(&nodes[index]),
            Role::Link => {}
        }
    }
    converter.finish(imported);
}

impl<'a> Converter<'a> {
    fn add_message(&mut self, node: &Line) {
        let written = text_of(node.content());
        let mut texts = vec![unwrapped(&written).unwrap_or(written)];
        for result in blocks_of(node.content(), "tool_result")
            .filter(|result| !self.called.contains(string(&result["tool_use_id"])))
        {
            texts.push(format!(
                "The result of a call that is missing:\n{}",
                text::fenced("text", &text_of(&result["content"]))
            ));
            self.uncalled_results += 1;
        }
        texts.retain(|text| !text.trim().is_empty());
        let images = self.images_in(node.content());
        if !texts.is_empty() || !images.is_empty() {
            let text = if texts.is_empty() { "(an image)".into() } else { texts.join("\n\n") };
            let chips = Vec::from_iter((!images.is_empty()).then(|| text::counted(images.len(), "image", "images")));
            self.records.extend(self.ending.take().map(|_| Record::TurnEnd { outcome: Outcome::Done }));
            let (expansion, context, layers, seen) = Default::default();
            self.records.push(Record::User { text, expansion, context, chips, layers, seen, images });
        }
    }

    fn add_reply(&mut self, parts: &[usize]) {
        let nodes = self.nodes;
        parts.iter().for_each(|&part| self.is_used[part] = true);
        let mut seen = HashSet::new();
        let mut joined = |of: fn(&Value) -> String| {
            let texts = parts.iter().map(|&part| of(nodes[part].content()));
            texts
                .filter(|text| !text.trim().is_empty() && seen.insert((of as usize, text.clone())))
                .collect::<Vec<_>>()
                .join("\n\n")
        };
        let text = joined(text_of);
        let reasoning =
            joined(|content| blocks_of(content, "thinking").map(|block| string(&block["thinking"])).collect());
        if nodes[parts[0]].message["model"] == SYNTHETIC {
            return self.records.extend((!text.is_empty()).then_some(Record::Notice { text }));
        }
        self.records.extend((!reasoning.is_empty()).then_some(Record::Reasoning { text: reasoning }));
        self.records.extend((!text.is_empty()).then_some(Record::Text { text }));

        let (mut calls, mut results, mut ids) = (Vec::new(), Vec::new(), HashSet::new());
        for &part in parts {
            self.skipped_blocks += self.images_in(nodes[part].content()).len();
            for block in blocks_of(nodes[part].content(), "tool_use").filter(|block| ids.insert(string(&block["id"]))) {
                let call = self.call_of(block);
                results.extend(
                    self.result_of(string(&block["id"]), part)
                        .map(|result| Record::ToolResult { call_id: call.id.clone(), result }),
                );
                calls.push(call);
            }
        }
        self.unanswered_calls += calls.len() - results.len();
        self.ending = Some(if calls.is_empty() { Outcome::Done } else { Outcome::Interrupted });
        // Each part repeats the usage, as far as it was known.
        let usage = parts
            .iter()
            .filter_map(|&part| usage_of(&nodes[part].message["usage"]))
            .max_by_key(|usage| usage.output_tokens);
        self.records.push(Record::ReplyEnd { calls, usage, opaque: None, reasoning_ms: 0 });
        self.records.extend(results);
    }

    fn add_summary(&mut self, node: &Line) {
        self.records.push(Record::Summarised {
            summary: text_of(node.content()),
            latest_request: None,
            usages: Vec::new(),
        });
    }

    fn call_of(&mut self, block: &'a Value) -> ToolCall {
        let mut id = string(&block["id"]).to_owned();
        self.called.insert(string(&block["id"]));
        while id.is_empty() || !self.given_ids.insert(id.clone()) {
            id = format!("call{:05}{}", self.given_ids.len(), text::shorten(&id, 40));
        }
        let arguments = if block["input"].is_object() { block["input"].to_string() } else { "{}".into() };
        ToolCall { id, name: block["name"].as_str().unwrap_or("unknown").into(), arguments, opaque: None }
    }

    /// Some gateways use one id for many calls, so the nearest result after the call is taken.
    fn result_of(&mut self, id: &str, call_node: usize) -> Option<ToolResult> {
        let candidates = self.results.get(id)?;
        let nearest = candidates.partition_point(|(node, _)| *node < call_node);
        let &(node, block) = candidates.get(nearest).or(candidates.first().filter(|(node, _)| !self.is_used[*node]))?;
        self.is_used[node] = true;
        let mut images = self.images_in(&block["content"]).into_iter();
        let image = images.next();
        self.skipped_blocks += images.count();
        let content =
            Some(text_of(&block["content"])).filter(|text| !text.is_empty()).unwrap_or_else(|| "(no output)".into());
        let (status, summary) = match block["is_error"] == true {
            true => (ToolStatus::Failed, text::shorten(content.trim().lines().next().unwrap_or_default(), 100)),
            false => (ToolStatus::Done, text::counted(content.lines().count(), "line", "lines")),
        };
        Some(ToolResult { image, ..ToolResult::new(status, summary, content) })
    }

    /// Counts the blocks that nothing can be made of.
    fn images_in(&mut self, content: &Value) -> Vec<Image> {
        let others =
            content.as_array().into_iter().flatten().filter(|block| !KNOWN_BLOCKS.contains(&string(&block["type"])));
        let image_of = |source: &Value| {
            let media_type = source["media_type"].as_str().filter(|kind| IMAGE_TYPES.contains(kind))?.into();
            Some(Image { media_type, base64: source["data"].as_str()?.into() })
        };
        let images: Vec<_> = others.clone().filter_map(|block| image_of(&block["source"])).collect();
        self.skipped_blocks += others.count() - images.len();
        images
    }

    fn finish(mut self, imported: &mut Imported) {
        if !self.records.is_empty() {
            self.records.push(Record::TurnEnd { outcome: self.ending.unwrap_or(Outcome::Done) });
        }
        imported.records.extend(self.records);
        let left_out = |is_aside| {
            let unused = self.nodes.iter().zip(&self.is_used).filter(|(_, is_used)| !**is_used);
            unused.filter(|(node, _)| node.role() != Role::Link && node.is_aside() == is_aside).count()
        };
        imported.remark(left_out(false), ["record", "records"], "Left out {} on abandoned branches.");
        imported.remark(left_out(true), ["record", "records"], "Left out {} of subagents.");
        imported.remark(
            self.skipped_blocks,
            ["block", "blocks"],
            "Skipped {} of a kind that Hypex cannot hold, such as a PDF.",
        );
        imported.remark(self.unanswered_calls, ["call", "calls"], "Found no result for {}, which counts as cancelled.");
        imported.remark(self.uncalled_results, ["result", "results"], "Kept {} without a call as text.");
    }
}

fn usage_of(usage: &Value) -> Option<Usage> {
    let tokens = |name: &str| usage[name].as_u64().unwrap_or(0).min(u32::MAX.into());
    let (cached_tokens, cache_write_tokens) =
        (tokens("cache_read_input_tokens"), tokens("cache_creation_input_tokens"));
    let input_tokens = tokens("input_tokens") + cached_tokens + cache_write_tokens;
    usage.is_object().then(|| Usage {
        input_tokens,
        output_tokens: tokens("output_tokens"),
        cached_tokens,
        cache_write_tokens,
        cost: None,
    })
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
