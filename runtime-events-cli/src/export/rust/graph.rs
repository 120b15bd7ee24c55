//! What the generator needs to know about a schema's types and how they refer to each other.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::mem;

use runtime_events::payload::Histogram;
use runtime_events::tools::reserved::{HISTOGRAM, SERDE};
use runtime_events::tools::{Group, Scalar, Schema, Style, TypeNode};

/// The longest tuple that is a payload.
const MAX_TUPLE: usize = 12;
/// No record has room for a longer array, and a consumer's stack may have none for the type.
const MAX_ARRAY: usize = 1 << 16;

/// The types of one schema. A type is an index, and the whole payload's type is 0.
pub struct Graph<'a> {
    pub nodes: &'a [TypeNode],
    /// How many times each type is mentioned.
    uses: Vec<usize>,
}

impl<'a> Graph<'a> {
    pub fn new(nodes: &'a [TypeNode]) -> Self {
        let mut uses = vec![0; nodes.len()];
        nodes.iter().flat_map(parts).for_each(|part| uses[part] += 1);
        Self { nodes, uses }
    }

    /// The name under which the producer declared a type.
    pub fn name(&self, id: usize) -> Option<&'a str> {
        match &self.nodes[id] {
            TypeNode::Struct(Group { name, .. })
            | TypeNode::Enum(name, _)
            | TypeNode::Opaque(name) => Some(name),
            _ => None,
        }
    }

    /// Whether a type is the library's own `Histogram`.
    pub fn is_histogram(&self, id: usize) -> bool {
        let hashing = RandomState::new();
        let is_same = |own: Schema| {
            Graph::new(own.nodes()).fingerprint(0, &hashing) == self.fingerprint(id, &hashing)
        };
        self.name(id) == Some(HISTOGRAM) && Schema::of::<Histogram>().is_ok_and(is_same)
    }

    /// Whether the whole payload is a struct or an enum, which the event's type can then be.
    pub fn has_own_type(&self) -> bool {
        matches!(self.nodes[0], TypeNode::Struct(_) | TypeNode::Enum(..)) && !self.is_histogram(0)
    }

    /// Why no Rust type can decode this schema, if none can.
    pub fn obstacle(&self) -> Option<&'static str> {
        let oversized = self.nodes.iter().find_map(|node| match node {
            TypeNode::Tuple(items) if items.is_empty() || items.len() > MAX_TUPLE => {
                Some("it has a tuple with no items, or over 12")
            }
            TypeNode::Array(len, _) if *len > MAX_ARRAY => Some("it has a huge array"),
            _ => None,
        });
        let has_no_order = |id: usize| match &self.nodes[id] {
            TypeNode::Scalar(scalar) => matches!(scalar, Scalar::F32 | Scalar::F64),
            _ => matches!(self.name(id), Some(SERDE | HISTOGRAM)),
        };
        let unordered = self.key_types().into_iter().any(has_no_order);
        oversized.or(unordered.then_some("it has a map whose keys cannot be sorted"))
    }

    /// The types that make up the keys of maps.
    pub fn key_types(&self) -> Vec<usize> {
        let keys = self.nodes.iter().filter_map(|node| match node {
            TypeNode::Map(key, _) => Some(*key),
            _ => None,
        });
        self.reachable(keys, |_| true)
    }

    /// Whether a value of type `outer` would hold one of type `inner` without a pointer between.
    pub fn holds(&self, outer: usize, inner: usize) -> bool {
        let is_inline =
            |node: &TypeNode| !matches!(node, TypeNode::Sequence(_) | TypeNode::Map(..));
        self.reachable([outer], is_inline).contains(&inner)
    }

    /// The two types of a `Result`, if it can be spelled out wherever it is used. One that is used
    /// again may contain itself, or double in length at each level.
    pub fn as_result(&self, id: usize) -> Option<[usize; 2]> {
        let TypeNode::Enum(name, variants) = &self.nodes[id] else { return None };
        let inside = |variant: &Group, name| match (variant.style, &variant.fields[..]) {
            (Style::Unnamed, [(_, only)]) if &*variant.name == name => Some(*only),
            _ => None,
        };
        let [ok, err] = &variants[..] else { return None };
        let types = [inside(ok, "Ok")?, inside(err, "Err")?];
        let is_flat = types.iter().all(|&part| matches!(self.nodes[part], TypeNode::Scalar(_)));
        (&**name == "Result" && id != 0 && (is_flat || self.uses[id] == 1)).then_some(types)
    }

    /// A hash of a type's whole structure, which is the same in every schema that has the type.
    pub fn fingerprint(&self, id: usize, hashing: &impl BuildHasher) -> u64 {
        let types = self.reachable([id], |_| true);
        let numbers: HashMap<usize, usize> = types.iter().copied().zip(0..).collect();
        let mut hasher = hashing.build_hasher();
        for id in types {
            let node = &self.nodes[id];
            (mem::discriminant(node), self.name(id)).hash(&mut hasher);
            Vec::from_iter(parts(node).iter().map(|part| numbers[part])).hash(&mut hasher);
            match node {
                TypeNode::Scalar(scalar) => (*scalar as u8).hash(&mut hasher),
                TypeNode::Array(len, _) => len.hash(&mut hasher),
                _ => groups(node).len().hash(&mut hasher),
            }
            for group in groups(node) {
                (&group.name, group.style as u8, group.fields.len()).hash(&mut hasher);
                group.fields.iter().for_each(|(name, _)| name.hash(&mut hasher));
            }
        }
        hasher.finish()
    }

    /// `roots` and the types inside them, each once, looking only inside the types that `enters`.
    fn reachable(
        &self,
        roots: impl IntoIterator<Item = usize>,
        enters: impl Fn(&TypeNode) -> bool,
    ) -> Vec<usize> {
        let mut seen = HashSet::new();
        let mut found: Vec<_> = roots.into_iter().filter(|&id| seen.insert(id)).collect();
        let mut next = 0;
        while let Some(node) = found.get(next).map(|&id| &self.nodes[id]) {
            if enters(node) {
                found.extend(parts(node).into_iter().filter(|&id| seen.insert(id)));
            }
            next += 1;
        }
        found
    }
}

fn groups(node: &TypeNode) -> &[Group] {
    match node {
        TypeNode::Struct(group) => std::slice::from_ref(group),
        TypeNode::Enum(_, variants) => variants,
        _ => &[],
    }
}

/// The types that `node` mentions directly.
fn parts(node: &TypeNode) -> Vec<usize> {
    match node {
        TypeNode::Option(item) | TypeNode::Sequence(item) | TypeNode::Array(_, item) => vec![*item],
        TypeNode::Tuple(items) => items.clone(),
        TypeNode::Map(key, value) => vec![*key, *value],
        _ => groups(node).iter().flat_map(|group| &group.fields).map(|&(_, id)| id).collect(),
    }
}
