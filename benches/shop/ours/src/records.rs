//! Counts this process's records, in a way that also works with the released library.

use runtime_events::Cursor;

/// The records that the rings hold, and those that they have overwritten.
pub fn count() -> u64 {
    if !runtime_events::is_active() {
        return 0;
    }
    let (mut cursor, mut records) = (Cursor::current().expect("a cursor on this process"), 0);
    while cursor.read().expect("the ring is readable").is_some() {
        records += 1;
    }
    records + cursor.lost()
}
