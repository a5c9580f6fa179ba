use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;

use hypex_workspace::file::StagedFile;
use hypex_workspace::search::{Query, search};
use hypex_workspace::{Access, Workspace};
use tempfile::TempDir;

/// A workspace `ws` in a folder that can hold its neighbours too.
fn fixture(files: &[(&str, &str)]) -> (TempDir, Workspace) {
    let folder = TempDir::new().unwrap();
    fs::create_dir_all(folder.path().join("ws/.git")).unwrap();
    for (name, content) in files {
        let path = folder.path().join("ws").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    let workspace = Workspace::around(&folder.path().join("ws")).unwrap();
    (folder, workspace)
}

fn grep(workspace: &Workspace, pattern: &str, glob: Option<&str>, unsaved: &[(&str, &str)]) -> Vec<String> {
    let unsaved: HashMap<PathBuf, _> =
        unsaved.iter().map(|&(name, text)| (workspace.root().join(name), text.into())).collect();
    let found = search(workspace, &Query { pattern, glob, unsaved: &unsaved, cancelled: &false.into() }).unwrap();
    let hits = found.hits.iter().map(|hit| format!("{}:{}:{}", hit.path, hit.line_number, hit.line));
    hits.chain(found.cut.then(|| "cut".into())).collect()
}

#[test]
fn paths_are_resolved_before_they_are_judged() {
    let (_folder, workspace) = fixture(&[("../ws-other/a", ""), ("src/a", "")]);
    let root = workspace.root();
    symlink("../ws-other", root.join("ext")).unwrap();
    symlink("../ws-other/new", root.join("dangling")).unwrap();
    for path in
        ["../ws-other/a", "ext/a", "ext/b/c", "dangling", "missing/../ext/a", "ext/../ws-other/a", "a/b/../../ext/n"]
    {
        let message = workspace.resolve(path, Access::Write).unwrap_err().to_string();
        assert!(message.contains("ws-other/") && message.contains("outside the workspace"), "{path}: {message}");
    }
    symlink("loop", root.join("loop")).unwrap();
    assert!(workspace.resolve("loop", Access::Read).is_err());
    assert_eq!(workspace.resolve(root.join("src/../src/./new"), Access::Write).unwrap().shown, "src/new");
    assert!(workspace.with_extra_roots(&["../ws-other".into()]).unwrap().resolve("ext/a", Access::Write).is_ok());
    assert_eq!(Workspace::around(&root.join("src")).unwrap().root(), root);
}

#[test]
fn git_folders_are_never_written() {
    let (_folder, workspace) = fixture(&[]);
    symlink(".git", workspace.root().join("alias")).unwrap();
    for path in [".git/config", "lib/.git/hooks/x", "alias/config", ".GIT/config", "sub/.git"] {
        assert!(workspace.resolve(path, Access::Write).is_err(), "{path}");
        assert!(workspace.resolve(path, Access::Read).is_ok(), "{path}");
    }
    assert!(workspace.resolve(".gitignore", Access::Write).is_ok());
}

#[test]
fn secrets_are_known_by_name_link_or_content() {
    let (_folder, workspace) = fixture(&[
        (".env", ""),
        ("deploy", "-----BEGIN OPENSSH PRIVATE KEY-----\n"),
        ("account.json", r#"{"private_key":"-----BEGIN PRIVATE KEY-----"}"#),
    ]);
    symlink(".env", workspace.root().join("notes")).unwrap();
    let is_secret = |path: &&str| workspace.resolve(path, Access::Read).unwrap().secret;
    assert!([".env", "a/.ENV.local", "prod.env", "notes", "deploy", "tls/site.key", ".ssh/x"].iter().all(is_secret));
    assert!(["#.env#", ".env copy", "app.env.local", ".netrc.bak", ".dev.vars", "account.json"].iter().all(is_secret));
    assert!(
        ![".env.example", "app.env.ts", "env.rs", "id_rsa.pub", "keys.md", ".env/bin/activate"].iter().any(is_secret)
    );
}

#[test]
fn a_private_key_is_found_anywhere_in_a_file_but_talk_of_one_is_not() {
    let (begin, end) = ("-----BEGIN RSA PRIVATE KEY-----", "-----END RSA PRIVATE KEY-----");
    let body = "Zm9v".repeat(16);
    let is_searched = |text: &String| {
        let (_folder, workspace) = fixture(&[("file", &format!("needle\n{}{text}\n", "# more\n".repeat(9000)))]);
        !grep(&workspace, "needle", None, &[]).is_empty()
    };
    let keys = [
        format!("{begin}\r\n{body}\r\n{end}"),
        format!("tls:\n  key: |\n    {begin}\n    c2hvcnQ=\n    {end}"),
        format!("{begin}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,00112233445566778899AABBCCDDEEFF\n\n{body}"),
        format!(r#"key = "{begin}\n{body}\n{end}""#),
        format!("const KEY = `{begin}\n{body}\n{end}`"),
        format!("-----BEGIN PGP PRIVATE KEY BLOCK-----\nVersion: 2\n\n{body}"),
        format!("-----BEGIN PGP PRIVATE KEY BLOCK-----\n{}\n{body}", "Comment: one of many user ids\n".repeat(9)),
    ];
    assert_eq!(keys.into_iter().find(is_searched), None);
    let talk = [
        format!("{begin}\n...\n{end}"),
        format!("{begin}\n<your key>\n{end}"),
        format!("{begin}\n${{body}}\n{end}"),
        format!(r#"pem.replace("{begin}", "").replace("{end}", "")"#),
        format!("-----BEGIN PUBLIC KEY-----\n{body}\nKeep your PRIVATE KEY safe."),
    ];
    assert_eq!(talk.into_iter().find(|text| !is_searched(text)), None);
}

#[test]
fn search_sees_unsaved_text_but_no_secret_or_ignored_file() {
    let (_folder, workspace) = fixture(&[
        (".env", "TOKEN=1"),
        (".gitignore", "built/\n"),
        (".git/config", "TOKEN"),
        (".github/ci.yml", "TOKEN\r\n"),
        ("built/a.rs", "TOKEN"),
        ("data.bin", "\0TOKEN"),
        ("src/a.rs", "TOKEN on disk"),
    ]);
    let unsaved =
        [("src/a.rs", "\nTOKEN typed"), ("src/new.rs", "TOKEN"), (".env.local", "TOKEN"), ("../out", "TOKEN")];
    let in_source = ["src/a.rs:2:TOKEN typed", "src/new.rs:1:TOKEN"];
    assert_eq!(grep(&workspace, "TOKEN", None, &unsaved), [&[".github/ci.yml:1:TOKEN"][..], &in_source].concat());
    for glob in ["*.rs", "src", "./src/**", workspace.root().join("src").to_str().unwrap()] {
        assert_eq!(grep(&workspace, "TOKEN", Some(glob), &unsaved), in_source);
    }
    assert_eq!(grep(&workspace, "^TOKEN$", Some("."), &[]), [".github/ci.yml:1:TOKEN"]);
    assert!(grep(&workspace, "TOKEN", Some(".env"), &[]).is_empty());
}

#[test]
fn search_says_when_it_is_cut() {
    let long_line = format!("{}needle{}", "x".repeat(9000), "y".repeat(9000));
    let (_folder, workspace) = fixture(&[("a", &"a\n".repeat(100)), ("b", &"b\n".repeat(101)), ("c", &long_line)]);
    assert_eq!(grep(&workspace, "a", None, &[]).last().unwrap(), "a:100:a");
    assert_eq!(grep(&workspace, "b", None, &[])[100..], ["cut"]);
    let excerpt = grep(&workspace, "needle", None, &[]).remove(0);
    assert!(excerpt.contains("xneedley") && excerpt.len() < 300);
}

#[test]
fn a_write_keeps_modes_and_hard_links() {
    let (_folder, workspace) = fixture(&[("run", "old"), ("linked", "old")]);
    let path = |name: &str| workspace.root().join(name);
    fs::set_permissions(path("run"), fs::Permissions::from_mode(0o750)).unwrap();
    fs::hard_link(path("linked"), path("twin")).unwrap();
    for name in ["run", "linked", "new/file"] {
        StagedFile::new(&path(name), b"new").unwrap().commit().unwrap();
    }
    assert_eq!(fs::metadata(path("run")).unwrap().permissions().mode() & 0o777, 0o750);
    assert!(["run", "twin", "new/file"].iter().all(|name| fs::read(path(name)).unwrap() == b"new"));
    assert_eq!(workspace.root().read_dir().unwrap().count(), 5, "no temporary file is left");
}
