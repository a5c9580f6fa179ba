use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use hypex_workspace::Workspace;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tempfile::TempDir;

use super::document::Document;
use super::{Catalog, Library, Subject};

/// The same text as editors and people save it.
const SAVINGS: [fn(&str) -> String; 6] = [
    |text| text.into(),
    |text| text.replace('\n', "\r\n"),
    |text| text.replace('\n', "\r"),
    |text| format!("\u{feff}{text}"),
    |text| format!("\n{text}"),
    |text| text.replacen("---\n", "---  \n", if text.starts_with("---") { 2 } else { 0 }),
];

struct Project {
    folder: TempDir,
    library: Library,
}

impl Project {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = TempDir::new().unwrap();
        fs::create_dir_all(folder.path().join("ws/.git")).unwrap();
        let workspace = Workspace::around(&folder.path().join("ws")).unwrap();
        let home = workspace.root().with_file_name("home");
        let project = Self { folder, library: Library::new(workspace, Some(home)) };
        for (name, text) in files {
            fs::create_dir_all(project.path(name).parent().unwrap()).unwrap();
            fs::write(project.path(name), text).unwrap();
        }
        project
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("ws").join(name)
    }

    #[track_caller]
    fn sound_catalog(&self) -> Catalog {
        let catalog = self.library.catalog();
        assert_eq!(catalog.faults, []);
        catalog
    }

    #[track_caller]
    fn rules_at(&self, path: &str) -> String {
        let mut catalog = self.sound_catalog();
        self.library.add_rules_above(path, &mut catalog);
        let choices = catalog.choose_rules(&[Subject { path: path.into(), role: "" }], &Default::default());
        choices
            .iter()
            .filter(|choice| choice.applies)
            .map(|choice| choice.item.short_name())
            .collect::<Vec<_>>()
            .join(" ")
    }
}

#[track_caller]
fn check_fires(file: &str, text: &str, on: &str, not_on: &str) {
    for save in SAVINGS {
        let project = Project::with(&[(file, &save(text))]);
        on.split_whitespace().for_each(|path| assert_ne!(project.rules_at(path), "", "{file} on {path}: {text:.80}"));
        not_on
            .split_whitespace()
            .for_each(|path| assert_eq!(project.rules_at(path), "", "{file} on {path}: {text:.80}"));
        assert!(!project.sound_catalog().rules[0].body.contains(['\r', '\u{feff}']));
    }
}

fn shared(name: &str) -> Option<PathBuf> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(name);
    path.exists().then_some(path).or_else(|| {
        eprintln!("skipped: there is no ../shared/{name}");
        None
    })
}

#[test]
fn every_spelling_of_a_glob_loads() {
    for key in ["glob", "globs", "paths", "Glob "] {
        for value in [
            "{a,b}/*.ts",
            "\"{a,b}/*.ts\"  # both",
            "a/*.ts, b/*.ts",
            "'a/*.ts,b/*.ts'",
            "[a/*.ts, \"b/*.ts\"]",
            "[\n  \"a/*.ts\",\n  'b/*.ts',\n]",
            "\n  - a/*.ts # first\n\n  - \"./b/*.ts\"",
            "\n- /@(a|b)/*.ts",
            "**/*.ts, !**/deep/**, !c",
            "{a, b}/*.ts",
            "(a|b)/*.ts",
            "[ab]/*.t[s]",
            "`a/*.ts` `b/*.ts`",
            "\n  a/*.ts\n  b/*.ts",
            "[ # both\n  'a/*.ts', # first\n  'b/*.ts'\n]",
        ] {
            check_fires(
                ".hypex/steering/r.md",
                &format!("---\n{key}: {value}\n---\nText\n"),
                "a/x.ts b/x.ts",
                "c/x.ts a/deep/x.ts a/x.tsx",
            );
        }
    }
}

