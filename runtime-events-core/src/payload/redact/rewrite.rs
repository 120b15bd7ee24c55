//! Copies a payload value by value, so that only bytes that are understood reach the copy.

use super::layout::{Fate, Layout, Place, WHOLE, field_name};
use super::rules::{FieldPath, Findings, UNNAMED};
use crate::format::schema::reserved::{self, REDACTED_TEXT};
use crate::format::schema::{Group, NodeId, Scalar, TypeNode};
use crate::payload::cbor::{self, Token};
use crate::payload::codec::DecodeError;
use crate::payload::dynamic::{Value, ValueReader};

/// The variants of `rte::Redacted` and `rte::MaybeRedacted`.
const REDACTED: u8 = 0;
const KEPT: u8 = 1;

type Rewritten = Result<(), DecodeError>;

impl Layout {
    /// Appends the rewritten `payload` to `out`, which is of no use after an error.
    pub(crate) fn rewrite(
        &self,
        payload: &[u8],
        out: &mut Vec<u8>,
        findings: &mut Findings,
    ) -> Rewritten {
        let name = if self.schema.named_fields().is_some() { "" } else { UNNAMED };
        Rewriter::new(self, payload, out, findings).place(WHOLE, name, 0)
    }

    /// The same for the start of a payload. Gives the fields that are whole, and then the next if
    /// that is redacted or is a text that is kept.
    pub(crate) fn rewrite_start(&self, start: &[u8], out: &mut Vec<u8>, findings: &mut Findings) {
        let Some((id, group)) = self.schema.named_fields() else { return };
        let mut rewriter = Rewriter::new(self, start, out, findings);
        for (index, (name, field)) in group.fields.iter().enumerate() {
            let (read, written) = (rewriter.reader.input.offset(), rewriter.out.len());
            if rewriter.place((id, 0, index), name, *field).is_err() {
                out.truncate(written);
                match self.fate((id, 0, index)) {
                    Fate::Redacted => out.push(REDACTED),
                    Fate::Kept if self.schema.is_text(*field) => out.extend(&start[read..]),
                    _ => {}
                }
                return;
            }
        }
    }
}

struct Rewriter<'a> {
    layout: &'a Layout,
    payload: &'a [u8],
    reader: ValueReader<'a>,
    out: &'a mut Vec<u8>,
    /// Empty unless the layout needs paths.
    path: FieldPath,
    /// Keys inside a redacted value are secret too, and so must not reach `findings`.
    is_in_secret: bool,
    findings: &'a mut Findings,
}

impl<'a> Rewriter<'a> {
    fn new(
        layout: &'a Layout,
        payload: &'a [u8],
        out: &'a mut Vec<u8>,
        findings: &'a mut Findings,
    ) -> Self {
        let (reader, path) = (ValueReader::new(&layout.schema, payload), FieldPath::default());
        Self { layout, payload, reader, out, path, is_in_secret: false, findings }
    }

    fn under(&mut self, name: &str, rewrite: impl FnOnce(&mut Self) -> Rewritten) -> Rewritten {
        let outer = self.path.push(if self.layout.needs_paths { name } else { "" });
        rewrite(self).map(|()| self.path.pop(outer))
    }

    fn is_path_redacted(&mut self) -> bool {
        self.layout.rules.redacts(&self.path, self.findings)
    }

