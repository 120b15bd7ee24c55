//! Helpers for the `decode` functions that the derive generates.

use std::marker::PhantomData;

use crate::payload::codec::DecodeError;

/// Adds the variant and field names in `path`, outermost first, to the error in `result`.
#[inline]
pub fn in_field<T>(result: Result<T, DecodeError>, path: &[&str]) -> Result<T, DecodeError> {
    result.map_err(|error| error.in_fields(path))
}

/// Provides a skipped field's value. `Skipped::<T>::value()` resolves to the inherent function if
/// `T: Default`, and otherwise to [`NoDefault`]'s, so encode-only types need no default.
#[derive(Debug)]
pub struct Skipped<T>(PhantomData<T>);

impl<T: Default> Skipped<T> {
    /// Returns the default, and never fails.
    #[inline]
    pub fn value() -> Result<T, DecodeError> {
        Ok(T::default())
    }
}

/// See [`Skipped`].
pub trait NoDefault<T> {
    /// Always fails, since there is no value for the field.
    fn value() -> Result<T, DecodeError> {
        Err(DecodeError::custom(
            "the field is not recorded, and its type has no `Default`; make it an `Option`, or call \
             `Record::value`",
        ))
    }
}

impl<T> NoDefault<T> for Skipped<T> {}
