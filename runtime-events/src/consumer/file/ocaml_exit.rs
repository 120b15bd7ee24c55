//! Detects how an OCaml program ended. Its header has no such field, but `exit` writes a
//! `ring_stop` record, whereas a signal, a crash or an uncaught exception does not.

use super::ring::RingView;
use super::ring_file::RingFile;
use crate::format::ocaml_ids::Lifecycle;
use crate::format::record::{Header, PREFIX_WORDS, ty};
use crate::model::{Ending, Status};
use crate::sys::atomics::Relaxed;

/// How far back from `tail` to search. Only the few phases that stop other domains come later.
const SEARCHED_WORDS: u64 = 1024;

impl RingFile {
    /// Marks an OCaml program that has ended as exited, if one of its rings has a `ring_stop`.
    pub(super) fn with_ring_stop(&self, status: Status) -> Status {
        if status.alive || !self.is_ocaml() {
            return status;
        }
        match (0..self.readable_rings()).find_map(|ring| ring_stop_ns(self.ring(ring))) {
            Some(end_ns) => Status { ending: Ending::Exited, end_ns: Some(end_ns), ..status },
            None => status,
        }
    }
}

fn ring_stop_ns(ring: RingView<'_>) -> Option<u64> {
    let ring_stop = Header::new(ty::LIFECYCLE, Lifecycle::RingStop.id()).with_words(PREFIX_WORDS);
    let tail = ring.tail();
    let start = ring.head().max(tail.saturating_sub(SEARCHED_WORDS));
    let word = |position| ring.data[ring.index(position)].load(Relaxed);
    let words: Vec<_> = (start..tail).map(word).collect();
    // A payload word can look like a header, but only a real header chains record by record to
    // `tail`.
    let leads_to_tail = |at: usize| {
        let next = |&at: &usize| Some(at + Header(*words.get(at)?).words()).filter(|&to| to > at);
        std::iter::successors(Some(at), next).last() == Some(words.len())
    };
    let at = (0..words.len()).rfind(|&at| words[at] == ring_stop.0 && leads_to_tail(at))?;
    Some(words[at + 1])
}
