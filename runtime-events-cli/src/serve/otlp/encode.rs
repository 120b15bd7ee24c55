//! Converts spans and processes to OTLP messages.

use std::borrow::Cow;
use std::hash::{BuildHasher, RandomState};
use std::time::UNIX_EPOCH;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as trace, Status};
use runtime_events::Value;
use runtime_events::tools::{Event, Json, Numbers, ProcessInfo, Runtime, distinct_keys};
use runtime_events_analysis::spans::{Outcome, SpanId, named_fields};

use super::trees::EndedSpan;
use crate::serve::program_name;

/// The W3C Trace Context flag for a sampled trace.
const SAMPLED: u32 = 1;

/// Generates one process's trace and span ids. Backends shard by id, so the ids look random.
#[derive(Default)]
pub struct IdGenerator(RandomState);

impl IdGenerator {
    /// Never zero, which OTLP treats as an invalid id.
    fn hash(&self, id: SpanId, part: u8) -> [u8; 8] {
        self.0.hash_one((id, part)).max(1).to_be_bytes()
    }

    fn span(&self, id: SpanId) -> Vec<u8> {
        self.hash(id, 0).into()
    }

    fn trace(&self, root: SpanId) -> Vec<u8> {
        [self.hash(root, 1), self.hash(root, 2)].concat()
    }
}

/// Describes a process. The attributes that the user has `configured` override the defaults.
pub fn resource(info: &ProcessInfo, configured: &[(String, String)]) -> Resource {
    let mut attributes = Attributes::default();
    attributes.text("service.name", program_name(info));
    attributes.text("process.executable.name", program_name(info));
    attributes.number("process.pid", info.pid.into());
    let runtime = if info.runtime == Runtime::Ocaml { "ocaml" } else { "rust" };
    attributes.text("process.runtime.name", runtime);
    if !info.host.is_empty() {
        attributes.text("host.name", &info.host);
    }
    for (key, value) in configured {
        attributes.0.retain(|(earlier, _)| earlier != key);
        attributes.text(key, value);
    }
    Resource { attributes: attributes.finish(), ..Resource::default() }
}

pub fn span(ended: &EndedSpan, root: SpanId, ids: &IdGenerator) -> trace::Span {
    let EndedSpan { span, thread, is_kept } = ended;
    let mut attributes = Attributes::default();
    named_fields(span.fields()).for_each(|(name, value)| attributes.field(name.into(), value));
    attributes.number("thread.id", thread.tid.into());
    attributes.text("thread.name", &thread.name);
    if span.outcome != Outcome::Done {
        attributes.text("rte.outcome", span.outcome.name());
    }
    for (key, is_set) in
        [("rte.partial", span.partial), ("rte.outlived", span.is_outlived), ("rte.kept", *is_kept)]
    {
        if is_set {
            attributes.add(key, Any::BoolValue(true));
        }
    }
    for (key, value) in [
        ("rte.busy_ns", span.busy_ns()),
        ("rte.polls", span.polls()),
        ("rte.scheduled_ns", span.async_info.and_then(|task| task.scheduled_ns)),
        ("rte.allocated_bytes", span.allocated_bytes),
    ] {
        value.into_iter().for_each(|value| attributes.number(key, value));
    }
    let otel_name = named_fields(span.fields()).find(|(name, _)| *name == Event::OTEL_NAME);
    let is_error = matches!(span.outcome, Outcome::Failed | Outcome::Panicked);
    let start_ns = thread.info.utc_ns(span.begin_ns).unwrap_or(0);
    let parent = span.parent.filter(|_| span.id != root);
    trace::Span {
        trace_id: ids.trace(root),
        span_id: ids.span(span.id),
        parent_span_id: parent.map(|parent| ids.span(parent)).unwrap_or_default(),
        flags: SAMPLED,
        name: otel_name.and_then(|(_, value)| value.as_str()).unwrap_or(span.name()).into(),
        kind: SpanKind::Internal.into(),
        start_time_unix_nano: start_ns,
        end_time_unix_nano: start_ns.saturating_add(span.duration_ns()),
        attributes: attributes.finish(),
        status: is_error.then(|| Status {
            code: StatusCode::Error.into(),
            message: span.outcome.name().into(),
        }),
        ..trace::Span::default()
    }
}

#[derive(Default)]
struct Attributes<'a>(Vec<(Cow<'a, str>, Any)>);

impl<'a> Attributes<'a> {
    /// OTLP requires distinct keys, so a key that repeats an earlier one gets a suffix.
    fn finish(self) -> Vec<KeyValue> {
        let pair = |(key, value): (Cow<'_, str>, _)| KeyValue {
            key: key.into(),
            value: Some(AnyValue { value: Some(value) }),
            ..KeyValue::default()
        };
        distinct_keys(self.0).into_iter().map(pair).collect()
    }

    fn add(&mut self, key: impl Into<Cow<'a, str>>, value: Any) {
        self.0.push((key.into(), value));
    }

    fn text(&mut self, key: &'a str, text: &str) {
        self.add(key, Any::StringValue(text.into()));
    }

    fn number(&mut self, key: &'a str, number: u64) {
        self.field(key.into(), &Value::Unsigned(number.into()));
    }

    /// Nested structs become dotted keys, which every backend can search.
    fn field(&mut self, key: Cow<'a, str>, value: &Value) {
        match value {
            Value::None => {}
            Value::Struct(fields) => {
                fields
                    .iter()
                    .for_each(|(name, value)| self.field(format!("{key}.{name}").into(), value));
            }
            _ => {
                let json = || Any::StringValue(Json(value, Numbers::Any).to_string());
                self.add(key, scalar(value).or_else(|| array(value)).unwrap_or_else(json));
            }
        }
    }
}

fn scalar(value: &Value) -> Option<Any> {
    let nanos = |nanos: u128| nanos.try_into().ok().map(Any::IntValue);
    Some(match value {
        &Value::Bool(flag) => Any::BoolValue(flag),
        &Value::Unsigned(number) => Any::IntValue(number.try_into().ok()?),
        &Value::Signed(number) => Any::IntValue(number.try_into().ok()?),
        &Value::F32(number) => Any::DoubleValue(number.into()),
        &Value::F64(number) => Any::DoubleValue(number),
        Value::Char(character) => Any::StringValue(character.to_string()),
        Value::Text(text) => Any::StringValue(text.clone()),
        Value::Bytes(bytes) => Any::BytesValue(bytes.clone()),
        Value::Duration(duration) => nanos(duration.as_nanos())?,
        Value::SystemTime(time) => nanos(time.duration_since(UNIX_EPOCH).ok()?.as_nanos())?,
        Value::Variant(name, None) => Any::StringValue(name.to_string()),
        _ => return None,
    })
}

fn array(value: &Value) -> Option<Any> {
    let Value::Sequence(items) = value else { return None };
    let values = items.iter().map(|item| Some(AnyValue { value: Some(scalar(item)?) }));
    Some(Any::ArrayValue(ArrayValue { values: values.collect::<Option<_>>()? }))
}
