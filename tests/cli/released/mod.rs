//! What each release has promised still holds. `docs/compatibility.md` has the rules.

mod commands;
mod components;
mod files;
mod recordings;
mod wit;
