//! The lists behind :HypexPrompt, :HypexSkills, :HypexProfile and :HypexPin!.

use std::time::Instant;

use hypex_provider::ToolSchema;
use hypex_workspace::text::{counted, fenced};
use tokio_util::sync::CancellationToken;

use super::Desk;
use super::interface::{ListItem, Listing};
use crate::guidance::{Catalog, Choice, Rule, Skill, Trigger, profile};
use crate::prompt::layers::{Layer, layers_of};
use crate::prompt::{self, Gatherer, Snapshot, TurnGuidance};
use crate::session::{Conversation, spell};
use crate::{Event, Record, Submission, tools};

impl Desk {
    /// Without a draft, it explains the last message.
    pub(super) async fn inspect(self, mut draft: Submission) {
        let has_draft = !draft.text.trim_ascii().is_empty();
        if !has_draft {
            let last = self
                .session
                .read(|state| crate::session::timeline::last_exchange(&state.history).map(|(_, text)| text.to_owned()));
            draft.text = last.unwrap_or_default().into();
        }
        let (stop, mut turn) = (
            CancellationToken::new(),
            TurnGuidance {
                catalog: self.setup.library.catalog(),
                is_for_agent: self.agent_in(self.model_choice()).is_some(),
                ..TurnGuidance::default()
            },
        );
        let snapshot = match self.gatherer(&stop).snapshot(&draft, &mut turn).await {
            Ok(snapshot) => snapshot,
            Err(_) if !has_draft && !draft.text.is_empty() => {
                return Box::pin(self.inspect(Submission { text: ".".into(), ..draft })).await;
            }
            Err(problem) => return self.session.controls.events.problem(problem),
        };
        let mut tools = tools::schemas_for(&snapshot.profile.item, &self.setup.settings, &self.services.mcp);
        tools.retain(|_| !turn.is_for_agent);
        let mut items = self.session.read(|state| request_items(&snapshot, &tools, &state.conversation, has_draft));
        items.extend(
            layers_of(&snapshot)
                .iter()
                .filter(|layer| !matches!(layer.kind(), "rule" | "skill"))
                .map(|layer| layer_item(layer, &snapshot)),
        );
        let mut choices: Vec<_> = snapshot.rules.iter().map(|choice| self.rule_item(choice, &snapshot)).collect();
        choices.extend(
            snapshot.skills.iter().map(|choice| self.skill_item(&choice.item, Some(choice.applies), &choice.reason)),
        );
        choices.sort_by_key(|item| item.is_active != Some(true));
        items.extend(choices.into_iter().chain(self.unused_items(&turn.catalog)));
        let title = format!("Prompt, for your {}", if has_draft { "draft" } else { "last message" });
        self.send(Event::Listing(Listing { kind: "prompt", title, items }));
    }

    pub(super) fn list_skills(&self) {
        let catalog = self.setup.library.catalog();
        let item = |skill: &std::sync::Arc<Skill>| ListItem {
            name: skill.name.clone(),
            ..self.skill_item(skill, None, &skill.description)
        };
        self.send(Event::Listing(Listing {
            kind: "skills",
            title: "Skills".into(),
            items: catalog.skills.iter().map(item).collect(),
        }));
    }

    pub(super) fn list_profiles(&self) {
        let (catalog, current) = (self.setup.library.catalog(), crate::guidance::slug(&self.profile_setting()));
        let item = |id: &str, detail: &str, preview| ListItem {
            name: id.into(),
            detail: detail.into(),
            is_active: Some(id == current),
            preview,
            ..ListItem::default()
        };
        let auto = item(
            profile::AUTO,
            "Picks one for each message",
            "Picks the profile whose triggers match the message best, else Default.".into(),
        );
        let profiles = catalog.profiles.iter().map(|profile| {
            let triggers = (!profile.triggers.is_empty())
                .then(|| format!("\n\nTriggers:\n{}", fenced("text", &profile.triggers.join("\n"))));
            item(&profile.id, &profile.description, format!("{}{}", profile.body, triggers.unwrap_or_default()))
        });
        self.send(Event::Listing(Listing {
            kind: "profiles",
            title: "Profile".into(),
            items: profiles.chain([auto]).collect(),
        }));
    }

    pub(super) async fn list_pins(self) {
        let (stop, mut items) = (CancellationToken::new(), Vec::new());
        for pin in self.session.read(|state| state.pins.clone()) {
            let body = self.gatherer(&stop).pinned(&pin).await.body;
            items.push(ListItem { name: pin.name(), detail: tokens(&body), preview: body, ..ListItem::default() });
        }
        self.send(match items.is_empty() {
            true => Event::Info("Nothing is pinned. :HypexPin pins a file, a range or a note.".into()),
            false => Event::Listing(Listing { kind: "pins", title: "Pins".into(), items }),
        });
    }

