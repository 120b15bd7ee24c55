//! `/metrics`: totals by program and event, which keep rising when a program restarts.

mod args;
mod exposition;
mod samples;
mod server;
mod table;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use runtime_events::Record;
use runtime_events::tools::{Event, Item, Loss, Meaning, Measure, ProcessInfo, Reader, Thread};
use runtime_events_analysis::aggregate::{Missed, MissedSpans, Number, each_histogram};
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::gc::{is_pause, is_pause_phase};
use runtime_events_analysis::periods::ProcessWindow;
use runtime_events_analysis::records::is_event;
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::args::MetricsArgs;
use self::exposition::Snapshot;
use self::server::Scrape;
use self::table::{Labels, RowId, RowKind, RowTable, Totals, label};
use crate::failure::{Failure, Result};
use crate::input::Timer;
use crate::serve::DeliveryWatch;
use crate::serve::program_name;
use crate::term::notice;

const EXPIRY_PERIOD: Duration = Duration::from_secs(1);
/// The `program` label for programs over the series limit, whose loss must still be counted.
const OTHER_PROGRAMS: &str = "(other)";

pub struct Metrics {
    /// Set if spans are also pushed over OTLP.
    delivery: Option<DeliveryWatch>,
    table: RowTable,
    processes: ByKey<ProcessRows>,
    /// By process and event key.
    routes: FxHashMap<(usize, usize), Route>,
    /// `None` with a time window, since the totals cannot be divided by time.
    missed: Option<MissedSpans>,
    overflow: u64,
    expire_after: Duration,
    expiry: Timer,
    scrapes: Receiver<Scrape>,
}

struct ProcessRows {
    program: Arc<str>,
    program_row: RowId,
    /// The rows that this process keeps from expiring.
    used_rows: FxHashSet<RowId>,
}

/// The rows that an event's records update. A row is `None` if the series limit was reached.
#[derive(Clone, Copy)]
struct Route {
    /// A span's durations, or another event's count.
    row: Option<RowId>,
    /// A counter's values, or the GC pauses if the event is a GC phase that can be a pause.
    second_row: Option<RowId>,
    is_counter: bool,
    is_pause_phase: bool,
}

impl Metrics {
    pub fn listen(args: &MetricsArgs, delivery: Option<DeliveryWatch>) -> Result<Self> {
        Ok(Self {
            delivery,
            table: RowTable::new(args.max_series),
            processes: ByKey::default(),
            routes: FxHashMap::default(),
            missed: Some(MissedSpans::default()),
            overflow: 0,
            expire_after: args.expire_after,
            expiry: Timer::new(EXPIRY_PERIOD),
            scrapes: server::start(args.address())?,
        })
    }

    #[inline]
    fn process(&mut self, id: usize, info: &ProcessInfo) -> (&mut ProcessRows, &mut RowTable) {
        let table = &mut self.table;
        (self.processes.get_or_insert_with(id, || ProcessRows::new(info, table)), table)
    }

    /// Call when event keys may be reused, or when rows have expired.
    fn forget_routes(&mut self) {
        self.routes = FxHashMap::default();
    }

    #[inline]
    fn route(&mut self, thread: &Thread, event: &Event) -> Route {
        let known = self.routes.get(&(thread.process, event.key()));
        known.copied().unwrap_or_else(|| self.add_route(thread, event))
    }

    #[cold]
    fn add_route(&mut self, thread: &Thread, event: &Event) -> Route {
        let route = Route::new(event, |kind, name| self.acquire(thread, kind, name, ""));
        if let Some(meaning) = route.row.and_then(|_| described(event)) {
            let row = self.acquire(thread, RowKind::Info, event.name(), "");
            // Routes are rebuilt in any order, which must not make the labels change back and forth.
            let started_ns = thread.info.start_ns;
            self.add(row, |totals| {
                if totals.meaning.as_ref().is_none_or(|known| known.0 <= started_ns) {
                    totals.meaning = Some(Arc::new((started_ns, meaning)));
                }
            });
        }
        self.routes.insert((thread.process, event.key()), route);
        route
    }

