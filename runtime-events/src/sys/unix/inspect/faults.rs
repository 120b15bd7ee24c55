//! Survives a file being truncated between a check of its size and a read of its mapping.
//!
//! Readers list their mappings here. The handler puts zeros over one that faults and notes where,
//! and the reader turns the note into an error. A library must not take a program's signals, so
//! only programs that ask get the handler.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Once, OnceLock};
use std::{iter, mem, ptr};

const NO_FAULT: usize = usize::MAX;

/// One mapping, in a list that only grows so that the handler can walk it at any moment.
// ORDERING: all accesses are in one order with the handler's, which is far from any fast path.
#[derive(Debug)]
struct WatchedRange {
    /// 0 while the entry is free.
    start: AtomicUsize,
    /// 0 while the handler must leave the addresses alone.
    len: AtomicUsize,
    fault_offset: AtomicUsize,
    next: OnceLock<&'static WatchedRange>,
}

impl WatchedRange {
    const fn free() -> Self {
        Self {
            start: AtomicUsize::new(0),
            len: AtomicUsize::new(0),
            fault_offset: AtomicUsize::new(NO_FAULT),
            next: OnceLock::new(),
        }
    }
}

static FIRST: WatchedRange = WatchedRange::free();
static EARLIER_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// Lists a mapping for as long as it lives.
#[derive(Debug)]
pub(crate) struct FaultWatch(&'static WatchedRange);

impl FaultWatch {
    /// `mapping` is a whole mapping, which must outlive the watch.
    pub(crate) fn new(mapping: &[AtomicU64]) -> Self {
        let mut entry = &FIRST;
        while entry.start.compare_exchange(0, mapping.as_ptr() as usize, SeqCst, SeqCst).is_err() {
            entry = entry.next.get_or_init(|| Box::leak(Box::new(WatchedRange::free())));
        }
        entry.fault_offset.store(NO_FAULT, SeqCst);
        entry.len.store(size_of_val(mapping), SeqCst);
        Self(entry)
    }

    /// Whether a fault would be survived.
    pub(crate) fn is_guarded(&self) -> bool {
        EARLIER_ACTION.get().is_some()
    }

    /// Where the mapping faulted. From then on all of it reads as zeros.
    pub(crate) fn fault_offset(&self) -> Option<usize> {
        Some(self.0.fault_offset.load(SeqCst)).filter(|&offset| offset != NO_FAULT)
    }
}

impl Drop for FaultWatch {
    fn drop(&mut self) {
        self.0.len.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
    }
}

/// Handles `SIGBUS`, so that a ring file truncated in the middle of a read gives an error.
/// A fault anywhere else goes to the handler that was there before.
pub fn survive_truncation() {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        // SAFETY: zeros are a valid `sigaction`, with an empty mask.
        let [mut action, mut earlier]: [libc::sigaction; 2] = unsafe { mem::zeroed() };
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        // SAFETY: both point to valid actions, and `on_fault` has the form that SA_SIGINFO asks.
        unsafe { libc::sigaction(libc::SIGBUS, &action, &mut earlier) };
        EARLIER_ACTION.get_or_init(|| earlier);
    });
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler installed with SA_SIGINFO.
    let address = unsafe { (*info).si_addr() } as usize;
    let mut entries = iter::successors(Some(&FIRST), |entry| entry.next.get().copied());
    if entries.any(|entry| cover_with_zeros(entry, address)) {
        return;
    }
    // Returning runs the instruction again, and its fault then meets the earlier action.
    match EARLIER_ACTION.get() {
        // SAFETY: this action is what `sigaction` gave us.
        Some(earlier) => _ = unsafe { libc::sigaction(signal, earlier, ptr::null_mut()) },
        // SAFETY: the default action is valid for any signal.
        None => _ = unsafe { libc::signal(signal, libc::SIG_DFL) },
    }
}

fn cover_with_zeros(entry: &WatchedRange, address: usize) -> bool {
    let (start, len) = (entry.start.load(SeqCst), entry.len.load(SeqCst));
    // The second look at `start` rejects a length that belongs to the entry's next mapping.
    if address.wrapping_sub(start) >= len || entry.start.load(SeqCst) != start {
        return false;
    }
    entry.fault_offset.store(address - start, SeqCst);
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the range is a reader's mapping, which the faulting thread has borrowed. It is seen
    // only as atomics, which may change at any time.
    unsafe { libc::mmap(start as *mut c_void, len, access, flags, -1, 0) != libc::MAP_FAILED }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Mapping;

    #[test]
    fn a_read_of_a_truncated_mapping_gives_zero_and_is_noted() {
        const LEN: usize = 1 << 20;
        let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mappings = files.each_ref().map(|file| {
            file.set_len(LEN as u64).unwrap();
            Mapping::read_only(file, LEN).unwrap()
        });
        let watches = mappings.each_ref().map(|mapping| FaultWatch::new(mapping.words()));
        survive_truncation();
        files[1].set_len(0).unwrap();
        let middle =
            |mapping: &Mapping| mapping.words()[LEN / 16].load(crate::sys::atomics::Relaxed);
        assert_eq!(std::hint::black_box(mappings.each_ref().map(middle)), [0, 0]);
        assert_eq!(watches.each_ref().map(FaultWatch::fault_offset), [None, Some(LEN / 2)]);
    }
}
