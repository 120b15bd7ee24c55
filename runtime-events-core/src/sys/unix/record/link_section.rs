//! A list that the linker collects from all of a program's crates. Each version of this crate has
//! its own section, since a program can link two versions whose entries differ in layout.

use std::slice;

use crate::sys::section_name;

/// Puts a reference to a static in the link section.
#[doc(hidden)]
#[macro_export]
macro_rules! __add_to_link_section {
    ($value:path: $type:ty) => {
        const _: () = {
            #[used]
            #[cfg_attr(target_os = "linux", unsafe(link_section = $crate::__private::section_name!("")))]
            #[cfg_attr(target_os = "macos", unsafe(link_section = $crate::__private::section_name!("__DATA,__")))]
            static __RUNTIME_EVENTS_LISTED: &$type = &$value;
        };
    };
}

/// The entries that `__add_to_link_section` added.
///
/// # Safety
///
/// Every entry of the section must be a `&'static T`, or null.
pub(crate) unsafe fn link_section<T>() -> &'static [Option<&'static T>] {
    // Ensures that the section exists, and therefore the symbols for its bounds.
    #[used]
    #[cfg_attr(target_os = "linux", unsafe(link_section = section_name!("")))]
    #[cfg_attr(target_os = "macos", unsafe(link_section = section_name!("__DATA,__")))]
    static NULL_ENTRY: Option<&u8> = None;

    unsafe extern "Rust" {
        #[cfg_attr(target_os = "linux", link_name = section_name!("__start_"))]
        #[cfg_attr(target_os = "macos", link_name = section_name!("\x01section$start$__DATA$__"))]
        static START: [usize; 0];
        #[cfg_attr(target_os = "linux", link_name = section_name!("__stop_"))]
        #[cfg_attr(target_os = "macos", link_name = section_name!("\x01section$end$__DATA$__"))]
        static STOP: [usize; 0];
    }
    std::hint::black_box(&NULL_ENTRY);
    let (start, stop) = (&raw const START, &raw const STOP);
    // SAFETY: the linker puts the two symbols around the section, and the caller guarantees the
    // type of its entries.
    unsafe {
        slice::from_raw_parts(start.cast(), (stop.addr() - start.addr()) / size_of::<usize>())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn an_entry_of_the_first_release_is_not_read() {
        static FOREIGN: u8 = 0;
        #[used]
        #[unsafe(link_section = "runtime_events_v1")]
        static ENTRY: &u8 = &FOREIGN;
        // SAFETY: every reference is a valid reference to `()`.
        let entries = unsafe { super::link_section::<()>() };
        assert!(!entries.iter().flatten().any(|&entry| std::ptr::addr_eq(entry, ENTRY)));
    }
}
