//! Writes records. Nothing here allocates, locks or waits.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::{self, Write};
use std::{mem, ptr};

use runtime_events::payload::{Displayed, Encoder};
use runtime_events::tools::{begin_with, custom, emit, enter, with_encoded_by};
use runtime_events::{EventPayload, SpanGuard};

use crate::arguments::{array, null, output};
use crate::register::{
    Opaque, RTEV_TYPE_F64, RTEV_TYPE_I64, RTEV_TYPE_TEXT, Shape, rtev_event, rtev_type,
};
use crate::status::{Outcome, guarded, invalid, rtev_status, without_status};

/// A field's value, in the member that the field's type names.
#[repr(C)]
#[derive(Clone, Copy)]
pub union rtev_value {
    /// For `RTEV_TYPE_I64`.
    pub i64: i64,
    /// For `RTEV_TYPE_U64`.
    pub u64: u64,
    /// For `RTEV_TYPE_F64`.
    pub f64: f64,
    /// For `RTEV_TYPE_TEXT`. What is not UTF-8 in it is recorded as U+FFFD.
    pub text: *const c_char,
}

/// An open span. The caller owns it, usually on the stack; only the library reads what is in it.
#[repr(C)]
pub struct rtev_span {
    opaque: [u64; 4],
}

/// What an `rtev_span` holds. All zeros is a span that is not open.
#[repr(C)]
struct OpenSpan {
    thread: usize,
    guard: mem::MaybeUninit<SpanGuard>,
}

const _: () = assert!(
    size_of::<OpenSpan>() <= size_of::<rtev_span>()
        && align_of::<OpenSpan>() <= align_of::<rtev_span>()
);

/// Whether a write of this event would be recorded now. Ask before building a costly payload.
/// False if `event` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_enabled(event: *const rtev_event) -> bool {
    // SAFETY: C passes a registered event, which is never freed.
    let event = unsafe { event.as_ref() };
    without_status(|| event.is_some_and(|event| event.site.enabled())).unwrap_or(false)
}

/// Records an event from `rtev_register_unit`.
///
/// No write blocks or allocates. A write succeeds, and does nothing, while the event is switched
/// off or recording has not started. It fails only for a bad argument.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_write_unit(event: *const rtev_event) -> rtev_status {
    // SAFETY: C passes a registered event.
    guarded(|| unsafe { registered(event, Shape::Unit) }.map(|event| emit(event.site, &())))
}

/// Records an event from `rtev_register_int`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_write_int(event: *const rtev_event, value: i64) -> rtev_status {
    // SAFETY: C passes a registered event.
    guarded(|| unsafe { registered(event, Shape::Int) }.map(|event| emit(event.site, &value)))
}

/// Records an event from `rtev_register_bytes`. Over 3,968 bytes are left out, and the record is
/// flagged `RTEV_FLAG_TRUNCATED`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_write_bytes(
    event: *const rtev_event,
    bytes: *const c_void,
    length: usize,
) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a registered event and `length` bytes.
        let (event, bytes) =
            unsafe { (registered(event, Shape::Bytes)?, array(bytes.cast(), length, "bytes")?) };
        emit(event.site, &Opaque(bytes));
        Ok(())
    })
}

/// Records an event from `rtev_register_fields`, with one value for each of its fields. Text is
/// shortened if the payload would pass 3,968 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_write_fields(
    event: *const rtev_event,
    values: *const rtev_value,
    count: usize,
) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a registered event and `count` values of its fields' types.
        let (site, values) = unsafe {
            let event = registered(event, Shape::Fields)?;
            (event.site, Values::new(event, values, count)?)
        };
        if site.enabled() {
            with_encoded_by(|out| values.encode(out), |payload| custom(site.event(), payload));
        }
        Ok(())
    })
}

/// Begins a span from `rtev_register_span`, with one value for each of its fields. Pass `span` to
/// `rtev_span_end` later, which is harmless if this call failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_span_begin(
    event: *const rtev_event,
    values: *const rtev_value,
    count: usize,
    span: *mut rtev_span,
) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a place for a span.
        let span = unsafe { output(span, "span") }?.write(rtev_span { opaque: [0; 4] });
        // SAFETY: C passes a registered event and `count` values of its fields' types.
        let (site, values) = unsafe {
            let event = registered(event, Shape::Span)?;
            (event.site, Values::new(event, values, count)?)
        };
        if site.enabled() {
            let guard = match count {
                0 => enter(site, &()),
                _ => with_encoded_by(|out| values.encode(out), |it| begin_with(site.event(), it)),
            };
            *span.state() = OpenSpan { thread: this_thread(), guard: mem::MaybeUninit::new(guard) };
        }
        Ok(())
    })
}

