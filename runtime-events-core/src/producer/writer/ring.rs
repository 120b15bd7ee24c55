//! The writing side of one ring. It maintains the invariants in `format::ring`, and also these:
//!
//! 1. One thread owns a `Writer`. A signal handler or an allocator may re-enter it at any point.
//! 2. Between `enter` and `leave`, `limit` is `BUSY` (the busy mark): nested probes touch nothing.
//! 3. Positions are kept in private memory. No value read from the file ever selects an address.
//! 4. A `Limit` never leaves this file, so every slot lies within the current block.
//!
//! The writer never waits, so slow readers lose records.

use std::cell::Cell;
use std::sync::atomic::{Ordering::SeqCst, compiler_fence};
use std::{ptr, slice};

use crate::atomics::{AtomicU64, Relaxed, Release, fence};
use crate::format::record::{Header, PREFIX_WORDS, internal, ty};
use crate::format::ring::{
    BLOCK_WORDS, FRAME_WORDS, FrameLabel, HEADER_WORDS, STACK_FRAMES, SYNC_FRAMES, StackState,
    ThreadName, sync, word,
};

const BLOCK: u64 = BLOCK_WORDS as u64;

/// The position up to which records may be written without the cold path.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Limit(u64);

impl Limit {
    const BUSY: Self = Self(0);
    /// Below the end of any record, so that the next probe takes the cold path.
    const NO_ROOM: Self = Self(1);
}

/// A ring's memory.
#[derive(Clone, Copy)]
pub(crate) struct Ring {
    pub(crate) header: &'static [AtomicU64; HEADER_WORDS],
    /// The length is a power of two, and a whole number of blocks.
    pub(crate) data: &'static [AtomicU64],
}

/// The state that passes from one owner of a ring to the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub(crate) head: u64,
    pub(crate) tail: u64,
    pub(crate) records: u64,
}

/// The thread that sync records name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Owner {
    pub(crate) tid: u32,
    pub(crate) name: ThreadName,
}

impl Owner {
    const NOBODY: Self = Self { tid: 0, name: ThreadName::EMPTY };
}

pub(crate) struct Writer {
    limit: Cell<Limit>,
    tail: Cell<u64>,
    /// The base address for the current lap: position `p` is at `lap_origin + p`.
    lap_origin: Cell<*const AtomicU64>,
    header: Cell<*const [AtomicU64; HEADER_WORDS]>,
    records: Cell<u64>,
    stack: Cell<StackState>,
    head: Cell<u64>,
    ring: Cell<Option<Ring>>,
    owner: Cell<Owner>,
}

impl Writer {
    pub(crate) const fn new() -> Self {
        Self {
            limit: Cell::new(Limit::NO_ROOM),
            tail: Cell::new(0),
            lap_origin: Cell::new(ptr::null()),
            header: Cell::new(ptr::null()),
            records: Cell::new(0),
            stack: Cell::new(StackState(0)),
            head: Cell::new(0),
            ring: Cell::new(None),
            owner: Cell::new(Owner::NOBODY),
        }
    }

    /// Sets the busy mark, and returns what it replaced.
    ///
    /// If a signal handler runs between the load and the store, we may get an earlier block's
    /// limit. That limit is below `tail`, so the record takes the cold path.
    #[inline(always)]
    fn enter(&self) -> Limit {
        let limit = self.limit.replace(Limit::BUSY);
        // ORDERING: pairs with the fence in a signal handler's `leave`, on this thread. Positions
        // are loaded only once the mark is set.
        compiler_fence(SeqCst);
        limit
    }

    #[inline(always)]
    fn leave(&self, limit: Limit) {
        // ORDERING: pairs with the fence in a signal handler's `enter`, on this thread. Positions
        // are stored before the mark is cleared.
        compiler_fence(SeqCst);
        self.limit.set(limit);
    }

    /// Sets the busy mark for the cold path. Returns false if it was set already.
    #[inline]
    pub(crate) fn try_enter(&self) -> bool {
        self.enter() != Limit::BUSY
    }

    /// Undoes `try_enter`. Without `has_room`, the next probe takes the cold path too.
    #[inline]
    pub(crate) fn leave_cold_path(&self, has_room: bool) {
        self.leave(if has_room { self.limit() } else { Limit::NO_ROOM });
    }

    /// The end of the current block.
    #[inline]
    fn limit(&self) -> Limit {
        match self.ring.get() {
            Some(_) => Limit(self.tail.get().next_multiple_of(BLOCK).max(Limit::NO_ROOM.0)),
            None => Limit::NO_ROOM,
        }
    }

