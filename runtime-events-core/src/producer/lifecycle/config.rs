//! Starts recording from code: `start` and `Config`.

use std::path::PathBuf;

use once_cell::race::OnceBox;

use super::{panics, startup};
use crate::producer::file::settings::Settings;
use crate::producer::writer::current::{self, IS_COMPILED_IN};
use crate::{Error, ErrorKind};

/// The configuration of the first start from code.
static STARTED_WITH: OnceBox<Config> = OnceBox::new();

/// Starts recording, unless it has already started.
///
/// A program that runs with `RUNTIME_EVENTS_START=1`, as it does under `rte`, does not need this
/// call. With the `off` feature, the call does nothing.
///
/// The first call installs a panic hook that records the panic and then calls the previous hook, so
/// set your own hook before calling this.
///
/// # Errors
///
/// Fails if an environment variable has an invalid value, the ring file cannot be created, or the
/// platform is not supported. The program can continue: its probes then do nothing.
pub fn start() -> Result<(), Error> {
    if current::recorder().is_none() {
        start_with(Settings::DEFAULT)?;
        STARTED_WITH.get_or_init(Box::default);
    } else {
        startup::enable_probes();
    }
    chain_panic_hook();
    Ok(())
}

fn chain_panic_hook() {
    if current::recorder().is_some() {
        panics::chain_hook::<{ panics::EXPLICIT_START }>();
    }
}

fn start_with(settings: Settings<'_>) -> Result<(), Error> {
    if IS_COMPILED_IN {
        settings.with_environment(|settings| Ok(startup::start(settings?)?))
    } else if cfg!(feature = "off") {
        Ok(())
    } else {
        let message = "cannot start recording: this platform is unsupported; \
                       use 64-bit Linux, macOS or Windows (MSVC), or continue without recording";
        Err(Error::new(ErrorKind::Unsupported, message))
    }
}

/// Configures recording from code. A `RUNTIME_EVENTS_*` variable that is set takes precedence.
///
/// ```no_run
/// runtime_events::Config::new().ring_size(8 << 20).filter("-*,http.*").start()?;
/// # Ok::<(), runtime_events::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use = "a configuration does nothing until `start` is called on it"]
pub struct Config {
    dir: Option<PathBuf>,
    preserve: bool,
    ring_size: Option<usize>,
    max_threads: Option<usize>,
    max_bytes: Option<u64>,
    history_size: Option<usize>,
    history_key: String,
    filter: String,
}

impl Config {
    /// Creates the default configuration.
    pub fn new() -> Self {
        Self::default()
    }

    /// The ring file's folder, created if it is missing. The default is a private folder in memory.
    /// A leading `~` stands for the home folder.
    pub fn dir(self, dir: impl Into<PathBuf>) -> Self {
        Self { dir: Some(dir.into()), ..self }
    }

    /// Whether to keep the file after a clean exit. By default it is kept only after a crash.
    pub fn preserve(self, preserve: bool) -> Self {
        Self { preserve, ..self }
    }

    /// The size of each thread's ring in bytes: 512 KiB by default. The size is rounded up to a
    /// power of two from 64 KiB to 1 GiB.
    pub fn ring_size(self, bytes: usize) -> Self {
        Self { ring_size: Some(bytes), ..self }
    }

    /// How many threads may record at once: 1,024 by default, and at most 4,096.
    pub fn max_threads(self, threads: usize) -> Self {
        Self { max_threads: Some(threads), ..self }
    }

    /// The most storage that the process reserves: by default a third of the folder's file system.
    pub fn max_bytes(self, bytes: u64) -> Self {
        Self { max_bytes: Some(bytes), ..self }
    }

    /// The most bytes for the history, which keeps totals, open async spans and slow or failed
    /// spans after the rings have wrapped: 40 MiB by default, and from 64 KiB to 1 GiB. Only the
    /// part that is used takes memory. 0 turns the history off.
    pub fn history_size(self, bytes: usize) -> Self {
        Self { history_size: Some(bytes), ..self }
    }

    /// The field, such as `tenant`, by whose value the history splits each span that has it. Other
    /// spans are split by their route.
    pub fn history_key(self, field: impl Into<String>) -> Self {
        Self { history_key: field.into(), ..self }
    }

    /// Which events are enabled at the start, as globs such as `-*,http.*`. The last match wins.
    pub fn filter(self, globs: impl Into<String>) -> Self {
        Self { filter: globs.into(), ..self }
    }

    /// Starts recording with these settings, unless the environment has already started it.
    ///
    /// # Errors
    ///
    /// Fails as [`start`] does, and also if a setting is out of range or if code has already
    /// started recording with other settings.
    pub fn start(self) -> Result<(), Error> {
        let defaults = Settings::DEFAULT;
        start_with(Settings {
            folder: self.dir.as_ref().map(|dir| dir.as_os_str().as_encoded_bytes()),
            preserve: self.preserve,
            ring_bytes: self.ring_size.map_or(defaults.ring_bytes, |bytes| bytes as u64),
            max_threads: self.max_threads.map_or(defaults.max_threads, |threads| threads as u64),
            max_bytes: self.max_bytes,
            history_bytes: self.history_size.map_or(defaults.history_bytes, |bytes| bytes as u64),
            history_key: &self.history_key,
            filter: &self.filter,
            ..defaults
        })?;
        chain_panic_hook();
        if *STARTED_WITH.get_or_init(|| Box::new(self.clone())) == self {
            return Ok(());
        }
        let message = "cannot start recording: it has started already, with other settings; \
                       call `Config::start` once, before any other start";
        Err(Error::new(ErrorKind::InvalidInput, message))
    }
}
