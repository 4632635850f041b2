use std::path::Path;
use std::str::FromStr;

use crate::Error;
use crate::project::Project;

/// A language for which there are templates and a toolchain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Built by cargo, with the SDK.
    Rust,
    /// Built by componentize-py.
    Python,
    /// Built by jco, and run on QuickJS.
    TypeScript,
    /// Built by the standard Go compiler.
    Go,
    /// Built by wasi-sdk's clang or by zig.
    C,
}

impl Language {
    /// Every language.
    pub const ALL: [Self; 5] = [Self::Rust, Self::Python, Self::TypeScript, Self::Go, Self::C];

    /// Its name on the command line and in a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::Python => "python",
            Self::TypeScript => "typescript",
            Self::Go => "go",
            Self::C => "c",
        }
    }

    /// The language of the project in `dir`, if that has a valid manifest and one of these languages.
    pub fn of(dir: &Path) -> Option<Self> {
        Project::open(dir).ok()?.library()
    }
}

impl FromStr for Language {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let language = Self::ALL.into_iter().find(|language| language.name() == name);
        language.ok_or_else(|| Error::UnknownLanguage(name.to_owned()))
    }
}
