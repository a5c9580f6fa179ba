//! The MCP servers of a workspace. They start and run in the background, and the chat takes whichever are ready.

mod config;
mod connection;
pub mod content;
mod listing;
mod offers;
mod requests;
mod schema;

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use config::RepositoryFile;
pub use config::ServerConfig;
pub use listing::McpAction;
pub use offers::McpTool;
use offers::Offers;
use rmcp::{Peer, RoleClient};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::agent::Setup;
use crate::controls::Outlet;
use crate::gate::grants::Grants;
use crate::shell::HelperLog;

/// With Hypex's own, this stays within the 128 that some providers take.
const MAX_TOOLS: usize = 105;

pub struct Mcp {
    outlet: Outlet,
    servers: Mutex<BTreeMap<String, Arc<Server>>>,
    /// What the user has been told about the repository's files.
    remarks: Mutex<Vec<String>>,
}

struct Server {
    name: String,
    config: ServerConfig,
    source: &'static str,
    folder: PathBuf,
    hidden_variables: Vec<String>,
    started: Instant,
    standing: watch::Sender<Standing>,
    log: HelperLog,
    stop: CancellationToken,
}

#[derive(Clone)]
enum Standing {
    Starting,
    Ready(Peer<RoleClient>, Arc<Offers>),
    Failed(String),
}

impl Mcp {
    pub fn new(outlet: Outlet) -> Self {
        Self { outlet, servers: Mutex::default(), remarks: Mutex::default() }
    }

    /// Starts and stops servers to match the settings and the trusted files as they are now.
    pub fn update(&self, setup: &Setup, grants: &Grants) {
        let mut wanted: BTreeMap<_, _> = setup
            .settings
            .mcp_servers
            .iter()
            .map(|(name, config)| (name.clone(), (config.clone(), "your settings")))
            .collect();
        let (mut remarks, granted) = (Vec::new(), LazyCell::new(|| grants.list().unwrap_or_default()));
        for file in RepositoryFile::all_in(&setup.workspace) {
            let is_trusted = granted.contains(&file.grant());
            match file.servers {
                Err(cause) => remarks.push(format!("{} is not loaded: {cause}.", file.name)),
                Ok(servers) if is_trusted || servers.is_empty() => {
                    servers
                        .into_iter()
                        .for_each(|(name, config)| _ = wanted.entry(name).or_insert((config, file.name)));
                }
                Ok(_) => remarks
                    .push(format!("{} names MCP servers, which start only once you trust it: :HypexMcp.", file.name)),
            }
        }
        let told = std::mem::replace(
            &mut *self.remarks.lock().expect("nothing panics while holding the remarks"),
            remarks.clone(),
        );
        remarks.into_iter().filter(|remark| !told.contains(remark)).for_each(|remark| self.outlet.problem(remark));

        wanted.retain(|_, (config, _)| !config.disabled);
        let mut servers = self.servers();
        let is_outdated = |name: &String, server: &mut Arc<Server>| {
            wanted.get(name).is_none_or(|(config, _)| *config != server.config)
        };
        servers.extract_if(.., is_outdated).for_each(|(_, server)| server.stop.cancel());
        for (name, (config, source)) in wanted {
            servers.entry(name.clone()).or_insert_with(|| self.start(name, config, source, setup));
        }
    }

    /// Gives each server that long from its start, so that a first message need not miss its tools.
    pub async fn wait_for_starts(&self, patience: Duration) {
        for server in self.all() {
            let mut standing = server.standing.subscribe();
            let settled = standing.wait_for(|standing| !matches!(standing, Standing::Starting));
            let _ = tokio::time::timeout_at(server.started + patience, settled).await;
        }
    }

    pub fn tools(&self) -> Vec<Arc<McpTool>> {
        self.ready().iter().flat_map(|(_, offers)| offers.tools.clone()).take(MAX_TOOLS).collect()
    }

    /// Each command's name, arguments and description.
    pub fn commands(&self) -> Vec<(String, String, String)> {
        let of_server = |(server, offers): (String, Arc<Offers>)| -> Vec<_> {
            offers
                .prompts
                .iter()
                .map(|prompt| (format!("{server}:{}", prompt.name), prompt.usage(), prompt.description.clone()))
                .collect()
        };
        self.ready().into_iter().flat_map(of_server).collect()
    }

    /// Each mention and its name, of those that hold `typed`.
    pub fn resources(&self, typed: &str, limit: usize) -> Vec<(String, String)> {
        let (ready, typed) = (self.ready(), typed.to_lowercase());
        let all = ready.iter().flat_map(|(server, offers)| {
            offers.resources.iter().map(move |each| (format!("{server}:{}", each.uri), each.name.clone()))
        });
        let has_every_part = |(mention, name): &(String, String)| {
            let known = format!("{mention} {name}").to_lowercase();
            typed.split(':').all(|part| known.contains(part))
        };
        all.filter(has_every_part).take(limit).collect()
    }

    fn start(&self, name: String, config: ServerConfig, source: &'static str, setup: &Setup) -> Arc<Server> {
        let server = Arc::new(Server {
            name,
            config,
            source,
            folder: setup.workspace.root().into(),
            hidden_variables: setup.settings.key_variables().map(String::from).collect(),
            started: Instant::now(),
            standing: watch::Sender::new(Standing::Starting),
            log: HelperLog::default(),
            stop: CancellationToken::new(),
        });
        let (running, outlet) = (server.clone(), self.outlet.clone());
        connection::RUNTIME.spawn(async move {
            if let Some(cause) = running.stop.run_until_cancelled(connection::run(&running)).await {
                outlet.problem(format!(
                    "The MCP server {} failed: {cause}. :HypexMcp has its log, and restarts it.",
                    running.name
                ));
                running.set_standing(Standing::Failed(cause));
            }
        });
        server
    }

    fn ready(&self) -> Vec<(String, Arc<Offers>)> {
        self.servers().values().filter_map(|server| Some((server.name.clone(), server.offers()?))).collect()
    }

    fn server(&self, name: &str) -> Option<Arc<Server>> {
        self.servers().get(name).cloned()
    }

    fn all(&self) -> Vec<Arc<Server>> {
        self.servers().values().cloned().collect()
    }

    fn servers(&self) -> MutexGuard<'_, BTreeMap<String, Arc<Server>>> {
        self.servers.lock().expect("nothing panics while holding the servers")
    }
}

impl Server {
    fn set_standing(&self, standing: Standing) {
        self.standing.send_replace(standing);
    }

    fn offers(&self) -> Option<Arc<Offers>> {
        match &*self.standing.borrow() {
            Standing::Ready(_, offers) => Some(offers.clone()),
            _ => None,
        }
    }
}

/// Without the URL that reqwest names, which may hold a token.
fn cause_of(error: &dyn std::error::Error) -> String {
    hypex_provider::root_cause(error).split(" for url (").next().unwrap_or_default().into()
}
