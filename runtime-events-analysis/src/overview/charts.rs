//! Durations, counters, the collector's pauses and loss, over time.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use runtime_events::Record;
use runtime_events::tools::{Gap, GapCause, Item, Reader, Runtime, Thread};

use super::clock::Axis;
use super::grid::{Heat, Move, Point, Series};
use crate::aggregate::Number;
use crate::collections::{ByKey, DenseMap};
use crate::gc::GcStats;
use crate::periods::{ProcessWindow, ProcessWindows};
use crate::records::is_event;
use crate::spans::{KeptIncident, KeptSpan, Span, SpanEvent, SpanSink};
use crate::window::WindowError;

/// A heat map takes a series of 1 or 2 KiB for each bucket that it uses.
const MAX_SERIES: usize = 16 << 10;
/// A counter's line takes 8 or 16 KiB, and each process has its own.
const MAX_LINES: usize = 1024;
const MAX_GAPS: usize = 1024;
const LONGEST_PAUSES: usize = 20;

pub struct Pause {
    pub phase: SpanEvent,
    pub thread: Rc<Thread>,
    pub begin_ns: u64,
    pub duration_ns: u64,
}

/// A counter's values.
struct Lines {
    count: u64,
    /// By process. `None` once there was no room, since a chart with a hole would mislead.
    series: Option<DenseMap<usize, Series<Point>>>,
}

pub struct Charts {
    pub gc: GcStats,
    axis: Axis,
    windows: ProcessWindows,
    /// By row.
    spans: ByKey<(SpanEvent, Heat)>,
    series_room: usize,
    /// By event key and type of value.
    counters: ByKey<(String, Lines)>,
    counter_room: usize,
    pauses: Heat,
    longest: Vec<Pause>,
    /// By ring, the time of its last item.
    last_ns: ByKey<u64>,
    /// The process, the begin and the end of each gap.
    gaps: Vec<(usize, u64, u64)>,
}

impl Default for Charts {
    fn default() -> Self {
        let (gc, axis, windows, spans, counters, pauses, longest, last_ns, gaps) =
            Default::default();
        let (series_room, counter_room) = (MAX_SERIES, MAX_LINES);
        Self {
            gc,
            axis,
            windows,
            spans,
            series_room,
            counters,
            counter_room,
            pauses,
            longest,
            last_ns,
            gaps,
        }
    }
}

impl Charts {
    #[inline]
    fn include(&mut self, process: usize, time_ns: u64) {
        if let Some(change) = self.axis.include(process, time_ns) {
            self.apply(change);
        }
    }

    #[cold]
    fn apply(&mut self, change: Move) {
        let maps = self.spans.values_mut().map(|(_, heat)| heat).chain([&mut self.pauses]);
        maps.for_each(|heat| heat.apply(change));
        let lines = self.counters.values_mut().flat_map(|(_, lines)| &mut lines.series);
        lines.flatten().for_each(|(_, series)| series.apply(change));
    }

    fn is_in_window(&self, item: &Item<'_>) -> bool {
        self.windows
            .get(item.thread().process)
            .is_none_or(|window| window.contains(item.covered_ns()))
    }

    fn add_value(&mut self, record: &Record<'_>, number: Number) {
        let key = 3 * record.event().key()
            + match number {
                Number::Int(_) => 0,
                Number::Float(_) => 1,
                Number::Nanoseconds(_) => 2,
            };
        let value = number.as_f64();
        if !value.is_finite() {
            return;
        }
        let new = || (record.name().into(), Lines { count: 0, series: Some(DenseMap::default()) });
        let ((_, lines), process) =
            (self.counters.get_or_insert_with(key, new), record.thread().process);
        lines.count += 1;
        let Some(all) = &mut lines.series else { return };
        let known = all.len();
        let point = Point { count: 1, min: value, mean: value, max: value };
        all.entry(process).or_default().add(self.axis.column(process, record.time_ns()), point);
        match self.counter_room.checked_sub(all.len() - known) {
            Some(room) => self.counter_room = room,
            None => (self.counter_room, lines.series) = (known, None),
        }
    }

    #[cold]
    fn add_gap(&mut self, gap: &Gap<'_>, to_ns: u64) {
        let (process, last_ns) = (gap.thread.process, self.last_ns.get(gap.thread.ring));
        let from_ns = last_ns.copied().filter(|_| gap.cause != GapCause::BeforeAttach);
        let from_ns = from_ns.or(gap.thread.info.start_ns).unwrap_or(0);
        let is_full = self.gaps.len() >= MAX_GAPS;
        match self.gaps.iter_mut().rfind(|known| is_full && known.0 == process) {
            Some(last) => *last = (process, last.1.min(from_ns), last.2.max(to_ns)),
            None => self.gaps.push((process, from_ns, to_ns)),
        }
    }

    fn add_pause(&mut self, thread: &Rc<Thread>, span: &Span) {
        let (begin_ns, duration_ns) = (span.begin_ns, span.duration_ns());
        self.pauses.add(self.axis.column(thread.process, begin_ns), duration_ns, &mut 1);
        let rank = self.longest.partition_point(|pause| pause.duration_ns >= duration_ns);
        if rank < LONGEST_PAUSES {
            let (phase, thread) = (span.event.clone(), Rc::clone(thread));
            self.longest.insert(rank, Pause { phase, thread, begin_ns, duration_ns });
            self.longest.truncate(LONGEST_PAUSES);
        }
    }

