//! Which files hold secrets or steer the agent. Names match in any letter case, as some file systems do.

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

use crate::file::MAX_FILE_BYTES;

const SECRET_NAMES: &[&str] = &[
    ".dev.vars",
    ".env",
    ".envrc",
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    "_netrc",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const SECRET_SUFFIXES: &[&str] = &[".env", ".jks", ".key", ".keystore", ".p12", ".pem", ".pfx", ".ppk"];
const SECRET_PLACES: &[&str] = &["/.aws/credentials/", "/.docker/config.json/", "/.gnupg/", "/.kube/config/", "/.ssh/"];
const TEMPLATE_SUFFIXES: &[&str] = &[".dist", ".example", ".sample", ".template"];
const COPY_SUFFIXES: &[&str] = &[" copy", ".backup", ".bak", ".local", ".old", ".orig", ".save"];
const STEERING_PLACES: &[&str] = &[
    "/.agents/",
    "/.claude/",
    "/.cursor/",
    "/.github/copilot-instructions.md/",
    "/.github/instructions/",
    "/.hypex/",
    "/.kiro/",
    "/.mcp.json/",
    "/agents.md/",
    "/claude.md/",
];

pub fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim_matches(['~', '#']);
    let original = COPY_SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let ends_in = |name: &str, suffixes: &[&str]| suffixes.iter().any(|suffix| name.ends_with(suffix));
    let env_variant = [".env.", ".env-", ".env_"].iter().any(|prefix| name.starts_with(prefix));
    SECRET_NAMES.contains(&original)
        || ends_in(original, SECRET_SUFFIXES)
        || (env_variant && !ends_in(name, TEMPLATE_SUFFIXES))
        || passes_through(path, SECRET_PLACES)
}

/// Keys go by any file name, and often follow a certificate or stand among settings.
pub fn holds_private_key(path: &Path) -> bool {
    let mut text = Vec::new();
    // Opening a named pipe would block.
    path.is_file()
        && File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut text)).is_ok()
        && shows_private_key(&text)
}

/// In a text, or in the lines of a diff. Code that names the header, and a manual's "…" under it, hold no key.
pub fn shows_private_key(text: &[u8]) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let header = "-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----";
        let forms = [
            format!(r"\A\W*{header}"),
            format!(r#""private_key":\s*"{header}"#),
            format!(r"^\W*{header}\s+[-+ \t]*[\w+/][\w+/=-]*(: |[ \t\r]*$)"),
            format!(r"{header}.{{0,200}}[A-Za-z0-9+/\\]{{60}}"),
        ];
        Regex::new(&format!("(?ms-u){}", forms.join("|"))).expect("the pattern is well formed")
    });
    text.contains_str("PRIVATE KEY") && KEY.is_match(text)
}

pub fn steers_agent(path: &Path) -> bool {
    passes_through(path, STEERING_PLACES)
}

pub fn is_inside_git(path: &Path) -> bool {
    passes_through(path, &["/.git/"])
}

fn passes_through(path: &Path, places: &[&str]) -> bool {
    let mut slashed: String = path.components().map(|part| format!("/{}", part.as_os_str().display())).collect();
    slashed.push('/');
    slashed.make_ascii_lowercase();
    places.iter().any(|place| slashed.contains(place))
}
