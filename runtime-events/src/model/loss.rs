//! Records that were written and not delivered, by cause.

use std::ops::AddAssign;

/// Why a stretch of a ring is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// It was overwritten before the reader came, or lies outside a recording.
    BeforeAttach,
    /// It was overwritten while the reader was attached.
    FellBehind,
    /// Its bytes made no sense.
    Damaged,
}

/// The size and cause of one gap.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GapInfo {
    pub(crate) cause: GapCause,
    pub(crate) records: u64,
    pub(crate) words: u64,
}

impl GapInfo {
    pub(crate) fn records(cause: GapCause, records: u64) -> Self {
        Self { cause, records, words: 0 }
    }

    pub(crate) fn words(cause: GapCause, words: u64) -> Self {
        Self { cause, records: 0, words }
    }
}

/// What was lost so far. Our files count records; OCaml's tell only words.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    /// Records overwritten before the reader came.
    pub before_attach: u64,
    /// Records overwritten while it was attached.
    pub fell_behind: u64,
    /// Records in damaged blocks. Damage to a ring's last block counts as one.
    pub damaged: u64,
    /// Records dropped because their probe ran inside another.
    pub dropped_reentrant: u64,
    /// Records dropped because their thread had no ring.
    pub dropped_no_ring: u64,
    /// Records dropped because the catalog had no room for their event.
    pub dropped_no_event: u64,
    /// OCaml's words overwritten before the reader came.
    pub words_before_attach: u64,
    /// OCaml's words overwritten while it was attached.
    pub words_fell_behind: u64,
    /// OCaml's words skipped after damage.
    pub words_damaged: u64,
}

/// Counts come from files, so they may be anything.
fn total(counts: [u64; 3]) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

impl Loss {
    /// All lost records, the dropped ones included.
    #[must_use]
    pub fn records(&self) -> u64 {
        total([self.before_attach, self.fell_behind, self.damaged]).saturating_add(self.dropped())
    }

    /// Records that never reached a ring.
    #[must_use]
    pub fn dropped(&self) -> u64 {
        total([self.dropped_reentrant, self.dropped_no_ring, self.dropped_no_event])
    }

    /// All of OCaml's lost words.
    #[must_use]
    pub fn words(&self) -> u64 {
        total([self.words_before_attach, self.words_fell_behind, self.words_damaged])
    }

    pub(crate) fn count(&mut self, missing: GapInfo) {
        let (records, words) = match missing.cause {
            GapCause::BeforeAttach => (&mut self.before_attach, &mut self.words_before_attach),
            GapCause::FellBehind => (&mut self.fell_behind, &mut self.words_fell_behind),
            GapCause::Damaged => (&mut self.damaged, &mut self.words_damaged),
        };
        *records = records.saturating_add(missing.records);
        *words = words.saturating_add(missing.words);
    }
}

impl AddAssign for Loss {
    fn add_assign(&mut self, other: Self) {
        for (sum, count) in [
            (&mut self.before_attach, other.before_attach),
            (&mut self.fell_behind, other.fell_behind),
            (&mut self.damaged, other.damaged),
            (&mut self.dropped_reentrant, other.dropped_reentrant),
            (&mut self.dropped_no_ring, other.dropped_no_ring),
            (&mut self.dropped_no_event, other.dropped_no_event),
            (&mut self.words_before_attach, other.words_before_attach),
            (&mut self.words_fell_behind, other.words_fell_behind),
            (&mut self.words_damaged, other.words_damaged),
        ] {
            *sum = sum.saturating_add(count);
        }
    }
}
