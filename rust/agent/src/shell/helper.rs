//! A program that Hypex talks to over its standard input and output, and that never outlives the host.

use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};

use super::group::Group;
use super::without_colours;

const LOG_BYTES: usize = 16_000;
/// After a full read. It holds a flood to a few megabytes a second.
const FLOOD_PAUSE: Duration = Duration::from_millis(5);

/// Dropping it ends the program and its children.
pub struct Helper {
    child: Box<dyn ChildWrapper>,
    _group: Group,
}

/// The end of what it wrote to its standard error.
#[derive(Clone, Default)]
pub struct HelperLog(Arc<Mutex<Vec<u8>>>);

impl Helper {
    /// Fails with a clause.
    pub fn spawn(
        command: &[String],
        folder: &Path,
        hidden: &[String],
        variables: &[(String, String)],
        log: HelperLog,
    ) -> Result<Self, String> {
        let (program, arguments) = command.split_first().ok_or("its command is empty")?;
        let mut wrapped = CommandWrap::with_new(program, |command| {
            command
                .args(arguments)
                .current_dir(folder)
                .stdin(Stdio::piped())
                .stdout(Stdio::piped())
                .stderr(Stdio::piped());
            hidden.iter().map(String::as_str).chain(["NVIM"]).for_each(|name| _ = command.env_remove(name));
            command.envs(variables.iter().cloned());
        });
        let cannot = |error| format!("cannot run {program}: {error}");
        let mut child = wrapped.wrap(ProcessSession).spawn().map_err(cannot)?;
        let group = Group::watch(child.id()).map_err(cannot)?;
        tokio::spawn(log.follow(child.stderr().take().expect("it is piped")));
        Ok(Self { child, _group: group })
    }

    /// Once.
    pub fn pipes(&mut self) -> (ChildStdout, ChildStdin) {
        self.child.stdout().take().zip(self.child.stdin().take()).expect("they are piped, and taken once")
    }
}

impl HelperLog {
    pub fn text(&self) -> String {
        without_colours(&String::from_utf8_lossy(&self.0.lock().expect("nothing panics while holding the log")))
    }

    async fn follow(self, mut pipe: ChildStderr) {
        let mut buffer = vec![0; LOG_BYTES];
        while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
            if let Ok(mut kept) = self.0.lock() {
                kept.extend(&buffer[..length]);
                let excess = kept.len().saturating_sub(LOG_BYTES);
                kept.drain(..excess);
            }
            tokio::time::sleep(FLOOD_PAUSE).await;
        }
    }
}
