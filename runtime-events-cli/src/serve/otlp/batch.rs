//! Builds the next request. Spans are encoded as they arrive, so the request's size is known.

use std::ops::Range;
use std::rc::Rc;

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::encoding::{WireType, encode_key, encode_varint, encoded_len_varint, message};

const MAX_SPANS: u64 = 2048;
const MAX_BYTES: usize = 1 << 20;

/// Field numbers in `ExportTraceServiceRequest`, `ResourceSpans` and `ScopeSpans`.
const RESOURCE_SPANS: u32 = 1;
const RESOURCE: u32 = 1;
const SCOPE_SPANS: u32 = 2;
const SCOPE: u32 = 1;
const SPANS: u32 = 2;

/// The encoded `resource` field, which starts a process's `ResourceSpans`.
#[derive(Clone)]
pub struct EncodedResource(Rc<[u8]>);

impl EncodedResource {
    pub fn new(resource: &Resource) -> Self {
        let mut field = Vec::new();
        message::encode(RESOURCE, resource, &mut field);
        Self(field.into())
    }
}

/// All processes share one buffer, which is reused for every request. Separate buffers would
/// fragment the heap as processes come and go.
#[derive(Default)]
pub struct Batch {
    encoded: Vec<u8>,
    /// For each process, its resource and its ranges of `encoded`.
    groups: Vec<(EncodedResource, Vec<Range<usize>>)>,
    pub spans: u64,
}

impl Batch {
    pub fn add(&mut self, resource: &EncodedResource, span: &Span) {
        let known = self.groups.iter().rposition(|(known, _)| Rc::ptr_eq(&known.0, &resource.0));
        let index = known.unwrap_or_else(|| {
            self.groups.push((resource.clone(), Vec::new()));
            self.groups.len() - 1
        });
        let (parts, start) = (&mut self.groups[index].1, self.encoded.len());
        message::encode(SPANS, span, &mut self.encoded);
        match parts.last_mut() {
            Some(last) if last.end == start => last.end = self.encoded.len(),
            _ => parts.push(start..self.encoded.len()),
        }
        self.spans += 1;
    }

    pub fn is_full(&self) -> bool {
        self.spans >= MAX_SPANS || self.encoded.len() >= MAX_BYTES
    }

    /// Returns the encoded request, and empties the batch.
    pub fn take_request(&mut self) -> Vec<u8> {
        let (name, version) = ("runtime-events".into(), env!("CARGO_PKG_VERSION").into());
        let scope = InstrumentationScope { name, version, ..Default::default() };
        let lengths = |(resource, parts): &(EncodedResource, Vec<Range<usize>>)| {
            let inner =
                parts.iter().map(Range::len).sum::<usize>() + message::encoded_len(SCOPE, &scope);
            (resource.0.len() + field_bytes(inner), inner)
        };
        let bytes = self.groups.iter().map(|group| field_bytes(lengths(group).0)).sum();
        let mut request = Vec::with_capacity(bytes);
        for group in self.groups.drain(..) {
            let ((outer, inner), (resource, parts)) = (lengths(&group), group);
            open_field(RESOURCE_SPANS, outer, &mut request);
            request.extend_from_slice(&resource.0);
            open_field(SCOPE_SPANS, inner, &mut request);
            message::encode(SCOPE, &scope, &mut request);
            parts.into_iter().for_each(|part| request.extend_from_slice(&self.encoded[part]));
        }
        self.encoded.clear();
        self.spans = 0;
        request
    }
}

fn open_field(number: u32, length: usize, out: &mut Vec<u8>) {
    encode_key(number, WireType::LengthDelimited, out);
    encode_varint(length as u64, out);
}

/// The encoded size of a field with `length` bytes of content. A field under 16 has a 1-byte key.
fn field_bytes(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

#[cfg(test)]
mod tests {
    use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
    use prost::Message;

    use super::*;

    #[test]
    fn a_request_groups_spans_by_process_and_takes_no_more_memory_than_it_fills() {
        let resources = [1, 2].map(|mark| {
            EncodedResource::new(&Resource {
                dropped_attributes_count: mark,
                ..Resource::default()
            })
        });
        let mut batch = Batch::default();
        for _ in 0..2 {
            for (process, name) in [(0, "a"), (1, "b"), (1, "c"), (0, "d")] {
                batch.add(&resources[process], &Span { name: name.repeat(100), ..Span::default() });
            }
            let request = batch.take_request();
            assert_eq!((request.capacity(), batch.spans), (request.len(), 0));
            let groups = ExportTraceServiceRequest::decode(&request[..]).unwrap().resource_spans;
            let groups = groups.iter().map(|group| {
                let names = group.scope_spans[0].spans.iter().map(|span| &span.name[..1]);
                (group.resource.as_ref().unwrap().dropped_attributes_count, names.collect())
            });
            assert_eq!(Vec::from_iter(groups), [(1, "ad".to_owned()), (2, "bc".to_owned())]);
        }
    }
}
