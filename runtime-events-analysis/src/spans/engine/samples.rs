//! Gives each stack sample the spans that its thread was in.
//!
//! A sample waits for its thread's next item, because only that shows whether records were lost
//! around it. If they were, the spans that look open may not have been.

use std::rc::Rc;

use runtime_events::Error;
use runtime_events::tools::{Item, Reader, StackSample, Thread};

use super::Engine;
use crate::spans::nesting::Nesting;
use crate::spans::sink::SpanSink;

/// Bounds the samples that wait for a thread which records nothing for a long time.
const MAX_WAITING: usize = 4096;

impl<E: From<Error>, S: SpanSink<E>> Engine<S, E> {
    /// Call this for the processes whose sampling began after [`prepare`](Self::prepare).
    pub fn note_sampling(&mut self, processes: impl Iterator<Item = usize>, reader: &Reader) {
        for process in processes {
            self.sink.sampling(process, reader.processes()[process].status().sampling);
        }
    }

    #[cold]
    pub(super) fn sample(&mut self, thread: &Thread, sample: &StackSample) -> Result<(), E> {
        if S::SAVES_ITEMS {
            self.sink.item(&Item::Sample(thread, sample), &[])?;
        }
        let rings = self.open.processes.get(thread.process).map_or(&[][..], |known| &known.rings);
        let rings = rings.iter().filter_map(|&ring| self.open.rings.get(ring));
        let owned = rings.filter(|ring| ring.thread.tid == sample.tid);
        let index = owned.max_by_key(|ring| ring.last_ns).map(|ring| ring.thread.ring);
        let Some(ring) = index.and_then(|index| self.open.rings.get_mut(index)) else {
            return self.sink.sampled(&Rc::new(thread.clone()), sample, Some(&[]));
        };
        if ring.samples.is_empty() {
            self.sampled_rings.insert(ring.thread.ring);
        }
        ring.samples.push(sample.clone());
        if ring.samples.len() < MAX_WAITING { Ok(()) } else { deliver(ring, &mut self.sink, false) }
    }

    pub(super) fn deliver_samples(&mut self) -> Result<(), E> {
        for index in std::mem::take(&mut self.sampled_rings) {
            if let Some(ring) = self.open.rings.get_mut(index) {
                deliver(ring, &mut self.sink, false)?;
            }
        }
        Ok(())
    }
}

#[cold]
pub(super) fn deliver<E>(
    ring: &mut Nesting,
    sink: &mut impl SpanSink<E>,
    precedes_gap: bool,
) -> Result<(), E> {
    let is_known = !precedes_gap && !ring.needs_rebuilding && ring.knows_innermost();
    let around = is_known.then_some(&ring.stack[..]);
    ring.samples.drain(..).try_for_each(|sample| sink.sampled(&ring.thread, &sample, around))
}
