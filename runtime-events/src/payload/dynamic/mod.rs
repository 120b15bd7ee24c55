//! Schemas read from a file, and values decoded from a schema alone, without their Rust type.

mod json;
mod schema;
mod text;
mod value;
mod value_reader;

pub use schema::Schema;
pub use value::Value;
pub(super) use value_reader::ValueReader;
