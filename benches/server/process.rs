//! The server's process.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use crate::http::Endpoint;

pub(crate) struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

impl Server {
    pub(crate) fn start(folder: &Path, config: &str) -> (Self, Endpoint) {
        fs::write(folder.join("cluster.yaml"), config).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_heddle"));
        command.current_dir(folder).env("HEDDLE_CACHE", "").stdout(Stdio::piped());
        command.args([
            "serve",
            "cluster.yaml",
            "--listen",
            "127.0.0.1:0",
            "--format",
            "json",
            "--log-level",
            "warn",
        ]);
        let (mut server, mut line) = (Self(command.spawn().unwrap()), String::new());
        BufReader::new(server.0.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let greeting: Value = serde_json::from_str(&line).unwrap();
        let token = fs::read_to_string(greeting["token-file"].as_str().unwrap()).unwrap();
        (
            server,
            Endpoint {
                address: greeting["url"].as_str().unwrap()["http://".len()..].into(),
                token: token.trim().into(),
            },
        )
    }

    pub(crate) fn peak_mebibytes(&self) -> u64 {
        self.mebibytes("VmHWM:")
    }

    pub(crate) fn resident_mebibytes(&self) -> u64 {
        self.mebibytes("VmRSS:")
    }

    fn mebibytes(&self, key: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        let line = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
        line.trim().trim_end_matches(" kB").parse::<u64>().unwrap() >> 10
    }
}
