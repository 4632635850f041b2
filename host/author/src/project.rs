//! A project's manifest, and where its parts are.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use serde_json::{Value, json};

use crate::interface::Interface;
use crate::{Error, Kind, Language};

pub(crate) const MANIFEST: &str = "heddle-policy.json";
pub(crate) const GENERATED: &str = "generated";
pub(crate) const SCHEMA: &str = "config.schema.json";

pub(crate) struct Project {
    /// Absolute, since tools run with it as their working folder.
    pub dir: PathBuf,
    pub language: Language,
    pub kind: Kind,
    pub interface: Interface,
    manifest: Value,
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
        let manifest: Value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
        let (language, kind) = (field(&manifest, "language")?, field(&manifest, "kind")?);
        let interface = match manifest.get("interface") {
            Some(_) => field(&manifest, "interface")?,
            None => Interface::V0_1,
        };
        Ok(Self { dir, language, kind, interface, manifest })
    }

    /// The manifest's `name` or `version`.
    pub(crate) fn label(&self, key: &str) -> Result<&str, Error> {
        let is_one_line = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
        self.manifest[key].as_str().filter(is_one_line).ok_or_else(|| Error::BadProject {
            path: self.dir.join(MANIFEST),
            problem: format!("`{key}` must be set to one line of text"),
        })
    }

    /// The path of a file without which the toolchain would fail obscurely.
    pub(crate) fn require(&self, name: &str) -> Result<PathBuf, Error> {
        let path = self.dir.join(name);
        if path.is_file() {
            return Ok(path);
        }
        let problem = format!("a {} project needs this file", self.language.name());
        Err(Error::BadProject { path, problem })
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
