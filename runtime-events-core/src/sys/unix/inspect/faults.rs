//! Lets a reader survive a file being truncated between a size check and a read of its mapping.
//!
//! Readers register their mappings here. The `SIGBUS` handler replaces a faulting mapping with
//! zeros and stores the fault's offset, which the reader turns into an error. A library must not
//! take over a program's signals, so the handler is installed only on request.

use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::{iter, mem, ptr};

const NO_FAULT: usize = usize::MAX;

/// One mapping, in an append-only list that the handler can walk at any time.
// ORDERING: SeqCst puts all accesses in one total order with the handler's. None is on a hot path.
#[derive(Debug)]
struct WatchedRange {
    /// 0 while the entry is free.
    start: AtomicUsize,
    /// 0 while the handler must ignore this range.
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
/// Where to look for a free entry first, so that opening thousands of files takes linear time.
static LAST_TAKEN: Mutex<&WatchedRange> = Mutex::new(&FIRST);
/// Whether the next search must start from `FIRST` instead.
static IS_ANY_FREED: AtomicBool = AtomicBool::new(false);
static PREVIOUS_ACTION: OnceLock<libc::sigaction> = OnceLock::new();

/// Keeps a mapping registered with the handler until dropped.
#[derive(Debug)]
pub(crate) struct FaultWatch(&'static WatchedRange);

impl FaultWatch {
    /// `mapping` is a whole mapping, which must outlive the watch.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(mapping: &[AtomicU64]) -> Self {
        // Never waits: in a forked child, the lock's owner may no longer exist.
        let mut last_taken = LAST_TAKEN.try_lock().ok();
        let is_any_freed = IS_ANY_FREED.swap(false, SeqCst);
        let mut entry = last_taken.as_deref().filter(|_| !is_any_freed).map_or(&FIRST, |last| last);
        while entry.start.compare_exchange(0, mapping.as_ptr() as usize, SeqCst, SeqCst).is_err() {
            entry = entry.next.get_or_init(|| Box::leak(Box::new(WatchedRange::free())));
        }
        last_taken.iter_mut().for_each(|last| **last = entry);
        entry.fault_offset.store(NO_FAULT, SeqCst);
        entry.len.store(size_of_val(mapping), SeqCst);
        Self(entry)
    }

    /// Whether the handler is installed.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_guarded(&self) -> bool {
        PREVIOUS_ACTION.get().is_some()
    }

    /// The offset at which the mapping faulted. After a fault, the whole mapping reads as zeros.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn fault_offset(&self) -> Option<usize> {
        Some(self.0.fault_offset.load(SeqCst)).filter(|&offset| offset != NO_FAULT)
    }
}

impl Drop for FaultWatch {
    #[cfg_attr(on_demand, inline)]
    fn drop(&mut self) {
        self.0.len.store(0, SeqCst);
        self.0.start.store(0, SeqCst);
        IS_ANY_FREED.store(true, SeqCst);
    }
}

/// Installs a `SIGBUS` handler, so that a ring file truncated during a read gives an error. A fault
/// anywhere else goes to the previous handler.
pub fn survive_truncation() {
    PREVIOUS_ACTION.get_or_init(|| {
        // SAFETY: zeros are a valid `sigaction`, with an empty mask.
        let [mut action, mut previous]: [libc::sigaction; 2] = unsafe { mem::zeroed() };
        action.sa_sigaction = on_fault as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        // SAFETY: both point to valid actions, and `on_fault` has the signature for SA_SIGINFO.
        unsafe { libc::sigaction(libc::SIGBUS, &action, &mut previous) };
        previous
    });
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, _context: *mut c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t` to a handler installed with SA_SIGINFO.
    let address = unsafe { (*info).si_addr() } as usize;
    let mut entries = iter::successors(Some(&FIRST), |entry| entry.next.get().copied());
    if entries.any(|entry| cover_with_zeros(entry, address)) {
        return;
    }
    // Restore the previous action. Returning reruns the instruction, which then faults into it.
    match PREVIOUS_ACTION.get() {
        // SAFETY: `sigaction` returned this action, so it is valid.
        Some(previous) => _ = unsafe { libc::sigaction(signal, previous, ptr::null_mut()) },
        // SAFETY: the default action is valid for any signal.
        None => _ = unsafe { libc::signal(signal, libc::SIG_DFL) },
    }
}

fn cover_with_zeros(entry: &WatchedRange, address: usize) -> bool {
    let (start, len) = (entry.start.load(SeqCst), entry.len.load(SeqCst));
    // Reloading `start` rejects a length that belongs to the entry's next mapping.
    if address.wrapping_sub(start) >= len || entry.start.load(SeqCst) != start {
        return false;
    }
    entry.fault_offset.store(address - start, SeqCst);
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_NORESERVE;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: the range is a reader's mapping, which the faulting thread has borrowed. It is
    // accessed only through atomics, whose values may change at any time.
    unsafe { libc::mmap(start as *mut c_void, len, access, flags, -1, 0) != libc::MAP_FAILED }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Mapping;

    #[test]
    fn a_read_of_a_truncated_mapping_gives_zero_and_stores_the_fault() {
        const LEN: usize = 1 << 20;
        let files = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mappings = files.each_ref().map(|file| {
            file.set_len(LEN as u64).unwrap();
            Mapping::read_only(file, LEN).unwrap()
        });
        let watches = mappings.each_ref().map(|mapping| FaultWatch::new(mapping.words()));
        survive_truncation();
        files[1].set_len(0).unwrap();
        let middle = |mapping: &Mapping| mapping.words()[LEN / 16].load(crate::atomics::Relaxed);
        assert_eq!(std::hint::black_box(mappings.each_ref().map(middle)), [0, 0]);
        assert_eq!(watches.each_ref().map(FaultWatch::fault_offset), [None, Some(LEN / 2)]);
    }
}
