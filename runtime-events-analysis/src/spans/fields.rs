//! The fields of a span: from its begin record, and from later records.

use runtime_events::Value;

/// The named fields of a span's or an event's payloads. If two have the same name, the later
/// one wins. A payload that is not a struct becomes the field `value`.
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

/// The payloads merged into one value. A single payload is returned unchanged.
pub fn merged_fields(payloads: &[Value]) -> Option<Value> {
    if payloads.len() <= 1 {
        return payloads.first().cloned();
    }
    let fields = named_fields(payloads).map(|(name, value)| (name.into(), value.clone()));
    Some(Value::Struct(fields.collect()))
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
