use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Map, Value, json};

use crate::Error;
use crate::console::Console;
use crate::project::Project;
use crate::tool::Tool;

pub(super) fn compile(project: &Project, output: &Path, console: Console) -> Result<(), Error> {
    link(&find(project)?, project, None, output, console)
}

/// Compiles copies of the author's sources that count the blocks which run. Go's own `-cover` would
/// write its counters to files as the program exits, and a policy does neither.
pub(crate) fn compile_for_coverage(project: &Project, output: &Path) -> Result<(), Error> {
    let (go, console) = (find(project)?, Console::Stderr);
    let listing = r#"{{range .GoFiles}}{{$.Name}} {{$.ImportPath}}/{{.}}{{"\n"}}{{end}}"#;
    let listed = go.read(for_wasm(&go).args(["list", "-f", listing, "./..."]), console)?;

    let mut replacements = Map::new();
    for (number, line) in String::from_utf8_lossy(&listed).lines().enumerate() {
        let Some((package, file)) = line.split_once(" policy/") else { continue };
        let (source, counters) = (project.dir.join(file), format!("heddleCoverage{number}"));
        let mut command = go.command();
        command.args(["tool", "cover", "-mode=set", "-var", &counters]).arg(&source);
        let counting = go.read(&mut command, console)?;
        let text = fs::read_to_string(&source).map_err(Error::io("read", &source))?;
        let registering = registration(package, file, &counters, &text).into_bytes();
        let beside = source.with_file_name(format!("{counters}.go"));
        for (path, contents) in [(source, counting), (beside, registering)] {
            let copy = output.with_file_name(format!("{}.go", replacements.len()));
            fs::write(&copy, contents).map_err(Error::io("write", &copy))?;
            replacements.insert(path.display().to_string(), copy.display().to_string().into());
        }
    }
    let overlay = output.with_file_name("overlay.json");
    let json = json!({"Replace": replacements}).to_string();
    fs::write(&overlay, json).map_err(Error::io("write", &overlay))?;
    link(&go, project, Some(&overlay), output, console)
}

/// The Go file that hands one source's counters to the package `heddle/coverage`.
fn registration(package: &str, file: &str, counters: &str, source: &str) -> String {
    let mut lines = String::new();
    for (line, number) in source.lines().zip(1..) {
        let code = line.trim_matches(|it: char| it.is_whitespace() || "{}(),".contains(it));
        if !code.is_empty() && !code.starts_with("//") {
            lines += &format!("{number},");
        }
    }
    let path = Value::from(file);
    format!(
        "package {package}\n\
         import heddleCoverage \"heddle/coverage\"\n\
         func init() {{\n\
         heddleCoverage.Files = append(heddleCoverage.Files, heddleCoverage.File{{Path: {path}, \
         Counts: {counters}.Count[:], Positions: {counters}.Pos[:], Lines: []uint32{{{lines}}}}})\n\
         }}\n"
    )
}

fn find(project: &Project) -> Result<Tool, Error> {
    project.require("go.mod")?;
    Tool::find("go", &project.dir, []).ok_or_else(|| Error::MissingTool {
        tool: "Go",
        remedy: "get version 1.25 or later from https://go.dev/dl, or run \
                 `conda install -c conda-forge go-nocgo`"
            .to_owned(),
    })
}

fn for_wasm(go: &Tool) -> Command {
    let mut command = go.command();
    command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm"), ("GOWORK", "off")]);
    command
}

fn link(
    go: &Tool,
    project: &Project,
    overlay: Option<&Path>,
    output: &Path,
    console: Console,
) -> Result<(), Error> {
    let module = output.with_file_name("module.wasm");
    let mut command = for_wasm(go);
    command.args(["build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath"]);
    if let Some(overlay) = overlay {
        command.arg("-overlay").arg(overlay);
    }
    // A fault names the function that it came from, so names stay and the author's are not inlined.
    command.arg("-gcflags=policy/...=-l");
    // The package `heddle/memory` links to the runtime's `sbrk`.
    command.args(["-ldflags=-checklinkname=0 -w", "-o"]).arg(&module).arg("heddle/component");
    go.run(&mut command, console)?;
    super::wrap(project, &module, output)
}
