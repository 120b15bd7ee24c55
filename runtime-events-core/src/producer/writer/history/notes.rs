//! Gives open spans their notes, adds late fields to them, and frees them.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::lane::{Frame, Lane};
use crate::format::history::Area;
use crate::format::history::note::{FIELD_WORDS, Note, Opening, PRESENT, word};
use crate::format::history::parts::{self, PartList, parts};
use crate::format::record::Header;
use crate::format::ring::{FrameLabel, STACK_FRAMES};
use crate::producer::file::history::details::Taken;
use crate::producer::file::history::tallies::{KeyId, TallyId};
use crate::producer::file::history::{History, NOTE_BATCH, NoteId};

/// The fields of a begin get this many words. The rest are for late ones, such as an error.
const BEGIN_WORDS: usize = 19;
/// A note's `ORIGIN` has its key, and above that the note of the poll in which the span began.
const KEY_SHIFT: u32 = 32;
const PARENT_SHIFT: u32 = KEY_SHIFT + KeyId::BITS;

/// A span that begins.
#[derive(Clone, Copy)]
pub(crate) struct Begin<'a> {
    pub(crate) label: FrameLabel,
    pub(crate) time_ns: u64,
    /// How many spans are open around it, or at least `STACK_FRAMES`.
    pub(crate) depth: usize,
    pub(crate) header: Header,
    pub(crate) fields: &'a [u64],
}

/// The writer's own words of a note.
pub(super) trait NoteExt {
    fn key(self) -> KeyId;
    fn tally(self) -> TallyId;
    fn parent_id(self) -> NoteId;
    /// The time in slow children, and the index of the span's detail.
    fn children(self) -> (u64, Option<u32>);
    fn set_children(self, ns: u64, detail: Option<u32>);
    /// The event of the last record of fields, and its first words.
    fn last_fields<const N: usize>(self) -> Option<(u16, [u64; N])>;
}

impl NoteExt for Note<'_> {
    #[inline(always)]
    fn key(self) -> KeyId {
        KeyId((self.get(word::ORIGIN) >> KEY_SHIFT) as u16 % (1 << KeyId::BITS))
    }

    fn tally(self) -> TallyId {
        TallyId::new(FrameLabel(self.get(word::LABEL)).id(), self.key())
    }

    fn parent_id(self) -> NoteId {
        NoteId::new((self.get(word::ORIGIN) >> PARENT_SHIFT) as u32)
    }

    fn children(self) -> (u64, Option<u32>) {
        let children = self.get(word::CHILDREN);
        (children >> 16 << 8, u32::from(children as u16).checked_sub(1))
    }

    fn last_fields<const N: usize>(self) -> Option<(u16, [u64; N])> {
        let (end, mut last) = (word::FIELDS + usize::from(self.get(word::STATE) as u8), None);
        let mut next = word::FIELDS;
        while next < end.min(self.0.len()) {
            last = Some(next);
            next += parts::len(self.get(next)).max(1);
        }
        let (first, end) = (last?, next.min(self.0.len()));
        let word = |index| if first + 1 + index < end { self.get(first + 1 + index) } else { 0 };
        Some((self.get(first) as u16, std::array::from_fn(word)))
    }

    // Time is rounded down to 256 ns, which leaves room for years.
    fn set_children(self, ns: u64, detail: Option<u32>) {
        let detail = detail.map_or(0, |index| index as u16 + 1);
        self.set(word::CHILDREN, (ns >> 8).min(u64::MAX >> 16) << 16 | u64::from(detail));
    }
}

impl Lane {
    /// Opens `note` for `begin`. `parent` is a label, and the id of its note.
    #[inline(always)]
    fn open(&self, note: Note<'_>, label: u64, begin: Begin<'_>, parent: (u64, NoteId)) {
        let Begin { time_ns: begin_ns, header, fields, .. } = begin;
        let mut origin = u64::from(self.shared.tid.load(Relaxed));
        origin |= (parent.1.index() as u64) << PARENT_SHIFT;
        let (event, bytes) = (header.id(), header.small() as usize);
        if !fields.is_empty() && self.history.has_key(event) {
            let key = self.key((event, KeyId::NONE), (event, fields), begin_ns);
            origin |= u64::from(key.0) << KEY_SHIFT;
        }
        let fields = (!fields.is_empty()).then(|| parts::fields(event, bytes, fields, BEGIN_WORDS));
        note.open(Opening { label, begin_ns, parent: parent.0, origin, fields });
    }

    #[inline(never)]
    fn key(&self, span: (u16, KeyId), fields: (u16, &[u64]), now_ns: u64) -> KeyId {
        self.needs_stack(span.0);
        self.history.key(span, fields, now_ns)
    }

