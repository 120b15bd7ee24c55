//! A record that outlasts the read that gave it.

use std::sync::Arc;

use super::{Event, Record, Thread};

/// An owned copy of a [`Record`].
#[derive(Clone)]
pub struct SavedRecord {
    words: Vec<u64>,
    event: Arc<Event>,
    thread: Thread,
}

impl SavedRecord {
    /// Copies `record`.
    #[must_use]
    pub fn new(record: &Record<'_>) -> Self {
        Self {
            words: record.words.to_vec(),
            event: record.event.clone(),
            thread: record.thread.clone(),
        }
    }

    /// Copies `record` over this one, reusing its memory.
    pub fn replace(&mut self, record: &Record<'_>) {
        record.words.clone_into(&mut self.words);
        if !Arc::ptr_eq(&self.event, record.event) {
            self.event = record.event.clone();
        }
        let (kept, thread) = (&self.thread, record.thread);
        if (kept.ring, kept.tid, &kept.name) != (thread.ring, thread.tid, &thread.name) {
            self.thread = thread.clone();
        }
    }

    /// The record.
    #[must_use]
    pub fn get(&self) -> Record<'_> {
        Record { words: &self.words, event: &self.event, thread: &self.thread }
    }
}
