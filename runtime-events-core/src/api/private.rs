//! Items for generated code. Not public API: the macro crate is pinned to this exact version.

pub use std::any::type_name;
pub use std::boxed::Box;

#[cfg(feature = "tokio")]
pub use tokio;

pub use crate::__site as site;
pub use crate::model::{
    Decoded, Record, Span, Tag, TagKey, TagSearch, decode_event, decode_span, name_hash,
};
pub use crate::payload::internal::{
    DebuggedField, DecodeError, DisplayedField, FieldList, FieldNames, Fields, NoDefault, Plan,
    Schema, Skipped, describe, describe_fields, in_field, int_word, kind_of, with_encoded,
    with_encoded_fields,
};
#[cfg(feature = "serde")]
pub use crate::payload::internal::{Deserialized, NoDeserialize, SerdeField};
pub use crate::payload::internal::{NoMessage, ParseError};
pub use crate::payload::{Debugged, Decoder, Displayed, Encoder, EventPayload, Type};
pub use crate::producer::future::{Spanned, Timing, begin_inside, yield_to_wrapper};
pub use crate::producer::{
    DocSummary, Name, Site, SpanGuard, begin, late_fields::*, macro_support::*,
};
#[cfg(feature = "tokio")]
pub use crate::sources::tokio::entry::start_with_runtime;
pub use crate::sys::section_name;
