//! What generated code uses. No part of the public API: the macro crate is pinned to this version.

pub use crate::payload::internal::{
    FieldList, FieldNames, Fields, Plan, Schema, describe, describe_fields, int_word, kind_of,
    with_encoded, with_encoded_fields,
};
