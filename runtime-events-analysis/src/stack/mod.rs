//! The spans that each thread is in, and what the process did last: the report of `rte stack`.

mod crash;
mod earlier;
mod frames;
mod groups;
mod last_wake;
mod lock_cycles;
mod report;
mod samples;
mod signals;

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::fmt;
use std::mem;
use std::rc::Rc;

use runtime_events::tools::{
    Event, Frame, HistoryAreas, Item, OpenAsync, Reader, StackSample, Status, Thread,
};
use runtime_events::{Error, OwnedRecord, Record, RecordKind, Value};

pub use self::crash::Crash;
#[doc(hidden)]
pub use self::crash::panic_offsets;
use self::crash::{is_panic, panic_frames};
use self::earlier::{EarlierStacks, running_at, was_open};
pub use self::frames::{Frames, Omitted, ThreadSample};
use self::last_wake::LastWakes;
use self::lock_cycles::{Evidence, Handovers};
pub use self::report::{
    AsyncGroup, Doubt, LastRecord, LastWake, LockCycle, LockWait, OpenSpan, ProcessStacks,
    ProcessState, Report, RunningChild, SuspendedSpan, ThreadStack, Untracked,
};
use self::samples::LatestSamples;
#[doc(hidden)]
pub use self::signals::signal_name;
use crate::aggregate::Sums;
use crate::collections::ByKey;
use crate::coverage::Coverage;
use crate::periods::{ProcessWindow, ProcessWindows};
use crate::read::{Analysis, Sealed};
use crate::spans::{
    OUTER_SPANS, OpenSpans, Outcome, Picked, Span, SpanData, SpanId, SpanSink, merged_fields,
};
use crate::symbols::Symbols;

const DEFAULT_LAST_RECORDS: usize = 20;
/// As many as the frames in a ring's stack.
const MAX_LEFT_OPEN: usize = 64;

/// The analysis behind `rte stack`. Pass it to [`analyze`](crate::analyze) for a [`Report`].
#[derive(Default)]
pub struct Stacks {
    last_records: Option<usize>,
    processes: ByKey<ProcessNotes>,
    /// By ring.
    last_record_ns: ByKey<u64>,
    polls: SpanData<Polls>,
    /// The async spans whose begin was read or kept.
    begun: SpanData<Begun>,
    wakes: LastWakes,
    symbols: Symbols,
    windows: ProcessWindows,
    has_where: bool,
    report: Report,
}

#[derive(Default)]
struct Begun {
    sync_parent: Option<String>,
    /// If the history has the span, when its last poll ended.
    noted_poll_ns: Option<u64>,
}

/// The polls of an async span.
#[derive(Default)]
struct Polls {
    /// The end and the thread of the last poll that ended before the window did.
    last: Option<(u64, Rc<Thread>)>,
    /// How many began after the window.
    later: u64,
}

#[derive(Default)]
struct ProcessNotes {
    /// A ring, in which the record at `oldest` is the next to be replaced.
    last_records: Vec<OwnedRecord>,
    oldest: usize,
    /// The last panic and the spans that were open at it. Unwinding ends those afterwards.
    panic: Option<(OwnedRecord, Vec<String>)>,
    /// The fields of unfinished sync spans, by ring and begin.
    fields: HashMap<(usize, u64), Vec<Value>>,
    /// By ring, the begins of the latest polls that a guard left open there. The ring's stack may
    /// still show them.
    left_open: HashMap<usize, VecDeque<u64>>,
    /// The unfinished async spans, oldest first. Until the process is closed, `idle_ns` is the
    /// time from a span's begin to the end of its last poll.
    async_spans: Vec<SuspendedSpan>,
    /// The time of the last record that is before the window, or that `--where` hides.
    before_window_ns: Option<u64>,
    earlier: EarlierStacks,
    handovers: Handovers,
    samples: LatestSamples,
    /// Whether the process wrote a record after the window.
    has_later_records: bool,
}

impl Stacks {
    /// Keeps the last 20 records of a process that has ended, and none of a running one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Keeps this many of each process's last records instead, as `--last` does.
    #[must_use]
    pub fn last_records(self, count: usize) -> Self {
        Self { last_records: Some(count), ..self }
    }

    #[inline]
    fn notes(&mut self, thread: &Thread) -> &mut ProcessNotes {
        self.processes.get_or_insert_with(thread.process, ProcessNotes::default)
    }

    /// Whether a span was open at the end of the window, or else at the end of its process.
    fn is_shown(&self, thread: &Thread, span: &Span) -> bool {
        let end_ns = self.windows.end_ns(thread.process);
        was_open(span, end_ns) || span.outcome == Outcome::Unfinished && span.begin_ns <= end_ns
    }

