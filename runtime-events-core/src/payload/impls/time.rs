//! Durations and times: seconds, then nanoseconds.

use std::time::{Duration, SystemTime};

use super::{invalid, scalar_payload};
use crate::payload::codec::{DecodeError, Decoder, EventPayload};

const NANOS_PER_SEC: u32 = 1_000_000_000;

scalar_payload!(
    Duration as Duration,
    |duration, out| (duration.as_secs(), duration.subsec_nanos()).encode(out),
    |input| Ok(Duration::new(u64::decode(input)?, nanos(input)?))
);

scalar_payload!(SystemTime as SystemTime, |time, out| since_epoch(*time).encode(out), |input| {
    let (secs, nanos) = (i64::decode(input)?, nanos(input)?);
    let shift = if secs < 0 { SystemTime::checked_sub } else { SystemTime::checked_add };
    shift(&SystemTime::UNIX_EPOCH, Duration::from_secs(secs.unsigned_abs()))
        .and_then(|time| time.checked_add(Duration::new(0, nanos)))
        .ok_or_else(|| invalid(format_args!("second {secs}"), "SystemTime"))
});

#[inline]
fn nanos(input: &mut Decoder<'_, '_>) -> Result<u32, DecodeError> {
    match u32::decode(input)? {
        nanos @ ..NANOS_PER_SEC => Ok(nanos),
        nanos => Err(DecodeError::custom(format!("nanosecond part {nanos} is out of range"))),
    }
}

/// Whole seconds since 1970, rounded down, and the nanoseconds after that.
#[inline]
pub(in crate::payload) fn since_epoch(time: SystemTime) -> (i64, u32) {
    match time.duration_since(SystemTime::UNIX_EPOCH) {
        Ok(after) => (after.as_secs() as i64, after.subsec_nanos()),
        Err(before) => {
            let secs = 0i64.saturating_sub_unsigned(before.duration().as_secs());
            match before.duration().subsec_nanos() {
                0 => (secs, 0),
                nanos => (secs.saturating_sub(1), NANOS_PER_SEC - nanos),
            }
        }
    }
}
