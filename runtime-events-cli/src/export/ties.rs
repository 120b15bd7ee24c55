//! Viewers take the first of two slices that begin at one time for the outer, but slices are
//! written as they end, the inner first. So the bytes that begin such a one wait for its parent's.

use rustc_hash::FxHashMap;

use crate::export::timeline::{Mark, Nesting};

#[derive(Default)]
pub struct Ties {
    /// By track, innermost first, each with its time.
    held: FxHashMap<u64, Vec<(u64, Vec<u8>)>>,
}

impl Ties {
    /// Holds back `bytes[start..]`, which is `begin`, or appends what has waited for it.
    #[inline]
    pub fn order(&mut self, bytes: &mut Vec<u8>, start: usize, begin: &Mark<'_>, nesting: Nesting) {
        if nesting == Nesting::WithParent {
            let held = self.held.entry(begin.track.id).or_default();
            held.push((begin.time_ns, bytes.split_off(start)));
        } else if !self.held.is_empty() {
            self.release(bytes, begin);
        }
    }

    /// Appends those whose parent went on a lane.
    pub fn release_all(&mut self, bytes: &mut Vec<u8>) {
        let held = self.held.drain().flat_map(|(_, held)| held.into_iter().rev());
        bytes.extend(held.flat_map(|(_, begin)| begin));
    }

    fn release(&mut self, bytes: &mut Vec<u8>, parent: &Mark<'_>) {
        let Some(held) = self.held.get_mut(&parent.track.id) else { return };
        while let Some((_, begin)) = held.pop_if(|(time_ns, _)| *time_ns >= parent.time_ns) {
            bytes.extend(begin);
        }
        if held.is_empty() {
            self.held.remove(&parent.track.id);
        }
    }
}
