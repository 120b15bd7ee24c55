//! Why a command stopped early, and the exit status that goes with it.

use std::fmt::Display;
use std::io;

use runtime_events_analysis::window::WindowError;

use crate::term::notice;

pub type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// An exit status. That of `std` has 8 bits, and a program on Windows may exit with any of 32.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExitCode(pub i32);

impl ExitCode {
    pub const SUCCESS: Self = Self(0);
    pub const FAILURE: Self = Self(1);
}

/// An error that ends a command. Boxed, so that the per-record `Result` is one machine word.
#[derive(Debug)]
pub struct Failure(Box<Cause>);

#[derive(Debug)]
enum Cause {
    Error { message: String, status: i32 },
    ClosedPipe,
}

impl Failure {
    /// `message` is one line that reads `cannot <operation> <object>: <cause>; <next step>`.
    pub fn new(message: impl Display) -> Self {
        Self(Box::new(Cause::Error { message: message.to_string(), status: 1 }))
    }

    /// A mistake on the command line.
    pub fn usage(message: impl Display) -> Self {
        Self(Box::new(Cause::Error { message: message.to_string(), status: 2 }))
    }

    /// Prints the error and returns the exit status. A closed output pipe is a silent success.
    pub fn report(self) -> ExitCode {
        match *self.0 {
            Cause::Error { message, status } => {
                notice::error(message);
                ExitCode(status)
            }
            Cause::ClosedPipe => ExitCode::SUCCESS,
        }
    }
}

impl From<runtime_events::Error> for Failure {
    fn from(error: runtime_events::Error) -> Self {
        Self::new(error)
    }
}

impl From<WindowError> for Failure {
    fn from(error: WindowError) -> Self {
        match error {
            WindowError::EndsBeforeItBegins => Self::usage(
                "the start of the window is later than `--to`; swap the times, or leave one out",
            ),
            WindowError::UtcUnknown => Self::new(
                "cannot find a time of day: the input has no UTC timestamps; \
                 count from its first record (1.5s) or its last (-2s)",
            ),
        }
    }
}

/// `?` on an I/O error means that writing the output failed. Other I/O needs its own message.
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self(Box::new(Cause::ClosedPipe)),
            io::ErrorKind::Interrupted => Self::new(
                "interrupted, so the earlier output file is kept; \
                 for a part of the result, give `-o` a new name",
            ),
            _ => Self::new(format_args!(
                "cannot write the output: {}; make room, or choose another place with `-o FILE`",
                reason(&error)
            )),
        }
    }
}

/// The launched program's exit status if it failed, or else `rte`'s own.
pub fn first_failure(program: ExitCode, own: ExitCode) -> ExitCode {
    if program == ExitCode::SUCCESS { own } else { program }
}

/// The exit status of a check whose report was `written`. A closed pipe must not hide a failure.
pub fn status_of_check(written: Result, has_passed: bool) -> ExitCode {
    let status = written.map_or_else(Failure::report, |()| ExitCode::SUCCESS);
    first_failure(status, ExitCode((!has_passed).into()))
}

/// The system's description of an error, in lower case and without a full stop or the error number.
pub fn reason(error: &io::Error) -> String {
    let text = error.to_string();
    let mut text =
        text.split(" (os error").next().unwrap_or_default().trim_end_matches('.').to_owned();
    if let Some(first) = text.get_mut(..1) {
        first.make_ascii_lowercase();
    }
    text
}
