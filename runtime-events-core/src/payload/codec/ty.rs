//! A compile-time description of a payload type, which determines its kind, size and schema.

use std::any::TypeId;

use super::EventPayload;
use crate::format::catalog::EventKind;
use crate::format::schema::{Scalar, has_wide_index};

/// Describes what an [`EventPayload`] encodes.
///
/// A type that is encoded as another type reuses its description:
/// `const TYPE: Type = String::TYPE`.
#[derive(Clone, Copy)]
pub struct Type {
    pub(crate) shape: TypeShape,
    /// The maximum encoded size, or `usize::MAX` if there is none.
    pub(crate) max_bytes: usize,
    /// How deep a value nests before it reaches a pointer or the items of a sequence.
    pub(crate) levels: usize,
    /// Whether those levels contain a formatted value. If so, encoding starts with a format cache.
    pub(crate) formats: bool,
    /// Identifies a struct or enum, so that a schema can refer back to it.
    pub(crate) identity: Option<fn() -> TypeId>,
}

/// A type that is evaluated only at run time, since a constant cannot contain itself.
pub(crate) type Deferred = fn() -> Type;

#[derive(Clone, Copy)]
pub(crate) enum TypeShape {
    Scalar(Scalar),
    Option(Deferred),
    Sequence(Deferred),
    Array(usize, Deferred),
    Tuple(&'static [Type]),
    Map(Deferred, Deferred),
    Struct(&'static str, Fields),
    Enum(&'static str, &'static [(&'static str, Fields)]),
    Opaque(&'static str),
    /// Transparent: appears in neither the schema nor the payload.
    Pointer(Deferred),
}

/// The fields of a struct or a variant.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Fields {
    Unit,
    Unnamed(&'static [Type]),
    Named(&'static [(&'static str, Type)]),
}

impl Fields {
    const fn get(&self, position: usize) -> Option<&'static Type> {
        match *self {
            Self::Unnamed(types) if position < types.len() => Some(&types[position]),
            Self::Named(fields) if position < fields.len() => Some(&fields[position].1),
            _ => None,
        }
    }

    /// The fields' total `max_bytes`, their greatest `levels`, and whether any `formats`.
    #[cfg_attr(on_demand, inline)]
    const fn extent(&self) -> (usize, usize, bool) {
        let (mut bytes, mut levels, mut formats, mut position) = (0usize, 0, false, 0);
        while let Some(field) = self.get(position) {
            bytes = bytes.saturating_add(field.max_bytes);
            levels = max(levels, field.levels);
            formats |= field.formats;
            position += 1;
        }
        (bytes, levels, formats)
    }
}

impl Type {
    /// Bytes in the type's own encoding, written with [`Encoder::opaque`](super::Encoder::opaque).
    #[must_use]
    pub const fn opaque(name: &'static str) -> Self {
        Self::new(TypeShape::Opaque(name), usize::MAX, 0)
    }

    /// A struct with named fields, which are written one after another.
    #[must_use]
    #[cfg_attr(on_demand, inline)]
    pub const fn structure(name: &'static str, fields: &'static [(&'static str, Type)]) -> Self {
        Self::__struct(name, Fields::Named(fields))
    }

    #[doc(hidden)]
    #[cfg_attr(on_demand, inline)]
    pub const fn __struct(name: &'static str, fields: Fields) -> Self {
        let (bytes, levels, formats) = fields.extent();
        Self::new(TypeShape::Struct(name, fields), bytes, levels).with_formats(formats)
    }

    #[doc(hidden)]
    #[cfg_attr(on_demand, inline)]
    pub const fn __enum(name: &'static str, variants: &'static [(&'static str, Fields)]) -> Self {
        let (mut most_bytes, mut most_levels, mut any_formats, mut index) = (0, 0, false, 0);
        while index < variants.len() {
            let (bytes, levels, formats) = variants[index].1.extent();
            any_formats |= formats;
            most_bytes = max(most_bytes, bytes);
            most_levels = max(most_levels, levels);
            index += 1;
        }
        let index_bytes = if has_wide_index(variants.len()) { 2 } else { 1 };
        let bytes = most_bytes.saturating_add(index_bytes);
        Self::new(TypeShape::Enum(name, variants), bytes, most_levels).with_formats(any_formats)
    }

    /// Marks this as the description of `T`, which gives it an `identity`.
    #[doc(hidden)]
    pub const fn __of<T: EventPayload>(mut self) -> Self {
        if self.identity.is_none() {
            self.identity = Some(TypeId::of::<T::Of<'static>>);
        }
        self
    }

    const fn new(shape: TypeShape, max_bytes: usize, inner_levels: usize) -> Self {
        Self { shape, max_bytes, levels: inner_levels + 1, formats: false, identity: None }
    }

    pub(crate) const fn with_formats(self, formats: bool) -> Self {
        Self { formats, ..self }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) const fn scalar(scalar: Scalar) -> Self {
        Self::new(TypeShape::Scalar(scalar), scalar.max_bytes(), 0)
    }

    pub(crate) const fn option<T: EventPayload>() -> Self {
        let bytes = T::TYPE.max_bytes.saturating_add(1);
        Self::new(TypeShape::Option(deferred::<T>), bytes, T::TYPE.levels)
            .with_formats(T::TYPE.formats)
    }

    pub(crate) const fn sequence<T: EventPayload>() -> Self {
        Self::new(TypeShape::Sequence(deferred::<T>), usize::MAX, 0)
    }

    pub(crate) const fn array<T: EventPayload>(len: usize) -> Self {
        let bytes = max(T::TYPE.max_bytes, 1).saturating_mul(len);
        Self::new(TypeShape::Array(len, deferred::<T>), bytes, T::TYPE.levels)
            .with_formats(T::TYPE.formats)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) const fn tuple(items: &'static [Type]) -> Self {
        let (bytes, levels, formats) = Fields::Unnamed(items).extent();
        Self::new(TypeShape::Tuple(items), bytes, levels).with_formats(formats)
    }

    pub(crate) const fn map<K: EventPayload, V: EventPayload>() -> Self {
        Self::new(TypeShape::Map(deferred::<K>, deferred::<V>), usize::MAX, 0)
    }

    pub(crate) const fn pointer<T: EventPayload>() -> Self {
        Self { levels: 0, ..Self::new(TypeShape::Pointer(deferred::<T>), usize::MAX, 0) }
    }

    /// The type inside any newtypes.
    #[cfg_attr(on_demand, inline)]
    pub(crate) const fn unwrapped(&self) -> &Self {
        match self.shape {
            TypeShape::Struct(_, Fields::Unnamed([only])) => only.unwrapped(),
            _ => self,
        }
    }

    /// Whether a payload of this type is one opaque value, and so needs no length prefix.
    #[inline]
    pub(crate) fn is_bare(&self) -> bool {
        let mut current = *self;
        // The loop is bounded, since a newtype could contain a pointer to itself.
        for _ in 0..crate::format::schema::MAX_TYPE_DEPTH {
            match current.unwrapped().shape {
                TypeShape::Pointer(target) => current = target(),
                shape => return matches!(shape, TypeShape::Opaque(_)),
            }
        }
        false
    }
}

/// The kind of a non-span event that carries a `T`.
pub const fn kind_of<T: EventPayload>() -> EventKind {
    match T::TYPE.unwrapped().shape {
        TypeShape::Scalar(Scalar::Unit) => EventKind::Unit,
        TypeShape::Struct(_, fields) if fields.get(0).is_none() => EventKind::Unit,
        TypeShape::Scalar(scalar) if scalar.fits_word() => EventKind::Int,
        _ => EventKind::Custom,
    }
}

pub(crate) fn deferred<T: EventPayload>() -> Type {
    T::TYPE.__of::<T>()
}

pub(crate) const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}
