//! Writes records. Nothing here allocates, locks or waits.

use std::ffi::{CStr, c_char, c_void};
use std::fmt::{self, Write};
use std::{mem, ptr};

use runtime_events::payload::{Displayed, Encoder};
use runtime_events::tools::{begin_with, custom, emit, enter, with_encoded_by};
use runtime_events::{EventPayload, SpanGuard};

use crate::arguments::{array, null_argument, output};
use crate::register::{Opaque, RTEV_TYPE_F64, RTEV_TYPE_I64, RTEV_TYPE_TEXT, Shape, rtev_event};
use crate::status::{CResult, guarded, invalid, rtev_status, without_status};

/// A field's value. Set the member that matches the field's type.
#[repr(C)]
#[derive(Clone, Copy)]
pub union rtev_value {
    /// For `RTEV_TYPE_I64`.
    pub i64: i64,
    /// For `RTEV_TYPE_U64`.
    pub u64: u64,
    /// For `RTEV_TYPE_F64`.
    pub f64: f64,
    /// For `RTEV_TYPE_TEXT`. Invalid UTF-8 is recorded as U+FFFD.
    pub text: *const c_char,
}

/// An open span. The caller owns it, usually on the stack, but its contents are private.
#[repr(C)]
pub struct rtev_span {
    opaque: [u64; 4],
}

/// The contents of an `rtev_span`. All zeros means that the span is not open.
#[repr(C)]
struct OpenSpan {
    thread: usize,
    guard: mem::MaybeUninit<SpanGuard>,
}

const _: () = assert!(
    size_of::<OpenSpan>() <= size_of::<rtev_span>()
        && align_of::<OpenSpan>() <= align_of::<rtev_span>()
);

/// Whether a write of this event would be recorded now. Check it before building a costly payload.
/// Returns false if `event` is null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_enabled(event: *const rtev_event) -> bool {
    // SAFETY: C passes a registered event, which is never freed.
    let event = unsafe { event.as_ref() };
    without_status(|| event.is_some_and(|event| event.site.enabled())).unwrap_or(false)
}

/// Records an event from `rtev_register_unit`.
///
/// No write function blocks or allocates. While the event is disabled or recording has not started,
/// a write does nothing and succeeds. A write fails only on an invalid argument.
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

/// Records an event from `rtev_register_bytes`. A payload of more than 3,968 bytes is omitted, and
/// the record is flagged `RTEV_FLAG_TRUNCATED`.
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
/// shortened if the payload would exceed 3,968 bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_write_fields(
    event: *const rtev_event,
    values: *const rtev_value,
    count: usize,
) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a registered event and `count` values of its fields' types.
        let values = unsafe { Values::new(registered(event, Shape::Fields)?, values, count) }?;
        let site = values.event.site;
        if site.enabled() {
            with_encoded_by(|out| values.encode(out), |payload| custom(site.event(), payload));
        }
        Ok(())
    })
}

/// Begins a span from `rtev_register_span`, with one value for each of its fields. Pass `span` to
/// `rtev_span_end` later; that is safe even if this call failed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_span_begin(
    event: *const rtev_event,
    values: *const rtev_value,
    count: usize,
    span: *mut rtev_span,
) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a writable pointer.
        let span = unsafe { output(span, "span") }?.write(rtev_span { opaque: [0; 4] });
        // SAFETY: C passes a registered event and `count` values of its fields' types.
        let values = unsafe { Values::new(registered(event, Shape::Span)?, values, count) }?;
        let site = values.event.site;
        if site.enabled() {
            let encode = |out: &mut Encoder<'_>| values.encode(out);
            let guard = match count {
                0 => enter(site, &()),
                _ => with_encoded_by(encode, |fields| begin_with(site.event(), fields)),
            };
            *span.state() = OpenSpan { thread: this_thread(), guard: mem::MaybeUninit::new(guard) };
        }
        Ok(())
    })
}

/// Ends a span, on the thread that began it. If `failed`, the span counts as an error in
/// `rte stats`. Ending a span twice, or ending one that is all zeros, does nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_span_end(span: *mut rtev_span, failed: bool) -> rtev_status {
    guarded(|| {
        // SAFETY: C passes a span that `rtev_span_begin` filled in, or zeros.
        let span = unsafe { span.as_mut() }.ok_or_else(|| null_argument("span"))?.state();
        if span.thread == 0 {
            return Ok(());
        }
        if span.thread != this_thread() {
            return Err(invalid("cannot end the span here; end it on the thread that began it"));
        }
        span.thread = 0;
        // SAFETY: a non-zero `thread` means the guard is set. Clearing it prevents a second read.
        let mut guard = unsafe { span.guard.assume_init_read() };
        if failed {
            guard.fail();
        }
        Ok(())
    })
}

impl rtev_span {
    fn state(&mut self) -> &mut OpenSpan {
        // SAFETY: size and alignment are asserted above, and any bit pattern is a valid `OpenSpan`.
        unsafe { &mut *ptr::from_mut(self).cast() }
    }
}

/// An id that is unique among live threads, and never 0.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| ptr::from_ref(mark).addr())
}

/// # Safety
///
/// `event` must be null, or come from an `rtev_register_` function.
#[inline]
unsafe fn registered(event: *const rtev_event, shape: Shape) -> CResult<&'static rtev_event> {
    // SAFETY: guaranteed by the caller; events are never freed.
    let event = unsafe { event.as_ref() }.ok_or_else(|| null_argument("event"))?;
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

/// One value for each of an event's fields. No text value is null.
struct Values<'a> {
    event: &'a rtev_event,
    values: &'a [rtev_value],
}

impl<'a> Values<'a> {
    /// # Safety
    ///
    /// `values` must be null or point to `count` values, each with the member for its field's type
    /// set. The values and their text must be valid for `'a`.
    unsafe fn new(event: &'a rtev_event, values: *const rtev_value, count: usize) -> CResult<Self> {
        let types = &event.fields[..];
        if count != types.len() {
            let fields = types.len();
            return Err(invalid(format_args!("`count` is {count}; pass {fields}, one per field")));
        }
        // SAFETY: guaranteed by the caller.
        let values = unsafe { array(values, count, "values") }?;
        let mut texts = types.iter().zip(values).filter(|&(&ty, _)| ty == RTEV_TYPE_TEXT);
        // SAFETY: the caller guarantees that `text` is the member set for a text field.
        if texts.any(|(_, value)| unsafe { value.text }.is_null()) {
            return Err(null_argument("values[].text"));
        }
        Ok(Self { event, values })
    }

    fn encode(&self, out: &mut Encoder<'_>) {
        for (&ty, value) in self.event.fields.iter().zip(self.values) {
            // SAFETY: `new` requires that this member is set, and it rejected null text.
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

/// Formats as `String::from_utf8_lossy` would, without allocating.
struct Lossy<'a>(&'a [u8]);

impl fmt::Display for Lossy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.utf8_chunks().try_for_each(|chunk| {
            f.write_str(chunk.valid())?;
            chunk.invalid().first().map_or(Ok(()), |_| f.write_char(char::REPLACEMENT_CHARACTER))
        })
    }
}
