//! Reads and writes the headers of [W3C Trace Context](https://www.w3.org/TR/trace-context/).

use http::header::{Entry, HeaderMap, HeaderName, HeaderValue};

use super::context::{SAMPLED, Trace};
use super::ids::{Hex, parse_hex};

const TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");
const TRACESTATE: HeaderName = HeaderName::from_static("tracestate");
/// The flag, from level 2 of the standard, that says that the trace id is random.
const RANDOM: u8 = 2;
const MAX_STATE_MEMBERS: usize = 32;

/// The caller's place in its trace, if `headers` have exactly one `traceparent`, and it is valid.
pub(super) fn read(headers: &HeaderMap) -> Option<Trace> {
    let mut values = headers.get_all(TRACEPARENT).iter();
    let (value, None) = (values.next()?, values.next()) else { return None };
    let mut fields = value.as_bytes().trim_ascii().split(|&byte| byte == b'-');
    let mut field = |len| parse_hex(fields.next()?, len);
    let (version, trace_id, span_id, flags) = (field(2)?, field(32)?, field(16)?, field(2)?);
    // A later version may add fields.
    let has_valid_end = version != 0 || fields.next().is_none();
    (version != 0xff && has_valid_end && trace_id != 0 && span_id != 0).then(|| Trace {
        trace_id,
        span_id: span_id as u64,
        // Flags that we do not know must be sent as zero.
        flags: flags as u8 & (SAMPLED | RANDOM),
        state: read_state(headers),
    })
}

/// Joins the `tracestate` headers. They are for other vendors, so their members are not parsed.
fn read_state(headers: &HeaderMap) -> Option<HeaderValue> {
    let values = headers.get_all(TRACESTATE);
    let members = values.iter().flat_map(|value| value.as_bytes().split(|&byte| byte == b','));
    let members = members.map(<[u8]>::trim_ascii).filter(|member| !member.is_empty());
    // This is a copy, since a clone would keep the connection's whole read buffer alive.
    let mut joined = Vec::new();
    for member in members.take(MAX_STATE_MEMBERS) {
        joined.extend((!joined.is_empty()).then_some(b','));
        joined.extend_from_slice(member);
    }
    (!joined.is_empty()).then(|| HeaderValue::from_bytes(&joined).ok())?
}

/// Adds the headers for `trace`, unless the program has set them or the map is full.
pub(super) fn write(headers: &mut HeaderMap, trace: &Trace) {
    let Ok(Entry::Vacant(entry)) = headers.try_entry(TRACEPARENT) else { return };
    let mut text = [b'-'; 55];
    text[..2].copy_from_slice(b"00");
    text[3..35].copy_from_slice(Hex::<32>::new(trace.trace_id).as_str().as_bytes());
    text[36..52].copy_from_slice(Hex::<16>::new(trace.span_id).as_str().as_bytes());
    text[53..].copy_from_slice(Hex::<2>::new(trace.flags).as_str().as_bytes());
    if !HeaderValue::from_bytes(&text).is_ok_and(|value| entry.try_insert(value).is_ok()) {
        return;
    }
    let Some(state) = &trace.state else { return };
    if let Ok(Entry::Vacant(entry)) = headers.try_entry(TRACESTATE) {
        _ = entry.try_insert(state.clone());
    }
}
