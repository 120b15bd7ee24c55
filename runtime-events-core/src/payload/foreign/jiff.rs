//! The `jiff` crate.

use ::jiff::civil::{Date, DateTime, Time};
use ::jiff::tz::{Offset, TimeZone};
use ::jiff::{SignedDuration, Timestamp, ZonedDateTime};

use super::dates::*;
use crate::format::schema::reserved;
use crate::payload::codec::{DecodeError, Decoder, Encoder, EventPayload, Type};
use crate::payload::impls::invalid;

const EPOCH: Date = Date::constant(1970, 1, 1);
const NANOS_PER_SEC: i32 = 1_000_000_000;

recorded_as! {
    Date as DATE i32,
        |date| (date.duration_since(EPOCH).as_hours() / 24) as i32,
        |days| EPOCH.checked_add(SignedDuration::from_hours(24 * i64::from(days))).ok();
    Time as TIME TimeParts,
        |time| (time.duration_since(Time::midnight()).as_secs() as u32, time.subsec_nanosecond() as u32),
        |(secs, nanos)| {
            Time::midnight().checked_add(SignedDuration::new(secs.into(), subsecond(nanos)?)).ok()
        };
    DateTime as DATE_TIME (Date, Time),
        |both| (both.date(), both.time()),
        |(date, time)| Some(date.to_datetime(time));
    Timestamp as TIMESTAMP TimestampParts, |time| split(*time, Offset::UTC), timestamp;
    SignedDuration as SIGNED_DURATION DurationParts,
        |duration| (duration.as_secs(), duration.subsec_nanos()),
        |(secs, nanos)| is_normal((secs, nanos)).then(|| SignedDuration::new(secs, nanos));
}

/// Jiff rounds seconds towards zero, and the schema rounds them down.
#[inline]
fn split(time: Timestamp, offset: Offset) -> TimestampParts {
    let (secs, nanos) = (time.as_second(), time.subsec_nanosecond());
    (secs - i64::from(nanos < 0), nanos.rem_euclid(NANOS_PER_SEC) as u32, offset.seconds())
}

fn timestamp((secs, nanos, _): TimestampParts) -> Option<Timestamp> {
    Timestamp::new(secs, subsecond(nanos)?).ok()
}

fn subsecond(nanos: u32) -> Option<i32> {
    i32::try_from(nanos).ok().filter(|&nanos| nanos < NANOS_PER_SEC)
}

/// A zone that has no IANA name decodes as its offset at that time.
impl EventPayload for ZonedDateTime {
    type Of<'a> = Self;
    const TYPE: Type =
        Type::structure(reserved::ZONED, &[("timestamp", TIMESTAMP), ("zone", String::TYPE)]);

    #[inline]
    fn encode(&self, out: &mut Encoder<'_>) {
        split(self.timestamp(), self.offset()).encode(out);
        out.text(self.time_zone().iana_name().unwrap_or_default());
    }

    fn decode(input: &mut Decoder<'_, '_>) -> Result<Self, DecodeError> {
        let (parts @ (.., offset), name) = input.read::<(TimestampParts, &str)>()?;
        let zone = match name {
            "" => Offset::from_seconds(offset).map(TimeZone::fixed),
            // Jiff gives this name to a zero offset, even where it has no database.
            "UTC" => Ok(TimeZone::UTC),
            _ => TimeZone::get(name),
        };
        let time =
            timestamp(parts).ok_or_else(|| invalid(format_args!("{parts:?}"), "Timestamp"))?;
        Ok(Self::new(time, zone.map_err(DecodeError::custom)?))
    }
}
