//! What an [`EventPayload`] reads from.
//!
//! The bytes are always laid out as the reading type expects: under version skew, `plan` converts
//! them first. What is borrowed then comes from the record all the same, by way of [`Shift`]s.

use super::interned::intern;
use super::{DecodeError, EventPayload};
use crate::format::schema::{MAX_VALUE_DEPTH, has_wide_index};

/// From offset `converted` on, the converted bytes are the record's from offset `original` on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shift {
    pub(super) converted: usize,
    pub(super) original: usize,
}

/// Where [`EventPayload::decode`] reads. What it returns may borrow from the record for `'a`.
#[derive(Debug)]
pub struct Decoder<'a, 'b> {
    rest: &'b [u8],
    /// How many bytes there were at first.
    len: usize,
    /// The record's bytes; `None` while decoding a value that has to outlive them.
    record: Option<&'a [u8]>,
    shifts: &'b [Shift],
    depth: usize,
    /// The payload is one opaque value.
    bare: bool,
}

impl<'a, 'b> Decoder<'a, 'b> {
    #[inline]
    pub(super) fn new(bytes: &'b [u8], record: &'a [u8], shifts: &'b [Shift], bare: bool) -> Self {
        Self { rest: bytes, len: bytes.len(), record: Some(record), shifts, depth: 0, bare }
    }

    /// Reads a `T` to build another value from. To keep what it borrows, call `T::decode` instead.
    ///
    /// # Errors
    ///
    /// Fails if the next bytes are no `T`.
    #[inline]
    pub fn read<T: EventPayload>(&mut self) -> Result<T::Of<'b>, DecodeError> {
        let rest = self.rest;
        let mut inner = Decoder { depth: self.depth, ..Decoder::new(rest, rest, &[], self.bare) };
        let value = T::decode(&mut inner);
        self.rest = inner.rest;
        value
    }

    /// Reads the bytes of a [`Type::opaque`](super::Type::opaque).
    ///
    /// # Errors
    ///
    /// Fails if the payload ends too soon.
    #[inline]
    pub fn opaque(&mut self) -> Result<&'b [u8], DecodeError> {
        if self.bare { Ok(std::mem::take(&mut self.rest)) } else { self.counted() }
    }

    /// Decodes a field whose type has no lifetime to borrow for.
    #[doc(hidden)]
    #[inline]
    pub fn __owned<T>(
        &mut self,
        decode: impl FnOnce(&mut Decoder<'static, 'b>) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let Self { rest, len, shifts, depth, bare, .. } = *self;
        let mut inner = Decoder { rest, len, record: None, shifts, depth, bare };
        let value = decode(&mut inner);
        self.rest = inner.rest;
        value
    }

    /// Reads which variant of an enum follows: an index below `variants`.
    #[doc(hidden)]
    #[inline]
    pub fn __variant(&mut self, variants: usize) -> Result<usize, DecodeError> {
        let index =
            if has_wide_index(variants) { self.count()? } else { self.array::<1>()?[0].into() };
        if index < variants { Ok(index) } else { Err(no_such_variant(index, variants)) }
    }

    /// How many bytes have been read.
    #[inline]
    pub(super) fn offset(&self) -> usize {
        self.len - self.rest.len()
    }

    /// By reference, since an array in a `Result` is moved in odd pieces.
    #[inline]
    pub(super) fn array<const N: usize>(&mut self) -> Result<&'b [u8; N], DecodeError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ends_too_soon)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub(super) fn take(&mut self, len: usize) -> Result<&'b [u8], DecodeError> {
        let (bytes, rest) = self.rest.split_at_checked(len).ok_or_else(ends_too_soon)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    fn count(&mut self) -> Result<usize, DecodeError> {
        Ok(u16::from_le_bytes(*self.array()?).into())
    }

    /// Reads the count of a sequence or map, whose items each take at least a byte.
    #[inline]
    pub(super) fn item_count(&mut self) -> Result<usize, DecodeError> {
        let count = self.count()?;
        if count <= self.rest.len() { Ok(count) } else { Err(ends_too_soon()) }
    }

    /// Reads a count and that many bytes.
    #[inline]
    pub(super) fn counted(&mut self) -> Result<&'b [u8], DecodeError> {
        let len = self.count()?;
        self.take(len)
    }

    #[inline]
    pub(super) fn can_lend(&self) -> bool {
        self.record.is_some()
    }

    /// Like [`Self::counted`], but the bytes are the record's own, or a copy that outlives it.
    #[inline(always)]
    pub(super) fn lend(&mut self) -> Result<&'a [u8], DecodeError> {
        let bytes = self.counted()?;
        let Some(record) = self.record else { return intern(bytes) };
        let (len, end) = (bytes.len(), self.offset());
        let end = if self.shifts.is_empty() { end } else { original_end(self.shifts, end) };
        record.get(end.wrapping_sub(len)..end).ok_or_else(ends_too_soon)
    }

    /// Runs `decode` that many `levels` further down, unless that is too deep.
    #[inline]
    pub(super) fn nested<T>(
        &mut self,
        levels: usize,
        decode: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        self.descend(levels)?;
        let value = decode(self);
        self.ascend(levels);
        value
    }

    #[inline]
    pub(super) fn descend(&mut self, levels: usize) -> Result<(), DecodeError> {
        self.depth += levels;
        if self.depth <= MAX_VALUE_DEPTH { Ok(()) } else { Err(too_deep()) }
    }

    #[inline]
    pub(super) fn ascend(&mut self, levels: usize) {
        self.depth -= levels;
    }

    /// Reads an item of a sequence, map or array.
    #[inline]
    pub(super) fn item<T>(
        &mut self,
        decode: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let start = self.offset();
        let item = decode(self)?;
        self.end_item(start)?;
        Ok(item)
    }

    /// Steps over the byte that follows an item which began at `start` and took none.
    #[inline]
    pub(super) fn end_item(&mut self, start: usize) -> Result<(), DecodeError> {
        self.take(usize::from(self.offset() == start)).map(drop)
    }

    /// Reads a count and the items, each of which nests `levels` deep.
    #[inline]
    pub(super) fn sequence<T>(
        &mut self,
        levels: usize,
        decode: impl Fn(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<Vec<T>, DecodeError> {
        let count = self.item_count()?;
        // Counts can lie at every level of a recursive type, so they reserve only so much.
        let mut items = Vec::with_capacity(count.min(1024 / size_of::<T>().max(1)));
        for _ in 0..count {
            self.descend(levels)?;
            items.push(self.item(&decode)?);
            self.ascend(levels);
        }
        Ok(items)
    }
}

/// Where in the record a piece ends that ends at `end` in the converted bytes.
fn original_end(shifts: &[Shift], end: usize) -> usize {
    let earlier = &shifts[..shifts.partition_point(|shift| shift.converted < end)];
    earlier.last().map_or(end, |shift| end - shift.converted + shift.original)
}

#[cold]
fn ends_too_soon() -> DecodeError {
    DecodeError::custom("the payload ends too soon")
}

#[cold]
fn too_deep() -> DecodeError {
    DecodeError::custom(format_args!("the value nests more than {MAX_VALUE_DEPTH} levels deep"))
}

#[cold]
fn no_such_variant(index: usize, variants: usize) -> DecodeError {
    DecodeError::custom(format_args!("found variant number {index}, but there are only {variants}"))
}
