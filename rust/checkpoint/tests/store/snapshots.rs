use std::collections::HashMap;

use hypex_checkpoint::{Error, Limits, Scope, Store, Verdict};

use crate::world::{ALONE, World, verdicts};

const COMMIT: &str = "sleep 0.02; git init -q; git add -A; git commit -qm first";

#[test]
fn everything_that_a_shell_does_is_taken_back() {
    let world = World::new(
        "mkdir -p src/deep empty was_folder; echo a >src/a; echo b >src/deep/b; echo c >was_file; echo d >was_folder/d
        echo e >run; chmod 750 run; echo f >private; chmod 600 private; chmod 700 src/deep; ln -s src/a link; ln -s nowhere dangling
        echo g >%meta; echo h >%%; echo '[submodule \"../x\"]' >.gitmodules; printf '\\377\\0' >\"$(printf 'new\\nline')\"",
    );
    world.assert_undoes(
        "mv src moved; rmdir empty; mkdir -p new/empty; rm was_file; mkdir was_file; echo x >was_file/x; rm -r was_folder
        ln -s moved was_folder; chmod 644 run; echo changed >private; ln -sfn run link; rm dangling %* .gitmodules new?line",
    );
    world.assert_undoes("chmod 555 src/deep; chmod 444 src/a");
    world.assert_undoes("rm -rf ./* .hypex");
}

#[test]
fn inner_repositories_are_covered_and_never_touched() {
    let world = World::new(&format!(
        "mkdir api web; (cd api; echo a >a.txt; {COMMIT}); (cd web; echo w >w; {COMMIT}; git -c protocol.file.allow=always submodule -q add ../api sub)"
    ));
    world.assert_undoes("echo 2 >api/a.txt; rm web/sub/a.txt; echo new >web/sub/new");
}

#[test]
fn an_inner_repository_is_covered_though_the_outer_one_ignores_it() {
    let world = World::new("git init -q; echo api >.gitignore; git init -q api; echo 1 >api/a");
    world.assert_undoes("echo 2 >api/a");
}

#[test]
fn a_hard_link_never_carries_a_restore_into_another_file() {
    let world = World::new("echo A >a; echo B >b; echo C >c; ln c twin; touch -t 200001010000 a b");
    world.assert_undoes("ln -f a b");
    world.assert_undoes("echo new >a; ln -f a b");
    world.assert_undoes("ln a one; ln a two");
    world.assert_undoes("echo more >>c");
    world.shell("test c -ef twin");
}

#[test]
fn a_store_that_lost_folders_or_was_cut_by_a_power_failure_takes_new_snapshots() {
    for damage in ["find . -type d -empty -delete", "rm -r objects", "for f in objects/??/*; do : >$f; done"] {
        let mut world = World::new("echo 1 >f; echo g >g");
        world.step("echo 2 >f");
        world.shell(&format!("cd ../data/checkpoints; {damage}"));
        world.store = world.another_store();
        let effect = world.step("echo 3 >f; rm g");
        assert_eq!((world.undo(&effect), world.shell("cat f g")), (vec![], "2\ng\n".into()), "{damage}");
    }
}

#[test]
fn a_repository_without_commits_spoils_nothing() {
    let world = World::new("echo 1 >f");
    world.step("echo 2 >f; git init -q sub");
    world.assert_undoes("echo 3 >f");
}

#[test]
fn bytes_are_raw_whatever_git_stores() {
    let world = World::new(&format!(
        "git init -q; git config filter.flip.clean 'tr a-z A-Z'; git config core.autocrlf input; mkdir filtered
        echo '* filter=flip' >filtered/.gitattributes; echo quiet >filtered/f; printf 'a\\r\\n' >crlf; echo plain >plain; {COMMIT} 2>&1
        git config --unset core.autocrlf; echo stale >assumed; git add assumed; git update-index --assume-unchanged assumed; echo fresh >assumed"
    ));
    world.assert_undoes("rm filtered/f crlf plain assumed");
}

#[test]
fn borrowed_objects_cost_nothing_and_outlive_the_repository() {
    for packing in ["true", "git gc -q"] {
        let world = World::new(&format!("head -c 500000 /dev/urandom >big; echo a >a; {COMMIT}; {packing}"));
        let original = world.shell("cksum big");
        let effect = world.step("rm big");
        assert!(world.store_kilobytes() < 50, "{packing}");
        world.shell(
            "git commit -qa --amend -m other; git reflog expire --expire=now --all; git gc -q --prune=now; rm -rf .git",
        );
        assert_eq!(world.undo(&effect), []);
        assert_eq!(world.shell("cksum big"), original);
        world.fsck();
    }
}

