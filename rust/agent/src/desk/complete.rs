//! Suggestions for the `/` and `@` popups.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hypex_workspace::index::{Candidate, Index};

use super::Desk;
use super::interface::Suggestion;
use crate::Event;
use crate::files::blocking;
use crate::prompt::mention::{KEYWORDS, spell};
use crate::prompt::shareable;
use crate::prompt::slash::COMMANDS;

const MAX_SUGGESTIONS: usize = 30;
/// Language servers are asked once typing pauses, and a growing index is searched again this often.
const PAUSE: Duration = Duration::from_millis(150);

#[derive(Default)]
pub struct Completion {
    latest_request: AtomicU64,
    is_listing: AtomicBool,
    is_parsing: AtomicBool,
}

impl Desk {
    pub(super) fn complete(self, token: String, is_new: bool) {
        let request = self.services.completion.latest_request.fetch_add(1, Ordering::Relaxed) + 1;
        if let Some(typed) = token.strip_prefix('/') {
            let suggestions = rank_commands(&typed.to_lowercase(), self.commands());
            self.send(Event::Suggestions { token, suggestions });
        } else if token.starts_with('@') {
            if is_new {
                refresh(&self.services.index, &self.services.completion);
            }
            tokio::spawn(self.suggest_mentions(token, request));
        }
    }

    /// Answers at once from what is known, and again whenever the index or a language server knows more.
    async fn suggest_mentions(self, token: String, request: u64) {
        let (completion, typed) = (&self.services.completion, token[1..].trim_start_matches('"'));
        let is_latest = || completion.latest_request.load(Ordering::Relaxed) == request;
        let asking_servers = async {
            tokio::time::sleep(PAUSE).await;
            if is_latest() && typed.len() > 1 && !typed.contains('/') {
                self.services.editor.symbols(typed).await
            } else {
                Vec::new()
            }
        };
        let mut asking_servers = std::pin::pin!(asking_servers.fuse());
        let (mut from_servers, mut shown) = (None, None);
        while is_latest() {
            let is_growing =
                [&completion.is_listing, &completion.is_parsing].iter().any(|flag| flag.load(Ordering::Relaxed));
            let (index, query, others) =
                (self.services.index.clone(), typed.to_owned(), from_servers.clone().unwrap_or_default());
            let mut suggestions =
                mentions_for(typed, &blocking(move || index.complete(&query, others, MAX_SUGGESTIONS)).await);
            let resources = self.services.mcp.resources(typed, if typed.is_empty() { 0 } else { MAX_SUGGESTIONS });
            suggestions.extend(resources.into_iter().map(|(mention, detail)| Suggestion {
                insert: spell(&mention),
                detail,
                is_whole: true,
            }));
            if is_latest() && shown.replace(suggestions.clone()).as_ref() != Some(&suggestions) {
                self.send(Event::Suggestions { token: token.clone(), suggestions });
            }
            tokio::select! {
                symbols = &mut asking_servers, if from_servers.is_none() => {
                    let candidate = |found: crate::Symbol| {
                        let path = shareable(&self.setup.workspace, found.path.as_ref()).ok()?.shown;
                        Some(Candidate { path, symbol: Some((found.name, found.first_line)) })
                    };
                    from_servers = Some(symbols.into_iter().filter_map(candidate).collect());
                }
                () = tokio::time::sleep(PAUSE), if is_growing => {}
                else => break,
            }
        }
    }
}

fn refresh(index: &Arc<Index>, completion: &Arc<Completion>) {
    if completion.is_listing.swap(true, Ordering::Relaxed) {
        return;
    }
    let (index, completion, asked) = (index.clone(), completion.clone(), Instant::now());
    std::thread::spawn(move || {
        let listing = index.files_since(asked);
        let is_first = !completion.is_parsing.swap(true, Ordering::Relaxed);
        completion.is_listing.store(false, Ordering::Relaxed);
        if is_first {
            // A large tree takes minutes, and must give way to the editor.
            crate::platform::lower_thread_priority();
            index.update_symbols(&listing);
            completion.is_parsing.store(false, Ordering::Relaxed);
        }
    });
}

fn mentions_for(typed: &str, candidates: &[Candidate]) -> Vec<Suggestion> {
    let keywords = KEYWORDS.iter().filter(|(keyword, _)| keyword.starts_with(&typed.to_lowercase()));
    let keywords = keywords.map(|(keyword, about)| Suggestion {
        insert: format!("@{keyword}"),
        detail: (*about).into(),
        is_whole: true,
    });
    let suggestion = |Candidate { path, symbol }: &Candidate| {
        let Some((name, line)) = symbol else {
            return Suggestion { insert: spell(path), detail: String::new(), is_whole: true };
        };
        let has_name = |other: &&Candidate| {
            other.symbol.as_ref().map_or(other.path.trim_end_matches('/').rsplit('/').next(), |(name, _)| Some(name))
                == Some(name)
        };
        // The bare name would be ambiguous, or mean something else.
        let is_shared = candidates.iter().filter(has_name).count() > 1
            || KEYWORDS.iter().any(|(keyword, _)| keyword.eq_ignore_ascii_case(name));
        let insert = if is_shared { format!("{}:{name}", spell(path)) } else { format!("@{name}") };
        Suggestion {
            insert,
            detail: if is_shared { format!("line {line}") } else { format!("{path}:{line}") },
            is_whole: true,
        }
    };
    keywords.chain(candidates.iter().map(suggestion)).collect()
}

impl Desk {
    /// Name, argument and description. Of two with one name, the one that would run.
    pub(super) fn commands(&self) -> Vec<(String, String, String)> {
        let catalog = self.setup.library.catalog();
        let built_in = COMMANDS
            .iter()
            .map(|command| (command.name.to_owned(), command.argument.into(), command.description.to_owned()));
        let saved = catalog
            .prompts
            .iter()
            .map(|prompt| (prompt.name.clone(), "[arguments]".into(), prompt.description.clone()));
        let skills = catalog
            .skills
            .iter()
            .map(|skill| (skill.name.clone(), "[task]".into(), format!("Skill: {}", skill.description)));
        let mut names = std::collections::HashSet::new();
        let commands = built_in
            .chain(saved)
            .chain(skills)
            .chain(self.services.mcp.commands())
            .chain(self.session.agent.offers().commands);
        let commands = commands.filter(|(name, ..)| names.insert(name.clone()));
        commands.map(|(name, argument, about)| (name, argument, hypex_workspace::text::shorten(&about, 100))).collect()
    }
}

/// By prefix, then substring, then subsequence.
fn rank_commands(typed: &str, commands: Vec<(String, String, String)>) -> Vec<Suggestion> {
    let rank = |name: &str| {
        let mut letters = name.chars();
        let is_subsequence = typed.chars().all(|wanted| letters.any(|letter| letter == wanted));
        [name == typed, name.starts_with(typed), name.contains(typed), is_subsequence].iter().position(|&fits| fits)
    };
    let mut ranked: Vec<_> = commands.into_iter().filter_map(|command| Some((rank(&command.0)?, command))).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    let suggestion = |(_, (name, argument, about)): (_, (String, String, String))| Suggestion {
        insert: format!("/{name}"),
        detail: format!("{argument} {about}").trim_start().into(),
        is_whole: !argument.starts_with('<'),
    };
    ranked.into_iter().map(suggestion).collect()
}
