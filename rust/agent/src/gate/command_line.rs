//! Matches shell commands against grants. It understands a small, safe part of the shell; all else asks.

use hypex_workspace::{Access, Workspace};

use super::grants::Grant;

/// Any other option might write a file or start a program, as `--output` and `-exec` do.
const HARMLESS_OPTIONS: &[&str] = &[
    "--",
    "--all-targets",
    "--cached",
    "--check",
    "--graph",
    "--help",
    "--lib",
    "--name-only",
    "--no-color",
    "--nocapture",
    "--oneline",
    "--porcelain",
    "--quiet",
    "--release",
    "--short",
    "--staged",
    "--stat",
    "--verbose",
    "--version",
    "--workspace",
    "-n",
    "-q",
    "-v",
    "-vv",
];
/// Their arguments are themselves commands, so no prefix of theirs is narrower than the whole shell.
const LAUNCHERS: &[&str] = &[
    ".", "awk", "bash", "builtin", "command", "dash", "doas", "env", "eval", "exec", "fish", "nice", "nohup", "sed",
    "setsid", "sh", "source", "ssh", "su", "sudo", "time", "timeout", "watch", "xargs", "zsh",
];
/// The word after these still names what is run.
const RUNNERS: &[&str] = &["-m", "exec", "run", "x"];

pub fn is_covered(command: &str, grants: &[Grant], workspace: &Workspace) -> bool {
    let covers = |grant: &Grant, segment: &[String]| match grant {
        Grant::Command { command } => segments(command).is_some_and(|granted| granted == [segment]),
        Grant::Prefix { words } => {
            segment.strip_prefix(&words[..]).is_some_and(|rest| rest.iter().all(|word| is_plain(word, workspace)))
        }
        _ => false,
    };
    let is_granted = |segment: &Vec<String>| grants.iter().any(|grant| covers(grant, segment));
    grants.contains(&exactly(command)) || segments(command).is_some_and(|segments| segments.iter().all(is_granted))
}

/// Every command in the line starts with one of these.
pub fn starts_with_any(command: &str, prefixes: &[&str]) -> bool {
    let allowed: Vec<_> = prefixes.iter().filter_map(|prefix| segments(prefix)).flatten().collect();
    segments(command)
        .is_some_and(|segments| segments.iter().all(|words| allowed.iter().any(|prefix| words.starts_with(prefix))))
}

pub fn offers(command: &str) -> Vec<Grant> {
    [exactly(command)].into_iter().chain(prefix_of(command).map(|words| Grant::Prefix { words })).collect()
}

fn exactly(command: &str) -> Grant {
    Grant::Command { command: command.trim_ascii().into() }
}

fn prefix_of(command: &str) -> Option<Vec<String>> {
    let [words] = &segments(command)?[..] else { return None };
    let program = words[0].rsplit('/').next()?;
    if LAUNCHERS.contains(&program) || words[0].contains('=') {
        return None;
    }
    let length = match words.get(1).map(String::as_str) {
        None => 1,
        Some(word) if RUNNERS.contains(&word) => 3,
        Some(word) if HARMLESS_OPTIONS.contains(&word) || !word.starts_with('-') => 2,
        Some(_) => return None,
    };
    words.get(..length).map(<[String]>::to_vec)
}

fn is_plain(word: &str, workspace: &Workspace) -> bool {
    let is_open = |path| workspace.resolve(path, Access::Write).is_ok_and(|file| !file.secret && !file.steers_agent);
    let looks_plain = match word.strip_prefix('-') {
        Some(option) => HARMLESS_OPTIONS.contains(&word) || option.parse::<u32>().is_ok(),
        // `HEAD:.env` names a file too, and `CC=x` changes what make runs.
        None => !word.contains('=') && !word.contains("://") && word.split(':').all(is_open),
    };
    // Whatever it looks like, it may be the name of a link.
    looks_plain && is_open(word)
}

