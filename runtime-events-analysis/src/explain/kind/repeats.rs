//! Finds the variant of a span that begins as a recent one did, without decoding its fields.
//!
//! Finding a variant also teaches the vocabulary, and may add the variant. A result is remembered
//! only once finding it has changed neither, since from then on it never will. The result for
//! `/item/53` also serves `/item/54`, because the digits of an id make no difference.

use std::hash::BuildHasher;
use std::sync::Arc;

use runtime_events::Value;
use runtime_events::tools::{Event, Scalar, Thread, TypeNode, reserved};
use rustc_hash::FxBuildHasher;

use super::{Kinds, VariantId};
use crate::explain::role::Role;
use crate::spans::{SpanEvent, named_fields};

const PLACES: usize = 1024;
/// Longer fields seldom repeat.
const MAX_FIELD_BYTES: usize = 256;

/// The variant of the span around it, its program and its row.
type Setting = (Option<VariantId>, u32, usize);

struct Repeat {
    setting: Setting,
    /// The event of the fields, or `None` if they have no text.
    event: Option<Arc<Event>>,
    /// The encoded fields. If they have digits only in ids, those are all `0`.
    bytes: Vec<u8>,
    has_digits_only_in_ids: bool,
    variant: VariantId,
}

/// A cache, in which a hash selects the only place for each entry.
#[derive(Default)]
pub(super) struct Repeats {
    places: Vec<Option<Repeat>>,
    /// The fields that are being looked up, with `0` for every digit.
    zeroed: Vec<u8>,
}

impl Kinds {
    /// Gives what [`identify`](Self::identify) does, for the encoded fields of a begin record.
    pub fn identify_encoded(
        &mut self,
        thread: &Thread,
        event: &SpanEvent,
        fields: Option<(&Arc<Event>, &[u8])>,
        decode: impl FnOnce() -> Option<Value>,
        outer: Option<VariantId>,
    ) -> VariantId {
        let (source, bytes) = fields.filter(|(source, _)| may_have_text(source)).unzip();
        let bytes = bytes.unwrap_or_default();
        if self.baselines.is_some() || self.vocabulary.is_full() || bytes.len() > MAX_FIELD_BYTES {
            return self.identify(thread, event, decode().as_slice(), outer);
        }
        let setting = (outer, self.program(thread), event.key());
        let Repeats { places, zeroed } = &mut self.repeats;
        zeroed.clear();
        zeroed.extend(bytes.iter().map(|&byte| if byte.is_ascii_digit() { b'0' } else { byte }));
        let place = FxBuildHasher.hash_one((setting, &zeroed)) as usize % PLACES;
        if let Some(Some(repeat)) = places.get(place)
            && repeat.setting == setting
            && repeat.event.as_ref().map(Arc::as_ptr) == source.map(Arc::as_ptr)
            && repeat.bytes == if repeat.has_digits_only_in_ids { zeroed } else { bytes }
        {
            return repeat.variant;
        }

        let (changes, words_with_digits) = (self.changes(), self.vocabulary.words_with_digits);
        let value = decode();
        let variant = self.identify(thread, event, value.as_slice(), outer);
        if changes == self.changes() {
            let has_digits_only_in_ids = words_with_digits == self.vocabulary.words_with_digits
                && self.variant(variant).role != Role::Task
                && source.is_none_or(|event| stores_text_as_it_is(event))
                && digits_in_text(value.as_slice()) == digits(bytes);
            let Repeats { places, zeroed } = &mut self.repeats;
            let bytes = if has_digits_only_in_ids { zeroed } else { bytes }.to_vec();
            let event = source.cloned();
            places.resize_with(PLACES, || None);
            places[place] = Some(Repeat { setting, event, bytes, has_digits_only_in_ids, variant });
        }
        variant
    }

    fn changes(&self) -> u64 {
        self.vocabulary.lessons + self.misses
    }
}

fn digits(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| byte.is_ascii_digit()).count()
}

/// A number or a length may also be encoded as a byte that looks like a digit.
fn digits_in_text(payloads: &[Value]) -> usize {
    let texts = named_fields(payloads).map(|(_, value)| match value {
        Value::Text(text) => text.as_bytes(),
        _ => &[],
    });
    texts.map(digits).sum()
}

/// False if the event's fields are plain numbers. Only text bears on a variant.
fn may_have_text(event: &Event) -> bool {
    nodes(event).iter().any(|node| match node {
        TypeNode::Scalar(Scalar::Text) => true,
        TypeNode::Scalar(_) | TypeNode::Struct(_) => is_shown_as_text(node),
        _ => true,
    })
}

fn stores_text_as_it_is(event: &Event) -> bool {
    !nodes(event).iter().any(is_shown_as_text)
}

/// Whether decoding may make text of something else, such as an address or a UUID.
fn is_shown_as_text(node: &TypeNode) -> bool {
    match node {
        TypeNode::Scalar(Scalar::IpAddr | Scalar::SocketAddr) | TypeNode::Opaque(_) => true,
        TypeNode::Struct(group) => group.name.starts_with(reserved::PREFIX),
        _ => false,
    }
}

fn nodes(event: &Event) -> &[TypeNode] {
    event.schema().map_or(&[], |schema| schema.nodes())
}

#[cfg(test)]
mod tests {
    use runtime_events::tools::files_in;
    use runtime_events::{Config, Cursor, RecordKind, span};

    use super::*;
    use crate::rows::Rows;

    #[span("request", fields(uri))]
    fn request(uri: &str) {}

    #[test]
    fn the_cache_changes_no_variant_and_serves_ids_that_never_repeat() {
        let folder = tempfile::tempdir().unwrap();
        Config::new().dir(folder.path()).start().unwrap();
        for id in 1000..1200 {
            request(&format!("/v{}/item/{id}", id % 3));
            request(&format!("/users/ann{}", id % 40));
            request(&format!("/item/{id}"));
        }
        let mut cursor = Cursor::open(&files_in(folder.path()).unwrap()[0]).unwrap();
        let (mut cached, mut plain, mut rows) = <(Kinds, Kinds, Rows)>::default();
        while let Some(record) = cursor.read().unwrap() {
            if record.kind() == RecordKind::Begin {
                let (thread, event) = (record.thread(), rows.of_event(record.event()));
                let (fields, decode) = ((record.event(), record.bytes()), || record.value().ok());
                let found = cached.identify_encoded(thread, &event, Some(fields), decode, None);
                let expected = plain.identify(thread, &event, &[record.value().unwrap()], None);
                assert!(found == expected, "{record:?}");
            }
        }
        let operations =
            |kinds: &Kinds| Vec::from_iter(kinds.settle().into_iter().map(|all| all.operation));
        assert!(operations(&cached) == operations(&plain));
        let mut repeats = cached.repeats.places.iter().flatten();
        assert!(repeats.any(|repeat| repeat.bytes.ends_with(b"/item/0000")));
    }
}
