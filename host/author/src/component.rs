//! Wraps a core module as a component.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::project::Project;
use crate::{Error, bindings};

/// For a module that does not carry its WIT.
pub(crate) fn from_bare_module(module: Vec<u8>, project: &Project) -> Result<Vec<u8>, Error> {
    let mut module = without_dwarf(&module).unwrap_or(module);
    let (resolve, world) = bindings::world(project)?;
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8, false)
        .map_err(failure)?;
    from_module(&module)
}

/// The adapter turns WASI preview 1 into 0.2. It is left out if the module imports no WASI.
pub(crate) fn from_module(module: &[u8]) -> Result<Vec<u8>, Error> {
    ComponentEncoder::default()
        .validate(true)
        .module(module)
        .map_err(failure)?
        .adapter(WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER)
        .map_err(failure)?
        .encode()
        .map_err(failure)
}

/// zig strips either nothing, or the functions' names too. DWARF makes a policy in C ten times larger.
/// `None` for a module that is malformed, which the encoder then reports.
fn without_dwarf(module: &[u8]) -> Option<Vec<u8>> {
    const HEADER: usize = 8;
    const CUSTOM_SECTION: u8 = 0;
    let (header, mut rest) = module.split_at_checked(HEADER)?;
    let mut kept = header.to_vec();
    while let Some((&id, after_id)) = rest.split_first() {
        let (contents, after) = split_sized(after_id)?;
        if id != CUSTOM_SECTION || !split_sized(contents)?.0.starts_with(b".debug_") {
            kept.extend(&rest[..rest.len() - after.len()]);
        }
        rest = after;
    }
    Some(kept)
}

/// Splits off the bytes whose count comes first, as LEB128.
fn split_sized(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let digits = 1 + bytes.iter().take(5).position(|byte| byte & 0x80 == 0)?;
    let size = bytes[..digits].iter().rfold(0, |size, byte| size << 7 | usize::from(byte & 0x7f));
    bytes[digits..].split_at_checked(size)
}

fn failure(error: impl std::fmt::Display) -> Error {
    Error::NotAComponent(format!("{error:#}"))
}
