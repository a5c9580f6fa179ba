//! `artifact_create`, `artifact_update` and `artifact_list`.

use std::sync::Arc;

use futures_util::FutureExt;
use hypex_artifact::{Artifact, Kind, MAX_SOURCE_BYTES, Owner, id_for};
use hypex_workspace::diff::Patch;
use hypex_workspace::text;
use serde::Deserialize;
use serde_json::Value;

use super::{Context, Offer, Prepared, Risk, Tool, ToolError, optional, parse, required};
use crate::session::record::Seen;
use crate::{NewVersion, Occasion, Proposal, ToolResult, ToolStatus};

const MAX_LISTED: usize = 100;

pub const CREATE: Tool = Tool {
    name: "artifact_create",
    description: "Shows a self-contained page, picture, React component or diagram in a preview with no network.",
    parameters: &[
        optional("title", "string", ""),
        required("kind", "string", "html, svg, jsx, tsx or mermaid"),
        optional("id", "string", "An existing one gets a new version"),
        required("content", "string", ""),
    ],
    risk: Risk::Changes,
    offer: Offer::Always,
    prepare: |arguments, context| prepare_create(arguments, context).boxed(),
};

pub const UPDATE: Tool = Tool {
    name: "artifact_update",
    description: "Gives an artifact a new version.",
    parameters: &[required("id", "string", ""), required("content", "string", "The whole new source")],
    risk: Risk::Changes,
    offer: Offer::WithRoom,
    prepare: |arguments, context| prepare_update(arguments, context).boxed(),
};

pub const LIST: Tool = Tool {
    name: "artifact_list",
    description: "Lists the artifacts, each with the file of its latest version.",
    parameters: &[],
    risk: Risk::Reads,
    offer: Offer::WithRoom,
    prepare: |_, context| {
        async move { Ok(Prepared::new(Proposal::looking("List the artifacts", ""), list(context))) }.boxed()
    },
};

#[derive(Deserialize)]
struct CreateArguments {
    kind: String,
    title: Option<String>,
    id: Option<String>,
    content: String,
}

#[derive(Deserialize)]
struct UpdateArguments {
    id: String,
    content: String,
}

async fn prepare_create(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let CreateArguments { kind, title, id, content } = parse(arguments)?;
    let kind = Kind::named(&kind).ok_or_else(|| ToolError("The kind is html, svg, jsx, tsx or mermaid.".into()))?;
    let store = context.services.studio.store();
    let named_by_title = || store.free_id(&title.as_deref().and_then(id_for).unwrap_or_else(|| "artifact".into()));
    let id = id.as_deref().and_then(id_for).unwrap_or_else(named_by_title);
    let existing = store.find(&id)?;
    let title = title.or_else(|| existing.is_none().then(|| id.clone()));
    prepare_version(id, existing, kind, title, &content, context)
}

async fn prepare_update(arguments: Value, context: Context<'_>) -> Result<Prepared<'_>, ToolError> {
    let UpdateArguments { id, content } = parse(arguments)?;
    let existing = context.services.studio.store().get(&id_for(&id).unwrap_or_default());
    let existing = existing.map_err(|problem| ToolError(format!("{problem} artifact_list names them.")))?;
    let (id, kind) = (existing.id.clone(), existing.latest().kind);
    prepare_version(id, Some(existing), kind, None, &content, context)
}

fn prepare_version<'a>(
    id: String,
    existing: Option<Artifact>,
    kind: Kind,
    title: Option<String>,
    content: &str,
    context: Context<'a>,
) -> Result<Prepared<'a>, ToolError> {
    if content.trim().is_empty() || content.len() > MAX_SOURCE_BYTES {
        return Err(ToolError("The content has to be the whole source, of up to 2 MB.".into()));
    }
    let (studio, source) = (&context.services.studio, kind.clean(content));
    let before = existing.as_ref().map(|artifact| known_source(artifact, context)).transpose()?.unwrap_or_default();
    let number = existing.as_ref().map_or(1, Artifact::next_number);
    let paths = studio.store().paths(&id, number, kind)?;
    let version = Arc::new(NewVersion {
        title: title.clone().or(existing.map(|artifact| artifact.title)).unwrap_or_default(),
        file: context.setup.workspace.show(&paths[0]),
        patch: Patch::between(before.as_bytes(), source.as_bytes()),
        paths,
        kind,
        number,
        before,
        source,
    });
    let proposal = Proposal::Artifact(version.clone());
    Ok(Prepared::new(proposal, async move {
        let NewVersion { file, source, .. } = &*version;
        studio.store().write(&id, number, kind, source.as_bytes(), title.as_deref())?;
        let occasion = if context.session.controls.events.is_shown() { Occasion::Made } else { Occasion::Changed };
        studio.announce(studio.store().get(&id)?, occasion).await;

        let saved = format!("Saved version {number} of the artifact {id} as {file}.");
        let (status, summary, content) = match studio.renderer().check(kind, source).await {
            None => (ToolStatus::Done, format!("{id} v{number}"), format!("{saved} The user sees it.")),
            Some(fault) => (
                ToolStatus::Failed,
                format!("{id} v{number} does not compile"),
                format!("{saved} It does not compile:\n{fault}"),
            ),
        };
        let seen = Some(Seen { path: file.clone(), fingerprint: text::fingerprint(source.as_bytes()) });
        Ok(ToolResult { seen, ..ToolResult::new(status, summary, content) })
    }))
}

/// A model that knows only an older version would drop the user's edits.
fn known_source(artifact: &Artifact, context: Context<'_>) -> Result<String, ToolError> {
    let (source, workspace) = (artifact.latest().source()?, &context.setup.workspace);
    let latest = workspace.show(&artifact.latest().path);
    let is_known = context.session.read(|state| {
        let seen = &state.conversation.seen;
        seen.get(&latest) == Some(&text::fingerprint(source.as_bytes()))
            || !artifact.versions.iter().any(|version| seen.contains_key(&workspace.show(&version.path)))
    });
    is_known.then_some(source).ok_or_else(|| {
        ToolError(format!("The user has changed {} since you saw it. Read {latest} first.", artifact.id))
    })
}

async fn list(context: Context<'_>) -> Result<ToolResult, ToolError> {
    let artifacts = context.services.studio.store().list();
    let line = |artifact: &Artifact| {
        format!("{}: {:?}, {}", artifact.id, artifact.title, context.setup.workspace.show(&artifact.latest().path))
    };
    let mut lines: Vec<_> = artifacts.iter().take(MAX_LISTED).map(line).collect();
    lines.extend(match artifacts.len() {
        0 => Some("There are none.".into()),
        count => (count > MAX_LISTED).then(|| format!("[cut: {} older ones]", count - MAX_LISTED)),
    });
    Ok(ToolResult::new(ToolStatus::Done, text::counted(artifacts.len(), "artifact", "artifacts"), lines.join("\n")))
}
