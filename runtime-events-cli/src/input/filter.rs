//! `--filter`, decided once for each name.

use runtime_events::tools::{Event, Filter, Frame, Item, SyncRecord};

pub struct EventFilter {
    globs: String,
    /// By event key.
    verdicts: Vec<Option<bool>>,
    /// Those of the last sync.
    frames: Vec<Frame>,
    passed_any: bool,
    held_any: bool,
}

impl EventFilter {
    pub fn new(globs: String) -> Self {
        Self { globs, verdicts: Vec::new(), frames: Vec::new(), passed_any: false, held_any: false }
    }

    /// As much of an item as there would be if the other events had been switched off.
    #[inline(always)]
    pub fn narrow<'a>(&'a mut self, item: Item<'a>) -> Option<Item<'a>> {
        match item {
            Item::Record(record) => self.includes(record.event()).then_some(item),
            Item::Sync(sync) => Some(Item::Sync(self.narrow_sync(sync))),
            _ => Some(item),
        }
    }

    fn narrow_sync<'a>(&'a mut self, sync: SyncRecord<'a>) -> SyncRecord<'a> {
        self.frames = sync.frames.iter().filter(|it| self.includes(&it.event)).cloned().collect();
        let depth = sync.depth.saturating_sub((sync.frames.len() - self.frames.len()) as u32);
        SyncRecord { frames: &self.frames, depth, ..sync }
    }

    /// Decides anew, since keys may have gone to other names.
    pub fn forget_keys(&mut self) {
        self.verdicts.clear();
    }

    /// Whether there were records, and the filter let none of them through.
    pub fn held_everything(&self) -> bool {
        self.held_any && !self.passed_any
    }

    #[inline]
    fn includes(&mut self, event: &Event) -> bool {
        self.verdicts.get(event.key()).copied().flatten().unwrap_or_else(|| self.decide(event))
    }

    #[cold]
    fn decide(&mut self, event: &Event) -> bool {
        let included = Filter(&self.globs).includes(event.name());
        self.verdicts.resize(self.verdicts.len().max(event.key() + 1), None);
        self.verdicts[event.key()] = Some(included);
        self.passed_any |= included;
        self.held_any |= !included;
        included
    }
}
