//! An HTTP client that costs the two cores as little as it can, and knows only this server.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub(crate) address: Arc<str>,
    pub(crate) token: Arc<str>,
}

pub(crate) struct Connection {
    stream: BufReader<TcpStream>,
    token: Arc<str>,
}

impl Endpoint {
    /// The same server, under a new token for this user.
    pub(crate) async fn submitter(&self, user: &str) -> Self {
        let role = json!({"role": "submitter", "user": user, "queues": ["*"]}).to_string();
        let token = self.connect().await.json("POST", &format!("tokens/{user}"), role).await;
        Self { address: self.address.clone(), token: token["token"].as_str().unwrap().into() }
    }

    pub(crate) async fn connect(&self) -> Connection {
        let stream = TcpStream::connect(&*self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Connection { stream: BufReader::with_capacity(2048, stream), token: self.token.clone() }
    }
}

impl Connection {
    /// Sends a request that must succeed, and returns the length of the answer's body.
    pub(crate) async fn open(&mut self, method: &str, path: &str, body: &[u8]) -> usize {
        let version = if path == "metrics" { "" } else { "/v1" };
        let head = format!(
            "{method} {version}/{path} HTTP/1.1\r\nAuthorization: Bearer {}\r\nContent-Length: {}\r\n\r\n",
            self.token,
            body.len()
        );
        self.stream.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
        let mut head = String::new();
        while self.stream.read_line(&mut head).await.unwrap() > 2 {}
        assert!(
            head.starts_with("HTTP/1.1 2"),
            "{method} {path}: {head}{}",
            String::from_utf8_lossy(self.stream.buffer())
        );
        head.lines()
            .find_map(|line| line.strip_prefix("content-length: "))
            .map_or(0, |it| it.parse().unwrap())
    }

    pub(crate) async fn send(
        &mut self,
        method: &str,
        path: &str,
        body: impl AsRef<[u8]>,
    ) -> Vec<u8> {
        let mut answer = vec![0; self.open(method, path, body.as_ref()).await];
        self.stream.read_exact(&mut answer).await.unwrap();
        answer
    }

    pub(crate) async fn json(&mut self, method: &str, path: &str, body: impl AsRef<[u8]>) -> Value {
        serde_json::from_slice(&self.send(method, path, body).await).unwrap()
    }

    /// The next chunk of a stream, which holds whole events.
    pub(crate) async fn chunk(&mut self) -> String {
        let mut size = String::new();
        self.stream.read_line(&mut size).await.unwrap();
        let mut chunk = vec![0; usize::from_str_radix(size.trim(), 16).unwrap() + 2];
        self.stream.read_exact(&mut chunk).await.unwrap();
        String::from_utf8(chunk).unwrap()
    }
}
