//! Storage for decoded `&'static str`s and `&'static [u8]`s, which must outlive their record.
//!
//! A program has few such values, so each is stored once and never freed. The limit protects
//! against a file that holds more.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use super::DecodeError;

const MAX_BYTES: usize = 16 << 20;
/// The approximate overhead of an entry in the set and the allocator.
const ENTRY_BYTES: usize = 48;

static INTERNED: Mutex<Interner> = Mutex::new(Interner { set: BTreeSet::new(), room: MAX_BYTES });

struct Interner {
    set: BTreeSet<&'static [u8]>,
    room: usize,
}

impl Interner {
    #[cfg_attr(on_demand, inline)]
    fn intern(&mut self, bytes: &[u8]) -> Option<&'static [u8]> {
        if let Some(existing) = self.set.get(bytes) {
            return Some(existing);
        }
        self.room = self.room.checked_sub(bytes.len() + ENTRY_BYTES)?;
        let copy: &[u8] = Box::leak(bytes.into());
        self.set.insert(copy);
        Some(copy)
    }
}

#[cold]
#[cfg_attr(on_demand, inline)]
pub(super) fn intern(bytes: &[u8]) -> Result<&'static [u8], DecodeError> {
    INTERNED.lock().unwrap_or_else(PoisonError::into_inner).intern(bytes).ok_or_else(|| {
        DecodeError::custom(format_args!(
            "decoded `'static` references have reached their limit of {} MiB; give this one a \
             lifetime parameter, or borrow it temporarily with `Decoder::read`",
            MAX_BYTES >> 20
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_each_value_once_until_full() {
        let mut interned = Interner { set: BTreeSet::new(), room: 2 * (ENTRY_BYTES + 1) };
        let first = interned.intern(b"a").unwrap();
        assert_eq!(interned.intern(b"b").unwrap(), b"b");
        assert_eq!(interned.intern(b"c"), None);
        assert!(std::ptr::eq(interned.intern(b"a").unwrap(), first));
    }
}
