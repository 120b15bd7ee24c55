//! Pages that do not come from the program's allocator.

use std::{io, ptr};

use windows_sys::Win32::System::Memory::{
    MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
};

/// Zeroed pages. They count against the system's commit limit at once, so touching them cannot fail.
///
/// memmap2 would first map them as executable, which hardened programs forbid.
pub(crate) struct Pages(*mut u8);

impl Pages {
    pub(crate) fn map_anon(bytes: usize) -> io::Result<Self> {
        // SAFETY: with no address given, the call touches no existing memory.
        let start =
            unsafe { VirtualAlloc(ptr::null(), bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) };
        if start.is_null() { Err(io::Error::last_os_error()) } else { Ok(Self(start.cast())) }
    }

    pub(crate) fn as_mut_ptr(&mut self) -> *mut u8 {
        self.0
    }

    pub(crate) fn as_ptr(&self) -> *const u8 {
        self.0
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: `VirtualAlloc` returned this address, and nothing borrows the pages any more.
        unsafe { VirtualFree(self.0.cast(), 0, MEM_RELEASE) };
    }
}
