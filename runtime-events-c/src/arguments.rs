//! Turns C's pointers into references, and a null one into a status that names the argument.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::path::Path;
use std::{ptr, slice};

use crate::status::rtev_status::{self, RTEV_PATH_FAILURE};
use crate::status::{Outcome, fail, invalid};

#[cold]
pub(crate) fn null(name: &str) -> rtev_status {
    invalid(format_args!("`{name}` must not be null"))
}

/// Where a result goes. C need not have initialised it.
///
/// # Safety
///
/// `pointer` is null, or may be written for `'a`.
pub(crate) unsafe fn output<'a, T>(pointer: *mut T, name: &str) -> Outcome<&'a mut MaybeUninit<T>> {
    // SAFETY: as the caller promises; `MaybeUninit<T>` has the layout of `T`.
    unsafe { pointer.cast::<MaybeUninit<T>>().as_mut() }.ok_or_else(|| null(name))
}

/// Where a new handle goes. It holds null until the caller has one to put there.
///
/// # Safety
///
/// As for [`output`].
pub(crate) unsafe fn handle<'a, T>(pointer: *mut *mut T, name: &str) -> Outcome<&'a mut *mut T> {
    // SAFETY: as the caller promises.
    Ok(unsafe { output(pointer, name) }?.write(ptr::null_mut()))
}

/// # Safety
///
/// `pointer` is null, or leads to `count` items that stay as they are for `'a`.
pub(crate) unsafe fn array<'a, T>(pointer: *const T, count: usize, name: &str) -> Outcome<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null(name)),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(invalid(format_args!("`{name}` cannot have {count} items; is the count negative?")))
        }
        // SAFETY: as the caller promises, and the size is one that a slice may have.
        _ => Ok(unsafe { slice::from_raw_parts(pointer, count) }),
    }
}

/// # Safety
///
/// `pointer` is null, or leads to text that ends in NUL and stays as it is for `'a`.
pub(crate) unsafe fn bytes<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a [u8]> {
    if pointer.is_null() {
        return Err(null(name));
    }
    // SAFETY: as the caller promises.
    Ok(unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn text<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a str> {
    // SAFETY: as the caller promises.
    std::str::from_utf8(unsafe { bytes(pointer, name) }?)
        .map_err(|_| invalid(format_args!("`{name}` must be UTF-8")))
}

/// # Safety
///
/// As for [`bytes`].
pub(crate) unsafe fn path<'a>(pointer: *const c_char, name: &str) -> Outcome<&'a Path> {
    // SAFETY: as the caller promises.
    #[cfg(unix)]
    let path: &std::ffi::OsStr =
        std::os::unix::ffi::OsStrExt::from_bytes(unsafe { bytes(pointer, name) }?);
    // SAFETY: as the caller promises.
    #[cfg(not(unix))]
    let path = unsafe { text(pointer, name) }?;
    if path.is_empty() {
        return Err(fail(RTEV_PATH_FAILURE, format_args!("`{name}` must not be empty")));
    }
    Ok(Path::new(path))
}
