//! `heddle backup`.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use heddle_scenario::Diagnostic;
use serde_json::json;

use super::Connection;
use crate::Failure;
use crate::output::{shell_word, size};
use crate::printer::Printer;

/// The server copies its database before it sends anything.
const TIME_TO_COPY: Duration = Duration::from_secs(3600);

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// A new or empty folder. `heddle serve --data DIR` starts from it.
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    connection: Connection,
}

pub(super) fn run(arguments: &Arguments, out: &mut Printer<'_>) -> Result<(), Failure> {
    let folder = &arguments.folder;
    let client = arguments.connection.open()?;
    let unwritable =
        |cause: io::Error| Diagnostic::new(format!("cannot write {}: {cause}", folder.display()));
    let staging = prepare(folder).map_err(unwritable)?;
    let archive = client.request("POST", &["backup"]).patience(TIME_TO_COPY).reader()?;
    let bytes = unpack(archive, staging.path()).and_then(|bytes| {
        publish(staging.path(), folder)?;
        Ok(bytes)
    });
    let bytes = bytes.map_err(|cause| {
        let message =
            format!("there is no backup in {}: {}", folder.display(), with_source(&cause));
        Failure::Unexpected(vec![Diagnostic::new(message)])
    })?;
    let path = folder.to_string_lossy();
    out.sentence(
        &json!({"folder": path, "bytes": bytes}),
        format!("Copied {}. To restore it, serve with --data {}.", size(bytes), shell_word(&path)),
    )
}

/// Makes `folder`, and in it one for its owner alone that vanishes unless the copy is whole.
fn prepare(folder: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    // A disk that is mounted there has this from the start.
    if fs::read_dir(folder)?.flatten().any(|entry| entry.file_name() != "lost+found") {
        return Err(io::Error::other("it is not empty, and a backup replaces nothing"));
    }
    tempfile::TempDir::with_prefix_in("unfinished-backup-", folder)
}

/// Returns the bytes of all files.
fn unpack(archive: impl Read, folder: &Path) -> io::Result<u64> {
    let mut archive = tar::Archive::new(archive);
    let mut bytes = 0;
    for entry in archive.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() && entry.unpack_in(folder)? {
            File::open(folder.join(entry.path()?))?.sync_all()?;
            bytes += entry.size();
        }
    }
    // Only its very end shows whether the answer has been cut short.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(bytes)
}

/// The database goes last, since a server refuses a folder that has the rest without it.
fn publish(staging: &Path, folder: &Path) -> io::Result<()> {
    let mut entries = fs::read_dir(staging)?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(|entry| entry.file_name() == "heddle.db");
    for entry in entries {
        fs::rename(entry.path(), folder.join(entry.file_name()))?;
    }
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// The archive's reader names only the file, and keeps the cause as the error's source.
fn with_source(error: &io::Error) -> String {
    match std::error::Error::source(error) {
        Some(source) => format!("{error}: {source}"),
        None => error.to_string(),
    }
}
