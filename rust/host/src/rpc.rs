//! The connection to Neovim: calls into `hypex.host.handlers`, and notifications from the plugin.

use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::{AsyncReadExt, StreamExt, TryStreamExt, stream};
use hypex_agent::EditorError;
use nvim_rs::{Handler, Neovim};
use rmpv::Value;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio::net::unix::pipe;
use tokio::sync::{mpsc, oneshot};
use tokio_util::compat::{Compat, TokioAsyncReadCompatExt, TokioAsyncWriteCompatExt};

type Writer = Compat<pipe::Sender>;

const DISPATCH: &str = "return require('hypex.host').dispatch(...)";

#[derive(Clone)]
pub struct Connection {
    neovim: Neovim<Writer>,
    deferred: Deferred,
}

/// The calls whose answers are to come as notifications, by ticket.
type Deferred = Arc<Mutex<(u64, HashMap<u64, oneshot::Sender<Value>>)>>;

pub struct Notification {
    pub name: String,
    pub payload: Value,
}

/// The receiver ends when Neovim does.
pub fn connect() -> io::Result<(Connection, mpsc::UnboundedReceiver<Notification>)> {
    // Tokio's own stdin and stdout would cross to another thread for every message.
    let [input, output] = [io::stdin().as_fd(), io::stdout().as_fd()].map(|fd| {
        let fd = fd.try_clone_to_owned()?;
        rustix::io::ioctl_fionbio(&fd, true)?;
        io::Result::Ok(fd)
    });
    // At the end of its input, nvim-rs drops the notifications that it has read and not yet handled.
    let pause = stream::once(tokio::task::yield_now()).map(|()| io::Result::Ok([])).boxed().into_async_read();
    let reader = pipe::Receiver::from_owned_fd_unchecked(input?)?.compat().chain(pause);
    let writer = pipe::Sender::from_owned_fd_unchecked(output?)?.compat_write();
    let (sender, notifications) = mpsc::unbounded_channel();
    let deferred = Deferred::default();
    let (neovim, io_loop) = Neovim::new(reader, writer, Inbox { sender, deferred: deferred.clone() });
    tokio::spawn(io_loop);
    Ok((Connection { neovim, deferred }, notifications))
}

impl Connection {
    /// For what Neovim has to wait for itself. The handler returns at once, and later answers its ticket.
    pub async fn call_deferred<Answer: DeserializeOwned>(
        &self,
        handler: &'static str,
        argument: serde_json::Value,
        patience: Duration,
    ) -> Option<Answer> {
        let (sender, receiver) = oneshot::channel();
        let ticket = {
            let (tickets, waiting) = &mut *self.deferred.lock().ok()?;
            waiting.retain(|_, sender| !sender.is_closed());
            *tickets += 1;
            waiting.insert(*tickets, sender);
            *tickets
        };
        let answered = async {
            self.call::<IgnoredAny>(handler, serde_json::json!({ "ticket": ticket, "argument": argument }))
                .await
                .ok()?;
            rmpv::ext::from_value(receiver.await.ok()?).ok()
        };
        tokio::time::timeout(patience, answered).await.ok()?
    }

    /// The call is made even if the future is dropped: nvim-rs shuts down over an answer that nobody awaits.
    pub fn call<Answer: DeserializeOwned>(
        &self,
        handler: &'static str,
        argument: serde_json::Value,
    ) -> impl Future<Output = Result<Answer, EditorError>> + use<Answer> {
        let neovim = self.neovim.clone();
        let arguments = vec![handler.into(), to_msgpack(argument)];
        let call = tokio::spawn(async move { neovim.exec_lua(DISPATCH, arguments).await });
        async move {
            let failed = |cause: &dyn std::fmt::Display| EditorError(format!("Neovim failed at {handler}: {cause}"));
            let answer = call.await.map_err(|error| failed(&error))?.map_err(|error| failed(&error))?;
            match answer["failure"].as_slice() {
                Some(message) => Err(EditorError(String::from_utf8_lossy(message).into_owned())),
                None => rmpv::ext::from_value(answer).map_err(|error| failed(&error)),
            }
        }
    }
}

/// Leaves out null fields, since `vim.NIL` is truthy.
fn to_msgpack(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::Nil,
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Value::from),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::Array(items.into_iter().map(to_msgpack).collect()),
        Json::Object(fields) => {
            let present = fields.into_iter().filter(|(_, value)| !value.is_null());
            Value::Map(present.map(|(name, value)| (name.into(), to_msgpack(value))).collect())
        }
    }
}

#[derive(Clone)]
struct Inbox {
    sender: mpsc::UnboundedSender<Notification>,
    deferred: Deferred,
}

#[async_trait]
impl Handler for Inbox {
    type Writer = Writer;

    /// These run one after another, so this only enqueues.
    async fn handle_notify(&self, name: String, mut arguments: Vec<Value>, _: Neovim<Writer>) {
        let payload = arguments.pop().unwrap_or(Value::Nil);
        if name != "answer" {
            return drop(self.sender.send(Notification { name, payload }));
        }
        let waiting = payload["ticket"].as_u64().and_then(|ticket| self.deferred.lock().ok()?.1.remove(&ticket));
        waiting.into_iter().for_each(|sender| _ = sender.send(payload["value"].clone()));
    }
}