/// The words of each simple command, or `None` where the shell would expand, redirect or group anything.
fn segments(command: &str) -> Option<Vec<Vec<String>>> {
    let mut segments = vec![Vec::new()];
    let mut word: Option<String> = None;
    let mut rest = command;
    while let Some(char) = rest.chars().next() {
        let merges_stderr =
            word.is_none() && rest.strip_prefix("2>&1").is_some_and(|after| after.is_empty() || after.starts_with(' '));
        let mut length = char.len_utf8();
        match char {
            _ if merges_stderr => length = "2>&1".len(),
            '\'' | '"' => {
                let quoted = rest[1..].split_once(char)?.0;
                if char == '"' && quoted.contains(['$', '`', '\\', '!']) {
                    return None;
                }
                word.get_or_insert_default().push_str(quoted);
                length = quoted.len() + 2;
            }
            ' ' | '\t' => segments.last_mut()?.extend(word.take()),
            '\n' | ';' | '|' | '&' if char != '&' || rest.starts_with("&&") => {
                segments.last_mut()?.extend(word.take());
                segments.push(Vec::new());
                length += usize::from(char == '&');
            }
            '~' if word.is_none() => return None,
            _ if char.is_alphanumeric() || "-_./:,=+@%^~".contains(char) => word.get_or_insert_default().push(char),
            _ => return None,
        }
        rest = &rest[length..];
    }
    segments.last_mut()?.extend(word);
    segments.retain(|words| !words.is_empty());
    Some(segments).filter(|segments| !segments.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn covered(command: &str) -> bool {
        let folder = tempfile::TempDir::new().unwrap();
        let grants = [offers("git log -3").remove(1), exactly("head -5"), exactly("make > out")];
        is_covered(command, &grants, &Workspace::around(folder.path()).unwrap())
    }

    #[test]
    fn a_prefix_covers_plain_arguments_and_granted_neighbours() {
        for command in ["git log", "git  log --oneline -5 HEAD~2 'a b'", "git log 2>&1 | head -5", " make > out\n"] {
            assert!(covered(command), "{command}");
        }
    }

    #[test]
    fn everything_else_asks() {
        for suffix in [
            " > marker",
            "; touch marker",
            "\ntouch marker",
            " && touch marker",
            " & touch marker",
            " | tee marker",
            " $(touch marker)",
            " `touch marker`",
            " \"$(touch marker)\"",
            " <(touch marker)",
            " --output=marker",
            " --output marker",
            " '--output=marker'",
            " -o marker",
            " 2>&1marker",
            " *",
            " ../other",
            " HEAD:.env",
            " 'open",
            "x",
            " | head -5 .bashrc",
        ] {
            assert!(!covered(&format!("git log{suffix}")), "{suffix}");
        }
        assert!(!covered("PAGER=x git log") && !covered("make") && !covered(""));
    }

    #[test]
    fn a_prefix_is_offered_only_where_it_narrows() {
        let prefix = |command| prefix_of(command).map(|words| words.join(" "));
        assert_eq!(prefix("cargo test parser").as_deref(), Some("cargo test"));
        assert_eq!(prefix("python -m pytest a.py").as_deref(), Some("python -m pytest"));
        for command in ["bash -c ls", "/usr/bin/env ls", "git -C a log", "npm run", "ls; ls", "A=1 ls"] {
            assert_eq!(prefix(command), None, "{command}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn words_are_split_as_the_shell_splits_them(arguments in "([a2 '\"=:]|[ $\\\\*#~{]){0,10}") {
            if let Some(segments) = segments(&format!("x {arguments}")) {
                let shell = std::process::Command::new("sh").arg("-c").arg(format!("printf '[%s]' x {arguments}")).output();
                let ours: String = segments[0].iter().map(|word| format!("[{word}]")).collect();
                prop_assert_eq!(ours, String::from_utf8(shell.unwrap().stdout).unwrap());
            }
        }
    }
}
