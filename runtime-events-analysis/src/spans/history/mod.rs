//! Takes from a process's history what its rings have lost.

mod lost_ends;
mod read_periods;

use std::mem;
use std::rc::Rc;
use std::time::{Duration, Instant};

use runtime_events::tools::{
    Gap, History, HistoryAreas, Incident, Item, KeptFields, KeptFrame, KeptStep, Reader, SLOW_NS,
    SyncRecord, Thread,
};
use runtime_events::{Error, Value};
use rustc_hash::FxHashMap;

pub(super) use self::lost_ends::LostEnds;
use self::read_periods::ReadPeriods;
use super::factory::SpanFactory;
use super::nesting::{Nesting, OpenSpans};
use super::sink::SpanSink;
use super::span::{AsyncInfo, KeptIncident, KeptSpan, Outcome, Span, SpanId};
use crate::collections::ByKey;
use crate::coverage::Coverage;

/// A reader that keeps falling behind turns to the histories no more often than this.
const RECALL_PERIOD: Duration = Duration::from_secs(1);
/// Past this many, the steps that a history no longer has are forgotten.
const MAX_DELIVERED: usize = 1 << 15;
/// The most spans, over all processes, whose fields are loaded before reading.
const MAX_KEPT_FIELDS: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Histories {
    processes: ByKey<ProcessHistory>,
    /// The processes that have had a gap since their history was last read.
    due: Vec<usize>,
    recalled_at: Option<Instant>,
}

#[derive(Default)]
struct ProcessHistory {
    /// Does not include the period that each ring is in now.
    read: ReadPeriods,
    first_ns: Option<u64>,
    /// When the last gap ended, or 0.
    complete_from_ns: u64,
    /// By identity, each step that the history had when it was last read: its id, and whether it
    /// has come as the first of an incident.
    delivered: FxHashMap<(u64, u64), (SpanId, bool)>,
}

impl Histories {
    /// Call this before `ring` takes the sync record.
    #[inline]
    pub fn sync(&mut self, ring: &Nesting, sync: &SyncRecord<'_>) {
        if ring.needs_rebuilding || ring.thread.tid != sync.thread.tid {
            let (process, time_ns) = (self.end_period(ring), Item::Sync(*sync).covered_ns());
            process.first_ns = Some(process.first_ns.map_or(time_ns, |first| first.min(time_ns)));
        }
    }

    /// Call this before `ring` takes the gap.
    #[cold]
    pub fn gap(&mut self, ring: &Nesting, gap: &Gap<'_>) {
        let process = self.end_period(ring);
        process.complete_from_ns = process.complete_from_ns.max(Item::Gap(*gap).covered_ns());
        if !self.due.contains(&gap.thread.process) && !gap.thread.info.recorded {
            self.due.push(gap.thread.process);
        }
    }

    fn end_period(&mut self, ring: &Nesting) -> &mut ProcessHistory {
        let process = self.processes.get_or_insert_with(ring.thread.process, Default::default);
        if !ring.needs_rebuilding {
            process.read.add(ring.thread.tid, (ring.read_since_ns, ring.last_ns));
        }
        process
    }

    #[inline]
    pub fn take_due(&mut self) -> Vec<usize> {
        if self.due.is_empty() || self.recalled_at.is_some_and(|at| at.elapsed() < RECALL_PERIOD) {
            return Vec::new();
        }
        self.recalled_at = Some(Instant::now());
        mem::take(&mut self.due)
    }
}

/// The parts of the engine that a history can change.
pub(super) struct Recall<'a, S> {
    pub sink: &'a mut S,
    pub open: &'a mut OpenSpans,
    pub factory: &'a mut SpanFactory,
    pub histories: &'a mut Histories,
    pub lost_ends: &'a mut LostEnds,
}

/// The times of a first and a last record.
type ReadPeriod = (u64, u64);

/// What has been read of a process's rings.
struct Rings {
    process: ProcessHistory,
    /// By tid, each thread that has a ring now, and the period that is being read of it.
    threads: FxHashMap<u32, (Rc<Thread>, Option<ReadPeriod>)>,
    /// Stands for a thread that has no ring.
    unknown: Thread,
    /// Later spans are left to the rings.
    until_ns: u64,
}

