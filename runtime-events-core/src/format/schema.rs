//! Parses a schema: one type, written as a code followed by its parts. `docs/formats/payload.md`
//! describes the bytes.
//!
//! Structs and enums are numbered in order of first appearance, and later uses refer to the number.
//! This keeps a recursive type finite, and stores a repeated type once.

#![allow(missing_docs, reason = "these items are exported only through the hidden module `tools`")]

use std::sync::Arc;

/// How deep the types in a schema's bytes may nest.
pub(crate) const MAX_TYPE_DEPTH: usize = 128;
/// How deep the values in a payload may nest.
pub(crate) const MAX_VALUE_DEPTH: usize = 512;

/// Codes of the types that have parts.
pub(crate) mod code {
    pub(crate) const OPTION: u8 = 32;
    pub(crate) const SEQUENCE: u8 = 33;
    pub(crate) const ARRAY: u8 = 34;
    pub(crate) const TUPLE: u8 = 35;
    pub(crate) const MAP: u8 = 36;
    pub(crate) const STRUCT: u8 = 37;
    pub(crate) const ENUM: u8 = 38;
    pub(crate) const OPAQUE: u8 = 39;
    pub(crate) const REFERENCE: u8 = 40;
}

/// Type names that tell a reader what a struct or an opaque type means.
pub mod reserved {
    pub const PREFIX: &str = "rte::";
    pub const SERDE: &str = "rte::Serde";
    pub(crate) const UUID: &str = "rte::Uuid";
    pub(crate) const DATE: &str = "rte::Date";
    pub(crate) const TIME: &str = "rte::Time";
    pub(crate) const DATE_TIME: &str = "rte::DateTime";
    pub(crate) const TIMESTAMP: &str = "rte::Timestamp";
    pub(crate) const ZONED: &str = "rte::Zoned";
    pub(crate) const SIGNED_DURATION: &str = "rte::SignedDuration";
    pub(crate) const METHOD: &str = "rte::Method";
    pub(crate) const STATUS_CODE: &str = "rte::StatusCode";
    pub const HISTOGRAM: &str = "rte::Histogram";
    /// An enum of one variant, [`REDACTED_TEXT`], in place of a value that `rte` has left out.
    pub const REDACTED: &str = "rte::Redacted";
    /// An enum of that variant and one that holds the value.
    pub(crate) const MAYBE_REDACTED: &str = "rte::MaybeRedacted";
    pub const REDACTED_TEXT: &str = "(redacted)";

    /// The name without its prefix, if it is one of the above.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn short_name(name: &str) -> Option<&str> {
        let is_known = matches!(
            name,
            SERDE
                | UUID
                | DATE
                | TIME
                | DATE_TIME
                | TIMESTAMP
                | ZONED
                | SIGNED_DURATION
                | METHOD
                | STATUS_CODE
                | HISTOGRAM
                | REDACTED
        );
        name.strip_prefix(PREFIX).filter(|_| is_known)
    }
}

macro_rules! scalars {
    ($($code:literal $variant:ident $name:literal $max_bytes:expr;)*) => {
        /// A type without parts. Its discriminant is its code.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Scalar { $($variant = $code),* }

        impl Scalar {
            pub(crate) fn from_code(code: u8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }

            #[cfg_attr(on_demand, inline)]
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub(crate) const fn max_bytes(self) -> usize {
                match self { $(Self::$variant => $max_bytes),* }
            }
        }
    };
}

scalars! {
    0 Unit "()" 0;
    1 U8 "u8" 1;
    2 U16 "u16" 2;
    3 U32 "u32" 4;
    4 U64 "u64" 8;
    5 U128 "u128" 16;
    6 I8 "i8" 1;
    7 I16 "i16" 2;
    8 I32 "i32" 4;
    9 I64 "i64" 8;
    10 I128 "i128" 16;
    11 F32 "f32" 4;
    12 F64 "f64" 8;
    13 Bool "bool" 1;
    14 Char "char" 4;
    15 Text "str" usize::MAX;
    16 Duration "Duration" 12;
    17 SystemTime "SystemTime" 12;
    18 IpAddr "IpAddr" 17;
    19 SocketAddr "SocketAddr" 27;
}

impl Scalar {
    /// Whether this is an integer that an int record can hold.
    pub(crate) const fn fits_word(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64) || self.is_signed_word()
    }

    pub(crate) const fn is_signed_word(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

/// How a struct or variant declares its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Unit = 0,
    Unnamed = 1,
    Named = 2,
}

/// Whether an enum with this many variants has a two-byte variant index, rather than one byte.
pub(crate) const fn has_wide_index(variants: usize) -> bool {
    variants > 256
}

