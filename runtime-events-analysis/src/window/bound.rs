//! The ends of a time window, as the user gives them.

use std::time::UNIX_EPOCH;

use runtime_events::tools::monotonic_ns;

pub const DAY_NS: i128 = 24 * 60 * 60 * 1_000_000_000;

/// One end of a window, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeBound {
    AfterFirst(i128),
    BeforeLast(i128),
    /// Before the last record, or the last time at which a process is known to have run if later.
    BeforeEnd(i128),
    /// Since midnight UTC, on whichever day is nearest to the records.
    TimeOfDay(i128),
    /// Since 1970.
    Utc(i128),
    At(Moment),
}

/// A time on both of this host's clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    pub(super) monotonic_ns: i128,
    pub(super) utc_ns: i128,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowError {
    EndsBeforeItBegins,
    /// A bound is in UTC, but no process recorded its offset from UTC.
    UtcUnknown,
}

/// The times that bounds count from, on one clock.
#[derive(Clone, Copy)]
pub(super) struct Anchors {
    pub first_ns: i128,
    pub last_ns: i128,
    pub end_ns: i128,
}

impl Anchors {
    pub fn at(time_ns: i128) -> Self {
        Self { first_ns: time_ns, last_ns: time_ns, end_ns: time_ns }
    }

    pub fn shifted(self, ns: i128) -> Self {
        Self { first_ns: self.first_ns + ns, last_ns: self.last_ns + ns, end_ns: self.end_ns + ns }
    }
}

impl Moment {
    /// The moment this long before now.
    pub fn ago(ns: i128) -> Self {
        let utc_ns = UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i128;
        Self { monotonic_ns: i128::from(monotonic_ns()) - ns, utc_ns: utc_ns - ns }
    }

    pub(super) fn utc_offset_ns(self) -> i128 {
        self.utc_ns - self.monotonic_ns
    }
}

impl TimeBound {
    /// The bound as a timestamp, for records around `middle` that are `offset_ns` behind UTC.
    pub(super) fn resolve(
        self,
        anchors: Anchors,
        middle: i128,
        offset_ns: Option<i128>,
    ) -> Result<i128, WindowError> {
        let offset_ns = offset_ns.ok_or(WindowError::UtcUnknown);
        Ok(match self {
            Self::AfterFirst(ns) => anchors.first_ns + ns,
            Self::BeforeLast(ns) => anchors.last_ns - ns,
            Self::BeforeEnd(ns) => anchors.end_ns - ns,
            Self::At(moment) => moment.monotonic_ns,
            Self::Utc(ns) => ns - offset_ns?,
            Self::TimeOfDay(ns) => {
                let earliest = middle - DAY_NS / 2;
                earliest + (ns - offset_ns? - earliest).rem_euclid(DAY_NS)
            }
        })
    }
}
