//! The files of a project that Heddle owns, as far as they can be made without a toolchain.

use std::path::Path;

use include_dir::{Dir, include_dir};

use crate::files::Files;
use crate::project::{GENERATED, WIT};
use crate::{Error, Kind, Language, bindings};

/// The Rust sources in it are links to the SDK and `units`.
static SUPPORT: Dir = include_dir!("$CARGO_MANIFEST_DIR/support");

pub(crate) fn files(language: Language, kind: Kind) -> Result<Files, Error> {
    let mut files = Files::default();
    files.add(Path::new(WIT).join("policy.wit"), heddle_wit::V0_1);
    if let Some(folder) = SUPPORT.get_dir(language.name()) {
        files.add_folder(folder, Path::new(GENERATED));
    }
    match language {
        Language::C => bindings::add_c(kind, &mut files)?,
        Language::Go => bindings::add_go(kind, &mut files)?,
        Language::TypeScript => {
            files.add(Path::new(GENERATED).join("main.ts"), typescript_entry_point(kind))
        }
        // The SDK has bindings for both versions.
        Language::Rust => files.add(Path::new("wit/0.2/policy.wit").to_owned(), heddle_wit::V0_2),
        Language::Python => {}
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
