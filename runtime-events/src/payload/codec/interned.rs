//! Where a decoded `&'static str` points, since it outlives its record.
//!
//! A program has only so many such texts, so each is kept once and for good. The bound is for files
//! that say otherwise.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::DecodeError;

const MAX_BYTES: usize = 16 << 20;
/// About what the set and the allocator spend on an entry.
const ENTRY_BYTES: usize = 48;

static INTERNED: Mutex<Interned> = Mutex::new(Interned { kept: BTreeSet::new(), room: MAX_BYTES });

struct Interned {
    kept: BTreeSet<&'static [u8]>,
    room: usize,
}

impl Interned {
    fn keep(&mut self, bytes: &[u8]) -> Option<&'static [u8]> {
        if let Some(kept) = self.kept.get(bytes) {
            return Some(kept);
        }
        self.room = self.room.checked_sub(bytes.len() + ENTRY_BYTES)?;
        let kept: &[u8] = Box::leak(bytes.into());
        self.kept.insert(kept);
        Some(kept)
    }
}

#[cold]
pub(super) fn intern(bytes: &[u8]) -> Result<&'static [u8], DecodeError> {
    INTERNED.lock().unwrap_or_else(PoisonError::into_inner).keep(bytes).ok_or_else(|| {
        DecodeError::custom(format_args!(
            "`'static` references already keep {} MiB of different values; give this one a lifetime \
             parameter (a hand-written decoder borrows for a moment with `Decoder::read`)",
            MAX_BYTES >> 20
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_each_value_once_until_it_is_full() {
        let mut interned = Interned { kept: BTreeSet::new(), room: 2 * (ENTRY_BYTES + 1) };
        let first = interned.keep(b"a").unwrap();
        assert_eq!(interned.keep(b"b").unwrap(), b"b");
        assert_eq!(interned.keep(b"c"), None);
        assert!(std::ptr::eq(interned.keep(b"a").unwrap(), first));
    }
}
