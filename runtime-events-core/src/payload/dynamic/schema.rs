//! A parsed schema, and its display as Rust-like text.

use std::fmt;
use std::sync::Arc;

use super::text::separated;
use super::{Value, ValueReader};
use crate::format::catalog::{EventKind, MAX_SCHEMA_BYTES};
use crate::format::schema::{
    self, Group, MAX_TYPE_DEPTH, NodeId, Scalar, Style, TypeNode, code, reserved,
};
use crate::payload::codec::{DecodeError, Escaped, EventPayload, Type, deferred};
use crate::payload::encode::describe_type;

/// The type of an event's payload, as its producer described it. Cheap to clone.
///
/// Displays as one line of Rust-like text: `Done { status: u16, path: str }`.
#[derive(Clone)]
pub struct Schema(Arc<Parsed>);

struct Parsed {
    bytes: Box<[u8]>,
    nodes: Vec<TypeNode>,
    /// Whether the file had no schema, so that this one was derived from the record's kind.
    is_assumed: bool,
}

impl Schema {
    /// Parses a schema from a file's catalog. Fails on damage, or on a type from a later release.
    #[cfg_attr(on_demand, inline)]
    pub fn parse(bytes: &[u8]) -> Result<Self, DecodeError> {
        let nodes = schema::parse(bytes).map_err(|offset| {
            DecodeError::custom(format_args!(
                "its schema is damaged, or newer than this reader, near byte {offset}"
            ))
        })?;
        Ok(Self(Arc::new(Parsed { bytes: bytes.into(), nodes, is_assumed: false })))
    }

    /// The schema of `T`. Fails if it is too large for a catalog.
    pub fn of<T: EventPayload>() -> Result<Self, DecodeError> {
        Self::of_type(&deferred::<T>())
    }

    #[cfg_attr(on_demand, inline)]
    fn of_type(ty: &Type) -> Result<Self, DecodeError> {
        let mut bytes = vec![0; MAX_SCHEMA_BYTES];
        let len = describe_type(&mut bytes, ty).ok_or_else(|| {
            DecodeError::custom(format_args!(
                "the type's schema is over {MAX_SCHEMA_BYTES} bytes or {MAX_TYPE_DEPTH} levels; \
                 skip some fields, or make a part opaque"
            ))
        })?;
        Self::parse(&bytes[..len])
    }

    /// The schema to assume in a file that has none, such as OCaml's. An int is an `i64`, readable
    /// as any integer type that can hold it, and a custom payload is opaque.
    #[cfg_attr(on_demand, inline)]
    pub fn assumed(kind: EventKind) -> Self {
        let (bytes, node): (&[u8], _) = match kind {
            EventKind::Unit | EventKind::Span => (&[], TypeNode::Scalar(Scalar::Unit)),
            EventKind::Int => (&[Scalar::I64 as u8], TypeNode::Scalar(Scalar::I64)),
            EventKind::Custom => (&[code::OPAQUE, 0], TypeNode::Opaque("".into())),
        };
        Self(Arc::new(Parsed { bytes: bytes.into(), nodes: vec![node], is_assumed: true }))
    }

    /// The bytes that [`Self::parse`] reads.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// Decodes a payload. An int record's payload is its word in little-endian bytes.
    #[cfg_attr(on_demand, inline)]
    pub fn decode(&self, payload: &[u8]) -> Result<Value, DecodeError> {
        ValueReader::new(self, payload).value(0)
    }

    /// Decodes the start of a payload: the named fields that are whole, then the start of a text.
    #[cfg_attr(on_demand, inline)]
    pub fn decode_start(&self, payload: &[u8]) -> Vec<(Arc<str>, Value)> {
        let TypeNode::Struct(Group { style: Style::Named, fields, .. }) = self.node(0) else {
            return Vec::new();
        };
        let (mut reader, mut decoded) = (ValueReader::new(self, payload), Vec::new());
        for (name, id) in fields {
            let rest = payload.get(reader.input.offset() + size_of::<u16>()..);
            let Ok(value) = reader.value(*id) else {
                let text =
                    rest.filter(|_| matches!(self.node(*id), TypeNode::Scalar(Scalar::Text)));
                let start = text.and_then(|text| text.utf8_chunks().next());
                decoded.extend(
                    start.map(|start| (name.clone(), Value::Text(format!("{}…", start.valid())))),
                );
                break;
            };
            decoded.push((name.clone(), value));
        }
        decoded
    }

    /// Whether the word of an int record of this type is signed.
    #[cfg_attr(on_demand, inline)]
    pub fn is_signed(&self) -> bool {
        matches!(self.innermost(), TypeNode::Scalar(scalar) if scalar.is_signed_word())
    }

