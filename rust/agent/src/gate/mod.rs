//! The one way to run a tool: prepare, policy, approval, checkpoint, apply.

mod checkpoint;
mod command_line;
pub mod grants;
mod policy;
mod steering;

pub use checkpoint::Guard;
use hypex_provider::ToolCall;
use hypex_workspace::text;
use policy::Verdict;
pub use policy::steers_agent;

use crate::diagnostics::Baseline;
use crate::tools::{self, Applied, Context, Identity, Prepared, Risk, ToolError};
use crate::{Answer, Card, Progress, Proposal, ToolResult, ToolStatus};

/// The result of a call that did not run.
type Refusal = Box<ToolResult>;

/// Whatever goes wrong becomes a result for the model, and the turn goes on.
pub async fn pass(call: &ToolCall, context: Context<'_>) -> ToolResult {
    match unless_stopped(admit(call, context), context).await {
        Ok((tool, prepared)) => carry_out(tool, prepared, context).await,
        Err(refusal) => *refusal,
    }
}

/// For a write that the user has ordered or allowed already, and so needs no card.
pub async fn pass_for_user(prepared: Prepared<'_>, context: Context<'_>) -> ToolResult {
    carry_out(Identity { name: "edit_file", risk: Risk::High }, prepared, context).await
}

/// For what an external agent asks to do by itself.
pub async fn permit(
    tool: Identity<'_>,
    proposal: &Proposal,
    warning: Option<String>,
    context: Context<'_>,
) -> Result<(), Refusal> {
    if let Some(refusal) = steering::restriction(tool, Some(proposal), context) {
        return Err(refusal.into());
    }
    unless_stopped(authorise(tool, proposal, warning, context), context).await
}

pub fn runs_unasked(tool: Identity<'_>, proposal: &Proposal, context: Context<'_>) -> bool {
    matches!(policy::decide(*context.session.controls.mode.borrow(), tool, proposal, context), Verdict::Run)
}

async fn carry_out(tool: Identity<'_>, prepared: Prepared<'_>, context: Context<'_>) -> ToolResult {
    let baseline = Baseline::before(&prepared.proposal, context).await;
    let mut guard = Guard::new(context);
    let cleared = match guard.take_snapshot(tool.name, &prepared.proposal).await {
        // A snapshot takes time, in which the user may have changed their mind.
        Ok(()) => unless_stopped(async { check_mode(tool, context) }, context).await,
        Err(cause) => {
            let caution = format!("No checkpoint could be taken: {cause}. If you allow this, it cannot be undone.");
            unless_stopped(authorise(tool, &prepared.proposal, Some(caution), context), context).await
        }
    };
    let applied = match cleared {
        Err(refusal) => Err(*refusal),
        Ok(()) => {
            context.session.controls.set_activity(&format!("Running {}", tool.name));
            context.report(Progress::Running(String::new()));
            // Not raced with a stop: a tool that is cut short has to end in a known state by itself.
            prepared.apply.await.map_err(failure)
        }
    };
    let Applied { mut result, written } = applied.unwrap_or_else(|result| Applied { result, written: None });
    for path in guard.close(&prepared.proposal, written.clone()).await {
        result.summary.push_str(&format!("; changed {path} on disk, your unsaved buffer is untouched"));
        result
            .content
            .push_str(&format!("\n[{path} changed on disk, but the user's buffer has unsaved changes and was kept]"));
    }
    if let Some((baseline, change)) = baseline.zip(written) {
        baseline.add_new_errors(&change, &mut result, context).await;
    }
    steering::follow_read(&prepared.proposal, &mut result, context);
    result
}

async fn unless_stopped<T>(work: impl Future<Output = Result<T, Refusal>>, context: Context<'_>) -> Result<T, Refusal> {
    let stopped =
        || Err(ToolResult::new(ToolStatus::Cancelled, "stopped", "Not run: the user stopped the turn.").into());
    context.stop.run_until_cancelled(work).await.unwrap_or_else(stopped)
}

fn check_mode(tool: Identity<'_>, context: Context<'_>) -> Result<(), Refusal> {
    if policy::blocks(*context.session.controls.mode.borrow(), tool) { Err(blocked().into()) } else { Ok(()) }
}

