//! Makes of an artifact's source one HTML document that needs nothing else.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::json;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::Kind;
use crate::libraries::{self, ESBUILD, MERMAID, MODULES, Package, REACT};

const PRELUDE: &str = include_str!("../frame/prelude.js");
const CENTRED: &str = "<style>body{margin:0;min-height:100vh;display:grid;place-items:center;grid-template-columns:100%}\
    body>svg{max-width:calc(100% - 32px);margin:16px}</style>";

pub struct Renderer {
    libraries: PathBuf,
    installing: Mutex<()>,
}

#[derive(Debug, PartialEq)]
pub enum Fault {
    /// The agent can mend it.
    InSource(String),
    InSetup(String),
}

impl Renderer {
    pub fn new(libraries: PathBuf) -> Self {
        Self { libraries, installing: Mutex::default() }
    }

    /// The name of what has to be installed first.
    pub fn missing_for(&self, kind: Kind) -> Option<&'static str> {
        package_for(kind).filter(|package| !package.folder(&self.libraries).exists()).map(|package| package.name)
    }

    /// What is known to be wrong without a browser and without installing anything.
    pub async fn check(&self, kind: Kind, source: &str) -> Option<String> {
        let folder = Some(REACT.folder(&self.libraries))
            .filter(|folder| folder.exists() && matches!(kind, Kind::Jsx | Kind::Tsx))?;
        match compile(&folder, kind, source).await {
            Err(Fault::InSource(message)) => Some(message),
            _ => None,
        }
    }

    pub async fn render(&self, kind: Kind, source: &str) -> Result<String, Fault> {
        let folder = self.installed(kind).await.map_err(Fault::InSetup)?;
        let library = |name: &str| {
            let path = libraries::script(&folder, name);
            let cannot =
                |error| format!("Cannot read {}: {error}. Delete its folder to install it again.", path.display());
            std::fs::read_to_string(&path).map_err(cannot).map_err(Fault::InSetup)
        };
        let body = match kind {
            Kind::Html => source.to_owned(),
            Kind::Svg => format!("{CENTRED}<body>{source}{}", run(include_str!("../frame/svg.js"), json!(source))),
            Kind::Mermaid => {
                let drawing = run(include_str!("../frame/mermaid.js"), json!(source));
                format!("{CENTRED}<body>{}{drawing}", global(&library("mermaid")?))
            }
            Kind::Jsx | Kind::Tsx => {
                let code = compile(&folder, kind, source).await?;
                let is_needed =
                    |module: &&&str| module.starts_with("react") || code.contains(&format!("require(\"{module}\")"));
                let modules = MODULES.iter().filter(is_needed).map(|module| Ok((*module, library(module)?)));
                let input = json!({ "modules": modules.collect::<Result<serde_json::Value, _>>()?, "code": code, "offered": MODULES });
                // Its reset would undo the browser's own styles for an artifact that relies on those.
                let tailwind = if uses_tailwind(source) { global(&library("tailwind")?) } else { String::new() };
                format!(
                    "<body style=\"margin:0\"><div id=\"root\"></div>{tailwind}{}",
                    run(include_str!("../frame/react.js"), input)
                )
            }
        };
        Ok(with_prelude(&body))
    }

    async fn installed(&self, kind: Kind) -> Result<PathBuf, String> {
        let Some(package) = package_for(kind) else { return Ok(PathBuf::new()) };
        let folder = package.folder(&self.libraries);
        if !folder.exists() {
            let _alone = self.installing.lock().await;
            if !folder.exists() {
                package.install(&self.libraries).await?;
            }
        }
        Ok(folder)
    }
}

impl Fault {
    pub fn into_message(self) -> String {
        let (Self::InSource(message) | Self::InSetup(message)) = self;
        message
    }

    /// It only reports the fault to its page.
    pub fn document(&self) -> String {
        let (Self::InSource(message) | Self::InSetup(message)) = self;
        with_prelude(&run("(fault) => hypex.report(...fault)", json!([message, matches!(self, Self::InSource(_))])))
    }
}

fn package_for(kind: Kind) -> Option<&'static Package> {
    match kind {
        Kind::Html | Kind::Svg => None,
        Kind::Jsx | Kind::Tsx => Some(&REACT),
        Kind::Mermaid => Some(&MERMAID),
    }
}

/// It never bundles: an import of the model's must not read a file.
async fn compile(folder: &Path, kind: Kind, source: &str) -> Result<String, Fault> {
    let mut esbuild = Command::new(folder.join(ESBUILD));
    esbuild.args([format!("--loader={}", kind.name()), format!("--sourcefile=artifact.{}", kind.name())]);
    esbuild.args(["--format=cjs", "--jsx=automatic", "--color=false", "--log-level=error", "--log-limit=3"]);
    libraries::run(esbuild.current_dir(folder), source).await.map_err(|error| match error.kind() {
        ErrorKind::InvalidData => Fault::InSource(error.to_string()),
        _ => Fault::InSetup(error.to_string()),
    })
}

fn uses_tailwind(source: &str) -> bool {
    let is_utility = |word: &str| {
        let stem = word.split_once('-').map(|(stem, _)| stem);
        stem.is_some_and(|stem| {
            ["bg", "gap", "items", "m", "mb", "mt", "p", "px", "py", "rounded", "w"].contains(&stem)
        }) || ["text-xs", "text-sm", "text-lg", "text-xl", "text-2xl", "text-3xl", "font-bold"].contains(&word)
    };
    source.contains("className") && source.split([' ', '"', '\'', '`', '\n']).any(is_utility)
}

/// On one line, so that errors name the source's own lines. A second doctype is ignored.
fn with_prelude(body: &str) -> String {
    format!("<!doctype html><meta charset=\"utf-8\">{}{body}", global(PRELUDE))
}

fn global(code: &str) -> String {
    format!("<script>(0,eval)({})</script>", literal(&json!(code)))
}

/// Calls the function that `code` is.
fn run(code: &str, argument: serde_json::Value) -> String {
    format!("<script>(0,eval)({})({})</script>", literal(&json!(code)), literal(&argument))
}

/// Nothing in it can end the script that it stands in.
fn literal(value: &serde_json::Value) -> String {
    value.to_string().replace('<', "\\u003c")
}
