//! Reports one node. Scripts and the TPM each have a thread, so that neither delays a heartbeat.

#[cfg(unix)]
mod attest;
mod command;
mod discover;
mod providers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::{Duration, Instant};

use heddle_wire::api::{Heartbeat, Node};
use heddle_wire::spec::NodeSpec;
use serde_json::{Value, json};

use self::providers::Providers;
use crate::{Client, Error};

/// Attributes, with `partition`, `rack` and `address`.
type Labels = BTreeMap<String, String>;

/// The pause between tries until the server has said how often it wants to hear.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

/// When a report that the server has refused is sent again.
const RETRY_REPORT: Duration = Duration::from_secs(30);

/// What to say of this machine, beyond what can be discovered.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Agent {
    /// The node's name.
    pub name: String,
    /// Quantities that replace or add to the discovered ones.
    pub resources: BTreeMap<String, String>,
    /// The same for attributes, `partition`, `rack` and `address`.
    pub labels: BTreeMap<String, String>,
    /// Programs whose output gives further labels. A later one's win.
    pub providers: Vec<PathBuf>,
    /// How often each runs, which is also how long it may take.
    pub provide_every: Duration,
    /// How long a failing provider's last values stay.
    pub expire_after: Duration,
    /// A TPM's device, or a software TPM's socket.
    pub tpm: Option<PathBuf>,
    /// The event logs to send with each quote.
    pub logs: Vec<PathBuf>,
}

impl Default for Agent {
    /// The node has the machine's name.
    fn default() -> Self {
        let (resources, labels, providers, tpm, logs) = Default::default();
        let (provide_every, expire_after) = (Duration::from_secs(60), Duration::from_secs(300));
        Self {
            name: discover::host_name(),
            resources,
            labels,
            providers,
            provide_every,
            expire_after,
            tpm,
            logs,
        }
    }
}

/// Logs a trouble when it begins, when it changes and when it ends.
#[derive(Default)]
struct Trouble(Option<String>);

impl Trouble {
    fn note(&mut self, what: &str, error: Option<String>) {
        match &error {
            _ if error == self.0 => {}
            Some(error) => tracing::warn!("{what} fails: {error}"),
            None => tracing::info!("{what} works again"),
        }
        self.0 = error;
    }
}

impl Agent {
    /// Discovers the machine, runs each provider once, and returns the report that a server would get.
    pub fn describe(&self) -> Result<Value, Error> {
        Ok(json!(self.report(&discover::machine(), Providers::start(self)?.labels())))
    }

    fn report(&self, machine: &discover::Machine, provided: Labels) -> NodeSpec {
        let resources = BTreeMap::from_iter(machine.resources.iter().chain(&self.resources));
        let mut labels = Labels::from_iter(
            machine.labels.clone().into_iter().chain(self.labels.clone()).chain(provided),
        );
        let [partition, rack] = ["partition", "rack"].map(|key| labels.remove(key));
        NodeSpec {
            partition,
            rack,
            resources: resources
                .into_iter()
                .map(|(name, it)| (name.clone(), it.as_str().into()))
                .collect(),
            attributes: labels.into_iter().map(|(key, it)| (key, Some(it.into()))).collect(),
            ..NodeSpec::default()
        }
    }

    /// Runs until the server refuses its token or its first report. It outlasts the server's restarts.
    pub fn run(&self, client: &Client) -> Result<std::convert::Infallible, Error> {
        let (machine, providers, attester) =
            (discover::machine(), Providers::start(self)?, self.start_attester(client)?);
        let (mut pause, mut has_joined, mut reporting, mut beating) =
            (FIRST_PAUSE, false, Trouble::default(), Trouble::default());
        // What the server has last been sent, and if it has refused that, when to try again.
        let mut sent: Option<(NodeSpec, Option<Instant>)> = None;
        // The server cannot know that the machine has just booted, perhaps into something else.
        let mut owes_quote = true;
        loop {
            let report = self.report(&machine, providers.labels());
            if sent.as_ref().is_none_or(|(last, retry)| {
                *last != report || retry.is_some_and(|it| it <= Instant::now())
            }) {
                let outcome = self.send_report(client, &report, has_joined);
                has_joined |= outcome.is_ok();
                match outcome {
                    Err(error) if error.is_passing() => {}
                    Err(error) if error.code() != Some("conflict") && !has_joined => {
                        return Err(error);
                    }
                    outcome => {
                        sent =
                            Some((report, outcome.is_err().then(|| Instant::now() + RETRY_REPORT)));
                        reporting.note("the report", outcome.err().map(|it| it.to_string()));
                    }
                }
            }
            let beat = client
                .request("POST", &["nodes", &self.name, "heartbeat"])
                .patience(pause.max(FIRST_PAUSE) * 2)
                .answer::<Heartbeat>();
            match &beat {
                Ok(answer) => {
                    pause = Duration::try_from_secs_f64(answer.every).unwrap_or(pause);
                    owes_quote |= answer.attest;
                    owes_quote =
                        owes_quote && attester.as_ref().is_some_and(|it| it.try_send(()).is_err());
                }
                Err(error) if error.code() == Some("not-found") => sent = None,
                Err(error) if error.is_passing() => {}
                Err(_) => return Err(beat.expect_err("it has been matched")),
            }
            beating.note("the heartbeat", beat.err().map(|it| it.to_string()));
            // Nodes that have started together drift apart.
            thread::sleep(pause.mul_f64(0.8 + 0.2 * fastrand::f64()));
        }
    }

    fn send_report(
        &self,
        client: &Client,
        report: &NodeSpec,
        has_joined: bool,
    ) -> Result<(), Error> {
        let request = client.request("PUT", &["nodes", &self.name, "report"]).body(report);
        let node: Node = request.patience(Duration::from_secs(10)).answer()?;
        if !has_joined {
            tracing::info!(
                "the server has the node {:?} in the partition {:?}",
                node.name,
                node.partition
            );
        }
        for warning in &node.warnings {
            tracing::warn!("the server says: {warning:?}");
        }
        Ok(())
    }

    /// Each message to the result asks for a quote, unless one is under way.
    fn start_attester(&self, client: &Client) -> Result<Option<SyncSender<()>>, Error> {
        let Some(path) = &self.tpm else { return Ok(None) };
        #[cfg(not(unix))]
        return Err(Error::Local(format!("{}: attesting needs a Unix system", path.display())));
        #[cfg(unix)]
        {
            let attester = attest::Attester::new(
                client.clone(),
                self.name.clone(),
                path.clone(),
                self.logs.clone(),
            )?;
            let (sender, requests) = mpsc::sync_channel(0);
            thread::spawn(move || {
                let mut trouble = Trouble::default();
                requests.iter().for_each(|()| {
                    trouble.note("attesting", attester.attest().err().map(|it| it.to_string()))
                });
            });
            Ok(Some(sender))
        }
    }
}
