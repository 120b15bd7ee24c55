//! Declares events.

use std::ffi::c_char;
use std::ptr;

use once_cell::race::OnceBox;
use runtime_events::payload::{Decoder, Encoder, Type};
use runtime_events::tools::{EventKind, Site, describe, describe_struct};
use runtime_events::{DecodeError, EventPayload};

use crate::arguments::{array, handle, text};
use crate::status::{Outcome, guarded, invalid, rtev_status};

/// More than a ring file takes for one schema.
const SCHEMA_ROOM: usize = 1 << 14;

/// A registered event. The library owns it, and it lasts as long as the process.
pub struct rtev_event {
    pub(crate) site: &'static Site,
    pub(crate) shape: Shape,
    pub(crate) fields: Vec<rtev_type>,
}

/// Which function writes an event.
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
    /// Its name.
    pub name: *const c_char,
    /// Its type.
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
/// A name is 1 to 127 bytes of UTF-8. Registering works before `rtev_start`, and registering the
/// same event again gives the same pointer. `*event` is null after a failure.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_unit(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes text and a place for a pointer.
    guarded(|| unsafe { register(name, Shape::Unit, &[], event) })
}

/// Registers an event that carries an `int64_t`, for `rtev_write_int`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_int(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes text and a place for a pointer.
    guarded(|| unsafe { register(name, Shape::Int, &[], event) })
}

/// Registers a custom event whose bytes are the program's own affair, for `rtev_write_bytes`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_bytes(
    name: *const c_char,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes text and a place for a pointer.
    guarded(|| unsafe { register(name, Shape::Bytes, &[], event) })
}

/// Registers a custom event with `count` fields, which every tool can show, for `rtev_write_fields`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_fields(
    name: *const c_char,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes text, `count` fields and a place for a pointer.
    guarded(|| unsafe { register_with_fields(name, Shape::Fields, fields, count, event) })
}

/// Registers a span with `count` fields, for `rtev_span_begin`. If there are none, `fields` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_register_span(
    name: *const c_char,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> rtev_status {
    // SAFETY: C passes text, `count` fields and a place for a pointer.
    guarded(|| unsafe { register_with_fields(name, Shape::Span, fields, count, event) })
}

/// # Safety
///
/// Each pointer is null or what `rtev_register_fields` asks for.
unsafe fn register_with_fields(
    name: *const c_char,
    shape: Shape,
    fields: *const rtev_field,
    count: usize,
    event: *mut *mut rtev_event,
) -> Outcome {
    // SAFETY: as the caller promises.
    unsafe {
        handle(event, "event")?;
        let named = |field: &rtev_field| Ok((text(field.name, "fields[].name")?, field.r#type));
        let fields = array(fields, count, "fields")?.iter().map(named);
        register(name, shape, &fields.collect::<Outcome<Vec<_>>>()?, event)
    }
}

/// # Safety
///
/// `name` is null or text, and `event` is null or may be written.
unsafe fn register(
    name: *const c_char,
    shape: Shape,
    fields: &[(&str, rtev_type)],
    event: *mut *mut rtev_event,
) -> Outcome {
    // SAFETY: as the caller promises.
    let (event, name) = unsafe { (handle(event, "event")?, text(name, "name")?) };
    let mut schema = vec![0; SCHEMA_ROOM];
    let (kind, length) = match shape {
        Shape::Unit => (EventKind::Unit, Some(0)),
        Shape::Int => (EventKind::Int, describe::<i64>(&mut schema)),
        Shape::Bytes => (EventKind::Custom, describe::<Opaque<'_>>(&mut schema)),
        Shape::Fields if fields.is_empty() => {
            return Err(refuse(name, "it has no fields; use `rtev_register_unit`"));
        }
        Shape::Span if fields.is_empty() => (EventKind::Span, Some(0)),
        Shape::Fields => {
            (EventKind::Custom, describe_struct(&mut schema, "", typed(name, fields)?))
        }
        Shape::Span => (EventKind::Span, describe_struct(&mut schema, "", typed(name, fields)?)),
    };
    let length = length.ok_or_else(|| refuse(name, "its schema is too large; use fewer fields"))?;
    let site = Site::dynamic(name, kind, &schema[..length], "", 0)?;
    let fields = fields.iter().map(|&(_, ty)| ty).collect();
    *event = ptr::from_ref(intern(rtev_event { site, shape, fields })).cast_mut();
    Ok(())
}

fn typed<'a>(
    event: &str,
    fields: &[(&'a str, rtev_type)],
) -> Outcome<impl ExactSizeIterator<Item = (&'a str, Type)>> {
    let mut typed: Vec<(&str, Type)> = Vec::new();
    for &(name, ty) in fields {
        let refuse = |cause| Err(refuse(event, &format!("the field {name:?} {cause}")));
        let ty = match ty {
            _ if !(1..=255).contains(&name.len()) => {
                return refuse("needs a name of 1 to 255 bytes");
            }
            _ if typed.iter().any(|&(other, _)| other == name) => {
                return refuse("comes twice; rename one");
            }
            RTEV_TYPE_I64 => i64::TYPE,
            RTEV_TYPE_U64 => u64::TYPE,
            RTEV_TYPE_F64 => f64::TYPE,
            RTEV_TYPE_TEXT => String::TYPE,
            _ => return refuse("has no known type; use one of the RTEV_TYPE_ constants"),
        };
        typed.push((name, ty));
    }
    Ok(typed.into_iter())
}

fn refuse(event: &str, cause: &str) -> rtev_status {
    invalid(format_args!("cannot register event {event:?}: {cause}"))
}

/// One handle for each site, so that a program which registers in a loop does not grow. They are in
/// lists that only grow, since a forked child could find a lock taken for ever.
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
