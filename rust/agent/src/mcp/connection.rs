//! One server's life: start it, learn what it offers, and follow it until it ends.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use hypex_provider::http_client_for;
use rmcp::model::{ClientConfig, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, NotificationContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, Peer, RoleClient};
use serde_json::{Value, json};
use tokio::runtime::{Builder, Handle};
use tokio::sync::Notify;
use tokio::time::timeout;

use super::config::expanded;
use super::{Offers, Server, Standing, cause_of};
use crate::shell::Helper;

/// A first `npx` has to download the server.
const START_PATIENCE: Duration = Duration::from_secs(120);
const MAX_PAGES: usize = 100;
const MAX_MESSAGE_BYTES: usize = 16 << 20;
/// Between two readings of a server's lists, however often it says that they changed.
const RELISTING_PAUSE: Duration = Duration::from_millis(200);

/// A thread of their own, so that no flood from a server holds up the chat.
pub static RUNTIME: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime can start");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

#[derive(Clone, Default)]
struct Listener {
    lists_changed: Arc<Notify>,
}

/// Gives the reason for its end.
pub async fn run(server: &Server) -> String {
    let listener = Listener::default();
    let starting = async {
        let (service, helper) = match connect(server, &listener, ClientLifecycleMode::Initialize).await {
            // A server of the newest protocol alone has no `initialize`.
            Err((true, cause)) => {
                let discovery = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
                connect(server, &listener, discovery).await.map_err(|_| cause)
            }
            connected => connected.map_err(|(_, cause)| cause),
        }?;
        server
            .set_standing(Standing::Ready(service.peer().clone(), Arc::new(offers_of(server, service.peer()).await?)));
        Ok::<_, String>((service, helper))
    };
    let (service, _helper) = match timeout(START_PATIENCE, starting).await {
        Ok(Ok(started)) => started,
        Ok(Err(cause)) => return cause,
        Err(_) => return "it did not answer within two minutes".into(),
    };
    let peer = service.peer().clone();
    let relisting = async {
        loop {
            listener.lists_changed.notified().await;
            if let Ok(offers) = offers_of(server, &peer).await {
                server.set_standing(Standing::Ready(peer.clone(), Arc::new(offers)));
            }
            tokio::time::sleep(RELISTING_PAUSE).await;
        }
    };
    tokio::select! {
        _ = service.waiting() => "it ended".into(),
        never = relisting => never,
    }
}

/// Fails with whether the server refused the handshake, and the cause.
async fn connect(
    server: &Server,
    listener: &Listener,
    lifecycle: ClientLifecycleMode,
) -> Result<(RunningService<RoleClient, Listener>, Option<Helper>), (bool, String)> {
    let (config, unfit) = (&server.config, |cause: String| (false, cause));
    let (connected, helper) = match (&config.command, &config.url) {
        _ if config.transport.as_deref() == Some("sse") => {
            return Err(unfit("Hypex speaks streamable HTTP, and not the older SSE".into()));
        }
        (Some(program), _) => {
            let mut helper = spawn(program, server).map_err(unfit)?;
            let (output, input) = helper.pipes();
            let transport = AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
            (listener.clone().serve_with_lifecycle(transport, lifecycle).await, Some(helper))
        }
        (_, Some(url)) => {
            (listener.clone().serve_with_lifecycle(http_transport(url, server).map_err(unfit)?, lifecycle).await, None)
        }
        _ => return Err(unfit("it has neither a command nor a url".into())),
    };
    connected.map(|service| (service, helper)).map_err(|error| match error {
        ClientInitializeError::ConnectionClosed(_) => (false, "it ended before it answered".into()),
        _ if error.is_authorization_required() => (false, "it wants a sign-in; give it a token in headers".into()),
        ClientInitializeError::JsonRpcError(_) => (true, error.to_string()),
        _ => (false, cause_of(&error)),
    })
}

fn spawn(program: &str, server: &Server) -> Result<Helper, String> {
    let arguments = server.config.args.iter().map(|argument| expanded(argument));
    let command: Vec<_> = [expanded(program)].into_iter().chain(arguments).collect::<Result<_, _>>()?;
    let variables = server.config.env.iter().map(|(name, value)| Ok((name.clone(), expanded(value)?)));
    let variables: Vec<_> = variables.collect::<Result<_, String>>()?;
    Helper::spawn(&command, &server.folder, &server.hidden_variables, &variables, server.log.clone())
}

fn http_transport(url: &str, server: &Server) -> Result<StreamableHttpClientTransport<reqwest::Client>, String> {
    let url = reqwest::Url::parse(&expanded(url)?).map_err(|error| format!("its url: {error}"))?;
    let header = |(name, value): (&String, &String)| {
        name.parse().ok().zip(expanded(value)?.parse().ok()).ok_or_else(|| format!("its header {name} cannot be sent"))
    };
    let headers = server.config.headers.iter().map(header).collect::<Result<_, _>>()?;
    let client = http_client_for(&url).build().map_err(|error| cause_of(&error))?;
    Ok(StreamableHttpClientTransport::with_client(
        client,
        StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers),
    ))
}

async fn offers_of(server: &Server, peer: &Peer<RoleClient>) -> Result<Offers, String> {
    let able = json!(peer.peer_info().map(|info| info.capabilities.clone()));
    let has = |capability: &str| able[capability].is_object();
    let mut lists = [Value::Null, Value::Null, Value::Null];
    if has("tools") {
        let listed = peer.list_all_tools_with_max_pages(MAX_PAGES).await;
        lists[0] = json!(listed.map_err(|error| format!("its tools: {}", cause_of(&error)))?.items);
    }
    // Its tools are of use without these.
    if has("prompts") {
        lists[1] = json!(peer.list_all_prompts_with_max_pages(MAX_PAGES).await.ok().map(|list| list.items));
    }
    if has("resources") {
        lists[2] = json!(peer.list_all_resources_with_max_pages(MAX_PAGES).await.ok().map(|list| list.items));
    }
    Ok(Offers::of(&server.name, lists))
}

impl ClientHandler for Listener {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        (config.client_info.name, config.client_info.version) = ("hypex".into(), env!("CARGO_PKG_VERSION").into());
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_prompt_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }

    async fn on_resource_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.lists_changed.notify_one();
    }
}
