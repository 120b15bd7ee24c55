//! Escapes and numbers each slice name once.

use runtime_events::tools::Event;
use runtime_events_analysis::collections::ByKey;
use runtime_events_analysis::spans::Outcome;

use super::format::Label;
use crate::term::Escaped;

#[derive(Default)]
pub struct Labels {
    /// Key 0 is the label for gaps. Each event key then has three labels, by outcome.
    known: ByKey<Label>,
    last_id: u64,
}

impl Labels {
    /// A span whose end was not seen gets a suffix. That makes it easy to spot, and keeps its
    /// duration, which is only a lower bound, out of the viewer's statistics.
    #[inline]
    pub fn of(&mut self, event: &Event, outcome: Outcome) -> &Label {
        let (variant, suffix) = match outcome {
            Outcome::Unfinished => (1, " (unfinished)"),
            Outcome::Lost => (2, " (end lost)"),
            _ => (3, ""),
        };
        self.get(3 * event.key() + variant, || format!("{}{suffix}", Escaped(event.name())))
    }

    pub fn gap(&mut self) -> &Label {
        self.get(0, || "lost records".into())
    }

    #[inline]
    fn get(&mut self, key: usize, text: impl FnOnce() -> String) -> &Label {
        self.known.get_or_insert_with(key, || {
            self.last_id += 1;
            Label { id: self.last_id, text: text() }
        })
    }
}
