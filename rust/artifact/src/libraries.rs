//! What React and Mermaid need: pinned by a lock file, installed with npm on first need, and offline from then on.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use std::{fs, io};

use hypex_workspace::text;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const PATIENCE: Duration = Duration::from_secs(300);
pub const ESBUILD: &str = "esbuild";
/// What a React artifact can import. Each is bundled alone, and finds the others through `require`.
pub const MODULES: &[&str] =
    &["react", "react/jsx-runtime", "react-dom", "react-dom/client", "lucide-react", "recharts"];

pub struct Package {
    pub name: &'static str,
    manifest: &'static str,
    lock: &'static str,
    /// Files that are kept as they are, and their names.
    scripts: &'static [(&'static str, &'static str)],
    modules: &'static [&'static str],
}

pub const REACT: Package = Package {
    name: "React",
    manifest: include_str!("../libraries/react/package.json"),
    lock: include_str!("../libraries/react/package-lock.json"),
    scripts: &[("@tailwindcss/browser/dist/index.global.js", "tailwind")],
    modules: MODULES,
};

pub const MERMAID: Package = Package {
    name: "Mermaid",
    manifest: include_str!("../libraries/mermaid/package.json"),
    lock: include_str!("../libraries/mermaid/package-lock.json"),
    scripts: &[("mermaid/dist/mermaid.min.js", "mermaid")],
    modules: &[],
};

impl Package {
    /// It exists only once it is whole, and another lock file has another.
    pub fn folder(&self, libraries: &Path) -> PathBuf {
        libraries.join(format!("{}-{}", self.name.to_lowercase(), text::fingerprint(self.lock.as_bytes())))
    }

    /// Fails with a sentence.
    pub async fn install(&self, libraries: &Path) -> Result<(), String> {
        let installing = tokio::time::timeout(PATIENCE, self.build(libraries));
        match installing.await.unwrap_or_else(|_| Err(io::Error::other("npm took over five minutes"))) {
            // Another Neovim may have been quicker.
            Err(_) if self.folder(libraries).exists() => Ok(()),
            built => built.map_err(|cause| {
                format!("{} is installed once, which needs npm and the network. That failed: {cause}", self.name)
            }),
        }
    }

    async fn build(&self, libraries: &Path) -> io::Result<()> {
        fs::create_dir_all(libraries)?;
        let scratch = tempfile::tempdir_in(libraries)?;
        let (work, kept) = (scratch.path(), scratch.path().join("kept"));
        fs::create_dir(&kept)?;
        fs::write(work.join("package.json"), self.manifest)?;
        fs::write(work.join("package-lock.json"), self.lock)?;
        let options = ["ci", "--ignore-scripts", "--include=optional", "--prefer-offline", "--no-audit", "--no-fund"];
        run(Command::new("npm").args(options).arg("--no-update-notifier").current_dir(work), "").await?;

        let installed = work.join("node_modules");
        for (path, name) in self.scripts {
            fs::copy(installed.join(path), script(&kept, name))?;
        }
        if !self.modules.is_empty() {
            // npm installs the one program for this machine.
            let program = installed.join("@esbuild").read_dir()?.next().ok_or(io::ErrorKind::Unsupported)??;
            fs::rename(program.path().join("bin/esbuild"), kept.join(ESBUILD))?;
        }
        for module in self.modules {
            let mut esbuild = Command::new(kept.join(ESBUILD));
            esbuild.arg(format!("./node_modules/{module}")).args([
                "--bundle",
                "--format=cjs",
                "--minify",
                "--log-level=error",
            ]);
            // The development build spells its errors out, for the user and the agent.
            esbuild.args(["--external:react", "--external:react-dom", "--define:process.env.NODE_ENV=\"development\""]);
            fs::write(script(&kept, module), run(esbuild.current_dir(work), "").await?)?;
        }
        fs::rename(kept, self.folder(libraries))
    }
}

pub fn script(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{}.js", name.replace('/', "+")))
}

/// Gives what the program printed. Where it ran and failed, the error is of kind `InvalidData`.
pub async fn run(command: &mut Command, input: &str) -> io::Result<String> {
    let program = command.as_std().get_program().display().to_string();
    let spawned =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
    let mut child = spawned.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    let mut pipe = child.stdin.take().expect("it is piped");
    let (_, output) = tokio::join!(async move { pipe.write_all(input.as_bytes()).await }, child.wait_with_output());
    match output? {
        output if output.status.success() => Ok(text::normalised(&output.stdout)),
        output => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            text::shorten(text::normalised(&output.stderr).trim(), 2000),
        )),
    }
}
