//! What derived decoders call.

use std::marker::PhantomData;

use super::DecodeError;

/// Adds to an error the variant and field in which it arose, outermost first.
///
/// # Errors
///
/// Passes on that of `result`.
#[inline]
pub fn in_field<T>(result: Result<T, DecodeError>, path: &[&str]) -> Result<T, DecodeError> {
    result.map_err(|error| error.in_fields(path))
}

/// Fills in a skipped field. `Skipped::<T>::value()` finds the function below if `T` has a default,
/// and that of [`NoDefault`] if not: so a type that is only ever recorded needs none.
#[derive(Debug)]
pub struct Skipped<T>(PhantomData<T>);

impl<T: Default> Skipped<T> {
    /// The default.
    ///
    /// # Errors
    ///
    /// Never fails.
    #[inline]
    pub fn value() -> Result<T, DecodeError> {
        Ok(T::default())
    }
}

/// See [`Skipped`].
pub trait NoDefault<T> {
    /// Reports that the field cannot be filled in.
    ///
    /// # Errors
    ///
    /// Always fails.
    fn value() -> Result<T, DecodeError> {
        Err(DecodeError::custom(
            "it is skipped, and has no `Default` to fill it in; make it an `Option`, or call `Record::value`",
        ))
    }
}

impl<T> NoDefault<T> for Skipped<T> {}
