//! Runs a program that may hang, or never stop writing.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use heddle_wire::text;

const MAX_OUTPUT: u64 = 256 << 10;

/// What it has written to standard output, if it has succeeded in time. Bytes that are not text
/// become U+FFFD.
pub(super) fn output(command: &mut Command, limit: Duration) -> io::Result<String> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn()?;
    let outcome = read(&mut child, Instant::now() + limit);
    if outcome.is_err() && child.try_wait()?.is_none() {
        // With its own children, or a script that hangs would leave one more behind each time.
        #[cfg(unix)]
        let _ = rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::KILL,
        );
        _ = child.kill();
        child.wait()?;
    }
    outcome
}

fn read(child: &mut Child, end: Instant) -> io::Result<String> {
    let (stdout, (sender, receiver)) = (child.stdout.take().expect("it is piped"), mpsc::channel());
    thread::spawn(move || {
        let mut bytes = Vec::new();
        _ = sender.send(stdout.take(MAX_OUTPUT + 1).read_to_end(&mut bytes).map(|_| bytes));
    });
    let late = || io::Error::other("it has not ended in time");
    let bytes = receiver
        .recv_timeout(end.saturating_duration_since(Instant::now()))
        .map_err(|_| late())??;
    if bytes.len() as u64 > MAX_OUTPUT {
        return Err(io::Error::other(format!(
            "its output is over the limit of {} KiB",
            MAX_OUTPUT >> 10
        )));
    }
    loop {
        match child.try_wait()? {
            Some(status) if status.success() => return Ok(text::decode_lossy(&bytes).into_owned()),
            Some(status) => return Err(io::Error::other(format!("it has ended with {status}"))),
            None if Instant::now() > end => return Err(late()),
            None => thread::sleep(Duration::from_millis(5)),
        }
    }
}
