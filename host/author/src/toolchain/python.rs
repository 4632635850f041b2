use std::path::Path;

use crate::Error;
use crate::project::{Project, WIT};
use crate::tool::{self, Tool};

pub(super) fn compile(project: &Project, output: &Path) -> Result<(), Error> {
    project.require("policy.py")?;
    let dir = &project.dir;
    let tool = Tool::find("componentize-py", dir, tool::virtual_environments(dir));
    let tool = tool.ok_or_else(|| Error::MissingTool {
        tool: "componentize-py",
        remedy: tool::pip_install("componentize-py==0.25.1", dir),
    })?;
    let command = || {
        let mut command = tool.command();
        command.args(["--quiet", "--wit-path", WIT, "--world", project.kind.world()]);
        // The tool is written in Rust, and its own backtrace would bury the policy's error.
        command.env("RUST_LIB_BACKTRACE", "0");
        // The policy can then import what is installed there, though nobody has activated it.
        let environment = tool.path().ancestors().nth(2);
        if let Some(environment) = environment.filter(|dir| dir.join("pyvenv.cfg").is_file()) {
            command.env("VIRTUAL_ENV", environment);
        }
        command
    };
    super::ensure_types(project, output, |types| {
        tool.run(command().arg("bindings").arg(types)).map(drop)
    })?;
    tool.run(command().args(["componentize", "policy", "--output"]).arg(output))?;
    Ok(())
}
