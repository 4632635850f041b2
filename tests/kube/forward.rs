//! Passes TCP connections on, as a Service's proxy or a load balancer does, and gives them a name.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream, UdpSocket};
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

pub(crate) struct Forwarder {
    pub(crate) address: String,
    /// A connection passes nothing on once this has changed.
    era: Arc<AtomicU32>,
}

impl Forwarder {
    /// `target` is asked for each connection.
    pub(crate) fn start(
        address: &str,
        target: impl Fn() -> Option<String> + Send + 'static,
    ) -> Self {
        let listener = TcpListener::bind(address).unwrap();
        let forwarder =
            Self { address: listener.local_addr().unwrap().to_string(), era: Arc::default() };
        let era = forwarder.era.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(server) = target().and_then(|it| TcpStream::connect(it).ok()) else {
                    continue;
                };
                pass_on(client.try_clone().unwrap(), server.try_clone().unwrap(), era.clone());
                pass_on(server, client, era.clone());
            }
        });
        forwarder
    }

    /// The connections that there are stay open, and are never heard of again.
    pub(crate) fn go_silent(&self) {
        self.era.fetch_add(1, Ordering::Relaxed);
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, era: Arc<AtomicU32>) {
    let own = era.load(Ordering::Relaxed);
    thread::spawn(move || {
        let (mut buffer, is_alive) = ([0; 16384], || era.load(Ordering::Relaxed) == own);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            if is_alive() && to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        if is_alive() {
            _ = to.shutdown(Shutdown::Write);
        }
    });
}

/// A DNS server whose only answer is `address`.
pub(crate) fn resolve_every_name(own_address: &str, address: Ipv4Addr) {
    let socket = UdpSocket::bind(own_address).unwrap();
    thread::spawn(move || {
        let mut buffer = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut buffer) {
            // The question, which ends in its type and its class, with the flags of an answer.
            let mut answer = buffer[..length].to_vec();
            answer[2..4].copy_from_slice(&[0x81, 0x80]);
            if answer.ends_with(&[0, 1, 0, 1]) {
                // One record: the question's name, type and class, a minute to live, and four bytes.
                answer[7] = 1;
                answer.extend([0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4]);
                answer.extend(address.octets());
            }
            _ = socket.send_to(&answer, client);
        }
    });
}
