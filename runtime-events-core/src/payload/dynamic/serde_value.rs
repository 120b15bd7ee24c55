//! A serde value as a [`Value`]. This needs no feature, so every reader shows its structure.

use super::Value;
use crate::payload::cbor::{self, Container, Length, Reader, Token, Writer, Written};
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};
use crate::payload::impls::since_epoch;

/// Has the schema of a `#[payload(serde)]` field, so it reads one of any type.
///
/// What is recorded is the value's structure as in [`json`](Value::json): a variant, for example,
/// decodes as text or as a struct of one field.
impl EventPayload for Value {
    type Of<'a> = Self;
    const TYPE: Type = cbor::TYPE;

    #[cfg_attr(on_demand, inline)]
    fn encode(&self, out: &mut Encoder<'_>) {
        Writer::value(out, |writer| write(self, writer));
    }

    #[cfg_attr(on_demand, inline)]
    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        match Reader::new(input.opaque()?) {
            Ok(mut reader) => read(&mut reader),
            // No error, so that the record's other fields are still shown.
            Err(message) => Ok(Value::Struct(vec![("rte_error".into(), Value::Text(message))])),
        }
    }
}

#[cfg_attr(on_demand, inline)]
fn read(reader: &mut Reader<'_>) -> Result<Value, DecodeError> {
    Ok(match reader.token()? {
        Token::Null => Value::None,
        Token::Bool(value) => Value::Bool(value),
        Token::Unsigned(number) => Value::Unsigned(number),
        Token::Negative(number) => Value::Signed(number),
        Token::F32(number) => Value::F32(number),
        Token::F64(number) => Value::F64(number),
        Token::Text(text) => Value::Text(text.into()),
        Token::Bytes(bytes) => Value::Bytes(bytes.into()),
        Token::Some => {
            reader.descend()?;
            read(reader).inspect(|_| reader.ascend())?
        }
        Token::Array(length) => Value::Sequence(read_items(reader, length, read)?),
        Token::Map(length) => {
            struct_or_map(read_items(reader, length, |reader| Ok((read(reader)?, read(reader)?)))?)
        }
    })
}

fn read_items<T>(
    reader: &mut Reader<'_>,
    mut length: Length,
    read: impl Fn(&mut Reader<'_>) -> Result<T, DecodeError>,
) -> Result<Vec<T>, DecodeError> {
    reader.descend()?;
    let mut items = Vec::new();
    while reader.has_next(&mut length) {
        items.push(read(reader)?);
    }
    reader.ascend();
    Ok(items)
}

/// Serde writes a flattened struct as a map, so any map whose keys are text counts as a struct.
#[cfg_attr(on_demand, inline)]
fn struct_or_map(entries: Vec<(Value, Value)>) -> Value {
    if entries.iter().any(|(key, _)| key.as_str().is_none()) {
        return Value::Map(entries);
    }
    let fields = entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.into(), value)));
    Value::Struct(fields.collect())
}

#[cfg_attr(on_demand, inline)]
fn write(value: &Value, writer: &mut Writer<'_, '_>) -> Written {
    let write_item = |item: &&Value, writer: &mut Writer<'_, '_>| write(item, writer);
    match value {
        Value::Unit | Value::None => writer.null(),
        Value::Bool(value) => writer.bool(*value),
        Value::Unsigned(number) => writer.unsigned(*number),
        Value::Signed(number) => writer.signed(*number),
        Value::F32(number) => writer.f32(*number),
        Value::F64(number) => writer.f64(*number),
        Value::Char(character) => writer.name(character.encode_utf8(&mut [0; 4])),
        Value::Text(text) => writer.text(text),
        Value::Bytes(bytes) => writer.bytes(bytes),
        Value::Duration(duration) => {
            let (secs, nanos) = (duration.as_secs().into(), duration.subsec_nanos().into());
            let fields = [("secs", &Value::Unsigned(secs)), ("nanos", &Value::Unsigned(nanos))];
            write_struct(fields, writer)?;
        }
        Value::SystemTime(time) => {
            let (secs, nanos) = since_epoch(*time);
            let (secs, nanos) = (Value::Signed(secs.into()), Value::Unsigned(nanos.into()));
            write_struct([("secs_since_epoch", &secs), ("nanos_since_epoch", &nanos)], writer)?;
        }
        Value::Sequence(items) => writer.sequence(items, write_item)?,
        Value::Tuple(items) => {
            let mut group = writer.open(Container::Tuple, None);
            items.iter().try_for_each(|item| group.item(|writer| write(item, writer)))?;
            group.close()?;
        }
        Value::Map(entries) => {
            writer.map(entries.iter().map(|(key, value)| (key, value)), write_item, write_item)?;
        }
        Value::Struct(fields) => {
            write_struct(fields.iter().map(|(name, value)| (&**name, value)), writer)?;
        }
        Value::Variant(name, None) => writer.name(name),
        Value::Variant(name, Some(fields)) => {
            writer.variant(name);
            writer.nested(1, |writer| write(fields, writer))?;
        }
    }
    Ok(())
}

fn write_struct<'v>(
    fields: impl IntoIterator<Item = (&'v str, &'v Value)>,
    writer: &mut Writer<'_, '_>,
) -> Written {
    let mut group = writer.open(Container::Struct, None);
    for (name, value) in fields {
        group.field(name, |writer| write(value, writer))?;
    }
    group.close()
}
