use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use hypex_checkpoint::OnConflict;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::world::{ALONE, World};

#[derive(Clone, Debug)]
enum Action {
    Write(Vec<u8>),
    Link,
    MakeFolder,
    Remove,
    Chmod(u32),
    MoveTo(String),
}

fn actions(names: &'static str) -> impl Strategy<Value = Vec<(String, Action)>> {
    let action = prop_oneof![
        3 => prop::collection::vec(prop::sample::select(&b"ab\n\n\r\0\xfc"[..]), 0..12).prop_map(Action::Write),
        1 => Just(Action::Link),
        1 => Just(Action::MakeFolder),
        1 => Just(Action::Remove),
        1 => prop::sample::select(&[0o700, 0o755, 0o770][..]).prop_map(Action::Chmod),
        1 => names.prop_map(Action::MoveTo),
    ];
    prop::collection::vec((names, action), 0..10)
}

/// An action that makes no sense where it lands does nothing.
fn perform(root: &Path, actions: &[(String, Action)]) {
    for (name, action) in actions {
        let path = root.join(name);
        let clear = || _ = fs::remove_dir_all(&path).or_else(|_| fs::remove_file(&path));
        let _ = fs::create_dir_all(path.parent().unwrap());
        if !matches!(action, Action::Chmod(_) | Action::MoveTo(_) | Action::Write(_))
            || (path.is_dir() && matches!(action, Action::Write(_)))
        {
            clear();
        }
        let _ = match action {
            Action::Write(bytes) => fs::write(&path, bytes),
            Action::Link => symlink("no/where", &path),
            Action::MakeFolder => fs::create_dir(&path),
            Action::Remove => Ok(()),
            Action::Chmod(mode) => fs::set_permissions(&path, fs::Permissions::from_mode(*mode)),
            Action::MoveTo(other) => fs::rename(&path, root.join(other)),
        };
    }
}

const ANYWHERE: &str = "[ab%](/[ab]){0,2}";
const ELSEWHERE: &str = "[xy](/[ab]){0,2}";

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 120, ..ProptestConfig::default() })]

    #[test]
    fn undo_gives_the_tree_as_if_only_the_user_had_worked(start in actions(ANYWHERE), agent in actions(ANYWHERE), user in actions(ELSEWHERE)) {
        let world = World::new("");
        perform(&world.root, &start);
        let mut expected = world.picture();
        let open = world.begin(&world.store, "thread");
        perform(&world.root, &agent);
        let effect = world.store.finish(open, ALONE).unwrap();
        let after_agent = world.picture();
        perform(&world.root, &user);
        expected.extend(world.picture().into_iter().filter(|(path, _)| !after_agent.contains_key(path)));
        prop_assert_eq!(effect.map(|effect| world.undo(&effect)).unwrap_or_default(), []);
        prop_assert_eq!(world.picture(), expected);
    }

    #[test]
    fn redo_inverts_undo_whatever_the_user_did(
        start in actions(ANYWHERE),
        agent in actions(ANYWHERE),
        user in actions(ANYWHERE),
        on_conflict in prop::sample::select(&[OnConflict::Leave, OnConflict::Mark, OnConflict::Overwrite][..]),
        ignored in "b/|",
    ) {
        let world = World::new(&format!("echo {ignored} >.gitignore"));
        perform(&world.root, &start);
        let open = world.begin(&world.store, "thread");
        perform(&world.root, &agent);
        let Some(effect) = world.store.finish(open, ALONE).unwrap() else { return Ok(()) };
        perform(&world.root, &user);
        let before_undo = world.picture();
        if let (Some(undo), _) = world.undo_with(&effect, on_conflict) {
            world.undo(&undo);
        }
        prop_assert_eq!(world.picture(), before_undo);
    }
}
