//! Markdown with frontmatter, read as people write it. `glob: **/*.ts` is not YAML, so no YAML parser will do.

use super::Fault;

#[derive(Debug, Default, PartialEq)]
pub struct Document {
    pub fields: Vec<Field>,
    pub body: String,
}

#[derive(Debug, PartialEq)]
pub struct Field {
    /// In lower case, without `_`, `-` and spaces.
    pub key: String,
    pub line: usize,
    /// What follows the colon, with any continuation lines.
    text: String,
    /// The entries of a block list.
    entries: Vec<String>,
}

impl Document {
    /// `text` has LF line endings and no BOM.
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let mut lines = text.lines().zip(1..).skip_while(|(line, _)| line.trim().is_empty()).peekable();
        // Examples often name their file in a comment on top.
        lines.next_if(|(line, _)| {
            line.starts_with("# ") && line.trim_end().ends_with(".md") && !line[2..].trim().contains(' ')
        });
        let whole = || Self { fields: Vec::new(), body: text.trim().into() };
        let Some((_, opening)) = lines.find(|(line, _)| !line.trim().is_empty()).filter(|(line, _)| is_delimiter(line))
        else {
            return Ok(whole());
        };
        let mut fields: Vec<Field> = Vec::new();
        let mut margin = None;
        while let Some((line, number)) = lines.next() {
            let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
            let is_nested = margin.is_some_and(|margin| indent > margin);
            let is_in_block = is_nested && fields.last().is_some_and(|field| field.text.starts_with(['|', '>']));
            match (key_and_value(content, margin.is_some()), fields.last_mut()) {
                _ if is_delimiter(line) && !is_in_block => {
                    return Ok(Self {
                        fields,
                        body: lines.map(|(line, _)| line).collect::<Vec<_>>().join("\n").trim().into(),
                    });
                }
                (_, Some(field)) if is_in_block => field.text.extend(["\n", content]),
                _ if content.is_empty() || content.starts_with('#') => {}
                (Some((key, value)), _) if !is_nested => {
                    margin = Some(indent);
                    fields.push(Field { key, line: number, text: value.into(), entries: Vec::new() });
                }
                (_, Some(field)) if field.text.is_empty() && content.starts_with('-') => {
                    field.entries.push(scalar(&content[1..]))
                }
                (_, Some(field)) if is_nested || field.text.starts_with(['[', '"', '\'']) => {
                    let is_list = field.text.trim_start().starts_with('[');
                    field.text.extend([" ", if is_list { without_comment(content) } else { content }])
                }
                // A rule across the top of a plain document.
                (_, None) => return Ok(whole()),
                _ if !lines.any(|(line, _)| is_delimiter(line)) => break,
                _ => return Err(Fault::at(number, "Expected `key: value` here, or `---` to end the frontmatter.")),
            }
        }
        Err(Fault::at(opening, "The frontmatter never ends. Add a line with `---` after it."))
    }

    /// The first of these keys that has a value.
    pub fn get(&self, keys: &[&str]) -> Option<&Field> {
        self.fields.iter().find(|field| keys.contains(&field.key.as_str()) && !field.is_empty())
    }

    pub fn text(&self, keys: &[&str]) -> String {
        self.get(keys).map(Field::text).unwrap_or_default()
    }

    pub fn flag(&self, keys: &[&str]) -> Result<bool, Fault> {
        self.get(keys).map_or(Ok(false), |field| match field.text().to_lowercase().as_str() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            other => Err(Fault::at(field.line, format!("Expected true or false, not {other:?}."))),
        })
    }
}

impl Field {
    pub fn text(&self) -> String {
        match self.text.split_once('\n') {
            _ if !self.entries.is_empty() => self.entries.join(", "),
            Some((_indicator, block)) => block.trim().replace('\n', " "),
            None => scalar(&self.text),
        }
    }

