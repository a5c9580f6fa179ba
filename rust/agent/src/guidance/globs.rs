//! A rule's patterns: minimatch, except that one without a slash matches at any depth.

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};

pub struct Globs {
    pub written: Vec<String>,
    /// How each included pattern starts and ends. With hundreds of rules, this spares running their automata.
    fixed_ends: Vec<(String, String)>,
    included: GlobSet,
    excluded: GlobSet,
}

impl Globs {
    /// Fails with a message about the pattern at fault.
    pub fn new(written: Vec<String>) -> Result<Self, String> {
        let (mut included, mut excluded) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let mut fixed_ends = Vec::new();
        for pattern in &written {
            let refuse = |cause: &dyn std::fmt::Display| format!("The pattern {pattern} can never match: {cause}.");
            if ["!(", "+(", "*(", "?("].iter().any(|extended| pattern.contains(extended)) {
                return Err(refuse(&"of the extended forms only @(a|b) works; use {a,b} or a second pattern with !"));
            }
            if pattern.split('/').any(|part| part == "..") || pattern.starts_with("~/") {
                return Err(refuse(&"patterns are relative to the workspace, and stay inside it"));
            }
            if pattern.contains("\\*") && !pattern.contains('/') && pattern.contains("**") {
                return Err(refuse(&"folders are separated by /, not \\"));
            }
            let excludes = pattern.starts_with('!');
            let (set, pattern) =
                pattern.strip_prefix('!').map_or((&mut included, &**pattern), |rest| (&mut excluded, rest));
            let named = with_literal_brackets(pattern);
            // As a class, a name such as `[user-id]` is a faulty range.
            let is_also_class = named != pattern && compile(pattern).is_ok();
            for spelling in [&*named].into_iter().chain(is_also_class.then_some(pattern)).flat_map(spellings) {
                set.add(compile(&spelling).map_err(|error| refuse(error.kind()))?);
                fixed_ends.extend((!excludes).then(|| fixed_ends_of(&spelling)));
            }
        }
        let [included, excluded] = [included, excluded].map(|set| set.build().map_err(|error| error.to_string()));
        match (included?, excluded?) {
            (included, _) if included.is_empty() => {
                Err("Every pattern excludes. Add one that includes, such as **.".into())
            }
            (included, excluded) => Ok(Self { written, fixed_ends, included, excluded }),
        }
    }

    pub fn matches(&self, path: &str) -> bool {
        self.fixed_ends.iter().any(|(start, end)| path.starts_with(start) && path.ends_with(end))
            && self.included.is_match(path)
            && !self.excluded.is_match(path)
    }
}

fn compile(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(pattern).literal_separator(true).empty_alternates(true).build()
}

/// Web frameworks name routes `[id]` and `[...slug].tsx`.
fn with_literal_brackets(pattern: &str) -> String {
    let literal = |part: &str| match part.starts_with('[') && part.contains(']') && !part.contains('\\') {
        true => part.replace('[', "\\[").replace(']', "\\]"),
        false => part.into(),
    };
    pattern.split('/').map(literal).collect::<Vec<_>>().join("/")
}

/// Without the slashes, which `**` may swallow.
fn fixed_ends_of(pattern: &str) -> (String, String) {
    let parts = || pattern.split(['*', '?', '[', ']', '{', '}', '\\']).map(|part| part.trim_matches('/').to_owned());
    (parts().next().unwrap_or_default(), parts().next_back().unwrap_or_default())
}

fn spellings(pattern: &str) -> Vec<String> {
    let pattern = with_braces(pattern);
    let is_anchored = pattern.trim_end_matches('/').contains('/');
    // People who write `**.yml` mean every depth.
    let deepen = |part: &str| {
        part.strip_prefix("**").filter(|rest| !rest.is_empty()).map_or(part.into(), |rest| format!("**/*{rest}"))
    };
    let parts: Vec<_> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).map(deepen).collect();
    let whole = format!("{}{}", if is_anchored { "" } else { "**/" }, parts.join("/"));
    let may_be_folder = pattern.ends_with('/') || !parts.last().is_some_and(|name| name.contains('*'));
    may_be_folder.then(|| format!("{whole}/**")).into_iter().chain([whole]).collect()
}

/// Spells `@(a|b)`, `(a|b)` and `{a, b}` as `{a,b}`. Other parentheses are part of a name.
fn with_braces(pattern: &str) -> String {
    let group = |part: &str| {
        let (before, choices) = part.strip_suffix(')')?.rsplit_once('(')?;
        let before = before.strip_suffix('@').or(choices.contains('|').then_some(before))?;
        Some(format!("{before}{{{}}}", choices.replace('|', ",")))
    };
    let pattern: String = pattern.split_inclusive(')').map(|part| group(part).unwrap_or(part.into())).collect();
    pattern.replace(", ", ",").replace("{ ", "{").replace(" }", "}")
}
