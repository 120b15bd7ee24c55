//! What each event means for the collector's figures. It goes by name, since ids differ by version.

use runtime_events::tools::{Event, Origin};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A phase: whether the program stands still in it, and what each one adds 1 to.
    Phase {
        is_pause: bool,
        counts: Option<Tally>,
    },
    /// A counter whose values add up.
    Amount(Tally),
    DomainBegins,
    DomainEnds,
    /// Recording was paused or resumed.
    Switched,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tally {
    MinorCollections,
    MajorCollections,
    ForcedCollections,
    Compactions,
    MinorBytes,
    MinorWords,
    PromotedBytes,
    PromotedWords,
    MajorWords,
}

pub const TALLIES: usize = Tally::MajorWords as usize + 1;

/// These nest in many ways, and only the outermost is a pause. A blocked domain collects in
/// `stw_handler` alone; `empty_minor`, where it is written, holds work that no other phase does.
const PAUSES: [&str; 6] =
    ["major", "minor", "empty_minor", "stw_leader", "stw_handler", "interrupt_remote"];

impl Role {
    pub fn of(event: &Event) -> Self {
        match (event.origin(), event.name()) {
            (Origin::Phase, name) => {
                let counts = match name {
                    "minor" => Some(Tally::MinorCollections),
                    "major_gc_stw" => Some(Tally::MajorCollections),
                    // As `Gc.stat` counts them, which leaves out `Gc.major`.
                    "explicit_gc_full_major" | "explicit_gc_compact" => {
                        Some(Tally::ForcedCollections)
                    }
                    "compaction" => Some(Tally::Compactions),
                    _ => None,
                };
                Self::Phase { is_pause: PAUSES.contains(&name), counts }
            }
            (Origin::Counter, "minor_allocated") => Self::Amount(Tally::MinorBytes),
            (Origin::Counter, "minor_allocated_words") => Self::Amount(Tally::MinorWords),
            (Origin::Counter, "minor_promoted") => Self::Amount(Tally::PromotedBytes),
            (Origin::Counter, "minor_promoted_words") => Self::Amount(Tally::PromotedWords),
            (Origin::Counter, "major_allocated_words") => Self::Amount(Tally::MajorWords),
            (Origin::Lifecycle, "domain_spawn") => Self::DomainBegins,
            (Origin::Lifecycle, "domain_terminate" | "ring_stop") => Self::DomainEnds,
            (Origin::Lifecycle, "ring_pause" | "ring_resume") => Self::Switched,
            _ => Self::Other,
        }
    }
}