    pub fn finish(mut self) -> Plots {
        self.axis.finish().into_iter().for_each(|change| self.apply(change));
        let axis = &self.axis;
        let on_axis = |process, ns| axis.since_start(process, ns).max(0) as u64;
        let mut gaps = Vec::from_iter(self.gaps.iter().map(|&(process, from_ns, to_ns)| {
            [from_ns, to_ns].map(|ns| on_axis(process, ns).min(axis.duration_ns()))
        }));
        gaps.retain(|[from_ns, to_ns]| from_ns < to_ns);
        gaps.sort_unstable();
        // Less than a pixel.
        let least_ns = (axis.duration_ns() - axis.enlarged_from_ns().unwrap_or(0)) / 2000;
        gaps.dedup_by(|later, earlier| {
            let is_joined = later[0] <= earlier[1] + least_ns;
            earlier[1] = if is_joined { earlier[1].max(later[1]) } else { earlier[1] };
            is_joined
        });
        let spans = self.spans.extract_if(|_, _| true).into_iter();
        let counters = self.counters.extract_if(|_, _| true).into_iter();
        let counters =
            counters.filter_map(|(name, lines)| Some(((name, lines.count), lines.series?)));
        Plots {
            spans: spans.map(|(row, heat)| ((row.label().into(), heat.count), heat)).collect(),
            counters: counters.collect(),
            pause_distribution: self.pauses.distribution(),
            pause_heat: self.pauses.cells(axis.numbering()).unwrap_or_default(),
            longest_pauses: mem::take(&mut self.longest),
            gaps,
            axis: self.axis,
        }
    }
}

/// Finished charts. A name and a count identify a row of `rte stats`, where a name alone may not.
pub struct Plots {
    pub axis: Axis,
    pub gaps: Vec<[u64; 2]>,
    pub pause_distribution: Vec<u64>,
    pub pause_heat: Vec<u64>,
    pub longest_pauses: Vec<Pause>,
    spans: HashMap<(String, u64), Heat>,
    counters: HashMap<(String, u64), DenseMap<usize, Series<Point>>>,
}

impl Plots {
    /// Pairs of a bucket and a count.
    pub fn distribution(&self, span: &str, count: u64) -> Vec<u64> {
        self.spans.get(&(span.into(), count)).map(Heat::distribution).unwrap_or_default()
    }

    /// Triples of a column, a bucket and a count. `None` if there was no room.
    pub fn heat(&self, span: &str, count: u64) -> Option<Vec<u64>> {
        let heat = self.spans.get(&(span.into(), count));
        heat.map_or(Some(Vec::new()), |heat| heat.cells(self.axis.numbering()))
    }

    /// For each process, the columns that have values. `None` if there was no room.
    pub fn of_counter(
        &self,
        name: &str,
        count: u64,
    ) -> Option<impl Iterator<Item = (usize, impl Iterator<Item = (usize, Point)>)>> {
        let (lines, numbering) = (self.counters.get(&(name.into(), count))?, self.axis.numbering());
        Some(lines.iter().map(move |(&process, series)| (process, series.cells(numbering))))
    }
}

impl<E: From<WindowError>> SpanSink<E> for Charts {
    fn window(&mut self, process: usize, window: ProcessWindow) {
        self.windows.set(process, window);
        SpanSink::<E>::window(&mut self.gc, process, window);
    }

    #[inline(always)]
    fn item(&mut self, item: &Item<'_>, around: &[Span]) -> Result<(), E> {
        let thread = item.thread();
        match item {
            Item::Record(record) if thread.prelude.is_none() => {
                self.include(thread.process, record.time_ns());
                if let Some(number) = is_event(record).then(|| Number::of(record)).flatten() {
                    self.add_value(record, number);
                }
                *self.last_ns.get_or_insert_with(thread.ring, || 0) = record.time_ns();
            }
            Item::Gap(gap) => {
                self.axis.meet(item)?;
                self.add_gap(gap, item.covered_ns());
                if gap.cause == GapCause::BeforeAttach && self.is_in_window(item) {
                    let moves = self.axis.split(thread.process, item.covered_ns());
                    moves.into_iter().for_each(|change| self.apply(change));
                }
            }
            // A ring's first item is a sync record or a gap.
            _ => self.axis.meet(item)?,
        }
        if thread.info.runtime == Runtime::Ocaml { self.gc.item(item, around) } else { Ok(()) }
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result<(), E> {
        if span.outcome.is_measured() {
            let new = || (span.event.clone(), Heat::default());
            let (_, heat) = self.spans.get_or_insert_with(span.event.key(), new);
            let column = self.axis.column(thread.process, span.begin_ns);
            heat.add(column, span.duration_ns(), &mut self.series_room);
        }
        if thread.info.runtime == Runtime::Ocaml && self.gc.add_if_pause(thread, span, around) {
            self.add_pause(thread, span);
        }
        Ok(())
    }

    fn recalling(&mut self, process: usize, reader: &Reader) -> Result<(), E> {
        Ok(self.axis.meet_process(process, reader)?)
    }

    fn kept(&mut self, incident: &KeptIncident) -> Result<(), E> {
        let KeptSpan { thread, span, .. } = &incident.spans[0];
        let window = self.windows.get(thread.process);
        let inside = window.and_then(|window| window.clip(span.begin_ns, span.end_ns));
        let (begin_ns, end_ns) = inside.unwrap_or((span.begin_ns, span.end_ns));
        self.include(thread.process, begin_ns);
        self.include(thread.process, end_ns);
        Ok(())
    }
}
