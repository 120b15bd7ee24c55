//! Adds up the current interval. A record costs no hashing.

use std::collections::BTreeMap;
use std::mem;

use runtime_events::runtime::Lifecycle;
use runtime_events::tools::{Gap, Runtime, Sample, Thread};
use runtime_events::{Record, RecordKind};

use super::interval::{Counted, Figures, Interval, OpenSpan, ThreadRow, Timed, per_second};
use crate::analysis::ByKey;
use crate::analysis::latency::Latency;
use crate::analysis::spans::{OpenSpans, Outcome, Span};

/// Of a deeper stack, the outermost span and the innermost ones are kept.
const MAX_SPANS_OF_THREAD: usize = 64;

#[derive(Default)]
pub(super) struct Tally {
    /// Holds the loss.
    so_far: Interval,
    dropped_before: u64,
    names: ByKey<Name>,
    /// By ring.
    threads: ByKey<Owner>,
    rings: Vec<usize>,
    keys: Vec<usize>,
}

struct Name {
    text: &'static str,
    figures: Figures,
    latency: Option<Latency>,
}

/// The thread that owns a ring.
struct Owner {
    thread: Thread,
    records: u64,
    has_ended: bool,
    /// The time and CPU time of the last sample before this interval, and of the last one in it.
    samples: [Option<(u64, u64)>; 2],
    /// The names and begins of the spans that were open when its process was closed.
    left_in: Vec<(&'static str, u64)>,
}

impl Tally {
    #[inline(always)]
    pub fn record(&mut self, record: &Record<'_>) {
        let Some(owner) = self.threads.get_mut(record.thread().ring) else { return };
        let kind = record.kind();
        if kind == RecordKind::Lifecycle {
            owner.has_ended |= record.name() == Lifecycle::DomainTerminate.name();
            return;
        }
        owner.records += 1;
        self.so_far.records += 1;
        let blank = match kind {
            RecordKind::Int => || Figures::Counter(Counted::default()),
            RecordKind::Unit | RecordKind::Custom if record.instance().is_none() => {
                || Figures::Event(0)
            }
            _ => return,
        };
        match &mut self.name(record.event().key(), record.name(), blank).figures {
            Figures::Counter(counted) => counted.add(Counted::of(record.int().unwrap_or(0))),
            Figures::Event(count) => *count += 1,
            Figures::Span(_) => {}
        }
    }

    #[inline]
    pub fn span(&mut self, span: &Span) {
        let Name { figures: Figures::Span(timed), latency, .. } = self.name_of(span) else {
            return;
        };
        match span.outcome {
            Outcome::Lost => {}
            Outcome::Unfinished => timed.open += 1,
            outcome => {
                latency.get_or_insert_with(Latency::coarse).record(span.duration_ns());
                timed.self_ns = timed.self_ns.saturating_add(span.self_ns);
                timed.failed += u64::from(outcome == Outcome::Failed);
                timed.panicked += u64::from(outcome == Outcome::Panicked);
            }
        }
    }

    #[inline(always)]
    fn name_of(&mut self, span: &Span) -> &mut Name {
        self.name(span.event.key(), span.name(), || Figures::Span(Timed::default()))
    }

    /// Each distinct name is copied once, and never freed.
    #[inline(always)]
    fn name(&mut self, key: usize, text: &str, blank: fn() -> Figures) -> &mut Name {
        self.names.get_or_insert_with(key, || {
            self.keys.push(key);
            Name { text: String::from(text).leak(), figures: blank(), latency: None }
        })
    }

    /// Notes who owns a ring.
    pub fn meet(&mut self, thread: &Thread) {
        self.so_far.utc_offset_ns = thread.info.utc_offset_ns;
        // Pauses from outside come in a ring that no thread owns.
        if thread.tid == 0 && thread.info.runtime == Runtime::Rust {
            return;
        }
        let new = || Owner {
            thread: thread.clone(),
            records: 0,
            has_ended: false,
            samples: [None; 2],
            left_in: Vec::new(),
        };
        let owner = self.threads.get_or_insert_with(thread.ring, || {
            self.rings.push(thread.ring);
            new()
        });
        if owner.thread.tid != thread.tid {
            *owner = new();
        }
        owner.thread.name.clone_from(&thread.name);
    }

    pub fn sample(&mut self, sample: &Sample<'_>) {
        if let Some(owner) = self.threads.get_mut(sample.thread.ring) {
            let is_first = owner.samples[0].is_none();
            owner.samples[usize::from(!is_first)] = Some((sample.time_ns, sample.cpu_ns));
        }
    }

    /// When a process is closed, its spans come innermost first.
    #[inline]
    pub fn keep_if_unfinished(&mut self, thread: &Thread, span: &Span, around: &[Span]) {
        if span.outcome == Outcome::Unfinished
            && let Some(owner) = self.threads.get_mut(thread.ring)
            && owner.thread.tid == thread.tid
            && owner.left_in.is_empty()
        {
            owner.left_in = begins(around);
            owner.left_in.push((span.name(), span.begin_ns));
        }
    }

