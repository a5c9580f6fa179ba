//! The life of a command's processes: its session, since `timeout` and job control start groups of their own.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::sleep;

const BACKGROUND_CHECK: Duration = Duration::from_secs(2);
/// Its input closes when the host ends, even by SIGKILL. Where `pkill` knows no sessions, the first group has to do.
const WATCHDOG: &str = r#"read _; id=$1
signal() { kill "-$1" "-$id"; missed=$?; pkill "-$1" -s "$id" || return $missed; }
signal TERM || exit
for _ in 1 2 3 4 5 6; do signal 0 || exit; sleep 0.04; done
signal KILL"#;

/// Dropping it ends the group.
pub struct Group {
    leader: Pid,
    watchdog: Child,
}

impl Group {
    pub fn watch(leader: Option<u32>) -> io::Result<Self> {
        let leader = leader.and_then(|id| Pid::from_raw(id as i32)).ok_or(io::ErrorKind::NotFound)?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "hypex-watchdog", &leader.as_raw_nonzero().to_string()]).process_group(0);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let watchdog = watchdog.inspect_err(|_| _ = kill_process_group(leader, Signal::KILL))?;
        Ok(Self { leader, watchdog })
    }

    pub async fn end(mut self) {
        // Waiting closes its input.
        let _ = self.watchdog.wait().await;
    }

    /// What the command put in the background lives on, but no longer than the host.
    pub fn leave_running(mut self) {
        tokio::spawn(async move {
            while self.is_alive().await {
                sleep(BACKGROUND_CHECK).await;
            }
            // Once they have all gone, their id can pass to a stranger.
            let _ = self.watchdog.kill().await;
        });
    }

    async fn is_alive(&self) -> bool {
        let mut search = Command::new("pgrep");
        search.args(["-s", &self.leader.as_raw_nonzero().to_string()]).stdin(Stdio::null());
        test_kill_process_group(self.leader).is_ok() || search.output().await.is_ok_and(|found| found.status.success())
    }
}