    /// About how much memory the parsed schema takes.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn memory_bytes(&self) -> usize {
        /// The overhead of allocating a name.
        const NAME_BYTES: usize = 32;
        let group = |group: &Group| {
            NAME_BYTES + group.fields.capacity() * (size_of::<(Arc<str>, NodeId)>() + NAME_BYTES)
        };
        let parts = self.0.nodes.iter().map(|node| match node {
            TypeNode::Tuple(items) => items.capacity() * size_of::<NodeId>(),
            TypeNode::Struct(fields) => group(fields),
            TypeNode::Enum(_, variants) => {
                variants.iter().map(|variant| size_of::<Group>() + group(variant)).sum()
            }
            TypeNode::Opaque(_) => NAME_BYTES,
            _ => 0,
        });
        size_of_val(&self.0.nodes[..]) + parts.sum::<usize>() + 2 * self.0.bytes.len()
    }

    /// The schema's types, which refer to each other by index. The first is the whole type.
    pub fn nodes(&self) -> &[TypeNode] {
        &self.0.nodes
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn node(&self, id: NodeId) -> &TypeNode {
        &self.0.nodes[id]
    }

    pub(crate) fn is_assumed(&self) -> bool {
        self.0.is_assumed
    }

    /// Whether a payload is one opaque value, and so has no length prefix.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn is_bare(&self) -> bool {
        matches!(self.innermost(), TypeNode::Opaque(_))
    }

    /// The type that `id` wraps, if `id` is a newtype.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn wrapped(&self, id: NodeId) -> Option<NodeId> {
        match self.node(id) {
            TypeNode::Struct(group) => group.wrapped(),
            _ => None,
        }
    }

    /// `id`, then each type inside its nested newtypes, outermost first.
    pub(crate) fn layers(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| self.wrapped(id)).take(MAX_TYPE_DEPTH)
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn innermost(&self) -> &TypeNode {
        self.node(self.layers(0).last().unwrap_or(0))
    }

    /// The name under which a type was declared.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn name(&self, id: NodeId) -> Option<&str> {
        match self.node(id) {
            TypeNode::Struct(Group { name, .. })
            | TypeNode::Enum(name, _)
            | TypeNode::Opaque(name) => Some(name),
            _ => None,
        }
    }

    /// Displays one of the schema's types.
    pub(crate) fn text(&self, id: NodeId) -> impl fmt::Display {
        TypeText { schema: self, id, highest: None }
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for Schema {}

impl fmt::Display for Schema {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.text(0).to_string())
    }
}

impl fmt::Debug for Schema {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Schema({self})")
    }
}

impl fmt::Debug for Type {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match Schema::of_type(self) {
            Ok(schema) => write!(f, "Type({schema})"),
            Err(_) => f.write_str("Type(..)"),
        }
    }
}

/// Displays a struct or enum in full where the schema defines it, and by name everywhere else.
struct TypeText<'a> {
    schema: &'a Schema,
    id: NodeId,
    /// The highest node displayed so far, or `None` for the outermost type.
    highest: Option<&'a std::cell::Cell<NodeId>>,
}

impl fmt::Display for TypeText<'_> {
    #[cfg_attr(on_demand, inline)]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (schema, own) = (self.schema, std::cell::Cell::new(self.id));
        if let Some(name) = schema.name(self.id).and_then(reserved::short_name) {
            return f.write_str(name);
        }
        // Nodes are numbered in the order of their definitions.
        if self.highest.is_some_and(|latest| self.id <= latest.get()) {
            return Escaped(schema.name(self.id).unwrap_or("..")).fmt(f);
        }
        let latest = self.highest.unwrap_or(&own);
        latest.set(self.id);
        let part = |id: &NodeId| TypeText { schema, id: *id, highest: Some(latest) };
        let group = |f: &mut fmt::Formatter<'_>, group: &Group| {
            Escaped(&group.name).fmt(f)?;
            let open = if group.name.is_empty() { "{ " } else { " { " };
            match group.style {
                Style::Unit => Ok(()),
                Style::Named if group.fields.is_empty() => write!(f, "{}}}", open.trim_end()),
                Style::Unnamed => {
                    separated(f, ["(", ", ", ")"], &group.fields, |f, (_, id)| part(id).fmt(f))
                }
                Style::Named => separated(f, [open, ", ", " }"], &group.fields, |f, (name, id)| {
                    write!(f, "{}: {}", Escaped(name), part(id))
                }),
            }
        };
        match schema.node(self.id) {
            TypeNode::Scalar(scalar) => f.write_str(scalar.name()),
            TypeNode::Option(item) => write!(f, "Option<{}>", part(item)),
            TypeNode::Sequence(item) => write!(f, "[{}]", part(item)),
            TypeNode::Array(len, item) => write!(f, "[{}; {len}]", part(item)),
            TypeNode::Tuple(items) => {
                let close = if items.len() == 1 { ",)" } else { ")" };
                separated(f, ["(", ", ", close], items, |f, id| part(id).fmt(f))
            }
            TypeNode::Map(key, value) => write!(f, "Map<{}, {}>", part(key), part(value)),
            TypeNode::Struct(fields) => group(f, fields),
            TypeNode::Enum(name, variants) => {
                write!(f, "enum {} ", Escaped(name))?;
                separated(f, ["{ ", ", ", " }"], variants, group)
            }
            TypeNode::Opaque(name) if name.is_empty() => f.write_str("opaque"),
            TypeNode::Opaque(name) => write!(f, "opaque {}", Escaped(name)),
        }
    }
}
