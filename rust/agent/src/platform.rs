//! All that differs between Linux and macOS. The rest of the host needs only a Unix.

pub const HAS_X11: bool = !cfg!(target_os = "macos");
const SERVICE: &str = "hypex";

/// A call of the system keychain's own program.
pub struct KeychainCall {
    pub program: &'static str,
    pub arguments: Vec<String>,
    /// A key goes here, since arguments show in `ps`.
    pub input: String,
}

impl KeychainCall {
    pub fn to_find(account: &str) -> Self {
        match cfg!(target_os = "macos") {
            true => Self::of("security", &["find-generic-password", "-s", SERVICE, "-a", account, "-w"], ""),
            false => Self::of("secret-tool", &["lookup", "service", SERVICE, "account", account], ""),
        }
    }

    pub fn to_store(account: &str, key: &str) -> Self {
        let label = format!("--label=Hypex: {account}");
        match cfg!(target_os = "macos") {
            true => Self::of(
                "security",
                &["-i"],
                &format!("add-generic-password -U -s {SERVICE} -a {account:?} -w {key:?}\n"),
            ),
            false => Self::of("secret-tool", &["store", &label, "service", SERVICE, "account", account], key),
        }
    }

    fn of(program: &'static str, arguments: &[&str], input: &str) -> Self {
        Self { program, arguments: arguments.iter().map(|&word| word.into()).collect(), input: input.into() }
    }
}

/// Only Linux has priorities for threads.
pub fn lower_thread_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::setpriority_process(None, 19);
}
