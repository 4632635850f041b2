//! Files that a command writes.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use heddle_scenario::Diagnostic;

/// An output file, whose errors name it.
pub(crate) struct Output {
    path: PathBuf,
    file: BufWriter<File>,
}

/// Opens each file that is asked for, before the work, so that a bad path costs no run. None may be
/// an input or another of them, and nothing is emptied unless all can be opened.
pub(crate) fn create<const N: usize>(
    paths: [Option<&Path>; N],
    inputs: &[PathBuf],
) -> Result<[Option<Output>; N], Diagnostic> {
    let mut taken = Vec::from_iter(inputs.iter().filter_map(|it| it.canonicalize().ok()));
    let mut outputs = [const { None }; N];
    for (output, path) in outputs.iter_mut().zip(paths) {
        let Some(path) = path else { continue };
        let refuse = |cause: &dyn std::fmt::Display| {
            Diagnostic::new(format!("cannot write {}: {cause}", path.display()))
        };
        if path == Path::new("-") {
            return Err(refuse(&"only --events can go to standard output; name a file"));
        }
        if path.is_file() && path.canonicalize().is_ok_and(|path| taken.contains(&path)) {
            return Err(refuse(&"the command reads or writes it already"));
        }
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(false)
            .open(path)
            .map_err(|it| refuse(&it))?;
        taken.extend(path.canonicalize());
        *output = Some(Output { path: path.into(), file: BufWriter::new(file) });
    }
    for output in outputs.iter().flatten().filter(|it| it.path.is_file()) {
        output.file.get_ref().set_len(0).map_err(|it| Diagnostic::new(output.name(it)))?;
    }
    Ok(outputs)
}

impl Output {
    fn name(&self, error: io::Error) -> io::Error {
        io::Error::other(format!("{}: {error}", self.path.display()))
    }
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).map_err(|error| self.name(error))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush().map_err(|error| self.name(error))
    }
}

/// The names of some files, as a page's title.
pub(crate) fn title(paths: &[PathBuf]) -> String {
    Vec::from_iter(paths.iter().map(|it| it.file_name().unwrap_or_default().to_string_lossy()))
        .join(" + ")
}
