//! Runs one shell command without a terminal, and sees to it that its processes end.

mod capture;
mod group;
mod helper;

use std::io;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

pub use capture::without_colours;
use capture::{Capture, Source};
use group::Group;
pub use helper::{Helper, HelperLog};
use process_wrap::tokio::{ChildWrapper, CommandWrap, ProcessSession};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

/// How long output is still read after the shell has gone. A background child can hold the pipes for ever.
const DRAIN: Duration = Duration::from_millis(100);
const DISPLAY_INTERVAL: Duration = Duration::from_millis(100);
/// A command that began before its watchdog would outlive a host that is killed between the two.
const START_WHEN_WATCHED: &str = r#"read _ && exec "$0" -c -- "$1" </dev/null"#;
/// Nothing may wait for a person.
const NON_INTERACTIVE: &[(&str, &str)] = &[
    ("EDITOR", "false"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_ASKPASS", "false"),
    ("GIT_EDITOR", "false"),
    ("GIT_PAGER", "cat"),
    ("GIT_SEQUENCE_EDITOR", "false"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("MANPAGER", "cat"),
    ("PAGER", "cat"),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("TERM", "dumb"),
    ("VISUAL", "false"),
];

pub struct Job<'a> {
    pub command: &'a str,
    pub folder: &'a Path,
    pub timeout: Duration,
    pub hidden_variables: Vec<&'a str>,
    pub spill_folder: PathBuf,
}

pub enum Ending {
    Exited(ExitStatus),
    TimedOut,
    Stopped,
}

/// Returns how the command ended, and its output bounded for a model.
pub async fn run(job: Job<'_>, stop: &CancellationToken, show_tail: impl Fn(String)) -> io::Result<(Ending, String)> {
    let mut child = match spawn("bash", &job) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => spawn("sh", &job),
        other => other,
    }?;
    let group = Group::watch(child.id())?;
    // A shell that has died already tells why by its exit.
    let _ = child.stdin().take().expect("it is piped").write_all(b"\n").await;
    let (sender, mut chunks) = mpsc::channel(4);
    tokio::spawn(forward(child.stdout().take(), Source::Stdout, sender.clone()));
    tokio::spawn(forward(child.stderr().take(), Source::Stderr, sender));

    let supervising = async {
        let ending = tokio::select! {
            exit = child.inner_mut().wait() => Ending::Exited(exit?),
            () = sleep(job.timeout) => Ending::TimedOut,
            () = stop.cancelled() => Ending::Stopped,
        };
        match ending {
            Ending::Exited(_) => group.leave_running(),
            _ => drop(tokio::join!(group.end(), child.inner_mut().wait())),
        }
        io::Result::Ok(ending)
    };
    let mut supervising = std::pin::pin!(supervising);
    let mut capture = Capture::new(job.spill_folder.clone());
    let mut display_due = None;
    let ending = loop {
        tokio::select! {
            biased;
            ending = &mut supervising => break ending?,
            () = sleep_until(display_due.unwrap_or_else(Instant::now)), if display_due.is_some() => {
                display_due = None;
                show_tail(capture.latest());
            }
            Some((source, chunk)) = chunks.recv() => {
                capture.push(source, &chunk);
                display_due.get_or_insert_with(|| Instant::now() + DISPLAY_INTERVAL);
            }
        }
    };
    let draining = async {
        while let Some((source, chunk)) = chunks.recv().await {
            capture.push(source, &chunk);
        }
    };
    let _ = tokio::time::timeout(DRAIN, draining).await;
    Ok((ending, capture.finish()))
}

fn spawn(shell: &str, job: &Job<'_>) -> io::Result<Box<dyn ChildWrapper>> {
    let mut command = CommandWrap::with_new(shell, |command| {
        command.args(["-c", START_WHEN_WATCHED, shell, job.command]);
        command.current_dir(job.folder).envs(NON_INTERACTIVE.iter().copied());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // $NVIM is the address of the user's editor.
        for name in job.hidden_variables.iter().chain(&["NVIM"]) {
            command.env_remove(name);
        }
    });
    // A session of its own has no terminal to prompt on, and is a process group too.
    command.wrap(ProcessSession).spawn()
}

async fn forward(pipe: Option<impl AsyncRead + Unpin>, source: Source, chunks: mpsc::Sender<(Source, Vec<u8>)>) {
    let Some(mut pipe) = pipe else { return };
    let mut buffer = vec![0; 64 << 10];
    while let Ok(length @ 1..) = pipe.read(&mut buffer).await {
        if chunks.send((source, buffer[..length].to_vec())).await.is_err() {
            // A server left in the background would die on a closed pipe. Reading slowly costs no CPU.
            sleep(DISPLAY_INTERVAL).await;
        }
    }
}