    pub fn close(&mut self, process: usize) {
        for &ring in &self.rings {
            if let Some(owner) = self.threads.get_mut(ring) {
                owner.has_ended |= owner.thread.process == process;
            }
        }
    }

    pub fn lose(&mut self, gap: &Gap<'_>) {
        self.so_far.lost = self.so_far.lost.saturating_add(gap.records);
        self.so_far.lost_words = self.so_far.lost_words.saturating_add(gap.words);
        self.mark_partial();
    }

    pub fn mark_partial(&mut self) {
        self.so_far.partial = true;
    }

    /// Starts again from nothing.
    pub fn forget(&mut self) {
        self.so_far.records = 0;
        for &key in &self.keys {
            self.names.get_mut(key).map(Name::take);
        }
        for &ring in &self.rings {
            self.threads.get_mut(ring).into_iter().for_each(|owner| owner.records = 0);
        }
    }

    /// `dropped` is the total since the processes started.
    pub fn empty_into(&mut self, interval: &mut Interval, open: &OpenSpans, dropped: u64) {
        let on_threads = open.stacks().flat_map(|(_, stack)| stack).filter(|it| it.task.is_none());
        for span in on_threads.chain(open.tasks().map(|(_, task)| task)) {
            if let Figures::Span(timed) = &mut self.name_of(span).figures {
                timed.open += 1;
            }
        }
        let next = Interval { utc_offset_ns: self.so_far.utc_offset_ns, ..Interval::default() };
        let Interval { utc_offset_ns, records, lost, lost_words, partial, .. } =
            mem::replace(&mut self.so_far, next);
        let dropped = dropped.saturating_sub(mem::replace(&mut self.dropped_before, dropped));
        let names = self.keys.iter().filter_map(|&key| {
            let name = self.names.get_mut(key)?;
            Some((key, name.text, name.take()?))
        });
        *interval = Interval {
            utc_offset_ns,
            records,
            lost,
            lost_words,
            dropped,
            partial: partial || dropped > 0,
            names: names.collect(),
            threads: self.take_threads(interval, open),
            ..*interval
        };
    }

    fn take_threads(&mut self, interval: &Interval, open: &OpenSpans) -> Vec<ThreadRow> {
        let stacks: BTreeMap<_, _> = open.stacks().map(|(it, stack)| (it.ring, stack)).collect();
        let mut rows = Vec::new();
        self.rings.retain(|ring| {
            let Some(owner) = self.threads.get_mut(*ring) else { return false };
            let row = owner.take(interval, stacks.get(ring).copied());
            let has_ended = owner.has_ended;
            rows.extend((!has_ended || row.records > 0 || !row.spans.is_empty()).then_some(row));
            // Another thread may take over the ring, for as long as the process lives.
            let is_gone = has_ended && !stacks.contains_key(ring);
            if is_gone {
                self.threads.remove(*ring);
            }
            !is_gone
        });
        rows.sort_by_key(|row| (row.pid, row.tid));
        rows
    }
}

impl Name {
    /// Its figures, if it occurred.
    fn take(&mut self) -> Option<Figures> {
        match &mut self.figures {
            Figures::Span(timed) => {
                let mut timed = mem::take(timed);
                if let Some(latency) = self.latency.take() {
                    (timed.count, timed.p99_ns) = (latency.count(), latency.quantile(0.99));
                    timed.durations = latency.counts().collect();
                }
                (timed.count + timed.open > 0).then_some(Figures::Span(timed))
            }
            Figures::Counter(it) => (it.count > 0).then(|| Figures::Counter(mem::take(it))),
            Figures::Event(count) => (*count > 0).then(|| Figures::Event(mem::take(count))),
        }
    }
}

impl Owner {
    fn take(&mut self, interval: &Interval, stack: Option<&[Span]>) -> ThreadRow {
        let spans = stack.map_or_else(|| mem::take(&mut self.left_in), begins).into_iter();
        let age = |begin_ns| interval.end_ns.saturating_sub(begin_ns);
        let mut cpu = None;
        if let [Some(before), Some(last)] = self.samples {
            let elapsed_ns = last.0.saturating_sub(before.0).max(1);
            cpu = Some((last.1.saturating_sub(before.1) as f64 / elapsed_ns as f64).min(1.0));
            self.samples = [Some(last), None];
        }
        let records = mem::take(&mut self.records);
        ThreadRow {
            pid: self.thread.pid,
            tid: self.thread.tid,
            name: self.thread.name.clone(),
            records,
            rate: per_second(records, interval.end_ns - interval.start_ns),
            cpu,
            spans: spans.map(|(name, begin_ns)| OpenSpan { name, age_ns: age(begin_ns) }).collect(),
        }
    }
}

fn begins(stack: &[Span]) -> Vec<(&'static str, u64)> {
    let inner = stack.iter().skip(1 + stack.len().saturating_sub(MAX_SPANS_OF_THREAD));
    stack.first().into_iter().chain(inner).map(|span| (span.name(), span.begin_ns)).collect()
}
