//! Records the messages of the `log` crate.
//!
//! ```
//! use runtime_events::sources::log::Logger;
//!
//! Logger::new(log::LevelFilter::Debug).install()?;
//! log::debug!("kept in the ring, and printed nowhere");
//! # Ok::<(), log::SetLoggerError>(())
//! ```
//!
//! Each level is an event, so `rte disable PID log.debug` switches one off.

use std::fmt;

use log::{Level, LevelFilter, Log, Metadata, Record, SetLoggerError};

use crate::__private::{Name, Site, emit, event_site, site};
use crate::EventPayload;
use crate::payload::{DecodeError, Decoder, Displayed, Encoder, Type};

/// A message of the `log` crate, as it is read back.
#[derive(EventPayload, Clone, Copy, Debug, PartialEq, Eq)]
#[payload(crate = crate)]
#[non_exhaustive]
pub struct LogMessage<'a> {
    /// The module that logged it, unless that chose another target.
    pub target: &'a str,
    /// The formatted text.
    pub message: &'a str,
    /// The source file.
    pub file: Option<&'a str>,
    /// The line in that file.
    pub line: Option<u32>,
}

/// Written as a [`LogMessage`], with the text formatted straight into the payload.
struct Unformatted<'a, 'b>(&'a Record<'b>);

impl EventPayload for Unformatted<'_, '_> {
    type Of<'a> = LogMessage<'a>;
    const TYPE: Type = LogMessage::TYPE;

    fn encode(&self, out: &mut Encoder<'_>) {
        let Self(record) = self;
        (record.target(), Displayed(record.args()), record.file(), record.line()).encode(out);
    }

    fn decode<'a>(input: &mut Decoder<'a, '_>) -> Result<LogMessage<'a>, DecodeError> {
        LogMessage::decode(input)
    }
}

macro_rules! levels {
    ($($level:ident $name:literal,)*) => {
        /// A record of a message, by its level.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub enum Tag<'a> {
            $(#[doc = concat!("A record of `", $name, "`.")] $level(LogMessage<'a>),)*
        }

        impl crate::Tag for Tag<'_> {
            type Of<'a> = Tag<'a>;

            fn decode<'a>(record: &crate::Record<'a>) -> Result<Option<Tag<'a>>, DecodeError> {
                let tag = match record.name() {
                    $($name => Tag::$level,)*
                    _ => return Ok(None),
                };
                Ok(record.read_as::<LogMessage<'_>>(crate::consumer::Match::Event)?.map(tag))
            }
        }

        fn site_of(level: Level) -> &'static Site {
            match level {
                $(Level::$level => {
                    site!(event_site::<LogMessage<'_>>(Name::Literal($name), file!(), line!()))
                })*
            }
        }
    };
}

levels! {
    Error "log.error",
    Warn "log.warn",
    Info "log.info",
    Debug "log.debug",
    Trace "log.trace",
}

/// A logger that records messages, and can pass them on to another.
pub struct Logger {
    level: LevelFilter,
    next: Option<(Box<dyn Log>, LevelFilter)>,
}

impl Logger {
    /// Records the messages of `level` and those more severe.
    #[must_use]
    pub const fn new(level: LevelFilter) -> Self {
        Self { level, next: None }
    }

    /// Also gives `next` the messages of `level` and those more severe, whether recorded or not.
    #[must_use]
    pub fn pass_to(self, next: impl Log + 'static, level: LevelFilter) -> Self {
        Self { next: Some((Box::new(next), level)), ..self }
    }

    /// Makes this the program's logger, and sets `log`'s maximum level to what it needs.
    ///
    /// # Errors
    ///
    /// If the program has a logger already. Give that one to [`pass_to`](Self::pass_to) instead.
    pub fn install(self) -> Result<(), SetLoggerError> {
        let level = self.next.as_ref().map_or(self.level, |(_, level)| self.level.max(*level));
        log::set_boxed_logger(Box::new(self)).map(|()| log::set_max_level(level))
    }

    fn next_for(&self, level: Level) -> Option<&dyn Log> {
        self.next.as_ref().filter(|(_, wanted)| level <= *wanted).map(|(next, _)| &**next)
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let level = metadata.level();
        (level <= self.level && site_of(level).enabled())
            || self.next_for(level).is_some_and(|next| next.enabled(metadata))
    }

    fn log(&self, record: &Record<'_>) {
        if record.level() <= self.level {
            emit(site_of(record.level()), &Unformatted(record));
        }
        if let Some(next) = self.next_for(record.level()) {
            next.log(record);
        }
    }

    fn flush(&self) {
        if let Some((next, _)) = &self.next {
            next.flush();
        }
    }
}

impl fmt::Debug for Logger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Logger").field("level", &self.level).finish_non_exhaustive()
    }
}
