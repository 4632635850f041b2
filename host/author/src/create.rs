use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::files::Files;
use crate::project::{self, Project};
use crate::{Error, Kind, Language, support};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// So many characters fit the host's limit of 128 bytes.
const MAX_NAME: usize = 32;

/// Writes a new project into `dir`, which must be absent or empty. It needs no toolchain.
///
/// Returns the files that are the author's to edit, each starting with `dir`.
pub fn create(dir: &Path, language: Language, kind: Kind) -> Result<Vec<PathBuf>, Error> {
    fs::create_dir_all(dir).map_err(Error::io("create the folder", dir))?;
    if fs::read_dir(dir).map_err(Error::io("read", dir))?.next().is_some() {
        return Err(Error::NotEmpty(dir.to_owned()));
    }
    let written = template(language, kind, &name_for(dir)).write(dir)?;
    support::files(&Project::open(dir)?)?.write(dir)?;
    Ok(written)
}

/// Policies of one name inherit each other's state, so each project starts with its folder's.
fn name_for(dir: &Path) -> String {
    let dir = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let folder = dir.file_name().unwrap_or_default().to_string_lossy();
    let name = String::from_iter(folder.chars().filter(|it| !it.is_control()).take(MAX_NAME));
    if name.trim().is_empty() { "policy".to_owned() } else { name }
}

fn template(language: Language, kind: Kind, name: &str) -> Files {
    let mut files = Files::default();
    files.add(project::MANIFEST, project::manifest(language, kind, name));
    for language in ["any", language.name()] {
        for kind in ["any", kind.name()] {
            if let Some(folder) = TEMPLATES.get_dir(Path::new(language).join(kind)) {
                files.add_folder(folder, Path::new(""));
            }
        }
    }
    files
}
