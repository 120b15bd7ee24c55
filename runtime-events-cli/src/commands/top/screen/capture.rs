//! Keeps what is written to the terminal off it, while the view is there.
//!
//! Our own standard streams are redirected. So one pipe takes a launched program's output, our
//! warnings and a panic's message, and all are printed once the terminal is back.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use crate::os::Redirection;
use crate::term::units::counted;
use crate::term::{Escaped, notice};

const MAX_LINES: usize = 2000;
/// A longer line is broken.
const MAX_LINE_BYTES: usize = 2048;
/// How long to wait for the end of the pipe, which a program's descendants may hold open.
const DRAIN_TIME: Duration = Duration::from_millis(200);

/// Dropping it puts the streams back.
pub struct Capture {
    redirection: Option<Redirection>,
    tail: SharedTail,
    drained: Receiver<()>,
}

impl Capture {
    pub fn start(tail: SharedTail) -> io::Result<Self> {
        let (mut pipe, inlet) = io::pipe()?;
        let (finished, drained) = mpsc::channel();
        let captured = tail.clone();
        thread::Builder::new().name("output".into()).spawn(move || {
            let mut bytes = vec![0; 1 << 16];
            loop {
                match pipe.read(&mut bytes) {
                    Ok(length @ 1..) => captured.lock().append(&bytes[..length]),
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    _ => return drop(finished),
                }
            }
        })?;
        Ok(Self { redirection: Some(Redirection::to(inlet)?), tail, drained })
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.redirection = None;
        _ = self.drained.recv_timeout(DRAIN_TIME);
        let tail = self.tail.lock();
        if tail.forgotten > 0 {
            notice::note(format_args!(
                "the first {} of output went unkept; redirect the program's output to keep it all",
                counted(tail.forgotten, "line")
            ));
        }
        _ = tail.lines().iter().try_for_each(|line| writeln!(io::stdout(), "{line}"));
    }
}

#[derive(Clone, Default)]
pub struct SharedTail(Arc<Mutex<Tail>>);

impl SharedTail {
    pub fn lock(&self) -> MutexGuard<'_, Tail> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The last lines of output.
#[derive(Default)]
pub struct Tail {
    whole: VecDeque<Vec<u8>>,
    unfinished: Vec<u8>,
    forgotten: u64,
    /// Goes up with each change.
    pub version: u64,
}

impl Tail {
    fn append(&mut self, bytes: &[u8]) {
        self.version += 1;
        let lines = bytes.split_inclusive(|&byte| byte == b'\n');
        for piece in lines.flat_map(|line| line.chunks(MAX_LINE_BYTES)) {
            self.unfinished.extend(piece);
            if piece.ends_with(b"\n") || self.unfinished.len() >= MAX_LINE_BYTES {
                self.whole.push_back(std::mem::take(&mut self.unfinished));
            }
            if self.whole.len() > MAX_LINES {
                self.whole.pop_front();
                self.forgotten += 1;
            }
        }
    }

    /// Safe to show.
    pub fn lines(&self) -> VecDeque<String> {
        let unfinished = Some(&self.unfinished).filter(|line| !line.is_empty());
        self.whole.iter().chain(unfinished).map(|line| plain(line)).collect()
    }
}

/// Leaves out colours and what a carriage return overwrites, and escapes any other control.
fn plain(line: &[u8]) -> String {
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
    fn lines_are_joined_across_reads_and_made_harmless() {
        let mut tail = Tail::default();
        tail.append(b"\x1b[1;31mred\x1b[0m\tte");
        tail.append(b"xt\r\n10%\r99%\n\x1b]0;title\x07\xff");
        assert_eq!(tail.lines(), ["red    text", "99%", "\\u{1b}]0;title\\u{7}\u{fffd}"]);
    }

    #[test]
    fn memory_is_bounded_with_or_without_line_ends() {
        let mut tail = Tail::default();
        tail.append(&b"line\n".repeat(MAX_LINES + 7));
        assert_eq!((tail.whole.len(), tail.forgotten), (MAX_LINES, 7));
        (0..100).for_each(|_| tail.append(&[b'x'; 60_000]));
        assert_eq!(tail.whole.len(), MAX_LINES);
        assert!(tail.lines().iter().all(|line| line.len() < 2 * MAX_LINE_BYTES));
    }
}
