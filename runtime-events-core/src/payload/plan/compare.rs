//! Compares a writer's schema with a reader's, and lists the steps that convert between them.
//!
//! Each pair of types is visited once, from a queue, so recursive schemas need no recursion here.

use std::collections::HashMap;
use std::sync::Arc;

use super::convert::{Conversion, FieldSteps, Step, StepId, VariantStep};
use crate::format::schema::{Group, NodeId, Scalar, Style, TypeNode, has_wide_index};
use crate::payload::codec::DecodeError;
use crate::payload::dynamic::Schema;

/// The conversion from the writer's type `root` to the reader's type, if one is needed.
#[cfg_attr(on_demand, inline)]
pub(super) fn compare(
    writer: &Schema,
    root: NodeId,
    reader: &Schema,
) -> Result<Option<Conversion>, DecodeError> {
    let mut comparison = Comparison {
        writer,
        reader,
        pairs: Vec::new(),
        known: HashMap::new(),
        current: 0,
        differs: false,
    };
    comparison.step_for(root, 0, &[]);
    let mut steps = Vec::new();
    while let Some(&Pair { written, read, .. }) = comparison.pairs.get(steps.len()) {
        comparison.current = steps.len();
        steps.push(comparison.step(written, read).map_err(|error| comparison.add_path(error))?);
    }
    let bare = reader.is_bare();
    Ok(comparison.differs.then(|| Conversion { writer: writer.clone(), steps, bare }))
}

struct Pair {
    written: NodeId,
    read: NodeId,
    /// The pair in which this one was first found. `path` is the variant and field that lead here.
    parent: StepId,
    path: Vec<Arc<str>>,
}

struct Comparison<'a> {
    writer: &'a Schema,
    reader: &'a Schema,
    /// One for each step, in the same order.
    pairs: Vec<Pair>,
    known: HashMap<(NodeId, NodeId), StepId>,
    current: StepId,
    differs: bool,
}

