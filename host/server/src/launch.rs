//! Starts the engine and its policies, for whoever has a store and a source of config.

use std::sync::Arc;
use std::thread;

use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::oneshot;

use crate::clock::Clock;
use crate::config::{Config, ConfigSource};
use crate::embed::{Bell, Driver};
use crate::engine::{Engine, Handle};
use crate::error::{Error, Result};
use crate::files::Files;
use crate::model::SlotName;
use crate::policies::{Loader, NewSandbox};
use crate::store::{Components, Store};

/// All that an engine depends on.
pub(crate) struct Parts {
    pub(crate) store: Box<dyn Store>,
    pub(crate) source: Arc<dyn ConfigSource>,
    /// What `source` has just said.
    pub(crate) config: Config,
    pub(crate) components: Components,
    pub(crate) new_sandbox: NewSandbox,
}

/// An engine that has loaded its store, and decides nothing until [`Self::begin`].
pub(crate) struct Launched {
    pub(crate) engine: Handle,
    pub(crate) loader: Arc<Loader>,
    /// Closes when the engine's thread ends.
    pub(crate) end: oneshot::Receiver<()>,
    /// Versions of sharing policies that keep faulting.
    faulting: Option<UnboundedReceiver<(SlotName, u32)>>,
}

impl Launched {
    pub(crate) fn new(parts: Parts, clock: Clock) -> Result<Self> {
        let (sender, faulting) = mpsc::unbounded_channel();
        let (engine, inbox) = Handle::new(clock, sender);
        let state = Engine::new(engine.shared.clone(), Files::new(parts.config)?, parts.store)?;
        let (alive, end) = oneshot::channel::<()>();
        let spawned = thread::Builder::new().name("engine".into()).spawn(move || {
            state.run(&inbox);
            drop(alive);
        });
        spawned.map_err(Error::unavailable)?;
        let loader = Loader::new(
            engine.with_own_places(),
            parts.components,
            parts.source,
            parts.new_sandbox,
        );
        Ok(Self { engine, loader: loader.into(), end, faulting: Some(faulting) })
    }

    pub(crate) async fn set_admin_token(&self, secret: String) -> Result<()> {
        let stored = self.engine.write(|engine| {
            engine.replace_admin_token(secret);
            Ok(())
        });
        stored.await
    }

    /// Loads the policies, has the driver enter its cluster, and lets the engine decide.
    pub(crate) async fn begin(
        &mut self,
        force: bool,
        driver: Option<(Box<dyn Driver>, Bell)>,
    ) -> Result<()> {
        self.loader.start(force).await?;
        let shared = self.engine.shared.clone();
        let begun = self.engine.alone(move |engine| {
            if let Some((driver, bell)) = driver {
                _ = bell.0.set(shared);
                engine.attach(driver);
            }
            engine.begin()
        });
        begun.await?;

        tokio::spawn(self.engine.with_own_places().keep_probing());
        let loader = self.loader.clone();
        tokio::spawn(async move { loader.watch().await });
        let loader = self.loader.clone();
        tokio::spawn(async move { loader.keep_surveying().await });
        if let Some(faulting) = self.faulting.take() {
            tokio::spawn(set_aside_faulting(self.engine.clone(), self.loader.clone(), faulting));
        }
        Ok(())
    }
}

async fn set_aside_faulting(
    engine: Handle,
    loader: Arc<Loader>,
    mut faulting: UnboundedReceiver<(SlotName, u32)>,
) {
    while let Some((slot, number)) = faulting.recv().await {
        if let Err(error) = loader.set_aside(&slot, number).await {
            let noted = engine.alone(move |it| {
                it.note_refusal(Some(slot), Some(&error));
                Ok(())
            });
            _ = noted.await;
        }
    }
}
