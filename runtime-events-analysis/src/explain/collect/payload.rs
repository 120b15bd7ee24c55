//! Payloads, kept encoded because few of them are ever shown.

use std::sync::Arc;

use runtime_events::tools::{Event, KeptFields, SHORTENED};
use runtime_events::{Record, Value};
use smallvec::SmallVec;

use crate::spans::{OUTER_SPANS, SHORT_BYTES, Span, merged_fields};

pub struct Payload {
    /// The record's own event, since one name may have several schemas.
    pub event: Arc<Event>,
    /// Empty if the payload was too large to keep.
    pub bytes: SmallVec<[u8; 32]>,
    origin: Origin,
}

#[derive(Clone, Copy)]
enum Origin {
    Ring,
    History { is_cut: bool },
}

/// A derived clone would copy the bytes one by one.
impl Clone for Payload {
    #[inline]
    fn clone(&self) -> Self {
        Self { event: Arc::clone(&self.event), bytes: SmallVec::from_slice(&self.bytes), ..*self }
    }
}

impl Payload {
    #[inline]
    pub fn of(record: &Record<'_>) -> Option<Self> {
        Self::inside(record, &[])
    }

    /// For a record inside the spans `around`. Every level of a very deep stack may hold a payload,
    /// so large ones are not kept there.
    #[inline(always)]
    pub fn inside(record: &Record<'_>, around: &[Span]) -> Option<Self> {
        let bytes = record.bytes();
        if bytes.is_empty() || record.omitted() {
            return None;
        }
        let is_dropped = around.len() > OUTER_SPANS && bytes.len() > SHORT_BYTES;
        let bytes = SmallVec::from_slice(if is_dropped { &[] } else { bytes });
        Some(Self { event: Arc::clone(record.event()), bytes, origin: Origin::Ring })
    }

    pub fn kept(fields: &KeptFields) -> Self {
        Self {
            event: Arc::clone(&fields.event),
            bytes: SmallVec::from_slice(&fields.bytes),
            origin: Origin::History { is_cut: fields.is_cut },
        }
    }

    /// Stands for fields that were not kept.
    pub fn missing(event: &Arc<Event>) -> Self {
        Self { event: Arc::clone(event), bytes: SmallVec::new(), origin: Origin::Ring }
    }

    pub fn value(&self) -> Option<Value> {
        if self.bytes.is_empty() {
            return Some(Value::Struct(vec![(SHORTENED.into(), Value::Bool(true))]));
        }
        match self.origin {
            Origin::Ring => self.event.schema()?.decode(&self.bytes).ok(),
            Origin::History { is_cut } => KeptFields::decode(&self.event, &self.bytes, is_cut),
        }
    }

    pub fn has_same_fields(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.event, &other.event)
    }

    #[inline]
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}

pub fn values(payloads: &[Payload]) -> Vec<Value> {
    payloads.iter().filter_map(Payload::value).collect()
}

/// A span's fields as one value, including those recorded after its begin.
pub fn merged(payloads: &[Payload]) -> Option<Value> {
    merged_fields(&values(payloads))
}
