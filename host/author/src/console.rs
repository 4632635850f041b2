//! Where a toolchain's output goes.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Output, Stdio};
use std::thread;

#[derive(Clone, Copy)]
pub(crate) enum Console<'a> {
    /// Standard output is the caller's, so a tool's goes to standard error too.
    Stderr,
    /// To a function, line by line.
    Lines(&'a (dyn Fn(&str) + Sync)),
}

/// What a step of the build reads itself, and so keeps off the console.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capture {
    Nothing,
    Stdout,
}

impl Console<'_> {
    pub(crate) fn say(self, line: &str) {
        match self {
            Self::Stderr => _ = writeln!(io::stderr(), "{line}"),
            Self::Lines(print) => print(line),
        }
    }

    pub(crate) fn run(self, command: &mut Command, capture: Capture) -> io::Result<Output> {
        let Self::Lines(print) = self else {
            if capture == Capture::Nothing {
                command.stdout(io::stderr());
            }
            return command.stderr(Stdio::inherit()).output();
        };
        let (reader, writer) = io::pipe()?;
        if capture == Capture::Nothing {
            command.stdout(writer.try_clone()?);
        }
        command.stderr(writer);
        thread::scope(|scope| {
            scope.spawn(|| {
                for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                    print(&String::from_utf8_lossy(&line));
                }
            });
            let output = command.output();
            // The command holds the pipe open, and the reader ends only once that is closed.
            command.stdout(Stdio::null()).stderr(Stdio::null());
            output
        })
    }
}
