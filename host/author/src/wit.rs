//! Writes the interface for a toolchain that Heddle does not drive.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::files::Files;
use crate::interface::{Interface, WIT_FILE};

/// The versions of the interface, such as `0.2`. The newest comes last.
pub fn interfaces() -> impl DoubleEndedIterator<Item = &'static str> {
    Interface::ALL.into_iter().map(Interface::name)
}

/// Writes the files of one version of the interface into `dir`, and returns their paths. It fails if a
/// file of the same name has other contents, unless it may `replace` that.
pub fn write_wit(dir: &Path, version: &str, replace: bool) -> Result<Vec<PathBuf>, Error> {
    let interface: Interface = version.parse()?;
    let path = dir.join(WIT_FILE);
    match fs::read(&path) {
        Ok(present) if !replace && present != interface.wit().as_bytes() => {
            return Err(Error::InTheWay(path));
        }
        Err(cause) if cause.kind() != ErrorKind::NotFound => {
            return Err(Error::io("write", &path)(cause));
        }
        _ => {}
    }
    let mut files = Files::default();
    files.add(WIT_FILE, interface.wit());
    files.write(dir)
}
