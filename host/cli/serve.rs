//! `heddle serve`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use heddle_server::{Options, Server};
use serde_json::json;

use crate::output::{Log, shell_word};
use crate::remote::{DEFAULT_ADDRESS, DEFAULT_DATA};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files with the partitions, queues, policies and any fixed nodes. They are watched for changes.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The address and port. Port 0 takes a free one.
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS, value_parser = address)]
    listen: SocketAddr,
    /// The data folder. The default is ./heddle-data, or for a demo a passing one.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Make up a cluster, and keep it busy.
    #[arg(long)]
    demo: bool,
    /// The server's certificate chain, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback, as behind a proxy that does TLS.
    #[arg(long, conflicts_with = "tls_cert")]
    no_tls: bool,
    /// Take up the files' policies whatever they evict.
    #[arg(long)]
    force: bool,
    /// Replace the token `admin`, and write the new one to admin.token.
    #[arg(long)]
    new_admin_token: bool,
    #[command(flatten)]
    pub(crate) log: Log,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    text.replacen("localhost:", "127.0.0.1:", 1)
        .parse()
        .map_err(|_| "expected an IP address and a port, such as 127.0.0.1:7340")
}

pub(crate) fn run(
    arguments: Arguments,
    format: Format,
    out: &mut impl Write,
) -> Result<(), Failure> {
    let Arguments {
        files,
        listen,
        data,
        demo,
        tls_cert,
        tls_key,
        no_tls,
        force,
        new_admin_token,
        ..
    } = arguments;
    let mut options = Options::new(listen);
    (options.files, options.data) = (files, data.or((!demo).then(|| DEFAULT_DATA.into())));
    (options.tls, options.allows_plain) = (tls_cert.zip(tls_key), no_tls);
    (options.force, options.renews_admin_token, options.is_demo) = (force, new_admin_token, demo);
    options.new_sandbox = crate::sandbox::start;
    let server = Server::start(&options)?;

    let (url, dashboard, token_file) =
        (server.url(), server.dashboard(), std::path::absolute(server.token_file())?);
    let token_file = token_file.to_string_lossy();
    let announced = match format {
        Format::Text => writeln!(
            out,
            "Listening on {url}\nThe dashboard is at {dashboard}\nFor the other commands:\n  export HEDDLE_SERVER={} HEDDLE_TOKEN_FILE={}",
            shell_word(&url),
            shell_word(&token_file)
        ),
        Format::Json => writeln!(
            out,
            "{}",
            json!({"url": url, "dashboard": dashboard, "token-file": token_file})
        ),
    };
    // A server does not depend on anyone reading this.
    _ = announced.and_then(|()| out.flush());
    server.run().map_err(|error| Failure::Unexpected(vec![error]))
}
