//! Highlights code with the built-in grammars.

use std::cell::RefCell;
use std::ops::Range;
use std::sync::OnceLock;

use tree_sitter::Language;
use tree_sitter_highlight::{HighlightConfiguration, HighlightEvent, Highlighter};

/// Each capture that is painted, and its name in Neovim.
const CAPTURES: &[(&str, &str)] = &[
    ("attribute", "@attribute"),
    ("boolean", "@boolean"),
    ("comment", "@comment"),
    ("conditional", "@keyword.conditional"),
    ("constant", "@constant"),
    ("constant.builtin", "@constant.builtin"),
    ("constructor", "@constructor"),
    ("embedded", "@variable"),
    ("escape", "@string.escape"),
    ("field", "@variable.member"),
    ("function", "@function"),
    ("function.builtin", "@function.builtin"),
    ("function.macro", "@function.macro"),
    ("keyword", "@keyword"),
    ("label", "@label"),
    ("method", "@function.method"),
    ("module", "@module"),
    ("number", "@number"),
    ("operator", "@operator"),
    ("parameter", "@variable.parameter"),
    ("property", "@property"),
    ("repeat", "@keyword.repeat"),
    ("string", "@string"),
    ("string.escape", "@string.escape"),
    ("string.special.key", "@property"),
    ("tag", "@tag"),
    ("type", "@type"),
    ("type.builtin", "@type.builtin"),
    ("variable.builtin", "@variable.builtin"),
    ("variable.parameter", "@variable.parameter"),
];

const HTML: &str = "html";

struct Grammar {
    names: &'static [&'static str],
    language: fn() -> Language,
    queries: &'static [&'static str],
    /// Compiling a query takes up to a tenth of a second, so it waits for the first fence.
    compiled: OnceLock<HighlightConfiguration>,
}

macro_rules! grammar {
    ($names:expr, $language:expr, $($query:expr),+) => {
        Grammar { names: &$names, language: || $language.into(), queries: &[$($query),+], compiled: OnceLock::new() }
    };
}

static GRAMMARS: [Grammar; 14] = {
    use {
        tree_sitter_bash as bash, tree_sitter_c as c, tree_sitter_cpp as cpp, tree_sitter_css as css,
        tree_sitter_go as go, tree_sitter_html as html, tree_sitter_java as java, tree_sitter_javascript as js,
        tree_sitter_json as json, tree_sitter_lua as lua, tree_sitter_python as python, tree_sitter_rust as rust,
        tree_sitter_typescript as ts,
    };
    [
        grammar!(["bash", "sh", "shell", "zsh"], bash::LANGUAGE, bash::HIGHLIGHT_QUERY),
        grammar!(["c", "h"], c::LANGUAGE, c::HIGHLIGHT_QUERY),
        grammar!(["cpp", "c++", "cc", "cxx", "hpp"], cpp::LANGUAGE, c::HIGHLIGHT_QUERY, cpp::HIGHLIGHT_QUERY),
        grammar!(["css"], css::LANGUAGE, css::HIGHLIGHTS_QUERY),
        grammar!([HTML, "htm", "svg", "xml"], html::LANGUAGE, html::HIGHLIGHTS_QUERY),
        grammar!(["go", "golang"], go::LANGUAGE, go::HIGHLIGHTS_QUERY),
        grammar!(["java"], java::LANGUAGE, java::HIGHLIGHTS_QUERY),
        grammar!(["javascript", "js", "jsx", "mjs", "cjs"], js::LANGUAGE, js::HIGHLIGHT_QUERY, js::JSX_HIGHLIGHT_QUERY),
        grammar!(["json", "jsonc", "jsonl"], json::LANGUAGE, json::HIGHLIGHTS_QUERY),
        grammar!(["lua"], lua::LANGUAGE, lua::HIGHLIGHTS_QUERY),
        grammar!(["python", "py", "python3"], python::LANGUAGE, python::HIGHLIGHTS_QUERY),
        grammar!(["rust", "rs"], rust::LANGUAGE, rust::HIGHLIGHTS_QUERY),
        grammar!(["typescript", "ts"], ts::LANGUAGE_TYPESCRIPT, js::HIGHLIGHT_QUERY, ts::HIGHLIGHTS_QUERY),
        grammar!(["tsx"], ts::LANGUAGE_TSX, js::HIGHLIGHT_QUERY, js::JSX_HIGHLIGHT_QUERY, ts::HIGHLIGHTS_QUERY),
    ]
};

thread_local! {
    static HIGHLIGHTER: RefCell<Highlighter> = RefCell::new(Highlighter::new());
}

pub fn knows(language: &str) -> bool {
    grammar_of(language).is_some()
}

/// Calls `paint` with each styled stretch, in order. Styles have Neovim's names.
pub fn highlight(language: &str, source: &str, mut paint: impl FnMut(Range<usize>, &'static str)) {
    let Some(grammar) = grammar_of(language) else { return };
    let mut styles = Vec::new();
    HIGHLIGHTER.with_borrow_mut(|highlighter| {
        let injected = |language: &str| grammar_of(language).map(Grammar::compiled);
        let events = highlighter.highlight(grammar.compiled(), source.as_bytes(), None, None, injected);
        for event in events.into_iter().flatten().map_while(Result::ok) {
            match event {
                HighlightEvent::Source { start, end } => {
                    styles.last().into_iter().for_each(|&style| paint(start..end, style))
                }
                HighlightEvent::HighlightStart(capture) => styles.push(CAPTURES[capture.0].1),
                HighlightEvent::HighlightEnd => _ = styles.pop(),
            }
        }
    });
}

fn grammar_of(language: &str) -> Option<&'static Grammar> {
    GRAMMARS.iter().find(|grammar| grammar.names.contains(&language))
}

impl Grammar {
    fn compiled(&self) -> &HighlightConfiguration {
        self.compiled.get_or_init(|| {
            let injections = if self.names[0] == HTML { tree_sitter_html::INJECTIONS_QUERY } else { "" };
            let mut compiled =
                HighlightConfiguration::new((self.language)(), self.names[0], &self.queries.join("\n"), injections, "")
                    .expect("each grammar accepts its own queries");
            compiled.configure(&CAPTURES.iter().map(|(capture, _)| capture).collect::<Vec<_>>());
            compiled
        })
    }
}
