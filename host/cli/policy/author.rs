//! `heddle policy new` and `heddle policy build`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use heddle_author::{Kind, Language};
use heddle_core::policy::Budget;
use heddle_sandbox::LoadError;
use heddle_scenario::Diagnostic;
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
impl From<heddle_author::Error> for Failure {
    fn from(error: heddle_author::Error) -> Self {
        match error.is_compile_failure() {
            true => Self::Unexpected(vec![Diagnostic::new(error)]),
            false => Self::BadInput(Diagnostic::new(error)),
        }
    }
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

/// Builds `dir` if it is a project with a source that is newer than its component.
pub(super) fn make_if_stale(dir: &Path) -> Result<(), heddle_author::Error> {
    let (component, sources) = (dir.join(super::COMPONENT), heddle_author::sources(dir));
    if sources.is_ok_and(|all| all.iter().any(|source| modified(source) > modified(&component))) {
        _ = writeln!(std::io::stderr(), "Building {}.", component.display());
        build_with_progress(dir)?;
    }
    Ok(())
}

fn build_with_progress(dir: &Path) -> Result<PathBuf, heddle_author::Error> {
    let language = Language::of(dir).map_or("project's", Language::name);
    let spinner = progress::spinner(format!("Running the {language} toolchain"));
    if spinner.is_hidden() {
        return heddle_author::build(dir);
    }
    let print = |line: &str| spinner.suspend(|| _ = writeln!(std::io::stderr(), "{line}"));
    heddle_author::build_printing(dir, &print)
}

pub(super) fn build(
    Build { dir }: &Build,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let path = build_with_progress(dir)?;
    // This refuses what would not load, and fills the cache for the commands that follow.
    let component = super::compile(&mut crate::sandbox::start()?, &path)?;
    // The policy may refuse an empty config, but it must not describe itself wrongly.
    if let Err(error @ LoadError::Component(_)) = component.load("{}", Budget::default()) {
        return Err(Diagnostic::new(format!("{}: {error}", path.display())).into());
    }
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
