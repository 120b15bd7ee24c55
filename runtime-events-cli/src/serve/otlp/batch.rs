//! The next request. Spans are encoded as they come, so that its size is known and small.

use std::rc::Rc;

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::encoding::{bytes, message};

const MAX_SPANS: u64 = 2048;
const MAX_BYTES: usize = 1 << 20;

/// The numbers of fields: in `ExportTraceServiceRequest`, `ResourceSpans` and `ScopeSpans`.
const RESOURCE_SPANS: u32 = 1;
const RESOURCE: u32 = 1;
const SCOPE_SPANS: u32 = 2;
const SCOPE: u32 = 1;
const SPANS: u32 = 2;

#[derive(Default)]
pub struct Batch {
    /// Each process with its `ScopeSpans`.
    groups: Vec<(Rc<Resource>, Vec<u8>)>,
    bytes: usize,
    pub spans: u64,
}

impl Batch {
    pub fn add(&mut self, resource: &Rc<Resource>, span: &Span) {
        let known = self.groups.iter().rposition(|(known, _)| Rc::ptr_eq(known, resource));
        let index = known.unwrap_or_else(|| {
            let (name, version) = ("runtime-events".into(), env!("CARGO_PKG_VERSION").into());
            let (scope, mut group) =
                (InstrumentationScope { name, version, ..Default::default() }, Vec::new());
            message::encode(SCOPE, &scope, &mut group);
            self.groups.push((Rc::clone(resource), group));
            self.groups.len() - 1
        });
        let group = &mut self.groups[index].1;
        let before = group.len();
        message::encode(SPANS, span, group);
        self.bytes += group.len() - before;
        self.spans += 1;
    }

    pub fn is_full(&self) -> bool {
        self.spans >= MAX_SPANS || self.bytes >= MAX_BYTES
    }

    pub fn into_request(self) -> Vec<u8> {
        let mut request = Vec::new();
        for (resource, scope_spans) in self.groups {
            let mut resource_spans = Vec::new();
            message::encode(RESOURCE, &*resource, &mut resource_spans);
            bytes::encode(SCOPE_SPANS, &scope_spans, &mut resource_spans);
            bytes::encode(RESOURCE_SPANS, &resource_spans, &mut request);
        }
        request
    }
}