    /// Finds or creates a row, which the thread's process then keeps from expiring.
    fn acquire(
        &mut self,
        thread: &Thread,
        kind: RowKind,
        name: &str,
        field: &str,
    ) -> Option<RowId> {
        let (ProcessRows { program, used_rows, .. }, table) =
            self.process(thread.process, &thread.info);
        let (program, event, field) = (Arc::clone(program), label(name), label(field));
        let row = table.row(Labels { kind, program, event, field })?;
        table.totals(row).users += usize::from(used_rows.insert(row));
        Some(row)
    }

    #[inline]
    fn add(&mut self, row: Option<RowId>, add: impl FnOnce(&mut Totals)) {
        match row {
            Some(row) => add(self.table.totals(row)),
            None if self.overflow == 0 => {
                self.overflow = 1;
                notice::warning(
                    "there are too many series, so some events have none; raise `--max-series`, \
                     or leave events out with `--filter`",
                );
            }
            None => self.overflow += 1,
        }
    }

    #[inline]
    fn event(&mut self, record: &Record<'_>) {
        let route = self.route(record.thread(), record.event());
        self.add(route.row, |totals| totals.count += 1);
        if route.row.is_none() {
            return;
        }
        if let Some(value) = Number::of(record) {
            // Events of one name share a route, and the first of them may have been no counter.
            let mut acquire = || self.acquire(record.thread(), RowKind::Value, record.name(), "");
            let row = if route.is_counter { route.second_row } else { acquire() };
            self.add(row, |totals| {
                totals.values.get_or_insert_default().add(value, record.time_ns())
            });
        } else if record.event().measure() == Some(Measure::Histograms) {
            self.add_histograms(record);
        }
    }

    #[inline(never)]
    fn add_histograms(&mut self, record: &Record<'_>) {
        let (thread, name) = (record.thread(), record.name());
        let is_read = each_histogram(record, |field, samples| {
            let row = self.acquire(thread, RowKind::Samples, name, field);
            self.add(row, |totals| totals.samples.get_or_insert_default().merge(samples));
        });
        let row = self.acquire(thread, RowKind::Unmerged, name, "");
        self.add(row, |totals| totals.count += u64::from(!is_read));
    }

    fn add_missed(&mut self, missed: Vec<Missed>, reader: &Reader) {
        for Missed { process, event, sums, .. } in missed {
            let thread = Thread::unknown(process, reader.processes()[process].info());
            let route = self.route(&thread, &event);
            self.add(route.row, |totals| totals.spans.get_or_insert_default().add_missed(&sums));
        }
    }

    /// The table has the loss of closed processes only, so this adds the loss of the open ones.
    fn snapshot(&self, reader: &Reader) -> Snapshot {
        let mut open_loss = FxHashMap::<RowId, Loss>::default();
        for (index, open) in reader.processes().iter().enumerate() {
            if let Some(process) = self.processes.get(index) {
                *open_loss.entry(process.program_row).or_default() += open.loss();
            }
        }
        let rows = self.table.rows().map(|(labels, row, totals)| {
            let mut totals = totals.clone();
            open_loss.get(&row).into_iter().for_each(|&loss| totals.add_loss(loss));
            (labels.clone(), totals)
        });
        let delivery = self.delivery.as_ref().map(|watch| watch());
        Snapshot { rows: rows.collect(), overflow: self.overflow, delivery }
    }
}

