use hypex_checkpoint::{Evidence, OnConflict, Verdict};

use crate::world::{World, verdicts};

const PROJECT: &str =
    "printf 'modules\\n/build\\n*.log\\n' >.gitignore; mkdir -p api/modules build; echo m >api/modules/m
    echo o >build/o; echo a >api/a; head -c 300000 /dev/zero >api/big.log; chmod 750 api";

#[test]
fn what_is_not_kept_is_moved_back_and_forth() {
    let world = World::new(&format!("{PROJECT}; git init -q; mkdir lib; git init -q lib"));
    for script in [
        "mv api svc",
        "mv lib api/lib",
        "mv api svc; ln -s svc api",
        "mv api svc; mkdir api; mv svc api/inner",
        "mv build out; mv api/big.log data.bin",
        "mv .git git-backup",
    ] {
        let before = world.picture();
        let effect = world.step(script);
        let after = world.picture();
        let (undo, remarks) = world.undo_with(&effect, OnConflict::Leave);
        assert!(remarks.is_empty() && world.picture() == before, "{script}: {remarks:?}");
        let (redo, _) = world.undo_with(&undo.unwrap(), OnConflict::Leave);
        assert!(world.picture() == after, "{script}");
        world.undo(&redo.unwrap());
        assert!(world.picture() == before, "{script}");
    }
    world.fsck();
}

#[test]
fn the_timeline_names_a_move() {
    let world = World::new(PROJECT);
    let (diffs, _) = world.store.describe(&[world.step("mv build out")], 9).unwrap();
    assert_eq!(Vec::from_iter(diffs.iter().map(|diff| &diff.file.note)), ["moved to out", "moved from build"]);
}

#[test]
fn a_move_back_replaces_nothing_and_takes_nothing_else() {
    let not_kept = verdicts([("build", Verdict::NotKept), ("out", Verdict::NotKept)]);
    for later in ["mkdir build", "echo mine >build", "mv out kept; mkdir out; echo mine >out/o"] {
        let world = World::new(PROJECT);
        let effect = world.step("mv build out");
        world.shell(later);
        let before = world.picture();
        assert_eq!((world.undo(&effect), world.picture()), (not_kept.clone(), before), "{later}");
    }
}

#[test]
fn it_stays_where_its_old_folder_has_become_a_file() {
    let world = World::new(PROJECT);
    let effect = world.step("mkdir shared; mv api/modules shared");
    world.shell("rm -r api; echo mine >api");
    let before = world.picture();
    let found = world.undo(&effect);
    assert_eq!(found, verdicts([("api/modules", Verdict::Conflict), ("shared/modules", Verdict::Conflict)]));
    assert!(world.picture() == before);
}

#[test]
fn a_move_that_may_be_the_users_waits_for_their_word() {
    let world = World::new(PROJECT);
    let open = world.begin(&world.store, "thread");
    world.shell("mv build out");
    let away = Evidence::Ran { users_own: Vec::new(), unclear: Vec::new(), all_unclear_since: Some("away") };
    let effect = world.store.finish(open, away).unwrap().unwrap();
    assert_eq!(world.undo(&effect), verdicts(["build", "out"].map(|path| (path, Verdict::Doubtful("away".into())))));
    assert_eq!(world.shell("cat out/o"), "o\n");
}
