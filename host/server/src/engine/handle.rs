//! How other threads reach the engine.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, broadcast, mpsc::UnboundedSender, oneshot};

use super::Engine;
use super::health::Health;
use crate::access::Caller;
use crate::clock::Clock;
use crate::error::{Error, Result};
use crate::metrics::Metrics;
use crate::model::SlotName;
use crate::store::Logged;

/// The most requests that wait for the engine through one handle and its clones.
const MAX_WAITING: usize = 16_384;

/// Between two probes of the engine's lag.
const PROBE_PAUSE: Duration = Duration::from_millis(500);

/// How many commits an event stream may fall behind before it must read from the store.
const STREAM_SLACK: usize = 64;

/// Runs after the commit, and is told how that went.
pub(super) type Reply = Box<dyn FnOnce(&mut Engine, Result<()>) + Send>;

type Act<T> = Box<dyn FnOnce(&mut Engine) -> T + Send>;

pub(crate) enum Message {
    /// Shares a commit with its neighbours.
    Together(Act<Option<Reply>>),
    /// Runs when all before it is committed, and commits for itself.
    Alone(Act<()>),
    Stop,
}

/// What the engine keeps up to date for the other threads.
pub(crate) struct Shared {
    pub(crate) clock: Clock,
    pub(crate) metrics: Metrics,
    pub(crate) health: Health,
    pub(crate) max_connections: AtomicU32,
    /// How many nodes send heartbeats.
    pub(crate) agents: AtomicU32,
    /// By the hash of their secrets.
    pub(super) callers: RwLock<HashMap<String, Caller>>,
    /// The same for those whose secrets a driver's cluster has given out.
    guests: RwLock<HashMap<String, Caller>>,
    pub(crate) events: broadcast::Sender<Arc<[Logged]>>,
    /// Versions of sharing policies that keep faulting.
    pub(super) faulting: UnboundedSender<(SlotName, u32)>,
    inbox: Sender<Message>,
}

impl Shared {
    /// Whose secret has this hash, if it is good now.
    pub(crate) fn caller(&self, hash: &str) -> Result<Caller> {
        let caller = self.callers.read().expect("no holder panics").get(hash).cloned();
        let caller =
            caller.or_else(|| self.guests.read().expect("no holder panics").get(hash).cloned());
        let caller = caller.ok_or_else(|| {
            Error::unauthorized("the token is unknown, or has been revoked or rotated")
        })?;
        match caller.expires {
            Some(time) if time <= self.clock.now() => Err(Error::unauthorized(format!(
                "the token `{}` has expired at {time}",
                caller.name
            ))),
            _ => Ok(caller),
        }
    }

    /// All the secrets of one guest share an allowance.
    pub(crate) fn add_guest(&self, mut guest: Caller) {
        let (mut guests, now) = (self.guests.write().expect("no holder panics"), self.clock.now());
        if let Some(other) = guests.values().find(|other| other.name == guest.name) {
            guest.allowance = other.allowance.clone();
        }
        guests.retain(|_, other| other.expires.is_some_and(|time| time > now));
        guests.insert(guest.hash.clone(), guest);
    }

    /// For a policy's answers, whose number the engine bounds itself.
    pub(crate) fn tell(&self, act: impl FnOnce(&mut Engine) + Send + 'static) {
        _ = self.inbox.send(Message::Together(Box::new(|engine| {
            act(engine);
            None
        })));
    }
}

#[derive(Clone)]
pub(crate) struct Handle {
    pub(crate) shared: Arc<Shared>,
    places: Arc<Semaphore>,
}

impl Handle {
    pub(crate) fn new(
        clock: Clock,
        faulting: UnboundedSender<(SlotName, u32)>,
    ) -> (Self, Receiver<Message>) {
        let (inbox, receiver) = mpsc::channel();
        let shared = Shared {
            clock,
            metrics: Metrics::default(),
            max_connections: AtomicU32::new(0),
            callers: RwLock::default(),
            guests: RwLock::default(),
            events: broadcast::Sender::new(STREAM_SLACK),
            faulting,
            health: Health::default(),
            agents: AtomicU32::new(0),
            inbox,
        };
        (Self { shared: shared.into(), places: Semaphore::new(MAX_WAITING).into() }, receiver)
    }