impl SpanSink<Failure> for Metrics {
    const NEEDS_TIME_ORDER: bool = false;

    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        match item {
            Item::Record(record) if is_event(record) => self.event(record),
            Item::Sync(sync) => _ = self.process(sync.thread.process, &sync.thread.info),
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Rc<Thread>, span: &Span, around: &[Span]) -> Result {
        if span.outcome.is_measured() {
            self.missed.iter_mut().for_each(|missed| missed.add(thread.process, span));
            let route = self.route(thread, &span.event);
            self.add(route.row, |totals| totals.add_span(span));
            if route.is_pause_phase && is_pause(span, around, 0) {
                self.add(route.second_row, |totals| totals.add_span(span));
            }
        }
        Ok(())
    }

    fn window(&mut self, _: usize, _: ProcessWindow) {
        self.missed = None;
    }

    fn opened(&mut self, process: usize, _: &mut Reader) -> Result {
        self.missed.iter_mut().for_each(|missed| missed.open(process));
        Ok(())
    }

    fn caught_up(&mut self, _: &OpenSpans) -> Result {
        self.missed.iter_mut().for_each(MissedSpans::caught_up);
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        let missed = self.missed.as_mut().map(|missed| missed.tick(reader)).transpose()?;
        self.add_missed(missed.unwrap_or_default(), reader);
        if self.expiry.is_due() && self.table.expire(self.expire_after) {
            self.forget_routes();
        }
        // Pending scrapes share one snapshot, so many scrapes delay reading no more than one does.
        let waiting: Vec<_> = self.scrapes.try_iter().collect();
        if !waiting.is_empty() {
            let snapshot = Arc::new(self.snapshot(reader));
            waiting.into_iter().for_each(|scrape| _ = scrape.send(Arc::clone(&snapshot)));
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let missed = self.missed.as_mut().map(|missed| missed.close(index, reader)).transpose()?;
        self.add_missed(missed.unwrap_or_default(), reader);
        let closed = &reader.processes()[index];
        let (process, table) = self.process(index, closed.info());
        table.totals(process.program_row).add_loss(closed.loss());
        process.used_rows.iter().for_each(|&row| table.release(row));
        self.processes.remove(index);
        self.forget_routes();
        Ok(())
    }
}

impl ProcessRows {
    fn new(info: &ProcessInfo, table: &mut RowTable) -> Self {
        let program = label(program_name(info));
        let labels = |program| Labels {
            kind: RowKind::Program,
            program,
            event: "".into(),
            field: "".into(),
        };
        let program_row = table
            .row(labels(Arc::clone(&program)))
            .unwrap_or_else(|| table.row_ignoring_limit(labels(OTHER_PROGRAMS.into())));
        table.totals(program_row).users += 1;
        let used_rows = FxHashSet::from_iter([program_row]);
        Self { program, program_row, used_rows }
    }
}

impl Route {
    fn new(event: &Event, mut acquire: impl FnMut(RowKind, &str) -> Option<RowId>) -> Self {
        use runtime_events::tools::EventKind::{Int, Span};
        let (name, is_pause_phase) = (event.name(), is_pause_phase(event));
        let is_counter = match event.measure() {
            Some(measure) => measure != Measure::Histograms,
            None => event.kind() == Int && !event.is_id(),
        };
        let (row, second_row) = match event.kind() {
            _ if is_pause_phase => {
                let pauses = acquire(RowKind::Pauses, "");
                (acquire(RowKind::Span, name), pauses)
            }
            Span => (acquire(RowKind::Span, name), None),
            _ if is_counter => (acquire(RowKind::Count, name), acquire(RowKind::Value, name)),
            _ => (acquire(RowKind::Count, name), None),
        };
        Self { row, second_row, is_counter, is_pause_phase }
    }
}

/// What the info series says about an event, or `None` if there is nothing to say.
fn described(event: &Event) -> Option<Meaning> {
    let unit =
        if event.measure() == Some(Measure::Duration) { Some("seconds") } else { event.unit() };
    let [unit, doc] = [unit, event.doc()].map(|text| text.map(|text| label(text).to_string()));
    let meaning = Meaning { is_id: event.is_id(), unit, doc, ..Meaning::default() };
    (meaning != Meaning::default()).then_some(meaning)
}
