//! How to decode one event's payloads as one type. Computed once, then used for every record.

mod compare;
mod convert;

use std::sync::Arc;

use super::codec::{DecodeError, Decoder, EventPayload};
use super::dynamic::Schema;
use crate::format::schema::{NodeId, Scalar, TypeNode};
use convert::Conversion;

/// Proof that a writer's schema can be read as some type, with a conversion if one is needed.
#[derive(Clone, Debug)]
pub struct Plan {
    /// `None` if the bytes already have the layout that the type expects.
    conversion: Option<Arc<Conversion>>,
    is_exact: bool,
    bare: bool,
}

impl Plan {
    /// Checks the writer's schema against `T`. Field names must match, but type names need not.
    pub fn new<T: EventPayload>(writer: &Schema) -> Result<Self, DecodeError> {
        Self::between(writer, 0, &Schema::of::<T>()?)
    }

    /// Like [`Self::new`], but returns `None` unless the payload's type, or one that it wraps, has
    /// the same name as `T`. An unnamed `T`, such as `u32`, matches whatever it can decode. An
    /// opaque `T` matches any custom event in a file without schemas.
    pub fn by_type_name<T: EventPayload>(writer: &Schema) -> Option<Result<Self, DecodeError>> {
        let reader = match Schema::of::<T>() {
            Ok(reader) => reader,
            Err(error) => return Some(Err(error)),
        };
        let Some(name) = reader.name(0) else {
            // Any struct decodes as `()`, as if fields were appended, but must not match it.
            let is_unit =
                |schema: &Schema| matches!(schema.innermost(), TypeNode::Scalar(Scalar::Unit));
            let plan = Self::between(writer, 0, &reader).ok();
            return plan.filter(|_| is_unit(writer) == is_unit(&reader)).map(Ok);
        };
        let is_opaque = matches!(reader.node(0), TypeNode::Opaque(_));
        let matches = |&id: &NodeId| {
            writer.name(id) == Some(name) || (is_opaque && writer.is_assumed() && writer.is_bare())
        };
        writer.layers(0).find(matches).map(|id| Self::between(writer, id, &reader))
    }

    #[cfg_attr(on_demand, inline)]
    fn between(writer: &Schema, root: NodeId, reader: &Schema) -> Result<Self, DecodeError> {
        let is_exact = writer == reader;
        let conversion = if is_exact { None } else { compare::compare(writer, root, reader)? };
        Ok(Self { conversion: conversion.map(Arc::new), is_exact, bare: reader.is_bare() })
    }

    /// Whether the writer's schema is identical to the type's, including type names.
    pub fn is_exact(&self) -> bool {
        self.is_exact
    }

    /// Whether [`decode_plain`](Self::decode_plain) can replace [`decode`](Self::decode).
    pub(crate) fn is_plain(&self) -> bool {
        self.conversion.is_none() && !self.bare
    }

    #[inline(always)]
    pub(crate) fn decode_plain<T: EventPayload>(payload: &[u8]) -> Result<T::Of<'_>, DecodeError> {
        T::decode(&mut Decoder::new(payload, payload, &[], false))
    }

    /// Decodes a payload as the `T` that the plan was made for. An int record's payload is its word
    /// in little-endian bytes, and a unit record's is empty.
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
