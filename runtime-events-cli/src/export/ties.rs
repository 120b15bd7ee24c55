//! Of two slices that begin together, viewers draw the first in the file as the parent. But slices
//! are written as they end, child first, so a tied child's begin is delayed until its parent's.

use rustc_hash::FxHashMap;

use super::timeline::{Placement, Point};

#[derive(Default)]
pub struct Ties {
    /// For each track, the timestamps and bytes of the delayed begins, innermost first.
    delayed: FxHashMap<u64, Vec<(u64, Vec<u8>)>>,
}

impl Ties {
    /// `out[start..]` encodes `begin`. Delays those bytes, or appends the begins delayed for it.
    #[inline]
    pub fn order(&mut self, out: &mut Vec<u8>, start: usize, begin: &Point<'_>, place: Placement) {
        if place == Placement::TiedWithParent {
            let delayed = self.delayed.entry(begin.track.id).or_default();
            delayed.push((begin.time_ns, out.split_off(start)));
        } else if !self.delayed.is_empty() {
            self.release(out, begin);
        }
    }

    /// Appends the remaining begins, whose parents were placed on lanes.
    pub fn release_all(&mut self, out: &mut Vec<u8>) {
        let delayed = self.delayed.drain().flat_map(|(_, delayed)| delayed.into_iter().rev());
        out.extend(delayed.flat_map(|(_, begin)| begin));
    }

    fn release(&mut self, out: &mut Vec<u8>, parent: &Point<'_>) {
        let Some(delayed) = self.delayed.get_mut(&parent.track.id) else { return };
        while let Some((_, begin)) = delayed.pop_if(|(time_ns, _)| *time_ns >= parent.time_ns) {
            out.extend(begin);
        }
        if delayed.is_empty() {
            self.delayed.remove(&parent.track.id);
        }
    }
}
