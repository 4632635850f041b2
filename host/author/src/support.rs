//! The files of a project that Heddle owns, as far as they can be made without a toolchain.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::files::Files;
use crate::interface::{Interface, WIT_FILE};
use crate::project::{Builder, GENERATED, Project};
use crate::{Error, Kind, Language, bindings, description};

/// The Rust sources in it are links to the SDK and `units`.
static SUPPORT: Dir = include_dir!("$CARGO_MANIFEST_DIR/support");

pub(crate) fn files(project: &Project) -> Result<Files, Error> {
    let mut files = Files::default();
    for version in Interface::ALL {
        // The Rust SDK has bindings for every version.
        if version == project.interface || project.library() == Some(Language::Rust) {
            files.add(Path::new(version.folder()).join(WIT_FILE), version.wit());
        }
    }
    if let Some(language) = project.library() {
        add_library(project, language, &mut files)?;
    }
    if matches!(project.builder, Builder::Recipe(_)) && project.interface != Interface::V0_1 {
        description::add_json(project, &mut files)?;
    }
    Ok(files)
}

fn add_library(project: &Project, language: Language, files: &mut Files) -> Result<(), Error> {
    let Project { kind, interface, .. } = *project;
    let for_kind = format!("{}-{}", interface.name(), kind.name());
    for folder in ["any", interface.name(), &for_kind] {
        if let Some(folder) = SUPPORT.get_dir(Path::new(language.name()).join(folder)) {
            files.add_folder(folder, Path::new(GENERATED));
        }
    }
    if interface != Interface::V0_1 {
        description::add_constants(project, language, files)?;
    }
    match language {
        Language::C => bindings::add_c(project, files)?,
        Language::Go => bindings::add_go(project, files)?,
        Language::TypeScript if interface == Interface::V0_1 => {
            files.add(Path::new(GENERATED).join("main.ts"), typescript_entry_point(kind))
        }
        Language::Rust | Language::Python | Language::TypeScript => {}
    }
    Ok(())
}

fn typescript_entry_point(kind: Kind) -> String {
    let name = kind.name();
    format!(
        "import {{ {name} as policy }} from \"../policy.ts\";\n\
         import {{ traced }} from \"./traced.ts\";\n\n\
         export const {name} = traced(policy);\n"
    )
}
