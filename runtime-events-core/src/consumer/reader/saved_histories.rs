//! Chooses among the copies that recordings have of one process's history.

use std::collections::BTreeMap;

use crate::model::HistoryAreas;
use crate::recording::history::areas_of;
use crate::recording::scan::StoredChunk;

/// Incidents are taken from this many of the latest copies, since a later one may have lost some.
const COPIES_OF_INCIDENTS: usize = 4;

/// The chunks of all copies, by sequence number.
#[derive(Debug, Default)]
pub(super) struct SavedHistories(BTreeMap<u64, StoredChunk>);

impl SavedHistories {
    pub(super) fn add(&mut self, stored: &StoredChunk) {
        self.0.entry(stored.header.sequence).or_insert_with(|| stored.clone());
    }

    /// The chunks to read for `areas`, each with the areas to take from it. `last_state` gives the
    /// sequence number of a process's last state chunk.
    pub(super) fn chunks_for(
        &self,
        mut areas: HistoryAreas,
        last_state: impl Fn(u64) -> u64,
    ) -> Vec<(StoredChunk, HistoryAreas)> {
        let (latest_first, mut chosen) = (Vec::from_iter(self.0.values().rev()), Vec::new());
        let mut copies_left = if areas.incidents { COPIES_OF_INCIDENTS } else { 0 };
        for copy in latest_first.chunk_by(|a, b| a.header.first_ns == b.header.first_ns) {
            let (header, has) = (copy[0].header, areas_of(copy[0].header.last_ns));
            let wanted = HistoryAreas {
                totals: areas.totals && has.totals,
                // Later records may have ended the spans that an earlier copy lists as open.
                open_spans: areas.open_spans
                    && has.open_spans
                    && header.sequence > last_state(header.subject),
                incidents: copies_left > 0 && has.incidents,
            };
            areas.totals &= !has.totals;
            areas.open_spans = false;
            copies_left -= usize::from(wanted.incidents);
            if wanted.totals || wanted.open_spans || wanted.incidents {
                chosen.extend(copy.iter().map(|&stored| (stored.clone(), wanted)));
            }
        }
        chosen
    }
}
