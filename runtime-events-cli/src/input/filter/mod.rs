//! Applies `--filter`, matching the globs only once for each event.

mod check;

use std::collections::BTreeSet;

use runtime_events::tools::{Event, Filter, Frame, Item, Origin, SyncRecord};

pub use self::check::FilterCheck;

#[derive(Default)]
pub struct EventFilter {
    globs: String,
    /// Whether each event is included, indexed by event key.
    decisions: Vec<Option<bool>>,
    /// The included frames of the last sync record.
    frames: Vec<Frame>,
    /// The names of the runtime's own events that were read, which no catalog lists.
    pub runtime_names: BTreeSet<String>,
    included_any: bool,
    excluded_any: bool,
}

impl EventFilter {
    pub fn new(globs: String) -> Self {
        Self { globs, ..Self::default() }
    }

    /// Returns the item as it would have been recorded with the excluded events switched off.
    #[inline(always)]
    pub fn apply<'a>(&'a mut self, item: Item<'a>) -> Option<Item<'a>> {
        match item {
            Item::Record(record) => self.includes(record.event()).then_some(item),
            Item::Sync(sync) => Some(Item::Sync(self.apply_to_sync(sync))),
            _ => Some(item),
        }
    }

    fn apply_to_sync<'a>(&'a mut self, sync: SyncRecord<'a>) -> SyncRecord<'a> {
        self.frames =
            sync.frames.iter().filter(|frame| self.includes(&frame.event)).cloned().collect();
        let depth = sync.depth.saturating_sub((sync.frames.len() - self.frames.len()) as u32);
        SyncRecord { frames: &self.frames, depth, ..sync }
    }

    /// Clears the cached decisions, because the reader may reuse keys for other events.
    pub fn forget_keys(&mut self) {
        self.decisions.clear();
    }

    /// Whether there were records, and the filter let none of them through.
    pub fn excluded_everything(&self) -> bool {
        self.excluded_any && !self.included_any
    }

    /// For an event of an OCaml program, whose catalog does not list the spans of Eio's fibers.
    pub fn includes_of_ocaml(&mut self, event: &Event) -> bool {
        if self.decisions.get(event.key()).is_none_or(Option::is_none) {
            self.runtime_names.insert(event.name().into());
        }
        self.includes(event)
    }

    #[inline]
    fn includes(&mut self, event: &Event) -> bool {
        self.decisions.get(event.key()).copied().flatten().unwrap_or_else(|| self.decide(event))
    }

    #[cold]
    fn decide(&mut self, event: &Event) -> bool {
        let filter = Filter(&self.globs);
        let included = filter.enables(event.name(), false);
        self.decisions.resize(self.decisions.len().max(event.key() + 1), None);
        self.decisions[event.key()] = Some(included);
        if event.origin() != Origin::User {
            self.runtime_names.insert(event.name().into());
        }
        // Late fields pass without being asked for.
        self.included_any |= filter.includes(event.name());
        self.excluded_any |= !included;
        included
    }
}
