//! The Gregorian calendar.

pub(super) const SECS_PER_DAY: i64 = 86_400;

/// The year, month and day that come `days` after 1970-01-01.
#[cfg_attr(on_demand, inline)]
pub(super) fn date_of(days: i64) -> (i64, i64, i64) {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    const DAYS_UNTIL_MARCH_2000: i64 = 11_017;
    // A year that starts in March has its leap day last, and so has every longer period.
    let days = days - DAYS_UNTIL_MARCH_2000;
    let mut year = 2000 + 400 * days.div_euclid(DAYS_IN_400_YEARS);
    let mut day = days.rem_euclid(DAYS_IN_400_YEARS);
    for (years, length, most) in [(100, 36_524, 3), (4, 1461, 24), (1, 365, 3)] {
        let periods = (day / length).min(most);
        year += periods * years;
        day -= periods * length;
    }
    let mut month = 3;
    for length in [31, 30, 31, 30, 31, 31, 30, 31, 30, 31, 31] {
        if day < length {
            break;
        }
        day -= length;
        month += 1;
    }
    if month > 12 { (year + 1, month - 12, day + 1) } else { (year, month, day + 1) }
}
