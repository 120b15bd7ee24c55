//! Registers events.

use std::ffi::c_char;
use std::ptr;

use once_cell::race::OnceBox;
use runtime_events::payload::{Decoder, Encoder, Type};
use runtime_events::tools::{EventKind, Site, describe, describe_struct};
use runtime_events::{DecodeError, EventPayload};

use crate::arguments::{array, handle, text};
use crate::status::{CResult, guarded, invalid, rtev_status};

/// More than the largest schema that a ring file accepts.
const SCHEMA_BUFFER_BYTES: usize = 1 << 14;

/// A registered event. The library owns it, and it stays valid until the process exits.
pub struct rtev_event {
    pub(crate) site: &'static Site,
    pub(crate) shape: Shape,
    pub(crate) fields: Vec<rtev_type>,
}

/// Decides which function may write an event.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    Unit,
    Int,
    Bytes,
    Fields,
    Span,
}

/// The type of a field: one of the `RTEV_TYPE_` constants.
pub type rtev_type = u32;
/// `int64_t`, in `rtev_value.i64`.
pub const RTEV_TYPE_I64: rtev_type = 1;
/// `uint64_t`, in `rtev_value.u64`.
pub const RTEV_TYPE_U64: rtev_type = 2;
/// `double`, in `rtev_value.f64`.
pub const RTEV_TYPE_F64: rtev_type = 3;
/// Text, in `rtev_value.text`.
pub const RTEV_TYPE_TEXT: rtev_type = 4;

/// A field of a custom event or a span.
#[repr(C)]
pub struct rtev_field {
    /// The field's name.
    pub name: *const c_char,
    /// The field's type.
    pub r#type: rtev_type,
}

/// A payload that only its writer understands.
pub(crate) struct Opaque<'a>(pub(crate) &'a [u8]);

impl EventPayload for Opaque<'_> {
    type Of<'a> = Vec<u8>;
    const TYPE: Type = Type::opaque("bytes");

    fn encode(&self, out: &mut Encoder<'_>) {
        out.opaque(|bytes| bytes.write_all(self.0));
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Vec<u8>, DecodeError> {
        input.opaque().map(<[u8]>::to_vec)
    }
}

/// Registers an event with no payload, for `rtev_write_unit`.
///
/// A name is 1 to 127 bytes of UTF-8. Events can be registered before `rtev_start`, and registering
/// the same event again returns the same pointer. `*event` is null after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_unit(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes a string and a writable pointer.
    guarded(|| unsafe { register(name, Shape::Unit, ptr::null(), 0, event) })
}

/// Registers an event that carries an `int64_t`, for `rtev_write_int`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_int(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes a string and a writable pointer.
    guarded(|| unsafe { register(name, Shape::Int, ptr::null(), 0, event) })
}

/// Registers a custom event in the program's own encoding, for `rtev_write_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_bytes(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes a string and a writable pointer.
    guarded(|| unsafe { register(name, Shape::Bytes, ptr::null(), 0, event) })
}

/// Registers a custom event with `count` fields that any tool can show, for `rtev_write_fields`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_fields(
    name: *const c_char,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes a string, `count` fields and a writable pointer.
    guarded(|| unsafe { register(name, Shape::Fields, fields, count, event) })
}

/// Registers a span with `count` fields, for `rtev_span_begin`. With none, `fields` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_span(
    name: *const c_char,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes a string, `count` fields and a writable pointer.
    guarded(|| unsafe { register(name, Shape::Span, fields, count, event) })
}

/// # Safety
///
/// Each pointer must be null, or valid as `rtev_register_fields` requires.
unsafe fn register(
    name: *const c_char,
    shape: Shape,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> CResult {
    // SAFETY: guaranteed by the caller.
    let (event, fields, name) = unsafe {
        let event = handle(event, "event")?;
        let named = |field: &rtev_field| Ok((text(field.name, "fields[].name")?, field.r#type));
        let fields = array(fields, count, "fields")?.iter().map(named);
        (event, &fields.collect::<CResult<Vec<_>>>()?, text(name, "name")?)
    };
    let mut schema = vec![0; SCHEMA_BUFFER_BYTES];
    let (kind, len) = match shape {
        Shape::Unit => (EventKind::Unit, Some(0)),
        Shape::Int => (EventKind::Int, describe::<i64>(&mut schema)),
        Shape::Bytes => (EventKind::Custom, describe::<Opaque<'_>>(&mut schema)),
        Shape::Fields if fields.is_empty() => {
            return Err(rejection(name, "it has no fields; use `rtev_register_unit`"));
        }
        Shape::Span if fields.is_empty() => (EventKind::Span, Some(0)),
        Shape::Fields | Shape::Span => {
            let kind = if shape == Shape::Span { EventKind::Span } else { EventKind::Custom };
            (kind, describe_struct(&mut schema, "", field_types(name, fields)?))
        }
    };
    let len = len.ok_or_else(|| rejection(name, "its schema is too large; use fewer fields"))?;
    let site = Site::dynamic(name, kind, &schema[..len], "", 0)?;
    let fields = fields.iter().map(|&(_, ty)| ty).collect();
    *event = ptr::from_ref(intern(rtev_event { site, shape, fields })).cast_mut();
    Ok(())
}

fn field_types<'a>(
    event: &str,
    fields: &[(&'a str, rtev_type)],
) -> CResult<impl ExactSizeIterator<Item = (&'a str, Type)>> {
    let mut typed: Vec<(&str, Type)> = Vec::new();
    for &(name, ty) in fields {
        let reject = |cause| Err(rejection(event, &format!("the field {name:?} {cause}")));
        if !(1..=255).contains(&name.len()) {
            return reject("needs a name of 1 to 255 bytes");
        }
        if typed.iter().any(|&(other, _)| other == name) {
            return reject("appears twice; rename one");
        }
        let ty = match ty {
            RTEV_TYPE_I64 => i64::TYPE,
            RTEV_TYPE_U64 => u64::TYPE,
            RTEV_TYPE_F64 => f64::TYPE,
            RTEV_TYPE_TEXT => String::TYPE,
            _ => return reject("has an unknown type; use one of the RTEV_TYPE_ constants"),
        };
        typed.push((name, ty));
    }
    Ok(typed.into_iter())
}

fn rejection(event: &str, cause: &str) -> rtev_status {
    invalid(format_args!("cannot register event {event:?}: {cause}"))
}

/// Returns the one handle of the event's site, so that registering in a loop does not leak. Uses
/// append-only lists and no lock, since a forked child could inherit a lock that is never released.
fn intern(event: rtev_event) -> &'static rtev_event {
    type Link = OnceBox<Node>;
    struct Node(rtev_event, Link);
    // A prime, so that aligned addresses spread evenly.
    static LISTS: [Link; 251] = [const { Link::new() }; 251];
    let mut link = &LISTS[ptr::from_ref(event.site).addr() % LISTS.len()];
    loop {
        let new =
            || Box::new(Node(rtev_event { fields: event.fields.clone(), ..event }, Link::new()));
        let Node(found, next) = link.get_or_init(new);
        if ptr::eq(found.site, event.site) {
            return found;
        }
        link = next;
    }
}
