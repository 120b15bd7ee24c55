//! The names and ids that span instances carry.

use std::sync::Arc;

use runtime_events::tools::Event;

use super::SpanId;

/// How many names a run without end keeps. Spans of later names all go by [`OTHER_NAMES`].
const MAX_NAMES: usize = 1 << 14;
const OTHER_NAMES: &str = "(other)";

pub(super) struct Events {
    /// By event key.
    known: Vec<Option<&'static Event>>,
    names_left: usize,
    last_id: u64,
}

impl Events {
    pub fn new(is_endless: bool) -> Self {
        let names_left = if is_endless { MAX_NAMES } else { usize::MAX };
        Self { known: Vec::new(), names_left, last_id: 0 }
    }

    /// A reference that costs nothing to copy. One event for each distinct name is never freed.
    #[inline]
    pub fn intern(&mut self, event: &Arc<Event>) -> &'static Event {
        self.known.get(event.key()).copied().flatten().unwrap_or_else(|| self.add(event))
    }

    #[cold]
    fn add(&mut self, event: &Arc<Event>) -> &'static Event {
        self.known.resize(self.known.len().max(event.key() + 1), None);
        let kept = match self.names_left {
            0 => Arc::new(event.stand_in(OTHER_NAMES)),
            _ => Arc::clone(event),
        };
        self.names_left = self.names_left.saturating_sub(1);
        self.known[event.key()].insert(Box::leak(Box::new(kept)))
    }

    #[inline]
    pub fn next_id(&mut self) -> SpanId {
        self.last_id += 1;
        SpanId(self.last_id)
    }
}
