//! Payloads: what is written for a value, and what is read back.

mod decoding {
    mod damage;
    mod version_skew;
}
mod encoding {
    pub mod allocations;
    mod formatted;
    pub mod limits;
}
#[path = "../common/format_once.rs"]
mod format_once;
mod properties;
mod ring;
mod support;
mod types {
    mod derive;
    pub mod hand_written;
    mod std_types;
}
