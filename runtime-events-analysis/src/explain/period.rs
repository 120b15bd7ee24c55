//! A period between two timestamps.

use crate::spans::Span;

/// Delays that are at least this far apart are separate incidents.
pub const INCIDENT_GAP_NS: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Period {
    pub begin_ns: u64,
    pub end_ns: u64,
}

impl Period {
    #[inline]
    pub fn of(span: &Span) -> Self {
        Self { begin_ns: span.begin_ns, end_ns: span.end_ns }
    }

    #[inline]
    pub fn ns(self) -> u64 {
        self.end_ns.saturating_sub(self.begin_ns)
    }

    /// The intersection of the two periods, which may be empty.
    #[inline]
    pub fn within(self, other: Self) -> Self {
        Self { begin_ns: self.begin_ns.max(other.begin_ns), end_ns: self.end_ns.min(other.end_ns) }
    }

    #[inline]
    pub fn overlap_ns(self, other: Self) -> u64 {
        self.within(other).ns()
    }
}
