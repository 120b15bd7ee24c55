//! Schemas read from a file, and values decoded from a schema alone, without their Rust type.

mod calendar;
mod json;
mod keys;
mod reserved;
mod schema;
mod serde_value;
mod text;
mod value;
mod value_reader;

pub use json::{Json, Numbers, non_finite_name};
pub use keys::{distinct_keys, distinct_keys_by};
pub use schema::Schema;
pub use value::Value;
pub(super) use value_reader::ValueReader;
