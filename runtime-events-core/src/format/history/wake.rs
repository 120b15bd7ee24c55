//! A wake: who ended a task's long wait, and what they had been doing meanwhile.
//!
//! ```text
//! wake = hop+
//! hop  = Hop Native? ThreadName? (Frame Fields*)*
//! ```
//!
//! The first hop is the task's own wait. If its waker had been waiting too, that wait is the next.
//! The same words are the `detail` of a `task.wake` record, and the rest of a part of kind `Wake`.
#![cfg_attr(not(feature = "tokio"), allow(dead_code, reason = "only `tokio` writes wakes"))]

use super::parts::{Part, PartList, kind, pack, parts, unpack};

/// The wake that ends a wait of at least this length is recorded.
pub const LONG_WAIT_NS: u64 = 5_000_000;
/// The name of the event.
pub const WAKE_EVENT: &str = "task.wake";
pub(crate) const WAKE_WORDS: usize = 63;
/// Enough to get from `Waker::wake` past a library's own layers, even in a debug build.
pub(crate) const NATIVE_FRAMES: usize = 14;

pub(crate) type WakeParts = PartList<WAKE_WORDS>;

/// What the last span of a hop did during most of the wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WakerState {
    #[default]
    Unknown,
    /// These four are in the order of a `CpuSplit`.
    Running,
    Blocked,
    Preempted,
    OffCpu,
    /// It was between polls. The next hop, if there is one, ended that wait.
    Suspended,
    /// It was between polls, while something else held its worker.
    Unscheduled,
    /// It was in a queue in which no one waiter took long.
    Queued,
}

impl WakerState {
    pub(crate) const ALL: [Self; 8] = [
        Self::Unknown,
        Self::Running,
        Self::Blocked,
        Self::Preempted,
        Self::OffCpu,
        Self::Suspended,
        Self::Unscheduled,
        Self::Queued,
    ];
}

/// One wait, and the thread that ended it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hop {
    pub tid: u32,
    pub(crate) flags: u8,
    pub woken_ns: u64,
    pub waited_ns: u64,
    pub state: WakerState,
    /// How much of the wait the waker spent in `state`.
    pub state_ns: u64,
    /// How many waiters are left out between this hop's waker and the next hop's.
    pub skipped: u64,
}

impl Hop {
    /// With `AFTER_TASK`: that task's last span had ended only a moment before.
    pub const PROMPT: u8 = 1 << 0;
    /// The waker was an idle worker, which serves timers and sockets.
    pub const PARKED: u8 = 1 << 1;
    /// The spans are those of a task that had just stopped running on the waker's thread. Only
    /// native frames can show whether its end caused the wake.
    pub const AFTER_TASK: u8 = 1 << 2;
    /// The spans are what had held the waker's thread until just before the wake.
    pub const AFTER_HOG: u8 = 1 << 3;
    /// The waker called `wake_by_ref`, as a finished task does and timers and sockets do not.
    pub const BY_REF: u8 = 1 << 4;
    /// The task was waiting for something else too, as in `select!` or under a timeout.
    pub const ONE_OF_SEVERAL: u8 = 1 << 5;
    /// The spans are the waker's own.
    pub const NAMED: u8 = 1 << 6;

    pub fn has(&self, flag: u8) -> bool {
        self.flags & flag != 0
    }

    pub fn begin_ns(&self) -> u64 {
        self.woken_ns.saturating_sub(self.waited_ns)
    }

    pub(crate) fn write<const N: usize>(&self, out: &mut PartList<N>) {
        let value = u64::from(self.tid) | u64::from(self.flags) << 32 | (self.state as u64) << 40;
        let words = [self.woken_ns, pack([self.waited_ns, self.state_ns]), self.skipped];
        out.push(kind::HOP, value, &words[..2 + usize::from(self.skipped > 0)]);
    }

    pub(crate) fn read(part: Part<'_>) -> Option<Self> {
        let &[woken_ns, times] = part.rest.first_chunk().filter(|_| part.kind == kind::HOP)?;
        let [waited_ns, state_ns] = unpack(times);
        Some(Self {
            tid: part.value as u32,
            flags: (part.value >> 32) as u8,
            woken_ns,
            waited_ns,
            state: WakerState::ALL.get((part.value >> 40) as usize).copied().unwrap_or_default(),
            state_ns,
            skipped: part.rest.get(2).copied().unwrap_or(0),
        })
    }
}

/// Flags in the value of a hop's frame. Its further words are the span's begin, its duration and,
/// for a task that has ended, the instance that spawned it.
pub(crate) mod frame {
    /// The span had ended by the wake.
    pub(crate) const ENDED: u64 = 1 << 16;
    /// Some levels between the previous frame and this one were left out.
    pub(crate) const AFTER_GAP: u64 = 1 << 17;
}

/// Each hop of a wake, with its words.
pub(crate) fn hops(words: &[u64]) -> impl Iterator<Item = (Hop, &[u64])> + Clone {
    parts(words).filter_map(move |first| {
        let (hop, after) = (Hop::read(first)?, first.range().end);
        let last = parts(&words[after..]).take_while(|part| part.kind != kind::HOP).last();
        Some((hop, &words[first.start..after + last.map_or(0, |last| last.range().end)]))
    })
}

