use std::fs;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use crate::files::Files;
use crate::{Error, Kind, Language, project, support};

static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

/// Writes a new project into `dir`, which must be absent or empty. It needs no toolchain.
///
/// Returns the files that are the author's to edit, each starting with `dir`.
pub fn create(dir: &Path, language: Language, kind: Kind) -> Result<Vec<PathBuf>, Error> {
    fs::create_dir_all(dir).map_err(Error::io("create the folder", dir))?;
    if fs::read_dir(dir).map_err(Error::io("read", dir))?.next().is_some() {
        return Err(Error::NotEmpty(dir.to_owned()));
    }
    let support = support::files(language, kind)?;
    let written = template(language, kind).write(dir)?;
    support.write(dir)?;
    Ok(written)
}

fn template(language: Language, kind: Kind) -> Files {
    let mut files = Files::default();
    files.add(project::MANIFEST, project::manifest(language, kind));
    for language in ["any", language.name()] {
        for kind in ["any", kind.name()] {
            if let Some(folder) = TEMPLATES.get_dir(Path::new(language).join(kind)) {
                files.add_folder(folder, Path::new(""));
            }
        }
    }
    files
}
