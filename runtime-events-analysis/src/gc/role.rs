//! What each event means for the GC statistics. Events match by name, since ids differ by version.

use runtime_events::tools::{Event, Origin};

use crate::spans::Span;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GcRole {
    /// A phase, and the total that each instance adds 1 to.
    Phase(Option<Total>),
    /// A counter whose values add up.
    Amount(Total),
    DomainBegins,
    DomainEnds,
    /// Recording was paused or resumed.
    PausedOrResumed,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Total {
    MinorCollections,
    MajorCollections,
    ForcedCollections,
    Compactions,
    MinorBytes,
    PromotedBytes,
    MajorWords,
}

pub const TOTALS: usize = Total::MajorWords as usize + 1;

/// The phases that stop the program. They nest, and only the outermost is a pause. A blocked domain
/// collects in `stw_handler` alone; `empty_minor`, if written, covers work that no other does.
/// `Gc.major_slice`, and a domain that is ending, do the major heap's work outside `major`. The
/// `explicit_` phases are not listed, because the program's finalisers run inside them.
const PAUSES: [&str; 9] = [
    "major",
    "major_slice",
    "major_finish_marking",
    "major_finish_sweeping",
    "minor",
    "empty_minor",
    "stw_leader",
    "stw_handler",
    "interrupt_remote",
];

/// Whether the program is paused during this phase.
pub fn is_pause_phase(event: &Event) -> bool {
    event.origin() == Origin::Phase && PAUSES.contains(&event.name())
}

/// Whether `span` is a whole pause, and is inside no other. Phases that began before `since_ns` are
/// ignored: their ends may never be written.
pub fn is_pause(span: &Span, around: &[Span], since_ns: u64) -> bool {
    let counts =
        |span: &Span| is_pause_phase(&span.event) && !span.partial && span.begin_ns >= since_ns;
    span.outcome.is_measured() && counts(span) && !around.iter().any(counts)
}

impl GcRole {
    pub fn of(event: &Event) -> Self {
        match (event.origin(), event.name()) {
            (Origin::Phase, name) => Self::Phase(match name {
                "minor" => Some(Total::MinorCollections),
                "major_gc_stw" => Some(Total::MajorCollections),
                // As `Gc.stat` counts them, which leaves out `Gc.major`.
                "explicit_gc_full_major" | "explicit_gc_compact" => Some(Total::ForcedCollections),
                "compaction" => Some(Total::Compactions),
                _ => None,
            }),
            // Every version writes these two. The same amounts in words, from 5.5, add nothing.
            (Origin::Counter, "minor_allocated") => Self::Amount(Total::MinorBytes),
            (Origin::Counter, "minor_promoted") => Self::Amount(Total::PromotedBytes),
            (Origin::Counter, "major_allocated_words" | "major_slice_alloc_words") => {
                Self::Amount(Total::MajorWords)
            }
            (Origin::Lifecycle, "domain_spawn") => Self::DomainBegins,
            (Origin::Lifecycle, "domain_terminate" | "ring_stop") => Self::DomainEnds,
            (Origin::Lifecycle, "ring_pause" | "ring_resume") => Self::PausedOrResumed,
            _ => Self::Other,
        }
    }
}
