//! The fields of a span that the history has kept.

use std::collections::HashMap;
use std::sync::Arc;

use crate::format::bytes_of;
use crate::format::history::parts::{CUT, Part, kind};
use crate::model::{Event, EventAddress};
use crate::payload::Value;

/// The field that marks a span's fields as incomplete.
pub const SHORTENED: &str = "rte_shortened";

pub(super) type Events = HashMap<EventAddress, Arc<Event>>;

/// The payload of a span's begin, or of fields that were added later.
#[derive(Clone, Debug)]
pub struct KeptFields {
    /// The event that has the schema.
    pub event: Arc<Event>,
    pub bytes: Vec<u8>,
    /// Whether `bytes` is only the payload's start.
    pub is_cut: bool,
}

impl KeptFields {
    pub fn value(&self) -> Option<Value> {
        Self::decode(&self.event, &self.bytes, self.is_cut)
    }

    /// Of a payload that was cut, this gives the fields that are left, and [`SHORTENED`].
    pub fn decode(event: &Event, bytes: &[u8], is_cut: bool) -> Option<Value> {
        let schema = event.schema()?;
        let mut fields = match is_cut {
            true => {
                [schema.decode_start(bytes), vec![(SHORTENED.into(), Value::Bool(true))]].concat()
            }
            false => match schema.decode(bytes).ok()? {
                Value::Struct(fields) => fields,
                other => return Some(other),
            },
        };
        // The event of `#[instrument(err)]` stands in for late fields. Only its error is news.
        if event.address == EventAddress::of_late_fields(event.address.id())
            && !event.name().ends_with(".fields")
        {
            fields.retain(|(name, _)| !matches!(&**name, "level" | "message"));
        }
        Some(Value::Struct(fields))
    }
}

/// The address of the event that has the schema of a part of fields, in a span at `span`.
pub(crate) fn fields_address(part: Part<'_>, span: EventAddress) -> Option<EventAddress> {
    let id = part.payload().0 % (1 << 13);
    (part.kind == kind::FIELDS)
        .then(|| if id == span.id() { span } else { EventAddress::of_late_fields(id) })
}

pub(super) fn fields_in(part: Part<'_>, span: EventAddress, events: &Events) -> Option<KeptFields> {
    Some(KeptFields {
        event: Arc::clone(events.get(&fields_address(part, span)?)?),
        bytes: bytes_of(part.rest).get(..part.payload().1)?.to_vec(),
        is_cut: part.value & CUT != 0,
    })
}
