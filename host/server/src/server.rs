//! Starting the parts, and stopping them.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;

use heddle_sandbox::Sandbox;
use heddle_scenario::{Diagnostic, Scenario};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::sync::{oneshot, watch};

use crate::attestation::Attestation;
use crate::embed::Embedding;
use crate::engine::{Engine, Handle};
use crate::error::Result;
use crate::files::Files;
use crate::http::{self, App, Listener};
use crate::model::SlotName;
use crate::policies::Loader;
use crate::signals::Signals;
use crate::store::{Components, Folder, Store};
use crate::{access, demo};

/// How to run a server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Scenario files, which are watched for changes.
    pub files: Vec<PathBuf>,
    /// The data folder. `None` is one that is removed at the end.
    pub data: Option<PathBuf>,
    /// Where to listen. Port 0 takes a free one.
    pub listen: SocketAddr,
    /// The PEM files of a certificate chain and of its key.
    pub tls: Option<(PathBuf, PathBuf)>,
    /// Whether to serve plain HTTP beyond loopback.
    pub allows_plain: bool,
    /// Whether to take up the files' policies whatever they evict.
    pub force: bool,
    /// Whether to replace the token `admin`.
    pub renews_admin_token: bool,
    /// Whether to make up a cluster and its load, with `files` merged over it.
    pub is_demo: bool,
    /// Starts a sandbox, with whatever cache it should have.
    pub new_sandbox: fn() -> Result<Sandbox, Diagnostic>,
}

impl Options {
    /// A server with no files and a passing data folder.
    pub fn new(listen: SocketAddr) -> Self {
        Self {
            files: Vec::new(),
            data: None,
            listen,
            tls: None,
            allows_plain: false,
            force: false,
            renews_admin_token: false,
            is_demo: false,
            new_sandbox: || Sandbox::new().map_err(Diagnostic::new),
        }
    }
}

/// A server that has loaded its data and its policies, and has its port.
pub struct Server {
    app: App,
    listener: Listener,
    stop: watch::Sender<bool>,
    signal: Signals,
    faulting: UnboundedReceiver<(SlotName, u32)>,
    /// Closes when the engine's thread ends.
    engine_end: oneshot::Receiver<()>,
    dashboard: String,
    runtime: Runtime,
    _passing: Option<TempDir>,
}

impl Server {
    /// Opens the data folder, recovers what is in it, and loads the policies.
    pub fn start(options: &Options) -> Result<Self, Diagnostic> {
        Self::start_with(options, None)
    }

    /// The same, with the nodes, the jobs and the records in a driver's keeping.
    #[doc(hidden)]
    pub fn start_with(options: &Options, embedding: Option<Embedding>) -> Result<Self, Diagnostic> {
        let is_driven = embedding.is_some();
        let runtime = Runtime::new().map_err(Diagnostic::new)?;
        let listener = runtime.block_on(Listener::bind(options))?;
        let passing =
            options.data.is_none().then(TempDir::new).transpose().map_err(Diagnostic::new)?;
        let data = options
            .data
            .as_deref()
            .or(passing.as_ref().map(TempDir::path))
            .expect("one of them is there");
        // Before the folder is made, so that a slip in a file leaves nothing behind.
        let checked =
            (!options.is_demo).then(|| Scenario::load_live(&options.files)).transpose()?;
        let folder = Arc::new(Folder::open(data)?);
        let own = options.is_demo.then(|| demo::write_file(&folder)).transpose()?;
        let paths = Vec::from_iter(own.into_iter().chain(options.files.iter().cloned()));
        let files =
            Files::new(checked.map_or_else(|| Scenario::load_live(&paths), Ok)?, is_driven)?;
        let components = open_components(data, embedding.as_ref())?;
        let store = if is_driven { Store::in_memory() } else { Store::open(&folder.database()) }?;

        let (sender, faulting) = mpsc::unbounded_channel();
        let (engine, inbox) = Handle::new(sender);
        let (state, (alive, engine_end)) =
            (Engine::new(engine.shared.clone(), files, store, is_driven)?, oneshot::channel());
        let spawned = thread::Builder::new().name("engine".into()).spawn(move || {
            let _alive: oneshot::Sender<()> = alive;
            state.run(&inbox);
        });
        spawned.map_err(Diagnostic::new)?;

        let (attestation, stop) = (Arc::<Attestation>::default(), watch::Sender::new(false));
        let loader = Loader::new(
            engine.clone(),
            folder,
            components,
            attestation.clone(),
            paths,
            options.new_sandbox,
        );
        let app =
            App::new(engine, loader.into(), attestation, stop.subscribe(), listener.is_secure());
        let signal = runtime.block_on(async { Signals::listen() }).map_err(Diagnostic::new)?;
        let login = runtime
            .block_on(signal.unless_stopped(prepare(&app, options, embedding)))
            .inspect_err(|_| app.engine.stop())?;
        let dashboard = format!("{}/{login}", listener.url());
        Ok(Self {
            app,
            listener,
            stop,
            signal,
            faulting,
            engine_end,
            dashboard,
            runtime,
            _passing: passing,
        })
    }

