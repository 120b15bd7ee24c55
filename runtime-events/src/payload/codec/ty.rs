//! A payload type's description as a constant, from which its kind, size and schema follow.

use std::any::TypeId;
use std::fmt;

use super::EventPayload;
use crate::format::catalog::EventKind;
use crate::format::schema::{Scalar, has_wide_index};

/// What an [`EventPayload`] writes.
///
/// A type that is recorded as another takes that one's: `const TYPE: Type = String::TYPE`.
#[derive(Clone, Copy)]
pub struct Type {
    pub(super) shape: Shape,
    /// The most bytes that a value takes; `usize::MAX` if there is no bound.
    pub(super) max_bytes: usize,
    /// How deep a value nests before it reaches a pointer or the items of a sequence.
    pub(super) levels: usize,
    /// Whether a value is formatted before that. If so, room for the texts is made at the outset.
    pub(super) has_texts: bool,
    /// Tells when a struct or enum comes up again.
    pub(super) identity: Option<fn() -> TypeId>,
}

/// A part that is looked at only at run time, since a constant cannot contain itself.
pub(super) type Deferred = fn() -> Type;

#[derive(Clone, Copy)]
pub(super) enum Shape {
    Scalar(Scalar),
    Option(Deferred),
    Sequence(Deferred),
    Array(usize, Deferred),
    Tuple(&'static [Type]),
    Map(Deferred, Deferred),
    Struct(&'static str, Fields),
    Enum(&'static str, &'static [(&'static str, Fields)]),
    Opaque(&'static str),
    /// Leaves no trace in the schema or the payload.
    Pointer(Deferred),
}

/// The fields of a struct or a variant.
#[derive(Clone, Copy, Debug)]
pub enum Fields {
    /// No fields and no brackets.
    Unit,
    /// Fields in round brackets.
    Unnamed(&'static [Type]),
    /// Fields in braces.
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

    /// The sum of the fields' bytes, the most of their levels, and whether any has texts.
    const fn extent(&self) -> (usize, usize, bool) {
        let (mut bytes, mut levels, mut has_texts, mut position) = (0usize, 0, false, 0);
        while let Some(field) = self.get(position) {
            bytes = bytes.saturating_add(field.max_bytes);
            levels = max(levels, field.levels);
            has_texts |= field.has_texts;
            position += 1;
        }
        (bytes, levels, has_texts)
    }
}

impl Type {
    /// Bytes that only the type itself understands, written with [`Encoder::opaque`](super::Encoder::opaque).
    #[must_use]
    pub const fn opaque(name: &'static str) -> Self {
        Self::new(Shape::Opaque(name), usize::MAX, 0)
    }

    /// A struct with named fields, which are written one after another.
    #[must_use]
    pub const fn structure(name: &'static str, fields: &'static [(&'static str, Type)]) -> Self {
        Self::__struct(name, Fields::Named(fields))
    }

    #[doc(hidden)]
    #[must_use]
    pub const fn __struct(name: &'static str, fields: Fields) -> Self {
        let (bytes, levels, has_texts) = fields.extent();
        Self::new(Shape::Struct(name, fields), bytes, levels).with_texts(has_texts)
    }

    #[doc(hidden)]
    #[must_use]
    pub const fn __enum(name: &'static str, variants: &'static [(&'static str, Fields)]) -> Self {
        let (mut most_bytes, mut most_levels, mut any_texts, mut index) = (0, 0, false, 0);
        while index < variants.len() {
            let (bytes, levels, has_texts) = variants[index].1.extent();
            any_texts |= has_texts;
            (most_bytes, most_levels) = (max(most_bytes, bytes), max(most_levels, levels));
            index += 1;
        }
        let index_bytes = if has_wide_index(variants.len()) { 2 } else { 1 };
        Self::new(Shape::Enum(name, variants), most_bytes.saturating_add(index_bytes), most_levels)
            .with_texts(any_texts)
    }

    /// Marks this as the description of `T`.
    #[doc(hidden)]
    #[must_use]
    pub const fn __of<T: EventPayload>(mut self) -> Self {
        if self.identity.is_none() {
            self.identity = Some(TypeId::of::<T::Of<'static>>);
        }
        self
    }

    const fn new(shape: Shape, max_bytes: usize, inner_levels: usize) -> Self {
        Self { shape, max_bytes, levels: inner_levels + 1, has_texts: false, identity: None }
    }

    pub(super) const fn with_texts(self, has_texts: bool) -> Self {
        Self { has_texts, ..self }
    }

    pub(super) const fn scalar(scalar: Scalar) -> Self {
        Self::new(Shape::Scalar(scalar), scalar.max_bytes(), 0)
    }

    pub(super) const fn option<T: EventPayload>() -> Self {
        Self::new(Shape::Option(deferred::<T>), T::TYPE.max_bytes.saturating_add(1), T::TYPE.levels)
            .with_texts(T::TYPE.has_texts)
    }

    pub(super) const fn sequence<T: EventPayload>() -> Self {
        Self::new(Shape::Sequence(deferred::<T>), usize::MAX, 0)
    }

    pub(super) const fn array<T: EventPayload>(len: usize) -> Self {
        let bytes = max(T::TYPE.max_bytes, 1).saturating_mul(len);
        Self::new(Shape::Array(len, deferred::<T>), bytes, T::TYPE.levels)
            .with_texts(T::TYPE.has_texts)
    }

    pub(super) const fn tuple(items: &'static [Type]) -> Self {
        let (bytes, levels, has_texts) = Fields::Unnamed(items).extent();
        Self::new(Shape::Tuple(items), bytes, levels).with_texts(has_texts)
    }

    pub(super) const fn map<K: EventPayload, V: EventPayload>() -> Self {
        Self::new(Shape::Map(deferred::<K>, deferred::<V>), usize::MAX, 0)
    }

    pub(super) const fn pointer<T: EventPayload>() -> Self {
        Self { levels: 0, ..Self::new(Shape::Pointer(deferred::<T>), usize::MAX, 0) }
    }

    /// The type inside any structs of one unnamed field.
    pub(super) const fn unwrapped(&self) -> &Self {
        match self.shape {
            Shape::Struct(_, Fields::Unnamed([only])) => only.unwrapped(),
            _ => self,
        }
    }

    /// Whether a payload of this type is nothing but opaque bytes, which then need no length.
    #[inline]
    pub(super) fn is_bare(&self) -> bool {
        let mut current = *self;
        // The bound is for a wrapper that contains only itself.
        for _ in 0..crate::format::schema::MAX_TYPE_DEPTH {
            match current.unwrapped().shape {
                Shape::Pointer(target) => current = target(),
                shape => return matches!(shape, Shape::Opaque(_)),
            }
        }
        false
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match super::Schema::of_type(self) {
            Ok(schema) => write!(f, "Type({schema})"),
            Err(_) => f.write_str("Type(..)"),
        }
    }
}

/// The kind of an event that carries a `T` and is no span.
#[must_use]
pub const fn kind_of<T: EventPayload>() -> EventKind {
    match T::TYPE.unwrapped().shape {
        Shape::Scalar(Scalar::Unit) => EventKind::Unit,
        Shape::Struct(_, fields) if fields.get(0).is_none() => EventKind::Unit,
        Shape::Scalar(scalar) if scalar.fits_word() => EventKind::Int,
        _ => EventKind::Custom,
    }
}

pub(super) fn deferred<T: EventPayload>() -> Type {
    T::TYPE.__of::<T>()
}

pub(super) const fn max(a: usize, b: usize) -> usize {
    if a > b { a } else { b }
}
