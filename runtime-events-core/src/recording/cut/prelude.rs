//! A prelude: all that came before a file, with gaps in place of everything but the records of the
//! spans that were still open.

use std::collections::BTreeMap;

use crate::format::WORD_BYTES;
use crate::model::{Gap, GapCause, Item, Record, SyncRecord, Thread};
use crate::recording::open_spans::{KeptRecord, Missing};

/// A generous estimate of what a record, with its gap and sync record, adds to a compressed file.
const RECORD_BYTES: u64 = 16;

/// What has been emitted of one ring.
#[derive(Default)]
struct Progress<'a> {
    records: u64,
    tid: Option<u32>,
    stack: Vec<&'a KeptRecord>,
}

/// Drops the newest spans until the rest fit in about `max_bytes`. Returns how many it dropped.
pub(in crate::recording) fn keep_oldest(
    all: &mut BTreeMap<u64, Missing<'_>>,
    max_bytes: u64,
) -> u64 {
    let bytes = |kept: &&KeptRecord| {
        let record = Record::new(&kept.words, &kept.frame.event, &kept.thread);
        let payload_words = if kept.words.is_empty() { 0 } else { record.payload_words().len() };
        RECORD_BYTES + (payload_words * WORD_BYTES) as u64
    };
    let age = |span: &[&KeptRecord]| (span[0].frame.begin_ns, span[0].ordinal);
    let spans = all.values().flat_map(|missing| &missing.spans);
    let mut sizes: Vec<_> =
        spans.map(|span| (age(span), span.iter().map(bytes).sum::<u64>())).collect();
    sizes.sort_unstable();
    let mut total = 0;
    let too_new = sizes.iter().position(|(_, size)| {
        total += size;
        total > max_bytes
    });
    let Some(too_new) = too_new else { return 0 };
    for missing in all.values_mut() {
        missing.spans.retain(|span| age(span) < sizes[too_new].0);
    }
    (sizes.len() - too_new) as u64
}

/// Passes a process's items to `emit`, in time order. The file's own items start at `start_ns`.
pub(in crate::recording) fn items(
    missing: &Missing<'_>,
    start_ns: u64,
    mut emit: impl FnMut(Item<'_>),
) {
    let mut records: Vec<&KeptRecord> = missing.spans.iter().flatten().copied().collect();
    // A poll can be kept twice. The copy that stays open the longest is the right one.
    let key = |kept: &KeptRecord| (kept.frame.begin_ns, kept.thread.ring, kept.ordinal);
    records.sort_by_key(|kept| (key(kept), u64::MAX - kept.open_until));
    records.dedup_by(|kept, first| !kept.words.is_empty() && key(kept) == key(first));

    let mut rings = BTreeMap::<usize, Progress<'_>>::new();
    for kept in records {
        let KeptRecord { words, frame, thread, ordinal, .. } = kept;
        let ring = rings.entry(thread.ring).or_default();
        if !words.is_empty() && *ordinal >= ring.records {
            if *ordinal > ring.records || ring.tid != Some(thread.tid) {
                ring.skip_to(*ordinal, thread, frame.begin_ns, 0, &mut emit);
            }
            emit(Item::Record(Record::new(words, &frame.event, thread)));
            ring.records = ordinal.saturating_add(1);
        }
        ring.stack.retain(|open| open.open_until > ring.records.saturating_sub(1));
        ring.stack.extend((kept.open_until > *ordinal).then_some(kept));
    }
    for mark in &missing.rings {
        let ring = rings.remove(&mark.thread.ring);
        // An old time on a ring that has nothing to tell would only stretch the file's time range.
        let time_ns = if ring.is_some() { mark.last_ns } else { start_ns };
        ring.unwrap_or_default().skip_to(
            mark.records,
            &mark.thread,
            time_ns,
            mark.hidden,
            &mut emit,
        );
    }
}

impl Progress<'_> {
    /// Emits a gap for the records before `ordinal`, and then a sync record.
    fn skip_to(
        &mut self,
        ordinal: u64,
        thread: &Thread,
        time_ns: u64,
        hidden: u32,
        emit: &mut impl FnMut(Item<'_>),
    ) {
        if let records @ 1.. = ordinal.saturating_sub(self.records) {
            emit(Item::Gap(Gap {
                thread,
                time_ns,
                cause: GapCause::BeforeAttach,
                records,
                words: 0,
            }));
        }
        self.tid = Some(thread.tid);
        self.stack.retain(|open| open.open_until >= ordinal);
        let frames: Vec<_> = self.stack.iter().map(|open| open.frame.clone()).collect();
        let depth = hidden.saturating_add(frames.len() as u32);
        emit(Item::Sync(SyncRecord { thread, time_ns, depth, frames: &frames }));
    }
}
