//! `--filter`, decided once for each name.

use runtime_events::tools::{Event, Filter, Frame, Item, Sync};

use super::Sink;
use crate::failure::Result;

pub struct Selection {
    globs: String,
    /// By event key.
    verdicts: Vec<Option<bool>>,
    passed_any: bool,
    held_any: bool,
}

impl Selection {
    pub fn new(globs: String) -> Self {
        Self { globs, verdicts: Vec::new(), passed_any: false, held_any: false }
    }

    /// Hands on as much of an item as would be there if the other events had been switched off.
    #[inline]
    pub fn deliver(&mut self, item: &Item<'_>, sink: &mut impl Sink) -> Result {
        let frames: Vec<Frame>;
        let narrowed;
        let item = match item {
            Item::Record(record) if !self.includes(record.event()) => return Ok(()),
            Item::Sync(sync) if !sync.frames.is_empty() => {
                frames =
                    sync.frames.iter().filter(|it| self.includes(&it.event)).cloned().collect();
                let depth = sync.depth.saturating_sub((sync.frames.len() - frames.len()) as u32);
                narrowed = Item::Sync(Sync { frames: &frames, depth, ..*sync });
                &narrowed
            }
            item => item,
        };
        sink.item(item)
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
