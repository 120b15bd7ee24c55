//! Events and spans whose names are known only at run time.

use std::fmt;
use std::marker::PhantomData;
use std::panic::Location;

use super::future::{Spanned, Timing};
use super::macro_support::{emit, enter};
use crate::format::catalog::{Entry, EventKind, MAX_ENTRIES, MAX_NAME_BYTES, MAX_SCHEMA_BYTES};
use crate::payload::{EventPayload, Schema, kind_of};
use crate::producer::lifecycle::startup;
use crate::producer::site::declaration::Site;
use crate::producer::site::registry::intern;
use crate::producer::writer::span::SpanGuard;
use crate::{Error, ErrorKind};

/// Declares an event whose name is known only at run time. For all other events, use `#[event]`.
///
/// `T` decides the kind: `()` makes a unit event, an integer of up to 64 bits an int event, and any
/// other payload a custom event. Registering works before recording starts, and the same name and
/// type give the same event again. The call allocates and may take a lock, so keep the handle.
///
/// ```
/// let depth = runtime_events::register::<u32>(&format!("queue.{}.depth", 3))?;
/// depth.write(&17);
/// # Ok::<(), runtime_events::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::InvalidInput`] if the name is empty, is over 127 bytes or contains NUL.
/// [`ErrorKind::LimitReached`] if the process has 8,192 events, or the schema of `T` is too large.
#[track_caller]
pub fn register<T: EventPayload>(name: &str) -> Result<Registered<T>, Error> {
    Ok(Registered { site: site_of::<T>(name, kind_of::<T>())?, payload: PhantomData })
}

/// Declares a span whose name is known only at run time, as [`register`] declares an event. `T` is
/// the type of its fields, or `()`.
///
/// ```
/// let plugin = runtime_events::register_span::<()>(&format!("plugin.{}", "resize"))?;
/// let _guard = plugin.enter(&());
/// # Ok::<(), runtime_events::Error>(())
/// ```
///
/// # Errors
///
/// As for [`register`].
#[track_caller]
pub fn register_span<T: EventPayload>(name: &str) -> Result<RegisteredSpan<T>, Error> {
    Ok(RegisteredSpan { site: site_of::<T>(name, EventKind::Span)?, payload: PhantomData })
}

#[track_caller]
fn site_of<T: EventPayload>(name: &str, kind: EventKind) -> Result<&'static Site, Error> {
    let schema = Schema::of::<T>()
        .map_err(|error| rejection(ErrorKind::LimitReached, name, error.cause()))?;
    // Such a span's begin has no payload, whatever the type is called.
    let has_no_fields = kind == EventKind::Span && kind_of::<T>() == EventKind::Unit;
    let (schema, caller) =
        (if has_no_fields { &[] } else { schema.as_bytes() }, Location::caller());
    Site::dynamic(name, kind, schema, caller.file(), caller.line())
}

/// An event that [`register`] declared. The handle can be copied, and used from any thread.
pub struct Registered<T> {
    site: &'static Site,
    payload: PhantomData<fn() -> T>,
}

impl<T: EventPayload> Registered<T> {
    /// Writes a record, if the event is enabled.
    #[inline]
    pub fn write<'a>(&self, payload: &T::Of<'a>)
    where
        T::Of<'a>: EventPayload,
    {
        emit(self.site, payload);
    }

    /// Whether [`write`](Self::write) would record now. Check it before building a costly payload.
    #[inline]
    #[must_use]
    pub fn enabled(&self) -> bool {
        self.site.enabled()
    }
}

/// A span that [`register_span`] declared. The handle can be copied, and used from any thread.
pub struct RegisteredSpan<T> {
    site: &'static Site,
    payload: PhantomData<fn() -> T>,
}

impl<T: EventPayload> RegisteredSpan<T> {
    /// Begins the span on this thread. It ends when the guard is dropped.
    #[inline]
    pub fn enter<'a>(&self, fields: &T::Of<'a>) -> SpanGuard
    where
        T::Of<'a>: EventPayload,
    {
        enter(self.site, fields)
    }

    /// Wraps `future` in the span, as `spanned!` does.
    #[inline]
    pub fn wrap<'a, F: Future>(&self, fields: &T::Of<'a>, future: F) -> Spanned<F>
    where
        T::Of<'a>: EventPayload,
    {
        Timing::of_event(self.site, fields).wrap(future)
    }

    /// Whether the span would be recorded now. Check it before building costly fields.
    #[inline]
    #[must_use]
    pub fn enabled(&self) -> bool {
        self.site.enabled()
    }
}

/// A derive would require each trait of `T` too.
macro_rules! handle_traits {
    ($($handle:ident)*) => {$(
        impl<T> Clone for $handle<T> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<T> Copy for $handle<T> {}

        impl<T> fmt::Debug for $handle<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{}<{}>", stringify!($handle), std::any::type_name::<T>())
            }
        }
    )*};
}

handle_traits!(Registered RegisteredSpan);

impl Site {
    /// The site of an event declared at run time. Equal declarations share a site, which is leaked.
    pub fn dynamic(
        name: &str,
        kind: EventKind,
        schema: &[u8],
        file: &str,
        line: u32,
    ) -> Result<&'static Self, Error> {
        let notes = Default::default();
        Self::declare(Entry { kind, switch: 0, name, file, line, schema, module: "", notes })
    }

    pub(crate) fn declare(entry: Entry<'_>) -> Result<&'static Self, Error> {
        let Entry { name, schema, .. } = entry;
        validate(name, schema).map_err(|cause| rejection(ErrorKind::InvalidInput, name, cause))?;
        let full = || {
            let cause = format!(
                "the ring file has no room for another event (the limit is {MAX_ENTRIES}); \
                 move the part that varies from the name to the payload, or raise \
                 RUNTIME_EVENTS_MAX_BYTES if storage has run out"
            );
            rejection(ErrorKind::LimitReached, name, cause)
        };
        let site = intern(entry).ok_or_else(full)?;
        match startup::recorder() {
            Some(recorder) if site.publish(recorder).is_none() => {
                site.refuse(recorder);
                Err(full())
            }
            _ => Ok(site),
        }
    }
}

fn rejection(kind: ErrorKind, name: &str, cause: impl fmt::Display) -> Error {
    Error::new(kind, format!("cannot register event {name:?}: {cause}"))
}

fn validate(name: &str, schema: &[u8]) -> Result<(), String> {
    if name.is_empty() {
        Err("its name is empty; give it one, such as \"db.query\"".into())
    } else if name.len() > MAX_NAME_BYTES {
        Err(format!("its name has {} bytes; shorten it to {MAX_NAME_BYTES}", name.len()))
    } else if name.contains('\0') {
        Err("its name contains a NUL character; remove it".into())
    } else if schema.len() > MAX_SCHEMA_BYTES {
        Err(format!("its schema is over {MAX_SCHEMA_BYTES} bytes; record fewer fields"))
    } else {
        Ok(())
    }
}
