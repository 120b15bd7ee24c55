//! Events whose names are known only at run time.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use crate::payload::{Schema, kind_of};
use crate::producer::Site;
use crate::{Error, ErrorKind, EventPayload};

/// Declares an event by a name that is known only at run time. `#[event]` is for all others.
///
/// `T` decides the kind: `()` makes a unit event, an integer of up to 64 bits an int event, and any
/// other payload a custom one. Registering works before recording starts, and again with the same name
/// and type gives the same event. It allocates and may take a lock, so keep the handle.
///
/// ```
/// let depth = runtime_events::register::<u32>(&format!("queue.{}.depth", 3))?;
/// depth.write(&17);
/// # Ok::<(), runtime_events::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if the name is empty, over 127 bytes or holds NUL.
/// [`ErrorKind::LimitReached`] if the process has 8,192 events, or the schema of `T` is too large.
#[track_caller]
pub fn register<T: EventPayload>(name: &str) -> Result<Registered<T>, Error> {
    let schema = Schema::of::<T>().map_err(|error| {
        Error::new(
            ErrorKind::LimitReached,
            format!("cannot register event {name:?}: {}", error.cause()),
        )
    })?;
    let caller = Location::caller();
    let site =
        Site::dynamic(name, kind_of::<T>(), schema.as_bytes(), caller.file(), caller.line())?;
    Ok(Registered { site, payload: PhantomData })
}

/// An event that [`register`] declared. It may be copied, and used from any thread.
pub struct Registered<T> {
    site: &'static Site,
    payload: PhantomData<fn() -> T>,
}

impl<T: EventPayload> Registered<T> {
    /// Writes a record, if the event is on.
    #[inline]
    pub fn write<'a>(&self, payload: &T::Of<'a>)
    where
        T::Of<'a>: EventPayload,
    {
        crate::probes::emit(self.site, payload);
    }

    /// Whether [`write`](Self::write) would record now. Ask before building a costly payload.
    #[inline]
    #[must_use]
    pub fn enabled(&self) -> bool {
        self.site.enabled()
    }
}

impl<T> Clone for Registered<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Registered<T> {}

impl<T> fmt::Debug for Registered<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Registered<{}>", std::any::type_name::<T>())
    }
}
