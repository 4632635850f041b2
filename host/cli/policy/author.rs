//! `heddle policy new` and `heddle policy build`.

use std::fmt::Display;
use std::io::{Write, stderr};
use std::path::{Path, PathBuf};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_author::{Draft, Error, Kind, Language, MANIFEST};
use heddle_core::policy::Budget;
use heddle_origin::{Artifact, Requirements};
use heddle_sandbox::{Component, LoadError};
use heddle_scenario::{Diagnostic, Module};
use serde_json::json;

use crate::{Failure, Format, output, progress};

#[derive(clap::Args)]
pub(crate) struct New {
    /// A folder that is empty, or not there yet.
    dir: PathBuf,
    /// The language.
    #[arg(long, value_parser = PossibleValuesParser::new(Language::ALL.map(Language::name)).try_map(|it| it.parse::<Language>()))]
    lang: Language,
    /// What the policy decides.
    #[arg(long, default_value = "sharing", value_parser = PossibleValuesParser::new(["sharing", "trust"]).try_map(|it| it.parse::<Kind>()))]
    kind: Kind,
}

#[derive(clap::Args)]
pub(crate) struct Build {
    /// The project's folder.
    #[arg(default_value = ".")]
    dir: PathBuf,
}

pub(super) fn new(
    New { dir, lang, kind }: &New,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let files = heddle_author::create(dir, *lang, *kind).map_err(Diagnostic::new)?;
    if format == Format::Json {
        let files = Vec::from_iter(files.iter().map(|it| it.to_string_lossy()));
        return Ok(output::json(out, &json!({"files": files}))?);
    }
    let (dir, lang, kind) = (dir.display(), lang.name(), kind.name());
    writeln!(
        out,
        "Wrote a {kind} policy in {lang} to {dir}. Its README says what to install. Then:\n"
    )?;
    let dir = output::shell_word(&dir.to_string());
    Ok(writeln!(out, "  heddle policy build {dir}\n  heddle policy test {dir}")?)
}

/// Code that does not compile is a failed check. A missing tool or a wrong folder is bad input.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.is_compile_failure() {
            true => Self::Unexpected(vec![Diagnostic::new(error)]),
            false => Self::BadInput(Diagnostic::new(error)),
        }
    }
}

/// Whether `dir` has a manifest, be it right or wrong.
pub(super) fn is_project(dir: &Path) -> bool {
    dir.join(MANIFEST).exists()
}

/// Builds `dir` if it is a project whose sources have changed.
pub(super) fn make_if_stale(dir: &Path) -> Result<(), Error> {
    if is_project(dir) && heddle_author::is_stale(dir)? {
        _ = writeln!(stderr(), "Building {}.", dir.join(super::COMPONENT).display());
        make(dir)?;
    }
    Ok(())
}

fn make(dir: &Path) -> Result<PathBuf, Error> {
    let Some(command) = heddle_author::build_command(dir) else {
        return build_with_progress(dir);
    };
    // The command gets the terminal itself. A pipe would stay open for as long as any daemon that it starts.
    _ = writeln!(stderr(), "Running `{command}`.");
    let draft = Draft::build(dir)?;
    // Heddle's own toolchains take the description from the project's files. This command may not.
    check(&draft)?;
    draft.install()
}

fn build_with_progress(dir: &Path) -> Result<PathBuf, Error> {
    let language = Language::of(dir).map_or("project's", Language::name);
    let spinner = progress::spinner(format!("Running the {language} toolchain"));
    if spinner.is_hidden() {
        return heddle_author::build(dir);
    }
    let print = |line: &str| spinner.suspend(|| _ = writeln!(stderr(), "{line}"));
    heddle_author::build_printing(dir, &print)
}

/// Refuses a component that would not load, or is not the one that the project's files describe.
fn check(draft: &Draft) -> Result<(), Error> {
    let mut sandbox = crate::sandbox::start().map_err(refuse)?;
    let artifact = Artifact::fetch(&Module::File(draft.path())).map_err(refuse)?;
    let component =
        artifact.load(&mut sandbox, &Requirements::default()).map_err(refuse)?.component;
    draft.check_exports(component.facts().kind.name(), &component.facts().version)?;
    if let Some(answer) = component.describe().map_err(refuse)? {
        draft.check_description(&answer.name, &answer.version, &answer.config_schema)?;
    }
    check_form(&component).map_err(refuse)
}

fn refuse(cause: impl Display) -> Error {
    Error::Refused(cause.to_string())
}

/// The policy may refuse an empty config, but it must not describe itself wrongly.
fn check_form(component: &Component) -> Result<(), LoadError> {
    match component.load("{}", Budget::default()) {
        Err(error @ LoadError::Component(_)) => Err(error),
        _ => Ok(()),
    }
}

pub(super) fn build(
    Build { dir }: &Build,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let path = make(dir)?;
    // This refuses what would not load, and fills the cache for the commands that follow.
    let component = super::compile(&mut crate::sandbox::start()?, &path)?;
    check_form(&component).map_err(|it| Diagnostic::new(format!("{}: {it}", path.display())))?;
    let (path, facts) = (path.to_string_lossy(), component.facts());
    Ok(match format {
        Format::Text => writeln!(
            out,
            "Built {path}: a {} policy of {}.",
            facts.kind,
            output::size(facts.size as u64)
        ),
        Format::Json => output::json(out, &json!({"component": path, "digest": facts.digest})),
    }?)
}
