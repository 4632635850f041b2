//! As much of WASI 0.2 as languages' runtimes need: output, clocks and randomness, all of them
//! simulated. Every other function can be imported, and is a fault to call.
//!
//! wasmtime-wasi would sleep and poll in real time, through tokio, and would link the host's files
//! and sockets only to deny them. Here no such code exists.

use heddle_core::Time;
use wasmtime::component::types::{ComponentExtern, ComponentItem};
use wasmtime::component::{
    ComponentNamedList, ComponentType, Lift, LinkerInstance, Lower, Resource, ResourceType,
};
use wasmtime::{Result, StoreContextMut, bail, ensure};

use crate::guest::{CALL_FUEL, Guest, charge};

/// Stock runtimes import these whether or not the program uses them.
const PACKAGES: [&str; 7] = ["cli", "clocks", "filesystem", "http", "io", "random", "sockets"];

/// Each reading moves the monotonic clock by this much, so that a loop that waits for it ends.
const TICK_NANOS: u64 = 1000;

/// The host keeps a little for each handle until the call ends.
const MAX_HANDLES: usize = 100_000;

const MAX_RANDOM_BYTES: u64 = 1 << 20;

/// What a stream offers to take at once.
const WRITE_PERMIT: u64 = 64 << 10;

/// All that a guest can observe beyond its arguments. It follows from the call's time alone.
pub(crate) struct World {
    now: Time,
    /// The monotonic clock, which starts at 1 since Go takes 0 for a broken clock.
    nanos: u64,
    random: fastrand::Rng,
    /// By handle: when it is ready, if it is a pollable.
    ready_at: Vec<u64>,
    /// The fuel that the function under way has used beyond its call. With a unit for each nanosecond
    /// of sleep and ten for each random byte, the budget bounds all that a guest can ask for.
    owed: u64,
}

impl World {
    pub(crate) fn at(now: Time) -> Self {
        let random = fastrand::Rng::with_seed(now.as_millis());
        Self { now, nanos: 1, random, ready_at: Vec::new(), owed: 0 }
    }

    fn handle(&mut self, ready_at: u64) -> Result<(Resource<Handle>,)> {
        ensure!(self.ready_at.len() < MAX_HANDLES, "it opened over {MAX_HANDLES} WASI handles");
        self.ready_at.push(ready_at);
        Ok((Resource::new_own(self.ready_at.len() as u32 - 1),))
    }

    fn tick(&mut self) -> u64 {
        self.nanos = self.nanos.saturating_add(TICK_NANOS);
        self.nanos
    }

    fn ready_at(&self, handle: &Resource<Handle>) -> u64 {
        self.ready_at.get(handle.rep() as usize).copied().unwrap_or(0)
    }

    /// Sleeps, in no real time, until one of the pollables is ready. Returns those that are.
    fn poll(&mut self, handles: &[Resource<Handle>]) -> Result<Vec<u32>> {
        let Some(first) = handles.iter().map(|it| self.ready_at(it)).min() else {
            bail!("it polled nothing")
        };
        self.owed =
            first.saturating_sub(self.nanos).saturating_add(CALL_FUEL * handles.len() as u64);
        self.nanos = self.nanos.max(first);
        Ok((0..)
            .zip(handles)
            .filter(|(_, it)| self.ready_at(it) <= self.nanos)
            .map(|(at, _)| at)
            .collect())
    }

    fn random_bytes(&mut self, size: u64) -> Result<(Vec<u8>,)> {
        ensure!(
            size <= MAX_RANDOM_BYTES,
            "it asked for over {MAX_RANDOM_BYTES} random bytes at once"
        );
        let mut bytes = vec![0; size as usize];
        self.random.fill(&mut bytes);
        self.owed = 10 * size;
        Ok((bytes,))
    }
}

/// The one host type behind every WASI resource.
struct Handle;

type Own = Resource<Handle>;

#[derive(ComponentType, Lower)]
#[component(variant)]
enum StreamError {
    #[component(name = "last-operation-failed")]
    #[expect(dead_code, reason = "the type must have the case, though no stream here fails")]
    Failed(Own),
    #[component(name = "closed")]
    Closed,
}

#[derive(ComponentType, Lower)]
#[component(record)]
struct Datetime {
    seconds: u64,
    nanoseconds: u32,
}

/// `io/streams` for `wasi:io/streams@0.2.3`. `None` for what is not WASI 0.2.
pub(crate) fn interface(import: &str) -> Option<&str> {
    let (interface, version) = import.strip_prefix("wasi:")?.split_once('@')?;
    let (package, _) = interface.split_once('/')?;
    (PACKAGES.contains(&package) && version.starts_with("0.2.")).then_some(interface)
}

/// Defines all that a component imports from one interface.
pub(crate) fn define<'a>(
    instance: &mut LinkerInstance<'_, Guest>,
    interface: &str,
    items: impl Iterator<Item = (&'a str, ComponentExtern<'a>)>,
) -> Result<()> {
    for (name, item) in items {
        match item.ty {
            ComponentItem::Resource(_) => {
                instance.resource(name, ResourceType::host::<Handle>(), |_, _| Ok(()))?
            }
            ComponentItem::ComponentFunc(_) => {
                define_function(Function { instance, name }, interface)?
            }
            _ => {}
        }
    }
    Ok(())
}

