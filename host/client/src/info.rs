//! A job's peers as files, for programs that know nothing of Heddle.

use std::io::Write;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io, thread};

use heddle_wire::api::query::Polling;
use heddle_wire::api::{Info, JobState, Task};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{Client, Error};

const RETRY: Duration = Duration::from_secs(1);

/// The ports that runs take in turn. Kubernetes' node ports and Linux's passing ones are above them.
const RUN_PORTS: Range<u16> = 2222..30_000;

/// Keeps an ended task's position in `TF_CONFIG`. No name under `.invalid` ever resolves.
const ENDED_HOST: &str = "ended.invalid";

/// Keeps `app.json` in a folder current, and on request `hostfile` and `TF_CONFIG`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct InfoSync {
    /// The job's name.
    pub job: String,
    /// The folder, which is made if need be.
    pub dir: PathBuf,
    /// Whether to write nothing until no task is pending.
    pub waits: bool,
    /// Whether to end after the first write.
    pub is_once: bool,
    /// Whether `app.json` has the shape of a YARN service's.
    pub is_yarn: bool,
    /// Whether to write an Open MPI hostfile.
    pub hostfile: bool,
    /// The name and index of the task for which to write TensorFlow's `TF_CONFIG`.
    pub tf_task: Option<(String, u32)>,
    /// In `TF_CONFIG`, the port of the job's first task. Each further task has the next.
    /// With 0, each run has a port of its own, so that jobs can share a node.
    pub first_port: u16,
}

fn has_ended(task: &Task) -> bool {
    matches!(&*task.state, "finished" | "timed-out")
}

/// An address that could be read as anything else does not go into a launcher's files.
fn host_of(task: &Task) -> Result<Option<&str>, Error> {
    let is_plain = |it: &str| {
        !it.starts_with('-') && it.chars().all(|c| c.is_ascii_alphanumeric() || "._:-".contains(c))
    };
    match task.address.as_deref() {
        Some(address) if !is_plain(address) => Err(Error::Local(format!(
            "the task {}/{} is at {address:?}, which is not a host; set its node's `address`",
            task.name, task.index
        ))),
        address => Ok(address),
    }
}

impl InfoSync {
    /// A sync that writes `app.json` alone, from now until the job ends.
    pub fn new(job: impl Into<String>, dir: impl Into<PathBuf>) -> Self {
        Self {
            job: job.into(),
            dir: dir.into(),
            waits: false,
            is_once: false,
            is_yarn: false,
            hostfile: false,
            tf_task: None,
            first_port: 0,
        }
    }

    /// Once it has had an answer, it outlasts the server's restarts.
    pub fn run(&self, client: &Client) -> Result<(), Error> {
        fs::create_dir_all(&self.dir).map_err(|it| self.unwritable("", &it))?;
        let (mut revision, mut is_held_back, mut is_cut_off) = (None, self.waits, false);
        loop {
            let json = match client
                .request("GET", &["jobs", &self.job, "info"])
                .params(&Polling { after: revision, wait: None })
                .send()
            {
                Err(error) if error.is_passing() && revision.is_some() => {
                    if !std::mem::replace(&mut is_cut_off, true) {
                        tracing::warn!("{error}; the files stay as they are");
                    }
                    thread::sleep(RETRY);
                    continue;
                }
                answer => answer?,
            };
            is_cut_off = false;
            let info = Info::deserialize(&json).map_err(|it| {
                Error::Unreachable(format!("the answer is not a job's info: {it}"))
            })?;
            let is_over = !matches!(info.state, JobState::Pending | JobState::Running);
            if is_held_back && is_over {
                return Err(Error::Local(format!(
                    "the job `{}` is {}, so its tasks will not be placed",
                    self.job,
                    info.state.code()
                )));
            }
            // `TF_CONFIG` has no way to leave a task out.
            let is_awaited =
                |task: &Task| task.state == "pending" && (!task.joining || self.tf_task.is_some());
            is_held_back &= info.tasks.iter().any(is_awaited);
            if is_held_back && revision.is_none() {
                tracing::info!("waiting until the tasks of `{}` are placed", self.job);
            }
            if revision.replace(info.revision) != revision && !is_held_back {
                self.write(&info, &json)?;
                if self.is_once || is_over {
                    return Ok(());
                }
            }
        }
    }

