//! A server's process, and ways to talk to it.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use heddle_client::{Client, Error, Request};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{column, until};

/// Killed when it is dropped.
pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub(crate) struct Server {
    pub(crate) process: Option<Process>,
    pub(crate) folder: TempDir,
    pub(crate) address: String,
    pub(crate) flags: Vec<&'static str>,
    /// What it has printed at its start.
    pub(crate) greeting: Value,
    admin: Option<Client>,
}

/// Below the ports that the system hands out, so that none is taken while a server restarts.
fn next_address() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!(
        "127.0.0.1:{}",
        20_000 + (std::process::id() * 131 + NEXT.fetch_add(1, Ordering::Relaxed)) % 12_000
    )
}

pub(crate) fn request<'a>(client: &'a Client, method: &'static str, target: &str) -> Request<'a> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let request = client.request(method, &Vec::from_iter(path.split('/')));
    query
        .split('&')
        .filter_map(|it| it.split_once('='))
        .fold(request, |it, (key, value)| it.query(key, Some(value)))
}

/// The status and the body, of a refusal too.
pub(crate) fn outcome(request: Request<'_>) -> (u16, Value) {
    match request.exchange() {
        Err(Error::Refused { status, body, .. }) => (status, body),
        answer => answer.unwrap(),
    }
}

impl Server {
    /// With `cluster.yaml` written, but not yet started.
    pub(crate) fn prepare(config: &str) -> Self {
        let (folder, address) = (TempDir::new().unwrap(), next_address());
        let server = Self {
            process: None,
            folder,
            address,
            flags: Vec::new(),
            greeting: Value::Null,
            admin: None,
        };
        server.write("cluster.yaml", config);
        server
    }

    pub(crate) fn new(config: &str) -> Self {
        let mut server = Self::prepare(config);
        server.start();
        server
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::write(self.path("new"), content).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
    }

    /// `heddle`, in the server's folder and as its admin.
    pub(crate) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.current_dir(&self.folder).args(arguments).env_remove("HEDDLE_TOKEN");
        command.env("HEDDLE_CACHE", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
        command.env("DOCKER_CONFIG", self.path("docker")).env_remove("HEDDLE_PLAIN_HTTP");
        command
            .env("HEDDLE_SERVER", self.url())
            .env("HEDDLE_TOKEN_FILE", self.path("data/admin.token"));
        command
    }

    /// The exit status, and both outputs.
    pub(crate) fn cli(&self, arguments: &[&str]) -> (i32, String) {
        let Output { status, stdout, stderr } = self.command(arguments).output().unwrap();
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    /// Both outputs go to the file `log`.
    pub(crate) fn spawn(&self, log: &str, arguments: &[&str]) -> Process {
        let log = File::create(self.path(log)).unwrap();
        Process(
            self.command(arguments).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap(),
        )
    }

    /// Returns the log of a server that refuses to start.
    pub(crate) fn try_start(&mut self) -> Result<(), String> {
        self.kill();
        let mut command = self.command(&[
            "serve",
            "cluster.yaml",
            "--data",
            "data",
            "--format",
            "json",
            "--listen",
            &self.address,
        ]);
        command
            .args(&self.flags)
            .stdout(Stdio::piped())
            .stderr(File::create(self.path("log")).unwrap());
        let (mut process, mut line) = (Process(command.spawn().unwrap()), String::new());
        BufReader::new(process.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        if line.is_empty() {
            assert_eq!(process.0.wait().unwrap().code(), Some(2), "{}", self.read("log"));
            if self.admin.is_none() && self.read("log").contains("cannot listen") {
                self.address = next_address();
                return self.try_start();
            }
            return Err(self.read("log"));
        }
        (self.process, self.greeting) = (Some(process), serde_json::from_str(&line).unwrap());
        self.admin = Some(self.client(&self.read("data/admin.token")));
        Ok(())
    }

    /// If it runs, it is killed first.
    #[track_caller]
    pub(crate) fn start(&mut self) {
        self.try_start().unwrap();
    }

    /// With `kill -9`.
    pub(crate) fn kill(&mut self) {
        self.process = None;
    }

    pub(crate) fn pid(&self) -> rustix::process::Pid {
        rustix::process::Pid::from_child(&self.process.as_ref().unwrap().0)
    }

    pub(crate) fn url(&self) -> String {
        self.greeting["url"]
            .as_str()
            .map_or_else(|| format!("http://{}", self.address), String::from)
    }

    pub(crate) fn client(&self, token: &str) -> Client {
        Client::new(&self.url(), token, fs::read(self.path("cert.pem")).ok().as_deref()).unwrap()
    }

    pub(crate) fn admin(&self) -> &Client {
        self.admin.as_ref().unwrap()
    }

    pub(crate) fn call(
        &self,
        method: &'static str,
        target: &str,
        body: impl ToString,
    ) -> (u16, Value) {
        outcome(request(self.admin(), method, target).json(body))
    }

    /// Must succeed.
    #[track_caller]
    pub(crate) fn send(&self, method: &'static str, target: &str, body: impl ToString) -> Value {
        let (status, body) = self.call(method, target, body);
        assert!(status < 300, "{method} {target}: {status} {body}");
        body
    }

    #[track_caller]
    pub(crate) fn get(&self, target: &str) -> Value {
        self.send("GET", target, "")
    }

    #[track_caller]
    pub(crate) fn submit(&self, job: Value) -> Value {
        self.send("POST", "jobs", job)
    }

    /// The secret of a new token.
    pub(crate) fn token(&self, name: &str, role: Value) -> String {
        self.send("POST", &format!("tokens/{name}"), role)["token"].as_str().unwrap().into()
    }

    /// One key of each of a job's tasks.
    #[track_caller]
    pub(crate) fn tasks(&self, job: &str, key: &str) -> String {
        column(&self.get(&format!("jobs/{job}/info"))["tasks"], key)
    }

    #[track_caller]
    pub(crate) fn await_tasks(&self, job: &str, states: &str) {
        until(&format!("the tasks of {job} are {states}"), || self.tasks(job, "state") == states);
    }

    /// All that are kept.
    pub(crate) fn events(&self) -> Vec<Value> {
        let stream = request(self.admin(), "GET", "events?after=0&follow=false").events().unwrap();
        stream.filter_map(|item| item.unwrap().1).collect()
    }

    pub(crate) fn events_of(&self, kind: &str) -> Value {
        json!(Vec::from_iter(self.events().into_iter().filter(|it| it["event"] == kind)))
    }

    /// Sends a request's head as it is, and returns the whole response.
    pub(crate) fn raw(&self, line: &str, headers: &str, body: &str) -> String {
        let (mut stream, mut response) = (TcpStream::connect(&self.address).unwrap(), Vec::new());
        let length = if headers.contains("Content-Length") {
            String::new()
        } else {
            format!("Content-Length: {}\r\n", body.len())
        };
        let request = format!(
            "{line} HTTP/1.1\r\nHost: x\r\nConnection: close\r\n{headers}{length}\r\n{body}"
        );
        stream.write_all(request.as_bytes()).unwrap();
        _ = stream.read_to_end(&mut response);
        String::from_utf8_lossy(&response).into_owned()
    }

    pub(crate) fn authorization(&self) -> String {
        format!("Authorization: Bearer {}\r\n", self.read("data/admin.token").trim())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The server's log:\n{:.6000}", self.read("log"));
        }
    }
}
