use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use hypex_checkpoint::{Effect, Evidence, Limits, OnConflict, OpenStep, Request, Scope, Store, Verdict};
use tempfile::TempDir;

/// A workspace and its store.
pub struct World {
    pub folder: TempDir,
    pub root: PathBuf,
    pub store: Store,
    pub limits: Limits,
}

pub const ALONE: Evidence = Evidence::Ran { users_own: Vec::new(), unclear: Vec::new(), all_unclear_since: None };

impl World {
    pub fn new(setup: &str) -> Self {
        Self::with_limits(setup, Limits { borrow_from_files: 0, ..Limits::default() })
    }

    pub fn with_limits(setup: &str, limits: Limits) -> Self {
        let folder = TempDir::new().unwrap();
        let root = folder.path().canonicalize().unwrap().join("ws");
        fs::create_dir(&root).unwrap();
        let world = Self { store: open(&root, limits), folder, root, limits };
        world.shell(setup);
        world
    }

    /// As a second process would have it.
    pub fn another_store(&self) -> Store {
        open(&self.root, self.limits)
    }

    pub fn store_folder(&self) -> PathBuf {
        self.folder.path().join("data/checkpoints")
    }

    pub fn shell(&self, script: &str) -> String {
        let identity = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME", "EMAIL"].map(|name| (name, "test@example.com"));
        let mut shell = Command::new("sh");
        shell.args(["-ec", script]).current_dir(&self.root).envs(identity).env("GIT_CONFIG_GLOBAL", "/dev/null");
        let output = shell.output().unwrap();
        assert!(
            output.status.success(),
            "{script}: {}",
            String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        );
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub fn begin(&self, store: &Store, thread: &str) -> OpenStep {
        store.begin(thread, "a command".into(), Scope::Workspace, &HashMap::new(), &|| false).unwrap()
    }

    pub fn step(&self, script: &str) -> Effect {
        let open = self.begin(&self.store, "thread");
        self.shell(script);
        self.store.finish(open, ALONE).unwrap().expect("the script changes something")
    }

    /// Gives the undo's own effect, and each verdict that is worth a word.
    pub fn undo_with(&self, effect: &Effect, on_conflict: OnConflict) -> (Option<Effect>, BTreeMap<String, Verdict>) {
        let (effects, buffers) = (&[effect.reversed()], &HashMap::new());
        let mut plan =
            self.store.plan(&Request { effects, buffers, on_conflict, takes_doubtful: false, only: None }).unwrap();
        let recorded = self.store.record("thread", "undo", &plan).unwrap();
        self.store.apply(&mut plan).unwrap();
        let remarkable = plan.files.into_iter().filter(|file| file.verdict >= Verdict::Merged);
        (
            recorded,
            remarkable
                .map(|file| (file.path.strip_prefix(&self.root).unwrap().display().to_string(), file.verdict))
                .collect(),
        )
    }

    pub fn undo(&self, effect: &Effect) -> Vec<(String, Verdict)> {
        self.undo_with(effect, OnConflict::Leave).1.into_iter().collect()
    }

    /// Every path's mode and content, apart from the store's pointer.
    pub fn picture(&self) -> BTreeMap<PathBuf, String> {
        fn visit(folder: &Path, picture: &mut BTreeMap<PathBuf, String>) {
            for path in
                folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with(".hypex"))
            {
                let metadata = path.symlink_metadata().unwrap();
                let content = metadata.is_file().then(|| bstr::BString::from(fs::read(&path).unwrap()));
                picture.insert(
                    path.clone(),
                    format!("{:o} {content:?} {:?}", metadata.permissions().mode(), path.read_link().ok()),
                );
                if metadata.is_dir() {
                    visit(&path, picture);
                }
            }
        }
        let mut picture = BTreeMap::new();
        visit(&self.root, &mut picture);
        picture
    }

    #[track_caller]
    pub fn assert_undoes(&self, script: &str) {
        let before = self.picture();
        let effect = self.step(script);
        assert_eq!(self.undo(&effect), []);
        assert_eq!(self.picture(), before);
        self.fsck();
    }

    pub fn fsck(&self) {
        self.shell("git --git-dir ../data/checkpoints fsck --full");
    }

    pub fn store_kilobytes(&self) -> u64 {
        self.shell("find ../data -type f -links 1 -exec cat {} + | wc -c").trim().parse::<u64>().unwrap() / 1000
    }
}

fn open(root: &Path, limits: Limits) -> Store {
    let data = root.with_file_name("data");
    let store = Store::new(data.join("checkpoints"), root.to_owned(), data);
    store.set_limits(limits);
    store
}

pub fn verdicts<const COUNT: usize>(expected: [(&str, Verdict); COUNT]) -> Vec<(String, Verdict)> {
    expected.map(|(path, verdict)| (path.to_owned(), verdict)).into()
}
