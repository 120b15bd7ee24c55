//! What a recording's prelude tells about the spans that were open where its records resume.

use std::collections::HashSet;

use crate::format::record::{Header, optional, ty};
use crate::model::Segment;

/// The latest prelude of one process.
#[derive(Debug, Default)]
pub(super) struct Prelude {
    /// The prelude stands for everything before this time.
    pub(super) end_ns: u64,
    /// The async spans that were open then.
    open: HashSet<u64>,
    /// When the latest gap ended, not counting the prelude's own, which hide no end of those spans.
    pub(super) gap_ns: u64,
}

impl Prelude {
    pub(super) fn new(end_ns: u64) -> Self {
        Self { end_ns, ..Self::default() }
    }

    pub(super) fn add_open_spans(&mut self, segments: &[Segment]) {
        for segment in segments {
            let Segment::Built(words) = segment else { continue };
            let begins = records(words).filter(|record| Header(record[0]).ty() == ty::BEGIN);
            self.open.extend(begins.filter_map(|begin| {
                let header =
                    Some(Header(begin[0])).filter(|header| header.has(optional::INSTANCE))?;
                begin.get(header.optional_index(optional::INSTANCE)?).copied()
            }));
        }
    }

    /// The latest time at which the end of an async span may have been lost.
    pub(super) fn last_gap_ns(&self, instance: u64) -> u64 {
        if self.open.contains(&instance) { self.gap_ns } else { self.gap_ns.max(self.end_ns) }
    }
}

fn records(mut words: &[u64]) -> impl Iterator<Item = &[u64]> {
    std::iter::from_fn(move || {
        let (record, rest) = words.split_at_checked(Header(*words.first()?).words().max(1))?;
        words = rest;
        Some(record)
    })
}

/// Removes the first `count` counted records, delivered or lost, and the items among them.
pub(super) fn skip_records(segments: &mut Vec<Segment>, mut count: u64) {
    segments.retain_mut(|segment| match segment {
        _ if count == 0 => true,
        Segment::Prelude(_) | Segment::Sample(_) => true,
        Segment::Gap(gap) => {
            let skipped = gap.records.min(count);
            count -= skipped;
            gap.records -= skipped;
            gap.records > 0
        }
        Segment::Built(words) | Segment::Copied { words, .. } => {
            let skipped = records(words).take_while(|record| {
                let is_skipped = count > 0;
                count = count.saturating_sub(Header(record[0]).is_counted().into());
                is_skipped
            });
            let end = skipped.map(<[u64]>::len).sum::<usize>();
            words.drain(..end);
            !words.is_empty()
        }
    });
}

/// When the last of the gaps among `segments` ends, or `latest_ns` if no item follows it.
pub(super) fn end_of_last_gap(segments: &[Segment], latest_ns: u64) -> Option<u64> {
    let last = segments.iter().rposition(|segment| matches!(segment, Segment::Gap(_)))?;
    match segments.get(last + 1) {
        Some(Segment::Built(words)) => words.get(1).copied(),
        _ => Some(latest_ns),
    }
}