#[test]
fn the_pointer_leads_git_to_the_store_and_stays_out_of_its_status() {
    let world = World::new(&format!("echo 1 >f; {COMMIT}"));
    let effect = world.step("echo 2 >f");
    assert_eq!(world.shell("git status --porcelain -uall"), " M f\n");
    assert_eq!(world.shell("git --git-dir .hypex/checkpoints log --format=%s"), "After a command\nBefore a command\n");
    assert_eq!(
        world.shell("git --git-dir .hypex/checkpoints show HEAD~:f; ls -ld ../data/checkpoints | cut -c1-10"),
        "1\ndrwx------\n"
    );
    world.shell("git clean -qfdx; mkdir ../elsewhere; ln -s ../elsewhere .hypex");
    world.step("echo other >g");
    assert_eq!((world.undo(&effect), world.shell("cat f; ls -A ../elsewhere")), (vec![], "1\n".into()));
}

#[test]
fn what_is_skipped_is_named_and_left_alone() {
    let world = World::new(&format!(
        "printf '.env\\n*.log\\nbuild/\\nvendor/\\n' >.gitignore; mkdir build vendor src; echo s >src/s; echo K=1 >.env; echo o >build/o
        echo t >vendor/tracked; echo u >vendor/untracked; head -c 300000 /dev/zero >big.log; {COMMIT}; git add -f vendor/tracked
        dd if=/dev/zero of=sparse bs=1 count=0 seek=5000000000 2>&1; mkfifo pipe"
    ));
    let open = world.begin(&world.store, "thread");
    assert_eq!(open.skipped, ["big.log", "build/", "pipe", "sparse", "vendor/untracked"]);
    world.shell(
        "echo src/ >.gitignore; rm .env src/s vendor/tracked; echo n >build/new; echo >>sparse; echo small >big.log",
    );
    let effect = world.store.finish(open, ALONE).unwrap().unwrap();
    assert_eq!(world.undo(&effect), verdicts(["big.log", "sparse"].map(|path| (path, Verdict::NotKept))));
    assert_eq!(
        world.shell("cat .env src/s vendor/tracked build/new big.log; ls sparse"),
        "K=1\ns\nt\nn\nsmall\nsparse\n"
    );

    let effect = world.step("mv sparse moved");
    assert_eq!((world.undo(&effect), world.shell("test ! -e moved; ls sparse")), (vec![], "sparse\n".into()));
}

#[test]
fn what_git_tracks_in_an_ignored_folder_is_covered_under_either_hash() {
    for hash in ["sha1", "sha256"] {
        let world = World::new(&format!(
            "git init -q --object-format={hash}; echo vendor >.gitignore; mkdir vendor; echo t >vendor/t; git add -f vendor; {COMMIT}"
        ));
        world.assert_undoes("echo 2 >vendor/t; rm .gitignore");
    }
}

#[test]
fn an_edit_in_the_same_instant_or_under_the_old_time_is_seen() {
    let world = World::new("echo 0 >f; touch -t 200001010000 f");
    for number in 1..10 {
        world.step(&format!("echo {number} >f; touch -t 200001010000 f; sleep 0.0{}", number % 2 * 7));
    }
    world.assert_undoes("echo x >f");
}

#[test]
fn a_store_inside_the_workspace_leaves_itself_out_and_stays_flat() {
    let mut world = World::new("seq 1000 | xargs touch; seq 9999 >text");
    world.store = Store::new(world.root.join("share/checkpoints"), world.root.clone(), world.root.join("share"));
    let size_after_a_step = || {
        assert_eq!(world.store.finish(world.begin(&world.store, "thread"), ALONE).unwrap(), None);
        world.shell("find share -type f -exec cat {} + | wc -c").trim().parse::<u64>().unwrap()
    };
    let sizes: Vec<_> = (0..10).map(|_| size_after_a_step()).collect();
    assert!(sizes[9] < sizes[0] + 20_000, "{sizes:?}");
}

#[test]
fn a_snapshot_that_fails_or_is_stopped_gives_no_step_and_spoils_no_later_one() {
    let small = Limits { max_store_bytes: 1000, ..Limits::default() };
    let world = World::with_limits("for n in $(seq 200); do head -c 100 /dev/urandom >$n; done", small);
    let begin = |cancelled: bool| {
        world.store.begin("thread", "".into(), Scope::Workspace, &HashMap::new(), &|| cancelled).err()
    };
    assert!(matches!(begin(true), Some(Error::Cancelled)));
    assert!(matches!(begin(false), Some(Error::TooLarge)) && world.store.is_too_broad());
    assert_eq!(world.shell("ls ../data/checkpoints/refs/heads"), "");
    world.store.set_limits(Limits::default());
    world.assert_undoes("rm 1*");
}

#[test]
fn a_new_process_goes_on_from_the_saved_cache_and_a_deleted_store_starts_afresh() {
    let mut world = World::new("for n in $(seq 300); do echo $n >$n; done; sleep 0.1");
    world.step("echo x >1");
    world.store = world.another_store();
    world.assert_undoes("rm 1 2 3");
    std::fs::remove_dir_all(world.store_folder()).unwrap();
    world.assert_undoes("rm 4 5 6");
}
