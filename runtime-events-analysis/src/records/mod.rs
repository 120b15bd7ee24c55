//! How records and gaps are classified and named, the same in every report.

mod describe;
mod json;

pub use describe::{cause_name, flags, gap_size, has_owner, has_value, is_event};
pub(crate) use json::{is_default, serialize_payload};
pub use json::{write_gap_json, write_number, write_record_json};
