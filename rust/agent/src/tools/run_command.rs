use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::shell::{self, Ending, Job};
use crate::{Progress, Proposal, ToolResult, ToolStatus};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// Linux refuses one argument of 128 KiB.
const MAX_COMMAND_BYTES: usize = 120_000;

pub const TOOL: Tool = Tool {
    name: "run_command",
    description: "Runs a bash command in the workspace, with no terminal and no input. Long output is cut in the middle.",
    parameters: &[
        required("command", "string", "The command"),
        optional("timeout_ms", "integer", "Default 30000, at most 300000"),
    ],
    risk: Risk::High,
    offer: Offer::Always,
    prepare: |arguments, context| prepare(arguments, context).boxed(),
};

#[derive(Deserialize)]
struct Arguments {
    command: String,
    timeout_ms: Option<u64>,
}

async fn prepare(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let Arguments { command, timeout_ms } = parse(arguments)?;
    if command.trim().is_empty() || command.contains('\0') || command.len() > MAX_COMMAND_BYTES {
        return Err(ToolError(format!("A command has 1 to {MAX_COMMAND_BYTES} bytes, and no NUL.")));
    }
    let timeout =
        timeout_ms.filter(|&ms| ms > 0).map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(super::MAX_COMMAND_TIME);
    let folder = context.setup.workspace.root().to_owned();
    Ok(Prepared::new(Proposal::Run { command: command.clone(), folder, timeout }, run(command, timeout, context)))
}

async fn run(command: String, timeout: Duration, context: Context<'_>) -> Result<ToolResult, ToolError> {
    let job = Job {
        command: &command,
        folder: context.setup.workspace.root(),
        timeout,
        hidden_variables: context.setup.settings.key_variables().collect(),
        spill_folder: context.services.data.join("output"),
    };
    let finished = shell::run(job, context.stop, |tail| context.report(Progress::Running(tail))).await;
    let (ending, output) = finished.map_err(|error| ToolError(format!("Cannot run the shell: {error}.")))?;

    let (status, summary) = match ending {
        Ending::Exited(exit) => {
            let how = exit.code().map_or_else(
                || format!("killed by signal {}", exit.signal().unwrap_or(0)),
                |code| format!("exit code {code}"),
            );
            (if exit.success() { ToolStatus::Done } else { ToolStatus::Failed }, how)
        }
        Ending::TimedOut => (ToolStatus::Failed, format!("timed out after {} s", timeout.as_secs_f32())),
        Ending::Stopped => (ToolStatus::Cancelled, "stopped by the user".into()),
    };
    let content = format!("{output}[{summary}]");
    Ok(ToolResult::new(status, summary, content))
}
