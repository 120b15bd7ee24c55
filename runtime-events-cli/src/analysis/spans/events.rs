//! The names and ids that span instances carry.

use std::sync::Arc;

use runtime_events::tools::Event;

use super::SpanId;

#[derive(Default)]
pub(super) struct Events {
    /// By event key.
    known: Vec<Option<&'static Event>>,
    last_id: u64,
}

impl Events {
    /// A reference that costs nothing to copy. One event for each distinct name is never freed.
    #[inline]
    pub fn intern(&mut self, event: &Arc<Event>) -> &'static Event {
        self.known.get(event.key()).copied().flatten().unwrap_or_else(|| self.add(event))
    }

    #[cold]
    fn add(&mut self, event: &Arc<Event>) -> &'static Event {
        self.known.resize(self.known.len().max(event.key() + 1), None);
        self.known[event.key()].insert(Box::leak(Box::new(Arc::clone(event))))
    }

    #[inline]
    pub fn next_id(&mut self) -> SpanId {
        self.last_id += 1;
        SpanId(self.last_id)
    }
}
