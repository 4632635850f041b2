//! `heddle serve`.

use std::io::Write;
use std::net::SocketAddr;
use std::path::PathBuf;

use heddle_server::{Options, Server};
use serde_json::json;

use crate::log::Log;
use crate::output::shell_word;
use crate::remote::{DEFAULT_ADDRESS, DEFAULT_DATA};
use crate::{Failure, Format};

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Scenario files with the partitions, queues, policies and any fixed nodes. They are watched for changes.
    #[arg(value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The data folder. The default is ./heddle-data, or for a demo a passing one.
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Make up a cluster, and keep it busy.
    #[arg(long)]
    demo: bool,
    /// Take up the files' policies whatever they evict.
    #[arg(long)]
    force: bool,
    /// Replace the token `admin`, and write the new one to admin.token.
    #[arg(long)]
    new_admin_token: bool,
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    pub(crate) log: Log,
}

/// Where the API and the dashboard are served.
#[derive(clap::Args)]
pub(crate) struct Listening {
    /// The address and port of the API and the dashboard. Port 0 takes a free one.
    #[arg(long, value_name = "ADDR", default_value = DEFAULT_ADDRESS, value_parser = address)]
    listen: SocketAddr,
    /// The server's certificate chain, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM.
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Serve plain HTTP beyond loopback, as behind a proxy that does TLS.
    #[arg(long, conflicts_with = "tls_cert")]
    no_tls: bool,
}

impl Listening {
    pub(crate) fn options(self, files: Vec<PathBuf>) -> Options {
        let mut options = Options::new(self.listen);
        (options.tls, options.allows_plain) = (self.tls_cert.zip(self.tls_key), self.no_tls);
        (options.files, options.new_sandbox) = (files, crate::sandbox::start);
        options
    }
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
    let Arguments { files, data, demo, force, new_admin_token, listening, .. } = arguments;
    let mut options = listening.options(files);
    options.data = data.or((!demo).then(|| DEFAULT_DATA.into()));
    (options.force, options.renews_admin_token, options.is_demo) = (force, new_admin_token, demo);
    let server = Server::start(&options)?;
    greet(&server, format, out)?;
    server.run().map_err(|error| Failure::Unexpected(vec![error]))
}

pub(crate) fn greet(server: &Server, format: Format, out: &mut impl Write) -> Result<(), Failure> {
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
    Ok(())
}
