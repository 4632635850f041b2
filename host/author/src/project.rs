//! A project's manifest, and where its parts are.

use std::fs;
use std::io::ErrorKind;
use std::path::{self, Path, PathBuf};
use std::str::FromStr;

use serde_json::Value;

use crate::{Error, Kind, Language};

pub(crate) const MANIFEST: &str = "heddle-policy.json";
pub(crate) const GENERATED: &str = "generated";
/// The vendored SDK looks for the WIT here, as it does in Heddle's repository.
pub(crate) const WIT: &str = "wit/0.1";

pub(crate) struct Project {
    /// Absolute, since tools run with it as their working folder.
    pub dir: PathBuf,
    pub language: Language,
    pub kind: Kind,
}

impl Project {
    pub(crate) fn open(dir: &Path) -> Result<Self, Error> {
        let path = dir.join(MANIFEST);
        let json = fs::read(&path).map_err(|cause| match cause.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Error::NotAProject(dir.to_owned()),
            _ => Error::io("read", &path)(cause),
        })?;
        let (language, kind) =
            parse_manifest(&json).map_err(|problem| Error::BadProject { path, problem })?;
        let dir = path::absolute(Path::new(".").join(dir)).map_err(Error::io("find", dir))?;
        Ok(Self { dir, language, kind })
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

pub(crate) fn manifest(language: Language, kind: Kind) -> String {
    format!("{{ \"language\": \"{}\", \"kind\": \"{}\" }}\n", language.name(), kind.name())
}

fn parse_manifest(json: &[u8]) -> Result<(Language, Kind), String> {
    let manifest: Value = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    Ok((field(&manifest, "language")?, field(&manifest, "kind")?))
}

fn field<T: FromStr<Err = Error>>(manifest: &Value, key: &str) -> Result<T, String> {
    let name = manifest[key].as_str().ok_or_else(|| format!("`{key}` must be set to a string"))?;
    name.parse().map_err(|error: Error| error.to_string())
}
