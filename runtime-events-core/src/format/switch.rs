//! Switch bytes, one for each name, and the functions through which any process changes them.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

/// No name owns the byte. A probe that reads this value looks up its switch again.
pub(crate) const UNBOUND: u8 = 0;
/// Set in every byte that a name owns. With no other bit set, the name is being recorded.
pub(crate) const ON: u8 = 1;
pub(crate) const DISABLED: u8 = 2;
pub(crate) const PAUSED: u8 = 4;

/// Sets or clears one bit of a switch. A probe sees the change the next time that it runs.
pub(crate) fn set_bit(switch: &AtomicU8, bit: u8, set: bool) {
    // ORDERING: in one total order with the flag's accesses in `set_paused` and `follow_pause`.
    if set {
        switch.fetch_or(bit, SeqCst);
    } else {
        switch.fetch_and(!bit, SeqCst);
    }
}

/// Pauses or resumes every name. Returns whether the header's flag changed.
pub(crate) fn set_paused(flag: &AtomicU64, switches: &[AtomicU8], paused: bool) -> bool {
    // ORDERING: pairs with `follow_pause`. Either a thread that is publishing a name sees this
    // flag, or the loop below sees that name's byte.
    let changed = flag.swap(paused.into(), SeqCst) != u64::from(paused);
    for switch in switches.iter().filter(|switch| switch.load(SeqCst) != UNBOUND) {
        follow_pause(flag, switch);
    }
    changed
}

/// Makes a switch match the header's flag, even while another thread changes the flag.
pub(crate) fn follow_pause(flag: &AtomicU64, switch: &AtomicU8) {
    loop {
        let paused = flag.load(Relaxed) != 0;
        set_bit(switch, PAUSED, paused);
        // ORDERING: pairs with the swap in `set_paused`. A thread that changes the flag after this
        // load also writes the bit after we did.
        if (flag.load(SeqCst) != 0) == paused {
            return;
        }
    }
}
