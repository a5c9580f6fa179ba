//! Finds the mentions in a message, and tells them from addresses, decorators and doc tags.

/// Mentions that are no file or symbol, and what each gives.
pub const KEYWORDS: &[(&str, &str)] = &[
    ("workspace", "a tree summary of the workspace"),
    ("selection", "the last selection"),
    ("diagnostics", "the editor's errors and warnings"),
    ("diff", "the uncommitted changes"),
    ("buffers", "the open files"),
];

const MAX_WORDS_IN_NAME: usize = 6;
const MAX_NAME_BYTES: usize = 1000;
const TRAILING_PUNCTUATION: &[char] =
    &['.', ',', ';', ':', '!', '?', ')', ']', '}', '"', '\'', '`', '>', '*', '…', '。', '，', '？'];
const DEFINITION_STARTS: &[&str] = &[
    "abstract ",
    "async ",
    "class ",
    "const ",
    "def ",
    "export ",
    "final ",
    "fun ",
    "func ",
    "function ",
    "get ",
    "interface ",
    "let ",
    "private ",
    "protected ",
    "public ",
    "static ",
    "struct ",
    "val ",
    "var ",
    "void ",
];

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// What may be meant, the plainest first: one word, then without its punctuation, then with more words.
    pub readings: Vec<String>,
    /// The one word without punctuation.
    pub word: String,
}

#[derive(Debug, PartialEq)]
pub enum Part<'a> {
    Whole,
    Lines(usize, usize),
    Symbol(&'a str),
}

pub fn mentions_in(message: &str) -> Vec<Mention> {
    let (mut mentions, mut fence) = (Vec::new(), None);
    let mut lines = message.lines().peekable();
    while let Some(line) = lines.next() {
        let marker = fence_at_start(line.trim_start());
        if let Some(opening) = fence {
            fence = fence.filter(|_| !marker.is_some_and(|marker| marker.starts_with(opening)));
            continue;
        }
        fence = marker;
        if fence.is_some() || !line.contains('@') || is_code(line, lines.peek().copied()) {
            continue;
        }
        let mut in_backticks = false;
        for (at, char) in line.char_indices() {
            in_backticks ^= char == '`';
            let starts_word = || {
                line[..at].chars().next_back().is_none_or(|before| before.is_whitespace() || "([,，".contains(before))
            };
            if char == '@' && !in_backticks && starts_word() {
                mentions.extend(read(&line[at + 1..]));
            }
        }
    }
    mentions
}

/// Splits `path:10-40`, `path#L10` and `path:Name`.
pub fn split_part(reading: &str) -> (&str, Part<'_>) {
    let is_part = |suffix: &str| {
        !suffix.is_empty()
            && !suffix.starts_with(':')
            && !suffix.ends_with(TRAILING_PUNCTUATION)
            && !suffix.contains(char::is_whitespace)
    };
    let Some((path, suffix)) = reading.split_once([':', '#']).filter(|(_, suffix)| is_part(suffix)) else {
        return (reading, Part::Whole);
    };
    let number = |text: &str| text.trim_start_matches('L').parse::<usize>().ok();
    // After a second colon comes a column.
    let (first, last) =
        suffix.split_once(['-', '–']).unwrap_or_else(|| [suffix.split(':').next().unwrap_or(suffix); 2].into());
    match (number(first), number(last)) {
        (Some(first), Some(last)) => (path, Part::Lines(first.min(last).max(1), first.max(last).max(1))),
        _ => (path, Part::Symbol(suffix)),
    }
}

/// How a path is written so that it reads back as one mention.
pub fn spell(path: &str) -> String {
    let is_keyword = KEYWORDS.iter().any(|(keyword, _)| keyword.eq_ignore_ascii_case(path));
    match path {
        _ if is_keyword => format!("@./{path}"),
        _ if path.contains(char::is_whitespace) || path.starts_with('(') => format!("@\"{path}\""),
        _ => format!("@{path}"),
    }
}

/// Its whole run of backticks or tildes: only one at least as long closes it.
fn fence_at_start(line: &str) -> Option<&str> {
    let rest = line.trim_start_matches(if line.starts_with('~') { '~' } else { '`' });
    Some(&line[..line.len() - rest.len()]).filter(|run| run.len() >= 3 && !rest.contains("```"))
}

