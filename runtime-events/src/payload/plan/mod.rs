//! How to read one event's payloads as one type: worked out once, then used for every record.

mod compare;
mod convert;

use std::sync::Arc;

use super::{DecodeError, Decoder, EventPayload, Schema};
use crate::format::schema::{Node, NodeId, Scalar};
use convert::Conversion;

/// Proof that a writer's schema can be read as some type, with the steps if they differ.
#[derive(Clone, Debug)]
pub struct Plan {
    /// `None` where the bytes are already as the type expects.
    conversion: Option<Arc<Conversion>>,
    is_exact: bool,
    bare: bool,
}

impl Plan {
    /// Checks the writer's schema against `T`. The names of types do not matter; those of fields do.
    ///
    /// # Errors
    ///
    /// Names the first field that does not match.
    pub fn new<T: EventPayload>(writer: &Schema) -> Result<Self, DecodeError> {
        Self::between(writer, 0, &Schema::of::<T>()?)
    }

    /// Like [`Self::new`], but `None` unless the payload, or what it wraps, was declared under the same
    /// name as `T`. A type without a name, such as `u32`, selects what it can decode. Any opaque `T` matches a
    /// custom event in a file that has no schemas.
    pub fn by_type_name<T: EventPayload>(writer: &Schema) -> Option<Result<Self, DecodeError>> {
        let reader = match Schema::of::<T>() {
            Ok(reader) => reader,
            Err(error) => return Some(Err(error)),
        };
        let Some(name) = reader.name(0) else {
            // Any struct is a `()` with fields appended, but that is no reason to select it.
            let is_unit =
                |schema: &Schema| matches!(schema.innermost(), Node::Scalar(Scalar::Unit));
            let plan = Self::between(writer, 0, &reader).ok();
            return plan.filter(|_| is_unit(writer) == is_unit(&reader)).map(Ok);
        };
        let is_opaque = matches!(reader.node(0), Node::Opaque(_));
        let matches = |&id: &NodeId| {
            writer.name(id) == Some(name) || (is_opaque && writer.is_assumed() && writer.is_bare())
        };
        writer.layers(0).find(matches).map(|id| Self::between(writer, id, &reader))
    }

    fn between(writer: &Schema, root: NodeId, reader: &Schema) -> Result<Self, DecodeError> {
        let is_exact = writer == reader;
        let conversion = if is_exact { None } else { compare::compare(writer, root, reader)? };
        Ok(Self { conversion: conversion.map(Arc::new), is_exact, bare: reader.is_bare() })
    }

    /// Whether the writer's schema is the type's own, down to the names of types.
    #[must_use]
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether [`decode_plain`](Self::decode_plain) does all that [`decode`](Self::decode) would.
    pub(crate) fn is_plain(&self) -> bool {
        self.conversion.is_none() && !self.bare
    }

    #[inline(always)]
    pub(crate) fn decode_plain<T: EventPayload>(payload: &[u8]) -> Result<T::Of<'_>, DecodeError> {
        T::decode(&mut Decoder::new(payload, payload, &[], false))
    }

    /// Decodes a payload as the `T` that the plan was made for. That of an int record is its word, in
    /// little-endian bytes; that of a unit record is empty.
    ///
    /// # Errors
    ///
    /// Fails if the bytes are bad, or hold a variant that `T` lacks.
    #[inline]
    pub fn decode<'a, T: EventPayload>(&self, payload: &'a [u8]) -> Result<T::Of<'a>, DecodeError> {
        match &self.conversion {
            None => T::decode(&mut Decoder::new(payload, payload, &[], self.bare)),
            Some(conversion) => self.decode_converted::<T>(conversion, payload),
        }
    }

    #[inline(never)]
    fn decode_converted<'a, T: EventPayload>(
        &self,
        conversion: &Conversion,
        payload: &'a [u8],
    ) -> Result<T::Of<'a>, DecodeError> {
        let (bytes, shifts) = conversion.apply(payload)?;
        T::decode(&mut Decoder::new(&bytes, payload, &shifts, self.bare))
    }
}