    /// A block list, an inline list or values between commas.
    pub fn list(&self) -> Vec<String> {
        let split = |text: &str| {
            split_at_commas(text).into_iter().map(scalar).filter(|value| !value.is_empty()).collect::<Vec<_>>()
        };
        let text = self.text.split_once('\n').map_or(self.text.clone(), |(_indicator, block)| block.replace('\n', ","));
        let text = without_comment(text.trim());
        let inline = enclosed(text, '[', ']').unwrap_or(text);
        // Twice, for a list inside quotes or braces.
        let values = self.entries.iter().cloned().chain(split(inline));
        values.flat_map(|value| split(enclosed(&value, '{', '}').unwrap_or(&value))).collect()
    }

    /// Like `list`, but a comma splits nothing.
    pub fn patterns(&self) -> Vec<String> {
        match () {
            () if !self.entries.is_empty() => self.entries.clone(),
            () if self.text.starts_with("[\"") || self.text.starts_with("['") => {
                split_at_commas(self.text[1..].trim_end().trim_end_matches(']')).into_iter().map(scalar).collect()
            }
            () => vec![self.text()],
        }
    }

    fn is_empty(&self) -> bool {
        self.entries.is_empty() && matches!(without_comment(self.text.trim()), "" | "\"\"" | "''" | "null" | "~")
    }
}

fn is_delimiter(line: &str) -> bool {
    line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-')
}

/// A first key has to be one word, or any sentence with a colon would start a frontmatter.
fn key_and_value(line: &str, follows_a_key: bool) -> Option<(String, &str)> {
    let (key, value) = line.split_once(':')?;
    let (key, value) = (key.trim_end().trim_matches(['"', '\'']), value.trim());
    let joiners = if follows_a_key { "_-./ " } else { "_-" };
    let is_key = key.starts_with(char::is_alphabetic)
        && key.chars().all(|char| char.is_alphanumeric() || joiners.contains(char));
    let value = match value.chars().next() {
        Some('#') => "",
        Some('[') => without_comment(value),
        _ => value,
    };
    is_key.then(|| (key.to_lowercase().replace(['_', '-', ' '], ""), value))
}

/// What stands between a pair of brackets around all of `text`. `[ab]/*.[ch]` has no such pair.
fn enclosed(text: &str, open: char, close: char) -> Option<&str> {
    let inside = text.strip_prefix(open)?.strip_suffix(close)?;
    let step = |depth: usize, char| (depth + usize::from(char == open)).checked_sub(usize::from(char == close));
    inside.chars().try_fold(0, step).map(|_| inside)
}

fn scalar(text: &str) -> String {
    let text = without_comment(text.trim());
    let inside = |open, close| text.strip_prefix(open)?.strip_suffix(close);
    match (inside('\'', '\''), inside('"', '"').or(inside('“', '”'))) {
        (Some(single), _) => single.replace("''", "'"),
        (_, Some(double)) => double.replace("\\\"", "\"").replace("\\\\", "\\"),
        _ => text.into(),
    }
}

fn without_comment(text: &str) -> &str {
    let comment = outside_quotes(text).find(|&(at, char, _)| {
        char == '#' && text[..at].ends_with([' ', '\t']) && !text[at + 1..].starts_with(char::is_numeric)
    });
    comment.map_or(text, |(at, ..)| text[..at].trim_end())
}

fn split_at_commas(text: &str) -> Vec<&str> {
    let commas = outside_quotes(text).filter(|&(_, char, depth)| char == ',' && depth == 0).map(|(at, ..)| at);
    let mut start = 0;
    commas.chain([text.len()]).map(|end| &text[std::mem::replace(&mut start, end + 1)..end]).collect()
}

/// Each character with its offset and its depth in brackets. An apostrophe within a value opens no quote.
fn outside_quotes(text: &str) -> impl Iterator<Item = (usize, char, usize)> {
    let (mut quote, mut depth) = (None, 0usize);
    text.char_indices().filter_map(move |(at, char)| {
        match (quote, char) {
            (Some(open), _) => quote = quote.filter(|_| char != open || text[..at].ends_with('\\') && open == '"'),
            (_, '"' | '\'') if text[..at].trim_end().chars().next_back().is_none_or(|last| "[,'".contains(last)) => {
                quote = Some(char)
            }
            (_, '{' | '(' | '[') => depth += 1,
            (_, '}' | ')' | ']') => depth = depth.saturating_sub(1),
            _ => return Some((at, char, depth)),
        }
        None
    })
}