/// A decorator, an annotation, a doc tag or a CSS rule, pasted without a fence.
fn is_code(line: &str, next: Option<&str>) -> bool {
    let content = line.trim();
    let is_comment =
        ["* @", "/**", "/* @", "// @", "/// @", "# @", "-- @"].iter().any(|start| content.starts_with(start));
    // A bullet list is written the same way as a doc comment, but is not indented by one.
    let is_bullet =
        content.starts_with("* @") && line.len() - line.trim_start().len() != 1 && !content.contains(['{', '}']);
    let Some(tag) = content.strip_prefix('@') else { return is_comment && !is_bullet };
    let after_name = tag.trim_start_matches(|char: char| char.is_alphanumeric() || "_.".contains(char));
    let next = next.unwrap_or_default().trim();
    let next_defines = DEFINITION_STARTS.iter().any(|start| next.starts_with(start)) || next.ends_with(['{', ';']);
    let is_stacked = next.starts_with('@') && (line.starts_with([' ', '\t']) || next.contains('('));
    (after_name.starts_with('(') && after_name.len() < tag.len())
        || content.ends_with(['{', ';'])
        || (after_name.is_empty() && (next_defines || is_stacked))
}

fn read(rest: &str) -> Option<Mention> {
    let rest = &rest[..rest.floor_char_boundary(MAX_NAME_BYTES)];
    let trim = |text: &str| {
        text.trim_end_matches(TRAILING_PUNCTUATION)
            .trim_end_matches("'s")
            .trim_end_matches("’s")
            .trim_end_matches('(')
            .to_owned()
    };
    if let Some((name, after)) = rest.strip_prefix('"').and_then(|quoted| quoted.split_once('"')) {
        let suffix = Some(after.split(' ').next().unwrap_or_default()).filter(|suffix| suffix.starts_with([':', '#']));
        let word = format!("{name}{}", trim(suffix.unwrap_or_default()));
        return Some(Mention { readings: vec![word.clone()], word });
    }
    let ends = rest
        .char_indices()
        .filter(|&(at, char)| char.is_whitespace() && !rest[..at].ends_with('\\') || rest[at..].starts_with(",@"));
    let spans =
        ends.map(|(at, _)| at).chain([rest.len()]).take(MAX_WORDS_IN_NAME).map(|end| rest[..end].replace("\\ ", " "));
    let mut readings: Vec<_> = spans.flat_map(|span| [span.clone(), trim(&span)]).collect();
    let word =
        Some(readings.get(1)?.clone()).filter(|word| word.contains(char::is_alphanumeric) && !word.starts_with('@'))?;
    readings.dedup();
    Some(Mention { readings, word })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn words(message: &str) -> String {
        mentions_in(message).iter().map(|mention| mention.word.as_str()).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn mentions_are_found_without_their_punctuation() {
        assert_eq!(words("@a.rs, (@b/c.rs:1-2). Why @go()? @A::b's @x,@y"), "a.rs|b/c.rs:1-2|go|A::b|x|y");
        assert_eq!(words("@\"a b.rs\":3 and @c\\ d.rs"), "a b.rs:3|c d.rs");
        assert_eq!(words("@a.rs\n@b.rs\ncompare these\n* @c.rs"), "a.rs|b.rs|c.rs");
        assert!(mentions_in("see @my notes.txt, please")[0].readings.contains(&"my notes.txt".into()));
    }

    #[test]
    fn addresses_and_pasted_code_are_no_mentions() {
        for message in [
            "mail me@example.com @ noon",
            "```py\n@cached\n```",
            "use `@Inject` or `x @y`",
            "why?\n@cached\ndef f(): pass",
            "@app.route(\"/\")\n@login_required\ndef f():",
            "    @Override\n    public void run() {",
            "/**\n * @param a one\n */",
            "// @ts-ignore\nimport a from \"@scope/a\"",
            "@media print {",
            "@@ -1,2 +1,2 @@",
        ] {
            assert_eq!(words(message), "", "{message}");
        }
    }

    #[test]
    fn parts_are_split_off() {
        let parts = ["a:40-10", "a#L3-L4", "a:7:12", "a:B::c", "B::c"].map(split_part);
        let expected =
            [Part::Lines(10, 40), Part::Lines(3, 4), Part::Lines(7, 7), Part::Symbol("B::c")].map(|part| ("a", part));
        assert_eq!((&parts[..4], &parts[4]), (&expected[..], &("B::c", Part::Whole)));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_spelled_path_reads_back(path in "[(\\[]?[aé][a-c é/.()\\]_-]{0,12}", before in "[a-z .,]{0,6}", after in "[.,?]? [a-z ]{0,6}") {
            let mentions = mentions_in(&format!("so {before} {}{after}", spell(&path)));
            prop_assert!(mentions[0].readings.iter().any(|reading| path.starts_with(reading.as_str())), "{mentions:?}");
        }

        #[test]
        fn no_text_makes_it_fail(message in "[@ a\"`\\\\:#(é’s\n~*]{0,30}") {
            prop_assert!(mentions_in(&message).len() <= message.matches('@').count());
        }
    }
}
