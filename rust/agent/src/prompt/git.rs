//! The workspace's uncommitted changes, without those of secret files.

use std::process::Stdio;

use bstr::ByteSlice;
use hypex_workspace::diff::Patch;
use hypex_workspace::{Workspace, file, text};
use tokio::io::AsyncReadExt;

use super::snapshot::{check_text, shareable};
use crate::files::blocking;

const MAX_DIFF_BYTES: usize = 200_000;
/// Far more is read than sent, so that the files after a huge one are seen.
const MAX_READ_BYTES: usize = 16 << 20;
const MAX_FILES: usize = 400;
/// A diff is for reading: no helper program runs, and the repository is not written.
const QUIET: &[&str] =
    &["--no-optional-locks", "--literal-pathspecs", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false"];
const DIFF: &[&str] = &["diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--submodule=short"];

#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    /// What `git commit` would take, if anything is staged.
    StagedFirst,
}

/// Fails with a sentence for the user.
pub async fn diff(workspace: &Workspace, extent: Extent) -> Result<String, String> {
    let git = async |arguments: &[&str]| run(workspace, arguments).await;
    let names = |listed: String| listed.split_terminator('\0').map(str::to_owned).collect::<Vec<_>>();
    let changed_since = async |base: &str| git(&[DIFF, &["--name-only", "-z", base]].concat()).await.map(names);
    if !workspace.root().join(".git").exists() {
        return Err("The workspace is no git repository.".into());
    }
    let staged = changed_since("--cached").await?;
    let is_staged = extent == Extent::StagedFirst && !staged.is_empty();
    let base = match git(&["rev-parse", "--verify", "--quiet", "HEAD"]).await {
        _ if is_staged => "--cached".into(),
        Ok(head) => head,
        Err(_) => git(&["hash-object", "-t", "tree", "/dev/null"]).await?,
    };
    let base = base.trim();
    let (tracked, untracked) = match is_staged {
        true => (staged, Vec::new()),
        false => (changed_since(base).await?, names(git(&["ls-files", "-z", "--others", "--exclude-standard"]).await?)),
    };
    let total = tracked.len() + untracked.len();
    if total == 0 {
        return Err("There are no uncommitted changes.".into());
    }
    let shared = workspace.clone();
    let (tracked, of_untracked) =
        blocking(move || (shareable_tracked(&shared, &tracked), untracked_patches(&shared, &untracked))).await;

    let arguments = [DIFF, &[base, "--"], &tracked.iter().map(String::as_str).collect::<Vec<_>>()].concat();
    let of_tracked = if tracked.is_empty() { String::new() } else { format!("\n{}", git(&arguments).await?) };
    let of_tracked = of_tracked.split("\ndiff --git ").skip(1).map(|patch| format!("diff --git {patch}"));
    let mut patches: Vec<_> = of_tracked.chain(of_untracked).collect();
    // A key file that was deleted cannot be told by its path.
    patches.retain(|patch| check_text("", patch.as_bytes()).is_ok());
    let left_out = Some(total.saturating_sub(patches.len())).filter(|&count| count > 0);
    let note = left_out.map(|count| {
        format!("\n{} left out: secret, or beyond the size limit.", text::counted(count, "file is", "files are"))
    });
    let title = if is_staged { "The staged changes" } else { "All changes since the last commit, as saved on disk" };
    let share = share_of_each(patches.iter().map(String::len).collect());
    let shown: Vec<_> = patches.iter().map(|patch| text::shorten(patch.trim_end_matches('\n'), share)).collect();
    Ok(format!("{title}:\n{}{}", text::fenced("diff", &shown.join("\n")), note.unwrap_or_default()))
}

fn shareable_tracked(workspace: &Workspace, paths: &[String]) -> Vec<String> {
    let (mut shared, mut withheld): (Vec<_>, Vec<_>) =
        paths.iter().take(MAX_FILES).partition(|path| shareable(workspace, path.as_ref()).is_ok());
    withheld.extend(paths.iter().skip(MAX_FILES));
    // To git, the name of a file that has become a folder stands for all that is in it.
    let is_within = |other: &str, path: &str| other.strip_prefix(path).is_some_and(|rest| rest.starts_with('/'));
    shared.retain(|path| !withheld.iter().any(|other| is_within(other, path)));
    shared.into_iter().cloned().collect()
}

fn untracked_patches(workspace: &Workspace, paths: &[String]) -> Vec<String> {
    let mut bytes = 0;
    let patch_of = |path: &String| {
        let real = shareable(workspace, path.as_ref()).ok().filter(|_| bytes < MAX_READ_BYTES)?.real;
        let content = file::read(&real).ok().flatten().filter(|content| !text::is_binary(content)).unwrap_or_default();
        bytes += content.len();
        Some(format!("new untracked file {path}\n{}", Patch::between(b"", &content).text))
    };
    paths.iter().take(MAX_FILES).filter_map(patch_of).collect()
}

/// The size to which the largest patches have to be cut for all to fit.
fn share_of_each(mut sizes: Vec<usize>) -> usize {
    sizes.sort_unstable();
    let mut room = MAX_DIFF_BYTES;
    for (position, &size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - position);
        if size > share {
            return share;
        }
        room -= size;
    }
    MAX_DIFF_BYTES
}

async fn run(workspace: &Workspace, arguments: &[&str]) -> Result<String, String> {
    let mut git = tokio::process::Command::new("git");
    git.args(QUIET)
        .args(arguments)
        .current_dir(workspace.root())
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let cannot_run = |error| format!("Cannot run git: {error}.");
    let mut child = git.kill_on_drop(true).spawn().map_err(cannot_run)?;
    let (stdout, mut output) = (child.stdout.take().expect("it is piped"), Vec::new());
    // Warnings can fill their own pipe, so both are read at once. Closing this one at the limit ends git.
    let reading = async { stdout.take(MAX_READ_BYTES as u64).read_to_end(&mut output).await };
    let (count, ended) = tokio::try_join!(reading, child.wait_with_output()).map_err(cannot_run)?;
    if count < MAX_READ_BYTES && !ended.status.success() {
        let cause = ended.stderr.lines().find(|line| !line.starts_with(b"warning:"));
        return Err(format!("git failed: {}", cause.unwrap_or_default().as_bstr()));
    }
    Ok(output.to_str_lossy().into_owned())
}
