//! Converts spans and processes to OTLP messages.

use std::borrow::Cow;
use std::time::UNIX_EPOCH;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue};
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::{Link, SpanKind};
use opentelemetry_proto::tonic::trace::v1::status::StatusCode;
use opentelemetry_proto::tonic::trace::v1::{self as trace, SpanFlags, Status};
use runtime_events::Value;
use runtime_events::tools::{Event, Json, Numbers, ProcessInfo, Runtime, distinct_keys};
use runtime_events_analysis::spans::{Outcome, named_fields};

use super::conventions;
use super::ids::{IdGenerator, Ids, Side};
use super::trees::EndedSpan;
use crate::serve::program_name;

/// The W3C Trace Context flag for a sampled trace.
const SAMPLED: u32 = 1;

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

pub fn span(ended: &EndedSpan, root: &EndedSpan, generator: &IdGenerator) -> trace::Span {
    let EndedSpan { span, thread, is_kept, place, links } = ended;
    let side = place.and_then(|place| place.side);
    let (name, conventional) = side.map(|_| conventions::describe(span)).unzip();
    let mut attributes = Attributes::default();
    let fields = named_fields(span.fields());
    let fields = fields.filter(|(name, _)| side.is_none() || !conventions::replaces(name));
    fields.for_each(|(name, value)| attributes.field(name.into(), value));
    for (key, value) in conventional.into_iter().flatten() {
        attributes.field(key.into(), &value);
    }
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
    let (ids, parent) = ids_and_parent(ended, root, generator);
    let has_remote_parent = side == Some(Side::Server) && parent.is_some();
    let remote = SpanFlags::ContextHasIsRemoteMask as u32 | SpanFlags::ContextIsRemoteMask as u32;
    let link = |ids: &Ids| Link {
        trace_id: ids.trace.to_be_bytes().into(),
        span_id: ids.span.to_be_bytes().into(),
        flags: SAMPLED,
        ..Link::default()
    };
    let name = name.as_deref().unwrap_or(span.name());
    let kind = match side {
        Some(Side::Server) => SpanKind::Server,
        Some(Side::Client) => SpanKind::Client,
        None => SpanKind::Internal,
    };
    trace::Span {
        trace_id: ids.trace.to_be_bytes().into(),
        span_id: ids.span.to_be_bytes().into(),
        parent_span_id: parent.map(|parent| parent.to_be_bytes().into()).unwrap_or_default(),
        flags: if has_remote_parent { SAMPLED | remote } else { SAMPLED },
        name: otel_name.and_then(|(_, value)| value.as_str()).unwrap_or(name).into(),
        kind: kind.into(),
        start_time_unix_nano: start_ns,
        end_time_unix_nano: start_ns.saturating_add(span.duration_ns()),
        attributes: attributes.finish(),
        links: links.iter().map(link).collect(),
        status: is_error.then(|| Status {
            code: StatusCode::Error.into(),
            message: span.outcome.name().into(),
        }),
        ..trace::Span::default()
    }
}

fn ids_and_parent(
    ended: &EndedSpan,
    root: &EndedSpan,
    generator: &IdGenerator,
) -> (Ids, Option<u64>) {
    if let Some(place) = ended.place {
        return (place.ids, place.parent);
    }
    let (ids, parent) = (generator.in_tree(root.span.id, ended.span.id), ended.span.parent);
    let parent = parent.filter(|_| ended.span.id != root.span.id);
    let Some(Ids { trace, span: root_id }) = root.place.map(|place| place.ids) else {
        return (ids, parent.map(|parent| generator.span(parent)));
    };
    // The root's ids came from the history, after this span had ended.
    let id_of = |parent| if parent == root.span.id { root_id } else { generator.span(parent) };
    (Ids { trace, ..ids }, parent.map(id_of))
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
