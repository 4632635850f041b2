//! Writes new policy projects, and drives each language's toolchain to a component.
//!
//! A project is the author's files, a manifest that names its language, kind and interface, and
//! two folders that are Heddle's to rewrite: `wit` and `generated`. A project in any other language
//! names its own build command in the manifest.

mod bindings;
mod build;
mod component;
mod console;
mod coverage;
mod create;
mod description;
mod error;
mod files;
mod freshness;
mod interface;
mod json;
mod kind;
mod language;
mod project;
mod recipe;
mod sources;
mod support;
mod tool;
mod toolchain;
mod wit;

pub use build::{Draft, build, build_printing};
pub use coverage::component_for_coverage;
pub use create::create;
pub use error::Error;
pub use freshness::is_stale;
pub use kind::Kind;
pub use language::Language;
pub use project::{COMPONENT, MANIFEST};
pub use recipe::build_command;
pub use sources::sources;
pub use wit::{interfaces, write_wit};
