//! Selects the trees to push and batches their spans, counting those that must be dropped.

use runtime_events::tools::Origin;

use super::batch::{Batch, EncodedResource};
use super::encode;
use super::ids::IdGenerator;
use super::queue::{Queue, WARNING_PERIOD};
use super::trees::Tree;
use crate::input::Timer;
use crate::term::notice;

pub struct Outbox {
    pub queue: Queue,
    pub slower_than_ns: Option<u64>,
    batch: Batch,
    warnings: Timer,
}

impl Outbox {
    pub fn new(queue: Queue, slower_than_ns: Option<u64>) -> Self {
        Self {
            queue,
            slower_than_ns,
            batch: Batch::default(),
            warnings: Timer::new(WARNING_PERIOD),
        }
    }

    /// Queues the whole tree or none of it.
    pub fn offer(&mut self, tree: &Tree, resource: &EncodedResource, ids: &IdGenerator) {
        let Some(root) = tree.back() else { return };
        let is_wanted = match self.slower_than_ns {
            Some(limit_ns) => tree.iter().any(|ended| ended.span.duration_ns() > limit_ns),
            // Skip trees of GC phases, which occur thousands of times a second.
            None => root.span.event.origin() != Origin::Phase,
        };
        if !is_wanted {
            return;
        }
        let spans = tree.len() as u64;
        if root.thread.info.utc_offset_ns.is_none() {
            return self.queue.count(|delivery| delivery.no_clock += spans);
        }
        if !self.queue.has_room() {
            if self.warnings.is_due() {
                notice::warning(
                    "dropping spans, which arrive faster than the collector accepts them; \
                     push fewer with `--slower-than` or `--filter`",
                );
            }
            return self.queue.count(|delivery| delivery.queue_full += spans);
        }
        for ended in tree {
            self.batch.add(resource, &encode::span(ended, root, ids));
            if self.batch.is_full() {
                self.flush();
            }
        }
    }

    pub fn flush(&mut self) {
        if let spans @ 1.. = self.batch.spans {
            self.queue.push(self.batch.take_request(), spans);
        }
    }
}
