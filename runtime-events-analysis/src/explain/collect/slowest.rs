//! For each kind of instance, what is typical and which instances were the slowest.

use std::rc::{Rc, Weak};

use runtime_events::tools::{Event, Filter, Thread};

use super::breakdown::{Breakdown, FinishedSpan};
use super::latest::Latest;
use super::payload::{Payload, values};
use super::typical::Classes;
use crate::aggregate::{Histogram, SpanTally};
use crate::collections::{ByKey, DenseMap};
use crate::explain::kind::{Calls, Kind, Kinds, VariantId};
use crate::explain::period::Period;
use crate::explain::role::Role;
use crate::periods::ProcessWindows;
use crate::spans::{Outcome, Picked, Span, SpanEvent};

/// An instance must exceed the median by this much to count as slow.
const LEAST_EXCESS_NS: u64 = 100_000;
/// At most this many of a kind's kept instances may have the same leaf, so that a common cause
/// does not hide a rare one.
const KEPT_PER_LEAF: usize = 4;
const KEPT_PER_KIND: usize = 12;
/// Past this many instances in all, the half that exceeds its median the least is dropped.
const MAX_KEPT: usize = 768;
/// Later kinds get rougher histograms, so that thousands of them still fit in memory.
const COARSE_HISTOGRAMS: usize = 512;
/// Past either number, instances that make a new set of calls share one kind for each variant.
const MAX_KINDS: usize = 4096;
const MAX_KINDS_PER_VARIANT: u32 = 64;

/// Whether an instance took at least twice the typical time, and noticeably longer.
#[inline]
pub fn is_outlier(ns: u64, typical_ns: u64) -> bool {
    ns.saturating_sub(typical_ns) >= typical_ns.max(LEAST_EXCESS_NS)
}

struct Kept {
    finished: Rc<FinishedSpan>,
    ns: u64,
    leaf: usize,
}

/// Why an instance is to be kept.
pub struct Keeping {
    is_among_slowest: bool,
    /// Its delay, if it is among the latest slow ones.
    latest_excess_ns: Option<u64>,
}

pub struct KindStats {
    pub classes: Classes,
    /// `None` for a span that is not to be explained.
    pub tally: Option<SpanTally<Histogram>>,
    /// A recent median, or 0 while there are too few instances to trust it.
    expected_ns: u64,
    /// Sorted, the slowest first.
    kept: Vec<Kept>,
    /// The longest duration that was dropped to make room; shorter ones are not kept again.
    /// Otherwise, with thousands of kinds, ordinary instances would keep displacing each other.
    dropped_ns: u64,
}

#[derive(Default)]
pub struct Slowest {
    /// If set, only the spans that match are kept.
    pub globs: Option<String>,
    /// An instance outside its window only shows what is typical.
    pub windows: ProcessWindows,
    /// If set, the same holds for an instance that is not among these.
    pub picked: Option<Picked>,
    /// How many of the counted instances were outside.
    pub outside_window: u64,
    pub kinds: Kinds,
    stats: DenseMap<Kind, KindStats>,
    /// By variant, the index in `stats` of its latest kind, which spares most spans the hashing.
    latest_kinds: ByKey<usize>,
    kinds_per_variant: ByKey<u32>,
    latest: Latest,
    /// By event key.
    roles: ByKey<Role>,
    histograms: usize,
    kept: usize,
    /// Instances shorter than this are not among the slowest.
    floor_ns: u64,
    /// The kept instances that have no context yet.
    newly_kept: Vec<Weak<FinishedSpan>>,
    /// For the HTML report: the variant of the last instance or incident, and itself if it is kept.
    pub last_variant: Option<VariantId>,
    pub last_kept: Option<Weak<FinishedSpan>>,
}

impl KindStats {
    /// How many instances ended, or 0 if the span is not to be explained.
    pub fn count(&self) -> u64 {
        self.tally.as_ref().map_or(0, |tally| tally.count)
    }

