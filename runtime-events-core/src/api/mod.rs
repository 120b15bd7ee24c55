//! The public items that use both the producer and the consumer, which do not import each other.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
pub mod testing;
#[cfg(feature = "tools")]
#[doc(hidden)]
pub mod tools;

use crate::consumer::Cursor;
use crate::{Error, ErrorKind, producer};

impl Cursor {
    /// Creates a cursor that reads the current process.
    ///
    /// # Errors
    ///
    /// Fails if the process is not recording.
    #[cfg_attr(on_demand, inline)]
    pub fn current() -> Result<Self, Error> {
        Self::of_own_file(None)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn of_own_file(only_ring: Option<usize>) -> Result<Self, Error> {
        let (path, file) = producer::current_file().ok_or_else(|| {
            if producer::path().is_some() {
                let message = "cannot read this process: its ring file cannot be opened again; \
                               without /proc, create the cursor before the file is removed, as \
                               `Cursor::launch` removes it";
                return Error::new(ErrorKind::Io, message);
            }
            let message = "cannot read this process: it is not recording; call \
                           `runtime_events::start()` first, or set RUNTIME_EVENTS_START=1";
            Error::new(ErrorKind::NotStarted, message)
        })?;
        Self::of_ring_file(&path, file, only_ring)
    }
}
