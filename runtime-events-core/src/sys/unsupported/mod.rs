//! Stubs for the operations that a platform lacks.

/// Defines functions that ignore their arguments and evaluate to `$body`.
macro_rules! stubs {
    ($body:expr; $($vis:vis fn $name:ident$(<$T:ident>)?($($input:ty),*) $(-> $output:ty)?;)*) => {
        $($vis fn $name$(<$T>)?($(_: $input),*) $(-> $output)? { $body })*
    };
}

#[cfg(not(unix))]
pub(super) mod default_folder;
#[cfg(not(unix))]
pub(crate) mod inspect;
pub(super) mod record;
