//! Serialises a [`Type`] as a schema, without allocating.

use std::any::TypeId;

use crate::format::schema::{MAX_TYPE_DEPTH, Style, code};
use crate::payload::codec::{EventPayload, Fields, Type, TypeShape, deferred};

/// How many structs and enums can be back-referenced. Later ones are written in full each time.
const MAX_DEFINITIONS: usize = 256;

/// Writes the schema of `T` and returns its length, or `None` if it does not fit.
pub fn describe<T: EventPayload>(out: &mut [u8]) -> Option<usize> {
    describe_type(out, &deferred::<T>())
}

pub(crate) fn describe_type(out: &mut [u8], ty: &Type) -> Option<usize> {
    let mut writer = SchemaWriter::new(out);
    writer.ty(ty, 0)?;
    Some(writer.len)
}

/// Like [`describe`], for a struct whose fields are known only at run time. Its name may be empty.
pub fn describe_struct<'a>(
    out: &mut [u8],
    name: &str,
    fields: impl ExactSizeIterator<Item = (&'a str, Type)>,
) -> Option<usize> {
    let mut writer = SchemaWriter::new(out);
    writer.define(code::STRUCT, None)?;
    writer.group(name, Style::Named, fields, 1)?;
    Some(writer.len)
}

struct SchemaWriter<'a> {
    out: &'a mut [u8],
    len: usize,
    identities: [Option<fn() -> TypeId>; MAX_DEFINITIONS],
    definitions: usize,
}

impl<'a> SchemaWriter<'a> {
    fn new(out: &'a mut [u8]) -> Self {
        Self { out, len: 0, identities: [None; MAX_DEFINITIONS], definitions: 0 }
    }

    fn bytes(&mut self, bytes: &[u8]) -> Option<()> {
        self.out.get_mut(self.len..self.len + bytes.len())?.copy_from_slice(bytes);
        self.len += bytes.len();
        Some(())
    }

    fn count(&mut self, count: usize) -> Option<()> {
        self.bytes(&u16::try_from(count).ok()?.to_le_bytes())
    }

    fn name(&mut self, name: &str) -> Option<()> {
        let name = crate::text::prefix(name, u8::MAX.into());
        self.bytes(&[name.len() as u8])?;
        self.bytes(name.as_bytes())
    }

    fn define(&mut self, code: u8, identity: Option<fn() -> TypeId>) -> Option<()> {
        if let Some(slot) = self.identities.get_mut(self.definitions) {
            *slot = identity;
        }
        self.definitions += 1;
        self.bytes(&[code])
    }

    fn definition_of(&self, ty: &Type) -> Option<usize> {
        let wanted = ty.identity?();
        let mut defined = self.identities.iter().take(self.definitions);
        defined.position(|identity| identity.is_some_and(|identity| identity() == wanted))
    }

    fn ty(&mut self, ty: &Type, depth: usize) -> Option<()> {
        let depth = (depth < MAX_TYPE_DEPTH).then_some(depth + 1)?;
        if let Some(number) = self.definition_of(ty) {
            self.bytes(&[code::REFERENCE])?;
            return self.count(number);
        }
        match ty.shape {
            TypeShape::Scalar(scalar) => self.bytes(&[scalar as u8]),
            TypeShape::Pointer(target) => self.ty(&target(), depth),
            TypeShape::Option(item) => {
                self.bytes(&[code::OPTION]).and_then(|()| self.ty(&item(), depth))
            }
            TypeShape::Sequence(item) => {
                self.bytes(&[code::SEQUENCE])?;
                self.ty(&item(), depth)
            }
            TypeShape::Array(len, item) => {
                self.bytes(&[code::ARRAY])?;
                self.bytes(&u32::try_from(len).ok()?.to_le_bytes())?;
                self.ty(&item(), depth)
            }
            TypeShape::Tuple(items) => {
                self.bytes(&[code::TUPLE])?;
                self.count(items.len())?;
                items.iter().try_for_each(|item| self.ty(item, depth))
            }
            TypeShape::Map(key, value) => {
                self.bytes(&[code::MAP])?;
                self.ty(&key(), depth)?;
                self.ty(&value(), depth)
            }
            TypeShape::Struct(name, fields) => {
                self.define(code::STRUCT, ty.identity)?;
                self.fields(name, fields, depth)
            }
            TypeShape::Enum(name, variants) => {
                self.define(code::ENUM, ty.identity)?;
                self.name(name)?;
                self.count(variants.len())?;
                variants.iter().try_for_each(|&(name, fields)| self.fields(name, fields, depth))
            }
            TypeShape::Opaque(name) => self.bytes(&[code::OPAQUE]).and_then(|()| self.name(name)),
        }
    }

    fn fields(&mut self, name: &str, fields: Fields, depth: usize) -> Option<()> {
        match fields {
            Fields::Unit => self.group(name, Style::Unit, std::iter::empty(), depth),
            Fields::Unnamed(types) => {
                self.group(name, Style::Unnamed, types.iter().map(|&ty| ("", ty)), depth)
            }
            Fields::Named(fields) => self.group(name, Style::Named, fields.iter().copied(), depth),
        }
    }

    fn group<'n>(
        &mut self,
        name: &str,
        style: Style,
        fields: impl ExactSizeIterator<Item = (&'n str, Type)>,
        depth: usize,
    ) -> Option<()> {
        self.name(name)?;
        self.bytes(&[style as u8])?;
        self.count(fields.len())?;
        for (name, ty) in fields {
            if style == Style::Named {
                self.name(name)?;
            }
            self.ty(&ty, depth)?;
        }
        Some(())
    }
}
