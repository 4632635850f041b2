//! Writes new policy projects, and drives each language's toolchain to a component.
//!
//! A project is the author's files, a manifest that names its language and kind, and two folders
//! that are Heddle's to rewrite: `wit` and `generated`.

mod bindings;
mod build;
mod component;
mod create;
mod error;
mod files;
mod kind;
mod language;
mod project;
mod sources;
mod support;
mod tool;
mod toolchain;

pub use build::build;
pub use create::create;
pub use error::Error;
pub use kind::Kind;
pub use language::Language;
pub use sources::sources;