    /// Keeps the fields of a sync span.
    #[inline(always)]
    pub(crate) fn begin_sync(&self, begin: Begin<'_>) {
        let Begin { label, time_ns: begin_ns, depth, .. } = begin;
        if let Some(note) = self.shared.notes.get(depth).map(Note) {
            note.free();
            self.open(
                note,
                Frame { depth, label, begin_ns }.note_label(),
                begin,
                (0, NoteId::NONE),
            );
        }
    }

    /// Gives an async span its note. `parent` is the instance that the program has named, or 0.
    #[inline(always)]
    pub(crate) fn begin_async(&'static self, begin: Begin<'_>, parent: Option<u64>) -> NoteId {
        let count = self.own.free_note_count.get().wrapping_sub(1);
        let id = match self.own.free_notes.get(count) {
            Some(id) => {
                self.own.free_note_count.set(count);
                NoteId::new(id.get())
            }
            None => self.take_notes(begin.time_ns),
        };
        let (stack, outer) = (self.stack(), begin.depth.wrapping_sub(1));
        let parent = match parent {
            None if outer < STACK_FRAMES => {
                (stack.frame(outer).label.0 | PRESENT, stack.note_id(outer))
            }
            None | Some(0) => (0, NoteId::NONE),
            Some(instance) => (FrameLabel::new(0, instance).0, NoteId::NONE),
        };
        if let Some(words) = self.history.notes.get(id.index()) {
            self.open(Note(words), begin.label.0, begin, parent);
        }
        self.enter_poll(begin.depth, id);
        id
    }

    /// Lets the children of a poll that begins at `depth` find its span's note.
    #[inline(always)]
    pub(crate) fn enter_poll(&self, depth: usize, id: NoteId) {
        if let Some(word) = self.shared.note_ids.get(depth) {
            word.store(id.0, Relaxed);
        }
    }

    #[cold]
    #[inline(never)]
    fn take_notes(&self, now_ns: u64) -> NoteId {
        let mut ids = [0; NOTE_BATCH];
        let count = self.history.take_notes(&mut ids, now_ns);
        let Some((&last, rest)) = ids[..count].split_last() else {
            self.history.refuse(Area::OpenSpans);
            return NoteId::NONE;
        };
        self.own.free_notes.iter().zip(rest).for_each(|(cell, &id)| cell.set(id));
        self.own.free_note_count.set(rest.len());
        NoteId::new(last)
    }

    /// The note of an async span, if it still is that span's.
    #[inline(always)]
    pub(super) fn async_note(&self, id: NoteId, label: FrameLabel) -> Option<Note<'static>> {
        self.history.notes.get(id.index()).map(Note).filter(|note| note.has_label(label.0))
    }

    /// Does nothing and returns false if this thread has as many free notes as it can hold.
    #[inline(always)]
    pub(super) fn free_note_quickly(&self, note: Note<'_>, id: NoteId) -> bool {
        let count = self.own.free_note_count.get();
        let Some(cell) = self.own.free_notes.get(count) else { return false };
        note.free();
        cell.set(id.index() as u32);
        self.own.free_note_count.set(count + 1);
        true
    }

    #[inline]
    pub(super) fn free_note(&self, note: Note<'_>, id: NoteId) {
        while !self.free_note_quickly(note, id) {
            self.return_notes();
        }
    }

    #[cold]
    #[inline(never)]
    fn return_notes(&self) {
        let upper_half = |index: usize| self.own.free_notes[NOTE_BATCH + index].get();
        self.history.return_notes(&std::array::from_fn::<_, NOTE_BATCH, _>(upper_half));
        self.own.free_note_count.set(NOTE_BATCH);
    }

    /// Gives back all of this thread's free notes.
    pub(crate) fn return_all_notes(&self) {
        let (ids, count) =
            (self.own.free_notes.each_ref().map(Cell::get), self.own.free_note_count.take());
        self.history.return_notes(&ids[..count]);
    }

    /// The note of an open frame's span. A sync span without fields gets one only now.
    pub(super) fn needed_note(&'static self, frame: Frame) -> Option<Note<'static>> {
        let Frame { depth, label, begin_ns: time_ns } = frame;
        if !frame.is_async() && !label.is_phase() && self.stack().note(frame).is_none() {
            self.begin_sync(Begin { label, time_ns, depth, header: Header(0), fields: &[] });
        }
        self.stack().note(frame)
    }

    /// The span's detail, if it has one that no other thread is using.
    pub(super) fn detail(&self, note: Note<'_>) -> Option<Taken> {
        self.history.details.of(note.children().1?, note.get(word::LABEL))
    }

    /// Like `detail`, but gives the span one if it has none.
    pub(super) fn needed_detail(&self, note: Note<'_>) -> Option<Taken> {
        self.detail(note).or_else(|| {
            let (hint, label) = (self.own.freed_detail.get(), note.get(word::LABEL));
            let taken = self.history.details.take_new(hint, label)?;
            note.set_children(note.children().0, Some(taken.index));
            Some(taken)
        })
    }

    /// Adds late fields to the async span `instance`, or else to the sync span that began at
    /// `begin_ns`. They replace earlier ones from the same place.
    #[inline(never)]
    pub(crate) fn add_fields(
        &'static self,
        (instance, id, begin_ns): (u64, NoteId, u64),
        (header, payload): (Header, &[u64]),
        now_ns: u64,
    ) {
        let is_target = |note: &Note<'_>| FrameLabel(note.get(word::LABEL)).instance() == instance;
        let on_stack = || self.needed_note(self.stack().find(begin_ns)?);
        let note = self.history.notes.get(id.index()).map(Note).filter(is_target);
        let Some(note) = note.or_else(on_stack).filter(|_| !payload.is_empty()) else { return };
        let event = header.id();
        if self.history.has_key(event) {
            let span = (FrameLabel(note.get(word::LABEL)).id(), note.key());
            let changed = span.1.0 ^ self.key(span, (event, payload), now_ns).0;
            note.set(word::ORIGIN, note.get(word::ORIGIN) ^ u64::from(changed) << KEY_SHIFT);
        }
        if !append_fields(note, header, payload) {
            replace_fields(note, header, payload);
        }
    }

    /// Follows the stack's frames, which move when one that is not the innermost is removed.
    #[cold]
    pub(super) fn close_gap(&'static self, removed: Frame) {
        let stack = self.stack();
        for inner in stack.frames(stack.depth()).skip(removed.depth + 1) {
            let depth = inner.depth - 1;
            self.stamps[depth].set(self.stamps[inner.depth].get());
            self.enter_poll(depth, stack.note_id(inner.depth));
            let copy = stack.note(inner).filter(|_| !inner.is_async()).and_then(Note::copy);
            let (Some(copy), note) = (copy, Note(&self.shared.notes[depth])) else { continue };
            let [label, begin_ns, origin] =
                [word::LABEL, word::BEGIN_NS, word::ORIGIN].map(|index| copy.0[index]);
            let fields = copy.fields().split_first().map(|(&first, rest)| (first, rest));
            note.free();
            note.open(Opening { label, begin_ns, parent: 0, origin, fields });
            note.set(word::CHILDREN, copy.0[word::CHILDREN]);
        }
    }
}

