//! The files of a project that Heddle owns, as far as they can be made without a toolchain.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::files::Files;
use crate::interface::Interface;
use crate::project::{GENERATED, Project};
use crate::{Error, Kind, Language, bindings, description};

/// The Rust sources in it are links to the SDK and `units`.
static SUPPORT: Dir = include_dir!("$CARGO_MANIFEST_DIR/support");

pub(crate) fn files(project: &Project) -> Result<Files, Error> {
    let Project { language, kind, interface, .. } = *project;
    let mut files = Files::default();
    for version in Interface::ALL {
        // The Rust SDK has bindings for every version.
        if version == interface || language == Language::Rust {
            files.add(Path::new(version.folder()).join("policy.wit"), version.wit());
        }
    }
    let for_kind = format!("{}-{}", interface.name(), kind.name());
    for folder in ["any", interface.name(), &for_kind] {
        if let Some(folder) = SUPPORT.get_dir(Path::new(language.name()).join(folder)) {
            files.add_folder(folder, Path::new(GENERATED));
        }
    }
    if interface != Interface::V0_1 {
        description::add(project, &mut files)?;
    }
    match language {
        Language::C => bindings::add_c(project, &mut files)?,
        Language::Go => bindings::add_go(project, &mut files)?,
        Language::TypeScript if interface == Interface::V0_1 => {
            files.add(Path::new(GENERATED).join("main.ts"), typescript_entry_point(kind))
        }
        Language::Rust | Language::Python | Language::TypeScript => {}
    }
    Ok(files)
}

fn typescript_entry_point(kind: Kind) -> String {
    let name = kind.name();
    format!(
        "import {{ {name} as policy }} from \"../policy.ts\";\n\
         import {{ traced }} from \"./traced.ts\";\n\n\
         export const {name} = traced(policy);\n"
    )
}