#[test]
fn patterns_match_as_documented() {
    let check = |glob: &str, on, not_on| {
        check_fires(".hypex/steering/r.md", &format!("---\nglob: {glob}\nalwaysApply: False\n---\nText"), on, not_on)
    };
    check("*.py", "m.py pkg/m.py .tools/m.py", "m.pyc");
    check("\"src/**/*.ts\"", "src/a.ts src/a/b.ts", "a.ts lib/src/a.ts");
    check("apps/web/**", "apps/web/a apps/web/a/b.c", "apps/api/a apps/website/a");
    check("apps/web", "apps/web/a.ts", "apps/website/a");
    check(".github", ".github/ci.yml", "github/a");
    check("{src/*.ts,*.py}", "src/a.ts pkg/m.py", "a.ts");
    check("app/(shop)/*.ts", "app/(shop)/a.ts", "app/shop/a.ts");
    check("app/[id]/**", "app/[id]/page.tsx app/i/page.tsx", "app/id/page.tsx");
    check("app/[user-id]/[[...slug]].tsx", "app/[user-id]/[[...slug]].tsx", "app/u/s.tsx");
    check("src/[a-c]*.ts", "src/b1.ts", "src/d.ts");
    check("docs/", "docs/a.md sub/docs/a.md", "docs.md");
    let example = "# .hypex/steering/global.md\n---\nalwaysApply: true\npriority: 10\n---\n- Text";
    check_fires(".hypex/steering/Global.MD", example, "any", "");
}

#[test]
fn real_rules_fire_on_the_right_paths() {
    let Some(rules) = shared("data/rules") else { return };
    let cases = [
        ("claude/effect-ts.md", "a.ts src/a.ts", "a.js"),
        ("claude/git-commit.md", "any", ""),
        ("claude/image-handling.md", "any", ""),
        ("claude/mise-version.md", "mise.toml .github/workflows/ci.yml", "ci.yml"),
        ("claude/testing.md", "src/a.test.ts", "src/a.ts"),
        ("copilot/ansible.instructions.md", "a.yml b/c.yaml", "a.json"),
        ("copilot/azure-iot-edge-architecture.instructions.md", "main.tf docs/my-iot-hub.md", "README.md"),
        ("copilot/coldfusion-cfc.instructions.md", "a/b.cfc", "a/b.cfm"),
        ("copilot/learning.instructions.md", "a a/b.c", ""),
        ("copilot/pcf-api-reference.instructions.md", "a.ts b/c.tsx d.js", "a.json"),
        ("copilot/python-quality-checks.instructions.md", "python_files/a/b.py", "a.py"),
        ("cursor/anti-overengineering.mdc", "a a/b.c", ""),
        ("cursor/automl-hyperparameter-optimization.mdc", "a.ipynb requirements-dev.txt", "a.txt"),
        ("cursor/cpp.mdc", "a.c lib/CMakeLists.txt Makefile x.cc", "a.cs"),
        ("cursor/database.mdc", "prisma/a src/db/a/b.ts x.prisma", "src/a.ts"),
        ("cursor/github.mdc", ".github/a.yml .github/workflows/ci.yaml", "a.yml"),
        ("cursor/jsts.mdc", "src/a.ts b.tsx c.js d/e.html", "a.rs"),
        ("cursor/root.mdc", "any", ""),
        ("cursor/rust.mdc", "src/main.rs", "Cargo.toml"),
        ("kiro/forms-validation.md", "ui/LoginForm.tsx form.ts", "ui/Login.tsx"),
        ("kiro/nextjs-examples.md", "", "any a.tsx"),
        ("kiro/react-components.md", "a.jsx", "a.ts"),
        ("kiro/tech.md", "any", ""),
        ("kiro/testing-strategy.md", "__tests__/a/b.ts", "src/b.ts"),
    ];
    let folders = [
        ("claude", ".claude/rules"),
        ("copilot", ".github/instructions"),
        ("cursor", ".cursor/rules"),
        ("kiro", ".kiro/steering"),
    ];
    for (tool, folder) in folders {
        for file in rules.join(tool).read_dir().unwrap().flatten() {
            let name = file.file_name().into_string().unwrap();
            let (_, on, not_on) = cases.iter().find(|case| case.0 == format!("{tool}/{name}")).unwrap_or(&("", "", ""));
            check_fires(&format!("{folder}/{name}"), &fs::read_to_string(file.path()).unwrap(), on, not_on);
        }
    }
}

