//! What a server offers, under the names that the model and the user know it by.

use std::sync::Arc;

use hypex_provider::ToolSchema;
use hypex_workspace::text;
use serde_json::{Map, Value};

use super::schema;

const MAX_DESCRIPTION_BYTES: usize = 1024;

pub struct Offers {
    pub tools: Vec<Arc<McpTool>>,
    pub prompts: Vec<Prompt>,
    pub resources: Vec<Resource>,
}

pub struct McpTool {
    pub server: String,
    pub own_name: String,
    pub schema: ToolSchema,
}

pub struct Prompt {
    pub name: String,
    pub description: String,
    /// Each name, and whether it is required.
    pub arguments: Vec<(String, bool)>,
}

pub struct Resource {
    pub uri: String,
    pub name: String,
}

impl Offers {
    pub fn of(server: &str, [tools, prompts, resources]: [Value; 3]) -> Self {
        let tool = |tool: &Value| {
            let (own_name, description) =
                (field(tool, "name"), text::shorten(&field(tool, "description"), MAX_DESCRIPTION_BYTES));
            let (name, parameters) =
                (schema::name_for(server, &own_name).into(), schema::portable(&tool["inputSchema"]));
            Arc::new(McpTool {
                server: server.into(),
                own_name,
                schema: ToolSchema { name, description: description.into(), parameters },
            })
        };
        let prompt = |prompt: &Value| Prompt {
            name: field(prompt, "name"),
            description: field(prompt, "description"),
            arguments: each(&prompt["arguments"], |argument| (field(argument, "name"), argument["required"] == true)),
        };
        let mut tools = each(&tools, tool);
        // A stable order keeps the provider's cache.
        tools.sort_by(|one, other| one.schema.name.cmp(&other.schema.name));
        tools.dedup_by(|one, other| one.schema.name == other.schema.name);
        let resources =
            each(&resources, |resource| Resource { uri: field(resource, "uri"), name: field(resource, "name") });
        Self { tools, prompts: each(&prompts, prompt), resources }
    }
}

impl Prompt {
    pub fn usage(&self) -> String {
        let spell =
            |(name, is_required): &(String, bool)| if *is_required { format!("<{name}>") } else { format!("[{name}]") };
        self.arguments.iter().map(spell).collect::<Vec<_>>().join(" ")
    }

    /// A word or a quoted phrase for each, and the rest for the last. `None` where a required one is missing.
    pub fn fill(&self, mut typed: &str) -> Option<Map<String, Value>> {
        let mut values = Map::new();
        for (index, (name, is_required)) in self.arguments.iter().enumerate() {
            let quoted = typed.strip_prefix('"').and_then(|rest| rest.split_once('"'));
            let first = quoted.or(typed.split_once(char::is_whitespace));
            let is_last = index + 1 == self.arguments.len();
            let (value, rest) = first.filter(|(_, rest)| !is_last || rest.is_empty()).unwrap_or((typed, ""));
            (!value.is_empty() || !is_required).then_some(())?;
            values.extend((!value.is_empty()).then(|| (name.clone(), value.into())));
            typed = rest.trim_start();
        }
        Some(values)
    }
}

fn each<T>(list: &Value, make: impl Fn(&Value) -> T) -> Vec<T> {
    list.as_array().into_iter().flatten().map(make).collect()
}

fn field(value: &Value, name: &str) -> String {
    value[name].as_str().unwrap_or_default().into()
}