fn define_function(function: Function<'_, '_>, interface: &str) -> Result<()> {
    let done = || Ok((Ok::<(), StreamError>(()),));
    match (interface, function.name.trim_start_matches("[method]")) {
        ("cli/environment", "get-environment") => {
            function.is(|_, ()| Ok((Vec::<(String, String)>::new(),)))
        }
        ("cli/environment", "get-arguments") => function.is(|_, ()| Ok((Vec::<String>::new(),))),
        ("cli/environment", "initial-cwd") => function.is(|_, ()| Ok((None::<String>,))),
        ("cli/exit", _) => function.faults("it exited".into()),
        ("cli/stdin" | "cli/stdout" | "cli/stderr", _) => function.is(|it, ()| it.world.handle(0)),
        ("cli/terminal-stdin" | "cli/terminal-stdout" | "cli/terminal-stderr", _) => {
            function.is(|_, ()| Ok((None::<Own>,)))
        }
        ("filesystem/preopens", _) => function.is(|_, ()| Ok((Vec::<(Own, String)>::new(),))),

        ("io/streams", "input-stream.read" | "input-stream.blocking-read") => {
            function.is(|_, _: (Own, u64)| Ok((Err::<Vec<u8>, _>(StreamError::Closed),)))
        }
        ("io/streams", "input-stream.subscribe" | "output-stream.subscribe") => {
            function.is(|it, _: (Own,)| it.world.handle(0))
        }
        ("io/streams", "output-stream.check-write") => {
            function.is(|_, _: (Own,)| Ok((Ok::<_, StreamError>(WRITE_PERMIT),)))
        }
        ("io/streams", "output-stream.write" | "output-stream.blocking-write-and-flush") => {
            function.is(move |it, (_, bytes): (Own, Vec<u8>)| {
                it.log.print(&bytes).and_then(|()| done())
            })
        }
        ("io/streams", "output-stream.flush" | "output-stream.blocking-flush") => {
            function.is(move |_, _: (Own,)| done())
        }

        ("io/poll", "pollable.ready") => {
            function.is(|it, (own,): (Own,)| Ok((it.world.ready_at(&own) <= it.world.tick(),)))
        }
        ("io/poll", "pollable.block") => {
            function.is(|it, (own,): (Own,)| it.world.poll(&[own]).map(drop))
        }
        ("io/poll", "poll") => function.is(|it, (all,): (Vec<Own>,)| Ok((it.world.poll(&all)?,))),
        ("clocks/monotonic-clock", "now") => function.is(|it, ()| Ok((it.world.tick(),))),
        ("clocks/monotonic-clock", "resolution") => function.is(|_, ()| Ok((TICK_NANOS,))),
        ("clocks/monotonic-clock", "subscribe-instant") => {
            function.is(|it, (at,)| it.world.handle(at))
        }
        ("clocks/monotonic-clock", "subscribe-duration") => {
            function.is(|it, (nanos,)| it.world.handle(it.world.nanos.saturating_add(nanos)))
        }
        ("clocks/wall-clock", "now") => {
            function.is(|it, ()| Ok((datetime(it.world.now.as_millis()),)))
        }
        ("clocks/wall-clock", "resolution") => function.is(|_, ()| Ok((datetime(1),))),

        ("random/random" | "random/insecure", "get-random-bytes" | "get-insecure-random-bytes") => {
            function.is(|it, (size,)| it.world.random_bytes(size))
        }
        ("random/random" | "random/insecure", _) => {
            function.is(|it, ()| Ok((it.world.random.u64(..),)))
        }
        ("random/insecure-seed", _) => {
            function.is(|it, ()| Ok(((it.world.random.u64(..), 0_u64),)))
        }

        (_, name) => function.faults(format!(
            "it called `{name}` of wasi:{interface}, but a policy has no files or network"
        )),
    }
}

fn datetime(millis: u64) -> Datetime {
    Datetime { seconds: millis / 1000, nanoseconds: (millis % 1000) as u32 * 1_000_000 }
}

/// An imported function that has yet to be defined.
struct Function<'a, 'b> {
    instance: &'a mut LinkerInstance<'b, Guest>,
    name: &'a str,
}

impl Function<'_, '_> {
    fn is<P, R>(
        self,
        body: impl Fn(&mut Guest, P) -> Result<R> + Send + Sync + 'static,
    ) -> Result<()>
    where
        P: ComponentNamedList + Lift + 'static,
        R: ComponentNamedList + Lower + 'static,
    {
        self.instance.func_wrap(
            self.name,
            move |mut store: StoreContextMut<'_, Guest>, arguments| {
                let result = body(store.data_mut(), arguments)?;
                let owed = std::mem::take(&mut store.data_mut().world.owed);
                charge(&mut store, owed).map(|_| result)
            },
        )
    }

    fn faults(self, cause: String) -> Result<()> {
        self.instance.func_new(self.name, move |_, _, _, _| bail!("{cause}"))
    }
}
