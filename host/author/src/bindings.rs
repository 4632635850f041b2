//! Generates bindings for the languages whose toolchains know nothing of WIT.

use std::path::{Path, PathBuf};

use wit_bindgen_core::WorldGenerator;
use wit_parser::{Resolve, WorldId};

use crate::files::Files;
use crate::interface::Interface;
use crate::project::{GENERATED, Project};
use crate::{Error, Kind};

pub(crate) fn world(project: &Project) -> Result<(Resolve, WorldId), Error> {
    let mut resolve = Resolve::default();
    let package = resolve.push_str("policy.wit", project.interface.wit()).map_err(failure)?;
    let world = resolve.select_world(&[package], Some(project.kind.world())).map_err(failure)?;
    Ok((resolve, world))
}

/// In 0.1 the author includes them as `heddle.h`. In 0.2 that is the library, which hides them.
pub(crate) fn add_c(project: &Project, files: &mut Files) -> Result<(), Error> {
    let (prefix, folder) = match project.interface {
        Interface::V0_1 => ("heddle", PathBuf::from(GENERATED)),
        Interface::V0_2 => ("bindings", Path::new(GENERATED).join("component")),
    };
    let version = project.interface.name();
    let short_name = |name: &str| (format!("heddle:policy/{name}@{version}.0"), name.to_owned());
    let own_interfaces: &[&str] = match (project.kind, project.interface) {
        (Kind::Sharing, Interface::V0_1) => &["lending", "sharing"],
        (Kind::Sharing, Interface::V0_2) => &["cluster", "lending", "sharing"],
        (Kind::Trust, _) => &["appraisal", "trust"],
    };
    let interfaces = ["host", "common"].iter().chain(own_interfaces);
    let options = wit_bindgen_c::Opts {
        no_object_file: true,
        rename_world: Some(prefix.to_owned()),
        rename: interfaces.copied().map(short_name).collect(),
        ..Default::default()
    };
    for (name, contents) in generate(options.build(), project)?.iter() {
        files.add(folder.join(name), contents);
    }
    Ok(())
}

/// The generator's layout puts the author's code inside the generated module, and imports a runtime
/// from the network. This makes it the module `heddle`. In 0.1 that calls the author's module
/// `policy` directly, and in 0.2 through the package `heddle/exports`.
pub(crate) fn add_go(project: &Project, files: &mut Files) -> Result<(), Error> {
    let options = wit_bindgen_go::Opts {
        format: wit_bindgen_go::Format::False,
        quiet: true,
        ..Default::default()
    };
    let exports = format!("export_{}", project.kind.name());
    let implementation = match project.interface {
        Interface::V0_1 => format!("{exports} \"policy\""),
        Interface::V0_2 => format!("{exports} \"heddle/exports\""),
    };
    for (name, contents) in generate(options.build(), project)?.iter() {
        let name = match name {
            "go.mod" => continue,
            "wit_exports.go" => "component/exports.go".to_owned(),
            name => name.replace("heddle_policy_", ""),
        };
        let source = String::from_utf8_lossy(contents)
            .replace("heddle_policy_", "")
            .replace(&format!("\"wit_component/{exports}\""), &implementation)
            .replace("wit_component/", "heddle/")
            .replace("go.bytecodealliance.org/pkg/wit/types", "heddle/wit")
            .replace("go.bytecodealliance.org/pkg/wit/runtime", "heddle/memory");
        files.add(Path::new(GENERATED).join(name), source);
    }
    Ok(())
}

fn generate(
    mut generator: Box<dyn WorldGenerator>,
    project: &Project,
) -> Result<wit_bindgen_core::Files, Error> {
    let (mut resolve, world) = world(project)?;
    let mut files = wit_bindgen_core::Files::default();
    generator.generate(&mut resolve, world, &mut files).map_err(failure)?;
    Ok(files)
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::Bindings(format!("{error:#}"))
}
