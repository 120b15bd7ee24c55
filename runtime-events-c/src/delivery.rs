//! Passes each record to the callbacks for its kind.

use std::ffi::{c_char, c_int, c_void};
use std::fmt::{Display, Write};

use runtime_events::tools::Origin;
use runtime_events::{Record, RecordKind};

use crate::callbacks::rtev_span_step::*;
use crate::callbacks::*;

/// A cursor's callbacks, and reusable buffers for the strings passed to them.
#[derive(Default)]
pub(crate) struct Delivery {
    pub(crate) callbacks: Callbacks,
    name: String,
    thread_name: String,
    json: String,
}

impl Delivery {
    /// Returns whether the poll should continue.
    pub(crate) fn record(&mut self, data: *mut c_void, record: &Record<'_>) -> bool {
        let common = &rtev_record {
            name: write_c_string(&mut self.name, record.name()),
            thread_name: write_c_string(&mut self.thread_name, record.thread_name()),
            time_ns: record.time_ns(),
            duration_ns: record.duration_ns().unwrap_or(0),
            instance: record.instance().unwrap_or(0),
            pid: record.pid(),
            tid: record.tid(),
            flags: flags(record),
        };
        let proceed = self.call_by_kind(data, record, common) != Some(0);
        let has_json = match record.kind() {
            RecordKind::Custom => true,
            RecordKind::Begin => record.has_payload() || record.omitted(),
            _ => false,
        };
        let (Some(callback), true) = (self.callbacks.user_json, has_json) else { return proceed };
        let json = match record.value() {
            Ok(value) => write_c_string(&mut self.json, value.json()),
            Err(_) => c"null".as_ptr(),
        };
        // SAFETY: C set a callback of this type, and its arguments outlive the call.
        (unsafe { callback(data, common, json) } != 0) && proceed
    }

    fn call_by_kind(
        &self,
        data: *mut c_void,
        record: &Record<'_>,
        common: &rtev_record,
    ) -> Option<c_int> {
        let callbacks = &self.callbacks;
        let int = record.int().unwrap_or(0);
        let (bytes, buckets) = (record.bytes(), record.alloc_buckets().unwrap_or_default());
        // SAFETY: C set callbacks of these types, and their arguments outlive the calls.
        Some(unsafe {
            match (record.event().origin(), record.kind()) {
                (Origin::Phase, RecordKind::Begin) => callbacks.runtime_begin?(data, common),
                (Origin::Phase, _) => callbacks.runtime_end?(data, common),
                (Origin::Counter, _) => callbacks.runtime_counter?(data, common, int as u64),
                (Origin::Alloc, _) => {
                    callbacks.runtime_alloc?(data, common, buckets.as_ptr(), buckets.len())
                }
                (Origin::Lifecycle, _) => callbacks.lifecycle?(data, common, int as i64),
                (_, RecordKind::Unit) => callbacks.user_unit?(data, common),
                (_, RecordKind::Int) => callbacks.user_int?(data, common, int as i64),
                (_, RecordKind::Begin) => callbacks.user_span?(data, common, RTEV_SPAN_BEGIN),
                (_, RecordKind::End) => callbacks.user_span?(data, common, RTEV_SPAN_END),
                (_, RecordKind::Suspend) => callbacks.user_span?(data, common, RTEV_SPAN_SUSPEND),
                (_, RecordKind::Resume) => callbacks.user_span?(data, common, RTEV_SPAN_RESUME),
                _ => callbacks.user_custom?(data, common, bytes.as_ptr(), bytes.len()),
            }
        })
    }

    /// Returns whether the poll should continue.
    pub(crate) fn lost(&self, data: *mut c_void, tid: u32, records: u64, words: u64) -> bool {
        let callback = self.callbacks.lost_events.filter(|_| records > 0 || words > 0);
        // SAFETY: C set a callback of this type.
        callback.is_none_or(|callback| unsafe { callback(data, tid, records, words) } != 0)
    }
}

fn flags(record: &Record<'_>) -> u32 {
    let flag = |is_set, flag| if is_set { flag } else { 0 };
    flag(record.truncated(), RTEV_FLAG_TRUNCATED)
        | flag(record.failed(), RTEV_FLAG_FAILED)
        | flag(record.cancelled(), RTEV_FLAG_CANCELLED)
        | flag(record.panicked(), RTEV_FLAG_PANICKED)
        | flag(record.int() > Some(i64::MAX.into()), RTEV_FLAG_UNSIGNED)
}

fn write_c_string(buffer: &mut String, text: impl Display) -> *const c_char {
    buffer.clear();
    _ = write!(buffer, "{text}");
    buffer.push('\0');
    buffer.as_ptr().cast()
}
