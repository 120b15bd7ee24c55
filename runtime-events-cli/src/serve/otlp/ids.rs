//! Trace and span ids: generated, or recorded by the tower layers.

use std::hash::{BuildHasher, RandomState};

use runtime_events::Value;
use runtime_events_analysis::spans::{SpanId, named_fields};

/// Identifies a span to a backend.
#[derive(Clone, Copy)]
pub struct Ids {
    pub trace: u128,
    pub span: u64,
}

/// Generates one process's trace and span ids. Backends shard by id, so the ids look random.
#[derive(Default)]
pub struct IdGenerator(RandomState);

impl IdGenerator {
    /// Never zero, which OTLP treats as an invalid id.
    fn hash(&self, id: SpanId, part: u8) -> u64 {
        self.0.hash_one((id, part)).max(1)
    }

    pub fn span(&self, id: SpanId) -> u64 {
        self.hash(id, 0)
    }

    /// The ids of a span in the tree of `root`.
    pub fn in_tree(&self, root: SpanId, id: SpanId) -> Ids {
        let trace = u128::from(self.hash(root, 1)) << 64 | u128::from(self.hash(root, 2));
        Ids { trace, span: self.span(id) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Server,
    Client,
}

/// What a span of the tower layers has recorded about its trace.
#[derive(Clone, Copy)]
pub struct Recorded {
    pub side: Side,
    pub ids: Ids,
    /// A server's caller.
    pub parent: Option<u64>,
}

impl Recorded {
    /// The fields that hold the ids.
    pub const FIELDS: [&str; 3] = ["trace_id", "span_id", "parent_id"];

    /// `None` for any other span, even if the program has given it one of these names.
    pub fn of(name: &str, fields: &[Value]) -> Option<Self> {
        let side = match name {
            "http.request" => Side::Server,
            "http.client" => Side::Client,
            _ => return None,
        };
        // Only the begin counts, since a handler's `record!` may use the same names.
        let begin = fields.get(..1)?;
        let id = |name: &str, digits: usize| {
            let text = named_fields(begin).find(|field| field.0 == name)?.1.as_str()?;
            u128::from_str_radix(text, 16).ok().filter(|&id| id != 0 && text.len() == digits)
        };
        let [trace, span, parent] = Self::FIELDS;
        let ids = Ids { trace: id(trace, 32)?, span: id(span, 16)? as u64 };
        Some(Self { side, ids, parent: id(parent, 16).map(|id| id as u64) })
    }
}