impl Rings {
    fn thread(&mut self, tid: u32, name: Option<&str>) -> Rc<Thread> {
        let new = || {
            Rc::new(Thread { tid, name: name.unwrap_or_default().into(), ..self.unknown.clone() })
        };
        Rc::clone(&self.threads.entry(tid).or_insert_with(|| (new(), None)).0)
    }

    /// Whether the rings have had the step's last record, or will have.
    fn has(&self, step: &KeptStep) -> bool {
        // The delay before that record is kept to about seven digits.
        let slack_ns = (step.recorded_ns - step.end_ns) / 1_000_000;
        let (from_ns, to_ns) =
            (step.recorded_ns - slack_ns, step.recorded_ns.saturating_add(slack_ns));
        let current = self.threads.get(&step.tid).and_then(|(_, period)| *period);
        from_ns > self.until_ns
            || current.is_some_and(|(first_ns, last_ns)| first_ns <= to_ns && from_ns <= last_ns)
            || self.process.read.overlaps(step.tid, (from_ns, to_ns))
    }
}

fn values(fields: &[KeptFields]) -> Vec<Value> {
    fields.iter().filter_map(KeptFields::value).collect()
}

impl<S> Recall<'_, S> {
    pub fn load_fields(&mut self, reader: &mut Reader) -> Result<(), Error> {
        for process in 0..reader.processes().len() {
            if self.factory.kept_fields.len() >= MAX_KEPT_FIELDS {
                break;
            }
            let history = reader.history(process, HistoryAreas::INCIDENTS)?.unwrap_or_default();
            if !history.areas.incidents {
                self.lost_ends.without_history.insert(process);
            }
            let steps = history.incidents().into_iter().flat_map(|incident| incident.steps);
            let slow = steps
                .filter(|step| step.end_ns - step.begin_ns > SLOW_NS && !step.fields.is_empty());
            self.factory
                .kept_fields
                .extend(slow.map(|step| ((process, step.identity()), step.fields)));
        }
        Ok(())
    }

    /// Passes on what the history has, and the rings have not. `is_last` if the process is closing.
    pub fn deliver<E: From<Error>>(
        &mut self,
        process: usize,
        reader: &mut Reader,
        is_last: bool,
    ) -> Result<(), E>
    where
        S: SpanSink<E>,
    {
        self.sink.recalling(process, reader)?;
        let mut rings = self.rings(process, reader);
        let info = rings.unknown.info.clone();
        // A recording may leave out a process's records without any gap to show for it.
        let is_incomplete = rings.process.complete_from_ns > 0 || info.recorded;
        let incidents = S::NEEDS_INCIDENTS || is_incomplete && is_last;
        let areas = HistoryAreas { open_spans: is_incomplete, incidents, totals: false };
        let history =
            if is_incomplete || incidents { reader.history(process, areas)? } else { None };

        let read_ns = self.open.rings_of(process).map(|ring| ring.last_ns).max();
        if let Some(history) = &history {
            self.adopt_open_spans(&mut rings, history, if is_last { read_ns } else { None });
            if S::NEEDS_INCIDENTS {
                self.deliver_incidents(&mut rings, history, is_last)?;
            }
        }
        let open = (!is_last && history.is_some()).then_some(&*self.open);
        self.lost_ends.pass_on(process, open, self.sink)?;
        if !is_last {
            self.histories.processes.get_or_insert_with(process, || rings.process);
            return Ok(());
        }
        self.lost_ends.without_history.remove(&process);
        self.histories.due.retain(|&due| due != process);
        let ProcessHistory { first_ns, complete_from_ns, .. } = rings.process;
        let status = reader.processes()[process].status();
        let end_ns = status.last_alive_ns().max(read_ns);
        let history = history.filter(|history| history.areas.incidents);
        if let Some(end_ns) = end_ns {
            let start_ns =
                info.start_ns.or(first_ns.filter(|_| complete_from_ns == 0)).unwrap_or(0);
            let has_none = info.recorded
                && first_ns.is_none()
                && history.as_ref().is_some_and(History::has_incidents);
            let from_ns = if has_none { end_ns } else { complete_from_ns.max(start_ns) };
            let kept = history.map(|history| {
                let oldest_ns = history.incidents().first().map(|oldest| oldest.steps[0].begin_ns);
                (oldest_ns, history.refused)
            });
            let is_running = status.alive && !info.recorded;
            let mut coverage =
                Coverage::new((&info, is_running), [start_ns, from_ns, end_ns], kept);
            coverage.is_picked = reader.has_picks();
            self.sink.covered(process, &coverage);
        }
        Ok(())
    }

    fn rings(&mut self, process: usize, reader: &Reader) -> Rings {
        let info = reader.processes()[process].info();
        let threads = self.open.rings_of(process).map(|ring| {
            let last_ns = if info.recorded { ring.last_ns } else { u64::MAX };
            let period = (!ring.needs_rebuilding).then_some((ring.read_since_ns, last_ns));
            (ring.thread.tid, (Rc::clone(&ring.thread), period))
        });
        let ring = self.open.rings_of(process).next().map_or(0, |ring| ring.thread.ring);
        let known = self.histories.processes.remove(process).unwrap_or_default();
        Rings {
            threads: threads.collect(),
            unknown: Thread { ring, ..Thread::unknown(process, info) },
            until_ns: if info.recorded { u64::MAX } else { known.complete_from_ns },
            process: known,
        }
    }

    /// Makes the open async spans of the history known to the engine. `read_ns` is the time of the
    /// last record, if no more will be read.
    fn adopt_open_spans<E>(&mut self, rings: &mut Rings, history: &History, read_ns: Option<u64>)
    where
        S: SpanSink<E>,
    {
        let (process, spans) = (rings.unknown.process, &mut self.open.async_spans);
        let has_all = history.areas.open_spans && history.refused.open_spans == 0;
        for pending in spans.values_of(process) {
            pending.is_known_open = false;
            pending.is_known_over = has_all && pending.span.end_ns < rings.process.complete_from_ns;
        }
        let until_ns = rings.until_ns.min(read_ns.unwrap_or(u64::MAX));
        let (mut polled, mut children) = (FxHashMap::default(), Vec::new());
        for note in history.open_spans() {
            let is_pending = spans.get_mut(process, note.instance).is_some();
            if !is_pending && note.begin_ns > until_ns {
                continue;
            }
            let fields = values(&note.fields);
            let event = self.factory.rows.of_fields(note.event, &fields);
            if !is_pending && spans.is_full() {
                self.factory.overflow.has_evicted = true;
                spans.add_untracked(process, note.instance, &event);
                continue;
            }
            let thread = rings.thread(note.tid, None);
            let pending = spans.entry(&thread, note.instance, &event, note.begin_ns);
            (pending.is_known_open, pending.is_known_over) = (!pending.has_ended(), false);
            let span = &mut pending.span;
            if !pending.begin_was_read && pending.is_known_open {
                span.begin_ns = note.begin_ns;
                span.parent = note.parent.map(SpanId::of_instance);
                span.event = event;
                if S::NEEDS_FIELDS && !mem::replace(&mut pending.was_adopted, true) {
                    self.factory.large_field_bytes += span.add_earlier_fields(fields);
                }
            }
            self.sink.noted(span, &note);
            polled.insert(note.instance, note.polled_ns);
            if note.event.is_tracing_span() {
                children.extend(note.parent.map(|parent| (note.instance, parent)));
            }
        }
        // A child that last ran apart from its parent may not be awaited by it.
        for (child, parent) in children {
            let parent_ns = polled.get(&parent).copied().flatten();
            let times = polled[&child].zip(parent_ns);
            let is_apart = times.is_some_and(|(ns, parent_ns)| ns.abs_diff(parent_ns) > SLOW_NS);
            let Some(pending) = spans.get_mut(process, child).filter(|_| is_apart) else {
                continue;
            };
            if !mem::replace(&mut pending.is_detached, true) {
                let (event, parent) = (pending.span.event.clone(), pending.span.parent);
                spans.add_keeper(process, &event, parent);
            }
        }
    }

    fn deliver_incidents<E>(
        &mut self,
        rings: &mut Rings,
        history: &History,
        is_last: bool,
    ) -> Result<(), E>
    where
        S: SpanSink<E>,
    {
        let earlier = mem::take(&mut rings.process.delivered);
        for incident in history.incidents() {
            let (root, mut spans) = (&incident.steps[0], Vec::<KeptSpan>::new());
            // The rings may yet lose it, so a later reading must decide.
            if !is_last && root.recorded_ns > rings.until_ns {
                continue;
            }
            let was_delivered = earlier.get(&root.identity()).is_some_and(|known| known.1);
            for step in &incident.steps {
                let known = rings
                    .process
                    .delivered
                    .get(&step.identity())
                    .or(earlier.get(&step.identity()))
                    .copied();
                let read = self.lost_ends.take(rings.unknown.process, step);
                let id = step.instance.map(SpanId::of_instance).or(known.map(|known| known.0));
                // The children that were read from the rings know it by this id.
                let id = id.or(read.as_ref().map(|read| read.id));
                let id = id.unwrap_or_else(|| self.factory.next_id());
                let is_first = spans.is_empty() || known.is_some_and(|known| known.1);
                rings.process.delivered.insert(step.identity(), (id, is_first));
                let is_new = known.is_none() && (read.is_some() || !rings.has(step));
                if let Some(instance) = step.instance.filter(|_| is_new) {
                    // The engine still waits for its end, which was lost.
                    self.open.async_spans.remove(rings.unknown.process, instance);
                }
                // The rings gave a sync parent another id.
                let parent = spans.last().filter(|parent| {
                    parent.span.is_async() || !rings.has(&incident.steps[spans.len() - 1])
                });
                let parent =
                    read.and_then(|read| read.parent).or(parent.map(|outer| outer.span.id));
                let span = Span { parent, ..self.span(step, id) };
                let name = incident.around.name.as_deref().filter(|_| step.tid == root.tid);
                spans.push(KeptSpan { thread: rings.thread(step.tid, name), span, is_new });
            }
            if !was_delivered {
                let is_whole = root.begin_ns >= rings.process.complete_from_ns && rings.has(root);
                let incident = self.incident(incident, spans, is_whole);
                self.sink.kept(&incident)?;
            }
        }
        // A step that has left the history can return in the path of its parent.
        if earlier.len() < MAX_DELIVERED {
            earlier.into_iter().for_each(|(step, known)| {
                rings.process.delivered.entry(step).or_insert(known);
            });
        }
        Ok(())
    }

    fn span(&mut self, step: &KeptStep, id: SpanId) -> Span {
        let fields = values(&step.fields);
        let mut span =
            Span::open(self.factory.rows.of_fields(&step.event, &fields), id, step.begin_ns);
        span.add_earlier_fields(fields);
        let async_info = step.instance.map(|instance| AsyncInfo {
            instance,
            busy_ns: step.busy_ns.unwrap_or(0),
            is_busy_time_unknown: step.busy_ns.is_none(),
            polls: step.polls,
            ..AsyncInfo::default()
        });
        Span {
            end_ns: step.end_ns,
            self_ns: step.self_ns,
            allocated_bytes: step.allocated_bytes,
            outcome: Outcome::of_step(step),
            partial: step.lacks_fields(),
            async_info,
            ..span
        }
    }

    fn incident(
        &mut self,
        incident: Incident,
        spans: Vec<KeptSpan>,
        is_whole_in_rings: bool,
    ) -> KeptIncident {
        let rows = &mut self.factory.rows;
        let mut rows_of = |frames: &[KeptFrame]| {
            frames
                .iter()
                .map(|frame| rows.of_fields(&frame.event, &values(&frame.fields)))
                .collect()
        };
        let culprit = incident.culprit.as_ref().map_or(&[][..], |(_, thread)| &thread.frames);
        let (around, culprit) = (rows_of(&incident.around.frames), rows_of(culprit));
        let short_call = incident.short_call.as_ref().map(|event| rows.of_event(event));
        KeptIncident { incident, spans, around, culprit, short_call, is_whole_in_rings }
    }
}