    /// The index in `kept` of the instance that a new one with this leaf would replace.
    #[inline]
    fn displaced_by(&self, leaf: usize) -> Option<usize> {
        let mut alike = self.kept.iter().enumerate().filter(|(_, kept)| kept.leaf == leaf);
        let last_alike = alike.nth(KEPT_PER_LEAF - 1).map(|(index, _)| index);
        last_alike.or((self.kept.len() == KEPT_PER_KIND).then_some(KEPT_PER_KIND - 1))
    }
}

impl Slowest {
    pub fn iter(&self) -> impl Iterator<Item = (Kind, &KindStats)> {
        self.stats.iter().map(|(kind, stats)| (*kind, stats))
    }

    /// The instances that may be findings. One may come twice.
    pub fn kept(&self) -> impl Iterator<Item = &FinishedSpan> {
        let slowest = self.stats.values().flat_map(|stats| &stats.kept);
        slowest.map(|kept| &*kept.finished).chain(self.latest.iter())
    }

    #[inline(always)]
    pub fn role(&mut self, event: &Event) -> Role {
        *self.roles.get_or_insert_with(event.key(), move || Role::of(event))
    }

    /// The variant of a span that begins.
    #[inline]
    pub fn identify(
        &mut self,
        thread: &Thread,
        span: &Span,
        fields: Option<&Payload>,
        outer: Option<VariantId>,
    ) -> VariantId {
        let encoded = fields.map(|fields| (&fields.event, &fields.bytes[..]));
        self.kinds.identify_encoded(thread, &span.event, encoded, || fields?.value(), outer)
    }

    /// The kind of a span that is over, and what it adds to its parent's calls.
    #[inline]
    pub fn kind(&mut self, thread: &Thread, span: &Span, breakdown: &Breakdown) -> (Kind, Calls) {
        let variant = match breakdown.variant {
            Some(id) if self.kinds.variant(id).event.key() == span.event.key() => id,
            Some(id) => self.kinds.identify_again(id, span, &values(&breakdown.fields)),
            None => self.kinds.identify(thread, &span.event, &values(&breakdown.fields), None),
        };
        let (mut kind, calls) = self.kinds.kind(variant, breakdown.calls);
        if self.index_of(kind).is_none() {
            kind = self.add_kind(kind, &span.event);
        }
        (kind, calls)
    }

    #[inline(always)]
    fn index_of(&mut self, kind: Kind) -> Option<usize> {
        let latest = self.latest_kinds.get_or_insert_with(kind.variant.index(), || 0);
        if self.stats.get_index(*latest).is_none_or(|(known, _)| *known != kind) {
            *latest = self.stats.get_index_of(&kind)?;
        }
        Some(*latest)
    }

    /// The kind of a span from the history, whose calls are not known.
    pub fn kind_of_kept(&mut self, variant: VariantId, event: &SpanEvent) -> Kind {
        self.add_kind(Kind { variant, calls: None }, event)
    }

    /// Whether the user has said which instances to explain, by name or by field.
    #[inline]
    pub fn is_chosen(&self) -> bool {
        self.globs.is_some() || self.picked.is_some()
    }

    /// Whether this span is to be explained.
    pub fn is_wanted(&self, event: &SpanEvent) -> bool {
        let is_idle = Role::of(event) == Role::Idle;
        self.globs.as_ref().map_or(!is_idle, |globs| {
            event.is_called(globs) || (!is_idle && Filter(globs).includes(event.name()))
        })
    }

    #[cold]
    fn add_kind(&mut self, mut kind: Kind, event: &SpanEvent) -> Kind {
        let is_wanted = self.is_wanted(event);
        let siblings = self.kinds_per_variant.get_or_insert_with(kind.variant.index(), || 0);
        if *siblings >= MAX_KINDS_PER_VARIANT || self.stats.len() >= MAX_KINDS {
            kind.calls = None;
        }
        self.stats.entry(kind).or_insert_with(|| {
            *siblings += 1;
            self.histograms += usize::from(is_wanted);
            let is_coarse = self.histograms <= COARSE_HISTOGRAMS;
            let histogram = if is_coarse { Histogram::coarse } else { Histogram::rough };
            let tally = is_wanted.then(|| SpanTally::new(histogram()));
            let (classes, kept) = Default::default();
            KindStats { classes, tally, expected_ns: 0, kept, dropped_ns: 0 }
        });
        kind
    }

