//! Translates OCaml's rings, which have no blocks, sync records or durations, to our record format.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::numbering::Detector;
use super::ring::RingView;
use crate::atomics::Relaxed;
use crate::format::WORD_BYTES;
use crate::format::ocaml_ids::{Counter, Lifecycle, Numbering};
use crate::format::record::{Header, PREFIX_WORDS, optional, ty};
use crate::format::ring::FrameLabel;
use crate::model::{GapCause, GapInfo, Segment, UNKNOWN_DURATION, build_sync};

/// Words copied at a time. Exceeds the length of any record.
const COPY_WORDS: u64 = 1024;
/// The most open spans that are tracked. OCaml does not require a user's span to end.
const MAX_OPEN: usize = 256;
const MINOR_ALLOCATED_WORDS: u16 = 26;

#[derive(Debug, Default)]
pub(crate) struct OcamlTranslator {
    domain: u32,
    /// The frames of the spans that began after the last gap and are still open.
    open: Vec<[u64; 2]>,
    needs_sync: bool,
    /// Words that were overwritten before the reader attached. Reset at the first gap.
    pub(crate) lost_at_attach: u64,
    /// Words overwritten since the last segment.
    lost: u64,
    /// The position that `find_numbering` has reached.
    searched: u64,
    detector: Detector,
    /// The value of the previous record, if that was the counter `minor_allocated`.
    minor_bytes: Option<u64>,
    copy: Vec<u64>,
}

impl OcamlTranslator {
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(domain: u32, lost_at_attach: u64) -> Self {
        Self { domain, lost_at_attach, needs_sync: true, ..Self::default() }
    }

    #[cfg_attr(on_demand, inline)]
    pub(crate) fn open_frames(&self) -> &[u64] {
        self.open.as_flattened()
    }

    /// Forgets the open spans, so that no later end is paired with an earlier begin.
    pub(crate) fn restart(&mut self) {
        self.open.clear();
        self.needs_sync = true;
    }

    pub(crate) fn add_lost(&mut self, words: u64) {
        self.lost = self.lost.saturating_add(words);
        self.restart();
    }

    /// Queues the first records at `positions`, preceded by any gap. `words` is a scratch buffer.
    /// Returns the next position, and whether the record at `positions.start` was damaged.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn fill(
        &mut self,
        view: RingView<'_>,
        positions: Range<u64>,
        queue: &mut VecDeque<Segment>,
        words: &mut Vec<u64>,
    ) -> (u64, bool) {
        let mut copy = mem::take(&mut self.copy);
        let (start, intact) = copy_records(view, positions.clone(), &mut copy);
        if start > positions.start {
            self.add_lost(start - positions.start);
        }
        words.clear();
        let mut position = start;
        for record in whole_records(intact) {
            position += record.len() as u64;
            self.translate(record, words);
        }
        // A copy that starts at a record holds all of that record, unless its length is corrupt.
        let is_damaged = position == positions.start;
        if !words.is_empty() || is_damaged {
            let lost = mem::take(&mut self.lost);
            let early = lost.min(mem::take(&mut self.lost_at_attach));
            let gaps = [(GapCause::BeforeAttach, early), (GapCause::FellBehind, lost - early)];
            let gaps = gaps.into_iter().filter(|&(_, words)| words > 0);
            queue.extend(gaps.map(|(cause, words)| Segment::Gap(GapInfo::words(cause, words))));
        }
        if is_damaged {
            // No record wraps around the ring's end, so the next lap starts at a record.
            let next = positions.end.min(lap_end(view, position));
            queue.push_back(Segment::Gap(GapInfo::words(GapCause::Damaged, next - position)));
            self.restart();
            position = next;
        } else if !words.is_empty() {
            queue.push_back(Segment::Built(mem::take(words)));
        }
        self.copy = copy;
        (position, is_damaged)
    }

    #[cfg_attr(on_demand, inline)]
    fn translate(&mut self, record: &[u64], words: &mut Vec<u64>) {
        let &[header, time_ns, ref payload @ ..] = record else { return };
        let (ty, id) = (Header(header).ty().min(ty::CUSTOM), Header(header).id());
        if ty == ty::INTERNAL || (ty::FLUSH..ty::USER).contains(&ty) {
            return;
        }
        if mem::take(&mut self.needs_sync) {
            build_sync(words, time_ns, (self.domain, &domain_name(self.domain)), 0, &[]);
        }
        let header = Header::new(ty, id);
        let is_minor_bytes = (ty, id) == (ty::COUNTER, Counter::MinorAllocated.id());
        let minor_bytes = payload.first().copied().filter(|_| is_minor_bytes);
        let minor_bytes = mem::replace(&mut self.minor_bytes, minor_bytes);
        let label = FrameLabel::new(id, 0).0 | if ty < ty::USER { FrameLabel::PHASE } else { 0 };
        match ty {
            ty::BEGIN | ty::PHASE_BEGIN => {
                if self.open.len() == MAX_OPEN {
                    self.open.remove(0);
                }
                self.open.push([label, time_ns]);
                words.extend([header.with_words(PREFIX_WORDS).0, time_ns]);
            }
            ty::END | ty::PHASE_END => {
                let begin = self.open.iter().rposition(|frame| frame[0] == label);
                let began_ns = begin.map(|index| self.open.remove(index)[1]);
                match began_ns.map_or(UNKNOWN_DURATION, |began| time_ns.saturating_sub(began)) {
                    short @ ..=Header::MAX_SMALL => {
                        let header = header.with_words(PREFIX_WORDS).with_small(short);
                        words.extend([header.0, time_ns]);
                    }
                    long => {
                        let header = header.with_words(PREFIX_WORDS + 1).with(optional::DURATION);
                        words.extend([header.0, time_ns, long]);
                    }
                }
            }
            // OCaml 5.5.0 writes the number of bytes plus one, instead of the number of words.
            ty::COUNTER
                if id == MINOR_ALLOCATED_WORDS
                    && minor_bytes.is_some_and(|bytes| payload == [bytes.wrapping_add(1)]) =>
            {
                let allocated = payload[0] / WORD_BYTES as u64;
                words.extend([header.with_words(record.len()).0, time_ns, allocated]);
            }
            _ => {
                words.extend([header.with_words(record.len()).0, time_ns]);
                words.extend(payload);
            }
        }
    }

    /// Refines `known` with what the records before `tail` reveal about the numbering.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn find_numbering(
        &mut self,
        view: RingView<'_>,
        tail: u64,
        mut known: Numbering,
    ) -> Numbering {
        while !known.is_final() {
            let from = self.searched.max(view.head());
            if from >= tail || tail - from > view.data.len() as u64 {
                break;
            }
            let (start, intact) = copy_records(view, from..tail, &mut self.copy);
            if mem::replace(&mut self.searched, start) != start {
                self.detector.restart();
            }
            for record in whole_records(intact) {
                known = known.refined(self.detector.see(Header(record[0]), self.searched));
                self.searched += record.len() as u64;
            }
            if self.searched == from {
                break;
            }
        }
        known
    }

    /// If the ring ends in counters whose names the next few records will reveal, their position.
    pub(crate) fn unnamed_from(&self) -> Option<u64> {
        self.detector.counters_from
    }
}

