//! Converts C pointers to references. A null pointer gives an error that names the argument.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;
use std::{ptr, slice};

use runtime_events::tools::path_from_bytes;

use crate::status::rtev_status::{self, RTEV_PATH_FAILURE};
use crate::status::{CResult, fail, invalid};

#[cold]
pub(crate) fn null_argument(name: &str) -> rtev_status {
    invalid(format_args!("`{name}` must not be null"))
}

/// An output parameter, which C need not have initialised.
///
/// # Safety
///
/// `pointer` must be null, or valid for writes for `'a`.
pub(crate) unsafe fn output<'a, T>(pointer: *mut T, name: &str) -> CResult<&'a mut MaybeUninit<T>> {
    // SAFETY: guaranteed by the caller; `MaybeUninit<T>` has the layout of `T`.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null_argument(name))
}

/// An output parameter for a new handle. Sets it to null, so that it is null after a failure.
///
/// # Safety
///
/// As for [`output`].
pub(crate) unsafe fn handle<'a, T>(pointer: *mut *mut T, name: &str) -> CResult<&'a mut *mut T> {
    // SAFETY: guaranteed by the caller.
    Ok(unsafe { output(pointer, name) }?.write(ptr::null_mut()))
}

/// # Safety
///
/// `pointer` must be null, or point to `count` items that are not modified during `'a`.
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> CResult<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null_argument(name)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(invalid(format_args!("`{name}` cannot have {count} items; is the count negative?")))
        }
        // SAFETY: guaranteed by the caller, and the size was checked to be valid for a slice.
        _ => Ok(unsafe { slice::from_raw_parts(pointer, count) }),
    }
}

/// # Safety
///
/// `pointer` must be null, or point to a NUL-terminated string that is not modified during `'a`.
pub(crate) unsafe fn bytes<'a>(pointer: *const c_char, name: &str) -> CResult<&'a [u8]> {
    if pointer.is_null() {
        return Err(null_argument(name));
    }
    // SAFETY: guaranteed by the caller.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> CResult<&'a str> {
    // SAFETY: guaranteed by the caller.
    std::str::from_utf8(unsafe { bytes(pointer, name) }?)
        .map_err(|_| invalid(format_args!("`{name}` must be UTF-8")))
}

/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> CResult<&'a Path> {
    // SAFETY: guaranteed by the caller.
    let bytes = unsafe { bytes(pointer, name) }?;
    if bytes.is_empty() {
        return Err(fail(RTEV_PATH_FAILURE, format_args!("`{name}` must not be empty")));
    }
    path_from_bytes(bytes).ok_or_else(|| invalid(format_args!("`{name}` must be UTF-8")))
}
