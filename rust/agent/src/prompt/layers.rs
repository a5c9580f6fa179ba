//! The standing parts of a prompt. Each has a key, by which later messages replace or withdraw it.

use hypex_workspace::text;

use super::snapshot::Snapshot;
use crate::guidance::{self, Rule, Trigger};
use crate::session::record::Seen;
use crate::settings::RunMode;

const MAX_NAMES_IN_CHIP: usize = 6;

/// A key's part before any colon, the heading that it goes under, and how a chip names its kind. In prompt order.
const KINDS: &[(&str, &str, &str)] = &[
    ("profile", "Profile", "profile"),
    ("working", "How to work", ""),
    ("environment", "Environment", ""),
    ("plan", "Plan mode", "mode"),
    ("rule", "Active steering rules", "rules"),
    ("optional", "Rules to read when they fit the task", ""),
    ("memory", "Memory", "memory"),
    ("pin", "Pinned context", "pins"),
    ("editor", "Active editor", "editor"),
    ("text", "Active editor text", ""),
    ("skill", "Skills for this turn", "skill"),
];

pub struct Layer {
    pub key: String,
    pub body: String,
    /// For a chip.
    pub name: String,
    pub seen: Option<Seen>,
}

pub fn layers_of(snapshot: &Snapshot) -> Vec<Layer> {
    let profile = &snapshot.profile.item;
    let mut layers = vec![Layer::new("profile", &profile.name, &profile.body)];
    if !profile.is_frugal && !snapshot.is_for_agent {
        layers.push(Layer::new("working", "", guidance::WORKING_RULES));
    }
    let (root, system) = (&snapshot.root, std::env::consts::OS);
    layers.push(Layer::new(
        "environment",
        "",
        &format!("Workspace: {root}\nSystem: {system}\nPaths are relative to the workspace, and commands start there."),
    ));
    if snapshot.mode == RunMode::Plan {
        let rule =
            "Calls that change anything are blocked. Read and search as needed, then answer with a written plan.";
        layers.push(Layer::new("plan", "Plan", rule));
    }
    layers.extend(snapshot.rules.iter().filter(|choice| choice.applies).map(|choice| Layer::of_rule(&choice.item)));
    let optional = snapshot
        .rules
        .iter()
        .map(|choice| &choice.item)
        .filter(|rule| matches!(rule.trigger, Trigger::OnRequest) && !rule.description.is_empty());
    let optional: Vec<_> =
        optional.map(|rule| format!("- {}: {}", rule.source, text::shorten(&rule.description, 200))).collect();
    layers.extend((!optional.is_empty()).then(|| Layer::new("optional", "", &optional.join("\n"))));
    layers.extend(snapshot.memory.as_ref().map(|memory| Layer::new("memory", "", memory)));
    layers.extend(
        snapshot.pins.iter().map(|pin| Layer {
            seen: pin.seen.clone(),
            ..Layer::new(&format!("pin:{}", pin.chip), &pin.chip, &pin.body)
        }),
    );
    if let Some(active) = &snapshot.active {
        let (name, line) = (&active.passage.name, active.cursor_line);
        layers.push(Layer::new(
            "editor",
            &format!("{name}:{line}"),
            &format!("{name}, cursor on line {line} of {}", active.line_count),
        ));
        if !profile.is_frugal {
            layers.push(Layer { seen: active.passage.seen.clone(), ..Layer::new("text", "", &active.passage.quote()) });
        }
    }
    let skills = snapshot.skills.iter().filter(|choice| choice.applies).map(|choice| &choice.item);
    layers.extend(skills.map(|skill| Layer::new(&format!("skill:{}", skill.name), &skill.name, &skill.section())));
    layers
}

impl Layer {
    fn new(key: &str, name: &str, body: &str) -> Self {
        Self { key: key.into(), name: name.into(), body: body.trim_end().into(), seen: None }
    }

    pub fn of_rule(rule: &Rule) -> Self {
        Self::new(&rule.key(), rule.short_name(), &rule.section())
    }

    pub fn withdrawn(key: &str) -> Self {
        match key.split_once(':') {
            Some((_, name)) => Self::new(
                key,
                &format!("no {}", name.rsplit('/').next().unwrap_or(name)),
                &format!("No longer applies: {name}"),
            ),
            None => Self::new(key, if key == "plan" { "no longer Plan" } else { "none" }, "No longer applies."),
        }
    }

    pub fn fingerprint(&self) -> String {
        text::fingerprint(self.body.as_bytes())
    }

    pub fn heading(&self) -> &'static str {
        KINDS.iter().find(|(kind, ..)| *kind == self.kind()).map_or("Context", |(_, heading, _)| heading)
    }

    pub fn kind(&self) -> &str {
        self.key.split(':').next().unwrap_or_default()
    }
}

/// One section for each heading that has a layer.
pub fn sections<'a>(layers: impl Iterator<Item = &'a Layer> + Clone) -> Vec<String> {
    let section = |(kind, heading, _): &(&str, &str, &str)| {
        let bodies: Vec<_> =
            layers.clone().filter(|layer| layer.kind() == *kind).map(|layer| layer.body.as_str()).collect();
        (!bodies.is_empty()).then(|| format!("## {heading}\n\n{}", bodies.join("\n\n")))
    };
    KINDS.iter().filter_map(section).collect()
}

/// Names what a message adds or withdraws. At the start, the default profile goes without saying.
pub fn chips<'a>(layers: impl Iterator<Item = &'a Layer> + Clone, is_first: bool) -> Vec<String> {
    let chip = |(kind, _, label): &(&str, &str, &str)| {
        let named = layers
            .clone()
            .filter(|layer| layer.kind() == *kind && !(is_first && *kind == "profile" && layer.name == "Default"));
        let mut names: Vec<_> = named.map(|layer| layer.name.clone()).collect();
        if names.len() > MAX_NAMES_IN_CHIP {
            let more = names.drain(MAX_NAMES_IN_CHIP..).count();
            names.push(format!("{more} more"));
        }
        (!names.is_empty() && !label.is_empty())
            .then(|| format!("{label}: {}", names.join(", ")).trim_end_matches([':', ' ']).to_owned())
    };
    KINDS.iter().filter_map(chip).collect()
}
