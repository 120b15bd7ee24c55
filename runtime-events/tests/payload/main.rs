//! Payloads: what is written for a value, and what is read back.

mod decoding {
    pub mod damage;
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
#[cfg(feature = "serde")]
mod serde {
    mod damage;
    mod limits;
    mod values;
}
mod support;
mod types {
    mod derive;
    #[cfg(all(feature = "bytes", feature = "http", feature = "indexmap", feature = "smallvec"))]
    #[cfg(all(feature = "chrono", feature = "jiff", feature = "time", feature = "uuid"))]
    mod foreign;
    mod from_str;
    pub mod hand_written;
    mod histogram;
    mod reserved_names;
    mod std_types;
}
