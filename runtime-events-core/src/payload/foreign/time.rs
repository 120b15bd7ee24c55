//! The `time` crate.

use ::time::{Date, Duration, OffsetDateTime, PrimitiveDateTime, Time, UtcDateTime, UtcOffset};

use super::dates::*;

/// The Julian day of 1970-01-01.
const EPOCH_DAY: i32 = 2_440_588;

recorded_as! {
    Date as DATE i32,
        |date| date.to_julian_day() - EPOCH_DAY,
        |days| Date::from_julian_day(days.checked_add(EPOCH_DAY)?).ok();
    Time as TIME TimeParts,
        |time| ((*time - Time::MIDNIGHT).whole_seconds() as u32, time.nanosecond()),
        |(secs, nanos)| {
            let (hour, minute, second) = ((secs / 3600).try_into().ok()?, secs / 60 % 60, secs % 60);
            Time::from_hms_nano(hour, minute as u8, second as u8, nanos).ok()
        };
    PrimitiveDateTime as DATE_TIME (Date, Time),
        |both| (both.date(), both.time()),
        |(date, time)| Some(date.with_time(time));
    UtcDateTime as TIMESTAMP TimestampParts,
        |time| (time.unix_timestamp(), time.nanosecond(), 0),
        |(secs, nanos, _)| UtcDateTime::from_unix_timestamp(secs).ok()?.replace_nanosecond(nanos).ok();
    OffsetDateTime as TIMESTAMP TimestampParts,
        |time| (time.unix_timestamp(), time.nanosecond(), time.offset().whole_seconds()),
        |(secs, nanos, offset)| {
            // It is the local time that is always in range, not the time in UTC.
            let local = OffsetDateTime::from_unix_timestamp(secs.checked_add(offset.into())?).ok()?;
            let offset = UtcOffset::from_whole_seconds(offset).ok()?;
            local.replace_offset(offset).replace_nanosecond(nanos).ok()
        };
    Duration as SIGNED_DURATION DurationParts,
        |duration| (duration.whole_seconds(), duration.subsec_nanoseconds()),
        |(secs, nanos)| is_normal((secs, nanos)).then(|| Duration::new(secs, nanos));
}
