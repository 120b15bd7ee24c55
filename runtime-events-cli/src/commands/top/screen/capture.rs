//! Captures terminal output while the full-screen view is shown.
//!
//! `rte`'s own standard streams are redirected, so one pipe receives a launched program's output,
//! warnings and panic messages. These are printed after the terminal is restored.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use super::{Shared, lock};
use crate::os::Redirection;
use crate::term::units::counted;
use crate::term::{Escaped, notice};

const MAX_LINES: usize = 2000;
/// A longer line is split.
const MAX_LINE_BYTES: usize = 2048;
/// How long to wait for the end of the pipe, which a program's descendants may hold open.
const DRAIN_TIME: Duration = Duration::from_millis(200);

/// Restores the standard streams and prints the captured output when dropped.
pub struct Capture {
    redirection: Option<Redirection>,
    tail: Shared<OutputTail>,
    drained: Receiver<()>,
}

impl Capture {
    pub fn start(tail: Shared<OutputTail>) -> io::Result<Self> {
        let (mut pipe, writer) = io::pipe()?;
        let (finished, drained) = mpsc::channel();
        let captured = tail.clone();
        thread::Builder::new().name("output".into()).spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            loop {
                match pipe.read(&mut bytes) {
                    Ok(length @ 1..) => lock(&captured).append(&bytes[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => return drop(finished),
                }
            }
        })?;
        Ok(Self { redirection: Some(Redirection::to(writer)?), tail, drained })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.redirection = None;
        _ = self.drained.recv_timeout(DRAIN_TIME);
        let tail = lock(&self.tail);
        if tail.discarded > 0 {
            notice::note(format_args!(
                "the first {} of output had to be discarded; redirect the program's output to keep it all",
                counted(tail.discarded, "line")
            ));
        }
        _ = tail.lines().iter().try_for_each(|line| writeln!(io::stdout(), "{line}"));
    }
}

/// The last lines of output.
#[derive(Default)]
pub struct OutputTail {
    complete: VecDeque<Vec<u8>>,
    unfinished: Vec<u8>,
    discarded: u64,
    /// Incremented on each change.
    pub version: u64,
}

impl OutputTail {
    fn append(&mut self, bytes: &[u8]) {
        self.version += 1;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        for piece in lines.flat_map(|line| line.chunks(MAX_LINE_BYTES)) {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= MAX_LINE_BYTES {
                self.complete.push_back(std::mem::take(&mut self.unfinished));
            }
            if self.complete.len() > MAX_LINES {
                self.complete.pop_front();
                self.discarded += 1;
            }
        }
    }

    /// The lines, escaped for display.
    pub fn lines(&self) -> VecDeque<String> {
        let unfinished = Some(&self.unfinished).filter(|line| !line.is_empty());
        self.complete.iter().chain(unfinished).map(|line| sanitize(line)).collect()
    }
}

/// Removes colour codes and text that a carriage return overwrites, and escapes other controls.
fn sanitize(line: &[u8]) -> String {
    let line = String::from_utf8_lossy(line);
    let last = line.trim_end_matches(['\n', '\r']).rsplit('\r').next().unwrap_or_default();
    let mut pieces = last.split("\x1b[");
    let mut text = String::from(pieces.next().unwrap_or_default());
    text.extend(pieces.filter_map(|piece| Some(piece.split_once(|c| matches!(c, '@'..='~'))?.1)));
    Escaped(text.replace('\t', "    ")).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_joined_across_reads_and_sanitized() {
        let mut tail = OutputTail::default();
        tail.append(b"\x1b[1;31mred\x1b[0m\tte");
        tail.append(b"xt\r\n10%\r99%\n\x1b]0;title\x07\xff");
        assert_eq!(tail.lines(), ["red    text", "99%", "\\u{1b}]0;title\\u{7}\u{fffd}"]);
    }

    #[test]
    fn memory_is_bounded_with_or_without_line_ends() {
        let mut tail = OutputTail::default();
        tail.append(&b"line\n".repeat(MAX_LINES + 7));
        assert_eq!((tail.complete.len(), tail.discarded), (MAX_LINES, 7));
        (0..100).for_each(|_| tail.append(&[b'x'; 60_000]));
        assert_eq!(tail.complete.len(), MAX_LINES);
        assert!(tail.lines().iter().all(|line| line.len() < 2 * MAX_LINE_BYTES));
    }
}
