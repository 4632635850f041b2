//! What a policy logs or prints during one call.

use wasmtime::{Result, ensure};

/// Logging costs a guest little fuel, so it needs a limit of its own.
const MAX_LOG: usize = 1 << 20;

/// The bytes that are kept from the start, and again from the end, where a traceback is.
const KEPT: usize = 8 << 10;

/// What a line counts for beyond its text.
const LINE_OVERHEAD: usize = 16;

#[derive(Default)]
pub(crate) struct Log {
    lines: Vec<String>,
    /// What has been printed since the last line break.
    open_line: Vec<u8>,
    size: usize,
}

impl Log {
    pub(crate) fn line(&mut self, line: &str) -> Result<()> {
        self.close_line();
        self.print(line.as_bytes())?;
        self.print(b"\n")
    }

    pub(crate) fn print(&mut self, bytes: &[u8]) -> Result<()> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            self.size += piece.len() + text.map_or(0, |_| LINE_OVERHEAD);
            ensure!(self.size <= MAX_LOG, "its log is over the limit of {} MiB", MAX_LOG >> 20);
            self.open_line.extend(text.unwrap_or(piece));
            if text.is_some() {
                self.close_line();
            }
        }
        Ok(())
    }

    fn close_line(&mut self) {
        self.open_line.truncate(KEPT - LINE_OVERHEAD);
        if !self.open_line.is_empty() {
            self.lines.push(String::from_utf8_lossy(&self.open_line).into_owned());
            self.open_line.clear();
        }
    }

    pub(crate) fn into_lines(mut self) -> Vec<String> {
        self.close_line();
        let (first, last) = (fitting(self.lines.iter()), fitting(self.lines.iter().rev()));
        let omitted = first..self.lines.len() - last;
        if !omitted.is_empty() {
            self.lines.splice(omitted.clone(), [format!("({} lines are left out)", omitted.len())]);
        }
        self.lines
    }
}

/// How many of the first `lines` fit in [`KEPT`].
fn fitting<'a>(lines: impl Iterator<Item = &'a String>) -> usize {
    let mut size = 0;
    let fitting = lines.take_while(|line| {
        size += line.len() + LINE_OVERHEAD;
        size <= KEPT
    });
    fitting.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_join_into_lines_and_both_ends_are_kept() {
        let mut log = Log::default();
        ["fir", "st\nsec", "ond"].iter().for_each(|piece| log.print(piece.as_bytes()).unwrap());
        (0..5000).for_each(|_| log.line("noise").unwrap());
        log.print(b"ValueError").unwrap();
        let lines = log.into_lines();
        assert_eq!(
            [&lines[0], &lines[1], &lines[lines.len() - 1]],
            ["first", "second", "ValueError"]
        );
        assert!(
            lines.len() < 1000
                && lines.contains(&format!("({} lines are left out)", 5004 - lines.len()))
        );
    }
}
