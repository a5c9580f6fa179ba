//! The kinds of artifact, and what models do to their content on the way.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Html,
    Svg,
    Jsx,
    Tsx,
    Mermaid,
}

impl Kind {
    /// By its name or its extension, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_lowercase().as_str() {
            "html" | "htm" => Self::Html,
            "svg" => Self::Svg,
            "jsx" | "react" => Self::Jsx,
            "tsx" => Self::Tsx,
            "mermaid" | "mmd" => Self::Mermaid,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Html => "html",
            Self::Svg => "svg",
            Self::Jsx => "jsx",
            Self::Tsx => "tsx",
            Self::Mermaid => "mermaid",
        }
    }

    pub fn extension(self) -> &'static str {
        if self == Self::Mermaid { "mmd" } else { self.name() }
    }

    /// Takes off a code fence around all of it, and decodes it if it was entity-encoded whole.
    pub fn clean(self, content: &str) -> String {
        let fenced = content.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
        let content = fenced.map_or(content, |(_, code)| code.trim_end_matches('`'));
        let decoded = html_escape::decode_html_entities(content);
        // One raw bracket shows that the entities are meant.
        let is_encoded = match self {
            Self::Mermaid => !content.contains(['<', '>']) && ["->", "=>"].iter().any(|arrow| decoded.contains(arrow)),
            _ => !content.contains('<') && ["</", "/>"].iter().any(|end_of_tag| decoded.contains(end_of_tag)),
        } || (!content.contains('<') && decoded.trim_start().starts_with('<'));
        if is_encoded { decoded.into_owned() } else { content.into() }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Kind;

    #[test]
    fn only_what_was_encoded_whole_is_decoded() {
        for (kind, content, expected) in [
            (Kind::Html, "&lt;p class=&quot;a&quot;&gt;1 &amp;lt; 2", "<p class=\"a\">1 &lt; 2"),
            (Kind::Html, "<pre>&lt;b&gt;x&lt;/b&gt;</pre>", "<pre>&lt;b&gt;x&lt;/b&gt;</pre>"),
            (Kind::Html, "1 &lt; 2", "1 &lt; 2"),
            (Kind::Jsx, "export default () => &lt;br /&gt;", "export default () => <br />"),
            (Kind::Mermaid, "graph TD\nA --&gt; B", "graph TD\nA --> B"),
            (Kind::Mermaid, "graph TD\nA --> B[a &gt; b]", "graph TD\nA --> B[a &gt; b]"),
            (Kind::Svg, "\n```svg\n&#60;svg/&#x3e;\n```\n", "<svg/>\n"),
        ] {
            assert_eq!(kind.clean(content), expected);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn markup_is_the_same_encoded_or_not(inner in "(.|&lt;|&amp;|<|>|\"){0,12}") {
            let markup = format!("<p>{inner}</p>");
            prop_assert_eq!(&Kind::Html.clean(&markup), &markup);
            prop_assert_eq!(Kind::Html.clean(&hypex_sandbox::escaped(&markup)), markup);
        }
    }
}
