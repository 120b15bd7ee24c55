//! A list that the linker collects from all of a program's crates. The linker merges sections whose
//! names agree up to a `$`, and sorts them by the rest. So the entries lie between two markers.

use std::{hint, ptr, slice};

use crate::sys::section_name;

/// Puts a reference to a static in the link section.
#[doc(hidden)]
#[macro_export]
macro_rules! __add_to_link_section {
    ($value:path: $type:ty) => {
        const _: () = {
            #[used]
            #[unsafe(link_section = ::core::concat!($crate::__private::section_name!(".rdata$"), "_b"))]
            static __RUNTIME_EVENTS_LISTED: &$type = &$value;
        };
    };
}

/// The entries that `__add_to_link_section` added. The linker may pad them with nulls.
///
/// # Safety
///
/// Every entry of the section must be a `&'static T`, or null.
pub(crate) unsafe fn link_section<T>() -> &'static [Option<&'static T>] {
    #[used]
    #[unsafe(link_section = concat!(section_name!(".rdata$"), "_a"))]
    static FIRST: Option<&u8> = None;
    #[used]
    #[unsafe(link_section = concat!(section_name!(".rdata$"), "_c"))]
    static LAST: Option<&u8> = None;

    // The compiler must not learn that the list starts in `FIRST`, and assume that it ends there.
    let [start, stop] =
        hint::black_box([&raw const FIRST, &raw const LAST].map(|end| end.expose_provenance()));
    let len = (stop - start) / size_of::<usize>();
    // SAFETY: the linker puts the entries between the markers, and the caller guarantees their type.
    unsafe { slice::from_raw_parts(ptr::with_exposed_provenance(start), len) }
}
