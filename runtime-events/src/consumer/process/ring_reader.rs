//! A reader's place in one ring of a file, and the copying of what comes next.

use std::collections::VecDeque;

use crate::consumer::file::ocaml::OcamlTranslator;
use crate::consumer::file::ring::{BlockCopy, RingView, block_end};
use crate::consumer::file::ring_file::RingFile;
use crate::format::ring::{BLOCK_WORDS, sync};
use crate::model::read_error::Warnings;
use crate::model::{GapCause, GapInfo, Segment};

/// How often a pass tries for a segment of a writer that keeps overtaking it.
const TRIES: usize = 64;
/// Blocks without a record, one after another, that make a ring not worth reading further.
const MAX_BLANK_BLOCKS: usize = 64;
/// No writer gets this far in a century. Below it, sums of positions cannot overflow.
const MAX_POSITION: u64 = 1 << 62;

#[derive(Debug)]
pub(crate) struct RingReader {
    pub(crate) stream: usize,
    pub(crate) position: u64,
    /// Where this pass stops.
    pub(crate) end: u64,
    ring: usize,
    blank_blocks: usize,
    /// Its header is damaged, and nothing more is read.
    is_abandoned: bool,
    pub(crate) ocaml: Option<OcamlTranslator>,
}

impl RingReader {
    /// A feed at the ring's oldest record. With `is_attaching`, what is gone already was lost
    /// before the reader came; for a ring of ours, that many records are returned too.
    pub(crate) fn new(
        file: &RingFile,
        ring: usize,
        stream: usize,
        is_attaching: bool,
    ) -> (Self, u64) {
        let view = file.ring(ring);
        let mut ring_reader = Self {
            stream,
            position: 0,
            end: 0,
            ring,
            blank_blocks: 0,
            is_abandoned: false,
            ocaml: None,
        };
        if file.is_ocaml() {
            let gone_words = if is_attaching { view.head() } else { 0 };
            ring_reader.ocaml = Some(OcamlTranslator::new(ring as u32, gone_words));
            return (ring_reader, 0);
        }
        (ring_reader, if is_attaching { records_before_head(view) } else { 0 })
    }

    pub(crate) fn has_more(&self) -> bool {
        self.position < self.end
    }

    /// Whether the ring has nothing past this feed's place.
    pub(crate) fn is_at(&self, tail: u64) -> bool {
        self.is_abandoned || self.position >= tail
    }

    /// Lets the pass go as far as `tail`.
    pub(crate) fn extend_to(&mut self, tail: u64) {
        self.end = if self.is_abandoned { 0 } else { tail };
    }

    /// Goes to the last place before the pass's end from which reading can start.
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

    /// Queues the next segment of this pass, if there is one. `words` is a buffer to use.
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
            if let Some(cause) = self.fault_in(view, head) {
                return self.abandon(file, queue, warnings, cause);
            }
            self.overtaken_by(view, head);
            if !self.has_more() {
                return;
            }
            let position = self.position;
            if let Some(translator) = &mut self.ocaml {
                let step = translator.fill(view, position..self.end, queue, &mut words);
                self.position = step.position;
                if let Some(at) = step.damage_at {
                    warnings.damage(
                        &file.path,
                        file.offset(self.ring, at),
                        "a record there has no possible length",
                    );
                }
                if !queue.is_empty() {
                    return;
                }
                continue;
            }
            match view.copy_block(position, self.end, &mut words) {
                BlockCopy::Overtaken { .. } => {}
                BlockCopy::Unreserved => {
                    return self.abandon(
                        file,
                        queue,
                        warnings,
                        "the ring's tail is past its storage",
                    );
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

    /// What is impossible about the ring's header, if anything. `head` was read after `end`.
    fn fault_in(&self, view: RingView<'_>, head: u64) -> Option<&'static str> {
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

    fn overtaken_by(&mut self, view: RingView<'_>, head: u64) {
        if head <= self.position {
            return;
        }
        if let Some(translator) = &mut self.ocaml {
            translator.lose(head - self.position);
        }
        self.position = head;
        if head >= self.end {
            // All of this pass is gone. It takes a little more, so as to tell of the gap.
            let tail = view.tail();
            self.end = if self.ocaml.is_some() { tail } else { tail.min(block_end(head)) };
        }
    }

    #[cold]
    fn abandon(
        &mut self,
        file: &RingFile,
        queue: &mut VecDeque<Segment>,
        warnings: &mut Warnings,
        cause: &str,
    ) {
        warnings.damage(&file.path, file.header_offset(self.ring), cause);
        queue.push_back(Segment::Gap(GapInfo::words(
            GapCause::Damaged,
            self.ocaml.is_some().into(),
        )));
        (self.is_abandoned, self.end) = (true, 0);
    }
}

/// How many counted records a ring of ours has overwritten. All, if that cannot be told.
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
