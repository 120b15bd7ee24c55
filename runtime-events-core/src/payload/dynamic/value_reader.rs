//! Decodes a payload by its schema alone.

use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, SystemTime};

use super::reserved::familiar_form;
use super::{Schema, Value};
use crate::format::schema::{Group, NodeId, Scalar, Style, TypeNode, reserved};
use crate::payload::codec::{DecodeError, Decoder};

/// The most values decoded per byte of payload and schema. Zero-sized types take no bytes, so a
/// short schema could otherwise describe an unbounded number of them.
const VALUES_PER_BYTE: usize = 16;

type ValueResult = Result<Value, DecodeError>;

pub(crate) struct ValueReader<'a> {
    schema: &'a Schema,
    pub(crate) input: Decoder<'a, 'a>,
    values_left: usize,
}

impl<'a> ValueReader<'a> {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(schema: &'a Schema, payload: &'a [u8]) -> Self {
        let values_left = VALUES_PER_BYTE * (payload.len() + schema.as_bytes().len() + 1);
        Self { schema, input: Decoder::new(payload, payload, &[], schema.is_bare()), values_left }
    }

    /// Counts one value against the limit.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn count_value(&mut self) -> Result<(), DecodeError> {
        self.values_left = self.values_left.checked_sub(1).ok_or_else(|| {
            DecodeError::custom("the schema describes far more values than the payload has bytes")
        })?;
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn value(&mut self, id: NodeId) -> ValueResult {
        self.count_value()?;
        self.input.descend(1)?;
        let value = match self.schema.node(id) {
            TypeNode::Scalar(scalar) => self.scalar(*scalar),
            TypeNode::Option(item) => self.option(*item),
            TypeNode::Sequence(item) => self.items(None, *item),
            TypeNode::Array(len, item) => self.items(Some(*len), *item),
            TypeNode::Tuple(items) => self.tuple(items),
            TypeNode::Map(key, value) => self.map(*key, *value),
            TypeNode::Struct(group) if group.name.starts_with(reserved::PREFIX) => {
                self.reserved(group)
            }
            TypeNode::Struct(group) => self.group(group),
            TypeNode::Enum(name, variants) if &**name == reserved::MAYBE_REDACTED => {
                self.variant(variants).map(|value| match value {
                    Value::Variant(_, Some(kept)) => *kept,
                    redacted => redacted,
                })
            }
            TypeNode::Enum(_, variants) => self.variant(variants),
            TypeNode::Opaque(name) => self.opaque(name),
        };
        self.input.ascend(1);
        value
    }

