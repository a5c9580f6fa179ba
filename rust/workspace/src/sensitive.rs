//! Which files hold secrets or steer the agent. Names match in any letter case, as some file systems do.

use std::io::Read;
use std::path::Path;

use bstr::ByteSlice;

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

/// Key files go by any name, but announce themselves in their first lines.
pub fn holds_private_key(path: &Path) -> bool {
    let mut opening = Vec::new();
    // Opening a named pipe would block.
    let read = path.is_file() && std::fs::File::open(path).and_then(|f| f.take(512).read_to_end(&mut opening)).is_ok();
    read && shows_private_key(&opening)
}

/// In a text, or in the lines of a diff.
pub fn shows_private_key(text: &[u8]) -> bool {
    let begins_key = |line: &[u8]| {
        let line = crate::text::without_bom(line);
        let line = line.strip_prefix(b"+").unwrap_or(line).trim_start();
        line.starts_with(b"-----") && line.contains_str("-----BEGIN ")
            || line
                .split_once_str("\"private_key\":")
                .is_some_and(|(_, value)| value.trim_start().starts_with(b"\"-----BEGIN "))
    };
    text.contains_str("PRIVATE KEY") && text.lines().any(|line| line.contains_str("PRIVATE KEY") && begins_key(line))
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
