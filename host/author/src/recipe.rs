//! The manifest's `build`: how a project builds itself.

use std::path::{Component, Path, PathBuf};

use serde_json::Value;

use crate::json;
use crate::project::{Builder, COMPONENT, Project};

const KEYS: [&str; 3] = ["command", "output", "sources"];

const SHELL: [&str; 2] = if cfg!(windows) { ["cmd", "/C"] } else { ["/bin/sh", "-c"] };

pub(crate) struct Recipe {
    pub program: String,
    pub arguments: Vec<String>,
    /// The command, for messages.
    pub shown: String,
    /// The module or component that the command writes. Like the sources, it is relative to the project.
    pub output: PathBuf,
    /// Files and folders. An empty path is the project's whole folder.
    pub sources: Vec<PathBuf>,
}

/// The command that the project in `dir` names for its build, as it is shown to people. It is `None`
/// where Heddle drives the toolchain, and for a folder without a valid manifest.
pub fn build_command(dir: &Path) -> Option<String> {
    match Project::open(dir).ok()?.builder {
        Builder::Recipe(recipe) => Some(recipe.shown),
        Builder::Toolchain(_) => None,
    }
}

impl Recipe {
    pub(crate) fn parse(build: &Value) -> Result<Self, String> {
        if !build.is_object() {
            let example = r#"{"command": ["make"], "output": "build/policy.wasm"}"#;
            return Err(format!("`build` must be a map, such as {example}"));
        }
        json::check_keys(build, &KEYS).map_err(|problem| format!("in `build`: {problem}"))?;
        let (mut arguments, shown) = command(&build["command"]).ok_or(
            "`build.command` must be a list of a program and its arguments, or a line for the shell",
        )?;
        let program = arguments.remove(0);
        let sources = match build.get("sources") {
            Some(list) => json::strings(list)
                .ok_or("`build.sources` must be a list of files and folders, such as [\"src\"]")?,
            None => vec![".".to_owned()],
        };
        let sources = sources.iter().map(|path| without_dots(path)).collect();
        Ok(Self { program, arguments, shown, output: output(&build["output"])?, sources })
    }
}

/// The words, of which there is at least one, and how they are shown.
fn command(value: &Value) -> Option<(Vec<String>, String)> {
    let (words, shown) = match value.as_str() {
        Some(line) => ([SHELL[0], SHELL[1], line].map(str::to_owned).to_vec(), line.to_owned()),
        None => {
            let words = json::strings(value).filter(|words| !words[0].is_empty())?;
            let shown = words.join(" ");
            (words, shown)
        }
    };
    // A control character could hide a part of the command from the terminal.
    (!shown.trim().is_empty()).then(|| (words, shown.replace(char::is_control, " ")))
}

fn output(value: &Value) -> Result<PathBuf, String> {
    let path = without_dots(value.as_str().unwrap_or_default());
    if path.file_name().is_none() {
        return Err("`build.output` must be the path of the file that the command writes".into());
    }
    if path == Path::new(COMPONENT) {
        return Err(format!(
            "`build.output` cannot be {COMPONENT}, which Heddle replaces only after a good build; \
             have the command write build/{COMPONENT}"
        ));
    }
    Ok(path)
}

/// `src` for `./src`.
fn without_dots(path: &str) -> PathBuf {
    Path::new(path).components().filter(|part| *part != Component::CurDir).collect()
}
