//! `--otlp`: pushes each tree of spans to an OpenTelemetry collector, as a trace.

mod batch;
mod client;
mod conventions;
mod encode;
mod ids;
mod lineage;
mod outbox;
mod queue;
mod settings;
mod trees;

use std::env;
use std::rc::Rc;
use std::time::{Duration, Instant};

use runtime_events::tools::{Item, Reader, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::records::is_idle;
use runtime_events_analysis::spans::{Flow, KeptIncident, KeptSpan, OpenSpans, Span, SpanSink};
use rustc_hash::FxHashMap;

use self::batch::EncodedResource;
use self::client::Client;
use self::lineage::{LINK, Lineage};
use self::outbox::Outbox;
use self::queue::Queue;
use self::settings::Settings;
use self::trees::{EndedSpan, Trees};
use crate::failure::{Failure, Result};
use crate::input::Timer;
use crate::parse;
use crate::serve::DeliveryWatch;
use crate::term::notice;
use crate::term::units::{count, counted};

/// The memory limit for incomplete trees, over all processes.
const MAX_BUFFERED_BYTES: usize = 16 << 20;
const FLUSH_PERIOD: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(next_help_heading = "OpenTelemetry")]
pub struct OtlpArgs {
    /// Push spans over OTLP/HTTP to URL, or to the endpoint in the OTEL_EXPORTER_OTLP_* variables;
    /// /metrics is then served only with --listen
    #[arg(long, value_name = "URL", num_args = 0..=1, default_missing_value = "")]
    otlp: Option<String>,

    /// Push only the traces in which a span took longer than this, such as 10ms
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    slower_than: Option<Duration>,

    /// If a span stays open longer than this, push each of its children as a separate trace
    #[arg(long, value_name = "DURATION", requires = "otlp", value_parser = parse::duration)]
    #[arg(default_value = "10s")]
    split_after: Duration,
}

pub struct Traces {
    processes: FxHashMap<usize, ProcessTraces>,
    buffered_bytes: usize,
    split_after_ns: u64,
    resource: Vec<(String, String)>,
    flush: Timer,
    outbox: Outbox,
}

struct ProcessTraces {
    trees: Trees,
    lineage: Lineage,
    resource: EncodedResource,
    /// The time of the process's latest span. Ages are relative to this, as reading may lag.
    latest_ns: u64,
    /// The value of `latest_ns` when it was last seen to change, and the time of that observation.
    last_change: (u64, Instant),
}

impl Traces {
    /// Returns `None` unless `--otlp` was given. With `blocks_when_full`, reading waits for the
    /// collector instead of dropping spans.
    pub fn start(args: &OtlpArgs, blocks_when_full: bool) -> Result<Option<Self>> {
        let Some(url) = &args.otlp else { return Ok(None) };
        let lookup = |name: &str| env::var_os(name).map(|text| text.to_string_lossy().into_owned());
        let settings = Settings::read(url, lookup)?;
        let (resource, destination) = (settings.resource.clone(), settings.destination());
        let queue = Queue::start(Client::new(settings)?, blocks_when_full)?;
        notice::note(format_args!("pushing spans to {destination}"));
        let slower_than_ns = args.slower_than.map(|limit| limit.as_nanos() as u64);
        // Do not split a tree before it has had time to exceed `--slower-than`.
        let min_split_ns = slower_than_ns.unwrap_or(0).saturating_mul(2);
        Ok(Some(Self {
            processes: FxHashMap::default(),
            buffered_bytes: 0,
            split_after_ns: min_split_ns.max(args.split_after.as_nanos() as u64),
            resource,
            flush: Timer::new(FLUSH_PERIOD),
            outbox: Outbox::new(queue, slower_than_ns),
        }))
    }

    pub fn watch_delivery(&self) -> DeliveryWatch {
        self.outbox.queue.watch_delivery()
    }

    /// Pushes the remaining spans, and reports totals. With `must_push_all`, a drop is an error.
    pub fn finish(mut self, must_push_all: bool) -> Result {
        self.outbox.flush();
        let delivery = self.outbox.queue.drain();
        let causes = delivery.dropped().into_iter().chain([("unsent", delivery.queued)]);
        let causes = causes.filter(|&(_, spans)| spans > 0);
        let causes: Vec<_> = causes.map(|(why, spans)| format!("{} {why}", count(spans))).collect();
        let pushed = format!("pushed {}", counted(delivery.sent, "span"));
        let with_drops = format!("{pushed}, and dropped others: {}", causes.join(", "));
        match (causes.is_empty(), must_push_all) {
            (true, _) => notice::note(pushed),
            (false, false) => notice::warning(with_drops),
            (false, true) => return Err(Failure::new(with_drops)),
        }
        Ok(())
    }

    fn process(&mut self, thread: &Thread) -> &mut ProcessTraces {
        self.processes.entry(thread.process).or_insert_with(|| ProcessTraces {
            trees: Trees::default(),
            lineage: Lineage::default(),
            resource: EncodedResource::new(&encode::resource(&thread.info, &self.resource)),
            latest_ns: 0,
            last_change: (0, Instant::now()),
        })
    }

