use std::fs;
use std::path::Path;

use crate::Error;
use crate::console::Console;
use crate::project::{GENERATED, Project};
use crate::tool::{self, Tool};

pub(super) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    project.require("policy.ts")?;
    let dir = &project.dir;
    let install = format!("in {}, run `npm install`", dir.display());
    if Tool::find("node", dir, []).is_none() {
        let remedy = format!("get version 20 or later from https://nodejs.org, and then {install}");
        return Err(Error::MissingTool { tool: "Node.js", remedy });
    }
    let jco = Tool::find("jco", dir, tool::node_modules(dir))
        .ok_or(Error::MissingTool { tool: "jco", remedy: install })?;

    let world = ["--world-name", project.kind.world()];
    super::ensure_types(project, output, |types| {
        let mut command = jco.command();
        command.args(["guest-types", project.interface.folder(), "--quiet", "--out-dir"]);
        jco.run(command.arg(types).args(world), console)?;
        correct_types(&types.join("interfaces"))
    })?;

    // A copy, since jco edits the WIT when a policy uses one of Node's APIs.
    let wit = output.with_file_name("policy.wit");
    fs::write(&wit, project.interface.wit()).map_err(Error::io("write", &wit))?;

    let mut command = jco.command();
    command.arg("componentize").arg(dir.join(GENERATED).join("main.ts"));
    command.arg("--bundle-config").arg(dir.join(GENERATED).join("bundle.mjs"));
    command.arg("--wit").arg(wit).args(world);
    command.args(["--backend", "qjs", "--backend-qjs-disable-async", "--out"]).arg(output);
    // Its standard output only names the draft, which the author never sees.
    jco.read(&mut command, console).map(drop)
}

/// jco describes its default engine. QuickJS takes and gives plain arrays for all lists but those
/// of bytes, and gives `null` for an absent option.
fn correct_types(folder: &Path) -> Result<(), Error> {
    for entry in fs::read_dir(folder).map_err(Error::io("list", folder))? {
        let path = entry.map_err(Error::io("list", folder))?.path();
        let types = fs::read_to_string(&path).map_err(Error::io("read", &path))?;
        let types = types.replace("BigUint64Array", "bigint[]").replace("Uint32Array", "number[]");
        fs::write(&path, types.replace("?: ", "?: null | ")).map_err(Error::io("write", &path))?;
    }
    Ok(())
}
