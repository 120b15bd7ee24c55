//! The schemas that the date libraries share, so that each reads what the others record.

use crate::format::schema::reserved;
use crate::payload::codec::{EventPayload, Type};

pub(super) const DATE: Type = Type::structure(reserved::DATE, &[("unix_days", i32::TYPE)]);

pub(super) type TimeParts = (u32, u32);
pub(super) const TIME: Type =
    Type::structure(reserved::TIME, &[("day_secs", u32::TYPE), ("nanos", u32::TYPE)]);

pub(super) const DATE_TIME: Type =
    Type::structure(reserved::DATE_TIME, &[("date", DATE), ("time", TIME)]);

pub(super) type TimestampParts = (i64, u32, i32);
pub(super) const TIMESTAMP: Type = Type::structure(
    reserved::TIMESTAMP,
    &[("unix_secs", i64::TYPE), ("nanos", u32::TYPE), ("offset_secs", i32::TYPE)],
);

pub(super) type DurationParts = (i64, i32);
pub(super) const SIGNED_DURATION: Type =
    Type::structure(reserved::SIGNED_DURATION, &[("signed_secs", i64::TYPE), ("nanos", i32::TYPE)]);

/// Whether a duration can be built with no carry, which would panic at the extremes.
pub(super) fn is_normal((secs, nanos): DurationParts) -> bool {
    nanos.unsigned_abs() < 1_000_000_000 && secs.signum() * i64::from(nanos.signum()) >= 0
}