impl Comparison<'_> {
    #[cfg_attr(on_demand, inline)]
    fn step_for(&mut self, written: NodeId, read: NodeId, path: &[Arc<str>]) -> StepId {
        *self.known.entry((written, read)).or_insert_with(|| {
            self.pairs.push(Pair { written, read, parent: self.current, path: path.into() });
            self.pairs.len() - 1
        })
    }

    #[cfg_attr(on_demand, inline)]
    fn add_path(&self, error: DecodeError) -> DecodeError {
        let outwards = |&id: &StepId| (id > 0).then(|| self.pairs[id].parent);
        let pairs = std::iter::successors(Some(self.current), outwards);
        pairs.fold(error, |error, id| error.in_fields(&self.pairs[id].path))
    }

    #[cfg_attr(on_demand, inline)]
    fn step(&mut self, written: NodeId, read: NodeId) -> Result<Step, DecodeError> {
        let (writer, reader) = (self.writer, self.reader);
        if let Some(inner) = newtype_inner(writer, written, reader, read) {
            return Ok(Step::Wrapped(self.step_for(inner, read, &[])));
        } else if let Some(inner) = newtype_inner(reader, read, writer, written) {
            return Ok(Step::Wrapped(self.step_for(written, inner, &[])));
        }
        let no_fields = Group { name: "".into(), style: Style::Unit, fields: Vec::new() };
        Ok(match (writer.node(written), reader.node(read)) {
            (TypeNode::Scalar(from), TypeNode::Scalar(to)) if from == to => Step::Copy(*from),
            (TypeNode::Scalar(Scalar::I64), TypeNode::Scalar(to))
                if writer.is_assumed() && to.fits_word() =>
            {
                self.differs = true;
                Step::Narrow(*to)
            }
            (TypeNode::Opaque(from), TypeNode::Opaque(to)) if from == to || from.is_empty() => {
                Step::Opaque
            }
            (TypeNode::Option(from), TypeNode::Option(to)) => {
                Step::Option(self.step_for(*from, *to, &[]))
            }
            (TypeNode::Sequence(from), TypeNode::Sequence(to)) => {
                Step::Items(None, vec![self.step_for(*from, *to, &[])])
            }
            (TypeNode::Array(len, from), TypeNode::Array(read_len, to)) if len == read_len => {
                Step::Items(Some(*len), vec![self.step_for(*from, *to, &[])])
            }
            (TypeNode::Map(key, value), TypeNode::Map(read_key, read_value)) => {
                let key = self.step_for(*key, *read_key, &[]);
                Step::Items(None, vec![key, self.step_for(*value, *read_value, &[])])
            }
            (TypeNode::Tuple(from), TypeNode::Tuple(to)) => {
                Step::Fields(self.fields(&as_group(from), &as_group(to), None)?)
            }
            (TypeNode::Struct(from), TypeNode::Struct(to)) => {
                Step::Fields(self.fields(from, to, None)?)
            }
            (TypeNode::Scalar(Scalar::Unit), TypeNode::Struct(to)) => {
                Step::Fields(self.fields(&no_fields, to, None)?)
            }
            (TypeNode::Struct(from), TypeNode::Scalar(Scalar::Unit)) => {
                Step::Fields(self.fields(from, &no_fields, None)?)
            }
            (TypeNode::Enum(_, from), TypeNode::Enum(_, to)) => self.variants(from, to)?,
            _ => {
                return Err(DecodeError::custom(format_args!(
                    "the recorded type is `{}`, but the reader expects `{}`",
                    writer.text(written),
                    reader.text(read)
                )));
            }
        })
    }

    /// Fields match by position and name. Either side may have more at the end.
    #[cfg_attr(on_demand, inline)]
    fn fields(
        &mut self,
        written: &Group,
        read: &Group,
        variant: Option<&Arc<str>>,
    ) -> Result<FieldSteps, DecodeError> {
        let mut shared = Vec::new();
        for ((written_name, from), (name, to)) in written.fields.iter().zip(&read.fields) {
            if written_name != name {
                let cause = format!(
                    "the field recorded here is `{written_name}`; fields may only be appended"
                );
                return Err(DecodeError::custom(cause).in_field(name));
            }
            let field = (read.wrapped().is_none()).then_some(name);
            let path: Vec<_> = variant.into_iter().chain(field).cloned().collect();
            shared.push((name.clone(), self.step_for(*from, *to, &path)));
        }
        let missing = &read.fields[shared.len()..];
        let is_required = |id: NodeId| !matches!(self.reader.node(id), TypeNode::Option(_));
        if let Some((name, _)) = missing.iter().find(|(_, id)| is_required(*id)) {
            let cause = "the field was not recorded; make it an `Option` to read older records";
            return Err(DecodeError::custom(cause).in_field(name));
        }
        let extra = written.fields[shared.len()..].to_vec();
        self.differs |= written.fields.len() != read.fields.len();
        Ok(FieldSteps { shared, extra, missing: missing.len() })
    }

    /// Variants match by name. One that the reader lacks fails only the records that contain it.
    #[cfg_attr(on_demand, inline)]
    fn variants(&mut self, written: &[Group], read: &[Group]) -> Result<Step, DecodeError> {
        let mut variants = Vec::new();
        self.differs |= written.len() != read.len();
        for (written_index, from) in written.iter().enumerate() {
            let index = read.iter().position(|to| to.name == from.name);
            self.differs |= index != Some(written_index);
            let steps = index.map(|index| {
                let fields = self.fields(from, &read[index], Some(&from.name));
                fields.map(|fields| (index, fields)).map_err(|error| error.in_field(&from.name))
            });
            variants.push(VariantStep { name: from.name.clone(), read_as: steps.transpose()? });
        }
        Ok(Step::Enum { variants, wide: has_wide_index(read.len()) })
    }
}

/// The type inside the newtype `id`, if that is what should be compared with `other_id`. This lets
/// `struct Request(i64)` read an `i64`, while a tuple struct can still gain a second field.
#[cfg_attr(on_demand, inline)]
fn newtype_inner(schema: &Schema, id: NodeId, other: &Schema, other_id: NodeId) -> Option<NodeId> {
    let inner = schema.wrapped(id)?;
    // A wrapper that contains only itself would match anything.
    schema.layers(id).last().filter(|&innermost| schema.wrapped(innermost).is_none())?;
    let name = other.name(other_id);
    let is_counterpart = match other.node(other_id) {
        TypeNode::Struct(group) if group.style != Style::Named => {
            schema.name(id) == name || schema.layers(inner).all(|id| schema.name(id) != name)
        }
        TypeNode::Scalar(Scalar::Unit) => {
            !matches!(schema.node(inner), TypeNode::Scalar(Scalar::Unit))
        }
        _ => false,
    };
    (!is_counterpart).then_some(inner)
}

#[cfg_attr(on_demand, inline)]
fn as_group(items: &[NodeId]) -> Group {
    let fields = items.iter().enumerate().map(|(position, &id)| (position.to_string().into(), id));
    Group { name: "".into(), style: Style::Named, fields: fields.collect() }
}