    /// The hot path: sets the busy mark and returns a slot of `words` words, or does neither.
    #[inline(always)]
    pub(crate) fn enter_slot(&self, words: usize) -> Option<Slot<'_>> {
        let limit = self.enter();
        let slot = self.slot_below(limit, words);
        if slot.is_none() {
            self.leave(limit);
        }
        slot
    }

    /// The cold path: returns a slot of `words` words, if the current block has room.
    #[inline(always)]
    pub(crate) fn slot(&self, words: usize) -> Option<Slot<'_>> {
        self.slot_below(self.limit(), words)
    }

    #[inline(always)]
    fn slot_below(&self, limit: Limit, words: usize) -> Option<Slot<'_>> {
        let tail = self.tail.get();
        if tail + (words as u64).max(2) > limit.0 {
            return None;
        }
        // SAFETY: a limit above `NO_ROOM` is a block's end, so a ring is attached, `header` is its
        // header, and the words from `tail` to the limit lie in the lap that `lap_origin` was set
        // for. Rings are `'static`. `attach` discards the last ring's limit, and no `Slot` lives
        // across a change of block to restore an old `tail` or limit.
        let (header, words) = unsafe {
            let start = self.lap_origin.get().wrapping_add(tail as usize);
            (&*self.header.get(), slice::from_raw_parts(start, words))
        };
        Some(Slot { writer: self, header, words, tail, limit })
    }

    /// Starts writing to `ring`, whose first block must have storage. Call `announce` next.
    ///
    /// # Safety
    ///
    /// No `Slot` of this writer may be alive. The ring must be a power of two of whole blocks.
    pub(crate) unsafe fn attach(&self, ring: Ring, progress: Progress) {
        self.limit.set(Limit::BUSY);
        self.ring.set(Some(ring));
        self.header.set(ring.header);
        self.head.set(progress.head);
        self.tail.set(progress.tail);
        self.records.set(progress.records);
        self.set_lap_origin(ring);
        self.clear_stack(ring);
    }

    /// Stops writing to the ring, and returns the state for its next owner.
    pub(crate) fn detach(&self) -> Progress {
        if let Some(ring) = self.ring.take() {
            self.clear_stack(ring);
            ring.header[word::OWNER].store(0, Relaxed);
        }
        self.owner.set(Owner::NOBODY);
        Progress { head: self.head.get(), tail: self.tail.get(), records: self.records.get() }
    }

    /// Writes a sync record that names the ring's owner, if the owner has changed.
    ///
    /// # Safety
    ///
    /// As for `attach`.
    pub(crate) unsafe fn announce(
        &self,
        owner: Owner,
        time_ns: u64,
        reserve: impl FnOnce(usize) -> bool,
    ) {
        let Some(ring) = self.ring.get() else { return };
        let (known, long_name) = (self.owner.get(), owner.name.long());
        // The whole name cannot be read at every moment, so its start alone is no change.
        let is_alike = known.tid == owner.tid && known.name.short() == owner.name.short();
        if known == owner || is_alike && long_name.is_empty() {
            return;
        }
        self.owner.set(owner);
        // ORDERING: pairs with the Acquire fence before a reader's second load of the owner. A
        // reader that copied any part of this name sees that the previous owner has left.
        fence(Release);
        for (word, name) in ring.header[word::OWNER_NAME].iter().zip(owner.name.short()) {
            word.store(name, Relaxed);
        }
        for (index, word) in ring.header[word::OWNER_LONG_NAME].iter().enumerate() {
            word.store(long_name.get(index).copied().unwrap_or(0), Relaxed);
        }
        // ORDERING: pairs with the Acquire fence after a reader's first load of the owner, so that
        // the reader sees this owner's name.
        ring.header[word::OWNER].store(owner.tid.into(), Release);
        if !self.write_sync(self.limit(), time_ns) {
            // SAFETY: the caller guarantees that no `Slot` is alive.
            unsafe { self.next_block(time_ns, reserve) };
        }
    }

    /// Pads this block and opens the next. `reserve(n)` returns whether the ring's first `n` words
    /// have storage; if they do not, the ring wraps around early.
    ///
    /// # Safety
    ///
    /// As for `attach`.
    pub(crate) unsafe fn next_block(&self, time_ns: u64, reserve: impl FnOnce(usize) -> bool) {
        let Some(ring) = self.ring.get() else { return };
        let ring_words = ring.data.len() as u64;
        let mut start = self.tail.get().next_multiple_of(BLOCK);
        let padding = (start - self.tail.get()) as usize;
        if padding > 0 {
            let header = Header::new(ty::INTERNAL, internal::PADDING).with_words(padding);
            ring.data[(self.tail.get() % ring_words) as usize].store(header.0, Relaxed);
        }
        let mut head = self.head.get().max((start + BLOCK).saturating_sub(ring_words));
        if !reserve((start % ring_words + BLOCK) as usize) {
            start = start.next_multiple_of(ring_words);
            head = start;
        }
        if self.head.replace(head) != head {
            ring.header[word::HEAD].store(head, Relaxed);
            // ORDERING: pairs with the Acquire fence between a reader's copy and its load of
            // `head`. A reader that copied any word of the new lap sees the new `head`.
            fence(Release);
        }
        self.tail.set(start);
        self.set_lap_origin(ring);
        self.write_sync(Limit(start + BLOCK), time_ns);
    }

    fn set_lap_origin(&self, ring: Ring) {
        let lap_start = self.tail.get() as usize & !(ring.data.len() - 1);
        self.lap_origin.set(ring.data.as_ptr().wrapping_sub(lap_start));
    }

    fn write_sync(&self, limit: Limit, time_ns: u64) -> bool {
        let (stack, owner) = (self.stack.get(), self.owner.get());
        let frame_words = stack.stored().min(SYNC_FRAMES) * FRAME_WORDS;
        let words = sync::FRAMES + frame_words;
        let long_name = owner.name.long();
        let name_words = if long_name.is_empty() { 0 } else { PREFIX_WORDS + long_name.len() };
        let Some(slot) = self.slot_below(limit, words + name_words) else { return false };
        slot.put(sync::RECORDS_BEFORE, self.records.get());
        slot.put(sync::THREAD, u64::from(stack.depth()) << 32 | u64::from(owner.tid));
        slot.put_all(sync::THREAD_NAME.start, &owner.name.short());
        for index in 0..frame_words {
            slot.put(sync::FRAMES + index, slot.header[word::FRAMES + index].load(Relaxed));
        }
        if name_words > 0 {
            let header = Header::new(ty::INTERNAL, internal::THREAD_NAME).with_words(name_words);
            slot.put_all(words, &[header.0, time_ns]);
            slot.put_all(words + PREFIX_WORDS, long_name);
        }
        slot.put_all(0, &[Header::new(ty::INTERNAL, internal::SYNC).with_words(words).0, time_ns]);
        slot.publish(words + name_words, false);
        true
    }

    fn clear_stack(&self, ring: Ring) {
        // The sequence number continues from the previous owner's. Any value is safe here.
        let sequence = ring.header[word::STACK].load(Relaxed) & !(StackState::STEP - 1);
        self.publish_stack(ring.header, sequence);
    }

    #[inline(always)]
    fn publish_stack(&self, header: &[AtomicU64; HEADER_WORDS], state: u64) {
        let state = state.wrapping_add(StackState::STEP);
        self.stack.set(StackState(state));
        // ORDERING: pairs with the Acquire fence after a reader's first load of the state, so that
        // the reader sees the frames that the state counts.
        header[word::STACK].store(state, Release);
    }

    /// The label and the begin time of each open span that has a frame, outermost first.
    pub(crate) fn open_frames(&self) -> impl DoubleEndedIterator<Item = (FrameLabel, u64)> {
        let frames = self.ring.get().map_or(&[][..], |ring| &ring.header[word::FRAMES..]);
        let open = frames.chunks(FRAME_WORDS).take(self.stack.get().stored());
        open.map(|frame| (FrameLabel(frame[0].load(Relaxed)), frame[1].load(Relaxed)))
    }

    /// The begin time of the innermost open span with this label.
    pub(crate) fn begin_of(&self, label: FrameLabel) -> Option<u64> {
        self.open_frames().rfind(|(open, _)| open.0 == label.0).map(|(_, begin_ns)| begin_ns)
    }

    /// Every push and pop changes this.
    pub(crate) fn stack_state(&self) -> StackState {
        self.stack.get()
    }

    pub(crate) fn has_hidden_spans(&self) -> bool {
        self.stack.get().hidden() > 0
    }
}

