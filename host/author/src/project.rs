//! A project's manifest, and where its parts are.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use serde_json::{Value, json};

use crate::interface::Interface;
use crate::recipe::Recipe;
use crate::{Error, Kind, Language, json};

/// The file that makes a folder a project.
pub const MANIFEST: &str = "heddle-policy.json";
/// What a build makes in a project's folder.
pub const COMPONENT: &str = "policy.wasm";
pub(crate) const GENERATED: &str = "generated";
pub(crate) const SCHEMA: &str = "config.schema.json";

const KEYS: [&str; 6] = ["name", "version", "language", "kind", "interface", "build"];

pub(crate) struct Project {
    /// Absolute, since tools run with it as their working folder.
    pub dir: PathBuf,
    pub builder: Builder,
    pub kind: Kind,
    pub interface: Interface,
    manifest: Value,
}

/// What turns a project's sources into wasm.
pub(crate) enum Builder {
    Toolchain(Language),
    /// The project's own command.
    Recipe(Recipe),
}

impl Project {
    pub(crate) fn open(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(MANIFEST);
        let json = fs::read(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotAProject(dir.to_owned()),
            _ => Error::io("read", &path)(cause),
        })?;
        let dir = path::absolute(Path::new(".").join(dir)).map_err(Error::io("find", dir))?;
        Self::parse(dir, &json).map_err(|problem| Error::BadProject { path, problem })
    }

    fn parse(dir: PathBuf, json: &[u8]) -> Result<Self, String> {
        let manifest = json::parse(json)?;
        let builder = builder(&manifest)?;
        let kind = field(&manifest, "kind")?;
        let interface = match (manifest.get("interface"), &builder) {
            // The templates of 0.1 wrote no such key.
            (None, Builder::Toolchain(_)) => Interface::V0_1,
            (Some(Value::String(_)), _) => field(&manifest, "interface")?,
            _ => return Err("`interface` must be set to a string, such as \"0.2\"".to_owned()),
        };
        Ok(Self { dir, builder, kind, interface, manifest })
    }

    /// The language whose library Heddle writes into `generated`.
    pub(crate) fn library(&self) -> Option<Language> {
        match self.manifest["language"].as_str()? {
            "c++" => Some(Language::C),
            name => name.parse().ok(),
        }
    }

    /// What is wrong with the keys of a manifest that is accepted all the same.
    pub(crate) fn warning(&self) -> Option<String> {
        json::check_keys(&self.manifest, &KEYS).err()
    }

    /// The manifest's `name` or `version`.
    pub(crate) fn label(&self, key: &str) -> Result<&str, Error> {
        let is_one_line = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
        let label = self.manifest[key].as_str().filter(is_one_line);
        label.ok_or_else(|| self.bad_manifest(format!("`{key}` must be set to one line of text")))
    }

    pub(crate) fn bad_manifest(&self, problem: String) -> Error {
        Error::BadProject { path: self.dir.join(MANIFEST), problem }
    }

    /// The path of a file without which the toolchain would fail obscurely.
    pub(crate) fn require(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.dir.join(name);
        if path.is_file() {
            return Ok(path);
        }
        let language = self.library().map_or("policy", Language::name);
        Err(Error::BadProject { path, problem: format!("a {language} project needs this file") })
    }
}

fn builder(manifest: &Value) -> Result<Builder, String> {
    if let Some(build) = manifest.get("build") {
        json::check_keys(manifest, &KEYS)?;
        if manifest.get("language").is_some_and(|language| !language.is_string()) {
            return Err("`language` must be a string".to_owned());
        }
        return Recipe::parse(build).map(Builder::Recipe);
    }
    match field(manifest, "language") {
        // A released Heddle took any other key beside these, so one is only worth a warning here.
        Ok(language) => Ok(Builder::Toolchain(language)),
        Err(problem) => {
            json::check_keys(manifest, &KEYS)?;
            Err(format!("{problem}; for any other language, name a command under `build`"))
        }
    }
}

pub(crate) fn manifest(language: Language, kind: Kind, name: &str) -> String {
    let manifest = json!({
        "name": name,
        "version": "0.1.0",
        "language": language.name(),
        "kind": kind.name(),
        "interface": Interface::V0_2.name(),
    });
    format!("{manifest:#}\n")
}

fn field<T: FromStr<Err: Display>>(manifest: &Value, key: &str) -> Result<T, String> {
    let name = manifest[key].as_str().ok_or_else(|| format!("`{key}` must be set to a string"))?;
    name.parse().map_err(|error: T::Err| error.to_string())
}
