//! The `chrono` crate. Its leap seconds are nanoseconds from 10⁹ up, as in the schema.

use ::chrono::{
    DateTime, Datelike, FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, Offset, TimeDelta,
    TimeZone, Timelike, Utc,
};

use super::dates::*;
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};
use crate::payload::impls::invalid;

/// The number that chrono gives to 1970-01-01.
const EPOCH_DAY: i32 = 719_163;

recorded_as! {
    NaiveDate as DATE i32,
        |date| date.num_days_from_ce() - EPOCH_DAY,
        |days| NaiveDate::from_num_days_from_ce_opt(days.checked_add(EPOCH_DAY)?);
    NaiveTime as TIME TimeParts,
        |time| (time.num_seconds_from_midnight(), time.nanosecond()),
        |(secs, nanos)| NaiveTime::from_num_seconds_from_midnight_opt(secs, 0)?.with_nanosecond(nanos);
    NaiveDateTime as DATE_TIME (NaiveDate, NaiveTime),
        |both| (both.date(), both.time()),
        |(date, time)| Some(date.and_time(time));
    TimeDelta as SIGNED_DURATION DurationParts,
        |delta| (delta.num_seconds(), delta.subsec_nanos()),
        |(secs, nanos)| {
            let whole = TimeDelta::try_seconds(secs).filter(|_| is_normal((secs, nanos)))?;
            whole.checked_add(&TimeDelta::nanoseconds(nanos.into()))
        };
}

/// An offset that can be rebuilt from its seconds. Naming the offset rather than the zone covers
/// `Local`, without the feature of chrono that defines it.
#[diagnostic::on_unimplemented(
    message = "a `DateTime` with the offset `{Self}` cannot be recorded",
    note = "record `time.fixed_offset()`, or give the field `#[payload(display)]`"
)]
pub trait RecordedOffset: Sized {
    fn from_secs(east_of_utc: i32) -> Option<Self>;
}

impl RecordedOffset for Utc {
    fn from_secs(_: i32) -> Option<Self> {
        Some(Utc)
    }
}

impl RecordedOffset for FixedOffset {
    fn from_secs(east_of_utc: i32) -> Option<Self> {
        Self::east_opt(east_of_utc)
    }
}

impl<Zone: TimeZone<Offset: RecordedOffset> + 'static> EventPayload for DateTime<Zone> {
    type Of<'a> = Self;
    const TYPE: Type = TIMESTAMP;

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        let offset = self.offset().fix().local_minus_utc();
        (self.timestamp(), self.timestamp_subsec_nanos(), offset).encode(out);
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        let build = |(secs, nanos, offset)| {
            let utc = DateTime::from_timestamp(secs, 0)?.naive_utc().with_nanosecond(nanos)?;
            Some(Self::from_naive_utc_and_offset(utc, RecordedOffset::from_secs(offset)?))
        };
        let parts = input.read::<TimestampParts>()?;
        build(parts).ok_or_else(|| invalid(format_args!("{parts:?}"), "DateTime"))
    }
}
