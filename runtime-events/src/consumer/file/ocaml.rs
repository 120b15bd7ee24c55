//! Reads OCaml's rings, which have no blocks, sync records or durations, into our record format.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;

use super::ring::RingView;
use crate::format::ocaml_ids::{Counter, Lifecycle, Numbering, Phase};
use crate::format::record::{Header, PREFIX_WORDS, optional, ty};
use crate::format::ring::FrameLabel;
use crate::model::{GapCause, GapInfo, Segment, UNKNOWN_DURATION, build_sync};

/// Words copied at a time: more than the longest record.
const COPY_WORDS: u64 = 1024;
/// How many begins wait for their ends. OCaml does not require a user's span to end at all.
const MAX_OPEN: usize = 256;

/// Where a copy has brought the reader.
pub(crate) struct Step {
    pub(crate) position: u64,
    /// The position of a record that made no sense.
    pub(crate) damage_at: Option<u64>,
}

/// The state of reading one of OCaml's rings.
#[derive(Debug)]
pub(crate) struct OcamlTranslator {
    domain: u32,
    /// The frames of the begins seen since the last gap that have not ended.
    open: Vec<[u64; 2]>,
    needs_sync: bool,
    /// Words at the ring's start that were gone before the reader came, until the first gap.
    pub(crate) gone_at_attach: u64,
    /// Words overwritten since the last segment.
    lost: u64,
    /// How far the search for the numbering has come.
    searched: u64,
    copy: Vec<u64>,
}

impl OcamlTranslator {
    pub(crate) fn new(domain: u32, gone_at_attach: u64) -> Self {
        let (open, copy) = (Vec::new(), Vec::new());
        Self { domain, open, needs_sync: true, gone_at_attach, lost: 0, searched: 0, copy }
    }

    pub(crate) fn open_frames(&self) -> &[u64] {
        self.open.as_flattened()
    }

    /// Forgets the open spans, so that no end is paired across what comes next.
    pub(crate) fn restart(&mut self) {
        self.open.clear();
        self.needs_sync = true;
    }

    pub(crate) fn lose(&mut self, words: u64) {
        self.lost = self.lost.saturating_add(words);
        self.restart();
    }

    /// Queues the first records at `positions`, after any gap before them. `words` is a buffer.
    pub(crate) fn fill(
        &mut self,
        view: RingView<'_>,
        positions: Range<u64>,
        queue: &mut VecDeque<Segment>,
        words: &mut Vec<u64>,
    ) -> Step {
        let mut copy = mem::take(&mut self.copy);
        let (start, intact) = copy_records(view, positions.clone(), &mut copy);
        if start > positions.start {
            self.lose(start - positions.start);
        }
        words.clear();
        let mut position = start;
        for record in whole_records(intact) {
            position += record.len() as u64;
            self.translate(record, words);
        }
        // A copy from a record's start holds that whole record, unless its length is wrong.
        let damage_at = (position == positions.start).then_some(position);
        if !words.is_empty() || damage_at.is_some() {
            let lost = mem::take(&mut self.lost);
            let early = lost.min(mem::take(&mut self.gone_at_attach));
            let gaps = [(GapCause::BeforeAttach, early), (GapCause::FellBehind, lost - early)];
            let gaps = gaps.into_iter().filter(|&(_, words)| words > 0);
            queue.extend(gaps.map(|(cause, words)| Segment::Gap(GapInfo::words(cause, words))));
        }
        if damage_at.is_some() {
            // No record crosses the ring's end, so the next lap's start is a sure place to go on.
            let next = positions.end.min(lap_end(view, position));
            queue.push_back(Segment::Gap(GapInfo::words(GapCause::Damaged, next - position)));
            self.restart();
            position = next;
        } else if !words.is_empty() {
            queue.push_back(Segment::Built(mem::take(words)));
        }
        self.copy = copy;
        Step { position, damage_at }
    }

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
                        words
                            .extend([header.with_words(PREFIX_WORDS).with_small(short).0, time_ns]);
                    }
                    long => {
                        let header = header.with_words(PREFIX_WORDS + 1).with(optional::DURATION);
                        words.extend([header.0, time_ns, long]);
                    }
                }
            }
            _ => {
                words.extend([header.with_words(record.len()).0, time_ns]);
                words.extend(payload);
            }
        }
    }

    /// Looks through the records up to `tail` for one that shows how phases are numbered.
    pub(crate) fn find_numbering(&mut self, view: RingView<'_>, tail: u64) -> Option<Numbering> {
        let mut follows_minor_counter = false;
        loop {
            let from = self.searched.max(view.head());
            if from >= tail || tail - from > view.data.len() as u64 {
                return None;
            }
            let (start, intact) = copy_records(view, from..tail, &mut self.copy);
            follows_minor_counter &= start == self.searched;
            self.searched = start;
            for record in whole_records(intact) {
                self.searched += record.len() as u64;
                let found = numbering_shown(Header(record[0]), &mut follows_minor_counter);
                if found.is_some() {
                    return found;
                }
            }
            if self.searched == from {
                return None;
            }
        }
    }
}

pub(crate) fn domain_name(domain: u32) -> String {
    format!("domain {domain}")
}

/// The pid in the `ring_start` or `domain_spawn` that opens a ring, unless it has been overwritten.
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

/// The first phase to end after the counter `minor_allocated` is `minor`, whose id differs.
fn numbering_shown(header: Header, follows_minor_counter: &mut bool) -> Option<Numbering> {
    const MINOR: u16 = Phase::Minor.id();
    const MINOR_BEFORE_53: u16 = MINOR - 1;
    const ALLOCATED: u16 = Counter::MinorAllocated.id();
    const FIRST_NEW_COUNTER: u16 = Counter::MajorHeapWords.id();
    match (header.ty(), header.id()) {
        (ty::COUNTER, ALLOCATED) => *follows_minor_counter = true,
        (ty::COUNTER, FIRST_NEW_COUNTER..) => return Some(Numbering::Since53),
        (ty::PHASE_END, id) if mem::take(follows_minor_counter) => match id {
            MINOR => return Some(Numbering::Since53),
            MINOR_BEFORE_53 => return Some(Numbering::Before53),
            _ => {}
        },
        _ => {}
    }
    None
}

fn lap_end(view: RingView<'_>, position: u64) -> u64 {
    position.saturating_add((view.data.len() - view.index(position)) as u64)
}

/// Copies the first words at `positions`. Returns those that are intact, and where they start:
/// OCaml's `head` moves a record at a time, so that is always at a record.
fn copy_records<'a>(
    view: RingView<'_>,
    Range { start, end }: Range<u64>,
    copy: &'a mut Vec<u64>,
) -> (u64, &'a [u64]) {
    let end = end.min(start.saturating_add(COPY_WORDS)).min(lap_end(view, start));
    let intact_from = view.copy(start..end, copy).max(start);
    (intact_from, &copy[(intact_from.min(end) - start) as usize..])
}

/// The records in `words`, up to the first that is not all there.
fn whole_records(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let record;
        (record, words) = words.split_at_checked(Header(*words.first()?).words())?;
        (!record.is_empty()).then_some(record)
    })
}
