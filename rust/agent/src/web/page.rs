//! HTML as Markdown, without a site's furniture.

use std::time::{Duration, Instant};

use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, Handlers};
use html5ever::tendril::TendrilSink;
use hypex_workspace::text;
use reqwest::Url;
use scraper::{ElementRef, Html, HtmlTreeSink, Selector};

/// Parsing takes quadratic time in the depth, which a page can make as large as it likes.
const PARSE_TIME: Duration = Duration::from_secs(3);
const CHUNK_BYTES: usize = 4096;
const MAX_DEPTH: usize = 200;
const SKIPPED: &[&str] =
    &["head", "script", "style", "noscript", "template", "nav", "svg", "iframe", "img", "button", "select"];

pub fn to_markdown(html: &str, url: &Url) -> Result<String, String> {
    let document = parse(html)?;
    let root = document.root_element();
    let content = first(root, "main").filter(|main| !words_of(*main).is_empty()).unwrap_or(root);
    if content.descendants().any(|node| node.ancestors().nth(MAX_DEPTH).is_some()) {
        return Ok(words_of(content));
    }
    let base = url.clone();
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let label = handlers.walk_children(element.node, element.context).content;
        let target =
            element.node.attr("href").filter(|href| !href.starts_with('#')).and_then(|href| base.join(&href).ok());
        Some(match target.filter(|target| target.scheme().starts_with("http") && !label.trim().is_empty()) {
            Some(target) => format!("[{}]({target})", label.trim()).into(),
            None => label.into(),
        })
    };
    let converter = HtmlToMarkdown::builder().skip_tags(SKIPPED.to_vec()).add_handler(vec!["a"], link).build();
    let markdown =
        converter.convert(content.html().as_str()).map_err(|error| format!("Cannot read the page: {error}."))?;
    let title = first(root, "title").map(|title| format!("Title: {}\n\n", words_of(title)));
    Ok(title.unwrap_or_default()
        + if markdown.is_empty() { "[no text; the page may need JavaScript]" } else { &markdown })
}

pub fn parse(mut html: &str) -> Result<Html, String> {
    let (mut parser, started) =
        (html5ever::parse_document(HtmlTreeSink::new(Html::new_document()), Default::default()), Instant::now());
    while !html.is_empty() {
        if started.elapsed() > PARSE_TIME {
            return Err("The page is too deeply nested to read.".into());
        }
        let (chunk, rest) = html.split_at(html.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        html = rest;
    }
    Ok(parser.finish())
}

pub fn all<'a>(within: ElementRef<'a>, selector: &'static str) -> Vec<ElementRef<'a>> {
    within.select(&Selector::parse(selector).expect("our selectors are valid")).collect()
}

pub fn first<'a>(within: ElementRef<'a>, selector: &'static str) -> Option<ElementRef<'a>> {
    all(within, selector).into_iter().next()
}

pub fn words_of(element: ElementRef<'_>) -> String {
    text::on_one_line(&element.text().collect::<String>())
}
