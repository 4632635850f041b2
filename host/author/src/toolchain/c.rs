use std::env;
use std::path::{Path, PathBuf};

use crate::console::Console;
use crate::interface::Interface;
use crate::project::{GENERATED, Project};
use crate::tool::{self, Tool};
use crate::{Error, sources};

const CLANG: &[&str] = &["--target=wasm32-wasip1"];
const ZIG: &[&str] = &["cc", "-target", "wasm32-wasi"];
const ZIG_IN_PYTHON: &[&str] = &["-m", "ziglang", "cc", "-target", "wasm32-wasi"];

pub(super) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    project.require("policy.c")?;
    let dir = &project.dir;
    let (compiler, arguments) = find_compiler(dir).ok_or_else(|| Error::MissingTool {
        tool: "a C compiler for WebAssembly",
        remedy: format!(
            "{}; or put `zig` on the PATH; or set WASI_SDK_PATH to a wasi-sdk",
            tool::pip_install("ziglang==0.17.1", dir)
        ),
    })?;
    // Relative, so that an assertion's message does not depend on where the project is.
    let files = sources::of(project, dir)?;
    let relative = files.iter().filter_map(|path| path.strip_prefix(dir).ok());
    let mut files = Vec::from_iter(relative.map(|path| Path::new(".").join(path)));
    files.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
    let generated: &[&str] = match project.interface {
        Interface::V0_1 => &["heddle.c", "config.c", "support.c"],
        Interface::V0_2 => &[
            "common.c",
            "json.c",
            "heddle.c",
            "component/bindings.c",
            "component/convert.c",
            "component/exports.c",
        ],
    };
    files.extend(generated.iter().map(|name| Path::new(GENERATED).join(name)));

    let module = output.with_file_name("module.wasm");
    let mut command = compiler.command();
    command.args(arguments).args(["-mexec-model=reactor", "-std=c17", "-O2"]);
    // A fault names the function that it came from, so names stay and functions stay apart.
    command.arg("-fno-inline-functions");
    // Zig's default stack is 16 MiB, which every call would pay for.
    command.args(["-Wl,-z,stack-size=262144", "-Wall", "-I", GENERATED]);
    compiler.run(command.args(files).arg("-o").arg(&module), console)?;
    super::wrap(project, &module, output)
}

fn find_compiler(dir: &Path) -> Option<(Tool, &'static [&'static str])> {
    // Only wasi-sdk has a clang of this name; any other is likely to lack a C library for wasm.
    let sdk = env::var_os("WASI_SDK_PATH").map(|sdk| PathBuf::from(sdk).join("bin"));
    let clang = Tool::find_in("clang", dir, sdk);
    let clang = clang.or_else(|| Tool::find("wasm32-wasip1-clang", dir, []));
    let has_zig =
        |python: &Tool| tool::ask(python.command().args(["-m", "ziglang", "version"])).is_some();
    let zig_in_python = || {
        let local = Tool::find_in("python", dir, tool::virtual_environments(dir));
        local.into_iter().chain(Tool::find("python3", dir, [])).find(has_zig)
    };
    clang
        .map(|clang| (clang, CLANG))
        .or_else(|| Some((Tool::find("zig", dir, [])?, ZIG)))
        .or_else(|| Some((zig_in_python()?, ZIG_IN_PYTHON)))
}
