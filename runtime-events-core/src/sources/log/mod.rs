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
//! Each level is a separate event, so `rte disable PID log.debug` disables just that level.
//! A message's key-values follow the fields of [`LogMessage`]; read them with
//! [`Record::value`](crate::Record::value).

mod record;

use std::fmt::{self, Write};

use log::{Level, LevelFilter, Log, Metadata, Record, SetLoggerError};

use crate::format::catalog::EventKind;
use crate::payload::DecodeError;
use crate::producer::macro_support::HAS_PROBES;
use crate::producer::{Name, Site};
use crate::{__site as site, EventPayload};

/// A message from the `log` crate, as a consumer decodes it.
#[derive(EventPayload, Clone, Copy, Debug, PartialEq, Eq)]
#[payload(crate = crate)]
#[non_exhaustive]
pub struct LogMessage<'a> {
    /// The message's target, which by default is the module that logged it.
    pub target: &'a str,
    /// The formatted text.
    pub message: &'a str,
    /// The source file.
    pub file: Option<&'a str>,
    /// The line in that file.
    pub line: Option<u32>,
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
                Ok(record.read_as::<LogMessage<'_>>(crate::model::Match::Event)?.map(tag))
            }
        }

        fn site_of(level: Level) -> &'static Site {
            match level {
                $(Level::$level => {
                    site!(Site::new(
                        Name::Literal($name),
                        EventKind::Custom,
                        record::PLAIN_SCHEMA,
                        file!(),
                        line!()
                    ))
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

/// A logger that records messages, and can forward them to another logger.
pub struct Logger {
    level: LevelFilter,
    next: Option<(Box<dyn Log>, LevelFilter)>,
}

impl Logger {
    /// Records messages at `level` or more severe.
    #[must_use]
    pub const fn new(level: LevelFilter) -> Self {
        Self { level, next: None }
    }

    /// Also forwards messages at `level` or more severe to `next`, even if they are not recorded.
    #[must_use]
    pub fn pass_to(self, next: impl Log + 'static, level: LevelFilter) -> Self {
        Self { next: Some((Box::new(next), level)), ..self }
    }

    /// Installs this as the global logger, and sets `log`'s maximum level to match.
    ///
    /// # Errors
    ///
    /// Fails if a logger is already installed. Give that logger to [`pass_to`](Self::pass_to).
    pub fn install(self) -> Result<(), SetLoggerError> {
        let level = self.next.as_ref().map_or(self.level, |(_, level)| self.level.max(*level));
        log::set_boxed_logger(Box::new(self)).map(|()| log::set_max_level(level))
    }

    fn site_for(&self, level: Level) -> Option<&'static Site> {
        Some(site_of(level)).filter(|site| HAS_PROBES && level <= self.level && site.enabled())
    }

    fn next_for(&self, level: Level) -> Option<&dyn Log> {
        self.next.as_ref().filter(|(_, wanted)| level <= *wanted).map(|(next, _)| &**next)
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        let level = metadata.level();
        self.site_for(level).is_some()
            || self.next_for(level).is_some_and(|next| next.enabled(metadata))
    }

    fn log(&self, record: &Record<'_>) {
        let (site, next) = (self.site_for(record.level()), self.next_for(record.level()));
        let deliver = |record: &Record<'_>| {
            site.inspect(|site| record::write(site, record));
            next.inspect(|next| next.log(record));
        };
        let both_format = site.is_some()
            && record.args().as_str().is_none()
            && next.is_some_and(|next| next.enabled(record.metadata()));
        if !both_format {
            return deliver(record);
        }
        // Format once for both loggers, since some arguments cannot be formatted twice.
        let mut message = String::new();
        let _ = message.write_fmt(*record.args());
        deliver(&record.to_builder().args(format_args!("{message}")).build());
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
