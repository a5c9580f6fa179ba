//! :HypexMcp: the servers' states and logs, restarting one, and trusting a repository's file.

use hypex_workspace::text::{counted, fenced};
use serde::Deserialize;

use super::config::RepositoryFile;
use super::{MAX_TOOLS, Mcp, Server, Standing};
use crate::agent::Setup;
use crate::gate::grants::Grants;
use crate::{Event, ListItem, Listing};

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum McpAction {
    List,
    /// Restarts the server of that name, or asks whether to trust the file.
    Choose {
        name: String,
    },
}

impl Mcp {
    /// Fails with a sentence.
    pub fn handle(&self, action: McpAction, setup: &Setup, grants: &Grants) -> Result<(), String> {
        let granted = grants.list()?;
        let mut untrusted = RepositoryFile::all_in(&setup.workspace);
        untrusted.retain(|file| !granted.contains(&file.grant()));
        match action {
            McpAction::List => {
                self.update(setup, grants);
                self.outlet.send(self.listing(&untrusted));
                return Ok(());
            }
            McpAction::Choose { name } => match untrusted.into_iter().find(|file| file.name == name) {
                Some(RepositoryFile { servers: Err(cause), .. }) => {
                    return Err(format!("{name} is not loaded: {cause}."));
                }
                Some(file) => self.outlet.send(Event::TrustQuestion { grant: file.grant(), text: file.text }),
                None => {
                    self.servers()
                        .remove(&name)
                        .ok_or_else(|| format!("There is no MCP server {name}."))?
                        .stop
                        .cancel();
                    self.outlet.send(Event::Info(format!("Restarting {name}.")));
                }
            },
        }
        self.update(setup, grants);
        Ok(())
    }

    fn listing(&self, untrusted: &[RepositoryFile]) -> Event {
        let file_item = |file: &RepositoryFile| ListItem {
            name: file.name.into(),
            detail: file.servers.as_ref().map_or_else(|cause| format!("not loaded: {cause}"), |_| "not trusted".into()),
            is_active: Some(false),
            preview: fenced("json", &file.text),
            ..ListItem::default()
        };
        let items: Vec<_> =
            untrusted.iter().map(file_item).chain(self.all().iter().map(|server| self.item_of(server))).collect();
        match items.is_empty() {
            true => Event::Info("There are no MCP servers. See :help hypex-mcp.".into()),
            false => Event::Listing(Listing { kind: "mcp", title: "MCP servers".into(), items }),
        }
    }

    fn item_of(&self, server: &Server) -> ListItem {
        let standing = server.standing.borrow().clone();
        let (detail, offered) = match &standing {
            Standing::Starting => ("starting".into(), String::new()),
            Standing::Failed(cause) => (format!("failed: {cause}"), String::new()),
            Standing::Ready(_, offers) => {
                let counts = [
                    (offers.tools.len(), "tool", "tools"),
                    (offers.prompts.len(), "prompt", "prompts"),
                    (offers.resources.len(), "resource", "resources"),
                ];
                let left_out = offers
                    .tools
                    .len()
                    .saturating_sub(self.tools().iter().filter(|tool| tool.server == server.name).count());
                let cut = if left_out > 0 {
                    format!("; {left_out} are beyond the limit of {MAX_TOOLS} tools")
                } else {
                    String::new()
                };
                let names: Vec<_> = offers.tools.iter().map(|tool| &*tool.schema.name).collect();
                (
                    counts.map(|(count, one, many)| counted(count, one, many)).join(", ") + &cut,
                    fenced("text", &names.join("\n")),
                )
            }
        };
        let config = &server.config;
        let how = config.command.iter().chain(&config.args).chain(&config.url).cloned().collect::<Vec<_>>().join(" ");
        let preview = format!(
            "From {}:\n{}\n{detail}\n\nIts log:\n{}\n{offered}",
            server.source,
            fenced("sh", &how),
            fenced("text", &server.log.text())
        );
        ListItem {
            name: server.name.clone(),
            detail,
            is_active: Some(matches!(standing, Standing::Ready(..))),
            preview,
            ..ListItem::default()
        }
    }
}