/// Appends offsets into the program's binary, two to a word.
pub(crate) fn write_native<const N: usize>(out: &mut PartList<N>, frames: &[u32]) {
    let mut words = [0; NATIVE_FRAMES.div_ceil(2)];
    let frames = &frames[..frames.len().min(NATIVE_FRAMES)];
    for (index, &frame) in frames.iter().enumerate() {
        words[index / 2] |= u64::from(frame) << (index % 2 * 32);
    }
    if !frames.is_empty() {
        out.push(kind::NATIVE, frames.len() as u64, &words[..frames.len().div_ceil(2)]);
    }
}

pub(crate) fn read_native(part: Part<'_>) -> impl Iterator<Item = u32> {
    let halves = part.rest.iter().flat_map(|&word| [word as u32, (word >> 32) as u32]);
    halves.take(part.value as usize)
}

/// Appends as much of `words` as fits in `max_words`. Fields go first, from the start, and then
/// whole hops, from the end.
pub(crate) fn append_fitting<const N: usize>(
    out: &mut PartList<N>,
    words: &[u64],
    max_words: usize,
) {
    let (max_words, mut end) = (max_words.min(out.room()), words.len());
    let essential = |end: usize| -> usize {
        let kept = parts(&words[..end]).filter(|part| part.kind != kind::FIELDS);
        kept.map(|part| part.range().len()).sum()
    };
    while end > max_words && essential(end) > max_words {
        let last_hop = parts(&words[..end]).filter(|part| part.kind == kind::HOP).last();
        end = last_hop.map_or(0, |last| last.start);
    }
    let mut excess = end.saturating_sub(max_words);
    for part in parts(&words[..end]) {
        match part.kind {
            kind::FIELDS if excess > 0 => excess = excess.saturating_sub(part.range().len()),
            _ => out.extend(&words[part.range()]),
        }
    }
}

/// Which of two children of one span, `first` and the one that ended `second`, decided when their
/// parent could go on: true for the second. `None` unless they ran side by side. Each is a begin
/// and an end.
///
/// In `join!` that is the last to end. In `select!` the others are dropped right after it ends.
pub fn second_decided(first: (u64, u64), second: (u64, u64), was_cancelled: bool) -> Option<bool> {
    const SAME_POLL_NS: u64 = 500_000;
    let length = |(begin_ns, end_ns): (u64, u64)| end_ns.saturating_sub(begin_ns);
    let longer_ns = length(first).max(length(second));
    let are_side_by_side = longer_ns >= LONG_WAIT_NS
        && first.0.abs_diff(second.0) <= longer_ns / 8
        && first.1.min(second.1) > first.0.max(second.0);
    // `tracing` does not tell of a cancellation, and the thread may be preempted before the drop.
    // In a `join!`, either of two branches that end this close together explains the wait.
    let together_ns = SAME_POLL_NS.max(longer_ns / 32);
    let has_lost = was_cancelled || second.1.saturating_sub(first.1) <= together_ns;
    match are_side_by_side {
        // A branch that was cancelled long after the other ended was waited for until then.
        true if has_lost && length(first) >= longer_ns / 8 * 7 => Some(false),
        true => Some(true),
        false => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    fn hop_with_fields(out: &mut PartList<128>, tid: u32) {
        Hop { tid, ..Hop::default() }.write(out);
        write_native(out, &[1, 2, 3]);
        out.push(kind::FRAME, 7, &[0, 0]);
        out.push(kind::FIELDS, tid.into(), &[0; 5]);
    }

    #[test]
    fn a_wake_that_is_too_long_loses_its_first_fields_and_then_its_last_hops() {
        let mut all = PartList::new();
        (1..=3).for_each(|tid| hop_with_fields(&mut all, tid));
        let fitted = |max_words| {
            let mut out = WakeParts::new();
            append_fitting(&mut out, all.words(), max_words);
            assert!(out.words().len() <= max_words);
            let has_fields = |words| parts(words).any(|part| part.kind == kind::FIELDS);
            Vec::from_iter(hops(out.words()).map(|(hop, words)| (hop.tid, has_fields(words))))
        };
        assert_eq!(fitted(45), [(1, true), (2, true), (3, true)]);
        assert_eq!(fitted(44), [(1, false), (2, true), (3, true)]);
        assert_eq!(fitted(26), [(1, false), (2, true)]);
        assert_eq!(fitted(8), []);
        let native = parts(all.words()).find(|part| part.kind == kind::NATIVE).unwrap();
        assert_eq!(Vec::from_iter(read_native(native)), [1, 2, 3]);
    }

    #[test]
    fn the_last_branch_of_a_join_and_the_first_of_a_select_decided() {
        assert_eq!(second_decided((0, 300 * MS), (1, 400 * MS), false), Some(true));
        assert_eq!(second_decided((0, 300 * MS), (1, 300 * MS + 9000), false), Some(false));
        assert_eq!(second_decided((0, 300 * MS), (1, 303 * MS), true), Some(false));
        assert_eq!(second_decided((0, 300 * MS), (1, 306 * MS), false), Some(false));
        assert_eq!(second_decided((0, 300 * MS), (1, 315 * MS), false), Some(true));
        assert_eq!(second_decided((0, 300 * MS), (1, 315 * MS), true), Some(false));
        assert_eq!(second_decided((0, 2 * MS), (1, 300 * MS), true), Some(true));
        assert_eq!(second_decided((0, 2 * MS), (2 * MS, 300 * MS), false), None);
    }
}
