//! Writes the schema of rewritten payloads.

use std::collections::HashMap;

use super::layout::{Fate, Layout, Place, WHOLE};
use crate::format::catalog::MAX_SCHEMA_BYTES;
use crate::format::schema::{Group, MAX_TYPE_DEPTH, NodeId, Style, TypeNode, code, reserved};
use crate::payload::dynamic::Schema;

/// Stands for `rte::Redacted` among the types that have been defined.
const REDACTED_TYPE: NodeId = NodeId::MAX;

impl Layout {
    /// `None` if the schema would be too deep or too large for a recording.
    pub(crate) fn rewritten_schema(&self) -> Option<Schema> {
        let mut writer =
            SchemaWriter { layout: self, out: Vec::new(), numbers: HashMap::new(), definitions: 0 };
        writer.place(WHOLE, 0, 0)?;
        Schema::parse(&writer.out).ok().filter(|_| writer.out.len() <= 2 * MAX_SCHEMA_BYTES)
    }
}

struct SchemaWriter<'a> {
    layout: &'a Layout,
    out: Vec<u8>,
    /// The number by which to refer to each struct or enum that has been written.
    numbers: HashMap<NodeId, usize>,
    definitions: usize,
}

impl SchemaWriter<'_> {
    fn count(&mut self, count: usize) {
        self.out.extend((count as u16).to_le_bytes());
    }

    fn name(&mut self, name: &str) {
        self.out.push(name.len() as u8);
        self.out.extend(name.as_bytes());
    }

    fn group_start(&mut self, name: &str, style: Style, fields: usize) {
        self.name(name);
        self.out.push(style as u8);
        self.count(fields);
    }

    /// Starts a struct or an enum. Writes a reference instead, and returns false, if `id` has one.
    fn define(&mut self, code: u8, id: Option<NodeId>) -> bool {
        if let Some(&number) = id.and_then(|id| self.numbers.get(&id)) {
            self.out.push(code::REFERENCE);
            self.count(number);
            return false;
        }
        self.numbers.extend(id.map(|id| (id, self.definitions)));
        self.definitions += 1;
        self.out.push(code);
        true
    }

    fn place(&mut self, place: Place, id: NodeId, depth: usize) -> Option<()> {
        match self.layout.fate(place) {
            Fate::Kept => self.node(id, depth),
            Fate::ByPath if self.layout.schema.is_text(id) => self.node(id, depth),
            Fate::ByPath => {
                self.define(code::ENUM, None);
                self.name(reserved::MAYBE_REDACTED);
                self.count(2);
                self.group_start(reserved::REDACTED_TEXT, Style::Unit, 0);
                self.group_start("Kept", Style::Unnamed, 1);
                self.node(id, depth + 1)
            }
            Fate::Redacted => {
                if self.define(code::ENUM, Some(REDACTED_TYPE)) {
                    self.name(reserved::REDACTED);
                    self.count(1);
                    self.group_start(reserved::REDACTED_TEXT, Style::Unit, 0);
                }
                Some(())
            }
        }
    }

    fn node(&mut self, id: NodeId, depth: usize) -> Option<()> {
        let schema = &self.layout.schema;
        let depth = Some(depth + 1).filter(|&depth| depth <= MAX_TYPE_DEPTH)?;
        match schema.node(id) {
            TypeNode::Scalar(scalar) => self.out.push(*scalar as u8),
            TypeNode::Option(item) => {
                self.out.push(code::OPTION);
                self.node(*item, depth)?;
            }
            TypeNode::Sequence(item) => {
                self.out.push(code::SEQUENCE);
                self.item(id, *item, depth)?;
            }
            TypeNode::Array(len, item) => {
                self.out.push(code::ARRAY);
                self.out.extend((*len as u32).to_le_bytes());
                self.item(id, *item, depth)?;
            }
            TypeNode::Tuple(items) => {
                self.out.push(code::TUPLE);
                self.count(items.len());
                items.iter().try_for_each(|&item| self.node(item, depth))?;
            }
            TypeNode::Map(key, value) => {
                self.out.push(code::MAP);
                self.node(*key, depth)?;
                self.place((id, 0, 0), *value, depth)?;
            }
            TypeNode::Struct(group) => {
                if self.define(code::STRUCT, Some(id)) {
                    self.group((id, 0), group, depth)?;
                }
            }
            TypeNode::Enum(name, variants) => {
                if self.define(code::ENUM, Some(id)) {
                    self.name(name);
                    self.count(variants.len());
                    let mut variants = variants.iter().enumerate();
                    variants
                        .try_for_each(|(index, group)| self.group((id, index), group, depth))?;
                }
            }
            TypeNode::Opaque(name) => {
                self.out.push(code::OPAQUE);
                self.name(name);
            }
        }
        Some(())
    }

    fn item(&mut self, list: NodeId, item: NodeId, depth: usize) -> Option<()> {
        let Some((key, value)) = self.layout.schema.entry(list) else {
            return self.node(item, depth);
        };
        self.out.push(code::TUPLE);
        self.count(2);
        self.node(key, depth + 1)?;
        self.place((list, 0, 0), value, depth + 1)
    }

    fn group(&mut self, (id, variant): (NodeId, usize), group: &Group, depth: usize) -> Option<()> {
        self.group_start(&group.name, group.style, group.fields.len());
        for (index, (name, field)) in group.fields.iter().enumerate() {
            if group.style == Style::Named {
                self.name(name);
            }
            self.place((id, variant, index), *field, depth)?;
        }
        Some(())
    }
}
