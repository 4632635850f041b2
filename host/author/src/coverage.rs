use std::fs;
use std::path::Path;

use crate::interface::Interface;
use crate::project::{Builder, COMPONENT, Project};
use crate::toolchain::go;
use crate::{Error, Language, build};

/// Builds a component that reports which lines of the project in `dir` a call reaches. It is `None`
/// where the project's `policy.wasm` does that already.
pub fn component_for_coverage(dir: &Path) -> Result<Option<Vec<u8>>, Error> {
    let project = Project::open(dir)?;
    let Builder::Toolchain(language) = project.builder else {
        return Err(Error::NoCoverage(
            "a project with its own build command; measure its unit tests with its own tools",
        ));
    };
    match (language, project.interface) {
        (Language::Rust, _) => Err(Error::NoCoverage(
            "Rust in WebAssembly; measure its unit tests natively, with `cargo llvm-cov`",
        )),
        (Language::C, _) => Err(Error::NoCoverage(
            "C in WebAssembly; measure its unit tests natively, with `cc --coverage` and `gcov`",
        )),
        (_, Interface::V0_1) => Err(Error::NoCoverage(
            "a project of interface 0.1; move it to 0.2, which `heddle policy new` writes",
        )),
        (Language::Python | Language::TypeScript, _) => Ok(None),
        (Language::Go, _) => {
            let scratch = build::prepare(&project)?;
            let output = scratch.path().join(COMPONENT);
            go::compile_for_coverage(&project, &output)?;
            fs::read(&output).map(Some).map_err(Error::io("read", &output))
        }
    }
}
