//! Finds, from a schema alone, the parts of a custom payload that tools can add up.

use std::collections::HashSet;

use super::codec::DecodeError;
use super::dynamic::{Schema, ValueReader};
use super::histogram::{Histogram, is_histogram};
use crate::format::schema::{Group, NodeId, Scalar, TypeNode};

/// What a custom payload measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// The payload is one `f32`, in any number of newtypes.
    F32,
    /// The payload is one `f64`.
    F64,
    /// The payload is one `Duration`.
    Duration,
    /// The payload is or contains a [`Histogram`].
    Histograms,
}

impl Schema {
    /// What payloads of this type measure, if anything.
    #[cfg_attr(on_demand, inline)]
    pub fn measure(&self) -> Option<Measure> {
        match self.innermost() {
            TypeNode::Scalar(Scalar::F32) => Some(Measure::F32),
            TypeNode::Scalar(Scalar::F64) => Some(Measure::F64),
            TypeNode::Scalar(Scalar::Duration) => Some(Measure::Duration),
            _ => self.has_histogram().then_some(Measure::Histograms),
        }
    }

    /// Visits each histogram in a payload, with the dotted names of the fields and variants that
    /// lead to it. Items of sequences, arrays and maps have no such names, and are passed over.
    #[cfg_attr(on_demand, inline)]
    pub fn each_histogram(
        &self,
        payload: &[u8],
        visit: &mut dyn FnMut(&str, Histogram),
    ) -> Result<(), DecodeError> {
        let reader = ValueReader::new(self, payload);
        Search { schema: self, reader, path: String::new(), visit }.value(0)
    }

    /// Whether `each_histogram` can find one.
    #[cfg_attr(on_demand, inline)]
    fn has_histogram(&self) -> bool {
        let (mut pending, mut seen) = (vec![0], HashSet::new());
        while let Some(id) = pending.pop() {
            let groups = match self.node(id) {
                TypeNode::Scalar(_) => continue,
                _ if self.is_histogram(id) => return true,
                _ if !seen.insert(id) => continue,
                TypeNode::Struct(group) => std::slice::from_ref(group),
                TypeNode::Enum(_, variants) => variants,
                TypeNode::Option(item) => {
                    pending.push(*item);
                    continue;
                }
                TypeNode::Tuple(items) => {
                    pending.extend(items);
                    continue;
                }
                _ => continue,
            };
            pending.extend(groups.iter().flat_map(|group| &group.fields).map(|(_, id)| id));
        }
        false
    }

    #[cfg_attr(on_demand, inline)]
    fn is_histogram(&self, id: NodeId) -> bool {
        matches!(self.node(id), TypeNode::Struct(group) if is_histogram(group, |id| self.node(id)))
    }
}

struct Search<'a, 'v> {
    schema: &'a Schema,
    reader: ValueReader<'a>,
    path: String,
    visit: &'v mut dyn FnMut(&str, Histogram),
}

type Searched = Result<(), DecodeError>;

impl Search<'_, '_> {
    #[cfg_attr(on_demand, inline)]
    fn value(&mut self, id: NodeId) -> Searched {
        let schema = self.schema;
        self.reader.count_value()?;
        self.reader.input.descend(1)?;
        match schema.node(id) {
            _ if schema.is_histogram(id) => {
                (self.visit)(&self.path, self.reader.input.read::<Histogram>()?);
            }
            TypeNode::Struct(group) => self.group(group)?,
            TypeNode::Option(item) => {
                if self.reader.input.read::<bool>()? {
                    self.value(*item)?;
                }
            }
            TypeNode::Tuple(items) => {
                for (position, &item) in items.iter().enumerate() {
                    self.under(&position.to_string(), |search| search.value(item))?;
                }
            }
            TypeNode::Enum(_, variants) => {
                let variant = &variants[self.reader.input.__variant(variants.len())?];
                self.under(&variant.name, |search| search.group(variant))?;
            }
            TypeNode::Scalar(scalar) => self.reader.skip(*scalar)?,
            _ => _ = self.reader.value(id)?,
        }
        self.reader.input.ascend(1);
        Ok(())
    }

    #[cfg_attr(on_demand, inline)]
    fn group(&mut self, group: &Group) -> Searched {
        if let Some(only) = group.wrapped() {
            return self.value(only);
        }
        group.fields.iter().try_for_each(|(name, id)| self.under(name, |search| search.value(*id)))
    }

    fn under(&mut self, name: &str, search: impl FnOnce(&mut Self) -> Searched) -> Searched {
        let outer_len = self.path.len();
        self.path.extend([if outer_len > 0 { "." } else { "" }, name]);
        search(self)?;
        self.path.truncate(outer_len);
        Ok(())
    }
}
