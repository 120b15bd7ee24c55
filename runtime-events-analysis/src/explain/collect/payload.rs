//! Payloads, kept encoded because few of them are ever shown.

use std::sync::Arc;

use runtime_events::tools::Event;
use runtime_events::{Record, Value};
use smallvec::SmallVec;

use crate::spans::merged_fields;

#[derive(Clone)]
pub struct Payload {
    /// The record's own event, since one name may have several schemas.
    event: Arc<Event>,
    pub bytes: SmallVec<[u8; 32]>,
}

impl Payload {
    #[inline]
    pub fn of(record: &Record<'_>) -> Option<Self> {
        let bytes = record.bytes();
        (!bytes.is_empty() && !record.omitted())
            .then(|| Self { event: Arc::clone(record.event()), bytes: SmallVec::from_slice(bytes) })
    }

    pub fn value(&self) -> Option<Value> {
        self.event.schema()?.decode(&self.bytes).ok()
    }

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
