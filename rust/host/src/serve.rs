//! Joins the agent to Neovim: commands one way, paced batches of updates the other.

use std::error::Error;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::time::Duration;

use bstr::{BString, ByteSlice};
use hypex_agent::{EditorError, Event, FrontEnd, Launch, RunMode, UserFolders};
use hypex_workspace::Workspace;
use serde::de::{IgnoredAny, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::editor::NeovimEditor;
use crate::rpc::{self, Connection, Notification};
use crate::view::{Pace, View};

/// The shortest time between two batches of a streaming reply.
const FRAME: Duration = Duration::from_millis(40);
/// Neovim's signal can overtake the draft that it sends as it quits. The end of its input cuts this wait short.
const LAST_WORDS: Duration = Duration::from_millis(800);
/// For a running turn to stop its command and finish the log.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(1);

/// The plugin's answer to a host of the right version.
#[derive(Deserialize)]
struct Welcome {
    directory: BString,
    options: serde_json::Value,
    session_id: Option<String>,
    #[serde(default, deserialize_with = "by_name")]
    run_mode: Option<RunMode>,
}

/// rmpv expects an enum as a number.
fn by_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<RunMode>, D::Error> {
    RunMode::deserialize(String::deserialize(deserializer)?.into_deserializer()).map(Some)
}

pub async fn serve() -> Result<(), Box<dyn Error>> {
    let (connection, notifications) = rpc::connect()?;
    let welcome: Welcome = connection.call("hello", json!({ "version": env!("CARGO_PKG_VERSION") })).await?;
    let workspace = Workspace::around(&welcome.directory.to_path_lossy())?;
    tracing::info!("hypex {} serves {}", env!("CARGO_PKG_VERSION"), workspace.root().display());

    let view = View::new(workspace.root().to_owned());
    let launch = Launch {
        workspace,
        folders: UserFolders::from_environment()?,
        editor: Arc::new(NeovimEditor(connection.clone())),
        options: welcome.options,
        session_id: welcome.session_id,
        run_mode: welcome.run_mode,
        front_end: FrontEnd::Editor,
    };
    let (commands, command_receiver) = unbounded_channel();
    let (event_sender, events) = unbounded_channel();
    let agent = tokio::spawn(hypex_agent::run(launch, command_receiver, event_sender));

    let mut terminate = signal(SignalKind::terminate())?;
    let terminated = async {
        terminate.recv().await;
        sleep(LAST_WORDS).await;
    };
    tokio::select! {
        () = relay(view, connection, notifications, commands, events) => {}
        () = terminated => {}
    }
    let _ = timeout(SHUTDOWN_GRACE, agent).await;
    Ok(())
}

async fn relay(
    mut view: View,
    connection: Connection,
    mut notifications: UnboundedReceiver<Notification>,
    commands: UnboundedSender<hypex_agent::Command>,
    mut events: UnboundedReceiver<Event>,
) {
    type Delivery = Pin<Box<dyn Future<Output = Result<IgnoredAny, EditorError>>>>;
    // While Neovim is busy, news piles up in the view and not in its queue.
    let mut in_flight: Option<Delivery> = None;
    let mut next_frame = pin!(sleep_until(Instant::now()));
    // The session comes first, or it would wipe what an early gesture drew.
    events.recv().await.into_iter().for_each(|opened| view.apply(opened));
    loop {
        std::iter::from_fn(|| events.try_recv().ok()).for_each(|event| view.apply(event));
        let pace = view.pace().filter(|_| in_flight.is_none());
        if pace == Some(Pace::Now) || (pace.is_some() && next_frame.deadline() <= Instant::now()) {
            in_flight = Some(Box::pin(connection.call("updates", view.take_batch())));
            next_frame.as_mut().reset(Instant::now() + FRAME);
            continue;
        }
        tokio::select! {
            notification = notifications.recv() => {
                let Some(Notification { name, payload }) = notification else { return };
                let understood = match name.as_str() {
                    "command" => rmpv::ext::from_value(payload).map(|command| _ = commands.send(command)),
                    _ => rmpv::ext::from_value(payload).map(|gesture| view.respond(gesture)),
                };
                understood.unwrap_or_else(|error| view.apply(Event::Problem(format!("Cannot read a {name}: {error}"))));
            }
            Some(event) = events.recv() => view.apply(event),
            Some(delivered) = async { Some(in_flight.as_mut()?.await) } => {
                in_flight = None;
                if let Err(error) = delivered {
                    tracing::warn!("{error}");
                }
            }
            () = &mut next_frame, if pace.is_some() => {}
        }
    }
}
