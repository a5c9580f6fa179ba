use hypex_workspace::text::fenced;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Markdown, Row};

fn render(source: &str) -> Vec<Row> {
    Markdown::new(source).render().1
}

fn texts(source: &str) -> Vec<String> {
    render(source).iter().map(|row| row.text().to_owned()).collect()
}

#[test]
fn prose_gets_standard_captures() {
    let rows = render("# Title\n  - **bold** `code`");
    assert_eq!(rows[0].painted(), [("# Title", "@markup.heading")]);
    let visible: Vec<_> = rows[1].painted().into_iter().filter(|(_, style)| !style.is_empty()).collect();
    assert_eq!(visible, [("-", "@markup.list"), ("**bold**", "@markup.strong"), ("`code`", "HypexInlineCode")]);
}

#[test]
fn every_grammar_highlights_an_unfinished_fence() {
    for language in ["sh", "c", "cpp", "go", "java", "js", "lua", "python", "Rust,ignore", "src/a.ts", "tsx"] {
        let rows = render(&format!("```{language}\nx = \"text\";"));
        assert!(rows[1].painted().contains(&("\"text\"", "@string")), "{language}: {:?}", rows[1]);
    }
    assert!(render("```json\n{\"a\": 1}")[1].painted().contains(&("1", "@number")));
    assert!(render("```go\nfunc main() {}")[1].painted().contains(&("func", "@keyword")));
    assert_eq!(render("```vim\nset nu")[1].language.as_deref(), Some("vim"));
}

#[test]
fn fences_are_closed_for_display_and_wrappers_outgrow_their_content() {
    assert_eq!(texts("1. ```sh\n   ls"), ["1. ```sh", "   ls", "   ```"]);
    assert_eq!(texts(&fenced("", "````\n")), ["`````", "````", "`````"]);
    assert_eq!(texts("\n\na\r\n\n\n\0\x1b\n\n"), ["a", "", "^@^["]);
}

#[test]
fn a_table_is_lined_up_unless_it_is_wide_or_none() {
    assert_eq!(
        texts("|a|b|\n|:-|--|\n|日本\\|語|long text\n\nafter"),
        ["| a        | b         |", "| :------- | --------- |", "| 日本\\|語 | long text |", "", "after"]
    );
    assert_eq!(texts(&format!("|a|b|\n|-|-|\n|c|{}|", "x".repeat(60)))[0], "| a   | b |");
    for source in
        [format!("|a|b|\n|-|-|\n|{}|c|", "x".repeat(60)), "|a|b|\n|cc|d|".into(), "|a|b|\n|-|-|\n|`c|d`|e|".into()]
    {
        assert_eq!(texts(&source).join("\n"), source);
    }
}

#[test]
fn code_is_yanked_as_it_was_written() {
    let long_line = "é ".repeat(3000);
    let source = format!("- a\n  ```\n  one\n    {long_line}\n  ```\ntext\n~~~\ntwo");
    let markdown = Markdown::new(&source);
    assert!(render(&source).iter().all(|row| row.text().len() <= 2000));
    assert_eq!(markdown.code_at(0), None);
    assert_eq!(markdown.code_at(source.find("text").unwrap()), Some(format!("one\n  {long_line}\n")));
    assert_eq!(markdown.code_at(source.len()).as_deref(), Some("two"));
}

#[test]
fn the_open_tail_stays_small_whatever_came_before() {
    for (opening, repeated) in
        [("```lua\n", "local a = 1\n"), ("", "- item\n"), ("", "word "), ("", "|a|b|\n"), ("```\n", "x")]
    {
        let mut markdown = Markdown::new(opening.to_owned() + &repeated.repeat(50_000 / repeated.len()));
        markdown.render();
        markdown.push(repeated);
        let redrawn: usize = markdown.render().1.iter().map(|row| row.text().len()).sum();
        assert!(redrawn <= 12_100, "{repeated:?}: {redrawn}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 96, ..ProptestConfig::default() })]

    #[test]
    fn streaming_ends_as_rendering_at_once_does(
        tokens in prop::collection::vec("```|```lua\n|~~~|\n|\n\n|\r|\\*\\*|`|- |> |# |local a |é|\"|(x = 1\n){70}|y{1500}|\\||\n\\|a\\|b\n\\|-\\|-\n|(\\|long\\|b\n){70}", 0..30),
    ) {
        let (mut markdown, mut rows) = (Markdown::default(), Vec::new());
        for token in &tokens {
            markdown.push(token);
            let (kept, tail) = markdown.render();
            rows.truncate(kept);
            rows.extend(tail);
        }
        prop_assert_eq!(rows, render(&tokens.concat()));
    }
}