    /// Skips a scalar, validating only what is needed to find its end.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn skip(&mut self, scalar: Scalar) -> Result<(), DecodeError> {
        match scalar {
            Scalar::Text => self.input.length_prefixed().map(drop),
            Scalar::IpAddr | Scalar::SocketAddr => self.scalar(scalar).map(drop),
            fixed => self.input.take(fixed.max_bytes()).map(drop),
        }
    }

    #[cfg_attr(on_demand, inline)]
    #[cfg_attr(not(on_demand), inline(never))]
    fn scalar(&mut self, scalar: Scalar) -> ValueResult {
        let input = &mut self.input;
        Ok(match scalar {
            Scalar::Unit => Value::Unit,
            Scalar::U8 => Value::Unsigned(input.read::<u8>()?.into()),
            Scalar::U16 => Value::Unsigned(input.read::<u16>()?.into()),
            Scalar::U32 => Value::Unsigned(input.read::<u32>()?.into()),
            Scalar::U64 => Value::Unsigned(input.read::<u64>()?.into()),
            Scalar::U128 => Value::Unsigned(input.read::<u128>()?),
            Scalar::I8 => Value::Signed(input.read::<i8>()?.into()),
            Scalar::I16 => Value::Signed(input.read::<i16>()?.into()),
            Scalar::I32 => Value::Signed(input.read::<i32>()?.into()),
            Scalar::I64 => Value::Signed(input.read::<i64>()?.into()),
            Scalar::I128 => Value::Signed(input.read::<i128>()?),
            Scalar::F32 => Value::F32(input.read::<f32>()?),
            Scalar::F64 => Value::F64(input.read::<f64>()?),
            Scalar::Bool => Value::Bool(input.read::<bool>()?),
            Scalar::Char => Value::Char(input.read::<char>()?),
            Scalar::Text => Value::Text(input.read::<String>()?),
            Scalar::Duration => Value::Duration(input.read::<Duration>()?),
            Scalar::SystemTime => Value::SystemTime(input.read::<SystemTime>()?),
            Scalar::IpAddr => Value::Text(input.read::<IpAddr>()?.to_string()),
            Scalar::SocketAddr => Value::Text(input.read::<SocketAddr>()?.to_string()),
        })
    }

    #[cfg_attr(on_demand, inline)]
    #[cfg_attr(not(on_demand), inline(never))]
    fn reserved(&mut self, group: &Group) -> ValueResult {
        let value = self.group(group)?;
        Ok(familiar_form(&group.name, &value).unwrap_or(value))
    }

    #[cfg_attr(on_demand, inline)]
    fn opaque(&mut self, name: &str) -> ValueResult {
        match name {
            reserved::SERDE => self.input.read::<Value>(),
            _ => self.input.opaque().map(|bytes| Value::Bytes(bytes.to_vec())),
        }
    }

    #[cfg_attr(on_demand, inline)]
    fn option(&mut self, item: NodeId) -> ValueResult {
        if self.input.read::<bool>()? { self.value(item) } else { Ok(Value::None) }
    }

    #[cfg_attr(on_demand, inline)]
    fn items(&mut self, len: Option<usize>, item: NodeId) -> ValueResult {
        let len = len.map_or_else(|| self.input.item_count(), Ok)?;
        if matches!(self.schema.node(item), TypeNode::Scalar(Scalar::U8)) {
            return self.input.take(len).map(|bytes| Value::Bytes(bytes.to_vec()));
        }
        let mut items = Vec::new();
        for _ in 0..len {
            let start = self.input.offset();
            items.push(self.value(item)?);
            self.input.end_item(start)?;
        }
        Ok(Value::Sequence(items))
    }

    #[cfg_attr(on_demand, inline)]
    fn tuple(&mut self, ids: &[NodeId]) -> ValueResult {
        let mut items = Vec::new();
        for &id in ids {
            items.push(self.value(id)?);
        }
        Ok(Value::Tuple(items))
    }

    #[cfg_attr(on_demand, inline)]
    fn map(&mut self, key: NodeId, value: NodeId) -> ValueResult {
        let mut entries = Vec::new();
        for _ in 0..self.input.item_count()? {
            let start = self.input.offset();
            entries.push((self.value(key)?, self.value(value)?));
            self.input.end_item(start)?;
        }
        Ok(Value::Map(entries))
    }

    #[cfg_attr(on_demand, inline)]
    fn group(&mut self, group: &Group) -> ValueResult {
        if let Some(only) = group.wrapped() {
            return self.value(only);
        }
        let mut fields = Vec::with_capacity(group.fields.len().min(16));
        for (name, id) in &group.fields {
            fields.push((name.clone(), self.value(*id).map_err(|error| error.in_field(name))?));
        }
        Ok(match group.style {
            Style::Unit => Value::Unit,
            Style::Unnamed => Value::Tuple(fields.into_iter().map(|(_, value)| value).collect()),
            Style::Named => Value::Struct(fields),
        })
    }

    #[cfg_attr(on_demand, inline)]
    fn variant(&mut self, variants: &[Group]) -> ValueResult {
        let variant = &variants[self.input.__variant(variants.len())?];
        let fields = self.group(variant).map_err(|error| error.in_field(&variant.name))?;
        let fields = (variant.style != Style::Unit).then(|| Box::new(fields));
        Ok(Value::Variant(variant.name.clone(), fields))
    }
}