/// The space for a record that readers cannot see yet.
pub(crate) struct Slot<'a> {
    writer: &'a Writer,
    header: &'a [AtomicU64; HEADER_WORDS],
    words: &'a [AtomicU64],
    tail: u64,
    limit: Limit,
}

impl Slot<'_> {
    #[inline(always)]
    pub(crate) fn put(&self, index: usize, value: u64) {
        self.words[index].store(value, Relaxed);
    }

    #[inline(always)]
    pub(crate) fn put_all(&self, index: usize, values: &[u64]) {
        for (word, value) in self.words[index..].iter().zip(values) {
            word.store(*value, Relaxed);
        }
    }

    /// Publishes the slot's first `words` words as a record.
    #[inline(always)]
    pub(crate) fn commit(self, header: Header, words: usize, time_ns: u64, counted: bool) {
        self.put(0, header.with_words(words).0);
        self.put(1, time_ns);
        self.publish(words, counted);
    }

    /// Publishes the slot's first `words` words, which must be whole records.
    #[inline(always)]
    fn publish(self, words: usize, counted: bool) {
        let tail = self.tail + words.min(self.words.len()) as u64;
        self.writer.tail.set(tail);
        self.writer.records.set(self.writer.records.get() + u64::from(counted));
        // ORDERING: pairs with the Acquire fence after a reader's load of `tail`, so that the
        // reader sees every word below `tail`.
        self.header[word::TAIL].store(tail, Release);
    }

    /// Commits a probe's record, calls `then`, and clears the busy mark.
    #[inline(always)]
    pub(crate) fn commit_and_leave<R>(
        self,
        (header, words): (Header, usize),
        time_ns: u64,
        then: impl FnOnce() -> R,
    ) -> R {
        let (writer, limit) = (self.writer, self.limit);
        self.commit(header, words, time_ns, true);
        let result = then();
        writer.leave(limit);
        result
    }

    /// Clears the busy mark, and writes no record.
    #[inline(always)]
    pub(crate) fn abandon(self) {
        self.writer.leave(self.limit);
    }

    /// How many spans are open, or at least `STACK_FRAMES` if some have no frame.
    #[inline(always)]
    pub(crate) fn depth(&self) -> usize {
        // The low 32 bits also count spans without a frame, so one such span exceeds the limit.
        self.writer.stack.get().0 as u32 as usize
    }

    /// Pushes a span onto the stack of open spans.
    #[inline(always)]
    pub(crate) fn push(&self, label: FrameLabel, begin_ns: u64) {
        self.push_after(label, begin_ns, |_| {});
    }

    /// Like `push`, but first passes the span's depth to `first`.
    #[inline(always)]
    pub(crate) fn push_after(&self, label: FrameLabel, begin_ns: u64, first: impl FnOnce(usize)) {
        let (state, depth) = (self.writer.stack.get().0, self.depth());
        first(depth);
        if depth >= STACK_FRAMES {
            return self.writer.publish_stack(self.header, state.wrapping_add(StackState::HIDDEN));
        }
        // ORDERING: pairs with the Acquire fence before a reader's second load of the state. A
        // reader that copied any part of this frame sees that its previous span was popped.
        fence(Release);
        self.header[word::FRAMES + depth * FRAME_WORDS].store(label.0, Relaxed);
        self.header[word::FRAMES + depth * FRAME_WORDS + 1].store(begin_ns, Relaxed);
        self.writer.publish_stack(self.header, state + StackState::STORED);
    }

    /// Whether the span that began at `begin_ns` is the innermost, and has a frame.
    #[inline(always)]
    pub(crate) fn is_innermost(&self, begin_ns: u64) -> bool {
        let top = (self.writer.stack.get().0 as u32).wrapping_sub(1) as usize;
        top < STACK_FRAMES
            && self.header[word::FRAMES + top * FRAME_WORDS + 1].load(Relaxed) == begin_ns
    }

    /// Pops a span for which `is_innermost` is true.
    #[inline(always)]
    pub(crate) fn pop_innermost(&self) {
        self.writer.publish_stack(self.header, self.writer.stack.get().0 - StackState::STORED);
    }

    /// Removes the span that began at `begin_ns` from the stack, at whatever depth it is.
    #[inline(always)]
    pub(crate) fn pop(&self, begin_ns: u64) {
        if self.is_innermost(begin_ns) {
            self.pop_innermost();
        } else {
            pop_out_of_order(self.writer, self.header, begin_ns);
        }
    }
}

/// Pops a span that has no frame, or whose guard was dropped before those of the spans inside it.
#[cold]
fn pop_out_of_order(writer: &Writer, header: &[AtomicU64; HEADER_WORDS], begin_ns: u64) {
    let state = writer.stack.get();
    let frames = &header[word::FRAMES..][..state.stored() * FRAME_WORDS];
    let found = frames.chunks(FRAME_WORDS).rposition(|frame| frame[1].load(Relaxed) == begin_ns);
    let Some(depth) = found else {
        if state.hidden() > 0 {
            writer.publish_stack(header, state.0 - StackState::HIDDEN);
        }
        return;
    };
    header[word::STACK].store(state.0 | StackState::CHANGING, Relaxed);
    // ORDERING: pairs with the Acquire fence before a reader's second load of the state. A reader
    // that copied any moved frame sees that the state changed.
    fence(Release);
    for index in (depth + 1) * FRAME_WORDS..frames.len() {
        frames[index - FRAME_WORDS].store(frames[index].load(Relaxed), Relaxed);
    }
    writer.publish_stack(header, state.0 - StackState::STORED);
}
