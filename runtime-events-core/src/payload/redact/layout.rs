//! Finds the places in a schema whose values are redacted.

use std::collections::{HashMap, HashSet};

use super::rules::{FieldPath, Findings, Rules, UNNAMED};
use crate::format::schema::{Group, MAX_TYPE_DEPTH, NodeId, Scalar, Style, TypeNode, reserved};
use crate::payload::dynamic::Schema;

/// References let a short schema have very many paths. Past this many, values decide.
const MAX_PATHS: usize = 1 << 14;

/// What happens to the values in one place.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Fate {
    #[default]
    Kept,
    Redacted,
    /// It depends on a map's key, or on the way by which a shared or recursive type was reached.
    ByPath,
}

/// A type, the index of its variant and that of its field. The values of a map are its field 0.
pub(super) type Place = (NodeId, usize, usize);
/// The place of a payload that has no named fields.
pub(super) const WHOLE: Place = (NodeId::MAX, 0, 0);

/// How the payloads of one schema are rewritten.
#[derive(Debug)]
pub(crate) struct Layout {
    pub(super) schema: Schema,
    pub(super) rules: Rules,
    fates: HashMap<Place, Fate>,
    /// Whether some values need their paths.
    pub(super) needs_paths: bool,
    /// The outermost fields that are redacted or have a part that is, by index.
    changed_fields: HashSet<usize>,
}

impl Layout {
    /// `None` if no payload of `schema` has anything to redact.
    pub(crate) fn new(schema: &Schema, rules: Rules, findings: &mut Findings) -> Option<Self> {
        let (fates, changed_fields, by_path, stack, path) = Default::default();
        let layout =
            Self { schema: schema.clone(), rules, fates, needs_paths: false, changed_fields };
        let mut search =
            Search { layout, findings, path, stack, by_path, paths: 0, outer_field: 0 };
        match schema.named_fields() {
            Some((id, group)) => {
                for (index, (name, field)) in group.fields.iter().enumerate() {
                    if !search.layout.rules.exempt.contains(&&**name) {
                        (search.outer_field, search.stack) = (index, vec![id]);
                        search.place(Some((id, 0, index)), name, *field);
                    }
                }
            }
            None if search.layout.rules.exempt.contains(&UNNAMED) => {}
            None => search.place(Some(WHOLE), UNNAMED, 0),
        }
        let mut layout = search.layout;
        layout.fates.retain(|_, fate| *fate != Fate::Kept);
        layout.needs_paths |= layout.fates.values().any(|&fate| fate == Fate::ByPath);
        (layout.needs_paths || !layout.fates.is_empty()).then_some(layout)
    }

    /// Whether nothing is left of a payload.
    pub(crate) fn redacts_whole(&self) -> bool {
        self.fate(WHOLE) == Fate::Redacted
    }

    /// Whether an outermost field is redacted, or has a part that may be.
    pub(crate) fn changes_field(&self, index: usize) -> bool {
        self.changed_fields.contains(&index)
    }

    pub(super) fn fate(&self, place: Place) -> Fate {
        self.fates.get(&place).copied().unwrap_or_default()
    }
}

impl Schema {
    /// The struct that a payload is, in any number of newtypes, if people see its fields by name.
    pub(crate) fn named_fields(&self) -> Option<(NodeId, &Group)> {
        let id = self.layers(0).last()?;
        let TypeNode::Struct(group) = self.node(id) else { return None };
        (group.style == Style::Named && !is_reserved(group)).then_some((id, group))
    }

