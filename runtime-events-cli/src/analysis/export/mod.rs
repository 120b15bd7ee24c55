//! What goes into an export, whatever its format.

mod moment;
pub mod stacks;
pub mod timeline;
mod window;

use runtime_events::{Record, Value};

pub use self::moment::Moment;
pub use self::window::{View, Window};
use super::spans::Outcome;

/// The named fields of a span's or an event's payloads. Of two with one name, the later counts.
/// A payload that is no struct is the field `value`.
pub fn named_fields(payloads: &[Value]) -> impl Iterator<Item = (&str, &Value)> {
    payloads.iter().enumerate().flat_map(|(index, payload)| {
        let later = &payloads[index + 1..];
        fields_of(payload)
            .filter(|(name, _)| later.iter().flat_map(fields_of).all(|(other, _)| other != *name))
    })
}

fn fields_of(payload: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let (named, whole) = match payload {
        Value::Struct(fields) => (&fields[..], None),
        Value::Unit => (&[][..], None),
        _ => (&[][..], Some(("value", payload))),
    };
    named.iter().map(|(name, value)| (&**name, value)).chain(whole)
}

/// A record's payload, or a field that tells why it cannot be read.
pub fn payload_of(record: &Record<'_>) -> Value {
    if !record.has_payload() {
        return Value::Unit;
    }
    record.value().unwrap_or_else(|error| {
        Value::Struct(vec![("rte_error".into(), Value::Text(error.to_string()))])
    })
}

pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Done => "done",
        Outcome::Failed => "failed",
        Outcome::Cancelled => "cancelled",
        Outcome::Panicked => "panicked",
        Outcome::Suspended => "suspended",
        Outcome::Unfinished => "unfinished",
        Outcome::Lost => "lost",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_recorded_again_replaces_the_first() {
        let number = |name: &str, number| (name.into(), Value::Unsigned(number));
        let payloads = [
            Value::Struct(vec![number("id", 1), number("status", 0)]),
            Value::Struct(vec![number("status", 200)]),
            Value::Unit,
            Value::Bool(true),
        ];
        let fields: Vec<_> = named_fields(&payloads).map(|(k, v)| format!("{k}={v}")).collect();
        assert_eq!(fields, ["id=1", "status=200", "value=true"]);
    }
}
