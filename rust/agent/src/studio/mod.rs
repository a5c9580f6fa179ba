//! Artifacts as the user meets them: the panel's requests, and all that the preview server asks of the agent.

pub mod interface;

use std::sync::{Arc, Mutex, MutexGuard};

use async_trait::async_trait;
use bstr::ByteSlice;
use hypex_artifact::{Artifact, Fault, Kind, Owner, Preview, Renderer, Store};
use hypex_workspace::file::{self, StagedFile};
use hypex_workspace::{Workspace, text};
use interface::{ArtifactAction, ArtifactNews, Occasion, ShareQuestion};
use tokio::sync::OnceCell;

use crate::account::Account;
use crate::controls::Outlet;
use crate::settings::ArtifactSettings;
use crate::{Event, ListItem, Listing, UserFolders};

const MAX_FAULT_BYTES: usize = 8000;
const MAX_PREVIEW_BYTES: usize = 8000;

pub struct Studio {
    outlet: Outlet,
    account: Arc<Account>,
    renderer: Renderer,
    setup: Mutex<(Workspace, ArtifactSettings)>,
    preview: OnceCell<Arc<Preview>>,
}

impl Studio {
    pub fn new(workspace: Workspace, folders: &UserFolders, account: Arc<Account>, outlet: Outlet) -> Self {
        let (renderer, setup) =
            (Renderer::new(folders.data.join("libraries")), Mutex::new((workspace, Default::default())));
        Self { outlet, account, renderer, setup, preview: OnceCell::new() }
    }

    pub fn configure(&self, workspace: Workspace, settings: ArtifactSettings) {
        *self.setup() = (workspace, settings);
    }

    /// What takes long goes on in the background.
    pub async fn handle(self: &Arc<Self>, action: ArtifactAction) {
        let (studio, takes_long) =
            (self.clone(), matches!(action, ArtifactAction::Share { .. } | ArtifactAction::WriteSelfContained { .. }));
        let acting = async move { studio.act(action).await.unwrap_or_else(|problem| studio.outlet.problem(problem)) };
        if takes_long { drop(tokio::spawn(acting)) } else { acting.await }
    }

    /// Starts the server if need be.
    pub async fn announce(self: &Arc<Self>, artifact: Artifact, occasion: Occasion) {
        let port = self.setup().1.port;
        match self.preview.get_or_try_init(|| Preview::start(self.clone(), port)).await {
            Ok(preview) => preview.announce_change(),
            Err(error) => self.outlet.problem(format!("The preview cannot listen: {error}. Change artifacts.port.")),
        }
        self.send(artifact, occasion);
    }

    async fn act(self: &Arc<Self>, action: ArtifactAction) -> Result<(), String> {
        let store = self.store();
        match action {
            ArtifactAction::List => self.outlet.send(listing_of(store.list())),
            ArtifactAction::Open { id } => self.announce(store.get(&id)?, Occasion::Opened).await,
            ArtifactAction::Refresh { id } => match store.find(&id)? {
                Some(artifact) => self.announce(artifact, Occasion::Refreshed).await,
                None => self.outlet.send(Event::ArtifactGone { id }),
            },
            ArtifactAction::Save { id, kind, text } => {
                let saved = store.save(&id, Kind::named(&kind).ok_or("That is no kind of artifact.")?, &text);
                self.announce(
                    saved.inspect_err(|_| self.outlet.send(Event::ArtifactUnsaved { id }))?,
                    Occasion::Changed,
                )
                .await;
            }
            ArtifactAction::RollBack { id, version } => {
                self.announce(store.roll_back(&id, version)?, Occasion::Changed).await
            }
            ArtifactAction::Compare { id, version } => self.outlet.send(comparison(&store.get(&id)?, version)?),
            ArtifactAction::Share { id, version, hub: None } => {
                let question = ShareQuestion { title: store.get(&id)?.title, id, version, hub: self.hub() };
                self.outlet.send(Event::ShareQuestion(question));
            }
            ArtifactAction::Share { id, version, hub: Some(hub) } => {
                let url = self.share(&store.get(&id)?, version, &hub).await?;
                self.outlet.send(Event::Shared { url });
            }
            ArtifactAction::WriteSelfContained { id, version, folder } => {
                let artifact = store.get(&id)?;
                let html = hypex_sandbox::self_contained(
                    &artifact.title,
                    &self.document(&artifact, version).await?,
                    &self.allowed_origins(),
                );
                let path = file::free_name(&folder.to_path_lossy(), &id, "html");
                let written = StagedFile::new(&path, html.as_bytes()).and_then(StagedFile::commit_as_new);
                written.map_err(|error| format!("Cannot write {}: {error}.", path.display()))?;
                self.outlet.send(Event::Info(format!("Wrote {}.", path.display())));
            }
        }
        Ok(())
    }

