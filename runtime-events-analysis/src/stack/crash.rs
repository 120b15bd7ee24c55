//! Names the frames that a process took itself, and judges the signal that it caught.

use std::sync::Arc;

use runtime_events::tools::{
    Code, MAX_PANIC_FRAMES, NativeFrame, NativeModule, NativeStack, ProcessInfo, RawCrash,
    StackEnd, Status,
};
use runtime_events::{Record, RecordKind, Value};
use serde::Serialize;

use super::frames::{Frames, Omitted};
use super::report::{OpenSpan, ThreadStack};
use super::signals::{CAUGHT_SIGNALS, SIGABRT, signal_name};
use crate::symbols::Symbols;

/// A fatal signal that `sources::crash` caught.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Crash {
    /// The signal's name, such as `SIGSEGV`.
    pub signal: String,
    /// Its `si_code`.
    pub code: i32,
    /// `stack_overflow` or `allocation_failure`, where there is evidence of one.
    pub cause: Option<&'static str>,
    /// The address at fault, if the kernel gave one.
    pub address: Option<u64>,
    /// The pid of the process that sent the signal, if another did. The thread is then not at fault.
    pub sender: Option<u32>,
    /// If not, the program's own handler got the signal, and may have recovered from it.
    pub certain: bool,
    /// When the signal came, on the monotonic clock.
    pub time_ns: u64,
    /// The id of the thread that got it.
    pub tid: u32,
    /// That thread's name.
    pub thread: String,
    /// That thread's open spans, outermost first.
    pub spans: Vec<OpenSpan>,
    /// That thread's native frames.
    #[serde(flatten)]
    pub frames: Frames,
}

/// The timestamps of records may be a little ahead of the clock that times a signal.
const CLOCK_ERROR_NS: u64 = 10_000;
/// The C library starts every thread, with about this many frames.
const START_FRAMES: usize = 3;
/// The kernel raised the signal, but has no address to give.
const SI_KERNEL: i32 = 0x80;
/// `kill`, `sigqueue` and `tgkill` give the sender's pid.
const CODES_WITH_SENDER: [i32; 3] = [0, -1, -6];

impl Crash {
    /// `None` if the process caught no signal, or is seen to have survived it.
    pub(super) fn of(
        (info, status): (&ProcessInfo, &Status),
        threads: &[ThreadStack],
        symbols: &mut Symbols,
    ) -> Option<Self> {
        let raw = status.crash?;
        let thread = threads.iter().find(|thread| thread.tid == raw.tid);
        let went_on = thread.is_some_and(|thread| {
            thread.last_record_ns > Some(raw.time_ns.saturating_add(CLOCK_ERROR_NS))
        });
        let is_other_death = status.signal.is_some_and(|signal| !CAUGHT_SIGNALS.contains(&signal));
        if is_other_death || went_on && !raw.is_fatal {
            return None;
        }
        let frames = frames_of(&raw, info, symbols);
        let mut functions = frames.stack.frames.iter().map(|frame| &frame.function);
        let is_out_of_memory = raw.signal == SIGABRT
            && functions
                .any(|name| name.contains("handle_alloc_error") || name.ends_with("::rust_oom"));
        let sender = CODES_WITH_SENDER.contains(&raw.code).then_some(raw.origin as u32);
        Some(Self {
            signal: signal_name(raw.signal),
            code: raw.code,
            cause: raw
                .is_overflow
                .then_some("stack_overflow")
                .or(is_out_of_memory.then_some("allocation_failure")),
            address: (raw.code > 0 && raw.code != SI_KERNEL).then_some(raw.origin),
            sender: sender.filter(|&pid| pid != info.pid),
            certain: raw.is_fatal || raw.is_overflow || status.signal.is_some(),
            time_ns: raw.time_ns,
            tid: raw.tid,
            thread: thread.map_or_else(|| raw.thread_name(), |thread| thread.thread.clone()),
            spans: thread.map(|thread| thread.spans.clone()).unwrap_or_default(),
            frames,
        })
    }
}

fn frames_of(raw: &RawCrash, info: &ProcessInfo, symbols: &mut Symbols) -> Frames {
    let (inner, omitted, outer) = raw.frames();
    let (mut frames, unnamed) = named(info, &inner, symbols);
    if let Some(first) = frames.first_mut().filter(|_| inner[0] == 0) {
        first.module = Arc::new(NativeModule { path: raw.library(), build_id: Vec::new() });
    }
    let outer = named(info, &outer, symbols).0;
    let omitted = (omitted > 0).then_some(Omitted { count: omitted, before: outer.len() });
    frames.extend(outer);
    let end = if raw.is_complete { StackEnd::Complete } else { StackEnd::Broken };
    Frames { omitted, unnamed, ..stack_of(frames, end) }
}

/// Whether `record` is the one that the panic hook writes.
#[inline]
pub(super) fn is_panic(record: &Record<'_>) -> bool {
    record.kind() == RecordKind::Custom && record.name() == "rust.panic"
}

/// The native frames of a `rust.panic` record. `None` for any other record, or if it has none.
pub fn panic_offsets(record: &Record<'_>) -> Option<Vec<u32>> {
    let value = is_panic(record).then(|| record.value().ok())??;
    let Value::Sequence(offsets) = value.get("frames")? else { return None };
    let offsets = offsets.iter().map(|offset| u32::try_from(offset.as_i128()?).ok());
    offsets.collect::<Option<Vec<_>>>().filter(|offsets| !offsets.is_empty())
}

/// The frames of a `rust.panic` record, without those of the panic hooks.
pub(super) fn panic_frames(
    panic: &Record<'_>,
    info: &ProcessInfo,
    symbols: &mut Symbols,
) -> Option<Frames> {
    let offsets = panic_offsets(panic)?;
    let (mut frames, unnamed) = named(info, &offsets, symbols);
    let hooks = frames.iter().position(|frame| frame.function.contains("panic_with_hook"));
    frames.drain(..hooks.unwrap_or(0));
    let is_cut = offsets.len() >= MAX_PANIC_FRAMES;
    let end = if is_cut { StackEnd::TooDeep } else { StackEnd::Complete };
    Some(Frames { unnamed, ..stack_of(frames, end) })
}

/// The frames with their names, or else with their addresses and how to get names.
fn named(
    info: &ProcessInfo,
    offsets: &[u32],
    symbols: &mut Symbols,
) -> (Vec<NativeFrame>, Option<String>) {
    match symbols.name(info, offsets) {
        Ok(frames) => (frames, None),
        Err(unnamed) => (Symbols::nameless(info, offsets), Some(unnamed.to_string())),
    }
}

fn stack_of(mut frames: Vec<NativeFrame>, end: StackEnd) -> Frames {
    let start =
        frames.iter_mut().rev().take(if end == StackEnd::Complete { START_FRAMES } else { 0 });
    start.filter(|frame| frame.address == 0).for_each(|frame| frame.code = Code::Standard);
    Frames::of(Arc::new(NativeStack { frames: frames.into_iter().map(Arc::new).collect(), end }))
}
