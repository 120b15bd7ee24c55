//! Pins a thread to one core.

use std::{io, mem};

fn no_cores() -> libc::cpu_set_t {
    // SAFETY: the set is an array of integers, and zeros are the empty set.
    unsafe { mem::zeroed() }
}

/// The first and the last core that this thread may use, which on most machines share no cache
/// below the last level.
pub fn two_cores() -> [usize; 2] {
    let mut allowed = no_cores();
    // SAFETY: the size is that of the set, which outlives the call.
    let status = unsafe { libc::sched_getaffinity(0, size_of_val(&allowed), &mut allowed) };
    assert_eq!(status, 0, "cannot list the cores: {}", io::Error::last_os_error());
    // SAFETY: every index is below the set's size.
    let mut cores =
        (0..libc::CPU_SETSIZE as usize).filter(|&core| unsafe { libc::CPU_ISSET(core, &allowed) });
    [cores.next(), cores.next_back()].map(|core| core.expect("this measurement needs two cores"))
}

/// Pins this thread, and whatever it spawns, to `core`. Safe between `fork` and `exec`.
pub fn pin_to(core: usize) -> io::Result<()> {
    let mut only = no_cores();
    // SAFETY: `CPU_SET` checks the index; the size is that of the set, which outlives the call.
    let status = unsafe {
        libc::CPU_SET(core, &mut only);
        libc::sched_setaffinity(0, size_of_val(&only), &only)
    };
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
