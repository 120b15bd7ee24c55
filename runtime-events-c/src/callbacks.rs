//! The callback types, and the functions that set a cursor's callbacks.

use std::ffi::{c_char, c_int, c_void};

use crate::cursor::{lock, rtev_cursor};
use crate::status::{guarded, rtev_status};

/// The fields common to all records. The library owns this struct and all other callback arguments;
/// they are valid until the callback returns. Later releases may append members.
#[repr(C)]
pub struct rtev_record {
    /// The name of the event, runtime phase, counter or lifecycle event.
    pub name: *const c_char,
    /// The thread's name, or `domain N`.
    pub thread_name: *const c_char,
    /// The timestamp, in nanoseconds of the system's monotonic clock: on Linux, `CLOCK_MONOTONIC`.
    pub time_ns: u64,
    /// For an end, the time since the begin. For a suspend, the poll's duration. 0 if unknown.
    pub duration_ns: u64,
    /// The id of the async span instance that the record belongs to, or 0.
    pub instance: u64,
    /// The process id.
    pub pid: u32,
    /// The thread id, or OCaml's domain number.
    pub tid: u32,
    /// `RTEV_FLAG_` bits.
    pub flags: u32,
}

/// The payload was too large, and was shortened or omitted.
pub const RTEV_FLAG_TRUNCATED: u32 = 1;
/// The span ended in an error.
pub const RTEV_FLAG_FAILED: u32 = 2;
/// The async span was dropped before it finished.
pub const RTEV_FLAG_CANCELLED: u32 = 4;
/// The span ended in a panic.
pub const RTEV_FLAG_PANICKED: u32 = 8;
/// The integer exceeds `INT64_MAX`: cast it to `uint64_t`.
pub const RTEV_FLAG_UNSIGNED: u32 = 16;

/// The kind of a span's record. Only async spans suspend and resume.
#[repr(C)]
pub enum rtev_span_step {
    /// The span began.
    RTEV_SPAN_BEGIN = 0,
    /// The span ended.
    RTEV_SPAN_END = 1,
    /// A poll returned without finishing the span.
    RTEV_SPAN_SUSPEND = 2,
    /// The span is being polled again, possibly on another thread.
    RTEV_SPAN_RESUME = 3,
}

/// Receives a record that has no value.
///
/// Every callback gets the `data` passed to `rtev_read_poll`, and returns 0 to stop the poll or 1
/// to continue. A callback must return normally, without a `longjmp` or a C++ exception.
pub type rtev_record_callback =
    Option<unsafe extern "C" fn(data: *mut c_void, record: *const rtev_record) -> c_int>;

/// Receives a record and its integer.
pub type rtev_int_callback = Option<
    unsafe extern "C" fn(data: *mut c_void, record: *const rtev_record, value: i64) -> c_int,
>;

/// Receives a counter and its value.
pub type rtev_counter_callback = Option<
    unsafe extern "C" fn(data: *mut c_void, record: *const rtev_record, value: u64) -> c_int,
>;

/// Receives allocation counts by size in words: 0 to 9 singly, then by tens to 99, then the rest.
pub type rtev_alloc_callback = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        record: *const rtev_record,
        buckets: *const u64,
        count: usize,
    ) -> c_int,
>;

/// Receives a span's record.
pub type rtev_span_callback = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        record: *const rtev_record,
        step: rtev_span_step,
    ) -> c_int,
>;

/// Receives a payload as its encoded bytes.
pub type rtev_bytes_callback = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        record: *const rtev_record,
        bytes: *const u8,
        length: usize,
    ) -> c_int,
>;

/// Receives a payload as JSON text, which is `null` if the payload was omitted or is corrupt.
pub type rtev_json_callback = Option<
    unsafe extern "C" fn(
        data: *mut c_void,
        record: *const rtev_record,
        json: *const c_char,
    ) -> c_int,
>;

/// Receives the number of lost `records` or, from OCaml, which does not count records, lost
/// `words`. `tid` is the thread whose records follow the gap, or 0 for records that never reached a
/// ring.
pub type rtev_lost_callback =
    Option<unsafe extern "C" fn(data: *mut c_void, tid: u32, records: u64, words: u64) -> c_int>;

#[derive(Default)]
pub(crate) struct Callbacks {
    pub(crate) runtime_begin: rtev_record_callback,
    pub(crate) runtime_end: rtev_record_callback,
    pub(crate) runtime_counter: rtev_counter_callback,
    pub(crate) runtime_alloc: rtev_alloc_callback,
    pub(crate) lifecycle: rtev_int_callback,
    pub(crate) lost_events: rtev_lost_callback,
    pub(crate) user_unit: rtev_record_callback,
    pub(crate) user_int: rtev_int_callback,
    pub(crate) user_span: rtev_span_callback,
    pub(crate) user_custom: rtev_bytes_callback,
    pub(crate) user_json: rtev_json_callback,
}

/// # Safety
///
/// `cursor` must be null, or a cursor that has not been freed.
unsafe fn set(cursor: *mut rtev_cursor, change: impl FnOnce(&mut Callbacks)) -> rtev_status {
    // SAFETY: guaranteed by the caller.
    guarded(|| unsafe { lock(cursor) }.map(|mut state| change(&mut state.delivery.callbacks)))
}

// cbindgen does not expand macros, so these are written out.

/// Sets the callback for the beginning of a language runtime's phase, such as `minor`.
///
/// In every `rtev_set_` function, a null `callback` removes the current one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_runtime_begin(
    cursor: *mut rtev_cursor,
    callback: rtev_record_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.runtime_begin = callback) }
}

/// Sets the callback for the end of a phase.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_runtime_end(
    cursor: *mut rtev_cursor,
    callback: rtev_record_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.runtime_end = callback) }
}

/// Sets the callback for a language runtime's counters.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_runtime_counter(
    cursor: *mut rtev_cursor,
    callback: rtev_counter_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.runtime_counter = callback) }
}

/// Sets the callback for a language runtime's allocation counts.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_runtime_alloc(
    cursor: *mut rtev_cursor,
    callback: rtev_alloc_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.runtime_alloc = callback) }
}

/// Sets the callback for lifecycle events such as `ring_start`. The value is a pid, a tid or 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_lifecycle(
    cursor: *mut rtev_cursor,
    callback: rtev_int_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.lifecycle = callback) }
}

/// Sets the callback for lost records.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_lost_events(
    cursor: *mut rtev_cursor,
    callback: rtev_lost_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.lost_events = callback) }
}

/// Sets the callback for unit events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_user_unit(
    cursor: *mut rtev_cursor,
    callback: rtev_record_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.user_unit = callback) }
}

/// Sets the callback for int events.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_user_int(
    cursor: *mut rtev_cursor,
    callback: rtev_int_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.user_int = callback) }
}

/// Sets the callback for spans.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_user_span(
    cursor: *mut rtev_cursor,
    callback: rtev_span_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.user_span = callback) }
}

/// Sets the callback for custom events, as bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_user_custom(
    cursor: *mut rtev_cursor,
    callback: rtev_bytes_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.user_custom = callback) }
}

/// Sets the callback for custom events and span fields, as JSON. This callback runs after the
/// record's other callback, even if that one returned 0.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn rtev_set_user_json(
    cursor: *mut rtev_cursor,
    callback: rtev_json_callback,
) -> rtev_status {
    // SAFETY: C passes a cursor that it has not freed.
    unsafe { set(cursor, |callbacks| callbacks.user_json = callback) }
}
