//! Wraps a core module as a component.

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_REACTOR_ADAPTER,
};
use wit_component::{ComponentEncoder, StringEncoding, embed_component_metadata};

use crate::{Error, Kind, bindings};

/// For a module that does not carry its WIT.
pub(crate) fn from_bare_module(mut module: Vec<u8>, kind: Kind) -> Result<Vec<u8>, Error> {
    let (resolve, world) = bindings::world(kind)?;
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

fn failure(error: impl std::fmt::Display) -> Error {
    Error::NotAComponent(format!("{error:#}"))
}
