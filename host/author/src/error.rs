use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

/// Why a project could not be written or built. The message is whole: it includes any cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages say what the variants and fields mean")]
pub enum Error {
    #[error("unknown language `{0}`; expected rust, python, typescript, go or c")]
    UnknownLanguage(String),
    #[error("unknown kind `{0}`; expected sharing or trust")]
    UnknownKind(String),
    #[error("{} is not empty; name a new or empty folder", .0.display())]
    NotEmpty(PathBuf),
    #[error("{} is not a policy project: it has no {}; `heddle policy new` makes one", .0.display(), crate::project::MANIFEST)]
    NotAProject(PathBuf),
    #[error("{}: {problem}", path.display())]
    BadProject { path: PathBuf, problem: String },
    #[error("{tool} is not installed; {remedy}")]
    MissingTool { tool: &'static str, remedy: String },
    #[error("the policy did not compile: {tool} ended with {status}")]
    Compile { tool: &'static str, status: ExitStatus },
    #[error("the policy compiled, but does not make a component: {0}")]
    NotAComponent(String),
    #[error("there is no coverage for {0}")]
    NoCoverage(&'static str),
    #[error("cannot generate bindings: {0}")]
    Bindings(String),
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is there already, with other contents; name another folder, or replace it with --force", .0.display())]
    InTheWay(PathBuf),
    #[error("the policy did not compile: `{command}` ended with {status}")]
    Command { command: String, status: ExitStatus },
    #[error("the policy compiled, but is refused: {0}")]
    Refused(String),
    #[error("unknown interface `{0}`; expected 0.1 or 0.2")]
    UnknownInterface(String),
}

impl Error {
    /// Whether the policy's code is at fault, and not the folder or the tools.
    pub fn is_compile_failure(&self) -> bool {
        matches!(
            self,
            Self::Compile { .. } | Self::Command { .. } | Self::Refused(_) | Self::NotAComponent(_)
        )
    }

    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.to_owned(), cause }
    }
}
