use bstr::ByteSlice;
use hypex_workspace::diff::{Patch, hunks};
use hypex_workspace::edit::{overwrite, replace};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

#[track_caller]
fn check(file: &[u8], old: &str, new: &str, expected: &[u8]) {
    assert_eq!(replace(file, old, new, false).unwrap().bytes.as_bstr(), expected.as_bstr());
}

#[track_caller]
fn check_refused(file: &[u8], old: &str, new: &str, message_part: &str) {
    let message = replace(file, old, new, false).unwrap_err().to_string();
    assert!(message.contains(message_part), "{message}");
}

#[test]
fn line_endings_follow_the_file() {
    check(b"a\r\nb\r\nc\r\n", "a\nb", "x\ny", b"x\r\ny\r\nc\r\n");
    check(b"a\r\nb\r\n", "a", "x\ny", b"x\r\ny\r\nb\r\n");
    check(b"a\r\nb\r\n", "\nb", "", b"a\r\n");
    check(b"a\nb\n", "a\r\nb", "x\r\ny", b"x\ny\n");
    check(b"a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "a\nB\nc\nd", b"a\r\nB\nc\r\nd\n");
    check(b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "new\na\nb\nc\n", b"new\r\na\r\nb\nc\r\nd\n");
    check(b"a\r\nb\nc\r\nd\n", "a\nb\nc\n", "b\nc\n", b"b\nc\r\nd\n");
    check(b"a\r\nb\nc\n", "a", "a\nz", b"a\r\nz\r\nb\nc\n");
    check(b"a\rb\rc\r", "a\nb", "x\ny\nz", b"x\ry\rz\rc\r");
    check(b"a\rb\rc\r", "b\rc", "c", b"a\rc\r");
}

#[test]
fn other_bytes_survive() {
    check(b"n=1\n# \xfc\n", "n=1", "n=2", b"n=2\n# \xfc\n");
    check(b"\xEF\xBB\xBFn=1", "n=1", "n=2", b"\xEF\xBB\xBFn=2");
    check(b"    return a + b\n", "a + b", "a - b", b"    return a - b\n");
    check_refused(b"n=1\n# \xfc\n", "n=1", "n=\u{fc}", "not UTF-8");
}

#[test]
fn a_unique_difference_in_indentation_is_refitted() {
    check(b"f() {\n\treturn 1\n}\n", "    return 1", "    return 2", b"f() {\n\treturn 2\n}\n");
    check(b"\treturn 1\n", "    return 1\n", "    if x:\n        return 2\n", b"\tif x:\n\t\treturn 2\n");
    check(b"\t\treturn 1\n", "        return 1", "        a\n    b", b"\t\ta\n\tb\n");
    check(b"def f():\n    go()\n", "\tgo()", "\tif x:\n\t\tgo()", b"def f():\n    if x:\n        go()\n");
    check(
        b"    if a:\n        b\n",
        "if a:\n  b",
        "if a:\n  if c:\n    b",
        b"    if a:\n        if c:\n            b\n",
    );
    check(b"        go()\n", "    go()", "    go()\n    stop()", b"        go()\n        stop()\n");
    check(b"\tif a {\r\n\r\n\t\tb\r\n\t}", "  if a {\n\n    b\n  }\n", "  c\n", b"\tc");
    check(b"\xEF\xBB\xBF\tx\n", "  x", "  y", b"\xEF\xBB\xBF\ty\n");
}

#[test]
fn anything_less_certain_is_refused() {
    check_refused(
        b"fn real() {\n  work();\n}\n",
        "fn real() {\n  invented();\n}",
        "",
        "reads:\nfn real() {\n  work();",
    );
    check_refused(b"x = 1\ny\nx = 1\n", "x = 1", "x = 2", "2 times, at lines 1, 3");
    check_refused(b"a\na\na\n", "a\na", "b", "at lines 1, 2");
    check_refused(b"\tx\ny\n\t\tx\n", "    x", "    z", "at lines 1, 3");
    check_refused(b"if a:\n    b()\nc()\n", "if a:\n    b()\n    c()", "d()", "not found");
    check_refused(b"a  b\n", "a b", "c", "not found");
    check_refused(b"a\n", "", "b", "is empty");
}

#[test]
fn replace_all_takes_every_exact_match() {
    assert_eq!(replace(b"a b\r\na\r\n", "a", "x\ny", true).unwrap().bytes, b"x\r\ny b\r\nx\r\ny\r\n");
    let refusal = replace(b"\tgo()\n\tgo()\n", "    go()", "    stop()", true).unwrap_err().to_string();
    assert!(refusal.contains("reads:\n\tgo()"), "{refusal}");
}

#[test]
fn overwriting_keeps_the_conventions() {
    assert_eq!(overwrite(b"\xEF\xBB\xBFa\r\nb\r\n", "x\ny").unwrap(), b"\xEF\xBB\xBFx\r\ny\r\n");
    assert_eq!(overwrite(b"a\nb", "x\r\ny\r\n").unwrap(), b"x\ny");
    assert_eq!(overwrite(b"a\r\nb\nc\r\n", "a\nb\nC\n").unwrap(), b"a\r\nb\nC\r\n");
    assert_eq!(overwrite(b"", "x\r\n").unwrap(), b"x\r\n");
}

#[test]
fn a_patch_shows_changes_in_context() {
    let patch = Patch::between(b"1\n2\n3\n4\n5\n6\n", b"1\n2\n3\n4\nfive\n6\nseven");
    let expected = "@@ -2,5 +2,6 @@\n 2\n 3\n 4\n-5\n+five\n 6\n+seven\n\\ No newline at end of file\n";
    assert_eq!(patch, Patch { text: expected.into(), added: 2, removed: 1, first_line: 5 });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_edit_changes_only_its_own_bytes(
        lines in prop::collection::vec(("[ \\ta-c]{0,6}", "\r\n|\n"), 1..12),
        bom in "\u{feff}?",
        position: prop::sample::Index,
        context in 0..3usize,
    ) {
        let position = position.index(lines.len());
        let with = |word: &'static str, from: usize, real_endings: bool| -> String {
            let line = |(index, (text, ending)): (usize, &(String, String))| {
                format!("{text}{}{}", if index == position { word } else { "" }, if real_endings { ending } else { "\n" })
            };
            lines.iter().enumerate().skip(from).map(line).collect()
        };
        let from = position.saturating_sub(context);
        let file = bom.clone() + &with("OLD", 0, true);
        let edited = replace(file.as_bytes(), &with("OLD", from, false), &with("NEW", from, false), false).unwrap();
        prop_assert_eq!(edited.bytes.to_str().unwrap(), bom + &with("NEW", 0, true));
    }

    #[test]
    fn a_loose_edit_changes_no_line_but_in_the_way_asked(file in "[ \\tab\n]{0,24}", old in "[ \\tab\n]{1,8}", new in "[ \\tc\n]{0,8}") {
        if let Ok(edited) = replace(file.as_bytes(), &old, &new, false) {
            let letters = |text: &[u8]| text.iter().filter(|byte| byte.is_ascii_alphabetic()).count();
            let expected = letters(file.as_bytes()) - letters(old.as_bytes()) + letters(new.as_bytes());
            prop_assert_eq!(letters(&edited.bytes), expected);
        }
    }

    #[test]
    fn hunks_turn_one_text_into_the_other(before in "[ab\n]{0,30}", after in "[ab\n]{0,30}") {
        let [before, after] = [&before, &after].map(|text| text.as_bytes().lines().collect::<Vec<_>>());
        let mut patched = before.clone();
        for hunk in hunks(&before, &after).into_iter().rev() {
            patched.splice(hunk.before, after[hunk.after].iter().copied());
        }
        prop_assert_eq!(patched, after);
    }
}
