//! What the agent asks of a running server. Failures are sentences.

use std::sync::Arc;
use std::time::Duration;

use hypex_provider::Image;
use hypex_workspace::text;
use rmcp::model::{CallToolRequest, ClientRequest};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde_json::{Map, Value, json};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::{Mcp, McpTool, Offers, Standing, cause_of, content};

const CALL_SECONDS: u32 = 120;
const READ_PATIENCE: Duration = Duration::from_secs(20);

impl Mcp {
    /// `None` where the user stopped it.
    pub async fn call(
        &self,
        tool: &McpTool,
        arguments: Map<String, Value>,
        stop: &CancellationToken,
    ) -> Result<Option<Value>, String> {
        let (peer, _, patience) = self.reach(&tool.server)?;
        let failed = |cause: &str| failure(&tool.server, cause);
        let request = CallToolRequest::new(typed(json!({ "name": tool.own_name, "arguments": arguments })));
        let sending =
            peer.send_cancellable_request(ClientRequest::CallToolRequest(request), PeerRequestOptions::no_options());
        let Some(sent) = stop.run_until_cancelled(timeout(patience, sending)).await else { return Ok(None) };
        let mut call =
            sent.map_err(|_| failed("it takes no more requests"))?.map_err(|error| failed(&cause_of(&error)))?;
        let ending = match stop.run_until_cancelled(timeout(patience, &mut call.rx)).await {
            Some(Ok(Ok(answer))) => {
                return answer.map(|answer| Some(json!(answer))).map_err(|error| failed(&cause_of(&error)));
            }
            Some(Ok(Err(_))) => return Err(failed("it ended")),
            Some(Err(_)) => Err(failed(&format!("no answer within {} s", patience.as_secs()))),
            None => Ok(None),
        };
        tokio::spawn(call.cancel(None));
        ending
    }

    /// For `server:uri` or `server:name`. `None` where that names no server.
    pub async fn resource(&self, mention: &str) -> Option<Result<(String, Option<Image>), String>> {
        let (server, wanted) = mention.split_once(':').filter(|(server, _)| self.server(server).is_some())?;
        let reading = async {
            let (peer, offers, _) = self.reach(server)?;
            let uri = offers.resources.iter().find(|each| each.name == wanted).map_or(wanted, |each| &each.uri);
            let answer = within_time(server, peer.read_resource(typed(json!({ "uri": uri })))).await?;
            Ok(content::read(answer["contents"].as_array().into_iter().flatten()))
        };
        Some(reading.await)
    }

    /// What a message that starts with `/server:prompt` stands for. `None` for any other.
    pub async fn prompt(&self, message: &str) -> Option<Result<String, String>> {
        let command = message.trim().strip_prefix('/')?;
        let (command, words) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        let (server, name) = command.split_once(':').filter(|(server, _)| self.server(server).is_some())?;
        let getting = async {
            let (peer, offers, _) = self.reach(server)?;
            let prompt = offers.prompts.iter().find(|prompt| prompt.name.eq_ignore_ascii_case(name));
            let prompt =
                prompt.ok_or_else(|| format!("{server} has no prompt {name}. :HypexMcp lists what it has."))?;
            let arguments = prompt.fill(words.trim()).ok_or_else(|| format!("Write /{command} {}.", prompt.usage()))?;
            let answer =
                within_time(server, peer.get_prompt(typed(json!({ "name": prompt.name, "arguments": arguments }))))
                    .await?;
            let (text, _) =
                content::read(answer["messages"].as_array().into_iter().flatten().map(|message| &message["content"]));
            Ok(if prompt.arguments.is_empty() { format!("{text}\n\n{words}").trim_end().into() } else { text })
        };
        Some(getting.await)
    }

    /// With what it offers, and the time that a call may take.
    fn reach(&self, name: &str) -> Result<(Peer<RoleClient>, Arc<Offers>, Duration), String> {
        let server = self.server(name).ok_or_else(|| failure(name, "it has been removed"))?;
        let patience = Duration::from_secs(server.config.timeout_seconds.unwrap_or(CALL_SECONDS).into());
        match &*server.standing.borrow() {
            Standing::Ready(peer, offers) => Ok((peer.clone(), offers.clone(), patience)),
            Standing::Starting => Err(format!("The MCP server {name} is still starting. Try again in a moment.")),
            Standing::Failed(cause) => Err(failure(name, cause)),
        }
    }
}

async fn within_time(
    server: &str,
    request: impl Future<Output = Result<impl serde::Serialize, rmcp::ServiceError>>,
) -> Result<Value, String> {
    let answer = timeout(READ_PATIENCE, request).await.map_err(|_| failure(server, "no answer within 20 s"))?;
    answer.map(|answer| json!(answer)).map_err(|error| failure(server, &cause_of(&error)))
}

fn typed<T: serde::de::DeserializeOwned>(parameters: Value) -> T {
    serde_json::from_value(parameters).expect("the protocol has these fields")
}

fn failure(server: &str, cause: &str) -> String {
    format!("The MCP server {server} failed: {}.", text::shorten(cause, 1000))
}
