//! `--otlp`: each tree of spans becomes a trace.

mod args;
mod batch;
mod client;
mod encode;
mod outbox;
mod queue;
mod settings;
mod trees;

use std::env;
use std::rc::Rc;
use std::time::{Duration, Instant};

use runtime_events::tools::{Reader, Thread};
use runtime_events::{Record, RecordKind};
use runtime_events_analysis::spans::{Flow, OpenSpans, Span, SpanId, SpanSink};
use rustc_hash::FxHashMap;

pub use self::args::OtlpArgs;
use self::batch::EncodedResource;
use self::client::Client;
use self::encode::Ids;
use self::outbox::Outbox;
use self::queue::Queue;
use self::settings::Settings;
use self::trees::{Ended, Trees};
use super::delivery::DeliveryWatch;
use crate::failure::{Failure, Result};
use crate::input::Every;
use crate::term::notice;
use crate::term::units::{count, counted};

/// For the trees of all processes together that are not complete yet.
const MAX_HELD_BYTES: usize = 16 << 20;
const FLUSH_PERIOD: Duration = Duration::from_secs(1);
/// A tokio worker's sleep, which is no work however long it takes.
const IDLE_SPAN: &str = "tokio.park";

pub struct Traces {
    processes: FxHashMap<usize, Process>,
    held_bytes: usize,
    split_after_ns: u64,
    resource: Vec<(String, String)>,
    flush: Every,
    outbox: Outbox,
}

struct Process {
    trees: Trees,
    ids: Ids,
    resource: EncodedResource,
    /// The time of its latest span. Ages go by that, since records may be read long after.
    latest_ns: u64,
    /// What that was when it was first seen to stand still, and when.
    still: (u64, Instant),
}

impl Traces {
    /// `None` unless `--otlp` was given. `is_patient` lets the collector set the pace.
    pub fn start(args: &OtlpArgs, blocks_when_full: bool) -> Result<Option<Self>> {
        let Some(url) = &args.otlp else { return Ok(None) };
        let lookup = |name: &str| env::var_os(name).map(|it| it.to_string_lossy().into_owned());
        let settings = Settings::read(url, lookup)?;
        let queue = Queue::start(Client::new(&settings)?, settings.destination())?;
        notice::note(format_args!("pushing spans to {}", settings.destination()));
        let slower_than_ns = args.slower_than.map(|limit| limit.as_nanos() as u64);
        // A tree must have the time to become slow.
        let least_ns = slower_than_ns.unwrap_or(0).saturating_mul(2);
        Ok(Some(Self {
            processes: FxHashMap::default(),
            held_bytes: 0,
            split_after_ns: least_ns.max(args.split_after.as_nanos() as u64),
            resource: settings.resource,
            flush: Every::new(FLUSH_PERIOD),
            outbox: Outbox::new(queue, slower_than_ns, blocks_when_full),
        }))
    }

    pub fn watch_delivery(&self) -> DeliveryWatch {
        self.outbox.queue.watch_delivery()
    }

    /// Pushes what is left, and tells how it all went. For recordings, a dropped span is a failure.
    pub fn finish(mut self) -> Result {
        self.outbox.flush();
        self.outbox.queue.drain(self.outbox.blocks_when_full);
        let delivery = self.outbox.queue.delivery();
        let causes = delivery.dropped().into_iter().chain([("unsent", delivery.queued)]);
        let causes = causes.filter(|&(_, spans)| spans > 0);
        let causes: Vec<_> = causes.map(|(why, spans)| format!("{} {why}", count(spans))).collect();
        let pushed = format!("pushed {}", counted(delivery.sent, "span"));
        let shortfall = format!("{pushed}, and dropped others: {}", causes.join(", "));
        match (causes.is_empty(), self.outbox.blocks_when_full) {
            (true, _) => notice::note(pushed),
            (false, false) => notice::warning(shortfall),
            (false, true) => return Err(Failure::new(shortfall)),
        }
        Ok(())
    }

    fn process(&mut self, thread: &Thread) -> &mut Process {
        self.processes.entry(thread.process).or_insert_with(|| Process {
            trees: Trees::default(),
            ids: Ids::default(),
            resource: EncodedResource::new(&encode::resource(&thread.info, &self.resource)),
            latest_ns: 0,
            still: (0, Instant::now()),
        })
    }

    /// Changes a process's trees, and offers those that are complete after that.
    fn change(&mut self, index: usize, change: impl FnOnce(&mut Process)) {
        let Some(process) = self.processes.get_mut(&index) else { return };
        self.held_bytes -= process.trees.bytes();
        change(process);
        self.held_bytes += process.trees.bytes();
        for tree in process.trees.complete.drain(..) {
            self.outbox.offer(&tree, &process.resource, &process.ids);
        }
    }

    fn keep_within_memory(&mut self) {
        while self.held_bytes > MAX_HELD_BYTES {
            let largest = self.processes.iter().max_by_key(|(_, process)| process.trees.bytes());
            let Some((&index, _)) = largest else { return };
            self.change(index, |process| process.trees.halve());
        }
    }
}

impl SpanSink<Failure> for Traces {
    const NEEDS_FIELDS: bool = true;

    fn begin(&mut self, record: &Record<'_>, thread: &Rc<Thread>, span: &Span, _: &[Span]) {
        if record.kind() != RecordKind::Begin || span.name() == IDLE_SPAN {
            return;
        }
        let named_parent = record.parent().map(SpanId::of_instance);
        self.process(thread).latest_ns = span.begin_ns;
        let async_parent = span.async_info.and(named_parent.or(span.parent));
        self.change(thread.process, |process| process.trees.begin(span, async_parent));
        self.keep_within_memory();
    }

    fn span(&mut self, thread: &Rc<Thread>, span: &Span, _: &[Span]) -> Result {
        if span.name() == IDLE_SPAN {
            return Ok(());
        }
        self.process(thread);
        let ended = Ended { span: span.clone(), thread: Rc::clone(thread) };
        // What ran under a span that never ended, such as `main`, is not slow for that.
        let is_endless = !span.outcome.is_measured() && self.outbox.slower_than_ns.is_some();
        let is_split = is_endless || span.duration_ns() > self.split_after_ns;
        self.change(thread.process, |Process { trees, latest_ns, .. }| {
            *latest_ns = span.end_ns.max(*latest_ns);
            if is_split {
                trees.split(span.id);
            }
            trees.end(ended);
        });
        self.keep_within_memory();
        Ok(())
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
        self.held_bytes -= self.processes.remove(&index).map_or(0, |it| it.trees.bytes());
        Ok(())
    }
}

impl Process {
    /// The time on its own clock, as far as it has been read.
    fn now_ns(&mut self) -> u64 {
        if self.still.0 != self.latest_ns {
            self.still = (self.latest_ns, Instant::now());
        }
        self.latest_ns.saturating_add(self.still.1.elapsed().as_nanos() as u64)
    }
}
