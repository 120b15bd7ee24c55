//! The end of a span: it is counted and, if it was slow or has failed, offered and passed up.

use super::counting::{Count, QuickCount};
use super::lane::{Frame, Lane};
use super::notes::NoteExt;
use super::waits::Wait;
use crate::format::bytes_of;
use crate::format::history::cpu;
use crate::format::history::note::{Note, PRESENT, word};
use crate::format::history::parts::{PartList, kind};
use crate::format::history::{INCIDENT_WORDS, SLOW_NS, mix};
use crate::format::record::flag;
use crate::format::ring::{FrameLabel, STACK_FRAMES};
use crate::producer::file::history::NoteId;
use crate::producer::file::history::details::{
    CULPRIT_WORDS, Detail, Figures, OwnTime, Path, Period,
};
use crate::producer::file::history::retention::{Class, Offer};
use crate::producer::file::history::tallies::{KeyId, Role, TallyId};

const FAILURE_FLAGS: u64 = flag::FAILED | flag::PANICKED;

/// A span that has ended.
#[derive(Clone, Copy)]
pub(crate) struct Ending {
    pub(crate) label: FrameLabel,
    pub(crate) period: Period,
    /// The time of its last record, which for a `tracing` span may be after its end.
    pub(crate) now_ns: u64,
    /// The flags of its last record.
    pub(crate) flags: u64,
    /// Its time on a thread, if that is known.
    pub(crate) busy_ns: Option<u64>,
    pub(crate) polls: u64,
    pub(crate) allocated: u64,
    /// Whether it ends between polls.
    pub(crate) is_suspended: bool,
}

/// An [`Ending`], with what the history has of the span.
#[derive(Clone, Copy)]
pub(super) struct Ended<'a> {
    pub(super) ending: &'a Ending,
    pub(super) note: Option<Note<'static>>,
    pub(super) tally: TallyId,
    /// How many frames are around it.
    pub(super) depth: usize,
}

impl Lane {
    /// Call this before the span leaves the stack.
    #[inline]
    pub(crate) fn end_sync(&'static self, ending: &Ending) -> Count {
        let (stack, event, period) = (self.stack(), ending.label.id(), ending.period);
        let (frame, role) = (stack.find(period.begin_ns), self.history.role(event));
        let note = frame.and_then(|frame| stack.note(frame));
        let tally = TallyId::new(event, note.map_or(KeyId::NONE, NoteExt::key));
        let depth = frame.map_or(stack.depth(), |frame| frame.depth);
        let ended = Ended { ending, note, tally, depth };
        if role == Role::Idle {
            self.add_park(period);
        }
        if period.ns() > SLOW_NS && (role != Role::Idle || depth > 0) {
            let own = frame.map(|frame| self.end_frame(frame, period.end_ns));
            self.end_slow(ended, own.or_else(|| self.samples_since(period.begin_ns)));
        } else if ending.flags & FAILURE_FLAGS != 0 {
            self.end_short_failure(ended);
        }
        let count = self.count(ended);
        match count.is_recursive {
            true => self.needs_stack(event),
            false => self.allow_quick_count(event, role),
        }
        frame.into_iter().for_each(|frame| self.leave(frame));
        count
    }

    /// Call this before a poll or a phase leaves the stack, if it is slow or is not the innermost.
    /// With `is_known` false, the poll really ended at an unknown earlier time.
    #[inline(never)]
    pub(crate) fn end_unusual_poll(&'static self, poll: Period, is_known: bool) {
        let Some(frame) = self.stack().find(poll.begin_ns) else { return };
        if poll.ns() > SLOW_NS && is_known && !frame.label.is_phase() {
            let own = self.end_frame(frame, poll.end_ns);
            let note = self.stack().note(frame).filter(|_| cpu::total_ns(own.cpu) > 0);
            if let Some(mut taken) = note.and_then(|note| self.needed_detail(note)) {
                taken.learnt(poll.end_ns, poll.ns());
                taken.detail.figures.own.add(&own);
            }
        }
        self.leave(frame);
    }

    /// Ends a short, successful async span inside `depth` others, if it has nothing to do but be
    /// counted.
    #[inline(always)]
    pub(crate) fn end_async_quickly(
        &'static self,
        id: NoteId,
        label: FrameLabel,
        depth: usize,
    ) -> Option<QuickCount> {
        // A `tracing` span may have waited long for its first entry, and so have a detail.
        let note = self.async_note(id, label).filter(|note| note.get(word::CHILDREN) == 0)?;
        let tally = TallyId::new(label.id(), note.key());
        let row = self.own.counters[tally.0].row.get()?;
        (!self.is_inside(label.id(), depth) && self.free_note_quickly(note, id))
            .then_some(QuickCount { lane: self, tally, row })
    }