    /// The types of the keys and values of a map, or of a list of pairs that start with a text.
    pub(super) fn entry(&self, id: NodeId) -> Option<(NodeId, NodeId)> {
        match *self.node(id) {
            TypeNode::Map(key, value) => Some((key, value)),
            TypeNode::Sequence(item) | TypeNode::Array(_, item) => match self.node(item) {
                TypeNode::Tuple(pair) if pair.len() == 2 && self.is_text(pair[0]) => {
                    Some((pair[0], pair[1]))
                }
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn is_text(&self, id: NodeId) -> bool {
        matches!(self.node(self.layers(id).last().unwrap_or(id)), TypeNode::Scalar(Scalar::Text))
    }

    /// The groups of a struct or an enum, each with what it adds to a path.
    pub(super) fn groups(&self, id: NodeId) -> impl Iterator<Item = (&str, &Group)> {
        let (groups, is_named): (&[Group], _) = match self.node(id) {
            TypeNode::Struct(group) => (std::slice::from_ref(group), false),
            TypeNode::Enum(name, variants) => (variants, &**name != reserved::MAYBE_REDACTED),
            _ => (&[], false),
        };
        groups.iter().map(move |group| (if is_named { &*group.name } else { "" }, group))
    }

    /// The types directly inside an option, a list, a tuple or a map.
    fn parts(&self, id: NodeId) -> Vec<NodeId> {
        match self.node(id) {
            TypeNode::Option(item) | TypeNode::Sequence(item) | TypeNode::Array(_, item) => {
                vec![*item]
            }
            TypeNode::Tuple(items) => items.clone(),
            TypeNode::Map(key, value) => vec![*key, *value],
            _ => Vec::new(),
        }
    }
}

/// A date or a histogram is one value, whatever fields it is stored in.
fn is_reserved(group: &Group) -> bool {
    reserved::short_name(&group.name).is_some()
}

/// What a field adds to a path.
pub(super) fn field_name(group: &Group, index: usize) -> &str {
    if group.style == Style::Named { &group.fields[index].0 } else { "" }
}

struct Search<'a> {
    layout: Layout,
    findings: &'a mut Findings,
    path: FieldPath,
    /// The types around the current one.
    stack: Vec<NodeId>,
    /// The types whose paths only a value can tell.
    by_path: HashSet<NodeId>,
    paths: usize,
    outer_field: usize,
}

impl Search<'_> {
    fn set(&mut self, place: Place, fate: Fate) {
        let known = self.layout.fates.entry(place).or_insert(fate);
        *known = if *known == fate { fate } else { Fate::ByPath };
        self.layout.changed_fields.extend((fate != Fate::Kept).then_some(self.outer_field));
    }

    /// There is no `place` inside a redacted value, where the search only lets globs match.
    fn place(&mut self, place: Option<Place>, name: &str, id: NodeId) {
        let outer = self.path.push(name);
        let is_redacted = self.layout.rules.redacts(&self.path, self.findings);
        if let Some(place) = place {
            self.set(place, if is_redacted { Fate::Redacted } else { Fate::Kept });
        }
        self.inside(id, place.is_some() && !is_redacted);
        self.path.pop(outer);
    }

    fn inside(&mut self, id: NodeId, is_kept: bool) {
        let schema = &self.layout.schema.clone();
        match schema.node(id) {
            TypeNode::Scalar(_) => return,
            TypeNode::Struct(group) if is_reserved(group) => return,
            _ => self.paths += 1,
        }
        let is_endless = self.paths > MAX_PATHS
            || self.stack.len() >= MAX_TYPE_DEPTH
            || self.stack.contains(&id);
        let has_keys = schema.entry(id).is_some() || schema.name(id) == Some(reserved::SERDE);
        if is_kept && (is_endless || has_keys) {
            self.leave_to_values(id);
        }
        if is_endless {
            return;
        }
        self.stack.push(id);
        let is_kept = is_kept && !has_keys;
        schema.parts(id).into_iter().for_each(|part| self.inside(part, is_kept));
        for (variant, (name, group)) in schema.groups(id).enumerate() {
            let outer = self.path.push(name);
            for (index, &(_, field)) in group.fields.iter().enumerate() {
                self.paths += 1;
                let place = is_kept.then_some((id, variant, index));
                self.place(place, field_name(group, index), field);
            }
            self.path.pop(outer);
        }
        self.stack.pop();
    }

    /// Marks each place inside a type that may be redacted under some path.
    fn leave_to_values(&mut self, id: NodeId) {
        let (schema, mut pending) = (&self.layout.schema.clone(), vec![id]);
        while let Some(id) = pending.pop() {
            let is_leaf = matches!(schema.node(id), TypeNode::Struct(group) if is_reserved(group));
            if is_leaf || !self.by_path.insert(id) {
                continue;
            }
            self.layout.needs_paths |= schema.name(id) == Some(reserved::SERDE);
            if schema.entry(id).is_some() {
                self.set((id, 0, 0), Fate::ByPath);
            }
            pending.extend(schema.parts(id));
            for (variant, (name, group)) in schema.groups(id).enumerate() {
                for (index, &(_, field)) in group.fields.iter().enumerate() {
                    let may_redact = |name: &str| self.layout.rules.may_redact(name);
                    let names = [name, field_name(group, index)];
                    let is_open = names.into_iter().filter(|name| !name.is_empty()).any(may_redact);
                    self.set((id, variant, index), if is_open { Fate::ByPath } else { Fate::Kept });
                    pending.push(field);
                }
            }
        }
    }
}
