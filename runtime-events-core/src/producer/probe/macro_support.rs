//! The code that all probes share, so that the macros need not generate it at every site.

use std::marker::PhantomData;
use std::ops::Deref;

use crate::format::catalog::{EventKind, MAX_NAME_BYTES};
use crate::payload::{
    Encoded, EventPayload, FieldList, FieldNames, describe, describe_fields, int_word, kind_of,
    with_encoded, with_encoded_fields,
};
use crate::producer::file::catalog::EventId;
use crate::producer::site::declaration::{Name, Site, SiteSchema};
use crate::producer::writer::span::{self, SpanGuard};
use crate::producer::writer::{current, events};

/// Tested before `Site::enabled`, since an unoptimised build omits only code behind a constant.
pub const HAS_PROBES: bool = current::IS_COMPILED_IN;

/// Declares a site and adds it to the link section. Evaluates to a `&'static Site`.
#[cfg(not(feature = "off"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:expr) => {{
        static __SITE: $crate::__private::Site = $site;
        $crate::__add_to_link_section!(__SITE: $crate::__private::Site);
        &__SITE
    }};
}

/// Type-checks the site but omits it from the program, even in an unoptimised build.
#[cfg(feature = "off")]
#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($site:expr) => {{
        const _: $crate::__private::Site = $site;
        &$crate::__private::NO_SITE
    }};
}

/// The placeholder for every site. Never enabled.
#[cfg(feature = "off")]
pub static NO_SITE: Site = plain_span(Name::Literal(""), "", 0);

/// Validates, at compile time, a name that our macro could not check because another macro made it.
pub const fn checked_name(name: &'static str) -> &'static str {
    assert!(!name.is_empty(), "the name is empty; write one such as \"db.query\"");
    assert!(name.len() <= MAX_NAME_BYTES, "the name is too long; shorten it to at most 127 bytes");
    let mut rest = name.as_bytes();
    while let [first, others @ ..] = rest {
        assert!(*first != 0, "the name contains a NUL character; remove it");
        rest = others;
    }
    name
}

pub const fn plain_span(name: Name, file: &'static str, line: u32) -> Site {
    Site::new(name, EventKind::Span, SiteSchema::Bytes(&[]), file, line)
}

pub const fn event_site<T: EventPayload>(name: Name, file: &'static str, line: u32) -> Site {
    Site::new(name, kind_of::<T>(), schema_of::<T>(), file, line)
}

pub const fn span_site<T: EventPayload>(name: Name, file: &'static str, line: u32) -> Site {
    Site::new(name, EventKind::Span, schema_of::<T>(), file, line)
}

const fn schema_of<T: EventPayload>() -> SiteSchema {
    match kind_of::<T>() {
        EventKind::Unit => SiteSchema::Bytes(&[]),
        _ => SiteSchema::Described(describe::<T>),
    }
}

/// The probe of an `#[event]`. The check is always inlined; the rest is left to the optimiser.
#[inline(always)]
pub fn emit<T: EventPayload>(site: &'static Site, payload: &T) {
    if HAS_PROBES && site.enabled() {
        match const { kind_of::<T>() } {
            EventKind::Unit => events::unit(site.event()),
            EventKind::Int => events::int(site.event(), int_word(payload)),
            _ => write_custom(site.event(), payload),
        }
    }
}

#[inline]
fn write_custom(event: EventId, payload: &impl EventPayload) {
    with_encoded(payload, |payload| events::custom(event, payload));
}

/// The probe of an `#[event(.., span)]`.
#[inline(always)]
pub fn enter<T: EventPayload>(site: &'static Site, fields: &T) -> SpanGuard {
    if !HAS_PROBES || !site.enabled() {
        return SpanGuard::inert();
    }
    match const { kind_of::<T>() } {
        EventKind::Unit => span::begin(site.event()),
        _ => begin_with_payload(site.event(), fields),
    }
}

#[inline]
fn begin_with_payload(event: EventId, fields: &impl EventPayload) -> SpanGuard {
    with_encoded(fields, |fields| span::begin_with(event, fields))
}

/// Begins an enabled span that has `fields(..)`. Not inlined, to keep the user's function small.
#[inline(never)]
pub fn begin_with_fields<N: FieldNames>(
    site: &'static Site,
    names: N,
    values: impl FieldList,
) -> SpanGuard {
    with_fields(site, names, values, span::begin_with)
}

#[inline]
pub(crate) fn with_fields<N: FieldNames, L: FieldList, R>(
    site: &'static Site,
    _names: N,
    values: L,
    begin: impl FnOnce(EventId, Encoded<'_>) -> R,
) -> R {
    let event = site.event_for(describe_fields::<N, L>(&values));
    with_encoded_fields(&values, |fields| begin(event, fields))
}

/// A marker for a function's return type, which the compiler infers from a `return` of `none()`.
pub struct ReturnType<T>(PhantomData<fn() -> T>);

impl<T> Clone for ReturnType<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for ReturnType<T> {}

impl<T> ReturnType<T> {
    #[inline(always)]
    pub fn unknown() -> Self {
        Self(PhantomData)
    }

    #[inline(always)]
    pub fn none(self) -> Option<T> {
        None
    }

    /// Coerces `value` as a `return` would.
    #[inline(always)]
    pub fn of(self, value: T) -> T {
        value
    }

    /// Runs a function's body. `FnOnce` lets it return a borrow of a `&mut` argument.
    #[inline(always)]
    pub fn call(self, body: impl FnOnce() -> T) -> T {
        body()
    }
}

/// A return type that the `err` option accepts.
#[diagnostic::on_unimplemented(
    message = "`err` needs a `Result`, but the result here is `{Self}`",
    label = "remove this option, or return a `Result`"
)]
pub trait Fallible {
    type Value;
    type Error;

    fn as_result(&self) -> Result<&Self::Value, &Self::Error>;

    #[inline]
    fn is_err(&self) -> bool {
        self.as_result().is_err()
    }
}

impl<T, E> Fallible for Result<T, E> {
    type Value = T;
    type Error = E;

    #[inline]
    fn as_result(&self) -> Result<&T, &E> {
        self.as_ref()
    }
}

/// The guard of a span with `err`. If no result was recorded, the function returned through a `?`.
pub struct FallibleGuard {
    guard: SpanGuard,
    has_result: bool,
}

impl FallibleGuard {
    #[inline]
    pub fn new(guard: SpanGuard) -> Self {
        Self { guard, has_result: false }
    }

    #[inline]
    pub fn record_result<T: Fallible>(&mut self, result: &T) {
        self.has_result = true;
        if result.is_err() {
            self.guard.fail();
        }
    }
}

impl Deref for FallibleGuard {
    type Target = SpanGuard;

    fn deref(&self) -> &SpanGuard {
        &self.guard
    }
}

impl Drop for FallibleGuard {
    #[inline]
    fn drop(&mut self) {
        if !self.has_result && !std::thread::panicking() {
            self.guard.fail();
        }
    }
}

/// Never implemented: the bound on `enter` for an event that is not a span.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a span, so it cannot be entered",
    label = "call `emit()` instead, or declare it with `#[event(\"name\", span)]`"
)]
pub trait DeclaredAsSpan {}

/// Never implemented: the bound on `emit` for a span.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is a span, so it cannot be emitted",
    label = "call `enter()` instead, and keep the guard: `let _guard = span.enter();`"
)]
pub trait DeclaredWithoutSpan {}
