//! `/metrics`: totals by program and event, which go on rising across restarts.

mod args;
mod exposition;
mod server;
mod table;

use std::rc::Rc;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use runtime_events::Record;
use runtime_events::tools::{Event, Item, Loss, ProcessInfo, Reader, Thread};
use runtime_events_analysis::aggregate::CounterTally;
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::gc::{is_pause, is_pause_phase};
use runtime_events_analysis::records::is_event;
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanSink};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::args::MetricsArgs;
use self::exposition::Snapshot;
use self::server::Scrape;
use self::table::{Kind, Labels, Row, Table, Totals, label};
use super::delivery::DeliveryWatch;
use super::program_name;
use crate::failure::{Failure, Result};
use crate::input::Every;
use crate::term::notice;

const EXPIRY_PERIOD: Duration = Duration::from_secs(1);
/// Stands for the programs that found no room, since loss is always counted.
const OTHER_PROGRAMS: &str = "(other)";

pub struct Metrics {
    /// Set if spans are pushed too.
    delivery: Option<DeliveryWatch>,
    table: Table,
    processes: ByKey<Process>,
    /// The indexes in `processes`.
    open: FxHashSet<usize>,
    /// Rises whenever event keys may have gone to other names, or the table may have gained room.
    epoch: u64,
    overflow: u64,
    expire_after: Duration,
    expiry: Every,
    scrapes: Receiver<Scrape>,
}

struct Process {
    program: Arc<str>,
    program_row: Row,
    held: FxHashSet<Row>,
    /// By event key, as of `epoch`.
    routes: ByKey<Route>,
    epoch: u64,
}

/// Where an event's records go. A row that is missing found no room.
#[derive(Clone, Copy)]
struct Route {
    /// A span's durations, or another event's count.
    row: Option<Row>,
    /// An int's values, or the pauses that a collector's phase may be.
    second_row: Option<Row>,
    is_pause_phase: bool,
}

impl Metrics {
    pub fn listen(args: &MetricsArgs, delivery: Option<DeliveryWatch>) -> Result<Self> {
        Ok(Self {
            delivery,
            table: Table::new(args.max_series),
            processes: ByKey::default(),
            open: FxHashSet::default(),
            epoch: 0,
            overflow: 0,
            expire_after: args.expire_after,
            expiry: Every::new(EXPIRY_PERIOD),
            scrapes: server::start(args.address())?,
        })
    }

    #[inline]
    fn process(&mut self, index: usize, info: &ProcessInfo) -> (&mut Process, &mut Table) {
        let process = self.processes.get_or_insert_with(index, || {
            self.open.insert(index);
            Process::new(info, &mut self.table)
        });
        if process.epoch != self.epoch {
            (process.routes, process.epoch) = (ByKey::default(), self.epoch);
        }
        (process, &mut self.table)
    }

    #[inline]
    fn route(&mut self, thread: &Thread, event: &Event) -> Route {
        let (Process { routes, program, held, .. }, table) =
            self.process(thread.process, &thread.info);
        *routes.get_or_insert_with(event.key(), || {
            Route::new(event, |kind, name| {
                let labels = Labels { kind, program: Arc::clone(program), event: label(name) };
                let row = table.row(labels)?;
                table.totals(row).holders += usize::from(held.insert(row));
                Some(row)
            })
        })
    }

    #[inline]
    fn add(&mut self, row: Option<Row>, add: impl FnOnce(&mut Totals)) {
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
        if let Some(value) = record.int().filter(|_| route.row.is_some()) {
            let value = CounterTally::of(value, record.time_ns());
            self.add(route.second_row, |totals| totals.values.get_or_insert_default().merge(value));
        }
    }

    /// The table has the loss of closed processes, and the reader that of the open ones.
    fn snapshot(&self, reader: &Reader) -> Snapshot {
        let mut open_loss = FxHashMap::<Row, Loss>::default();
        for (&index, process) in
            self.open.iter().filter_map(|it| Some((it, self.processes.get(*it)?)))
        {
            *open_loss.entry(process.program_row).or_default() += reader.processes()[index].loss();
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
            let route = self.route(thread, &span.event);
            self.add(route.row, |totals| totals.add_span(span));
            if route.is_pause_phase && is_pause(span, around, 0) {
                self.add(route.second_row, |totals| totals.add_span(span));
            }
        }
        Ok(())
    }

    fn tick(&mut self, reader: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        if self.expiry.is_due() && self.table.expire(self.expire_after) {
            self.epoch += 1;
        }
        // Scrapes that wait together share one copy, so that many cost reading no more than one.
        let waiting: Vec<_> = self.scrapes.try_iter().collect();
        if !waiting.is_empty() {
            let snapshot = Arc::new(self.snapshot(reader));
            waiting.into_iter().for_each(|scrape| _ = scrape.send(Arc::clone(&snapshot)));
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, index: usize, reader: &mut Reader, _: &OpenSpans) -> Result {
        let closed = &reader.processes()[index];
        let (process, table) = self.process(index, closed.info());
        table.totals(process.program_row).add_loss(closed.loss());
        process.held.iter().for_each(|&row| table.release(row));
        self.processes.remove(index);
        self.open.remove(&index);
        self.epoch += 1;
        Ok(())
    }
}

impl Process {
    fn new(info: &ProcessInfo, table: &mut Table) -> Self {
        let program = label(program_name(info));
        let labels = |program| Labels { kind: Kind::Program, program, event: "".into() };
        let program_row = table
            .row(labels(Arc::clone(&program)))
            .unwrap_or_else(|| table.row_despite_cap(labels(OTHER_PROGRAMS.into())));
        table.totals(program_row).holders += 1;
        let held = FxHashSet::from_iter([program_row]);
        Self { program, program_row, held, routes: ByKey::default(), epoch: 0 }
    }
}

impl Route {
    fn new(event: &Event, mut hold: impl FnMut(Kind, &str) -> Option<Row>) -> Self {
        use runtime_events::tools::EventKind::{Int, Span};
        let (name, is_pause_phase) = (event.name(), is_pause_phase(event));
        let (row, second_row) = match event.kind() {
            _ if is_pause_phase => {
                let pauses = hold(Kind::Pauses, "");
                (hold(Kind::Span, name), pauses)
            }
            Span => (hold(Kind::Span, name), None),
            Int => (hold(Kind::Count, name), hold(Kind::Value, name)),
            _ => (hold(Kind::Count, name), None),
        };
        Self { row, second_row, is_pause_phase }
    }
}
