//! Wraps a core module as a component.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::project::Project;
use crate::{Error, bindings};

/// The bytes of a module before its first section.
const HEADER: usize = 8;

/// For a module from a toolchain that Heddle does not know.
pub(crate) fn from_any_module(module: Vec<u8>, project: &Project) -> Result<Vec<u8>, Error> {
    if carries_heddles_wit(&module) {
        from_module(&without_dwarf(module))
    } else {
        from_bare_module(module, project)
    }
}

/// For a module that does not carry its WIT.
pub(crate) fn from_bare_module(module: Vec<u8>, project: &Project) -> Result<Vec<u8>, Error> {
    let mut module = without_dwarf(module);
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
fn without_dwarf(module: Vec<u8>) -> Vec<u8> {
    let Some(sections) = sections(&module) else { return module };
    let mut kept = module[..HEADER].to_vec();
    for section in sections.iter().filter(|section| !section.name.starts_with(b".debug_")) {
        kept.extend(section.bytes);
    }
    kept
}

/// wit-bindgen leaves the WIT in a section. A library's bindings may have left one of other interfaces.
fn carries_heddles_wit(module: &[u8]) -> bool {
    const PACKAGE: &[u8] = b"heddle:policy/";
    sections(module).into_iter().flatten().any(|section| {
        section.name.starts_with(b"component-type")
            && section.bytes.windows(PACKAGE.len()).any(|text| text == PACKAGE)
    })
}

struct Section<'a> {
    /// Empty unless it is a custom section.
    name: &'a [u8],
    /// All of it, from its id on.
    bytes: &'a [u8],
}

/// `None` for a module that is malformed, which the encoder then reports.
fn sections(module: &[u8]) -> Option<Vec<Section<'_>>> {
    const CUSTOM_SECTION: u8 = 0;
    let mut sections = Vec::new();
    let mut rest = module.get(HEADER..)?;
    while let Some((&id, after_id)) = rest.split_first() {
        let (contents, after) = split_sized(after_id)?;
        let name = if id == CUSTOM_SECTION { split_sized(contents)?.0 } else { &[] };
        sections.push(Section { name, bytes: &rest[..rest.len() - after.len()] });
        rest = after;
    }
    Some(sections)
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