    /// `app.json` comes last, so that whoever sees a new one finds the others new too.
    fn write(&self, info: &Info, json: &Value) -> Result<(), Error> {
        if self.hostfile {
            self.replace("hostfile", hostfile(&info.tasks)?)?;
        }
        if let Some(own) = &self.tf_task {
            self.replace("TF_CONFIG", self.tf_config(&info.tasks, own)?)?;
        }
        let service = self.is_yarn.then(|| crate::service::describe(info));
        self.replace("app.json", Some(format!("{:#}\n", service.as_ref().unwrap_or(json))))
    }

    /// `None` while a task is pending, since TensorFlow knows a task by its position.
    fn tf_config(
        &self,
        tasks: &[Task],
        (name, index): &(String, u32),
    ) -> Result<Option<String>, Error> {
        if !tasks.is_empty() && tasks.iter().all(|task| (&task.name, task.index) != (name, *index))
        {
            return Err(Error::Local(format!("the job `{}` has no task {name}/{index}", self.job)));
        }
        let mut cluster = Map::new();
        for (position, task) in tasks.iter().enumerate() {
            let host = match host_of(task)? {
                Some(host) => host,
                None if has_ended(task) => ENDED_HOST,
                None => return Ok(None),
            };
            let port = self.port(position, task)?;
            let peer = if host.contains(':') {
                format!("[{host}]:{port}")
            } else {
                format!("{host}:{port}")
            };
            cluster
                .entry(&task.name)
                .or_insert(json!([]))
                .as_array_mut()
                .into_iter()
                .for_each(|it| it.push(peer.clone().into()));
        }
        Ok((!tasks.is_empty()).then(|| {
            format!("{}\n", json!({"cluster": cluster, "task": {"type": name, "index": index}}))
        }))
    }

    /// Every task of a job works out the same ports, since they rest on the job's info alone.
    fn port(&self, position: usize, task: &Task) -> Result<u16, Error> {
        if self.first_port == 0 {
            let offset = task.run.unwrap_or(0).rem_euclid(RUN_PORTS.len() as i64);
            return Ok(RUN_PORTS.start + offset as u16);
        }
        u16::try_from(usize::from(self.first_port) + position)
            .map_err(|_| Error::Local("the job has more tasks than there are ports".into()))
    }

    /// A reader sees the old file or the new, never a part. `None` removes it.
    fn replace(&self, name: &str, text: Option<String>) -> Result<(), Error> {
        let replace = || {
            let Some(text) = text else {
                return fs::remove_file(self.dir.join(name))
                    .or_else(|it| (it.kind() == io::ErrorKind::NotFound).then_some(()).ok_or(it));
            };
            let mut builder = tempfile::Builder::new();
            // The job's processes may be another user's.
            #[cfg(unix)]
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644));
            let mut file = builder.tempfile_in(&self.dir)?;
            file.write_all(text.as_bytes())?;
            Ok(file.persist(self.dir.join(name)).map(drop)?)
        };
        replace().map_err(|it| self.unwritable(name, &it))
    }

    fn unwritable(&self, name: &str, cause: &io::Error) -> Error {
        Error::Local(format!("cannot write {}: {cause}", self.dir.join(name).display()))
    }
}

/// Each host once, with a slot for each task. `None` while one is pending that the job cannot do without.
fn hostfile(tasks: &[Task]) -> Result<Option<String>, Error> {
    let mut slots = Map::new();
    for task in tasks.iter().filter(|task| !has_ended(task) && !task.joining) {
        let Some(host) = host_of(task)? else { return Ok(None) };
        let count = slots.entry(host).or_insert(0.into());
        *count = (count.as_u64().unwrap_or(0) + 1).into();
    }
    Ok((!slots.is_empty())
        .then(|| slots.iter().map(|(host, count)| format!("{host} slots={count}\n")).collect()))
}
