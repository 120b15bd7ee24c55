//! Event payloads: the [`EventPayload`] trait, and what is needed to implement it by hand.
//!
//! Most types need only `#[derive(EventPayload)]`. `docs/library/payloads.md` is the guide, and
//! `docs/formats/payload.md` describes the encoding.

// Imports run one way: measure, plan, redact, serde → dynamic → encode, foreign, histogram
// → impls, cbor → codec.
mod cbor;
mod codec;
mod dynamic;
mod encode;
mod foreign;
mod histogram;
mod impls;
mod measure;
mod plan;
#[cfg(feature = "recordings")]
mod redact;
#[cfg(feature = "serde")]
mod serde;

pub use codec::{Decoder, Encoder, EventPayload, Type};
pub use histogram::Histogram;
pub use impls::{Debugged, Displayed};
#[cfg(feature = "serde")]
pub use serde::Serialized;

pub(crate) use internal::*;

/// Items for the rest of the crate and for generated code.
pub(crate) mod internal {
    pub use super::codec::{DecodeError, Fields, kind_of};
    pub use super::dynamic::{
        Json, Numbers, Schema, Value, distinct_keys, distinct_keys_by, non_finite_name,
    };
    pub use super::encode::{
        Encoded, FieldList, FieldNames, Fit, describe, describe_fields, describe_struct, int_word,
        with_encoded, with_encoded_by, with_encoded_fields,
    };
    #[cfg(any(feature = "log", feature = "tracing"))]
    pub use super::encode::{FLAT_LEVELS, with_encoded_formatted};
    pub use super::impls::{DebuggedField, DisplayedField, NoDefault, Skipped, in_field};
    pub use super::impls::{NoMessage, ParseError};
    pub use super::measure::Measure;
    pub use super::plan::Plan;
    #[cfg(feature = "recordings")]
    pub use super::redact::Findings;
    #[cfg(feature = "recordings")]
    pub(crate) use super::redact::{FieldPath, Globs, Layout, Rules, UNNAMED};
    #[cfg(feature = "serde")]
    pub use super::serde::{Deserialized, NoDeserialize, SerdeField};
}