    /// Copies the bytes that `read` reads.
    fn copy<T>(
        &mut self,
        read: impl FnOnce(&mut ValueReader<'a>) -> Result<T, DecodeError>,
    ) -> Result<T, DecodeError> {
        let start = self.reader.input.offset();
        let value = read(&mut self.reader)?;
        self.out.extend(&self.payload[start..self.reader.input.offset()]);
        Ok(value)
    }

    fn place(&mut self, place: Place, name: &str, id: NodeId) -> Rewritten {
        let (fate, schema) = (self.layout.fate(place), &self.layout.schema);
        self.under(name, |this| {
            let is_in_place = fate == Fate::ByPath && schema.is_text(id);
            if fate == Fate::Kept || fate == Fate::ByPath && !this.is_path_redacted() {
                this.out.extend((fate == Fate::ByPath && !is_in_place).then_some(KEPT));
                return this.value(id);
            }
            if is_in_place {
                this.out.extend((REDACTED_TEXT.len() as u16).to_le_bytes());
                this.out.extend(REDACTED_TEXT.as_bytes());
            } else {
                this.out.push(REDACTED);
            }
            match schema.node(id) {
                _ if place == WHOLE => Ok(()),
                TypeNode::Scalar(scalar) => this.reader.skip(*scalar),
                _ => this.reader.value(id).map(drop),
            }
        })
    }

    fn value(&mut self, id: NodeId) -> Rewritten {
        let schema = &self.layout.schema;
        self.reader.count_value()?;
        self.reader.input.descend(1)?;
        match schema.node(id) {
            TypeNode::Scalar(scalar) => self.copy(|reader| reader.skip(*scalar))?,
            TypeNode::Option(item) => {
                if self.copy(|reader| reader.input.read::<bool>())? {
                    self.value(*item)?;
                }
            }
            TypeNode::Sequence(item) | TypeNode::Map(item, _) => {
                let count = self.copy(|reader| reader.input.item_count())?;
                self.items(id, count, *item)?;
            }
            TypeNode::Array(count, item) => self.items(id, *count, *item)?,
            TypeNode::Tuple(items) => items.iter().try_for_each(|&item| self.value(item))?,
            TypeNode::Struct(group) => self.group((id, 0), group)?,
            TypeNode::Enum(_, variants) => {
                let index = self.copy(|reader| reader.input.__variant(variants.len()))?;
                let name = schema.groups(id).nth(index).map_or("", |(name, _)| name);
                self.under(name, |this| this.group((id, index), &variants[index]))?;
            }
            TypeNode::Opaque(name) if &**name == reserved::SERDE => self.serde()?,
            TypeNode::Opaque(_) => _ = self.copy(|reader| reader.input.opaque())?,
        }
        self.reader.input.ascend(1);
        Ok(())
    }

    fn group(&mut self, (id, variant): (NodeId, usize), group: &Group) -> Rewritten {
        group.fields.iter().enumerate().try_for_each(|(index, &(_, field))| {
            self.place((id, variant, index), field_name(group, index), field)
        })
    }

    fn items(&mut self, list: NodeId, count: usize, item: NodeId) -> Rewritten {
        let schema = &self.layout.schema;
        let entry = schema.entry(list);
        if entry.is_none() && matches!(schema.node(item), TypeNode::Scalar(Scalar::U8)) {
            return self.copy(|reader| reader.input.take(count).map(drop));
        }
        for _ in 0..count {
            let (read, written) = (self.reader.input.offset(), self.out.len());
            self.value(entry.map_or(item, |(key, _)| key))?;
            if let Some((key, value)) = entry {
                let bytes = &self.payload[read..self.reader.input.offset()];
                let name = key_name(&ValueReader::new(schema, bytes).value(key)?);
                self.place((list, 0, 0), &name, value)?;
            }
            self.reader.input.end_item(read)?;
            self.out.extend((self.out.len() == written).then_some(0));
        }
        Ok(())
    }

    fn serde(&mut self) -> Rewritten {
        let (bytes, start) = (self.reader.input.opaque()?, self.out.len());
        match cbor::Reader::new(bytes) {
            Ok(mut reader) => self.serde_value(&mut reader, false).map(drop)?,
            // The message of a value that failed to serialise may quote it.
            Err(_) => self.out.extend([&bytes[..1], REDACTED_TEXT.as_bytes()].concat()),
        }
        if !self.layout.schema.is_bare() {
            let len = u16::try_from(self.out.len() - start).map_err(DecodeError::custom)?;
            self.out.splice(start..start, len.to_le_bytes());
        }
        Ok(())
    }

    /// Returns the value's first token. `is_item` is for an item of an array, which may be a pair.
    fn serde_value<'b>(
        &mut self,
        reader: &mut cbor::Reader<'b>,
        is_item: bool,
    ) -> Result<Token<'b>, DecodeError> {
        let before = reader.rest;
        let token = reader.token()?;
        self.out.extend(&before[..before.len() - reader.rest.len()]);
        let mut length = match token {
            Token::Some => Some(1),
            Token::Array(length) | Token::Map(length) => length,
            _ => return Ok(token),
        };
        let (is_array, ends_at_break) = (matches!(token, Token::Array(_)), length.is_none());
        let mut may_be_pair = is_item && is_array && length.is_none_or(|items| items == 2);
        reader.descend()?;
        while reader.has_next(&mut length) {
            let name = match (&token, self.serde_value(reader, is_array)?) {
                (Token::Map(_), Token::Text(key)) => Some(key.to_owned()),
                (Token::Map(_), Token::Unsigned(key)) => Some(key.to_string()),
                (Token::Map(_), Token::Negative(key)) => Some(key.to_string()),
                (Token::Map(_), _) => Some(String::new()),
                (_, Token::Text(key)) if may_be_pair && reader.has_next(&mut length) => {
                    Some(key.to_owned())
                }
                _ => None,
            };
            may_be_pair = false;
            name.map_or(Ok(()), |name| self.under(&name, |this| this.serde_field(reader)))?;
        }
        reader.ascend();
        self.out.extend(ends_at_break.then_some(cbor::BREAK));
        Ok(token)
    }

    fn serde_field(&mut self, reader: &mut cbor::Reader<'_>) -> Rewritten {
        let (is_redacted, start) = (!self.is_in_secret && self.is_path_redacted(), self.out.len());
        self.is_in_secret |= is_redacted;
        self.serde_value(reader, false)?;
        if is_redacted {
            self.is_in_secret = false;
            self.out.truncate(start);
            self.out.push(cbor::TEXT | REDACTED_TEXT.len() as u8);
            self.out.extend(REDACTED_TEXT.as_bytes());
        }
        Ok(())
    }
}

/// What the key of a map adds to a path. A key that has fields adds nothing: it may hold secrets.
fn key_name(key: &Value) -> String {
    match key {
        Value::Text(text) => text.clone(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
        Value::Variant(name, _) => name.to_string(),
        Value::Char(character) => character.to_string(),
        Value::Unsigned(_) | Value::Signed(_) | Value::Bool(_) => key.to_string(),
        _ => String::new(),
    }
}
