//! A call of an MCP server's tool.

use std::sync::Arc;

use hypex_workspace::text;
use serde_json::{Map, Value};

use super::{Context, Prepared};
use crate::mcp::{self, McpTool};
use crate::{Proposal, ToolResult, ToolStatus};

pub fn prepare(tool: Arc<McpTool>, arguments: Map<String, Value>, context: Context<'_>) -> Prepared<'_> {
    let detail = format!("{:#}", Value::Object(arguments.clone()));
    let proposal =
        Proposal::Act { title: format!("Call {} of {}", tool.own_name, tool.server), detail, language: "json" };
    Prepared::new(proposal, async move {
        let Some(answer) = context.services.mcp.call(&tool, arguments, context.stop).await? else {
            return Ok(ToolResult::new(
                ToolStatus::Cancelled,
                "stopped",
                "The user stopped it. Check its effect before relying on it.",
            ));
        };
        let (mut content, image) = mcp::content::read(answer["content"].as_array().into_iter().flatten());
        if content.is_empty() {
            content = answer
                .get("structuredContent")
                .map_or("(no text)".into(), |value| mcp::content::bounded(&value.to_string()));
        }
        let (status, summary) = match answer["isError"] == true {
            true => (ToolStatus::Failed, text::shorten(content.lines().next().unwrap_or_default(), 100)),
            false => (ToolStatus::Done, text::counted(content.lines().count(), "line", "lines")),
        };
        Ok(ToolResult { image, ..ToolResult::new(status, summary, content) })
    })
}
