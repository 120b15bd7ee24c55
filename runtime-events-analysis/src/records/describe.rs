//! Questions about one record, gap or ring.

use runtime_events::tools::{Gap, GapCause, Runtime, Thread};
use runtime_events::{Record, RecordKind};

/// Whether this is a unit, int or custom event. A custom record with an instance is none: it holds
/// fields that were added to that async span.
#[inline(always)]
pub fn is_event(record: &Record<'_>) -> bool {
    matches!(record.kind(), RecordKind::Unit | RecordKind::Int | RecordKind::Custom)
        && record.instance().is_none()
}

/// Whether a real thread owns the ring. The records of `rte pause` have a ring of their own.
pub fn has_owner(thread: &Thread) -> bool {
    thread.tid != 0 || thread.info.runtime != Runtime::Rust
}

/// Whether [`Record::value`] is worth showing.
pub fn has_value(record: &Record<'_>) -> bool {
    match record.kind() {
        RecordKind::Int | RecordKind::Lifecycle => record.int().is_some(),
        RecordKind::Alloc => true,
        _ => record.has_payload() && !record.omitted(),
    }
}

/// The names of the flags that are set.
pub fn flags(record: &Record<'_>) -> impl Iterator<Item = &'static str> {
    let flags = [
        ("failed", record.failed()),
        ("cancelled", record.cancelled()),
        ("panicked", record.panicked()),
        ("truncated", record.truncated()),
    ];
    flags.into_iter().filter_map(|(name, is_set)| is_set.then_some(name))
}

/// How much was lost, and its unit. OCaml counts lost words, not records.
pub fn gap_size(gap: &Gap<'_>) -> (u64, &'static str) {
    if gap.words > 0 { (gap.words, "word") } else { (gap.records, "record") }
}

/// The code for a gap's cause in JSON and in exports.
pub fn cause_name(cause: GapCause) -> &'static str {
    match cause {
        GapCause::BeforeAttach => "before_attach",
        GapCause::FellBehind => "fell_behind",
        GapCause::Damaged => "damaged",
    }
}
