//! Shows the structs with reserved names as people write them. This needs no feature.

use std::time::Duration;

use super::Value;
use super::calendar::{SECS_PER_DAY, date_of};
use crate::format::schema::reserved;

const NANOS_PER_SEC: i64 = 1_000_000_000;
/// The widest offset from UTC that a date library allows.
const MAX_OFFSET_SECS: i64 = 26 * 3600;

/// How to show a struct called `name`, if that name is reserved and `value` is valid for it.
#[cfg_attr(on_demand, inline)]
pub(super) fn familiar_form(name: &str, value: &Value) -> Option<Value> {
    let number = |field| i64::try_from(value.get(field)?.as_i128()?).ok();
    // A nested struct is already in its familiar form.
    let text = |field| value.get(field)?.as_str();
    Some(Value::Text(match name {
        reserved::STATUS_CODE => return value.get("code").cloned(),
        reserved::UUID => uuid(value)?,
        reserved::DATE => date(i32::try_from(number("unix_days")?).ok()?.into()),
        reserved::TIME => time(number("day_secs")?, number("nanos")?)?,
        reserved::DATE_TIME => format!("{}T{}", text("date")?, text("time")?),
        reserved::TIMESTAMP => {
            timestamp(number("unix_secs")?, number("nanos")?, number("offset_secs")?)?
        }
        reserved::ZONED => match (text("timestamp")?, text("zone")?) {
            (timestamp, "") => timestamp.into(),
            (timestamp, zone) => format!("{timestamp}[{zone}]"),
        },
        reserved::SIGNED_DURATION => duration(number("signed_secs")?, number("nanos")?)?,
        _ => return None,
    }))
}

#[cfg_attr(on_demand, inline)]
fn uuid(value: &Value) -> Option<String> {
    let Value::Bytes(bytes) = value else { return None };
    let mut text = format!("{:032x}", u128::from_be_bytes(bytes[..].try_into().ok()?));
    [8, 13, 18, 23].into_iter().for_each(|at| text.insert(at, '-'));
    Some(text)
}

#[cfg_attr(on_demand, inline)]
fn date(unix_days: i64) -> String {
    match date_of(unix_days) {
        (year @ 0..=9999, month, day) => format!("{year:04}-{month:02}-{day:02}"),
        (year, month, day) => format!("{year:+07}-{month:02}-{day:02}"),
    }
}

#[cfg_attr(on_demand, inline)]
fn time(secs: i64, nanos: i64) -> Option<String> {
    if !(0..SECS_PER_DAY).contains(&secs) || !(0..2 * NANOS_PER_SEC).contains(&nanos) {
        return None;
    }
    let (hour, minute, second) = (secs / 3600, secs / 60 % 60, secs % 60 + nanos / NANOS_PER_SEC);
    let fraction = format!(".{:09}", nanos % NANOS_PER_SEC);
    let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
    Some(format!("{hour:02}:{minute:02}:{second:02}{fraction}"))
}

#[cfg_attr(on_demand, inline)]
fn timestamp(unix_secs: i64, nanos: i64, offset_secs: i64) -> Option<String> {
    let size = offset_secs.checked_abs().filter(|&size| size < MAX_OFFSET_SECS)?;
    let sign = if offset_secs < 0 { '-' } else { '+' };
    let offset = match (size / 3600, size / 60 % 60, size % 60) {
        (0, 0, 0) => "Z".into(),
        (hours, minutes, 0) => format!("{sign}{hours:02}:{minutes:02}"),
        (hours, minutes, secs) => format!("{sign}{hours:02}:{minutes:02}:{secs:02}"),
    };
    let local = unix_secs.checked_add(offset_secs)?;
    let time = time(local.rem_euclid(SECS_PER_DAY), nanos)?;
    Some(format!("{}T{time}{offset}", date(local.div_euclid(SECS_PER_DAY))))
}

#[cfg_attr(on_demand, inline)]
fn duration(secs: i64, nanos: i64) -> Option<String> {
    let is_valid = nanos.checked_abs()? < NANOS_PER_SEC && secs.signum() * nanos.signum() >= 0;
    let sign = if secs < 0 || nanos < 0 { "-" } else { "" };
    let size = || Duration::new(secs.unsigned_abs(), nanos.unsigned_abs() as u32);
    is_valid.then(|| format!("{sign}{:?}", size()))
}