    /// Call this after the span's last poll has left the stack.
    #[inline]
    pub(crate) fn end_async(&'static self, id: NoteId, ending: &Ending) -> Count {
        let note = self.async_note(id, ending.label);
        let tally = TallyId::new(ending.label.id(), note.map_or(KeyId::NONE, NoteExt::key));
        let ended = Ended { ending, note, tally, depth: self.stack().depth() };
        if ending.period.ns() > SLOW_NS {
            if let Some(note) = note.filter(|_| ending.flags & flag::CANCELLED != 0) {
                self.end_wait(note, ending.now_ns);
            }
            #[cfg(feature = "tokio")]
            if let Some(note) = note.filter(|_| self.is_in_woken_poll()) {
                self.end_woken(note, ending.flags & flag::CANCELLED != 0);
            }
            self.end_slow(ended, None);
        } else {
            note.and_then(|note| self.detail(note)).into_iter().for_each(|taken| taken.free());
            if ending.flags & FAILURE_FLAGS != 0 {
                self.end_short_failure(ended);
            }
        }
        note.into_iter().for_each(|note| self.free_note(note, id));
        self.count(ended)
    }

    #[inline(always)]
    fn count(&'static self, Ended { ending, tally, depth, .. }: Ended<'_>) -> Count {
        let is_recursive =
            ending.flags & flag::HELD == 0 && self.is_inside(ending.label.id(), depth);
        Count {
            lane: self,
            event: ending.label.id(),
            tally,
            duration_ns: ending.period.ns(),
            flags: ending.flags,
            is_recursive,
        }
    }

    #[inline]
    fn leave(&'static self, frame: Frame) {
        if frame.depth + 1 < self.stack().depth() {
            self.close_gap(frame);
        }
    }

    fn end_frame(&'static self, frame: Frame, end_ns: u64) -> OwnTime {
        let (cpu, own) = self.take_samples(frame);
        if self.role(frame) != Role::Idle {
            self.add_frame_activity(frame, end_ns, cpu);
        }
        own
    }

    /// A storm of failures must stay cheap, so each thread offers only the first of a kind.
    #[inline(never)]
    fn end_short_failure(&'static self, ended: Ended<'_>) {
        let (stack, Ending { period, now_ns, busy_ns, .. }) = (self.stack(), *ended.ending);
        let mut around = stack.frames(ended.depth);
        let route = around.next().map_or(0, |root| {
            stack.note(root).map_or(root.label.id().into(), |note| note.tally().0)
        });
        let caller = around.next_back().map_or(0, |caller| caller.label.id());
        // A span that passes on a child's failure differs from one that fails by itself.
        let (source, source_begin_ns) = self.own.failure_source.get();
        let source = if source_begin_ns > period.begin_ns { source } else { 0 };
        let own_shape = mix(ended.shape(), ended.error_class());
        if source == 0 {
            self.own.failure_source.set((own_shape, period.begin_ns));
        }
        let shape = mix(mix(own_shape, source), (route as u64) << 16 | u64::from(caller));
        let offer = Offer { shape, class: Class::Unusual, duration_ns: 0, time_ns: now_ns };
        let (tag, offered) = (offer.tag(), &self.own.offered_failures);
        if offered[(tag >> 8) as usize % offered.len()].replace(tag) != tag {
            let Some(mut path) = self.own.path.try_lock() else { return };
            self.start_path(&mut path, ended, 0, busy_ns.unwrap_or(0).min(period.ns()));
            self.offer(ended, &path, offer);
        }
    }

