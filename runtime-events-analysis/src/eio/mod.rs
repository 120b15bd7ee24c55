//! Turns the events of Eio, OCaml's library for concurrency, into the records of async spans.
//!
//! A fiber is an async span with a poll for each time that it runs. So is each `eio.enter_span`,
//! and each context that has a name. These nest by fiber, so they are polled whenever it is.

mod domain;
mod fiber;
mod message;
mod objects;
mod output;

use std::collections::BTreeMap;
use std::sync::Arc;

use runtime_events::Record;
use runtime_events::tools::{DerivedEvents, DerivedRecord, Event, Frame, Gap};

use self::domain::{Domain, Shared};
use self::message::Schemas;
pub use self::message::{Message, is_shown_by_spans};
use self::output::{Catalog, Output};
pub use self::output::{Change, Includes};
use crate::collections::ByKey;

/// Takes the changes to the spans of one process.
pub type Apply<'a> = &'a mut dyn FnMut(Change<'_>);

pub struct Eio {
    catalog: Catalog,
    schemas: Schemas,
    processes: ByKey<Process>,
}

#[derive(Default)]
struct Process {
    /// By ring.
    domains: BTreeMap<usize, Domain>,
    shared: Shared,
}

impl Eio {
    pub fn new(events: DerivedEvents) -> Self {
        let (schemas, processes) = Default::default();
        Self { catalog: Catalog::new(events), schemas, processes }
    }

    /// Writes a record to `out` with named fields, and returns its event, if it has any fields.
    pub fn decode(
        &mut self,
        record: (&Record<'_>, &Message<'_>),
        out: &mut DerivedRecord,
    ) -> Option<Arc<Event>> {
        self.schemas.decode(record, &mut self.catalog.events, out)
    }

    pub fn translate(
        &mut self,
        (record, message): (&Record<'_>, &Message<'_>),
        includes: Includes<'_>,
        apply: Apply<'_>,
    ) {
        let (thread, time_ns) = (record.thread(), record.time_ns());
        if let Message::Pause = message {
            return self.interrupt(thread.process, None, time_ns, apply);
        }
        let Process { domains, shared } =
            self.processes.get_or_insert_with(thread.process, Process::default);
        let spawner = match *message {
            Message::DomainSpawn { parent } => {
                domains.values().find_map(|domain| domain.fiber(parent)?.innermost())
            }
            _ => None,
        };
        let domain = domains.entry(thread.ring).or_insert_with(|| Domain::new(thread));
        domain.spawner = spawner.or(domain.spawner);
        // A damaged timestamp must not give a poll a negative duration.
        domain.time_ns = domain.time_ns.max(time_ns);
        let (catalog, time_ns) = (&mut self.catalog, domain.time_ns);
        domain.apply(message, shared, &mut Output { catalog, thread, time_ns, includes, apply });
    }

    pub fn gap(&mut self, gap: &Gap<'_>, apply: Apply<'_>) {
        self.interrupt(gap.thread.process, Some(gap.thread.ring), gap.time_ns, apply);
    }

    /// Records up to `time_ns` are missing from one ring, or else from all.
    fn interrupt(&mut self, process: usize, ring: Option<usize>, time_ns: u64, apply: Apply<'_>) {
        let Process { domains, shared } =
            self.processes.get_or_insert_with(process, Process::default);
        shared.gap_ns = shared.gap_ns.max(time_ns);
        for (_, domain) in domains.range_mut(ring.unwrap_or(0)..=ring.unwrap_or(usize::MAX)) {
            let (catalog, thread) = (&mut self.catalog, &domain.thread.clone());
            let includes = &mut |_: &Event| true;
            domain.interrupt(&mut Output { catalog, thread, time_ns, includes, apply });
        }
    }

    /// Gives the open spans of a process their waits. Returns the open polls, each with its ring.
    pub fn close(&mut self, process: usize, apply: Apply<'_>) -> Vec<(usize, Frame)> {
        let Process { domains, mut shared } = self.processes.remove(process).unwrap_or_default();
        let mut frames = Vec::new();
        for (ring, domain) in domains {
            let (catalog, thread) = (&mut self.catalog, &domain.thread.clone());
            let (time_ns, includes) = (domain.time_ns, &mut |_: &Event| true);
            let out = &mut Output { catalog, thread, time_ns, includes, apply };
            frames.extend(domain.close(&mut shared, out).into_iter().map(|frame| (ring, frame)));
        }
        frames
    }
}
