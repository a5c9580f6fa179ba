//! The slash commands that need no model.

use super::Desk;
use crate::prompt::mention::KEYWORDS;
use crate::prompt::slash::COMMANDS;
use crate::{Event, Record, guidance, tools};

impl Desk {
    pub fn help(&self) {
        let status = self.session.controls.status();
        let model = status
            .provider
            .zip(status.model)
            .map_or("no model yet".into(), |(provider, model)| format!("{provider} · {model}"));
        let line = |name: &str, about: &str| format!("- `{}` {about}", name.trim_end());
        let commands =
            self.commands().into_iter().map(|(name, argument, about)| line(&format!("/{name} {argument}"), &about));
        let paths =
            [("@path", "a file or folder"), ("@path:10-40", "those lines"), ("@symbol", "its whole definition")]
                .map(|(name, about)| line(name, about));
        let keywords = KEYWORDS.iter().map(|(name, about)| line(&format!("@{name}"), about));
        let tools = tools::ALL
            .iter()
            .filter(|tool| tool.is_enabled(&self.setup.settings))
            .map(|tool| line(tool.name, tool.description));
        let tools = tools.chain(self.services.mcp.tools().into_iter().map(|tool| line(&tool.schema.name, "(MCP)")));
        let sections: [(_, Vec<_>); 3] = [
            ("Commands", commands.collect()),
            ("Mentions", paths.into_iter().chain(keywords).collect()),
            ("Tools", tools.collect()),
        ];
        let body = sections.map(|(title, lines)| format!("### {title}\n{}", lines.join("\n"))).join("\n\n");
        self.send(Event::Page(format!(
            "{body}\n\nMode **{:?}**, profile **{}**, model **{model}**. `g?` lists the keys.",
            status.run_mode, status.profile_name
        )));
    }

    /// Fails with a sentence for the user.
    pub fn save(&self, arguments: &str) -> Result<(), String> {
        let (name, given) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        let last = self.session.read(|state| {
            state.history.iter().rev().find_map(|record| match record {
                Record::User { text, expansion: None, .. } => Some(text.clone()),
                _ => None,
            })
        });
        let prompt =
            Some(given.trim().to_owned()).filter(|given| !given.is_empty()).or(last).filter(|_| !name.is_empty());
        let prompt = prompt.ok_or("Write /save <name> <prompt>, or /save <name> after the message to keep.")?;
        let name = guidance::slug(name);
        if COMMANDS.iter().any(|command| command.name == name) {
            return Err(format!("/{name} is one of Hypex's own commands. Choose another name."));
        }
        // Frontmatter of its own keeps a prompt that starts with `---` whole.
        self.create(
            ".hypex/prompts",
            &name,
            &format!("{}{prompt}\n", if prompt.starts_with("---") { "---\n---\n" } else { "" }),
        )?;
        self.send(Event::Page(format!("Saved as `/{name}` in .hypex/prompts/{name}.md. There, `$ARGUMENTS` or `$1` stands for what you type after it.")));
        Ok(())
    }
}
