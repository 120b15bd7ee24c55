//! Copies a ring file's history while its writer runs.

use std::collections::BTreeMap;

use super::ring::load_all;
use super::ring_file::{RingFile, padded_text};
use crate::atomics::{Acquire, AtomicU64, Relaxed, fence};
use crate::format::WORD_BYTES;
use crate::format::history::key::KeyKind;
use crate::format::history::note::{self, Note};
use crate::format::history::parts::{first_word, kind, parts};
use crate::format::history::totals::{BUCKETS, CELL_WORDS, Row, TALLY_CELLS, mark, tally};
use crate::format::history::{Area, HistoryLayout, INCIDENT_WORDS, checksum, entry, word};
use crate::model::read_error::Warnings;
use crate::model::{History, HistoryAreas, Refused, Totals};

/// How many times to try copying a note or an incident that keeps changing.
const TRIES: usize = 4;

impl RingFile {
    /// The copy's events are not filled in. `None` if the file has no history, or a damaged one.
    pub(crate) fn history(&self, areas: HistoryAreas, warnings: &mut Warnings) -> Option<History> {
        let layout = self.history_layout(warnings)?;
        let used = |area: Area, is_wanted: bool| {
            let bytes = self
                .field(word::USED.start + area as usize)
                .min(layout.sizes[area as usize] as u64);
            let words = if is_wanted { bytes as usize / WORD_BYTES } else { 0 };
            &self.words()[layout.offset_of(area) / WORD_BYTES..][..words]
        };
        let notes = used(Area::OpenSpans, areas.open_spans).chunks_exact(note::WORDS);
        let entries = used(Area::Incidents, areas.incidents).chunks_exact(INCIDENT_WORDS);
        let refused = |area: Area| self.field(word::REFUSED.start + area as usize);
        let history = History {
            areas,
            key_field: self.text(word::KEY_FIELD),
            refused: Refused {
                totals: refused(Area::Totals),
                open_spans: refused(Area::OpenSpans),
                incidents: refused(Area::Incidents),
            },
            totals: copy_totals(used(Area::Totals, areas.totals)),
            open_spans: notes.filter_map(copy_note).collect(),
            incidents: entries.filter_map(copy_incident).collect(),
            ..History::default()
        };
        self.mapping.release_from(layout.offset);
        Some(history)
    }

    fn history_layout(&self, warnings: &mut Warnings) -> Option<HistoryLayout> {
        if (word::OFFSET..=word::CHECKSUM).all(|index| self.field(index) == 0) {
            return None;
        }
        let sizes = std::array::from_fn(|area| self.field(word::SIZES.start + area));
        let offset = self.field(word::OFFSET);
        let end = sizes.into_iter().try_fold(offset, u64::checked_add);
        let what = if self.field(word::CHECKSUM) != checksum(|index| self.field(index)) {
            "has a damaged header: the description of its history is wrong"
        } else if end.is_none_or(|end| end > size_of_val(self.words()) as u64) {
            "is cut short, inside its history"
        } else {
            return Some(HistoryLayout {
                offset: offset as usize,
                sizes: sizes.map(|size| size as usize),
            });
        };
        warnings.note(&self.path, format!("{what}; only its rings are read"));
        None
    }
}

fn copy_note(words: &[AtomicU64]) -> Option<Box<[u64]>> {
    let note = Note(words.first_chunk()?);
    let copy = (0..TRIES).find_map(|_| note.copy())?;
    let rest = [note::word::LABEL, note::word::BEGIN_NS, note::word::PARENT, note::word::POLLED_NS];
    let first = first_word(kind::OPEN, (copy.0[note::word::ORIGIN] as u32).into(), rest.len());
    Some([&[first], &rest.map(|index| copy.0[index])[..], copy.fields()].concat().into())
}

fn copy_incident(words: &[AtomicU64]) -> Option<Box<[u64]>> {
    let mut copy = [0; INCIDENT_WORDS - 1];
    (0..TRIES).find(|_| entry::read(words, &mut copy))?;
    Some(copy[..parts(&copy).last()?.range().end].into())
}

fn copy_totals(words: &[AtomicU64]) -> Vec<Totals> {
    let (mut all, mut cell) = (BTreeMap::<usize, (Totals, Vec<u64>)>::new(), 0);
    while let Some(first) =
        words[(cell * CELL_WORDS).min(words.len())..].first_chunk::<CELL_WORDS>()
    {
        let head = first[0].load(Relaxed);
        // ORDERING: pairs with the release of a tally's mark, which follows the stores of its key.
        fence(Acquire);
        let mut len = 1;
        if head & mark::MASK == mark::TALLY {
            let histogram =
                words.get(cell * CELL_WORDS + tally::HISTOGRAM..(cell + TALLY_CELLS) * CELL_WORDS);
            let totals = Totals {
                id: cell as u32 + 1,
                event: head as u16,
                key_kind: KeyKind::from_byte((head >> 16) as u8).unwrap_or(KeyKind::Other),
                key: padded_text(load_all(&first[tally::KEY])),
                ..Totals::default()
            };
            all.extend(histogram.map(|counts| (cell, (totals, load_all(counts).collect()))));
            len = TALLY_CELLS;
        } else if head & mark::MASK == mark::ROW {
            if let Some((totals, buckets)) = all.get_mut(&(head as u32 as usize)) {
                add_row(totals, buckets, Row::in_cell(first));
            }
        }
        cell += len;
    }
    // ORDERING: pairs with the release of a row's count, so that the rings are no older than this.
    fence(Acquire);
    let counted = all.into_values().filter(|(totals, _)| totals.count > 0);
    let with_buckets = counted.map(|(totals, buckets)| {
        let buckets = (0..).zip(buckets).filter(|&(_, count)| count > 0).collect();
        Totals { buckets, ..totals }
    });
    with_buckets.collect()
}

fn add_row(totals: &mut Totals, buckets: &mut [u64], row: &Row) {
    let add = |sum: &mut u64, word: &AtomicU64| *sum = sum.saturating_add(word.load(Relaxed));
    add(&mut totals.count, &row.count);
    add(&mut totals.repeated_ns, &row.repeated_ns);
    let outcomes = [&mut totals.cancelled, &mut totals.panicked, &mut totals.failed];
    outcomes.into_iter().zip(&row.outcomes).for_each(|(sum, word)| add(sum, word));
    let [low, high] = row.sum_ns.each_ref().map(|word| u128::from(word.load(Relaxed)));
    totals.sum_ns = totals.sum_ns.saturating_add(high << u64::BITS | low);
    totals.max_ns = totals.max_ns.max(row.max_ns.load(Relaxed));
    for (sum, count) in buckets.iter_mut().zip(&row.buckets) {
        *sum = sum.saturating_add(count.load(Relaxed).into());
    }
    let last = &mut buckets[row.last_bucket.load(Relaxed) as usize % BUCKETS];
    *last = last.saturating_add(1);
    buckets[0] = buckets[0].saturating_sub(1);
}
