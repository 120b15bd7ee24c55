//! Writes the structs and enums of schemas. A type that several events share is written once.

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::RandomState;

use runtime_events::tools::{Group, Scalar, Style, TypeNode, reserved};

use super::graph::Graph;
use super::names::{Scope, camel_case, identifiers, raw, snake_case};

/// The types of a module. Each is known by its fingerprint.
pub struct Types {
    pub scope: Scope,
    hashing: RandomState,
    identifiers: HashMap<u64, String>,
    /// The types that are part of a map's key, and so must be `Ord`.
    keys: HashSet<u64>,
    /// The current schema's types that have been mentioned but not written.
    unwritten: VecDeque<(usize, String)>,
}

impl Types {
    pub fn new() -> Self {
        Self {
            scope: Scope::of_types(),
            hashing: RandomState::new(),
            identifiers: HashMap::new(),
            keys: HashSet::new(),
            unwritten: VecDeque::new(),
        }
    }

    /// Notes an event's type. Call this for every event before writing any.
    pub fn announce(&mut self, graph: &Graph<'_>, identifier: &str) {
        let keys = graph.key_types().into_iter().filter(|&id| graph.name(id).is_some());
        self.keys.extend(keys.map(|id| graph.fingerprint(id, &self.hashing)));
        if graph.has_own_type() {
            let fingerprint = graph.fingerprint(0, &self.hashing);
            self.identifiers.entry(fingerprint).or_insert_with(|| identifier.into());
        }
    }

    /// The declaration of an event's type, then those of the types that it is the first to use.
    pub fn declarations(&mut self, graph: &Graph<'_>, identifier: &str) -> String {
        let mut text = match graph.nodes[0] {
            _ if graph.has_own_type() => self.declaration(graph, 0, identifier, ""),
            TypeNode::Scalar(Scalar::Unit) => {
                format!("#[derive(Clone, Debug, PartialEq)]\npub struct {identifier};\n")
            }
            _ => {
                let inner = self.mention(graph, 0, None);
                format!(
                    "#[derive(Clone, Debug, PartialEq)]\npub struct {identifier}(pub {inner});\n"
                )
            }
        };
        while let Some((id, identifier)) = self.unwritten.pop_front() {
            text.push('\n');
            text += &self.declaration(graph, id, &identifier, ", runtime_events::EventPayload");
        }
        text
    }

    fn declaration(
        &mut self,
        graph: &Graph<'_>,
        id: usize,
        identifier: &str,
        derive: &str,
    ) -> String {
        let is_key = self.keys.contains(&graph.fingerprint(id, &self.hashing));
        let derives =
            format!("Clone, Debug, PartialEq{}", if is_key { ", Eq, PartialOrd, Ord" } else { "" });
        let name = graph.name(id).unwrap_or_default();
        let head = format!("#[derive({derives}{derive})]\n{}", rename(name, identifier));
        match &graph.nodes[id] {
            TypeNode::Struct(group) => {
                let fields = self.fields(graph, id, group, "pub ");
                let end = if group.style == Style::Named { "" } else { ";" };
                format!("{head}pub struct {identifier}{fields}{end}\n")
            }
            TypeNode::Enum(_, variants) => {
                let variants = indented(&self.variants(graph, id, variants));
                format!("{head}pub enum {identifier} {{\n{variants}}}\n")
            }
            _ => opaque(name, identifier, &derives),
        }
    }

    fn variants(&mut self, graph: &Graph<'_>, owner: usize, variants: &[Group]) -> String {
        // The derive rejects an empty or repeated name, and variants are matched by name.
        let mut seen = HashSet::from([""]);
        let variants: Vec<_> =
            variants.iter().filter(|variant| seen.insert(&variant.name)).collect();
        let names: Vec<_> = variants.iter().map(|variant| &*variant.name).collect();
        let mut text = String::new();
        for (variant, identifier) in variants.into_iter().zip(identifiers(&names, camel_case)) {
            let fields = self.fields(graph, owner, variant, "");
            text += &format!("{}{identifier}{fields},\n", rename(&variant.name, &identifier));
        }
        text
    }

