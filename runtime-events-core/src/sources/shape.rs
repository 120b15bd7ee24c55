//! Events whose fields are known only when a message arrives. Each set of fields and types is a
//! *shape* with its own schema. Finding a shape takes no lock, and allocates only the first time.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use once_cell::race::OnceBox;

use crate::format::catalog::{Entry, MAX_NAME_BYTES, MAX_SCHEMA_BYTES};
#[cfg(feature = "log")]
use crate::payload::{Encoded, Encoder, FLAT_LEVELS, with_encoded_formatted};
use crate::payload::{Type, describe_struct};
use crate::producer::Site;
use crate::text::prefix;

/// 2⁶⁴ divided by the golden ratio. Multiplying by it spreads a number over the high bits.
pub(super) const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
/// The most shapes in a [`ShapeTable`], so that names made at run time cannot fill the catalog.
const MAX_SHAPES: usize = 1024;
const LIST_BITS: u32 = 8;

/// A hash that identifies a shape.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Signature(u64);

impl Signature {
    #[inline]
    pub(super) fn add(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(23) ^ word).wrapping_mul(HASH_MULTIPLIER);
    }

    pub(super) fn add_text(&mut self, text: &str) {
        self.add(text.len() as u64 + 1);
        for piece in text.as_bytes().chunks(size_of::<u64>()) {
            self.add(piece.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)));
        }
    }
}

pub(super) struct Shape {
    pub(super) signature: Signature,
    pub(super) site: &'static Site,
    /// False if there are no values, or if the ring file has no room for their schema.
    pub(super) has_payload: bool,
}

impl Shape {
    pub(super) fn declare(signature: Signature, entry: Entry<'_>) -> Self {
        let name = prefix(entry.name, MAX_NAME_BYTES).split('\0').find(|part| !part.is_empty());
        let entry = Entry { name: name.unwrap_or("(unnamed)"), ..entry };
        match Site::declare(entry) {
            Ok(site) => Self { signature, site, has_payload: !entry.schema.is_empty() },
            // This site records without fields if it can, or else counts its drops.
            Err(_) => {
                let site = Site::unlisted(Entry { schema: &[], ..entry });
                Self { signature, site, has_payload: false }
            }
        }
    }

    /// Passes the encoded payload to `then`, marked as omitted if the shape has no payload.
    #[cfg(feature = "log")]
    #[inline]
    pub(super) fn encode<R>(
        &self,
        encode: impl Fn(&mut Encoder<'_>),
        then: impl FnOnce(Encoded<'_>) -> R,
    ) -> R {
        if self.has_payload {
            with_encoded_formatted(FLAT_LEVELS, encode, then)
        } else {
            then(Encoded::OMITTED)
        }
    }
}

/// The schema of a struct with the fields `fixed` and then `own`, or an empty one if that is too
/// large. An own field that has the name of a fixed one gets the prefix `fields.`.
pub(super) fn schema(name: &str, fixed: &[(&str, Type)], mut own: Vec<(String, Type)>) -> Vec<u8> {
    for (field, _) in &mut own {
        if fixed.iter().any(|(taken, _)| taken == field) {
            field.insert_str(0, "fields.");
        }
    }
    let mut fields = fixed.to_vec();
    fields.extend(own.iter().map(|(field, ty)| (field.as_str(), *ty)));
    let mut schema = vec![0; MAX_SCHEMA_BYTES];
    let len = describe_struct(&mut schema, name, fields.into_iter());
    schema.truncate(len.unwrap_or(0));
    schema
}

/// The shapes of messages that have no callsite to keep them.
pub(super) struct ShapeTable {
    lists: [List<Shape>; 1 << LIST_BITS],
    len: AtomicUsize,
}

impl ShapeTable {
    pub(super) const fn new() -> Self {
        Self { lists: [const { List::new() }; 1 << LIST_BITS], len: AtomicUsize::new(0) }
    }

    /// Returns `None` if the shape is new and the table is full.
    pub(super) fn get(&self, signature: Signature, make: impl Fn() -> Shape) -> Option<&Shape> {
        let list = &self.lists[(signature.0 >> (u64::BITS - LIST_BITS)) as usize];
        let is_wanted = |shape: &Shape| shape.signature == signature;
        if self.len.load(Relaxed) >= MAX_SHAPES {
            let nodes = std::iter::successors(list.0.get(), |(_, rest)| rest.0.get());
            return nodes.map(|(shape, _)| shape).find(|shape| is_wanted(shape));
        }
        Some(list.find_or_add(is_wanted, || {
            self.len.fetch_add(1, Relaxed);
            make()
        }))
    }
}

/// A lock-free, append-only list.
pub(super) struct List<T>(OnceBox<(T, List<T>)>);

impl<T> List<T> {
    pub(super) const fn new() -> Self {
        Self(OnceBox::new())
    }

    #[cfg(feature = "tracing")]
    #[inline]
    pub(super) fn first(&self) -> Option<&T> {
        self.0.get().map(|(item, _)| item)
    }

    #[inline]
    pub(super) fn find_or_add(&self, is_wanted: impl Fn(&T) -> bool, make: impl Fn() -> T) -> &T {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::producer::Name;
    use crate::producer::macro_support::plain_span;

    #[test]
    fn a_full_table_finds_its_shapes_and_adds_no_more() {
        static SITE: Site = plain_span(Name::Literal("any"), "", 0);
        let table = ShapeTable::new();
        let is_found = |number: usize| {
            let mut signature = Signature::default();
            signature.add_text(&number.to_string());
            table.get(signature, || Shape { signature, site: &SITE, has_payload: false }).is_some()
        };
        assert!((0..MAX_SHAPES).all(is_found));
        assert!(!is_found(MAX_SHAPES) && (0..MAX_SHAPES).all(is_found));
    }
}
