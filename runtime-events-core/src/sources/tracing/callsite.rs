//! Finds the event for a callsite and the types of its values.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;

use tracing_core::{Field, Metadata};

use super::LATE_FIELDS;
use super::fields::{MESSAGE, Values};
use crate::format::catalog::{Entry, EventKind};
use crate::payload::{Encoded, Encoder, FLAT_LEVELS, with_encoded_formatted};
use crate::sources::shape::{HASH_MULTIPLIER, List, Shape, ShapeTable, Signature};

const LIST_BITS: u32 = 10;
static CALLSITES: [List<Callsite>; 1 << LIST_BITS] = [const { List::new() }; 1 << LIST_BITS];
/// The shapes of the events that `tracing-log` makes of `log` messages, one for each target.
static BRIDGED: ShapeTable = ShapeTable::new();

pub(super) struct Callsite {
    metadata: &'static Metadata<'static>,
    shapes: List<Shape>,
    /// The shapes of the fields that are added to a span after its creation.
    late_shapes: List<Shape>,
    /// How many fields are named `message`.
    messages: usize,
    /// The field in which `tracing-log` passes a message's target, if this is its callsite.
    log_target: Option<Field>,
    /// OpenTelemetry's field for the outcome of a span.
    pub(super) status_code: Option<Field>,
    /// Whether the only field is `error`, as in the event of `#[instrument(err)]`.
    pub(super) has_only_error: bool,
    /// Whether the span from this callsite that closed last had been entered.
    pub(super) gets_entered: AtomicBool,
    /// Whether a guard of a span from this callsite has been held across an await.
    pub(super) gets_held: AtomicBool,
}

impl Callsite {
    #[inline]
    pub(super) fn of(metadata: &'static Metadata<'static>) -> &'static Self {
        let hash = (ptr::from_ref(metadata).addr() as u64).wrapping_mul(HASH_MULTIPLIER);
        CALLSITES[(hash >> (u64::BITS - LIST_BITS)) as usize]
            .find_or_add(|callsite| ptr::eq(callsite.metadata, metadata), || Self::new(metadata))
    }

    #[cold]
    fn new(metadata: &'static Metadata<'static>) -> Self {
        let fields = metadata.fields();
        Self {
            metadata,
            shapes: List::new(),
            late_shapes: List::new(),
            messages: fields.iter().filter(|field| field.name() == MESSAGE).count(),
            log_target: fields.field("log.target").filter(|_| metadata.name() == "log event"),
            status_code: fields.field("otel.status_code"),
            has_only_error: fields.len() == 1 && fields.field("error").is_some(),
            gets_entered: AtomicBool::new(false),
            gets_held: AtomicBool::new(false),
        }
    }

    /// Whether both callsites come from the same line, and so from one macro call or attribute.
    pub(super) fn is_on_line_of(&self, other: &Self) -> bool {
        let place = |callsite: &Self| callsite.metadata.line().zip(callsite.metadata.file());
        place(self).is_some() && place(self) == place(other)
    }

    /// The shape that `values` most likely have, if they are to be recorded. Its switch is that of
    /// every other shape of theirs, since a switch belongs to a name. If it has no payload, it is
    /// their true shape.
    #[inline(always)]
    pub(super) fn enabled_shape(&'static self, values: Values<'_>) -> Option<&'static Shape> {
        let is_likely = |first: &&Shape| match values {
            Values::Span(span) if span.fields().is_empty() => true,
            _ => first.has_payload && self.log_target.is_none(),
        };
        let first = self.shapes_of(values).first().filter(is_likely);
        Some(first.unwrap_or_else(|| self.shape(values))).filter(|shape| shape.site.enabled())
    }

    /// Passes `then` the true shape of `values`, and their payload. `likely` is their
    /// [`enabled_shape`](Self::enabled_shape). Only visiting the values shows whether that was right.
    #[inline(always)]
    pub(super) fn encode(
        &'static self,
        (values, likely): (Values<'_>, &'static Shape),
        then: impl FnOnce(&'static Shape, Encoded<'_>),
    ) {
        if !likely.has_payload {
            return then(likely, Encoded::OMITTED);
        }
        let signature = Cell::new(likely.signature);
        let encode = |out: &mut Encoder<'_>| signature.set(values.encode(out, self.messages));
        with_encoded_formatted(FLAT_LEVELS, encode, |payload| {
            let is_right = signature.get() == likely.signature || self.log_target.is_some();
            let shape = if is_right { likely } else { self.shape(values) };
            if is_right || shape.site.enabled() {
                then(shape, if shape.has_payload { payload } else { Encoded::OMITTED });
            }
        });
    }

    #[inline(always)]
    fn shapes_of(&self, values: Values<'_>) -> &List<Shape> {
        if matches!(values, Values::Late(_)) { &self.late_shapes } else { &self.shapes }
    }

    #[inline(never)]
    fn shape(&self, values: Values<'_>) -> &Shape {
        let signature = values.signature();
        if let Some(shape) = self.bridged_shape(signature, values) {
            return shape;
        }
        let make = || {
            let name = match values {
                Values::Span(_) => self.metadata.name(),
                Values::Late(_) => LATE_FIELDS,
                Values::Event(_) => self.event_name(),
            };
            self.declare(signature, name, values)
        };
        self.shapes_of(values).find_or_add(|shape| shape.signature == signature, make)
    }

    /// All bridged messages of one level share a callsite, so their targets must name the events.
    #[inline]
    fn bridged_shape(&self, mut signature: Signature, values: Values<'_>) -> Option<&Shape> {
        let mut shape = None;
        values.with_text_of(self.log_target.as_ref()?, |target| {
            signature.add_text(target);
            shape = BRIDGED.get(signature, || self.declare(signature, target, values));
        });
        shape
    }

    /// Uses the target for an unnamed event: the default, "event FILE:LINE", is long and unstable.
    fn event_name(&self) -> &'static str {
        let name = self.metadata.name();
        let place = name.strip_prefix("event ").zip(self.metadata.file());
        if place.is_some_and(|(place, file)| place.starts_with(file)) {
            self.metadata.target()
        } else {
            name
        }
    }

    fn declare(&self, signature: Signature, name: &str, values: Values<'_>) -> Shape {
        let metadata = self.metadata;
        let (kind, module) = match values {
            Values::Span(_) => {
                let paths = [metadata.module_path().unwrap_or_default(), metadata.target()];
                (EventKind::Span, paths.into_iter().find(|path| !path.is_empty()).unwrap_or("?"))
            }
            Values::Late(_) | Values::Event(_) => (EventKind::Custom, ""),
        };
        let file = metadata.file().unwrap_or_default();
        let (line, schema) = (metadata.line().unwrap_or_default(), &values.schema());
        let notes = Default::default();
        Shape::declare(
            signature,
            Entry { kind, switch: 0, name, file, line, schema, module, notes },
        )
    }
}