    /// A handle whose requests are not refused however many of this one's are waiting.
    pub(crate) fn with_own_places(&self) -> Self {
        Self { shared: self.shared.clone(), places: Semaphore::new(MAX_WAITING).into() }
    }

    /// Keeps [`Health::lag`] up to date.
    pub(crate) async fn keep_probing(self) {
        loop {
            self.shared.health.note_probe(Instant::now());
            _ = self.read(|_| Ok(())).await;
            self.shared.health.note_answer(Instant::now());
            tokio::time::sleep(PROBE_PAUSE).await;
        }
    }

    /// Looks at what is committed.
    pub(crate) async fn read<R: Send + 'static>(
        &self,
        look: impl FnOnce(&mut Engine) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        self.send(|answer| {
            let reply: Reply = Box::new(|engine, _| answer(look(engine)));
            Message::Together(Box::new(|_| Some(reply)))
        })
        .await
    }

    /// Makes a change. `act` must leave all as it was if it fails.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.write_and_read(act, |_, outcome| Ok(outcome)).await
    }

    /// Makes a change, and looks at what the scheduler has made of it.
    pub(crate) async fn write_and_read<T: Send + 'static, R: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Engine) -> Result<T> + Send + 'static,
        look: impl FnOnce(&mut Engine, T) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        self.send(|answer| {
            Message::Together(Box::new(|engine| {
                let outcome = engine.check_writable().and_then(|()| act(engine));
                Some(Box::new(|engine, committed| {
                    answer(committed.and(outcome).and_then(|it| look(engine, it)))
                }))
            }))
        })
        .await
    }

    /// Like [`Self::read`], for a look whose cost grows with the cluster or with what its caller has sent.
    pub(crate) async fn read_paced<R: Send + 'static, Look>(
        &self,
        caller: &Caller,
        mut look: Look,
    ) -> Result<R>
    where
        Look: FnOnce(&mut Engine) -> Result<R> + Send + 'static,
    {
        let mut place = None;
        loop {
            caller.allowance.reading.wait(&mut place).await;
            let pace = caller.allowance.reading.clone();
            match self.read(move |engine| Ok(pace.try_to_run(look, engine))).await? {
                Ok(outcome) => return outcome,
                Err(put_off) => look = put_off,
            }
        }
    }

    /// The same for [`Self::write_and_read`].
    pub(crate) async fn write_paced<T: Send + 'static, R: Send + 'static, Act>(
        &self,
        caller: &Caller,
        mut act: Act,
        look: impl FnOnce(&mut Engine, T) -> Result<R> + Clone + Send + 'static,
    ) -> Result<R>
    where
        Act: FnOnce(&mut Engine) -> Result<T> + Send + 'static,
    {
        let mut place = None;
        loop {
            caller.allowance.writing.wait(&mut place).await;
            let (pace, look) = (caller.allowance.writing.clone(), look.clone());
            let tried = self.write_and_read(
                move |engine| Ok(pace.try_to_run(act, engine)),
                |engine, tried| match tried {
                    Ok(outcome) => look(engine, outcome?).map(Ok),
                    Err(put_off) => Ok(Err(put_off)),
                },
            );
            match tried.await? {
                Ok(answer) => return Ok(answer),
                Err(put_off) => act = put_off,
            }
        }
    }

    /// For a change to more than the model, which a failed commit must not leave half made.
    pub(crate) async fn alone<R: Send + 'static>(
        &self,
        act: impl FnOnce(&mut Engine) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        self.send(|answer| Message::Alone(Box::new(|engine| answer(act(engine))))).await
    }

    async fn send<R: Send + 'static>(
        &self,
        message: impl FnOnce(Box<dyn FnOnce(Result<R>) + Send>) -> Message,
    ) -> Result<R> {
        let place = self.places.clone().try_acquire_owned();
        let place = place.map_err(|_| {
            Error::unavailable(format!("{MAX_WAITING} requests are waiting already"))
        })?;
        let (sender, receiver) = oneshot::channel();
        _ = self.shared.inbox.send(message(Box::new(move |result| {
            _ = sender.send(result);
            drop(place);
        })));
        receiver.await.unwrap_or_else(|_| Err(Error::unavailable("the server is stopping")))
    }

    /// The engine commits what it has been sent, and ends.
    pub(crate) fn stop(&self) {
        _ = self.shared.inbox.send(Message::Stop);
    }
}
