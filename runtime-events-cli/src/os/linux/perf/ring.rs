//! The buffer into which the kernel writes one CPU's perf records.

use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use perf_event_open_sys::bindings::perf_event_mmap_page;

const HEADER_BYTES: usize = 8;

/// A page of metadata, then the data. The kernel never writes between `tail` and `head`.
pub(super) struct Ring {
    pub cpu: i32,
    /// The event that owns the buffer. Others are redirected to it.
    pub owner: OwnedFd,
    page: NonNull<perf_event_mmap_page>,
    page_bytes: usize,
    data_bytes: usize,
    /// Holds a record that wraps around the end of the buffer.
    joined: Vec<u8>,
}

impl Ring {
    /// `data_bytes` must be a power of two.
    pub fn map(owner: OwnedFd, cpu: i32, data_bytes: usize) -> io::Result<Self> {
        // SAFETY: this only queries a constant.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (len, access) = (page_bytes + data_bytes, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: the kernel chooses the address, so no existing mapping is replaced.
        let address = unsafe {
            libc::mmap(ptr::null_mut(), len, access, libc::MAP_SHARED, owner.as_raw_fd(), 0)
        };
        let page = NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED);
        let page = page.ok_or_else(io::Error::last_os_error)?;
        Ok(Self { cpu, owner, page, page_bytes, data_bytes, joined: Vec::new() })
    }

    /// Passes the type, flags and body of each new record to `take`, then frees its room.
    pub fn drain(&mut self, mut take: impl FnMut(u32, u16, &[u8])) {
        let page = self.page.as_ptr();
        // SAFETY: both words are aligned and inside the mapping, which outlives this call. The kernel
        // accesses them only as whole words.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*page).data_head),
                AtomicU64::from_ptr(&raw mut (*page).data_tail),
            )
        };
        // ORDERING: pairs with the kernel's write barrier before it moves `head`, so the records
        // before it are complete.
        let (mut position, end) = (tail.load(Relaxed), head.load(Acquire));
        while end.saturating_sub(position) >= HEADER_BYTES as u64 {
            // SAFETY: the header is before `head`, and `tail` has not passed it.
            let header = unsafe { self.bytes(position, HEADER_BYTES) };
            let kind = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
            let flags = u16::from_ne_bytes([header[4], header[5]]);
            let len = u16::from_ne_bytes([header[6], header[7]]);
            if !(HEADER_BYTES as u64..=end - position).contains(&len.into()) {
                break;
            }
            // SAFETY: as above, for the whole record.
            take(kind, flags, unsafe { &self.bytes(position, len.into())[HEADER_BYTES..] });
            position += u64::from(len);
            // ORDERING: pairs with the kernel's load of `tail`, so it reuses only what has been read.
            tail.store(position, Release);
        }
    }

    /// # Safety
    ///
    /// The bytes must lie between `tail` and `head` for as long as the result is used.
    unsafe fn bytes(&mut self, position: u64, len: usize) -> &[u8] {
        let start = position as usize & (self.data_bytes - 1);
        let first_len = len.min(self.data_bytes - start);
        // SAFETY: `head - tail` is at most `data_bytes`, so both parts are inside the data. The
        // caller guarantees that the kernel does not write to them.
        let (first, second) = unsafe {
            let data = self.page.as_ptr().cast::<u8>().add(self.page_bytes);
            let first = std::slice::from_raw_parts(data.add(start), first_len);
            (first, std::slice::from_raw_parts(data, len - first_len))
        };
        if second.is_empty() {
            return first;
        }
        self.joined.clear();
        self.joined.extend_from_slice(first);
        self.joined.extend_from_slice(second);
        &self.joined
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing borrows from it any more.
        unsafe { libc::munmap(self.page.as_ptr().cast(), self.page_bytes + self.data_bytes) };
    }
}
