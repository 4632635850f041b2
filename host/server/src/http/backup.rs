//! A copy of the data folder.

use std::io::{self, BufWriter, Write};

use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use tokio::sync::mpsc;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::{App, to_the_end};
use crate::access::{Caller, Right};
use crate::error::Result;

const CHUNK: usize = 256 << 10;

pub(super) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(back_up))
}

/// The data folder as it is now, as a tar archive. It has `admin.token` in it.
#[utoipa::path(post, path = "/v1/backup", responses((status = 200, body = String, content_type = "application/x-tar")))]
async fn back_up(State(app): State<App>, caller: Caller) -> Result<impl IntoResponse> {
    caller.require(Right::Administer)?;
    let backup = to_the_end(async move {
        let backup = app.loader.back_up(app.folder.clone()).await?;
        let audited = app.engine.write(move |engine| {
            engine.audit(&caller.name, "backup-taken", "data folder", "");
            Ok(())
        });
        audited.await.map(|()| backup)
    });
    let backup = backup.await?;
    let (sender, mut chunks) = mpsc::channel(2);
    tokio::task::spawn_blocking(move || {
        if let Err(error) = backup.write_to(BufWriter::with_capacity(CHUNK, Pipe(&sender))) {
            tracing::warn!("a backup is cut short: {error}");
            _ = sender.blocking_send(Err(error));
        }
    });
    let body = Body::from_stream(futures_util::stream::poll_fn(move |it| chunks.poll_recv(it)));
    Ok(([(header::CONTENT_TYPE, "application/x-tar")], body))
}

/// Passes what is written on to the answer's body.
struct Pipe<'a>(&'a mpsc::Sender<io::Result<Bytes>>);

impl Write for Pipe<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes)));
        sent.map(|()| bytes.len()).map_err(|_| io::ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
