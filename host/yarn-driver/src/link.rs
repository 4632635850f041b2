//! The process's side of the pipes: a thread that reads, a thread that writes, and the server between.

use std::io::{self, BufRead, Write};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use heddle_scenario::Diagnostic;
use heddle_server::embed::{Bell, ConfigSource, Embedding, Reloader};
use heddle_server::{Options, Server};

use crate::config::{RESERVED, Source};
use crate::driver::Driver;
use crate::protocol::{Order, Question, Report, VERSION};

/// In seconds. The plug-in writes a line in each.
const MAX_SILENCE: u32 = 20;

/// Reads the files as [`run`] would.
pub fn check(options: &Options) -> Result<(), Diagnostic> {
    Source::new(options.files.clone()).read().map(drop)
}

/// Schedules until the plug-in closes standard input or falls silent, or the process is told to end.
pub fn run(options: &Options) -> Result<(), Diagnostic> {
    let (orders, to_write) = mpsc::channel();
    spawn("orders", move || write_orders(&to_write))?;
    let (reports, inbox) = mpsc::channel();
    let source = Arc::new(Source::new(options.files.clone()));
    let intake =
        Intake { source: source.clone(), reports, bell: Bell::default(), silence: Arc::default() };

    // The first line is the whole cluster, which the engine must have before it decides.
    let Some(cluster) = read_reports()? else { return Ok(()) };
    let early_reloads = intake.take(cluster);
    let embedding = Embedding {
        driver: Box::new(Driver::new(inbox, orders.clone(), source.clone())),
        bell: intake.bell.clone(),
        records: None,
        config: source,
        accounts: None,
        reserved: RESERVED,
    };
    let server = Server::start_embedded(options, embedding)?;
    tracing::info!(
        "the dashboard is at {}, and the first admin's token is in {}",
        server.dashboard(),
        server.token_file().display()
    );
    _ = orders.send(vec![Order::Ready { dashboard: server.url() }]);

    let reloader = server.reloader();
    let (end, mut ended) = tokio::sync::mpsc::unbounded_channel();
    let (silence, early_end) = (intake.silence.clone(), end.clone());
    spawn("silence", move || _ = early_end.send(Err(await_silence(&silence))))?;
    spawn("reports", move || _ = end.send(intake.follow(early_reloads, &reloader)))?;
    server.run_until(async { ended.recv().await.expect("the thread for silence always sends") })
}

/// A ResourceManager that hangs loses its place to a standby, which needs the data folder. Seconds are
/// counted, so that a pause of this process is not held against the plug-in.
fn await_silence(silence: &AtomicU32) -> Diagnostic {
    while silence.fetch_add(1, Ordering::Relaxed) < MAX_SILENCE {
        thread::sleep(Duration::from_secs(1));
    }
    Diagnostic::new(format!("the ResourceManager has been silent for {MAX_SILENCE} s"))
}

/// Refuses a plug-in of another release.
pub fn check_protocol(protocol: u32) -> Result<(), Diagnostic> {
    if protocol == VERSION {
        return Ok(());
    }
    Err(Diagnostic::new(format!(
        "the plug-in speaks version {protocol} of their protocol, and this binary version {VERSION}; \
         install heddle-yarn.jar and heddle from the same release"
    )))
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<(), Diagnostic> {
    thread::Builder::new().name(name.into()).spawn(work).map(drop).map_err(Diagnostic::new)
}

/// `None` at the end of the input. A line without its end is from a plug-in that has died.
fn read_reports() -> Result<Option<Vec<Report>>, Diagnostic> {
    let refuse = |cause: &dyn std::fmt::Display| {
        Diagnostic::new(format!("standard input is not from the plug-in for YARN: {cause}"))
    };
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line).map_err(|cause| refuse(&cause))?;
    if !line.ends_with(b"\n") {
        return Ok(None);
    }
    serde_json::from_slice(&line).map(Some).map_err(|cause| refuse(&cause))
}

/// A failure means that the plug-in is gone, which the reader sees too.
fn write_orders(all: &mpsc::Receiver<Vec<Order>>) {
    for orders in all {
        let mut line = serde_json::to_vec(&orders).expect("an order is plain data");
        line.push(b'\n');
        if io::stdout().lock().write_all(&line).is_err() {
            return;
        }
    }
}

/// Passes reports on to the engine's thread, but for those that bear on the config.
struct Intake {
    source: Arc<Source>,
    reports: mpsc::Sender<Vec<Report>>,
    bell: Bell,
    /// The seconds since the last line.
    silence: Arc<AtomicU32>,
}

impl Intake {
    fn follow(&self, mut reloads: Vec<u64>, reloader: &Reloader) -> Result<(), Diagnostic> {
        loop {
            for id in reloads {
                let (reloader, reports, bell) =
                    (reloader.clone(), self.reports.clone(), self.bell.clone());
                // A policy may take seconds to compile.
                spawn("reload", move || {
                    let refusal = reloader.reload("(rmadmin)").err().map(|error| error.to_string());
                    _ = reports.send(vec![Report::Reloaded { id, refusal }]);
                    bell.ring();
                })?;
            }
            let Some(reports) = read_reports()? else { return Ok(()) };
            self.silence.store(0, Ordering::Relaxed);
            reloads = self.take(reports);
        }
    }

    /// Returns the ids of the questions that ask for a reload.
    fn take(&self, reports: Vec<Report>) -> Vec<u64> {
        let mut reloads = Vec::new();
        let mut for_driver = Vec::with_capacity(reports.len());
        for report in reports {
            match report {
                Report::Labels(labels) => self.source.set_labels(labels),
                Report::Question { id, about: Question::Reload } => reloads.push(id),
                other => for_driver.push(other),
            }
        }
        _ = self.reports.send(for_driver);
        self.bell.ring();
        reloads
    }
}
