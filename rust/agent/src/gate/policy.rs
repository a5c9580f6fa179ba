//! Decides whether a prepared call runs, asks or is blocked.

use hypex_workspace::WorkspacePath;

use super::command_line;
use super::grants::Grant;
use crate::tools::{Context, Identity, update_memory};
use crate::{Proposal, RunMode};

pub enum Verdict {
    Run,
    Ask {
        caution: Option<&'static str>,
        offers: Vec<Grant>,
    },
    /// Allowing the call makes the grant.
    AskOnce(Grant),
    Block,
}

pub fn blocks(mode: RunMode, tool: Identity<'_>) -> bool {
    mode == RunMode::Plan && tool.risk.modifies()
}

pub fn decide(mode: RunMode, tool: Identity<'_>, proposal: &Proposal, context: Context<'_>) -> Verdict {
    if blocks(mode, tool) {
        return Verdict::Block;
    }
    if mode == RunMode::Auto {
        return Verdict::Run;
    }
    if let Some(caution) = caution(tool, proposal, context) {
        return Verdict::Ask { caution: Some(caution), offers: Vec::new() };
    }
    if context.setup.settings.auto_approve_tools.iter().any(|name| name == tool.name) {
        return Verdict::Run;
    }
    // Read each time, so that a grant revoked in another Neovim ends here too.
    let grants = context.services.grants.list().unwrap_or_default();
    let whole_tool = Grant::Tool { name: tool.name.into() };
    let (covered, mut offers) = match proposal {
        Proposal::Send { needs: Some(grant), .. } if !grants.contains(grant) => return Verdict::AskOnce(grant.clone()),
        Proposal::Send { .. } => return Verdict::Run,
        Proposal::Run { command, .. } => {
            (command_line::is_covered(command, &grants, &context.setup.workspace), command_line::offers(command))
        }
        _ => (false, Vec::new()),
    };
    if covered || grants.contains(&whole_tool) {
        return Verdict::Run;
    }
    offers.push(whole_tool);
    Verdict::Ask { caution: None, offers }
}

pub fn steers_agent(file: &WorkspacePath, context: Context<'_>) -> bool {
    file.steers_agent || context.services.folders.contain(&file.real)
}

/// Calls that no grant or setting lets through unasked.
fn caution(tool: Identity<'_>, proposal: &Proposal, context: Context<'_>) -> Option<&'static str> {
    match proposal {
        Proposal::Read(file) if file.secret => Some("This holds secrets, and the model's provider will get them."),
        Proposal::Write(change) if change.file.secret => Some("This file holds secrets."),
        Proposal::Write(change)
            if tool.name == update_memory::TOOL.name && change.file.shown == update_memory::PATH =>
        {
            None
        }
        Proposal::Write(change) if steers_agent(&change.file, context) => Some("This file steers the agent."),
        _ => None,
    }
}
