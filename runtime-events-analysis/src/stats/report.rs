//! The report's types. Their field names are the keys of `rte stats --json`.

use runtime_events::tools::Process;
use serde::Serialize;

use super::distribution::Distribution;
use super::events::{CounterRow, EventRow, HistogramRow};
use super::parents::ParentRow;
use crate::coverage::Coverage;
use crate::native::Profile;
use crate::records::is_default;
use crate::stack::{ProcessState, signal_name};

/// Totals and percentiles by name, over all threads and processes.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// Records that were read.
    pub records: u64,
    /// Records that the program wrote but that could not be read. `loss` has the causes.
    pub lost: u64,
    /// The same for OCaml programs, which count lost words instead of records.
    #[serde(skip_serializing_if = "is_default")]
    pub lost_words: u64,
    /// Whether anything was lost or dropped.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// Missing records, by cause.
    pub loss: LossRow,
    /// The processes that were read.
    pub processes: Vec<ProcessRow>,
    /// How many threads wrote records.
    pub threads: u64,
    /// The time from the first record to the last.
    pub history_ns: u64,
    /// If a ring had wrapped, the part of `history_ns` for which every ring has data.
    #[serde(skip_serializing_if = "is_default")]
    pub full_history_ns: Option<u64>,
    /// The period that the report covers. `None` if nothing was read.
    pub coverage: Option<Coverage>,
    /// Sorted by self time, the largest first. Idle spans come last.
    pub spans: Vec<SpanRow>,
    /// Instances that are in no span's `parents`, which have room for 65,536 rows in all.
    #[serde(skip_serializing_if = "is_default")]
    pub parents_left_out: u64,
    /// Events that are one integer, float or `Duration`, unless they have `id`. Sorted by name.
    pub counters: Vec<CounterRow>,
    /// Unit, custom and `id` events, sorted by name.
    pub events: Vec<EventRow>,
    /// The histograms in events' payloads, sorted by name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub histograms: Vec<HistogramRow>,
    /// The functions that the time went to, if stacks were sampled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub profile: Option<Profile>,
    /// The time from the first record to the start of sampling, which `profile` leaves out.
    #[serde(skip_serializing_if = "is_default")]
    pub before_samples_ns: u64,
}

/// Counts of missing records.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LossRow {
    /// Overwritten before reading began.
    pub before_attach: u64,
    /// Overwritten faster than they could be read.
    pub fell_behind: u64,
    /// In damaged blocks.
    pub damaged: u64,
    /// Dropped by the program before they reached a ring.
    pub dropped: u64,
}

/// A recorded process.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ProcessRow {
    /// The pid in the process's own namespace.
    pub pid: u32,
    /// The program's name, or empty if it is not known.
    pub program: String,
    /// If it did not exit normally: `panic`, a signal such as `SIGSEGV`, or `unknown`.
    #[serde(skip_serializing_if = "is_default")]
    pub died_of: Option<String>,
}

impl ProcessRow {
    pub(crate) fn of(process: &Process) -> Self {
        let (info, status) = (process.info(), process.status());
        let caught = status.crash.filter(|crash| crash.is_fatal).map(|crash| crash.signal);
        let died_of = match ProcessState::of(&status) {
            ProcessState::Panicked => Some("panic".into()),
            ProcessState::Dead => {
                Some(status.signal.or(caught).map_or("unknown".into(), signal_name))
            }
            _ => None,
        };
        Self { pid: info.pid, program: info.program.clone(), died_of }
    }
}

/// The spans of one name. Counts and times are over the instances that ended, unless stated.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SpanRow {
    /// The span's name. A `tracing` span's is extended by its `otel.name`, and by its module if
    /// another callsite has the same name.
    pub name: String,
    /// The recorded name, if `name` extends it.
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<String>,
    /// How many instances ended.
    pub count: u64,
    /// The sum of the durations. Recursive calls count once.
    pub total_ns: u64,
    /// The time for which the span was its thread's innermost.
    pub self_ns: u64,
    /// The shortest duration.
    pub min_ns: u64,
    /// The mean duration. Each recursive call counts.
    pub mean_ns: u64,
    /// The median duration.
    pub p50_ns: u64,
    /// The 90th percentile.
    pub p90_ns: u64,
    /// The 99th percentile.
    pub p99_ns: u64,
    /// The 99.9th percentile.
    pub p999_ns: u64,
    /// The longest duration.
    pub max_ns: u64,
    /// For an async span, the time inside polls. Recursive calls count once.
    #[serde(skip_serializing_if = "is_default")]
    pub busy_ns: Option<u64>,
    /// For an async span, the number of polls. Not known for a `tracing` span.
    #[serde(skip_serializing_if = "is_default")]
    pub polls: Option<u64>,
    /// For a tokio task, the time from wakes to polls.
    #[serde(skip_serializing_if = "is_default")]
    pub scheduled_ns: Option<u64>,
    /// Bytes allocated inside the span, if the program counts them. Recursive calls count once.
    #[serde(skip_serializing_if = "is_default")]
    pub allocated_bytes: Option<u64>,
    /// Instances that returned `Err`.
    #[serde(skip_serializing_if = "is_default")]
    pub failed: u64,
    /// Futures that were dropped before they finished.
    #[serde(skip_serializing_if = "is_default")]
    pub cancelled: u64,
    /// Instances that a panic unwound through.
    #[serde(skip_serializing_if = "is_default")]
    pub panicked: u64,
    /// Instances of a `tracing` span that ended before one of their children.
    #[serde(skip_serializing_if = "is_default")]
    pub outlived: u64,
    /// Instances of a `tracing` span whose guard was held across an await. They add no busy time.
    #[serde(skip_serializing_if = "is_default")]
    pub held_across_await: u64,
    /// Instances that were still open.
    #[serde(skip_serializing_if = "is_default")]
    pub unfinished: u64,
    /// The unfinished instances of a `tracing` span that may be open only because a child is.
    #[serde(skip_serializing_if = "is_default")]
    pub may_have_ended: u64,
    /// The age of the oldest open instance.
    #[serde(skip_serializing_if = "is_default")]
    pub oldest_unfinished_ns: Option<u64>,
    /// Whether the span is so short and frequent that recording it distorts its times.
    #[serde(skip_serializing_if = "is_default")]
    pub distorted: bool,
    /// Whether the span is a thread's sleep while it has nothing to do, such as `tokio.park`.
    #[serde(skip_serializing_if = "is_default")]
    pub idle: bool,
    /// Whether some of its records may be lost.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// How many of the unfinished instances were past the limit of 131,072 open spans, and so were
    /// only counted.
    #[serde(skip_serializing_if = "is_default")]
    pub untracked: u64,
    /// The first paragraph of the doc comment of an `#[event(.., span)]`.
    #[serde(skip_serializing_if = "is_default")]
    pub doc: Option<String>,
    /// The spans that the instances began in, sorted by name. Recursive calls are left out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub parents: Vec<ParentRow>,
    /// The durations in more detail, for `rte diff`. `None` if no instance ended.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub distribution: Option<Distribution>,
}
