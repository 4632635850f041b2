//! A server: an engine, its data folder and its port.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use heddle_sandbox::Sandbox;
use heddle_scenario::Diagnostic;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::watch;

use crate::clock::Clock;
use crate::config::{ConfigSource, ScenarioFiles};
use crate::embed::{Accounts, Bell, Driver, Embedding, Reloader, Reserved};
use crate::error::{Error, Result};
use crate::http::{self, App, Listener};
use crate::launch::{Launched, Parts};
use crate::signals::Signals;
use crate::store::{Components, DriverFolderStore, Folder, FolderStore, RecordStore, Store};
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
    launched: Launched,
    listener: Listener,
    stop: watch::Sender<bool>,
    signal: Signals,
    dashboard: String,
    runtime: Runtime,
    _passing: Option<TempDir>,
}

/// What differs between a server of its own and an embedded one.
struct Setup {
    parts: Parts,
    folder: Folder,
    /// The folder, if it goes with the server.
    passing: Option<TempDir>,
    /// `None` keeps the one that the store has.
    admin_token: Option<String>,
    driver: Option<(Box<dyn Driver>, Bell)>,
    reserved: Reserved,
    accounts: Option<Arc<dyn Accounts>>,
}

impl Setup {
    fn standalone(options: &Options) -> Result<Self> {
        let mut source = ScenarioFiles::new(options.files.clone());
        // Before the folder is made, so that a slip in a file leaves nothing behind.
        let checked = (!options.is_demo).then(|| source.read()).transpose()?;
        let (folder, passing) = open_folder(options.data.clone())?;
        if options.is_demo {
            source = ScenarioFiles::new(
                [vec![demo::write_file(&folder)?], options.files.clone()].concat(),
            );
        }
        let parts = Parts {
            config: checked.map_or_else(|| source.read(), Ok)?,
            source: Arc::new(source),
            store: Box::new(FolderStore::open(&folder)?),
            components: Components::open(&folder.components())?,
            new_sandbox: options.new_sandbox,
        };
        let admin_token = options.renews_admin_token.then(access::new_secret).transpose()?;
        Ok(Self {
            parts,
            folder,
            passing,
            admin_token,
            driver: None,
            reserved: Reserved::default(),
            accounts: None,
        })
    }

    fn embedded(options: &Options, embedding: Embedding) -> Result<Self> {
        let config = embedding.config.read()?;
        let data = options.data.clone().filter(|_| embedding.records.is_none());
        let (folder, passing) = open_folder(data)?;
        let mut components = None;
        let mut admin_token = options.renews_admin_token.then(access::new_secret).transpose()?;
        let store: Box<dyn Store> = match embedding.records {
            Some(records) => {
                components = records.components.and_then(|path| open_lasting_components(&path));
                admin_token = Some(records.admin_token);
                Box::new(RecordStore::new(records.keeper)?)
            }
            None => Box::new(DriverFolderStore(FolderStore::open(&folder)?)),
        };
        let parts = Parts {
            config,
            source: embedding.config,
            store,
            components: components.map_or_else(|| Components::open(&folder.components()), Ok)?,
            new_sandbox: options.new_sandbox,
        };
        Ok(Self {
            parts,
            folder,
            passing,
            admin_token,
            driver: Some((embedding.driver, embedding.bell)),
            reserved: embedding.reserved,
            accounts: embedding.accounts,
        })
    }
}

fn open_lasting_components(path: &Path) -> Option<Components> {
    let warn =
        |error: &Error| tracing::warn!("pulled policies will not outlast this process: {error}");
    Components::open(path).inspect_err(warn).ok()
}

/// Without a path it makes a folder that goes with the second result.
fn open_folder(path: Option<PathBuf>) -> Result<(Folder, Option<TempDir>)> {
    match path {
        Some(path) => Ok((Folder::open(&path)?, None)),
        None => {
            let passing = TempDir::new().map_err(Error::storage)?;
            Ok((Folder::open(passing.path())?, Some(passing)))
        }
    }
}

impl Server {
    /// Opens the data folder, recovers what is in it, and loads the policies.
    pub fn start(options: &Options) -> Result<Self, Diagnostic> {
        Self::start_from(options, || Setup::standalone(options))
    }