    fn fields(
        &mut self,
        graph: &Graph<'_>,
        owner: usize,
        group: &Group,
        visibility: &str,
    ) -> String {
        // The derive rejects an empty or repeated name, and only trailing fields can be left out.
        let mut seen = HashSet::from([""]);
        let (names, types): (Vec<&str>, Vec<_>) = (group.fields.iter())
            .take_while(|(name, _)| seen.insert(name))
            .map(|(name, id)| (&**name, self.mention(graph, *id, Some(owner))))
            .unzip();
        match group.style {
            Style::Unit => String::new(),
            Style::Unnamed => {
                let fields: Vec<_> = types.iter().map(|ty| format!("{visibility}{ty}")).collect();
                format!("({})", fields.join(", "))
            }
            Style::Named => {
                let mut text = String::new();
                for ((name, identifier), ty) in
                    names.iter().zip(identifiers(&names, snake_case)).zip(types)
                {
                    let rename = rename(name, &identifier);
                    text += &format!("{rename}{visibility}{}: {ty},\n", raw(&identifier));
                }
                if names.len() < group.fields.len() {
                    text += "// The next field has an empty or repeated name. `Record::value` has the rest.\n";
                }
                format!(" {{\n{}}}", indented(&text))
            }
        }
    }

    /// How to write a type in a field. `holder` is the type that would hold it without a pointer.
    fn mention(&mut self, graph: &Graph<'_>, id: usize, holder: Option<usize>) -> String {
        let mut part = |id: &usize, holder| self.mention(graph, *id, holder);
        if let Some([ok, err]) = graph.as_result(id) {
            return format!("Result<{}, {}>", part(&ok, holder), part(&err, holder));
        }
        match &graph.nodes[id] {
            TypeNode::Scalar(Scalar::Text) => "String".into(),
            TypeNode::Scalar(time @ (Scalar::Duration | Scalar::SystemTime)) => {
                format!("std::time::{}", time.name())
            }
            TypeNode::Scalar(net @ (Scalar::IpAddr | Scalar::SocketAddr)) => {
                format!("std::net::{}", net.name())
            }
            TypeNode::Scalar(scalar) => scalar.name().into(),
            TypeNode::Option(item) => format!("Option<{}>", part(item, holder)),
            TypeNode::Sequence(item) => format!("Vec<{}>", part(item, None)),
            TypeNode::Array(len, item) => format!("[{}; {len}]", part(item, holder)),
            TypeNode::Tuple(items) => {
                let items: Vec<_> = items.iter().map(|item| part(item, holder)).collect();
                format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
            }
            TypeNode::Map(key, value) => {
                format!("std::collections::BTreeMap<{}, {}>", part(key, None), part(value, None))
            }
            TypeNode::Opaque(name) if &**name == reserved::SERDE => "runtime_events::Value".into(),
            _ if graph.is_histogram(id) => "runtime_events::payload::Histogram".into(),
            TypeNode::Struct(_) | TypeNode::Enum(..) | TypeNode::Opaque(_) => {
                let identifier = self.identifier(graph, id);
                let is_recursive = holder.is_some_and(|holder| graph.holds(id, holder));
                if is_recursive { format!("Box<{identifier}>") } else { identifier }
            }
        }
    }

    fn identifier(&mut self, graph: &Graph<'_>, id: usize) -> String {
        let known = self.identifiers.entry(graph.fingerprint(id, &self.hashing));
        let identifier = known.or_insert_with(|| {
            let name = graph.name(id).unwrap_or_default();
            let stem = match graph.nodes[id] {
                TypeNode::Opaque(_) if name.is_empty() => "Bytes".into(),
                _ => camel_case(name.strip_prefix(reserved::PREFIX).unwrap_or(name)),
            };
            let identifier = self.scope.take(stem);
            self.unwritten.push_back((id, identifier.clone()));
            identifier
        });
        identifier.clone()
    }
}

/// The attribute that gives `identifier` its recorded name, if it needs one. Only a type's name can
/// be empty, and types match whatever their names are.
fn rename(name: &str, identifier: &str) -> String {
    if name == identifier || name.is_empty() {
        return String::new();
    }
    format!("#[payload(rename = {name:?})]\n")
}

fn opaque(name: &str, identifier: &str, derives: &str) -> String {
    format!(
        "\
/// Bytes in the producer's own encoding.
#[derive({derives})]
pub struct {identifier}(pub Vec<u8>);

impl runtime_events::EventPayload for {identifier} {{
    type Of<'a> = Self;
    const TYPE: runtime_events::payload::Type = runtime_events::payload::Type::opaque({name:?});

    fn encode(&self, out: &mut runtime_events::payload::Encoder<'_>) {{
        out.opaque(|bytes| bytes.write_all(&self.0));
    }}

    fn decode(
        input: &mut runtime_events::payload::Decoder<'_, '_>,
    ) -> Result<Self, runtime_events::DecodeError> {{
        Ok(Self(input.opaque()?.to_vec()))
    }}
}}
"
    )
}

pub fn indented(text: &str) -> String {
    let indent = |line: &str| if line.is_empty() { "\n".into() } else { format!("    {line}\n") };
    text.lines().map(indent).collect()
}
