//! Memory that does not come from the program's allocator.

#[cfg(windows)]
mod windows_pages;

use std::{io, slice};

#[cfg(unix)]
use memmap2::MmapMut as Pages;
#[cfg(windows)]
pub(crate) use windows_pages::Pages;

use super::Zeroed;

fn leak_pages(bytes: usize) -> io::Result<*mut u8> {
    let mut pages = Pages::map_anon(bytes.max(1))?;
    let start = pages.as_mut_ptr();
    std::mem::forget(pages);
    Ok(start)
}

/// Zeroed values that are never freed. Only the pages that are touched use memory.
pub(crate) fn leak_zeroed<T: Zeroed>(len: usize) -> io::Result<&'static [T]> {
    const { assert!(align_of::<T>() <= 4096) };
    let start = leak_pages(len * size_of::<T>())?;
    // SAFETY: the pages are aligned, zeroed, large enough, ours alone and never unmapped.
    Ok(unsafe { slice::from_raw_parts(start.cast(), len) })
}

pub(crate) fn leak_bytes(bytes: &[u8]) -> io::Result<&'static [u8]> {
    // SAFETY: as in `leak_zeroed`.
    let copy = unsafe { slice::from_raw_parts_mut(leak_pages(bytes.len())?, bytes.len()) };
    copy.copy_from_slice(bytes);
    Ok(copy)
}

pub(crate) fn leak<T>(value: T) -> io::Result<&'static T> {
    const { assert!(align_of::<T>() <= 4096) };
    let place = leak_pages(size_of::<T>())?.cast::<T>();
    // SAFETY: as in `leak_zeroed`; the value is written before a reference to it is made.
    unsafe {
        place.write(value);
        Ok(&*place)
    }
}

/// Passes `action` a temporary slice of `len` copies of `value`. Does nothing if out of memory.
pub(crate) fn with_scratch<T: Copy>(len: usize, value: T, action: &mut dyn FnMut(&mut [T])) {
    const { assert!(align_of::<T>() <= 4096) };
    let Ok(mut pages) = Pages::map_anon(len * size_of::<T>()) else { return };
    let start = pages.as_mut_ptr().cast::<T>();
    // SAFETY: the pages are aligned, large enough and ours alone until they are dropped below, and
    // every element is written before the slice is made.
    action(unsafe {
        (0..len).for_each(|index| start.add(index).write(value));
        slice::from_raw_parts_mut(start, len)
    });
}
