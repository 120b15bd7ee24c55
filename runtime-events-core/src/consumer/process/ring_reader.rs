//! Tracks a reader's position in one ring, and copies the segments that follow it.

use std::collections::VecDeque;

use crate::consumer::file::ocaml::OcamlTranslator;
use crate::consumer::file::ring::{BlockCopy, RingView, block_end};
use crate::consumer::file::ring_file::RingFile;
use crate::format::ring::{BLOCK_WORDS, sync};
use crate::model::read_error::Warnings;
use crate::model::{GapCause, GapInfo, Segment};

/// How many times to retry a copy when the writer keeps overtaking the reader.
const TRIES: usize = 64;
/// A ring is abandoned after this many consecutive blocks without a record.
const MAX_BLANK_BLOCKS: usize = 64;
/// No writer reaches this position in a century. Below it, sums of positions cannot overflow.
const MAX_POSITION: u64 = 1 << 62;

#[derive(Debug, Default)]
pub(crate) struct RingReader {
    pub(crate) stream: usize,
    pub(crate) position: u64,
    /// Where this pass stops.
    pub(crate) end: u64,
    pub(crate) ring: usize,
    blank_blocks: usize,
    /// Set when the ring's header is damaged. Nothing more is read from it.
    is_abandoned: bool,
    pub(crate) ocaml: Option<OcamlTranslator>,
}

impl RingReader {
    /// Starts at the ring's oldest record. With `is_attaching`, data that is already overwritten
    /// counts as lost before attaching; for our own rings, that record count is also returned.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn new(
        file: &RingFile,
        ring: usize,
        stream: usize,
        is_attaching: bool,
    ) -> (Self, u64) {
        let view = file.ring(ring);
        let mut reader = Self { stream, ring, ..Self::default() };
        if file.is_ocaml() {
            let lost_words = if is_attaching { view.head() } else { 0 };
            reader.ocaml = Some(OcamlTranslator::new(ring as u32, lost_words));
            return (reader, 0);
        }
        (reader, if is_attaching { records_before_head(view) } else { 0 })
    }

    pub(crate) fn has_more(&self) -> bool {
        self.position < self.end
    }

    /// Whether the ring has nothing left to read before `tail`.
    pub(crate) fn is_at(&self, tail: u64) -> bool {
        self.is_abandoned || self.position >= tail
    }

    /// Extends the pass to `tail`.
    pub(crate) fn extend_to(&mut self, tail: u64) {
        self.end = if self.is_abandoned { 0 } else { tail };
    }

    /// Skips to the last position in this pass from which reading can start.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn skip(&mut self) {
        let last_block = self.end.saturating_sub(1) / BLOCK_WORDS as u64 * BLOCK_WORDS as u64;
        match &mut self.ocaml {
            Some(translator) if self.position < self.end => {
                translator.restart();
                self.position = self.end;
            }
            _ => self.position = self.position.max(last_block),
        }
    }

    /// Queues the next segment of this pass, if there is one. `words` is a scratch buffer.
    #[cfg_attr(on_demand, inline)]
    pub(crate) fn fill(
        &mut self,
        file: &RingFile,
        queue: &mut VecDeque<Segment>,
        mut words: Vec<u64>,
        warnings: &mut Warnings,
    ) {
        let view = file.ring(self.ring);
        for _ in 0..TRIES {
            if !self.has_more() {
                return;
            }
            let head = view.head();
            if let Some(cause) = self.header_damage(view, head) {
                return queue.push_back(self.abandon(file, warnings, cause));
            }
            self.skip_overwritten(view, head);
            if !self.has_more() {
                return;
            }
            let position = self.position;
            if let Some(translator) = &mut self.ocaml {
                let (next, is_damaged) =
                    translator.fill(view, position..self.end, queue, &mut words);
                self.position = next;
                if is_damaged {
                    let offset = file.offset(self.ring, position);
                    warnings.damage(&file.path, offset, "a record has an invalid length");
                }
                if !queue.is_empty() {
                    return;
                }
                continue;
            }
            match view.copy_block(position, self.end, &mut words) {
                BlockCopy::Overtaken => {}
                BlockCopy::Unreserved => {
                    let cause = "the ring's tail is past its storage";
                    return queue.push_back(self.abandon(file, warnings, cause));
                }
                BlockCopy::Intact => {
                    self.position += words.len() as u64;
                    self.blank_blocks = if words[0] == 0 { self.blank_blocks + 1 } else { 0 };
                    let offset = file.offset(self.ring, position);
                    queue.push_back(Segment::Copied { words, position, offset });
                    return;
                }
            }
        }
    }

    /// Why the ring's header is invalid, if it is. `head` must have been read after `end`.
    #[cfg_attr(on_demand, inline)]
    fn header_damage(&self, view: RingView<'_>, head: u64) -> Option<&'static str> {
        let capacity = view.data.len() as u64;
        if self.blank_blocks >= MAX_BLANK_BLOCKS {
            Some("the ring is blank where it should have records")
        } else if self.end.max(head) > MAX_POSITION
            || self.end.saturating_sub(head) > capacity
            || (head > self.end && head.saturating_sub(view.tail()) > capacity)
        {
            Some("the ring's head and tail are too far apart")
        } else {
            None
        }
    }

    #[cfg_attr(on_demand, inline)]
    fn skip_overwritten(&mut self, view: RingView<'_>, head: u64) {
        if head <= self.position {
            return;
        }
        if let Some(translator) = &mut self.ocaml {
            translator.add_lost(head - self.position);
        }
        self.position = head;
        if head >= self.end {
            // The whole pass was overwritten. Extend it a little, so that the gap can be reported.
            let tail = view.tail();
            self.end = if self.ocaml.is_some() { tail } else { tail.min(block_end(head)) };
        }
    }

    /// Stops reading the ring, and returns the gap that reports this.
    #[cold]
    #[cfg_attr(on_demand, inline)]
    fn abandon(&mut self, file: &RingFile, warnings: &mut Warnings, cause: &str) -> Segment {
        warnings.damage(&file.path, file.header_offset(self.ring), cause);
        self.is_abandoned = true;
        self.end = 0;
        Segment::Gap(GapInfo::words(GapCause::Damaged, self.ocaml.is_some().into()))
    }
}

/// How many counted records one of our rings has overwritten, or `u64::MAX` if unknown.
#[cfg_attr(on_demand, inline)]
fn records_before_head(view: RingView<'_>) -> u64 {
    let mut words = Vec::new();
    let counts = (0..TRIES).map(|_| {
        let (tail, head) = (view.tail(), view.head());
        if head == 0 {
            return Some(0);
        }
        let end = head.checked_add(sync::FRAMES as u64).filter(|&end| end <= tail)?;
        let is_intact = view.copy_block(head, end, &mut words) == BlockCopy::Intact;
        words.get(sync::RECORDS_BEFORE).copied().filter(|_| is_intact)
    });
    counts.flatten().next().unwrap_or(u64::MAX)
}