    /// `own` is what the samples show of a sync span.
    #[inline(never)]
    fn end_slow(&'static self, ended: Ended<'_>, own: Option<OwnTime>) {
        let (Ending { label, period, now_ns, flags, .. }, ns) =
            (*ended.ending, ended.ending.period.ns());
        let baseline = self.history.baseline(ended.tally);
        let (calm_ns, typical_children) = (baseline.calm_ns(), baseline.typical_children());
        let is_unusual = baseline.typical_ns().is_none_or(|typical_ns| ns / 2 >= typical_ns);
        baseline.observe(self.take_short_count(ended.tally), ns);

        let mut taken = ended.note.and_then(|note| self.detail(note));
        // Spans too deep to have frames all seem to be children of the last frame. Only the
        // innermost slow ones count as that, since the others would repeat their time.
        if ended.depth >= STACK_FRAMES && self.own.deep_end_ns.replace(now_ns) > period.begin_ns {
            return taken.into_iter().for_each(|taken| taken.free());
        }
        let mut figures =
            taken.as_ref().map_or_else(Figures::default, |taken| taken.detail.figures);
        own.iter().for_each(|own| figures.own.add(own));
        if calm_ns.is_some_and(|calm_ns| ns / 2 < calm_ns) {
            baseline.observe_children(&figures.children);
        }
        let typical = (calm_ns.unwrap_or(0), &typical_children[..]);
        let detail = taken.as_mut().map(|taken| &mut *taken.detail);
        let Some(mut path) = self.own.path.try_lock() else { return };
        self.build_path(&mut path, ended, (&figures, detail), typical, is_unusual);
        if let Some(taken) = taken {
            self.own.freed_detail.set(taken.index);
            taken.free();
        }
        #[cfg(feature = "tokio")]
        match self.history.role(label.id()) {
            Role::Idle => {}
            role => {
                let task = ended.note.filter(|_| role == Role::Task);
                let spawner = task.map_or(0, |note| FrameLabel(note.get(word::PARENT)).instance());
                self.leave_trail(&path, period, now_ns, spawner);
            }
        }

        let parent = self.parent(ended);
        let is_unusual = is_unusual || flags & FAILURE_FLAGS != 0;
        // A parent may never end, as a connection or a main loop does not.
        if (is_unusual || parent.is_none()) && self.history.role(label.id()) != Role::Idle {
            let class = if is_unusual { Class::Unusual } else { Class::Ordinary };
            self.offer(
                ended,
                &path,
                Offer { shape: path.shape, class, duration_ns: ns, time_ns: now_ns },
            );
        }
        let Some(parent) = parent else { return };
        if period.contains(Wait::of(parent).middle_ns) {
            parent.set(word::WAIT, 0);
        }
        let (children_ns, index) = parent.children();
        parent.set_children(children_ns.saturating_add(ns), index);
        let Some(mut taken) = self.needed_detail(parent) else { return };
        taken.learnt(now_ns, ns);
        let Detail { figures, path: chosen, .. } = &mut *taken.detail;
        figures.children_busy_ns += ended.ending.busy_ns.unwrap_or(0);
        if period.contains(figures.hog_middle_ns) {
            (figures.hog_ns, figures.hog_middle_ns) = (0, 0);
        }
        let typical = self.history.baseline(parent.tally()).typical_children();
        if figures.add_child(label.id(), (period, flags & flag::CANCELLED != 0), &typical) {
            chosen.shape = path.shape;
            chosen.parts.clear();
            chosen.parts.extend(path.parts.words());
        }
    }

    /// The note of the span that was waiting for this one, judging by where this one last ran.
    fn parent(
        &'static self,
        Ended { ending, note, depth, .. }: Ended<'_>,
    ) -> Option<Note<'static>> {
        let first_parent = note.map_or(0, |note| note.get(word::PARENT));
        // A future is dropped before the one around it, which is then in no poll.
        if let Some(note) = note.filter(|_| ending.flags & flag::CANCELLED != 0) {
            if let Some(parent) = self.async_note(note.parent_id(), FrameLabel(first_parent)) {
                return Some(parent);
            }
        }
        let ran_until_ns = match note.filter(|_| ending.is_suspended) {
            Some(note) => note.get(word::POLLED_NS),
            None => ending.period.end_ns,
        };
        // A sync span that began after this one cannot be its parent.
        let mut around = self.stack().frames(depth);
        let frame =
            around.rfind(|outer| outer.is_async() || outer.begin_ns <= ending.period.begin_ns)?;
        let has_run_it = frame.begin_ns <= ran_until_ns || frame.label.0 | PRESENT == first_parent;
        has_run_it.then(|| self.needed_note(frame)).flatten()
    }

    /// Offers a path as its kind's slowest and, if it is unusual, as its span's worst.
    #[inline(never)]
    fn offer(&'static self, ended: Ended<'_>, path: &Path, offer: Offer) {
        let worst = Offer { shape: ended.shape(), class: Class::Worst, ..offer };
        let is_candidate = offer.class == Class::Unusual && offer.duration_ns > 0;
        for offer in [offer].into_iter().chain(is_candidate.then_some(worst)) {
            self.history.offer(offer, |write| {
                let mut around = PartList::<CULPRIT_WORDS>::new();
                around.push(kind::AROUND, 0, &[]);
                let room = INCIDENT_WORDS - 2 - path.parts.words().len();
                self.stack().write(&mut around, ended.depth, room);
                write(path.parts.words(), around.words());
            });
        }
    }
}

impl Ended<'_> {
    /// For a failure, one of a few numbers that depends on how its last late field starts. That is
    /// usually the error, so a rare error is mostly of another kind than a common one.
    #[inline]
    pub(super) fn error_class(&self) -> u64 {
        const CLASS_BITS: u32 = 5;
        const HASHED_WORDS: usize = 3;
        let Some(note) = self.note.filter(|_| self.ending.flags & FAILURE_FLAGS != 0) else {
            return 0;
        };
        let Some((event, words)) = note.last_fields::<HASHED_WORDS>() else { return 0 };
        // Digits and the length of the text would make a class of each id.
        let letters = bytes_of(&words).iter().filter(|byte| byte.is_ascii_alphabetic()).take(12);
        let hash = letters.fold(0, |hash, &letter| mix(hash, letter.into()));
        if event == self.ending.label.id() { 0 } else { hash >> (u64::BITS - CLASS_BITS) }
    }

    /// A hash of the span, its key and its outcome.
    #[inline]
    pub(super) fn shape(&self) -> u64 {
        mix(1, (self.tally.0 as u64) << 8 | self.ending.flags & (FAILURE_FLAGS | flag::CANCELLED))
    }
}
