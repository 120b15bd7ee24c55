//! Counts of the records that were written but not delivered, by cause.

use std::ops::AddAssign;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapCause {
    /// Overwritten before the reader attached, or outside the range of a recording.
    BeforeAttach,
    /// Overwritten while the reader was attached.
    FellBehind,
    Damaged,
}

/// A [`Gap`](super::Gap) without its thread and time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GapInfo {
    pub(crate) cause: GapCause,
    pub(crate) records: u64,
    pub(crate) words: u64,
}

impl GapInfo {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn records(cause: GapCause, records: u64) -> Self {
        Self { cause, records, words: 0 }
    }

    pub(crate) fn words(cause: GapCause, words: u64) -> Self {
        Self { cause, records: 0, words }
    }
}

/// The loss so far, by [`GapCause`] or reason for dropping. Only the `words_` fields apply to
/// OCaml's files, which do not count records.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Loss {
    pub before_attach: u64,
    pub fell_behind: u64,
    /// Damage to a ring's last block counts as one record.
    pub damaged: u64,
    /// Dropped because the probe ran inside another probe.
    pub dropped_reentrant: u64,
    pub dropped_no_ring: u64,
    /// Dropped because the catalog had no room for the event.
    pub dropped_no_event: u64,
    pub words_before_attach: u64,
    pub words_fell_behind: u64,
    pub words_damaged: u64,
}

/// Saturates, because the counts come from untrusted files.
#[cfg_attr(on_demand, inline)]
fn total(counts: [u64; 3]) -> u64 {
    counts.into_iter().fold(0, u64::saturating_add)
}

impl Loss {
    /// All lost records, including dropped ones.
    #[cfg_attr(on_demand, inline)]
    pub fn records(&self) -> u64 {
        total([self.before_attach, self.fell_behind, self.damaged]).saturating_add(self.dropped())
    }

    /// Records that never reached a ring.
    #[cfg_attr(on_demand, inline)]
    pub fn dropped(&self) -> u64 {
        total([self.dropped_reentrant, self.dropped_no_ring, self.dropped_no_event])
    }

    #[cfg_attr(on_demand, inline)]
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
    #[cfg_attr(on_demand, inline)]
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
