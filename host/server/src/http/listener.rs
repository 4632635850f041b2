//! Connections: TLS, how many there may be, and how slow.

use std::io;
use std::net::SocketAddr;
use std::path::Path;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::Router;
use axum::http::header;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Sleep, sleep, timeout};
use tokio_rustls::TlsAcceptor;

use crate::Options;
use crate::engine::Shared;
use crate::error::{Error, Result};

/// How long a peer may take over a handshake or a request's head, stay idle, or leave an answer unread.
const PATIENCE: Duration = Duration::from_secs(30);

/// How long the requests under way may take at a shutdown.
const LAST_CALL: Duration = Duration::from_secs(10);

/// How many connections beyond the limit are told so. Further ones are closed without a word.
const MAX_TURNED_AWAY: usize = 256;

/// Files that are not connections: the database, components, and the like.
const OTHER_FILES: u64 = 128;

/// Bounds a request's head, and what is buffered for one connection.
const MAX_BUFFER: usize = 64 << 10;

pub(crate) struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
}

impl Listener {
    pub(crate) async fn bind(Options { listen, tls, allows_plain, .. }: &Options) -> Result<Self> {
        if tls.is_none() && !allows_plain && !listen.ip().is_loopback() {
            let advice = "give --tls-cert and --tls-key, or --no-tls behind a proxy that does TLS";
            return Err(Error::invalid(format!(
                "on {listen}, tokens would cross the network in the clear; {advice}"
            )));
        }
        let tls = tls.as_ref().map(|(chain, key)| acceptor(chain, key)).transpose()?;
        let bind = || {
            let socket = if listen.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(*listen)?;
            // After a restart every node connects at once.
            let socket = socket.listen(4096)?;
            io::Result::Ok(Self { address: socket.local_addr()?, socket, tls })
        };
        bind().map_err(|it| Error::invalid(format!("cannot listen on {listen}: {it}")))
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.tls.is_some()
    }

    pub(crate) fn url(&self) -> String {
        format!("{}://{}", if self.is_secure() { "https" } else { "http" }, self.address)
    }

    pub(crate) async fn serve(
        self,
        router: Router,
        shared: Arc<Shared>,
        mut stopping: watch::Receiver<bool>,
    ) {
        let refusal = async || {
            (
                [(header::CONNECTION, "close")],
                Error::unavailable("the server is at its limit of connections"),
            )
        };
        let (full, most_files) = (Router::new().fallback(refusal), raise_file_limit());
        let (mut served, mut turned_away) = (JoinSet::new(), JoinSet::new());
        loop {
            shared.metrics.connections.set(served.len() as i64);
            let accepted = tokio::select! {
                biased;
                _ = stopping.wait_for(|it| *it) => break,
                Some(_) = served.join_next() => continue,
                Some(_) = turned_away.join_next() => continue,
                accepted = self.socket.accept() => accepted,
            };
            let Ok((stream, _)) =
                accepted.inspect_err(|it| tracing::warn!("a connection cannot be accepted: {it}"))
            else {
                sleep(Duration::from_millis(100)).await;
                continue;
            };
            let limit = u64::from(shared.max_connections.load(Ordering::Relaxed)).min(most_files);
            if (served.len() as u64) < limit {
                served.spawn(converse(stream, self.tls.clone(), router.clone(), stopping.clone()));
            } else if turned_away.len() < MAX_TURNED_AWAY {
                turned_away.spawn(converse(
                    stream,
                    self.tls.clone(),
                    full.clone(),
                    stopping.clone(),
                ));
            }
        }
        drop(self.socket);
        _ = timeout(LAST_CALL, served.join_all()).await;
    }
}

/// Returns how many connections the system allows.
fn raise_file_limit() -> u64 {
    #[cfg(unix)]
    {
        use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
        let maximum = getrlimit(Resource::Nofile).maximum;
        _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
        if let Some(files) = getrlimit(Resource::Nofile).current {
            return files.saturating_sub(OTHER_FILES + MAX_TURNED_AWAY as u64).max(files / 4);
        }
    }
    u64::MAX
}

fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let unreadable = |path: &Path, what: &str, cause: &dyn std::fmt::Display| {
        Error::invalid(format!("cannot read {what} from {}: {cause}", path.display()))
    };
    let certificates =
        CertificateDer::pem_file_iter(chain).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let certificates = certificates.map_err(|it| unreadable(chain, "a certificate", &it))?;
    let secret =
        PrivateKeyDer::from_pem_file(key).map_err(|it| unreadable(key, "a private key", &it))?;
    let builder = rustls::ServerConfig::builder_with_provider(
        rustls::crypto::aws_lc_rs::default_provider().into(),
    );
    let config = builder
        .with_safe_default_protocol_versions()
        .expect("the provider has them")
        .with_no_client_auth()
        .with_single_cert(certificates, secret);
    Ok(Arc::new(config.map_err(|it| unreadable(chain, "a certificate for the key", &it))?).into())
}

async fn converse(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    router: Router,
    stopping: watch::Receiver<bool>,
) {
    _ = stream.set_nodelay(true);
    let stream = Impatient { stream, stall: None };
    match tls {
        None => answer(stream, router, stopping).await,
        // Boxed, so that a plain connection's task does not have the size of a handshake.
        Some(tls) => {
            Box::pin(async move {
                if let Ok(Ok(stream)) = timeout(PATIENCE, tls.accept(stream)).await {
                    answer(stream, router, stopping).await;
                }
            })
            .await;
        }
    }
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin + 'static,
    router: Router,
    mut stopping: watch::Receiver<bool>,
) {
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(PATIENCE).max_buf_size(MAX_BUFFER);
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(router)));
    tokio::select! {
        _ = connection.as_mut() => return,
        _ = stopping.wait_for(|it| *it) => connection.as_mut().graceful_shutdown(),
    }
    _ = connection.await;
}

/// Fails a write for which the peer makes no room, which hyper would wait on for ever.
struct Impatient {
    stream: TcpStream,
    stall: Option<Pin<Box<Sleep>>>,
}

impl AsyncRead for Impatient {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}

impl AsyncWrite for Impatient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(context, bytes) {
            self.stall = None;
            return Poll::Ready(written);
        }
        ready!(self.stall.get_or_insert_with(|| Box::pin(sleep(PATIENCE))).as_mut().poll(context));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
