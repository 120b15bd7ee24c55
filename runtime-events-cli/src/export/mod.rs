//! What goes into an export, whatever its format.

mod moment;
pub mod stacks;
pub mod timeline;
mod window;

use runtime_events::{Record, Value};

pub use self::moment::Moment;
pub use self::window::{View, Window};

/// A record's payload, or a field that tells why it cannot be read.
pub fn payload_of(record: &Record<'_>) -> Value {
    if !record.has_payload() {
        return Value::Unit;
    }
    record.value().unwrap_or_else(|error| {
        Value::Struct(vec![("rte_error".into(), Value::Text(error.to_string()))])
    })
}