#[cfg_attr(on_demand, inline)]
pub(crate) fn domain_name(domain: u32) -> String {
    format!("domain {domain}")
}

/// The pid in the `ring_start` or `domain_spawn` that opens a ring, unless it has been overwritten.
#[cfg_attr(on_demand, inline)]
pub(crate) fn opening_pid(view: RingView<'_>) -> Option<u32> {
    let (tail, mut copy) = (view.tail(), Vec::new());
    if tail == 0 || view.head() != 0 {
        return None;
    }
    whole_records(copy_records(view, 0..tail, &mut copy).1).find_map(|record| {
        let &[header, _, pid] = record else { return None };
        let step = Lifecycle::from_id(Header(header).id());
        let opens = Header(header).ty() == ty::LIFECYCLE
            && matches!(step, Some(Lifecycle::RingStart | Lifecycle::DomainSpawn));
        u32::try_from(pid).ok().filter(|_| opens)
    })
}

/// The time of the ring's `ring_stop` record. OCaml's header has no exit status, but `exit` writes this
/// record, whereas a signal, a crash or an uncaught exception does not.
#[cfg_attr(on_demand, inline)]
pub(crate) fn ring_stop_ns(ring: RingView<'_>) -> Option<u64> {
    // Only the few phases that stop other domains come after the record.
    const SEARCHED_WORDS: u64 = 1024;
    let ring_stop = Header::new(ty::LIFECYCLE, Lifecycle::RingStop.id()).with_words(PREFIX_WORDS);
    let tail = ring.tail();
    let start = ring.head().max(tail.saturating_sub(SEARCHED_WORDS));
    let word = |position| ring.data[ring.index(position)].load(Relaxed);
    let words: Vec<_> = (start..tail).map(word).collect();
    // A payload word can look like a header. Only a real one's lengths lead exactly to `tail`.
    let leads_to_tail = |at: usize| {
        let next = |&at: &usize| Some(at + Header(*words.get(at)?).words()).filter(|&to| to > at);
        std::iter::successors(Some(at), next).last() == Some(words.len())
    };
    let at = (0..words.len()).rfind(|&at| words[at] == ring_stop.0 && leads_to_tail(at))?;
    Some(words[at + 1])
}

fn lap_end(view: RingView<'_>, position: u64) -> u64 {
    position.saturating_add((view.data.len() - view.index(position)) as u64)
}

/// Copies the first words at `positions`. Returns the position of the intact words, and the words.
/// They start at a record, because OCaml advances `head` by whole records.
#[cfg_attr(on_demand, inline)]
fn copy_records<'a>(
    view: RingView<'_>,
    Range { start, end }: Range<u64>,
    copy: &'a mut Vec<u64>,
) -> (u64, &'a [u64]) {
    let end = end.min(start.saturating_add(COPY_WORDS)).min(lap_end(view, start));
    let intact_from = view.copy(start..end, copy).max(start);
    (intact_from, &copy[(intact_from.min(end) - start) as usize..])
}

/// The records in `words`, up to the first incomplete one.
fn whole_records(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let record;
        (record, words) = words.split_at_checked(Header(*words.first()?).words())?;
        (!record.is_empty()).then_some(record)
    })
}
