//! An owned copy of a record, which outlives the read that returned it.

use std::sync::Arc;

use super::{Event, Record, Thread};

#[derive(Clone)]
pub struct SavedRecord {
    words: Vec<u64>,
    event: Arc<Event>,
    thread: Thread,
}

impl SavedRecord {
    pub fn new(record: &Record<'_>) -> Self {
        Self {
            words: record.words.to_vec(),
            event: record.event.clone(),
            thread: record.thread.clone(),
        }
    }

    /// Overwrites this copy with `record`, reusing its memory.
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

    pub fn get(&self) -> Record<'_> {
        Record { words: &self.words, event: &self.event, thread: &self.thread }
    }
}
