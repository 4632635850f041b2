//! Writes new policy projects, and drives each language's toolchain to a component.
//!
//! A project is the author's files, a manifest that names its language, kind and interface, and
//! two folders that are Heddle's to rewrite: `wit` and `generated`.

mod bindings;
mod build;
mod component;
mod console;
mod coverage;
mod create;
mod description;
mod error;
mod files;
mod interface;
mod kind;
mod language;
mod project;
mod sources;
mod support;
mod tool;
mod toolchain;

pub use build::{build, build_printing};
pub use coverage::component_for_coverage;
pub use create::create;
pub use error::Error;
pub use kind::Kind;
pub use language::Language;
pub use sources::sources;