/// The position of a [`TypeNode`] in its schema. The whole type is node 0.
pub(crate) type NodeId = usize;

/// One type in a parsed schema.
#[derive(Debug)]
pub enum TypeNode {
    Scalar(Scalar),
    Option(NodeId),
    Sequence(NodeId),
    Array(usize, NodeId),
    Tuple(Vec<NodeId>),
    Map(NodeId, NodeId),
    Struct(Group),
    Enum(Arc<str>, Vec<Group>),
    Opaque(Arc<str>),
}

/// A struct or a variant.
#[derive(Debug)]
pub struct Group {
    pub name: Arc<str>,
    pub style: Style,
    /// Unnamed fields are named by position.
    pub fields: Vec<(Arc<str>, NodeId)>,
}

impl Group {
    /// The field's type, if there is exactly one field and it is unnamed.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn wrapped(&self) -> Option<NodeId> {
        match (self.style, &*self.fields) {
            (Style::Unnamed, [(_, only)]) => Some(*only),
            _ => None,
        }
    }
}

/// Empty input stands for `()`. An error is the offset at which the bytes became invalid.
#[cfg_attr(on_demand, inline)]
pub(crate) fn parse(bytes: &[u8]) -> Result<Vec<TypeNode>, usize> {
    if bytes.is_empty() {
        return Ok(vec![TypeNode::Scalar(Scalar::Unit)]);
    }
    let mut parser = Parser { rest: bytes, nodes: Vec::new(), definitions: Vec::new() };
    match parser.node(0) {
        Some(_) if parser.rest.is_empty() => Ok(parser.nodes),
        _ => Err(bytes.len() - parser.rest.len()),
    }
}

struct Parser<'a> {
    rest: &'a [u8],
    nodes: Vec<TypeNode>,
    definitions: Vec<NodeId>,
}

impl Parser<'_> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*bytes)
    }

    #[cfg_attr(on_demand, inline)]
    fn count(&mut self) -> Option<usize> {
        self.take().map(|bytes| u16::from_le_bytes(bytes).into())
    }

    #[cfg_attr(on_demand, inline)]
    fn name(&mut self) -> Option<Arc<str>> {
        let [len] = self.take()?;
        let (name, rest) = self.rest.split_at_checked(len.into())?;
        self.rest = rest;
        std::str::from_utf8(name).ok().map(Arc::from)
    }

    #[cfg_attr(on_demand, inline)]
    fn node(&mut self, depth: usize) -> Option<NodeId> {
        let [code] = self.take().filter(|_| depth < MAX_TYPE_DEPTH)?;
        if code == code::REFERENCE {
            let number = self.count()?;
            return self.definitions.get(number).copied();
        }
        let (id, depth) = (self.nodes.len(), depth + 1);
        self.nodes.push(TypeNode::Scalar(Scalar::Unit));
        if matches!(code, code::STRUCT | code::ENUM) {
            self.definitions.push(id);
        }
        self.nodes[id] = match code {
            code::OPTION => TypeNode::Option(self.node(depth)?),
            code::SEQUENCE => TypeNode::Sequence(self.node(depth)?),
            code::ARRAY => {
                TypeNode::Array(u32::from_le_bytes(self.take()?) as usize, self.node(depth)?)
            }
            code::TUPLE => TypeNode::Tuple(self.list(|parser, _| parser.node(depth))?),
            code::MAP => TypeNode::Map(self.node(depth)?, self.node(depth)?),
            code::STRUCT => TypeNode::Struct(self.group(depth)?),
            code::ENUM => TypeNode::Enum(self.name()?, self.list(|parser, _| parser.group(depth))?),
            code::OPAQUE => TypeNode::Opaque(self.name()?),
            _ => TypeNode::Scalar(Scalar::from_code(code)?),
        };
        Some(id)
    }

    #[cfg_attr(on_demand, inline)]
    fn group(&mut self, depth: usize) -> Option<Group> {
        let name = self.name()?;
        let [style] = self.take()?;
        let style = *[Style::Unit, Style::Unnamed, Style::Named].get(usize::from(style))?;
        let fields = self.list(|parser, position| {
            let name = match style {
                Style::Unit => return None,
                Style::Unnamed => position.to_string().into(),
                Style::Named => parser.name()?,
            };
            Some((name, parser.node(depth)?))
        })?;
        Some(Group { name, style, fields })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self, usize) -> Option<T>) -> Option<Vec<T>> {
        (0..self.count()?).map(|position| item(self, position)).collect()
    }
}
