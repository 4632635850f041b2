use std::path::Path;

use crate::Error;
use crate::project::Project;
use crate::tool::Tool;

pub(super) fn compile(project: &Project, output: &Path) -> Result<(), Error> {
    project.require("go.mod")?;
    let go = Tool::find("go", &project.dir, []).ok_or_else(|| Error::MissingTool {
        tool: "Go",
        remedy: "get version 1.25 or later from https://go.dev/dl, or run \
                 `conda install -c conda-forge go-nocgo`"
            .to_owned(),
    })?;
    let module = output.with_file_name("module.wasm");
    let mut command = go.command();
    command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOWORK", "off")]);
    command.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath"]);
    // The package `heddle/memory` links to the runtime's `sbrk`.
    command.args(["-ldflags=-checklinkname=0 -s -w", "-o"]).arg(&module).arg("heddle/component");
    go.run(&mut command)?;
    super::wrap(project, &module, output)
}
