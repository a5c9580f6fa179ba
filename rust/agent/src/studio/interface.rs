//! What a front end says and hears about artifacts.

use bstr::BString;
use hypex_artifact::Artifact;
use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case")]
pub enum ArtifactAction {
    List,
    Open {
        id: String,
    },
    /// Its files may have changed.
    Refresh {
        id: String,
    },
    Save {
        id: String,
        kind: String,
        text: BString,
    },
    RollBack {
        id: String,
        version: u32,
    },
    /// With the latest, or the latest with the one before it.
    Compare {
        id: String,
        version: u32,
    },
    /// Without the hub that the user agreed to, it only asks.
    Share {
        id: String,
        version: u32,
        hub: Option<String>,
    },
    WriteSelfContained {
        id: String,
        version: u32,
        folder: BString,
    },
}

#[derive(Debug, Serialize)]
pub struct ArtifactNews {
    pub artifact: Artifact,
    /// Of its latest version.
    pub source: String,
    pub url: Option<String>,
    pub occasion: Occasion,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// By the agent, in the session that is shown.
    Made,
    /// A new version that the user made, or a session in the background.
    Changed,
    Opened,
    Refreshed,
}

#[derive(Debug, Serialize)]
pub struct ShareQuestion {
    pub id: String,
    pub title: String,
    pub version: u32,
    /// `None` while signed out.
    pub hub: Option<String>,
}
