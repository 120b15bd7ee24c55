//! The input of [`EventPayload::decode`].
//!
//! The bytes always have the layout that the decoded type expects: if the schemas differ, `plan`
//! converts them first. Borrowed values still point into the record, located through [`Shift`]s.

use super::interned::intern;
use super::{DecodeError, EventPayload};
use crate::format::schema::{MAX_VALUE_DEPTH, has_wide_index};

/// Maps converted bytes back to the record: offset `converted` onwards matches `original` onwards.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shift {
    pub(crate) converted: usize,
    pub(crate) original: usize,
}

/// The input of [`EventPayload::decode`]. Decoded values may borrow from the record for `'a`.
#[derive(Debug)]
pub struct Decoder<'a, 'b> {
    rest: &'b [u8],
    /// The initial length of `rest`.
    len: usize,
    /// The record's bytes, or `None` while decoding a value that must outlive them.
    record: Option<&'a [u8]>,
    shifts: &'b [Shift],
    depth: usize,
    /// Whether the whole payload is one opaque value, and so has no length prefix.
    bare: bool,
}

impl<'a, 'b> Decoder<'a, 'b> {
    #[inline]
    pub(crate) fn new(bytes: &'b [u8], record: &'a [u8], shifts: &'b [Shift], bare: bool) -> Self {
        Self { rest: bytes, len: bytes.len(), record: Some(record), shifts, depth: 0, bare }
    }

    /// Reads a `T` to build another value from. To borrow from the record, use `T::decode`.
    ///
    /// # Errors
    ///
    /// Fails if the next bytes are not a valid `T`.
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
        if self.bare { Ok(std::mem::take(&mut self.rest)) } else { self.length_prefixed() }
    }

    /// Decodes a field whose type has no lifetime parameter, and so cannot borrow from the record.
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

    /// Reads an enum's variant index, which must be less than `variants`.
    #[doc(hidden)]
    #[inline]
    pub fn __variant(&mut self, variants: usize) -> Result<usize, DecodeError> {
        let index =
            if has_wide_index(variants) { self.count()? } else { self.array::<1>()?[0].into() };
        if index < variants { Ok(index) } else { Err(no_such_variant(index, variants)) }
    }

    /// How many bytes have been read.
    #[inline]
    pub(crate) fn offset(&self) -> usize {
        self.len - self.rest.len()
    }

    /// Returns a reference, since an array inside a `Result` is copied in inefficient pieces.
    #[inline]
    pub(crate) fn array<const N: usize>(&mut self) -> Result<&'b [u8; N], DecodeError> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(ends_too_soon)?;
        self.rest = rest;
        Ok(bytes)
    }

    #[inline]
    pub(crate) fn take(&mut self, len: usize) -> Result<&'b [u8], DecodeError> {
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
    pub(crate) fn item_count(&mut self) -> Result<usize, DecodeError> {
        let count = self.count()?;
        if count <= self.rest.len() { Ok(count) } else { Err(ends_too_soon()) }
    }

    #[inline]
    pub(crate) fn length_prefixed(&mut self) -> Result<&'b [u8], DecodeError> {
        let len = self.count()?;
        self.take(len)
    }

    #[inline]
    pub(crate) fn can_borrow(&self) -> bool {
        self.record.is_some()
    }

    /// Like [`Self::length_prefixed`], but borrows from the record, or else interns the bytes.
    #[inline(always)]
    pub(crate) fn borrow_bytes(&mut self) -> Result<&'a [u8], DecodeError> {
        let bytes = self.length_prefixed()?;
        let Some(record) = self.record else { return intern(bytes) };
        let (len, end) = (bytes.len(), self.offset());
        let end = if self.shifts.is_empty() { end } else { original_end(self.shifts, end) };
        record.get(end.wrapping_sub(len)..end).ok_or_else(ends_too_soon)
    }

    /// The last `len` bytes that were read, as they are in the record, if they may be borrowed.
    #[cfg(feature = "serde")]
    pub(crate) fn last_in_record(&self, len: usize) -> Option<&'a [u8]> {
        let end = original_end(self.shifts, self.offset());
        self.record?.get(end.checked_sub(len)?..end)
    }

    /// Runs `decode` `levels` deeper, or fails if that exceeds the depth limit.
    #[inline]
    pub(crate) fn nested<T>(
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
    pub(crate) fn descend(&mut self, levels: usize) -> Result<(), DecodeError> {
        self.depth += levels;
        if self.depth <= MAX_VALUE_DEPTH { Ok(()) } else { Err(too_deep()) }
    }

    #[inline]
    pub(crate) fn ascend(&mut self, levels: usize) {
        self.depth -= levels;
    }

    /// Reads an item of a sequence, map or array.
    #[inline]
    pub(crate) fn item<T>(
        &mut self,
        decode: impl FnOnce(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let start = self.offset();
        let item = decode(self)?;
        self.end_item(start)?;
        Ok(item)
    }

    /// Skips the padding byte that follows an empty item. The item began at `start`.
    #[inline]
    pub(crate) fn end_item(&mut self, start: usize) -> Result<(), DecodeError> {
        self.take(usize::from(self.offset() == start)).map(drop)
    }

    /// Reads a count and the items, each of which nests `levels` deep.
    #[inline]
    pub(crate) fn sequence<T>(
        &mut self,
        levels: usize,
        decode: impl Fn(&mut Self) -> Result<T, DecodeError>,
    ) -> Result<Vec<T>, DecodeError> {
        let count = self.item_count()?;
        // A corrupt count can recur at every level of a recursive type, so cap the reservation.
        let mut items = Vec::with_capacity(count.min(1024 / size_of::<T>().max(1)));
        for _ in 0..count {
            self.descend(levels)?;
            items.push(self.item(&decode)?);
            self.ascend(levels);
        }
        Ok(items)
    }
}

/// Maps the end offset of a value in the converted bytes to its end offset in the record.
#[cfg_attr(on_demand, inline)]
fn original_end(shifts: &[Shift], end: usize) -> usize {
    let earlier = &shifts[..shifts.partition_point(|shift| shift.converted < end)];
    earlier.last().map_or(end, |shift| end - shift.converted + shift.original)
}

#[cold]
#[cfg_attr(on_demand, inline)]
fn ends_too_soon() -> DecodeError {
    DecodeError::custom("the payload ends too soon")
}

#[cold]
#[cfg_attr(on_demand, inline)]
fn too_deep() -> DecodeError {
    DecodeError::custom(format_args!("the value nests more than {MAX_VALUE_DEPTH} levels deep"))
}

#[cold]
#[cfg_attr(on_demand, inline)]
fn no_such_variant(index: usize, variants: usize) -> DecodeError {
    DecodeError::custom(format_args!("found variant number {index}, but there are only {variants}"))
}
