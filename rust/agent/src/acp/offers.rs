//! An agent's modes, models and slash commands, as it last announced them.

use serde_json::Value;

/// What agents call the mode in which they change nothing.
const PLAN_MODES: [&str; 3] = ["plan", "read-only", "architect"];
/// And the one in which they work, asking as they were set up to.
const WORK_MODES: [&str; 3] = ["default", "build", "code"];

#[derive(Clone, Default)]
pub struct Offers {
    pub mode: Selector,
    pub model: Selector,
    /// Name, argument and description.
    pub commands: Vec<(String, String, String)>,
    /// The mode that it had by itself.
    own_mode: Option<String>,
}

#[derive(Clone, Default)]
pub struct Selector {
    /// Where the agent has it as one of its config options.
    pub option_id: Option<String>,
    pub current: String,
    /// Value and name.
    pub choices: Vec<(String, String)>,
}

impl Offers {
    /// From an answer or an update. Whatever that does not mention stays.
    pub fn take_in(&mut self, message: &Value) {
        let (modes, models) = (&message["modes"], &message["models"]);
        if modes.is_object() {
            self.mode = Selector::of(&Value::Null, &modes["currentModeId"], &modes["availableModes"], "id");
        }
        if models.is_object() {
            self.model = Selector::of(&Value::Null, &models["currentModelId"], &models["availableModels"], "modelId");
        }
        for option in items(&message["configOptions"]) {
            let selector = Selector::of(&option["id"], &option["currentValue"], &option["options"], "value");
            match option["category"].as_str() {
                Some("mode") => self.mode = selector,
                Some("model") => self.model = selector,
                _ => {}
            }
        }
        if let Some(mode) = message["currentModeId"].as_str() {
            self.mode.current = mode.into();
        }
        if let Some(commands) = message["availableCommands"].as_array() {
            let command =
                |each: &Value| (words(&each["name"]), words(&each["input"]["hint"]), words(&each["description"]));
            self.commands = commands.iter().map(command).collect();
        }
        if self.own_mode.is_none() && !self.mode.current.is_empty() && !self.plans() {
            self.own_mode = Some(self.mode.current.clone());
        }
    }

    pub fn plans(&self) -> bool {
        PLAN_MODES.contains(&self.mode.current.as_str())
    }

    pub fn plan_mode(&self) -> Option<&str> {
        PLAN_MODES.into_iter().find(|mode| self.mode.has(mode))
    }

    /// Never one that skips its permission checks, unless the agent began in that.
    pub fn work_mode(&self) -> Option<&str> {
        self.own_mode.as_deref().or_else(|| WORK_MODES.into_iter().find(|mode| self.mode.has(mode)))
    }

    pub fn has_command_for(&self, message: &str) -> bool {
        let name = message.trim().strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
        self.commands.iter().any(|(command, ..)| Some(command.as_str()) == name)
    }
}

impl Selector {
    pub fn has(&self, value: &str) -> bool {
        self.choices.iter().any(|(choice, _)| choice == value)
    }

    fn of(option_id: &Value, current: &Value, choices: &Value, key: &str) -> Self {
        // Choices may come in groups.
        let choices = items(choices).flat_map(|choice| items(&choice["options"]).chain([choice]));
        let choices = choices.filter_map(|choice| Some((choice[key].as_str()?.into(), words(&choice["name"]))));
        Self { option_id: option_id.as_str().map(String::from), current: words(current), choices: choices.collect() }
    }
}

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn words(value: &Value) -> String {
    hypex_workspace::text::on_one_line(value.as_str().unwrap_or_default())
}
