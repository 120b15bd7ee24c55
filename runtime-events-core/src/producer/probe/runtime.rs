//! OCaml's built-in runtime events, for language runtimes written in Rust.
//!
//! OCaml's tools read these records as they read those of OCaml's garbage collector, and `rte
//! gc-stats` summarises them. They cannot be disabled: only [`pause`](crate::pause) stops them.
//!
//! ```
//! use runtime_events::runtime::{self, Counter, Phase};
//!
//! runtime::begin(Phase::Minor);
//! runtime::counter(Counter::MinorPromoted, 4096);
//! runtime::end(Phase::Minor);
//! ```

use std::cell::Cell;

pub use crate::format::ocaml_ids::{Counter, Lifecycle, Phase};
use crate::format::record::{ALLOC_BUCKETS, Header, ty};
use crate::format::ring::FrameLabel;
use crate::producer::lifecycle::control::is_active;
use crate::producer::writer::current::IS_COMPILED_IN;
use crate::producer::writer::events;
use crate::producer::writer::span::{EndRecord, write_begin};
use crate::producer::writer::thread::this_thread;

thread_local! {
    static BUCKETS: [Cell<u64>; ALLOC_BUCKETS] = const { [const { Cell::new(0) }; ALLOC_BUCKETS] };
}

fn label(phase: Phase) -> FrameLabel {
    FrameLabel(FrameLabel::new(phase.id(), 0).0 | FrameLabel::PHASE)
}

/// Records that this thread enters `phase`.
pub fn begin(phase: Phase) {
    if is_active() {
        let thread = this_thread();
        write_begin(
            thread,
            Header::new(ty::PHASE_BEGIN, phase.id()),
            label(phase),
            &[],
            &[],
            |_| {},
        );
    }
}

/// Records that this thread leaves `phase`, if its begin was recorded.
pub fn end(phase: Phase) {
    if !IS_COMPILED_IN {
        return;
    }
    let thread = this_thread();
    let begin_ns = thread.writer.begin_of(label(phase));
    // A phase nested too deeply to get a stack frame has no known begin time, and so no duration.
    if begin_ns.is_none() && !thread.writer.has_hidden_spans() {
        return;
    }
    if let Some(mut record) = EndRecord::open(thread, Header::new(ty::PHASE_END, phase.id()), 1) {
        record.pop_poll(begin_ns.unwrap_or(record.time_ns()));
        record.commit();
    }
}

/// Records a counter's value.
pub fn counter(counter: Counter, value: u64) {
    if is_active() {
        events::write(Header::new(ty::COUNTER, counter.id()), &[], Some(value));
    }
}

/// Counts an allocation of `words` words on this thread, for the next [`alloc_flush`].
///
/// Sizes up to 9 have a bucket each, 10 to 99 have one per ten, and larger sizes share the last.
pub fn alloc(words: u64) {
    if is_active() {
        let bucket =
            if words < 10 { words } else { (words / 10 + 9).min(ALLOC_BUCKETS as u64 - 1) };
        BUCKETS.with(|buckets| buckets[bucket as usize].set(buckets[bucket as usize].get() + 1));
    }
}

/// Records this thread's allocation counts, and resets them to zero.
pub fn alloc_flush() {
    if is_active() {
        let counts = BUCKETS.with(|buckets| buckets.each_ref().map(Cell::take));
        events::write(Header::new(ty::ALLOC, 0), &counts, None);
    }
}