    /// Counts an instance, and returns whether to [`keep`](Self::keep) it.
    #[inline]
    pub fn observe(
        &mut self,
        kind: Kind,
        thread: &Thread,
        span: &Span,
        breakdown: &Breakdown,
        leaf: usize,
    ) -> Option<Keeping> {
        let (is_chosen, index) = (self.is_chosen(), self.index_of(kind)?);
        let (stats, ns) = (&mut self.stats[index], span.duration_ns());
        let is_measured = span.outcome.is_measured();
        if is_measured && !span.partial {
            stats.classes.add(span, breakdown);
        }
        let tally = stats.tally.as_mut()?;
        let is_inside = self.windows.overlaps(thread.process, span.begin_ns, span.end_ns)
            && self.picked.as_ref().is_none_or(|picked| picked.has(thread, span));
        if is_inside || is_measured {
            tally.add(span);
        }
        let is_due = tally.count.is_power_of_two() || tally.count.is_multiple_of(1024);
        if is_measured && is_due && tally.count >= 4 {
            stats.expected_ns = tally.durations.quantile(0.5);
        }
        if !is_inside {
            self.outside_window += u64::from(is_measured);
            return None;
        }
        // Most unfinished spans are main loops and open connections, so they count only by request.
        let is_among_slowest = (is_measured || span.outcome == Outcome::Unfinished && is_chosen)
            && (is_chosen || ns >= LEAST_EXCESS_NS)
            && ns >= self.floor_ns.max(stats.dropped_ns)
            && stats.displaced_by(leaf).is_none_or(|index| ns > stats.kept[index].ns);
        let latest_excess_ns = (is_measured && is_outlier(ns, stats.expected_ns))
            .then(|| ns - stats.expected_ns)
            .filter(|&excess_ns| self.latest.wants(kind, Period::of(span), excess_ns));
        (is_among_slowest || latest_excess_ns.is_some())
            .then_some(Keeping { is_among_slowest, latest_excess_ns })
    }

    pub fn keep(&mut self, finished: Rc<FinishedSpan>, leaf: usize, keeping: Keeping) {
        if self.newly_kept.len() >= 4 * MAX_KEPT {
            self.newly_kept.retain(|finished| finished.strong_count() > 0);
        }
        self.newly_kept.push(Rc::downgrade(&finished));
        if let Some(excess_ns) = keeping.latest_excess_ns {
            self.latest.keep(Rc::clone(&finished), excess_ns);
        }
        let stats = self.stats.get_mut(&finished.kind);
        let Some(stats) = stats.filter(|_| keeping.is_among_slowest) else { return };
        match stats.displaced_by(leaf) {
            Some(index) => drop(stats.kept.remove(index)),
            None => self.kept += 1,
        }
        let ns = finished.period.ns();
        let rank = stats.kept.partition_point(|kept| kept.ns >= ns);
        stats.kept.insert(rank, Kept { finished, ns, leaf });
        if self.kept > MAX_KEPT {
            self.drop_half();
        }
    }

    #[cold]
    fn drop_half(&mut self) {
        let mut ranked = Vec::new();
        for (index, stats) in self.stats.values().enumerate() {
            let excesses = stats.kept.iter().map(|kept| kept.ns.saturating_sub(stats.expected_ns));
            ranked.extend(excesses.map(|excess_ns| (excess_ns, index)));
        }
        ranked.sort_unstable();
        for &(excess_ns, index) in &ranked[..MAX_KEPT / 2] {
            let stats = &mut self.stats[index];
            stats.dropped_ns = stats.kept.pop().map_or(0, |dropped| dropped.ns);
            self.floor_ns = self.floor_ns.max(excess_ns);
        }
        self.kept -= MAX_KEPT / 2;
    }

    pub fn take_newly_kept(&mut self) -> impl Iterator<Item = Rc<FinishedSpan>> {
        self.newly_kept.drain(..).filter_map(|finished| finished.upgrade())
    }
}