    async fn document(&self, artifact: &Artifact, number: u32) -> Result<String, String> {
        let version = artifact.version(number)?;
        self.renderer.render(version.kind, &version.source()?).await.map_err(Fault::into_message)
    }

    fn send(&self, artifact: Artifact, occasion: Occasion) {
        let url = self.preview.get().map(|preview| preview.url(&artifact.id));
        match artifact.latest().source() {
            Ok(source) => self.outlet.send(Event::Artifact(ArtifactNews { artifact, source, url, occasion })),
            Err(problem) => self.outlet.problem(problem),
        }
    }

    fn setup(&self) -> MutexGuard<'_, (Workspace, ArtifactSettings)> {
        self.setup.lock().expect("nothing panics while holding the setup")
    }
}

#[async_trait]
impl Owner for Studio {
    fn store(&self) -> Store {
        Store(self.setup().0.clone())
    }

    fn renderer(&self) -> &Renderer {
        &self.renderer
    }

    fn allowed_origins(&self) -> Vec<String> {
        self.setup().1.allowed_origins.iter().map(|origin| origin.0.clone()).collect()
    }

    fn hub(&self) -> Option<String> {
        self.account.hub()
    }

    async fn share(&self, artifact: &Artifact, version: u32, hub: &str) -> Result<String, String> {
        self.account.share(hub, &artifact.title, &self.document(artifact, version).await?).await
    }

    fn rolled_back(&self, artifact: Artifact) {
        self.send(artifact, Occasion::Changed);
    }

    /// In a fence, the artifact's own words are neither a mention nor the user's.
    fn ask_to_fix(&self, artifact: &Artifact, version: u32, faults: &str) {
        let file = artifact.version(version).map(|version| self.store().0.show(&version.path)).unwrap_or_default();
        let faults = text::fenced("text", &text::shorten(faults, MAX_FAULT_BYTES));
        self.outlet.send(Event::Compose(format!(
            "Fix the artifact {} (`{file}`). Its preview reports:\n\n{faults}",
            artifact.id
        )));
    }
}

fn listing_of(artifacts: Vec<Artifact>) -> Event {
    let item = |artifact: Artifact| {
        let latest = artifact.latest();
        ListItem {
            detail: format!("{} · {} · v{}", artifact.id, latest.kind.name(), latest.number),
            preview: latest.source().map_or_else(
                |problem| problem,
                |source| text::fenced(latest.kind.name(), &text::shorten(&source, MAX_PREVIEW_BYTES)),
            ),
            name: artifact.title,
            value: Some(artifact.id),
            ..ListItem::default()
        }
    };
    match artifacts.is_empty() {
        true => Event::Info("There are no artifacts yet. /artifact makes one.".into()),
        false => Event::Listing(Listing {
            kind: "artifacts",
            title: "Artifacts".into(),
            items: artifacts.into_iter().map(item).collect(),
        }),
    }
}

fn comparison(artifact: &Artifact, number: u32) -> Result<Event, String> {
    let (after, mut older) = (artifact.latest(), artifact.versions.iter().rev().skip(1));
    let before = older.find(|version| version.number <= number).ok_or("There is only one version.")?;
    Ok(Event::Comparison {
        name: format!("{}.{}", artifact.id, after.kind.extension()),
        sides: [before, after].map(|version| format!("v{}", version.number)),
        before: before.source()?.into(),
        after: after.source()?.into(),
    })
}