#[test]
fn real_skills_load_and_match_their_own_task() {
    let Some(skills) = shared("data/skills") else { return };
    let texts = skills.read_dir().unwrap().flatten().filter_map(|folder| {
        Some((
            format!(".claude/skills/{}/SKILL.md", folder.file_name().display()),
            fs::read_to_string(folder.path().join("SKILL.md")).ok()?,
        ))
    });
    let texts: Vec<_> = texts.collect();
    for save in SAVINGS {
        let saved: Vec<_> = texts.iter().map(|(name, text)| (name, save(text))).collect();
        let catalog =
            Project::with(&saved.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect::<Vec<_>>())
                .sound_catalog();
        assert_eq!(catalog.skills.iter().filter(|skill| skill.source.is_some()).count(), texts.len());
        for (message, expected) in [
            ("take a browser screenshot with Playwright", "webapp-testing"),
            ("what ends up in the npm tarball?", "list-npm-package-content"),
            ("re-record the VCR cassettes", "testing-skill"),
            ("draft this month's company newsletter", "internal-comms"),
            ("review my branch before I push", "pre-push-review"),
            ("please use the code in this file to make it work", ""),
        ] {
            let chosen = catalog.choose_skills(message, &[]).into_iter().filter(|choice| choice.applies);
            assert_eq!(chosen.map(|choice| choice.item.name.clone()).collect::<String>(), expected, "{message}");
        }
        let review = catalog.skill("pre-push-review").unwrap();
        assert!(review.description.ends_with("both before a PR exists and between PR iterations"));
        assert!(review.describe_limit().unwrap().contains("read_file, run_command (gh issue view …)"));
    }
}

#[test]
fn loose_skills_load_and_the_workspace_wins() {
    for save in SAVINGS {
        let text = save(
            "---\nName: Deploy\ndescription: Deploy: staging only, it's #1\nx.y: 1\nwhen to use: >\n  helm rollout\nallowed_tools: Read Grep\n---\nOurs",
        );
        let project =
            Project::with(&[(".agents/skills/x/skill.md", &text), ("../home/.hypex/skills/deploy/SKILL.md", "Theirs")]);
        let catalog = project.sound_catalog();
        let skill = catalog.skill("deploy").unwrap();
        assert_eq!((&*skill.description, &*skill.body), ("Deploy: staging only, it's #1", "Ours"));
        assert_eq!(skill.describe_limit().unwrap(), "read_file, search_codebase");
        assert!(
            catalog.choose_skills("start the rollouts", &[])[0].applies && catalog.shadowed_skills[0].body == "Theirs"
        );
    }
}

#[test]
fn rules_are_ordered_by_priority_and_nested_ones_keep_to_their_folder() {
    let project = Project::with(&[
        ("AGENTS.md", "Root"),
        ("api/CLAUDE.md", "Api"),
        (".hypex/steering/low.md", "---\nalwaysApply: true\npriority: -1\n---\nLow"),
        (".hypex/steering/team/high.md", "---\nglob: '**'\npriority: 5\n---\nHigh"),
    ]);
    assert_eq!(project.rules_at("api/deep/a.rs"), "high AGENTS api/CLAUDE.md low");
    assert_eq!(project.rules_at("apiary/a.rs"), "high AGENTS low");
}

#[test]
fn links_are_followed_once_but_not_out_of_the_workspace_or_to_a_secret() {
    let project = Project::with(&[
        ("AGENTS.md", "Text"),
        ("docs/skill.md", "Text"),
        (".hypex/skills/a/x", ""),
        (".env", "K=1"),
        ("../out.md", "Text"),
    ]);
    symlink("AGENTS.md", project.path("CLAUDE.md")).unwrap();
    symlink("../../../docs/skill.md", project.path(".hypex/skills/a/SKILL.md")).unwrap();
    symlink(".", project.path(".hypex/skills/loop")).unwrap();
    assert!(project.rules_at("a") == "AGENTS" && project.sound_catalog().skill("a").is_some());

    fs::create_dir_all(project.path(".claude/rules")).unwrap();
    for (name, target) in [("a", "../../../out.md"), ("b", "../../.env"), ("c", "c.md")] {
        symlink(target, project.path(&format!(".claude/rules/{name}.md"))).unwrap();
    }
    let catalog = project.library.catalog();
    assert_eq!(catalog.rules.len(), 1);
    for ((_, fault), expected) in catalog.faults.iter().zip(["extra_roots", "secret", "leads nowhere"]) {
        assert!(fault.message.contains(expected), "{fault:?}");
    }
}