    fn add_if_open_earlier(&mut self, thread: &Thread, span: &Span) {
        if was_open(span, self.windows.end_ns(thread.process)) {
            self.notes(thread).earlier.add(thread, span);
        }
    }
}

impl fmt::Debug for Stacks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stacks").field("last_records", &self.last_records).finish_non_exhaustive()
    }
}

impl Sealed for Stacks {}

impl Analysis for Stacks {
    type Report = Report;

    fn finish(self, _: &Reader) -> Report {
        self.report
    }
}

impl ProcessNotes {
    #[inline]
    fn remember(&mut self, record: &Record<'_>, around: &[Span], limit: usize) {
        if is_panic(record) {
            self.panic = Some((record.to_owned_record(), names(around)));
        }
        if self.last_records.len() < limit {
            self.last_records.push(record.to_owned_record());
        } else if let Some(oldest) = self.last_records.get_mut(self.oldest) {
            oldest.replace(record);
            self.oldest = if self.oldest + 1 == limit { 0 } else { self.oldest + 1 };
        }
    }
}

/// The names of a thread's open spans. An entry stands for the middle of a very deep stack.
fn names(around: &[Span]) -> Vec<String> {
    let mut names = Vec::from_iter(around.iter().map(|span| span.name().to_owned()));
    let depth = around.last().map_or(0, |innermost| innermost.depth as usize + 1);
    if names.len() > OUTER_SPANS && depth > names.len() {
        names.insert(OUTER_SPANS, format!("({} more)", depth - names.len()));
    }
    names
}

/// A span whose age is not filled in yet.
fn open_span(event: &Event, instance: Option<u64>, begin_ns: u64, payloads: &[Value]) -> OpenSpan {
    OpenSpan {
        name: event.name().into(),
        fields: merged_fields(payloads),
        instance,
        begin_ns,
        age_ns: 0,
        declared_at: None,
        is_idle: crate::records::is_idle(event),
    }
}

impl<E: From<Error>> SpanSink<E> for Stacks {
    const NEEDS_FIELDS: bool = true;
    const APPLIES_WINDOW: bool = true;

