//! Generates bindings for the languages whose toolchains know nothing of WIT.

use std::path::Path;

use wit_bindgen_core::WorldGenerator;
use wit_parser::{Resolve, WorldId};

use crate::files::Files;
use crate::project::GENERATED;
use crate::{Error, Kind};

pub(crate) fn world(kind: Kind) -> Result<(Resolve, WorldId), Error> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("policy.wit", heddle_wit::V0_1).map_err(failure)?;
    let world = resolve.select_world(&[package], Some(kind.world())).map_err(failure)?;
    Ok((resolve, world))
}

pub(crate) fn add_c(kind: Kind, files: &mut Files) -> Result<(), Error> {
    let short_name = |name: &str| (format!("heddle:policy/{name}@0.1.0"), name.to_owned());
    let types = match kind {
        Kind::Sharing => "lending",
        Kind::Trust => "appraisal",
    };
    let options = wit_bindgen_c::Opts {
        no_object_file: true,
        rename_world: Some("heddle".to_owned()),
        rename: ["host", "common", types, kind.name()].map(short_name).into(),
        ..Default::default()
    };
    for (name, contents) in generate(options.build(), kind)?.iter() {
        files.add(Path::new(GENERATED).join(name), contents);
    }
    Ok(())
}

/// The generator's layout puts the author's code inside the generated module, and imports a runtime
/// from the network. This makes it the module `heddle`, which calls the author's module `policy`.
pub(crate) fn add_go(kind: Kind, files: &mut Files) -> Result<(), Error> {
    let options = wit_bindgen_go::Opts {
        format: wit_bindgen_go::Format::False,
        quiet: true,
        ..Default::default()
    };
    let exports = format!("export_{}", kind.name());
    for (name, contents) in generate(options.build(), kind)?.iter() {
        let name = match name {
            "go.mod" => continue,
            "wit_exports.go" => "component/exports.go".to_owned(),
            name => name.replace("heddle_policy_", ""),
        };
        let source = String::from_utf8_lossy(contents)
            .replace("heddle_policy_", "")
            .replace(&format!("\"wit_component/{exports}\""), &format!("{exports} \"policy\""))
            .replace("wit_component/", "heddle/")
            .replace("go.bytecodealliance.org/pkg/wit/types", "heddle/wit")
            .replace("go.bytecodealliance.org/pkg/wit/runtime", "heddle/memory");
        files.add(Path::new(GENERATED).join(name), source);
    }
    Ok(())
}

fn generate(
    mut generator: Box<dyn WorldGenerator>,
    kind: Kind,
) -> Result<wit_bindgen_core::Files, Error> {
    let (mut resolve, world) = world(kind)?;
    let mut files = wit_bindgen_core::Files::default();
    generator.generate(&mut resolve, world, &mut files).map_err(failure)?;
    Ok(files)
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::Bindings(format!("{error:#}"))
}
