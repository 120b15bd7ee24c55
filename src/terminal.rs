//! A terminal for a child to write to.

use std::fs::File;
use std::os::fd::{FromRawFd, OwnedFd};
use std::ptr::null_mut;

/// The side that shows what was written, and the side to give to a child.
pub fn open_terminal() -> (File, OwnedFd) {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: on success the call has stored two new descriptors, which nothing else owns.
    unsafe {
        assert_eq!(
            libc::openpty(&mut screen, &mut terminal, null_mut(), null_mut(), null_mut()),
            0
        );
        (File::from_raw_fd(screen), OwnedFd::from_raw_fd(terminal))
    }
}