#[test]
fn a_real_fault_has_a_line_and_a_cause() {
    for (text, line, cause) in [
        ("No frontmatter", 1, "can never fire"),
        ("---\npriority: 1\nalwaysAply: true\n---\nText", 3, "alwaysaply means nothing"),
        ("\n---\nglob: a\n\n# Title\nSome text", 2, "never ends"),
        ("---\nglob: a\nwhat is this\n---\nText", 3, "key: value"),
        ("---\nalwaysApply: maybe\n---\nText", 2, "true or false"),
        ("---\nglob: a\npriority: high\n---\nText", 3, "a number"),
        ("---\n\nglob: src/{a,b\n---\nText", 3, "src/{a,b can never match"),
        ("---\nglob: ../x/**\n---\nText", 2, "inside it"),
        ("---\nglob: '!*.md'\n---\nText", 2, "Every pattern excludes"),
        ("---\nglob: a\n---\n", 1, "no text"),
    ] {
        let faults = Project::with(&[(".hypex/steering/r.md", text)]).library.catalog().faults;
        assert!(
            matches!(&faults[..], [(_, fault)] if fault.line == line && fault.message.contains(cause)),
            "{text}: {faults:?}"
        );
    }
}

#[test]
fn routing_is_precise_on_the_labelled_messages() {
    let catalog = Project::with(&[]).sound_catalog();
    assert_eq!(catalog.profiles.len(), 13);
    // For profiles and for skills: right picks, all picks, and all that were due.
    let mut tallies = [[0.0f32; 3]; 2];
    for case in include_str!("routing_cases.tsv").lines().skip(1) {
        let [profile, skill, message] = case.split('\t').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let profiles = vec![catalog.choose_profile("auto", message).unwrap().item.id.clone()];
        let skills = catalog
            .choose_skills(message, &[])
            .into_iter()
            .filter(|choice| choice.applies)
            .map(|choice| choice.item.name.clone());
        for (tally, (mut picks, due)) in tallies.iter_mut().zip([(profiles, profile), (skills.collect(), skill)]) {
            picks.retain(|pick| pick != "default");
            let counts = [
                picks.iter().filter(|pick| *pick == due).count(),
                picks.len(),
                usize::from(!matches!(due, "default" | "-")),
            ];
            tally.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count as f32);
        }
    }
    for (name, [right, picked, due]) in ["profiles", "skills"].into_iter().zip(tallies) {
        eprintln!("{name}: precision {right}/{picked}, recall {right}/{due}");
        assert!(right / picked >= 0.8 && right / due >= 0.8);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn a_list_reads_the_same_in_every_style(values in prop::collection::vec("(\\*\\*/|\\{a,b\\}|é|x y/)?[a-z*]{1,4}\\.[a-z]", 1..4), quote in "['\"]?") {
        let quoted: Vec<_> = values.iter().map(|value| format!("{quote}{value}{quote}")).collect();
        for written in [quoted.join(", "), format!("[{}]", quoted.join(",")), format!("\n  - {}", quoted.join("\n  - "))] {
            let document = Document::parse(&format!("---\nkey: {written}\n---\nbody")).unwrap();
            prop_assert_eq!(&document.fields[0].list(), &values);
        }
    }

    #[test]
    fn any_frontmatter_gives_the_body_or_a_fault_in_range(lines in prop::collection::vec("( {0,2})(-|a:|b: \\||#)? ?[\\[\\]'\"é,#\\\\ {]{0,6}", 0..6)) {
        match Document::parse(&format!("---\n{}\n---\nbody", lines.join("\n"))) {
            Ok(document) => {
                document.fields.iter().for_each(|field| drop((field.list(), field.text(), field.patterns())));
                prop_assert!(document.body.ends_with("body"));
            }
            Err(fault) => prop_assert!((1..=lines.len() + 1).contains(&fault.line)),
        }
    }
}