    /// The same, with a driver's config in place of the options' `files`.
    #[doc(hidden)]
    pub fn start_embedded(options: &Options, embedding: Embedding) -> Result<Self, Diagnostic> {
        Self::start_from(options, || Setup::embedded(options, embedding))
    }

    fn start_from(
        options: &Options,
        set_up: impl FnOnce() -> Result<Setup>,
    ) -> Result<Self, Diagnostic> {
        let runtime = Runtime::new().map_err(Diagnostic::new)?;
        let listener = runtime.block_on(Listener::bind(options))?;
        let Setup { parts, folder, passing, admin_token, driver, reserved, accounts } = set_up()?;
        let is_standalone = driver.is_none();
        let mut launched = Launched::new(parts, Clock::start()).map_err(|error| {
            if !is_standalone || error.code != "conflict" {
                return error;
            }
            let stored = folder.path.display();
            error.adding(format!("that is stored in {stored}, and --data names another folder"))
        })?;
        let stop = watch::Sender::new(false);
        let app =
            App::new(&launched, folder, reserved, accounts, stop.subscribe(), listener.is_secure());
        let signal = runtime.block_on(async { Signals::listen() }).map_err(Diagnostic::new)?;
        let prepare = async {
            provide_admin_token(&launched, &app.folder, admin_token).await?;
            launched.begin(options.force, driver).await?;
            if !options.is_demo {
                return Ok(String::new());
            }
            Ok(format!("login?token={}", demo::start(&app.engine, &app.loader).await?))
        };
        let login =
            runtime.block_on(signal.unless_stopped(prepare)).inspect_err(|_| app.engine.stop())?;
        let dashboard = format!("{}/{login}", listener.url());
        Ok(Self { app, launched, listener, stop, signal, dashboard, runtime, _passing: passing })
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
        self.app.folder.admin_token()
    }

    /// For a driver whose operators ask their own cluster to read the files again.
    #[doc(hidden)]
    pub fn reloader(&self) -> Reloader {
        Reloader { loader: self.launched.loader.clone(), runtime: self.runtime.handle().clone() }
    }

    /// Serves until the process is told to end, and then answers the requests that are under way.
    pub fn run(self) -> Result<(), Diagnostic> {
        self.run_unless(std::future::pending())
    }

    /// The same, unless a driver fails first.
    #[doc(hidden)]
    pub fn run_unless(self, failure: impl Future<Output = Diagnostic>) -> Result<(), Diagnostic> {
        self.run_until(async { Err(failure.await) })
    }

    /// The same, but a driver can also end it as a signal does.
    #[doc(hidden)]
    pub fn run_until(
        self,
        end: impl Future<Output = Result<(), Diagnostic>>,
    ) -> Result<(), Diagnostic> {
        let Self { app, mut launched, listener, stop, signal, runtime, .. } = self;
        let outcome = runtime.block_on(async {
            let (router, shared) = (http::router(app), launched.engine.shared.clone());
            let serving = tokio::spawn(listener.serve(router, shared, stop.subscribe()));
            tokio::select! {
                () = signal.stopped() => tracing::info!("stopping"),
                end = end => end?,
                _ = &mut launched.end => {
                    return Err(Diagnostic::new("the scheduler has failed; all that it had answered is stored"));
                }
            }
            stop.send_replace(true);
            _ = serving.await;
            launched.engine.stop();
            _ = launched.end.await;
            Ok(())
        });
        runtime.shutdown_background();
        outcome
    }
}

/// Takes up the secret that is given, or makes one if there is no admin yet.
async fn provide_admin_token(
    launched: &Launched,
    folder: &Folder,
    given: Option<String>,
) -> Result<()> {
    if given.is_none() && launched.engine.read(|it| Ok(it.has_admin())).await? {
        return Ok(());
    }
    let secret = given.map_or_else(access::new_secret, Ok)?;
    // The file comes first: after a crash between the two, the next start writes both again.
    folder.write_admin_token(&secret)?;
    launched.set_admin_token(secret).await
}
