//! The log of a command that runs for long.

use std::io;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(crate) struct Log {
    /// The form of the log on standard error.
    #[arg(long, default_value = "text")]
    log_format: crate::Format,
    /// The least that is logged. With debug, a server logs each request.
    #[arg(long, default_value = "info", value_name = "LEVEL")]
    log_level: tracing::Level,
}

impl Log {
    pub(crate) fn start(&self) {
        let log = tracing_subscriber::fmt()
            .with_writer(io::stderr)
            .with_target(false)
            .with_max_level(self.log_level);
        // The log may be on the disk that is full, and that must stop nothing else.
        let log = log.log_internal_errors(false);
        match self.log_format {
            crate::Format::Text => log.init(),
            crate::Format::Json => log.json().flatten_event(true).init(),
        }
    }
}
