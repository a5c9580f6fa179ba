//! What rules, skills and `/plan` have to say about a call.

use std::sync::Arc;

use super::command_line;
use crate::guidance::{Allowance, Rule};
use crate::prompt::layers::{Layer, sections};
use crate::tools::{Context, Identity, update_memory};
use crate::{Proposal, ToolResult, ToolStatus};

/// A skill's `allowed_tools` only ever takes away. Without a proposal, a tool that is allowed in part passes.
pub fn restriction(tool: Identity<'_>, proposal: Option<&Proposal>, context: Context<'_>) -> Option<ToolResult> {
    let turn = context.guidance();
    if turn.forbids_tools {
        return Some(ToolResult::new(
            ToolStatus::Denied,
            "blocked by /plan",
            "Blocked: this turn is for a written plan, with no tool calls.",
        ));
    }
    let allows = |allowed: &Vec<Allowance>| {
        let prefixes: Option<Vec<_>> =
            allowed.iter().filter(|each| each.covers(tool.name)).map(|each| each.prefix.as_deref()).collect();
        match (prefixes, proposal) {
            (None, _) => true,
            (Some(prefixes), Some(Proposal::Run { command, .. })) => command_line::starts_with_any(command, &prefixes),
            (Some(prefixes), _) => !prefixes.is_empty(),
        }
    };
    let skill = turn.skills.iter().find(|skill| !skill.allowed_tools.as_ref().is_none_or(allows))?;
    let content =
        format!("Blocked: the skill {} allows only {}.", skill.name, skill.describe_limit().unwrap_or_default());
    Some(ToolResult::new(ToolStatus::Denied, format!("blocked by the skill {}", skill.name), content))
}

/// Returns a write to the model if it wrote it without having seen a rule for that file.
pub fn unseen_rules(tool: Identity<'_>, proposal: &Proposal, context: Context<'_>) -> Option<ToolResult> {
    let Proposal::Write(change) = proposal else { return None };
    let mut rules = rules_for(&change.file.shown, context);
    rules.retain(|rule| context.guidance().known.get(&rule.key()) != Some(&Layer::of_rule(rule).fingerprint()));
    if rules.is_empty() || tool.name == update_memory::TOOL.name {
        return None;
    }
    let content = format!(
        "Nothing was written: {} is under rules that you had not seen ({}). Check your change against them, then send the call again.",
        change.file.shown,
        rules.iter().map(|rule| rule.source.as_str()).collect::<Vec<_>>().join(", ")
    );
    let mut result = ToolResult::new(ToolStatus::Denied, "returned to the model", content);
    tell(&rules, &mut result, context);
    Some(result)
}

/// Adds to a read's result the rules for its file.
pub fn follow_read(proposal: &Proposal, result: &mut ToolResult, context: Context<'_>) {
    if let (Proposal::Read(file), Some(_)) = (proposal, &result.seen) {
        tell(&rules_for(&file.shown, context), result, context);
    }
}

fn rules_for(path: &str, context: Context<'_>) -> Vec<Arc<Rule>> {
    let catalog = &mut context.guidance().catalog;
    context.setup.library.add_rules_above(path, catalog);
    catalog.rules_for(path)
}

/// Leaves out what an earlier result already holds.
fn tell(rules: &[Arc<Rule>], result: &mut ToolResult, context: Context<'_>) {
    let mut layers: Vec<_> = rules.iter().map(|rule| Layer::of_rule(rule)).collect();
    context
        .session
        .read(|state| layers.retain(|layer| state.conversation.layers.get(&layer.key) != Some(&layer.fingerprint())));
    if let [section] = &sections(layers.iter())[..] {
        result.content.push_str(&format!("\n\n<context from=\"Hypex\">\n{section}\n</context>"));
        result.summary.push_str(&format!("; {}", crate::prompt::layers::chips(layers.iter(), false).concat()));
        result.layers = layers.iter().map(|layer| (layer.key.clone(), layer.fingerprint())).collect();
    }
}
