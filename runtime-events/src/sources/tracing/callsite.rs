//! Finds the event for a callsite and the types of its values. Only the first lookup takes a lock.

use std::ptr;
use std::sync::atomic::AtomicBool;

use once_cell::race::OnceBox;
use tracing_core::Metadata;

use super::fields::Values;
use super::{HASH_MULTIPLIER, LATE_FIELDS};
use crate::format::catalog::{EventKind, MAX_NAME_BYTES};
use crate::payload::{Encoded, FLAT_LEVELS, Fit, with_encoded_formatted};
use crate::producer::{Name, Site, SiteSchema};
use crate::text::prefix;

const LIST_BITS: u32 = 10;
static CALLSITES: [List<Callsite>; 1 << LIST_BITS] = [const { List::new() }; 1 << LIST_BITS];

pub(super) struct Callsite {
    metadata: &'static Metadata<'static>,
    shapes: List<CallsiteShape>,
    /// Whether the span from this callsite that closed last had been entered.
    pub(super) gets_entered: AtomicBool,
}

/// A callsite with one particular set of field types, and so one schema.
pub(super) struct CallsiteShape {
    signature: u64,
    pub(super) site: &'static Site,
    /// False if there are no values, or if the ring file has no room for their schema.
    pub(super) has_payload: bool,
}

impl Callsite {
    #[inline]
    pub(super) fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        let hash = (ptr::from_ref(metadata).addr() as u64).wrapping_mul(HASH_MULTIPLIER);
        CALLSITES[(hash >> (u64::BITS - LIST_BITS)) as usize].find_or_add(
            |callsite| ptr::eq(callsite.metadata, metadata),
            || Self { metadata, shapes: List::new(), gets_entered: AtomicBool::new(false) },
        )
    }

    #[inline]
    pub(super) fn shape(&self, values: Values<'_>) -> &CallsiteShape {
        let signature = values.signature();
        let make = || {
            let (name, kind) = match values {
                Values::Span(_) => (self.metadata.name(), EventKind::Span),
                Values::Late(_) => (LATE_FIELDS, EventKind::Custom),
                Values::Event(_) => (self.event_name(), EventKind::Custom),
            };
            self.declare(signature, name, kind, values.schema())
        };
        self.shapes.find_or_add(|shape| shape.signature == signature, make)
    }

    pub(super) fn fieldless_site(&self) -> &'static Site {
        let make = || self.declare(0, self.metadata.name(), EventKind::Span, Some(Vec::new()));
        self.shapes.find_or_add(|shape| shape.signature == 0, make).site
    }

    /// Uses the target for an unnamed event: the default, "event FILE:LINE", is long and unstable.
    fn event_name(&self) -> &'static str {
        let name = self.metadata.name();
        let place = name.strip_prefix("event ").zip(self.metadata.file());
        if place.is_some_and(|(place, file)| place.starts_with(file)) {
            self.metadata.target()
        } else {
            name
        }
    }

    fn declare(
        &self,
        signature: u64,
        name: &'static str,
        kind: EventKind,
        schema: Option<Vec<u8>>,
    ) -> CallsiteShape {
        let name = prefix(name, MAX_NAME_BYTES).split('\0').find(|part| !part.is_empty());
        let name = name.unwrap_or("(unnamed)");
        let file = self.metadata.file().unwrap_or_default();
        let line = self.metadata.line().unwrap_or_default();
        let declared = schema.and_then(|schema| {
            let site = Site::dynamic(name, kind, &schema, file, line).ok()?;
            Some(CallsiteShape { signature, site, has_payload: !schema.is_empty() })
        });
        // Fall back to a site that records without fields if it can, or else counts its drops.
        declared.unwrap_or_else(|| {
            let site = Site::new(Name::Literal(name), kind, SiteSchema::Bytes(&[]), file, line);
            CallsiteShape { signature, site: Box::leak(Box::new(site)), has_payload: false }
        })
    }
}

impl CallsiteShape {
    /// Passes the encoded payload to `then`, marked as omitted if the shape has no payload.
    #[inline]
    pub(super) fn encode<R>(&self, values: Values<'_>, then: impl FnOnce(Encoded<'_>) -> R) -> R {
        if self.has_payload {
            with_encoded_formatted(FLAT_LEVELS, |out| values.encode(out), then)
        } else {
            then(Encoded { words: &[0], len: 0, fit: Fit::Omitted })
        }
    }
}

/// A lock-free, append-only list.
struct List<T>(OnceBox<(T, List<T>)>);

impl<T> List<T> {
    const fn new() -> Self {
        Self(OnceBox::new())
    }

    #[inline]
    fn find_or_add(&self, is_wanted: impl Fn(&T) -> bool, make: impl Fn() -> T) -> &T {
        let mut list = self;
        loop {
            let (item, rest) = list.0.get().unwrap_or_else(|| list.add(&make));
            if is_wanted(item) {
                return item;
            }
            list = rest;
        }
    }

    /// Returns another thread's item instead, if that thread added one first.
    #[cold]
    #[inline(never)]
    fn add(&self, make: &impl Fn() -> T) -> &(T, Self) {
        self.0.get_or_init(|| Box::new((make(), Self::new())))
    }
}
