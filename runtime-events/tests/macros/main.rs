//! Tests the macros by the records that their generated code writes.

#![cfg(all(
    any(target_os = "linux", target_os = "macos", windows),
    target_pointer_width = "64",
    not(feature = "off")
))]

mod event {
    mod declarations;
    mod duplicate_names;
    mod tags;
}
mod expansion {
    mod hygiene;
    mod strict_lints;
}
#[path = "../common/format_once.rs"]
mod format_once;
mod span {
    mod disabled;
    mod drop_order;
    mod fields;
    mod footprint;
    mod functions;
    mod futures;
    mod impl_blocks;
    mod late_fields;
    mod modules;
    mod results;
    mod returned_futures;
}
mod support;