async fn admit<'a>(call: &'a ToolCall, context: Context<'a>) -> Result<(Identity<'a>, Prepared<'a>), Refusal> {
    let callee = tools::Callee::named(&call.name, context).map_err(failure)?;
    let tool = Identity { name: &call.name, risk: callee.risk() };
    let refuse = |refusal: Option<ToolResult>| refusal.map_or(Ok(()), |result| Err(Refusal::new(result)));
    check_mode(tool, context)?;
    refuse(steering::restriction(tool, None, context))?;
    let arguments = call.parse_arguments().map_err(|error| failure(unusable_arguments(&error)))?;
    let prepared = callee.prepare(arguments, context).await.map_err(failure)?;
    refuse(steering::restriction(tool, Some(&prepared.proposal), context))?;
    refuse(steering::unseen_rules(tool, &prepared.proposal, context))?;
    authorise(tool, &prepared.proposal, None, context).await?;
    Ok((tool, prepared))
}

/// With a `warning` it asks whatever the policy says. A change of mode decides a waiting call anew.
async fn authorise(
    tool: Identity<'_>,
    proposal: &Proposal,
    warning: Option<String>,
    context: Context<'_>,
) -> Result<(), Refusal> {
    let controls = &context.session.controls;
    let mut slot = None;
    let mut mode = controls.mode.subscribe();
    loop {
        let current_mode = *mode.borrow_and_update();
        let (caution, offers, remembered) = match policy::decide(current_mode, tool, proposal, context) {
            Verdict::Block => return Err(blocked().into()),
            _ if warning.is_some() => (warning.clone(), Vec::new(), None),
            Verdict::Run => return Ok(()),
            Verdict::Ask { caution, offers } => (caution.map(str::to_owned), offers, None),
            Verdict::AskOnce(grant) => (
                Some(format!("If you allow it, Hypex also allows {grant} in this workspace.")),
                Vec::new(),
                Some(grant),
            ),
        };
        if slot.is_none() {
            // The answer to an earlier card may settle this call too.
            slot = Some(controls.card_slot.lock().await);
            continue;
        }
        context.report(Progress::AwaitingAnswer);
        let (proposal, high_risk) = (proposal.clone(), tool.risk == Risk::High);
        let card = |id| Card { id, tool: tool.name.into(), proposal, caution, offers: offers.clone(), high_risk };
        let answer = controls.show_card(card);
        let _shown = CardOnShow(context);
        let answer = tokio::select! {
            biased;
            _ = mode.changed() => continue,
            answer = answer => answer.unwrap_or(Answer::Deny { reason: None }),
        };
        let granted = match answer {
            Answer::Deny { reason } => return Err(denied(reason.unwrap_or_default().to_string().trim()).into()),
            Answer::Allow => remembered.as_ref(),
            Answer::Always { offer } => offers.get(offer).or(remembered.as_ref()),
        };
        let saved = granted.map_or(Ok(()), |grant| context.services.grants.add(grant));
        saved.unwrap_or_else(|problem| controls.events.problem(problem));
        return Ok(());
    }
}

/// Takes the card down however the wait ends.
struct CardOnShow<'a>(Context<'a>);

impl Drop for CardOnShow<'_> {
    fn drop(&mut self) {
        self.0.session.controls.take_card_down();
    }
}

fn unusable_arguments(error: &serde_json::Error) -> ToolError {
    ToolError(match error.is_eof() {
        true => "Not run: the arguments were cut off. Send a shorter call, for example several small edits.".into(),
        false => format!("Not run: the arguments are not a JSON object ({}).", text::shorten(&error.to_string(), 200)),
    })
}

fn failure(ToolError(message): ToolError) -> ToolResult {
    let first_sentence = message.lines().next().unwrap_or_default().split(". ").next().unwrap_or_default();
    ToolResult::new(ToolStatus::Failed, text::shorten(first_sentence, 200), format!("Error: {message}"))
}

fn blocked() -> ToolResult {
    let content = "Blocked: Plan mode allows only reading. Describe this step in your plan instead.";
    ToolResult::new(ToolStatus::Denied, "blocked in Plan mode", content)
}

fn denied(reason: &str) -> ToolResult {
    match reason {
        "" => ToolResult::new(ToolStatus::Denied, "denied", "The user denied this call."),
        _ => ToolResult::new(
            ToolStatus::Denied,
            format!("denied: {reason}"),
            format!("The user denied this call: {reason}"),
        ),
    }
}