    fn picked(&mut self, _: &Picked) {
        self.has_where = true;
    }

    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.windows.set(process, window);
    }

    #[inline]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        let Item::Record(record) = item else { return Ok(()) };
        let (thread, time_ns) = (record.thread(), record.time_ns());
        let end_ns = self.windows.end_ns(thread.process);
        if time_ns > end_ns {
            self.notes(thread).has_later_records = true;
            return Ok(());
        }
        *self.last_record_ns.get_or_insert_with(thread.ring, || 0) = time_ns;
        self.notes(thread).samples.outdate(thread.tid, time_ns);
        self.wakes.record(record, around);
        if Handovers::is_one(record) {
            self.notes(thread).handovers.add(record);
        }
        if end_ns < u64::MAX {
            self.notes(thread).earlier.record(record);
        }
        let is_unpicked = self.has_where && record.kind() == RecordKind::Lifecycle;
        if self.windows.contains(thread.process, time_ns) && !is_unpicked {
            let limit = self.last_records.unwrap_or(DEFAULT_LAST_RECORDS);
            self.notes(thread).remember(record, around, limit);
        } else {
            self.notes(thread).before_window_ns = Some(time_ns);
        }
        Ok(())
    }

    fn sampled(
        &mut self,
        thread: &Rc<Thread>,
        sample: &StackSample,
        _: Option<&[Span]>,
    ) -> Result<(), E> {
        if sample.time_ns <= self.windows.end_ns(thread.process) {
            self.notes(thread).samples.add(sample);
        }
        Ok(())
    }

    fn begin(&mut self, record: &Record<'_>, _: &Rc<Thread>, span: &Span, around: &[Span]) {
        if record.kind() == RecordKind::Begin && span.is_async() {
            let parent =
                around.last().filter(|outer| !outer.is_async() && Some(outer.id) == span.parent);
            self.begun.entry(span.async_slot()).sync_parent =
                parent.map(|outer| outer.name().into());
        }
    }

    fn noted(&mut self, span: &Span, note: &OpenAsync<'_>) {
        let sync_parent = note.sync_parent.map(|parent| parent.name().into());
        let noted_poll_ns = Some(note.polled_ns.unwrap_or(note.begin_ns));
        *self.begun.entry(span.async_slot()) = Begun { sync_parent, noted_poll_ns };
    }

    fn covered(&mut self, _: usize, coverage: &Coverage) {
        Coverage::merge(&mut self.report.coverage, coverage);
    }

    fn poll(&mut self, thread: &Rc<Thread>, poll: &Span, _: &[Span]) -> Result<(), E> {
        if poll.was_held {
            let begins = self.notes(thread).left_open.entry(thread.ring).or_default();
            begins.push_front(poll.begin_ns);
            begins.truncate(MAX_LEFT_OPEN);
        } else {
            self.add_if_open_earlier(thread, poll);
        }
        let end_ns = self.windows.end_ns(thread.process);
        if poll.begin_ns > end_ns {
            self.polls.entry(poll.async_slot()).later += 1;
        } else if poll.outcome == Outcome::Suspended && !poll.was_held && poll.end_ns <= end_ns {
            self.polls.entry(poll.async_slot()).last = Some((poll.end_ns, Rc::clone(thread)));
        }
        Ok(())
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result<(), E> {
        if !self.is_shown(thread, span) {
            return Ok(());
        }
        if span.is_async() {
            let Polls { last, later } = self.polls.remove(span.async_slot()).unwrap_or_default();
            let begun = self.begun.remove(span.async_slot());
            let lacks_begin = begun.is_none();
            let Begun { sync_parent, noted_poll_ns } = begun.unwrap_or_default();
            let end_ns = self.windows.end_ns(thread.process);
            let last_poll_ns =
                last.as_ref().map(|last| last.0).max(noted_poll_ns.filter(|&ns| ns <= end_ns));
            let last_poll_ns = last_poll_ns.unwrap_or(span.begin_ns);
            let is_noted = span.partial && noted_poll_ns.is_some();
            let thread = last.as_ref().filter(|_| later > 0).map_or(thread, |last| &last.1);
            let instance = span.async_info.map(|info| info.instance);
            self.wakes.keep(thread.process, span);
            self.notes(thread).async_spans.push(SuspendedSpan {
                span: open_span(&span.event, instance, span.begin_ns, span.fields()),
                parent: span.parent.and_then(SpanId::instance),
                sync_parent,
                tid: thread.tid,
                thread: thread.name.clone(),
                polls: span.polls().map(|polls| polls.saturating_sub(later)).filter(|_| !is_noted),
                idle_ns: last_poll_ns.saturating_sub(span.begin_ns),
                kept_open_by: span.kept_open_by.as_ref().map(|child| child.name().into()),
                partial: span.partial && !is_noted,
                kept: is_noted && last.is_none(),
                last_wake: None,
                running_children: Vec::new(),
                lacks_begin,
            });
            return Ok(());
        }
        self.add_if_open_earlier(thread, span);
        if !span.fields().is_empty() {
            self.notes(thread).fields.insert((thread.ring, span.begin_ns), span.fields().to_vec());
        }
        Ok(())
    }

    fn closed(&mut self, process: usize, reader: &mut Reader, open: &OpenSpans) -> Result<(), E> {
        let untracked = BTreeMap::from_iter(
            open.untracked_async_of(process)
                .map(|(event, count)| ((event.name(), event.key()), count)),
        );
        let untracked =
            untracked.into_iter().map(|((name, _), count)| Untracked { name: name.into(), count });
        let mut notes = self.processes.remove(process).unwrap_or_default();
        notes.last_records.rotate_left(notes.oldest);
        let before_stacks = reader.processes()[process].status();
        let mut stacks = reader.stacks(process)?;
        let mut typical = HashMap::<String, Sums>::new();
        if !notes.async_spans.is_empty() {
            let history = reader.history(process, HistoryAreas::TOTALS)?.unwrap_or_default();
            for (event, totals) in history.totals() {
                typical.entry(event.name().into()).or_default().merge(&Sums::of(totals));
            }
        }
        let typical = typical.into_iter().map(|(name, sums)| (name, sums.quantile(0.5))).collect();
        let lacks_kept_spans = reader.processes()[process].info().recorded
            && reader
                .history(process, HistoryAreas::OPEN_SPANS)?
                .is_some_and(|history| !history.areas.open_spans);
        let info = reader.processes()[process].info();
        self.wakes.add_to(&mut notes.async_spans, (process, info), &mut self.symbols);
        let (window_end_ns, process) = (self.windows.end_ns(process), &reader.processes()[process]);
        let (info, mut status) = (process.info(), process.status());
        let known_ns =
            |status: &Status| status.last_alive_ns().max(status.crash.map(|crash| crash.time_ns));
        let is_earlier = notes.has_later_records || known_ns(&status) > Some(window_end_ns);
        if is_earlier {
            stacks = mem::take(&mut notes.earlier).into_stacks();
            // The process had not started, or its records from then are gone.
            if stacks.is_empty() && notes.async_spans.is_empty() {
                return Ok(());
            }
            status = running_at(window_end_ns, status);
            notes.async_spans.sort_by_key(|open| open.span.begin_ns);
        }
        for stack in &mut stacks {
            let Some(begins) = notes.left_open.get(&stack.thread.ring) else { continue };
            let ended = stack.frames.extract_if(.., |frame| begins.contains(&frame.begin_ns));
            stack.depth = stack.depth.saturating_sub(ended.count() as u32);
        }
        // A running thread may have begun a span since its ring was read.
        let last_records_ns = Vec::from_iter(stacks.iter().map(|stack| {
            let last_begin_ns = stack.frames.last().map(|frame| frame.begin_ns);
            self.last_record_ns.get(stack.thread.ring).copied().max(last_begin_ns)
        }));
        let known_ns = known_ns(&status);
        let read_ns = notes.last_records.last().map(|record| record.time_ns());
        let read_ns = read_ns.max(notes.before_window_ns).max(notes.samples.last_ns());
        let time_ns = last_records_ns.iter().chain(&[known_ns, read_ns]).flatten().copied().max();
        let time_ns = time_ns.unwrap_or(0);

        for SuspendedSpan { span, idle_ns, .. } in &mut notes.async_spans {
            span.age_ns = time_ns.saturating_sub(span.begin_ns);
            *idle_ns = span.age_ns.saturating_sub(*idle_ns);
        }

        // An async span that is being polled is not suspended.
        let frames = stacks.iter().flat_map(|stack| &stack.frames);
        let polled: HashSet<_> = frames.map(|frame| frame.instance).collect();
        let is_polled = |open: &SuspendedSpan| polled.contains(&open.span.instance);
        let async_groups = groups::group(&notes.async_spans, is_polled, &typical);
        let polled = Vec::from_iter(notes.async_spans.extract_if(.., |open| is_polled(open)));
        groups::add_running_children(&mut notes.async_spans, &polled, &stacks);
        let mut polled: HashMap<_, _> =
            polled.into_iter().map(|open| (open.span.instance, open.span.fields)).collect();
        let threads = stacks.into_iter().zip(last_records_ns).map(|(stack, last_record_ns)| {
            let Thread { ring, tid, name: thread, .. } = stack.thread;
            let spans = stack.frames.iter().map(|Frame { event, instance, begin_ns }| {
                let payloads = notes.fields.remove(&(ring, *begin_ns)).unwrap_or_default();
                let span = open_span(event, *instance, *begin_ns, &payloads);
                OpenSpan {
                    fields: polled.remove(instance).unwrap_or(span.fields),
                    age_ns: time_ns.saturating_sub(*begin_ns),
                    declared_at: (event.line() > 0)
                        .then(|| format!("{}:{}", event.file(), event.line())),
                    ..span
                }
            });
            let (depth, spans) = (stack.depth, spans.collect());
            ThreadStack { tid, thread, depth, last_record_ns, spans, sample: None }
        });
        let mut threads = Vec::from_iter(threads);
        let other_threads = notes.samples.attach(&mut threads, time_ns);
        let then = if is_earlier { &status } else { &before_stacks };
        let then_ns = if then.alive { then.observed_ns } else { time_ns };
        let locks = Evidence { status: then, time_ns: then_ns, handovers: &notes.handovers };
        let lock_cycles = locks.cycles(&threads);
        if status.alive && !is_earlier && self.last_records.is_none() {
            notes.last_records.clear();
        }
        let (panic, panicked_in) = notes.panic.unzip();
        let panic_frames = panic
            .as_ref()
            .and_then(|panic| panic_frames(&panic.as_record(), info, &mut self.symbols));
        self.report.processes.push(ProcessStacks {
            pid: info.pid,
            program: info.program.clone(),
            state: ProcessState::of(&status),
            exit_status: status.exit_status,
            signal: status.signal.map(signal_name),
            crash: Crash::of((info, &status), &threads, &mut self.symbols),
            time_ns,
            lock_cycles,
            threads,
            other_threads,
            async_spans: notes.async_spans,
            async_groups,
            untracked: untracked.filter(|_| !is_earlier).collect(),
            panic: panic.map(LastRecord),
            panicked_in,
            panic_frames,
            last_records: notes.last_records.into_iter().map(LastRecord).collect(),
            info: info.clone(),
            status,
            lacks_kept_spans,
            is_earlier,
        });
        Ok(())
    }
}
