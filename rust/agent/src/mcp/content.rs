//! MCP's content blocks, as text and an image.

use base64::prelude::{BASE64_STANDARD, Engine};
use hypex_provider::Image;
use hypex_workspace::text;
use serde_json::Value;

const MAX_BYTES: usize = 60_000;

/// Takes a resource's contents too. What cannot be passed on is named.
pub fn read<'a>(blocks: impl Iterator<Item = &'a Value>) -> (String, Option<Image>) {
    let (mut texts, mut image) = (Vec::new(), None);
    for block in blocks.map(|block| block.get("resource").unwrap_or(block)) {
        let data = block["data"].as_str().or(block["blob"].as_str()).filter(|_| image.is_none());
        let picture = data.and_then(|data| crate::images::encode("", &BASE64_STANDARD.decode(data).ok()?).ok());
        let about = |field: &str| block[field].as_str().unwrap_or_default();
        texts.push(match (block["text"].as_str(), picture) {
            (Some(text), _) => text.into(),
            (_, Some(picture)) => {
                image = Some(picture);
                "[an image, which follows]".into()
            }
            _ if block["type"] == "resource_link" => format!("[resource {}: {}]", about("name"), about("uri")),
            _ => format!("[left out: {} data]", about("mimeType")),
        });
    }
    (bounded(&texts.join("\n")), image)
}

pub fn bounded(text: &str) -> String {
    text::without_middle(text, MAX_BYTES)
}