    pub fn gatherer<'a>(&'a self, stop: &'a CancellationToken) -> Gatherer<'a> {
        Gatherer { services: &self.services, setup: &self.setup, session: &self.session, stop, started: Instant::now() }
    }

    fn rule_item(&self, choice: &Choice<Rule>, snapshot: &Snapshot) -> ListItem {
        let (rule, paths) = (
            &choice.item,
            snapshot.subjects.iter().map(|subject| subject.path.as_str()).collect::<Vec<_>>().join(", "),
        );
        let reason = match rule.trigger {
            _ if choice.applies => choice.reason.clone(),
            Trigger::OnRequest if rule.description.is_empty() => "only a mention of its file brings it in".into(),
            Trigger::OnRequest => "the model is told of it, and reads it if it fits".into(),
            _ if paths.is_empty() => format!("no file is open, mentioned or pinned for {} to match", rule.scope()),
            _ => format!("{} does not match {paths}", rule.scope()),
        };
        self.choice_item(
            format!("rule {}", rule.short_name()),
            Some(&rule.source),
            Some(choice.applies),
            &reason,
            &rule.section(),
        )
    }

    fn skill_item(&self, skill: &Skill, is_active: Option<bool>, reason: &str) -> ListItem {
        self.choice_item(format!("skill {}", skill.name), skill.source.as_deref(), is_active, reason, &skill.section())
    }

    fn choice_item(
        &self,
        name: String,
        source: Option<&str>,
        is_active: Option<bool>,
        reason: &str,
        text: &str,
    ) -> ListItem {
        let verdict = is_active.map_or("", |applies| if applies { "**Applies:** " } else { "**Does not apply:** " });
        ListItem {
            name,
            detail: if is_active == Some(true) { format!("{}  {reason}", tokens(text)) } else { reason.into() },
            is_active,
            preview: format!("{verdict}{reason}\n\n{}, {}:\n\n{text}", source.unwrap_or("Built in"), tokens(text)),
            path: source.map(|source| self.setup.workspace.root().join(source).display().to_string()),
            value: None,
        }
    }

    fn unused_items(&self, catalog: &Catalog) -> Vec<ListItem> {
        let shadowed = catalog
            .shadowed_skills
            .iter()
            .map(|skill| self.skill_item(skill, Some(false), "another skill of that name comes first"));
        let broken = catalog.faults.iter().map(|(path, fault)| {
            let (name, detail) =
                (self.setup.workspace.show(path), format!("not loaded, line {}: {}", fault.line, fault.message));
            ListItem {
                name,
                preview: detail.clone(),
                detail,
                is_active: Some(false),
                path: Some(path.display().to_string()),
                value: None,
            }
        });
        shadowed.chain(broken).collect()
    }
}

/// The parts of the next request, to the byte.
fn request_items(
    snapshot: &Snapshot,
    tools: &[ToolSchema],
    conversation: &Conversation,
    has_draft: bool,
) -> Vec<ListItem> {
    let (mut system, mut message) = (conversation.system.clone(), None);
    for record in
        prompt::records_for(snapshot, conversation).into_iter().filter(|_| has_draft || conversation.system.is_empty())
    {
        match record {
            Record::System { text, .. } => system = text,
            Record::User { context, text, expansion, .. } if has_draft => {
                message = Some(context + expansion.as_ref().unwrap_or(&text))
            }
            _ => {}
        }
    }
    let history: Vec<_> = conversation.messages().iter().map(spell).collect();
    let tools: Vec<_> = tools.iter().map(|schema| serde_json::json!(schema).to_string()).collect();
    let item = |name: String, text: &str| ListItem {
        name,
        detail: tokens(text),
        preview: fenced("text", text),
        ..ListItem::default()
    };
    let mut items =
        vec![item("System prompt".into(), &system), item(counted(tools.len(), "tool", "tools"), &tools.join("\n"))];
    items.extend(
        (!history.is_empty()).then(|| item(counted(history.len(), "message", "messages"), &history.join("\n\n"))),
    );
    items.extend(message.map(|text| item("Next message".into(), &text)));
    items
}

fn layer_item(layer: &Layer, snapshot: &Snapshot) -> ListItem {
    let reason = if layer.kind() == "profile" { snapshot.profile.reason.as_str() } else { "" };
    let name = format!("{} {}", layer.heading(), layer.name).trim_end().into();
    ListItem {
        name,
        value: None,
        detail: format!("{}  {reason}", tokens(&layer.body)),
        is_active: Some(true),
        preview: layer.body.clone(),
        path: None,
    }
}

/// About four bytes each, whatever the model.
fn tokens(text: &str) -> String {
    format!("~{} tokens", text.len().div_ceil(4))
}
