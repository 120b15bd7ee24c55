//! Switch bytes, one to a name, and the one way to change them from any process.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU8, AtomicU64};

/// A byte that no name owns. A probe that finds it looks for its switch again.
pub(crate) const UNBOUND: u8 = 0;
/// Set in every byte that a name owns. Alone, it means that the name records.
pub(crate) const ON: u8 = 1;
pub(crate) const DISABLED: u8 = 2;
pub(crate) const PAUSED: u8 = 4;

/// Sets or clears one bit of a switch. A probe sees the change the next time that it runs.
pub(crate) fn set_bit(switch: &AtomicU8, bit: u8, set: bool) {
    // ORDERING: in one order with the flag's accesses in `set_paused` and `follow_pause`.
    if set {
        switch.fetch_or(bit, SeqCst);
    } else {
        switch.fetch_and(!bit, SeqCst);
    }
}

/// Pauses or resumes every name. Returns whether the header's flag changed.
pub(crate) fn set_paused(flag: &AtomicU64, switches: &[AtomicU8], paused: bool) -> bool {
    // ORDERING: pairs with `follow_pause`. A name being published either sees this flag, or has
    // its byte seen by the loop below.
    let changed = flag.swap(paused.into(), SeqCst) != u64::from(paused);
    for switch in switches.iter().filter(|switch| switch.load(SeqCst) != UNBOUND) {
        follow_pause(flag, switch);
    }
    changed
}

/// Makes a switch agree with the header's flag, also while another thread changes the flag.
pub(crate) fn follow_pause(flag: &AtomicU64, switch: &AtomicU8) {
    loop {
        let paused = flag.load(Relaxed) != 0;
        set_bit(switch, PAUSED, paused);
        // ORDERING: pairs with the swap in `set_paused`. Whoever changes the flag after this load
        // also sets the bit after we did.
        if (flag.load(SeqCst) != 0) == paused {
            return;
        }
    }
}
