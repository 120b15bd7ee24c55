//! How the `Tag` of an `#[events]` module finds the variant for a record.

use crate::{DecodeError, Record, Tag};

/// What `Tag::decode` returns.
pub type Decoded<T> = Result<Option<T>, DecodeError>;

/// Tries events in turn. Two of them may share a name, so a mismatch counts only if none fits.
#[derive(Default)]
pub struct TagSearch {
    mismatch: Option<DecodeError>,
}

impl TagSearch {
    /// The record as a `T`, if it is one.
    #[inline(always)]
    pub fn attempt<'a, T: Tag>(&mut self, record: &Record<'a>) -> Option<T::Of<'a>> {
        T::decode(record).unwrap_or_else(|mismatch| {
            self.mismatch.get_or_insert(mismatch);
            None
        })
    }

    /// The result when no attempt succeeded.
    #[inline]
    pub fn give_up<T>(self) -> Decoded<T> {
        self.mismatch.map_or(Ok(None), Err)
    }
}
