//! The figures that can be compared, or given a limit.

use std::fmt;

use serde::{Serialize, Serializer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Statistic {
    /// One of [`Distribution::PERCENTILES`](crate::stats::Distribution::PERCENTILES).
    Percentile(f64),
    Min,
    Mean,
    Max,
    Count,
    Total,
    SelfTime,
    SelfPerCall,
    Bytes,
    BytesPerCall,
    /// Instances that failed or panicked.
    Errors,
    Cancelled,
    Unfinished,
    /// A counter's latest value.
    Last,
}

impl Statistic {
    pub const P50: Self = Self::Percentile(50.0);
    pub const P99: Self = Self::Percentile(99.0);

    /// Whether a span's figure is in nanoseconds.
    pub fn is_time(self) -> bool {
        self.is_duration() || matches!(self, Self::Total | Self::SelfTime | Self::SelfPerCall)
    }

    /// Whether it says how long one instance takes.
    pub fn is_duration(self) -> bool {
        matches!(self, Self::Percentile(_) | Self::Min | Self::Mean | Self::Max)
    }

    pub fn is_size(self) -> bool {
        matches!(self, Self::Bytes | Self::BytesPerCall)
    }

    /// How many instances it takes to judge the figure. A percentile needs five on each side.
    pub fn instances_needed(self) -> u64 {
        match self {
            Self::Percentile(percent) => (500.0 / percent.min(100.0 - percent)).round() as u64,
            _ => 10,
        }
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Percentile(percent) => return write!(f, "p{percent}"),
            Self::Min => "min",
            Self::Mean => "mean",
            Self::Max => "max",
            Self::Count => "count",
            Self::Total => "total",
            Self::SelfTime => "self",
            Self::SelfPerCall => "self/call",
            Self::Bytes => "bytes",
            Self::BytesPerCall => "bytes/call",
            Self::Errors => "errors",
            Self::Cancelled => "cancelled",
            Self::Unfinished => "unfinished",
            Self::Last => "last",
        })
    }
}

impl Serialize for Statistic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
