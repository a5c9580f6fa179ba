//! Artifacts: their versions, what a browser makes of them, and the preview server.

mod document;
mod kind;
mod libraries;
mod server;
mod store;

pub use document::{Fault, Renderer};
pub use kind::Kind;
pub use server::{Owner, Preview};
pub use store::{Artifact, MAX_SOURCE_BYTES, Store, Version, id_for};
