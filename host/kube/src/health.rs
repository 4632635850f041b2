//! The port for the kubelet's probes, which a standby has too.

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use heddle_scenario::Diagnostic;
use tokio::net::TcpListener;

/// Call it once the files have been read and the API server has answered, which is all that ready means here.
pub(crate) async fn serve(address: SocketAddr) -> Result<(), Diagnostic> {
    let listener = TcpListener::bind(address).await;
    let listener = listener
        .map_err(|cause| Diagnostic::new(format!("cannot listen on {address}: {cause}")))?;
    let routes = Router::new().route("/healthz", get(async || "ok\n"));
    tokio::spawn(async move { axum::serve(listener, routes).await });
    Ok(())
}
