//! The interface `host`. The others have only types, and so need no definition.

use wasmtime::component::Linker;
use wasmtime::{Result, StoreContextMut};

use super::sharing::bindings::heddle::policy::host::{Line, TraceMode};
use crate::guest::{Guest, charge};
use crate::trace::Mode;

type Store<'a> = StoreContextMut<'a, Guest>;

/// By hand, since the generated trait does not reach the store's fuel.
pub(crate) fn define(linker: &mut Linker<Guest>) -> Result<()> {
    let mut host = linker.instance("heddle:policy/host@0.2.0")?;
    host.func_wrap("log", |mut store: Store<'_>, (message,): (String,)| {
        store.data_mut().log.line(&message)
    })?;
    host.func_wrap("tracing", |mut store: Store<'_>, ()| {
        charge(&mut store, 0)?;
        Ok((match store.data_mut().trace.ask() {
            Mode::Off => TraceMode::Off,
            Mode::Functions => TraceMode::Functions,
            Mode::Lines => TraceMode::Lines,
        },))
    })?;
    host.func_wrap("enter", |mut store: Store<'_>, (function,): (String,)| {
        let fuel_left = charge(&mut store, function.len() as u64)?;
        store.data_mut().trace.enter(function, fuel_left)
    })?;
    host.func_wrap("cover", |mut store: Store<'_>, (file, lines): (String, Vec<Line>)| {
        charge(&mut store, (file.len() + size_of_val(lines.as_slice())) as u64)?;
        let lines = lines.into_iter().map(|line| (line.number, line.reached)).collect();
        store.data_mut().trace.cover(file, lines)
    })
}