    /// Such as `http://127.0.0.1:7340`.
    pub fn url(&self) -> String {
        self.listener.url()
    }

    /// The dashboard's address, which in a demo signs a viewer in.
    pub fn dashboard(&self) -> &str {
        &self.dashboard
    }

    /// The file to which the first admin's token has been written.
    pub fn token_file(&self) -> PathBuf {
        self.app.loader.folder.path.join("admin.token")
    }

    /// Serves until the process is told to end, and then answers the requests that are under way.
    pub fn run(self) -> Result<(), Diagnostic> {
        self.run_unless(std::future::pending())
    }

    /// The same, unless a driver fails first.
    #[doc(hidden)]
    pub fn run_unless(self, failure: impl Future<Output = Diagnostic>) -> Result<(), Diagnostic> {
        let Self { app, listener, stop, signal, faulting, mut engine_end, runtime, .. } = self;
        let outcome = runtime.block_on(async {
            let is_driven = app.engine.read(|it| Ok(it.is_driven())).await?;
            let loader = app.loader.clone();
            tokio::spawn(async move { loader.watch().await });
            let loader = app.loader.clone();
            tokio::spawn(async move { loader.keep_surveying().await });
            tokio::spawn(set_aside_faulting(app.clone(), faulting));
            let serving = tokio::spawn(listener.serve(http::router(app.clone(), is_driven), app.engine.shared.clone(), stop.subscribe()));
            tokio::select! {
                () = signal.stopped() => tracing::info!("stopping"),
                failure = failure => return Err(failure),
                _ = &mut engine_end => return Err(Diagnostic::new("the scheduler has failed; all that it had answered is stored")),
            }
            stop.send_replace(true);
            _ = serving.await;
            app.engine.stop();
            _ = engine_end.await;
            Ok(())
        });
        runtime.shutdown_background();
        outcome
    }
}

/// A driver's data folder does not outlast the process, so it may name a place that does.
fn open_components(data: &Path, embedding: Option<&Embedding>) -> Result<Components> {
    if let Some(folder) = embedding.and_then(|it| it.components.as_ref()) {
        match Components::open(folder) {
            Ok(components) => return Ok(components),
            Err(error) => tracing::warn!("pulled policies will not outlast this process: {error}"),
        }
    }
    Components::open(&data.join("components"))
}

/// Returns the path at which the dashboard opens.
async fn prepare(
    App { engine, loader, .. }: &App,
    options: &Options,
    embedding: Option<Embedding>,
) -> Result<String> {
    if let Some(records) = embedding.as_ref().map(|it| it.records.clone()) {
        engine.alone(move |it| it.restore_identities_and_data(&records)).await?;
    }
    let given = embedding.as_ref().map(|it| it.admin_token.clone());
    if given.is_some()
        || options.renews_admin_token
        || !engine.read(|it| Ok(it.has_admin())).await?
    {
        // The file comes first: after a crash between the two, the next start writes both again.
        let secret = given.map_or_else(access::new_secret, Ok)?;
        loader.folder.write_admin_token(&secret)?;
        let stored = engine.write(|it| {
            it.replace_admin_token(secret);
            Ok(())
        });
        stored.await?;
    }
    loader.start(options.force).await?;
    let shared = engine.shared.clone();
    let resumed = engine.alone(move |it| {
        if let Some(Embedding { driver, bell, records, .. }) = embedding {
            _ = bell.0.set(shared);
            it.attach(driver, &records)?;
        }
        it.resume()
    });
    resumed.await?;
    match options.is_demo {
        true => Ok(format!("login?token={}", demo::start(engine, loader).await?)),
        false => Ok(String::new()),
    }
}

async fn set_aside_faulting(app: App, mut faulting: UnboundedReceiver<(SlotName, u32)>) {
    while let Some((slot, number)) = faulting.recv().await {
        if let Err(error) = app.loader.set_aside(&slot, number).await {
            let noted = app.engine.alone(move |it| {
                it.note_refusal(Some(slot), Some(&error));
                Ok(())
            });
            _ = noted.await;
        }
    }
}