/// Ends a span, on the thread that began it. `failed` makes it count as an error in `rte stats`.
/// Ending it again, or ending one that is all zeros, does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_span_end(span: *mut rtev_span, failed: bool) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a span that `rtev_span_begin` filled in, or zeros.
        let span = unsafe { span.as_mut() }.ok_or_else(|| null("span"))?.state();
        if span.thread == 0 {
            return Ok(());
        }
        if span.thread != this_thread() {
            return Err(invalid("cannot end the span here; end it on the thread that began it"));
        }
        span.thread = 0;
        // SAFETY: `thread` was set, and so was the guard. It is now cleared, so this is its last use.
        let mut guard = unsafe { span.guard.assume_init_read() };
        if failed {
            guard.fail();
        }
        Ok(())
    })
}

impl rtev_span {
    fn state(&mut self) -> &mut OpenSpan {
        // SAFETY: size and alignment are asserted above, and any bits are an `OpenSpan`.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }
}

/// Differs between the threads that are alive, and is never 0.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// # Safety
///
/// `event` is null, or came from one of the functions that register.
#[inline]
unsafe fn registered(event: *const rtev_event, shape: Shape) -> Outcome<&'static rtev_event> {
    // SAFETY: as the caller promises; events are never freed.
    let event = unsafe { event.as_ref() }.ok_or_else(|| null("event"))?;
    if event.shape == shape {
        return Ok(event);
    }
    let function = match event.shape {
        Shape::Unit => "rtev_write_unit",
        Shape::Int => "rtev_write_int",
        Shape::Bytes => "rtev_write_bytes",
        Shape::Fields => "rtev_write_fields",
        Shape::Span => "rtev_span_begin",
    };
    Err(invalid(format_args!("the event was registered as another kind; use `{function}`")))
}

/// One value for each of an event's fields, with no null text among them.
struct Values<'a> {
    types: &'a [rtev_type],
    values: &'a [rtev_value],
}

impl<'a> Values<'a> {
    /// # Safety
    ///
    /// `values` is null or leads to `count` values, each set as its field's type says, which last
    /// for `'a` with their text.
    unsafe fn new(event: &'a rtev_event, values: *const rtev_value, count: usize) -> Outcome<Self> {
        let types = &event.fields[..];
        if count != types.len() {
            let fields = types.len();
            return Err(invalid(format_args!(
                "`count` is {count}; pass one value a field: {fields}"
            )));
        }
        // SAFETY: as the caller promises.
        let values = unsafe { array(values, count, "values") }?;
        // SAFETY: `text` is read only where it is the member that is set.
        let is_null =
            |(&ty, it): (_, &rtev_value)| ty == RTEV_TYPE_TEXT && unsafe { it.text }.is_null();
        if types.iter().zip(values).any(is_null) {
            return Err(null("values[].text"));
        }
        Ok(Self { types, values })
    }

    fn encode(&self, out: &mut Encoder<'_>) {
        for (&ty, value) in self.types.iter().zip(self.values) {
            // SAFETY: `new` was promised that this member is set, and checked that text is not null.
            unsafe {
                match ty {
                    RTEV_TYPE_TEXT => encode_text(CStr::from_ptr(value.text), out),
                    RTEV_TYPE_F64 => value.f64.encode(out),
                    RTEV_TYPE_I64 => value.i64.encode(out),
                    _ => value.u64.encode(out),
                }
            }
        }
    }
}

fn encode_text(text: &CStr, out: &mut Encoder<'_>) {
    match text.to_str() {
        Ok(text) => text.encode(out),
        Err(_) => Displayed(Lossy(text.to_bytes())).encode(out),
    }
}

/// What `String::from_utf8_lossy` gives, without its allocation.
struct Lossy<'a>(&'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            f.write_str(chunk.valid())?;
            chunk.invalid().first().map_or(Ok(()), |_| f.write_char(char::REPLACEMENT_CHARACTER))
        })
    }
}
