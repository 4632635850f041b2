use std::path::Path;

use crate::Error;
use crate::console::Console;
use crate::interface::Interface;
use crate::project::{GENERATED, Project};
use crate::tool::{self, Tool};

pub(super) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    project.require("policy.py")?;
    let dir = &project.dir;
    let tool = Tool::find("componentize-py", dir, tool::virtual_environments(dir));
    let tool = tool.ok_or_else(|| Error::MissingTool {
        tool: "componentize-py",
        remedy: tool::pip_install("componentize-py==0.25.1", dir),
    })?;
    let command = || {
        let mut command = tool.command();
        command.args([
            "--quiet",
            "--wit-path",
            project.interface.folder(),
            "--world",
            project.kind.world(),
        ]);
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
        tool.run(command().arg("bindings").arg(types), console)
    })?;
    let entry_point: &[&str] = match project.interface {
        Interface::V0_1 => &["policy"],
        // `heddle_tracing.py` takes the modules of the first path for the author's.
        Interface::V0_2 => &["heddle_exports", "--python-path", ".", "--python-path", GENERATED],
    };
    tool.run(command().arg("componentize").args(entry_point).arg("--output").arg(output), console)
}
