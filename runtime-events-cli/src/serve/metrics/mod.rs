//! `/metrics`: totals by program and event, which go on rising across restarts.

mod args;
mod exposition;
mod server;
mod table;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use runtime_events::tools::{Event, Item, Loss, Order, Origin, ProcessInfo, Reader, Thread};
use runtime_events::{Record, RecordKind};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::args::MetricsArgs;
use self::exposition::Snapshot;
use self::server::Scrape;
use self::table::{Figures, Kind, Labels, Row, Table, label};
use super::{Delivery, program_name};
use crate::analysis::ByKey;
use crate::analysis::gc::{Domain, Role};
use crate::analysis::spans::{OpenSpans, Outcome, Span, SpanSink};
use crate::failure::Result;
use crate::output::notice;
use crate::source::{Every, Flow};

const EXPIRY_PERIOD: Duration = Duration::from_secs(1);
/// Stands for the programs that found no room, since loss is always counted.
const OTHER_PROGRAMS: &str = "(other)";

pub struct Metrics {
    /// Set if spans are pushed too.
    pub delivery: Option<Delivery>,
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
    /// By ring.
    domains: FxHashMap<usize, Domain>,
}

/// Where an event's records go. A row that is missing found no room.
#[derive(Clone, Copy)]
struct Route {
    /// A span's durations, or another event's count.
    row: Option<Row>,
    /// An int's values, or the pauses that a collector's phase may be.
    second_row: Option<Row>,
    role: Role,
}

impl Metrics {
    pub fn listen(args: &MetricsArgs) -> Result<Self> {
        Ok(Self {
            delivery: None,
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
                table.figures(row).holders += usize::from(held.insert(row));
                Some(row)
            })
        })
    }

    #[inline]
    fn add(&mut self, row: Option<Row>, add: impl FnOnce(&mut Figures)) {
        match row {
            Some(row) => add(self.table.figures(row)),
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
    fn record(&mut self, record: &Record<'_>) {
        let (thread, event) = (record.thread(), record.event());
        match record.kind() {
            // One with an instance holds an async span's later fields.
            RecordKind::Unit | RecordKind::Custom | RecordKind::Int
                if record.instance().is_none() =>
            {
                let route = self.route(thread, event);
                self.add(route.row, |figures| figures.count += 1);
                if let Some(value) = record.int().filter(|_| route.row.is_some()) {
                    self.add(route.second_row, |it| it.add_value(value, record.time_ns()));
                }
            }
            RecordKind::Begin | RecordKind::End if event.origin() == Origin::Phase => {
                let route = self.route(thread, event);
                if let Some(pause_ns) = self.domain(thread).record(record, route.role) {
                    self.add(route.second_row, |figures| figures.add_duration(pause_ns));
                }
            }
            _ => {}
        }
    }

    fn domain(&mut self, thread: &Thread) -> &mut Domain {
        self.process(thread.process, &thread.info).0.domains.entry(thread.ring).or_default()
    }

    /// The table has the loss of closed processes, and the reader that of the open ones.
    fn snapshot(&self, reader: &Reader) -> Snapshot {
        let mut open_loss = FxHashMap::<Row, Loss>::default();
        for (&index, process) in
            self.open.iter().filter_map(|it| Some((it, self.processes.get(*it)?)))
        {
            *open_loss.entry(process.program_row).or_default() += reader.processes()[index].loss();
        }
        let rows = self.table.rows().map(|(labels, row, figures)| {
            let mut figures = figures.clone();
            open_loss.get(&row).into_iter().for_each(|&loss| figures.add_loss(loss));
            (labels.clone(), figures)
        });
        Snapshot { rows: rows.collect(), overflow: self.overflow, delivery: self.delivery }
    }
}

impl SpanSink for Metrics {
    const ORDER: Order = Order::ByBlock;

    #[inline]
    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        match item {
            Item::Record(record) => self.record(record),
            Item::Gap(gap) => self.domain(gap.thread).interrupt(),
            Item::Sync(sync) => _ = self.process(sync.thread.process, &sync.thread.info),
            Item::Sample(_) => {}
        }
        Ok(())
    }

    #[inline]
    fn span(&mut self, thread: &Thread, span: &Span, _: &[Span]) -> Result {
        if span.outcome.is_measured() {
            let route = self.route(thread, span.event);
            self.add(route.row, |figures| {
                figures.add_duration(span.duration_ns());
                figures.failed +=
                    u64::from(matches!(span.outcome, Outcome::Failed | Outcome::Panicked));
                figures.cancelled += u64::from(span.outcome == Outcome::Cancelled);
            });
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

    fn closed(&mut self, index: usize, reader: &mut Reader) -> Result {
        let closed = &reader.processes()[index];
        let (process, table) = self.process(index, closed.info());
        table.figures(process.program_row).add_loss(closed.loss());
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
        table.figures(program_row).holders += 1;
        let (held, domains) = (FxHashSet::from_iter([program_row]), FxHashMap::default());
        Self { program, program_row, held, routes: ByKey::default(), epoch: 0, domains }
    }
}

impl Route {
    fn new(event: &Event, mut hold: impl FnMut(Kind, &str) -> Option<Row>) -> Self {
        use runtime_events::tools::EventKind::{Int, Span};
        let (name, role) = (event.name(), Role::of(event));
        let (row, second_row) = match (event.kind(), role) {
            (_, Role::Phase { is_pause: true, .. }) => {
                let pauses = hold(Kind::Pauses, "");
                (hold(Kind::Span, name), pauses)
            }
            (Span, _) => (hold(Kind::Span, name), None),
            (Int, _) => (hold(Kind::Count, name), hold(Kind::Value, name)),
            _ => (hold(Kind::Count, name), None),
        };
        Self { row, second_row, role }
    }
}
