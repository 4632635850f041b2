use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::console::Console;
use crate::project::Project;
use crate::tool::{self, Tool};
use crate::{Error, component};

/// Gives a core module that imports no WASI.
const BARE: &str = "wasm32-unknown-unknown";
/// Gives a component.
const WASI: &str = "wasm32-wasip2";

pub(super) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    let manifest = project.require("Cargo.toml")?;
    let find = |name| {
        Tool::find(name, &project.dir, []).ok_or_else(|| Error::MissingTool {
            tool: "Rust",
            remedy: format!(
                "get it from https://rustup.rs, and then run `rustup target add {BARE}`"
            ),
        })
    };
    let (cargo, rustc) = (find("cargo")?, find("rustc")?);
    let target = [BARE, WASI].into_iter().find(|target| has_target(&rustc, target));
    let target = target.ok_or_else(|| Error::MissingTool {
        tool: "Rust's WebAssembly target",
        remedy: format!("run `rustup target add {BARE}`"),
    })?;

    let mut command = cargo.command();
    command.args(["rustc", "--lib", "--release", "--target", target]);
    command.arg("--message-format=json-render-diagnostics");
    // Cargo takes two projects with one name and one CARGO_TARGET_DIR for the same, and would hand
    // out the other's module. A flag that differs makes it rebuild.
    command.arg("--").arg(format!("-Cmetadata={:x}", hash(&project.dir)));
    let built =
        built_wasm(&cargo.read(&mut command, console)?).ok_or_else(|| Error::BadProject {
            path: manifest,
            problem: "cargo built no module; `[lib]` needs `crate-type = [\"cdylib\"]`".to_owned(),
        })?;

    let wasm = fs::read(&built).map_err(Error::io("read", &built))?;
    let component = if target == BARE { component::from_module(&wasm)? } else { wasm };
    fs::write(output, component).map_err(Error::io("write", output))
}

fn has_target(rustc: &Tool, target: &str) -> bool {
    let mut command = rustc.command();
    command.args(["--print", "target-libdir", "--target", target]).args(flags(target));
    tool::ask(&mut command).is_some_and(|libraries| Path::new(&libraries).is_dir())
}

/// The flags that cargo will take from the environment. They may name another sysroot.
fn flags(target: &str) -> Vec<String> {
    if let Ok(flags) = env::var("CARGO_ENCODED_RUSTFLAGS") {
        return flags.split_terminator('\x1f').map(str::to_owned).collect();
    }
    let for_target = format!("CARGO_TARGET_{}_RUSTFLAGS", target.replace('-', "_").to_uppercase());
    let names = ["RUSTFLAGS", &for_target, "CARGO_BUILD_RUSTFLAGS"];
    let flags = names.into_iter().find_map(|name| env::var(name).ok()).unwrap_or_default();
    flags.split_whitespace().map(str::to_owned).collect()
}

/// The last `.wasm` that cargo's messages name, wherever its target folder is.
fn built_wasm(messages: &[u8]) -> Option<PathBuf> {
    messages.split(|byte| *byte == b'\n').rev().find_map(|line| {
        let message: Value = serde_json::from_slice(line).ok()?;
        let mut names = message["filenames"].as_array()?.iter().filter_map(Value::as_str);
        names.find(|name| name.ends_with(".wasm")).map(PathBuf::from)
    })
}

fn hash(dir: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    dir.hash(&mut hasher);
    hasher.finish()
}
