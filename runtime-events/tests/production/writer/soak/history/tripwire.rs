//! Kills the process just before a chosen store to a part of its ring file.
//!
//! That part is made read-only, so each store faults. To let one pass, the handler makes the part
//! writable and sets x86's trap flag, which stops the thread again after that one instruction.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, ptr};

use crate::support::os;

const TRAP_FLAG: i64 = 1 << 8;

static ADDRESSES: OnceLock<Range<usize>> = OnceLock::new();
static STORES_LEFT: AtomicU64 = AtomicU64::new(0);

/// Lets this many `stores` reach these `offsets` of the file. The process must have one thread.
pub fn kill_after(stores: u64, offsets: Range<usize>) {
    let start = address_of_ring_file();
    ADDRESSES.set(start + offsets.start..start + offsets.end).unwrap();
    STORES_LEFT.store(stores, Relaxed);
    for signal in [libc::SIGSEGV, libc::SIGTRAP] {
        // SAFETY: zeros are a valid `sigaction`, and the handler has the type for `SA_SIGINFO`.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_signal as *const () as libc::sighandler_t;
            action.sa_flags = libc::SA_SIGINFO;
            os::check(libc::sigaction(signal, &raw const action, ptr::null_mut()));
        }
    }
    protect(libc::PROT_READ);
}

fn address_of_ring_file() -> usize {
    // The mapping may still go by the file's temporary name.
    let inode = fs::metadata(runtime_events::path().unwrap()).unwrap().ino().to_string();
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let is_ring_file = |line: &&str| {
        let columns = Vec::from_iter(line.split_whitespace());
        columns[1] == "rw-s" && columns[4] == inode
    };
    let line = maps.lines().find(is_ring_file).unwrap();
    usize::from_str_radix(line.split_once('-').unwrap().0, 16).unwrap()
}

fn protect(access: c_int) {
    let addresses = ADDRESSES.get().unwrap();
    // SAFETY: the pages are mapped, and the handler repeats any store that this makes fail.
    os::check(unsafe { libc::mprotect(addresses.start as *mut c_void, addresses.len(), access) });
}

extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, context: &mut libc::ucontext_t) {
    let flags = &mut context.uc_mcontext.gregs[libc::REG_EFL as usize];
    if signal == libc::SIGTRAP {
        *flags &= !TRAP_FLAG;
        return protect(libc::PROT_READ);
    }
    // SAFETY: the information about a SIGSEGV has an address.
    let address = unsafe { info.si_addr() }.addr();
    assert!(ADDRESSES.get().unwrap().contains(&address), "a real fault at {address:#x}");
    if STORES_LEFT.fetch_sub(1, Relaxed) == 0 {
        os::raise(libc::SIGKILL);
    }
    *flags |= TRAP_FLAG;
    protect(libc::PROT_READ | libc::PROT_WRITE);
}
