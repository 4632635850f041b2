//! An HTTP server on loopback, for what a real registry cannot be made to do.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

#[derive(Clone, Debug)]
pub(super) struct Request {
    /// With the query.
    pub(super) path: String,
    pub(super) authorization: Option<String>,
    pub(super) body: Vec<u8>,
}

pub(super) struct Stub {
    pub(super) host: String,
    seen: Arc<Mutex<Vec<Request>>>,
}

impl Stub {
    /// It serves until the tests end.
    pub(super) fn new(serve: impl Fn(&Request, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let stub = Self { host: listener.local_addr().unwrap().to_string(), seen: Arc::default() };
        let (seen, serve) = (stub.seen.clone(), Arc::new(serve));
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let (seen, serve) = (seen.clone(), serve.clone());
                thread::spawn(move || match read_request(&stream) {
                    Some(request) => {
                        seen.lock().unwrap().push(request.clone());
                        serve(&request, &mut stream);
                    }
                    None => answer(&mut stream, "400 Bad Request", ""),
                });
            }
        });
        stub
    }

    pub(super) fn requests(&self) -> Vec<Request> {
        self.seen.lock().unwrap().clone()
    }
}

/// `None` is anything but HTTP, such as the start of TLS.
fn read_request(stream: &TcpStream) -> Option<Request> {
    let mut reader = BufReader::new(stream);
    if !reader.fill_buf().ok()?.first()?.is_ascii_uppercase() {
        return None;
    }
    let lines = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
    let lines = Vec::from_iter(lines);
    let header = |wanted: &str| {
        let mut headers = lines.iter().filter_map(|line| line.split_once(": "));
        headers.find(|(name, _)| name.eq_ignore_ascii_case(wanted)).map(|(_, it)| it.to_owned())
    };
    let mut body = vec![0; header("content-length").map_or(0, |it| it.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let path = lines.first()?.split(' ').nth(1)?.to_owned();
    Some(Request { path, authorization: header("authorization"), body })
}

/// `head` is the status, and any headers on lines of their own.
pub(super) fn answer(stream: &mut TcpStream, head: &str, body: impl AsRef<[u8]>) {
    let (head, body) = (head.replace('\n', "\r\n"), body.as_ref());
    let head =
        format!("HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
    _ = stream.write_all(&[head.as_bytes(), body].concat());
}

pub(super) fn basic(user: &str, password: &str) -> String {
    BASE64_STANDARD.encode(format!("{user}:{password}"))
}
