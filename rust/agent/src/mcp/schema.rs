//! Names and schemas that every provider takes.

use hypex_workspace::text;
use serde_json::{Map, Value, json};

const MAX_NAME_BYTES: usize = 64;
/// References can be recursive, or multiply.
const MAX_INLINED: usize = 200;
const MAX_DEPTH: usize = 12;
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
const DROPPED: &[&str] = &["$schema", "$id", "$defs", "definitions", "$ref", "$comment"];
const HOLD_SCHEMAS: &[&str] = &["items", "prefixItems", "additionalProperties", "not", "allOf", "anyOf", "oneOf"];

/// A name that had to change gets a fingerprint, so that it stays unique and the same from run to run.
pub fn name_for(server: &str, tool: &str) -> String {
    let wanted = format!("mcp__{server}__{tool}");
    let plain = wanted.replace(|char: char| !char.is_ascii_alphanumeric() && char != '_' && char != '-', "_");
    if plain == wanted && plain.len() <= MAX_NAME_BYTES && !server.contains("__") && !server.ends_with('_') {
        return plain;
    }
    format!(
        "{}_{}",
        &plain[..plain.len().min(MAX_NAME_BYTES - 7)],
        &text::fingerprint(format!("{server}\0{tool}").as_bytes())[..6]
    )
}

/// An object at the root, with no combinator there and no reference anywhere.
pub fn portable(schema: &Value) -> Value {
    let Value::Object(mut root) = inlined(schema, schema, 0, &mut 0) else {
        return json!({ "type": "object", "properties": {} });
    };
    let mut properties = root.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    let mut required = root.get("required").and_then(Value::as_array).cloned().unwrap_or_default();
    for combinator in COMBINATORS {
        for branch in root.remove(combinator).as_ref().and_then(Value::as_array).into_iter().flatten() {
            for (name, property) in branch["properties"].as_object().into_iter().flatten() {
                // Where the branches differ on a property, the server has to judge it.
                properties
                    .entry(name)
                    .and_modify(|known| *known = if known == property { known.take() } else { json!({}) })
                    .or_insert(property.clone());
            }
            required
                .extend(branch["required"].as_array().filter(|_| combinator == "allOf").into_iter().flatten().cloned());
        }
    }
    let mut seen = std::collections::HashSet::new();
    required
        .retain(|name| name.as_str().is_some_and(|name| properties.contains_key(name) && seen.insert(name.to_owned())));
    root.retain(|name, _| !["enum", "const", "not"].contains(&name.as_str()));
    root.extend([
        ("type".into(), "object".into()),
        ("properties".into(), properties.into()),
        ("required".into(), required.into()),
    ]);
    root.into()
}

fn inlined(schema: &Value, root: &Value, depth: usize, count: &mut usize) -> Value {
    let fields = match schema {
        Value::Object(fields) if depth < MAX_DEPTH => fields,
        Value::Array(schemas) => return schemas.iter().map(|each| inlined(each, root, depth + 1, count)).collect(),
        _ => return json!({}),
    };
    let target = fields
        .get("$ref")
        .and_then(|path| root.pointer(path.as_str()?.strip_prefix('#')?))
        .filter(|_| *count < MAX_INLINED);
    *count += usize::from(target.is_some());
    let mut copy =
        target.and_then(|target| inlined(target, root, depth + 2, count).as_object().cloned()).unwrap_or_default();
    for (name, value) in fields.iter().filter(|(name, _)| !DROPPED.contains(&name.as_str())) {
        let value = match (name.as_str(), value) {
            ("properties", Value::Object(properties)) => properties
                .iter()
                .map(|(name, each)| (name.clone(), inlined(each, root, depth + 1, count)))
                .collect::<Map<_, _>>()
                .into(),
            (name, Value::Object(_) | Value::Array(_)) if HOLD_SCHEMAS.contains(&name) => {
                inlined(value, root, depth + 1, count)
            }
            _ => value.clone(),
        };
        copy.insert(name.clone(), value);
    }
    if copy.get("type").is_some_and(|kind| kind == "array") && !copy.get("items").is_some_and(Value::is_object) {
        copy.insert("items".into(), json!({}));
    }
    copy.into()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn names_are_plain_short_and_distinct(server in "[a_.é]{1,4}", tools in prop::array::uniform2("a{0,70}[a_./]{1,2}")) {
            let names = tools.clone().map(|tool| name_for(&server, &tool));
            prop_assert!(names[0].len() <= 64 && names[0].bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte)));
            prop_assert_eq!(names[0] == names[1], tools[0] == tools[1]);
        }
    }

    #[test]
    fn two_servers_never_share_a_name() {
        assert_ne!(name_for("a_", "b"), name_for("a", "_b"));
    }

    #[test]
    fn references_and_root_combinators_go() {
        let node = json!({ "type": "object", "properties": { "left": { "$ref": "#/$defs/node" }, "right": { "$ref": "#/$defs/node" } } });
        let schema = portable(&json!({
            "$schema": "x", "$defs": { "node": node, "tags": { "type": "array" } },
            "allOf": [{ "properties": { "definitions": { "$ref": "#/$defs/tags" } }, "required": ["definitions", "missing"] }],
            "oneOf": [{ "properties": { "tree": { "$ref": "#/$defs/node" }, "kind": { "const": 1 } } }, { "properties": { "kind": { "const": 2 } } }],
        }));
        assert_eq!(schema.as_object().unwrap().keys().collect::<Vec<_>>(), ["type", "properties", "required"]);
        assert_eq!((&schema["required"], &schema["properties"]["kind"]), (&json!(["definitions"]), &json!({})));
        assert_eq!(schema["properties"]["definitions"], json!({ "type": "array", "items": {} }));
        assert_eq!(schema["properties"]["tree"]["properties"]["left"]["type"], "object");
        assert!(!schema.to_string().contains('$') && schema.to_string().len() < 5000);
    }
}