/// Adds the fields whole, unless the note has no room for them or has some of the same event.
#[inline(always)]
fn append_fields(note: Note<'_>, header: Header, payload: &[u64]) -> bool {
    let ((state, len), mut next) = (note.state(), 0);
    while next < len {
        let first = note.get(word::FIELDS + next);
        if first as u16 == header.id() {
            return false;
        }
        next += parts::len(first).max(1);
    }
    let (first, _) = parts::fields(header.id(), header.small() as usize, payload, FIELD_WORDS);
    len + payload.len() < FIELD_WORDS
        && note.write_fields(state, len, [first].into_iter().chain(payload.iter().copied()))
}

#[inline(never)]
fn replace_fields(note: Note<'_>, header: Header, payload: &[u64]) {
    let Some(copy) = note.copy() else { return };
    let (earlier, event) = (copy.fields(), header.id());
    let same = parts(earlier).find(|part| part.payload().0 == event);
    // The latest fields may be an error, so they displace other late ones if they must.
    let needed = 1 + payload.len().min(FIELD_WORDS - BEGIN_WORDS - 2);
    let displaced = (parts(earlier).skip(1).last())
        .filter(|_| same.is_none() && earlier.len() + needed > FIELD_WORDS);
    let replaced = same.or(displaced).map_or(earlier.len()..earlier.len(), |part| part.range());
    let mut rest = PartList::<FIELD_WORDS>::new();
    rest.extend(&earlier[replaced.end..]);
    if let Some(room @ 1..) = (rest.room() - replaced.start).checked_sub(1) {
        let (first, words) = parts::fields(event, header.small() as usize, payload, room);
        rest.extend(&[first | if displaced.is_some() { parts::CUT } else { 0 }]);
        rest.extend(words);
        note.rewrite_fields(&copy, replaced.start, rest.words());
    }
}

/// Frees the note of an async span whose end this thread cannot record.
#[cold]
pub(crate) fn release_without_lane(history: &History, id: NoteId, label: FrameLabel) {
    let note = history.notes.get(id.index()).map(Note);
    if let Some(note) = note.filter(|note| note.has_label(label.0)) {
        let detail =
            note.children().1.and_then(|index| history.details.of(index, label.0 | PRESENT));
        detail.into_iter().for_each(Taken::free);
        note.free();
        history.return_notes(&[id.index() as u32]);
        history.refuse(Area::Totals);
    }
}