    /// Applies `change` to a process, then offers any completed trees to the outbox.
    fn change(&mut self, index: usize, change: impl FnOnce(&mut ProcessTraces)) {
        let Some(process) = self.processes.get_mut(&index) else { return };
        self.buffered_bytes -= process.trees.bytes();
        change(process);
        self.buffered_bytes += process.trees.bytes();
        for tree in process.trees.complete.drain(..) {
            self.outbox.offer(&tree, &process.resource, &process.lineage.ids);
        }
    }

    fn enforce_memory_limit(&mut self) {
        while self.buffered_bytes > MAX_BUFFERED_BYTES {
            // This frees a quarter or more, however many processes share the memory.
            let least = self.buffered_bytes / self.processes.len() / 2;
            let large = self.processes.iter().filter(|(_, process)| process.trees.bytes() > least);
            for index in Vec::from_iter(large.map(|(&index, _)| index)) {
                self.change(index, |process| process.trees.halve());
            }
        }
    }
}

impl SpanSink<Failure> for Traces {
    const NEEDS_FIELDS: bool = true;
    const NEEDS_INCIDENTS: bool = true;
    const PREFERS_KEPT: bool = true;

    fn item(&mut self, item: &Item<'_>, _: &[Span]) -> Result {
        match item {
            Item::Record(record) if record.name() == LINK => {
                let ProcessTraces { lineage, trees, .. } = self.process(record.thread());
                lineage.link(record, trees);
            }
            _ => {}
        }
        Ok(())
    }

    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, _: &[Span]) {
        if record.kind() != RecordKind::Begin || is_idle(&span.event) {
            return;
        }
        self.process(thread).latest_ns = span.begin_ns;
        self.change(thread.process, |ProcessTraces { trees, lineage, .. }| {
            trees.begin(span, lineage.begin(span, trees));
        });
        self.enforce_memory_limit();
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result {
        if is_idle(&span.event) {
            return Ok(());
        }
        let ((place, links), owner) = (self.process(thread).lineage.end(span), Rc::clone(thread));
        let ended = EndedSpan { span: span.clone(), thread: owner, is_kept: false, place, links };
        // A span that never ended, such as `main`, must not make its children count as slow.
        let never_ended = !span.outcome.is_measured() && self.outbox.slower_than_ns.is_some();
        let is_split = never_ended || span.duration_ns() > self.split_after_ns;
        self.change(thread.process, |ProcessTraces { trees, latest_ns, .. }| {
            *latest_ns = span.end_ns.max(*latest_ns);
            if is_split {
                trees.split(span.id);
            }
            trees.end(ended);
        });
        self.enforce_memory_limit();
        Ok(())
    }

    /// The steps that the rings lacked join the spans that were read, where those are still here.
    fn kept(&mut self, incident: &KeptIncident) -> Result {
        let is_new = |kept: &KeptSpan| kept.is_new && !is_idle(&kept.span.event);
        let new = || incident.spans.iter().filter(|kept| is_new(kept));
        let Some(first) = new().next() else { return Ok(()) };
        let places = self.process(&first.thread).lineage.places_in(incident);
        let steps = incident.spans.iter().zip(places).filter(|(kept, _)| is_new(kept));
        self.change(first.thread.process, |ProcessTraces { trees, lineage, .. }| {
            new().for_each(|kept| trees.begin_if_unknown(&kept.span));
            for (KeptSpan { span, thread, .. }, place) in steps.rev() {
                let ((_, links), thread) = (lineage.end(span), Rc::clone(thread));
                trees.end(EndedSpan { span: span.clone(), thread, is_kept: true, place, links });
            }
        });
        self.enforce_memory_limit();
        Ok(())
    }

    fn outside_window(&mut self, thread: &Thread, span: &Span) {
        self.change(thread.process, |process| {
            process.lineage.end(span);
            process.trees.split(span.id);
        });
    }

    fn evicted(&mut self, thread: &Thread, span: &Span, _: bool) {
        self.change(thread.process, |process| drop(process.lineage.end(span)));
    }

    fn tick(&mut self, _: &mut Reader, _: &OpenSpans) -> Result<Flow> {
        if self.flush.is_due() {
            let split_after_ns = self.split_after_ns;
            for index in Vec::from_iter(self.processes.keys().copied()) {
                self.change(index, |process| {
                    let oldest_ns = process.now_ns().saturating_sub(split_after_ns);
                    process.trees.split_older_than(oldest_ns);
                });
            }
            self.outbox.flush();
        }
        Ok(Flow::Continue)
    }

    fn closed(&mut self, index: usize, _: &mut Reader, _: &OpenSpans) -> Result {
        self.change(index, |process| process.trees.split_older_than(u64::MAX));
        self.buffered_bytes -= self.processes.remove(&index).map_or(0, |old| old.trees.bytes());
        Ok(())
    }
}

impl ProcessTraces {
    /// Estimates the current time on the process's clock, from the records read so far.
    fn now_ns(&mut self) -> u64 {
        if self.last_change.0 != self.latest_ns {
            self.last_change = (self.latest_ns, Instant::now());
        }
        self.latest_ns.saturating_add(self.last_change.1.elapsed().as_nanos() as u64)
    }
}
