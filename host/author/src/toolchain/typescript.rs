use std::path::Path;

use crate::Error;
use crate::project::{GENERATED, Project, WIT};
use crate::tool::{self, Tool};

pub(super) fn compile(project: &Project, output: &Path) -> Result<(), Error> {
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
        jco.run(command.args(["guest-types", WIT, "--quiet", "--out-dir"]).arg(types).args(world))
    })?;

    let mut command = jco.command();
    command.arg("componentize").arg(dir.join(GENERATED).join("main.ts"));
    command.arg("--bundle-config").arg(dir.join(GENERATED).join("bundle.mjs"));
    command.arg("--wit").arg(dir.join(WIT)).args(world);
    command.args(["--backend", "qjs", "--backend-qjs-disable-async", "--out"]).arg(output);
    jco.run(&mut command)?;
    Ok(())
}
